"""Each pixel's noise and defects, from a stack of darks too small to show them alone."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from plat.sensor.calibration import Gain
from plat.sensor.frame import Pixels, Quality
from plat.sensor.gain import gain_from_hot_pixels
from plat.sensor.robust import in_threads, row_bands, sample, sample_points, variance_limit
from plat.sensor.shrinkage import offset_posterior, ratio_posterior, shrink_ratios
from plat.sensor.stack import Stack, Survey
from plat.sensor.tiling import Surface, tile_means, tile_medians

HOT_SIGMAS = 5  # of one dark's noise
TELEGRAPH_RATIO = 3  # measured variance over modelled
VARIANCE_TILE = 64


@dataclass(frozen=True)
class Converter:
    """The range of the raw values."""

    white_level_adu: float
    step_adu: int | None  # None for values that are not whole counts

    @property
    def resolution_adu(self) -> float:
        return self.step_adu or 1e-6


class NoiseModel:
    """One amplifier's variance as a smooth floor plus the shot noise of each pixel's excess."""

    def __init__(
        self, stacked: Stack, excess: Pixels, freedom: int, run: Survey, converter: Converter
    ) -> None:
        self.stacked, self.excess, self.freedom = stacked, excess, freedom
        self.converter = converter
        self.floor = self._smooth_floor(run)
        self._sampled_floor = self.floor.at(*sample_points(excess.shape))

    def _smooth_floor(self, run: Survey) -> Surface:
        variance, shape = self.stacked.variance_adu2, self.excess.shape
        if not self.freedom:
            return Surface(np.full((1, 1), run.floor_adu2, np.float32), shape)
        # Glow raises the floor, so the limit for outliers is local.
        side = min(max(min(shape) // 16, 16), VARIANCE_TILE)
        rough = tile_means(lambda rows: variance[rows].clip(max=30 * run.floor_adu2), shape, side)
        rough = np.minimum(rough, 4 * tile_medians(variance, side, 7) + run.floor_adu2)
        limit = Surface(rough * variance_limit(self.freedom), shape, extrapolate=False)

        def calm_pixels(rows: slice) -> Pixels:
            calm = (variance[rows] <= limit[rows]) & (self.excess[rows] < 2 * run.floor_adu2**0.5)
            return np.array([variance[rows] * calm, calm])

        sums, shares = tile_means(calm_pixels, shape, side).swapaxes(0, 1)
        tiles = np.where(shares > 0.1, sums / np.maximum(shares, 0.1), rough)
        least = max(self.converter.resolution_adu**2 / 12, run.floor_adu2 / 16)
        return Surface(np.maximum(tiles, least), shape, extrapolate=False)

    def measured_gain(self) -> Gain | None:
        if not self.freedom:
            return None
        usual_floor = np.median(self._sampled_floor)
        hot = np.divmod(
            np.flatnonzero(self.excess > 8 * np.sqrt(usual_floor)), self.excess.shape[1]
        )
        floor = self.floor.at(*hot)
        linear = self.stacked.mean_adu[hot] < 0.7 * self.converter.white_level_adu
        linear &= floor < 2 * usual_floor  # the steep side of a glow passes for hot
        signal, variance = self.excess[hot][linear], self.stacked.variance_adu2[hot][linear]
        return gain_from_hot_pixels(signal, variance, floor[linear], self.freedom)

    def refine(
        self, gain: Gain, master_variance: Pixels, defects: Pixels, *, thermal: bool
    ) -> None:
        """Shrink the stack's variance and mean in place, and fill in the other two maps."""
        master, variance, count = vars(self.stacked).values()
        slope = np.float32(thermal / gain.e_per_adu)
        darks = max(int(count.max()), 1)

        def modelled(floor: Pixels, excess: Pixels) -> Pixels:
            return floor + slope * excess * (excess > 3 * np.sqrt(floor / darks))

        floor, excess, measured = self._sampled_floor, sample(self.excess), sample(variance)
        ratios = ratio_posterior(measured / modelled(floor, excess), max(self.freedom, 1))
        correction, left = offset_posterior(excess / np.sqrt(floor / darks))

        def refine_band(band: slice) -> None:
            floor, excess = self.floor[band], self.excess[band]
            model, sigma = modelled(floor, excess), np.sqrt(floor)
            ratio = shrink_ratios(variance[band] / model, ratios) if self.freedom else 1.0
            defects[band] = self._flags(band, sigma, ratio)
            variance[band] = model * ratio
            master_variance[band] = variance[band] / np.maximum(count[band], 1)
            if self.freedom:
                # A noisy pixel's mean is no draw from the common spread, so it stays as measured.
                ordinary = variance[band] < 2 * floor
                sigma /= np.sqrt(darks, dtype=np.float32)
                offsets = excess / sigma
                shift = correction(offsets) * sigma * ordinary
                master[band] += shift
                excess += shift
                master_variance[band] *= np.where(ordinary, left(offsets), np.float32(1))
            _round_off(variance[band])
            _round_off(master_variance[band])

        in_threads(refine_band, row_bands(master.shape))

    def _flags(self, band: slice, sigma: Pixels, ratio: Pixels | float) -> Pixels:
        master, variance, count = (plane[band] for plane in vars(self.stacked).values())
        saturated = master > self.converter.white_level_adu - 3 * sigma
        dead = count == 0
        # Equal values prove a stuck pixel only if noise could hardly have given them.
        step = self.converter.resolution_adu
        if self.freedom >= 2 and (step / 2.5 / sigma.mean()) ** self.freedom < 1e-8:
            dead |= (variance < step**2 / 12 / self.freedom) & ~saturated
        dead |= (self.excess[band] < -10 * sigma) & (master < 3 * sigma)
        marks = {
            Quality.HOT: self.excess[band] > HOT_SIGMAS * sigma,
            Quality.DEAD: dead,
            Quality.SATURATED: saturated,
            Quality.TELEGRAPH: np.greater(ratio, TELEGRAPH_RATIO),
        }
        return reduce(np.bitwise_or, (np.uint8(bit) * marked for bit, marked in marks.items()))


def _round_off(variance: Pixels) -> None:
    """Keep eight significant bits: the others are noise, and would triple the stored size."""
    bits = variance.view(np.uint32)
    bits += np.uint32(0x8000)
    bits &= np.uint32(0xFFFF0000)
