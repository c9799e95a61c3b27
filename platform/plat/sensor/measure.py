"""From a stack of darks to a calibration: variance, master, defects and gain."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from plat.sensor.calibration import Calibration, Character, Gain
from plat.sensor.frame import FrameInfo, Kind, Pixels, Quality
from plat.sensor.gain import combine, gain_from_hot_pixels, stated_gain
from plat.sensor.mosaic import period_of
from plat.sensor.overscan import amplifier_regions, trimmed_cfa
from plat.sensor.probe import probe_of
from plat.sensor.robust import (
    in_threads,
    row_bands,
    sample,
    sigma_of,
    spread_tiles,
    tile_means,
    tile_medians,
    variance_limit,
)
from plat.sensor.shrinkage import offset_posterior, ratio_posterior, shrink_ratios
from plat.sensor.stack import WANDERING, Stack, Survey, stack, survey
from plat.sensor.structure import own_part

HOT_SIGMAS = 5  # of one dark's noise
TELEGRAPH_RATIO = 3  # measured variance over modelled
FINGERPRINT_SIZE = 2048
VARIANCE_TILE = 64


@dataclass(frozen=True)
class Converter:
    """The range of the raw values."""

    white_level_adu: float
    step_adu: int | None  # None for values that are not whole counts

    @property
    def resolution_adu(self) -> float:
        return self.step_adu or 1e-6


def calibration_of(darks: Pixels, info: FrameInfo, converter: Converter) -> Calibration:
    """Calibrate trimmed darks that fit in memory."""
    run = survey([probe_of(dark) for dark in darks], converter.resolution_adu)
    return measure(stack(darks, run), [run], info, converter)


def measure(
    stacked: Stack,
    runs: Sequence[Survey],
    info: FrameInfo,
    converter: Converter,
    stated: Gain | None = None,
) -> Calibration:
    """Turn the stack into a calibration. Its arrays are reused, to hold memory down."""
    master, variance = stacked.mean_adu, stacked.variance_adu2
    excess, master_variance = np.empty_like(master), np.empty_like(master)
    defects = np.zeros(master.shape, np.uint8)
    darks = sum(len(run.scales) for run in runs)
    stated = stated or stated_gain(info.e_per_adu, converter.step_adu, runs[0].floor_adu2 ** 0.5)
    gains, bad_columns = [], 0
    for region in amplifier_regions(info):
        area = region.slices
        part = Stack(master[area], variance[area], stacked.count[area])
        excess[area], columns = own_part(part.mean_adu, max(period_of(info.cfa), 2))
        noise = _NoiseModel(part, excess[area], darks - len(runs), runs[0], converter)
        gain = combine(stated, None if info.kind is Kind.BIAS else noise.measured_gain())
        noise.refine(gain, master_variance[area], defects[area], thermal=info.kind is not Kind.BIAS)
        bad = np.abs(columns) > max(8 * sigma_of(columns), np.sqrt(runs[0].floor_adu2))
        defects[area][:, bad] |= np.uint8(Quality.BAD_COLUMN)
        gains.append((region, gain))
        bad_columns += int(bad.sum())
    return Calibration(
        master,
        variance,
        master_variance,
        defects,
        _fingerprint(excess, defects),
        tuple(gains),
        _character(master, variance, master_variance, excess, defects, runs, bad_columns),
        darks,
        converter.white_level_adu,
        converter.step_adu,
        info.row_order,
        trimmed_cfa(info),
        "B" in info.calibration_state,
    )


class _NoiseModel:
    """One amplifier's variance as a smooth floor plus the shot noise of each pixel's excess."""

    def __init__(
        self, stacked: Stack, excess: Pixels, freedom: int, run: Survey, converter: Converter
    ) -> None:
        self.stacked, self.excess, self.freedom = stacked, excess, freedom
        self.converter = converter
        self.floor = self._smooth_floor(run)

    def _smooth_floor(self, run: Survey) -> Pixels:
        variance = self.stacked.variance_adu2
        if not self.freedom:
            return np.full_like(variance, run.floor_adu2)
        # Glow raises the floor, so the limit for outliers is local.
        side = min(max(min(variance.shape) // 16, 16), VARIANCE_TILE)
        rough = tile_means(np.minimum(variance, 30 * run.floor_adu2), side)
        rough = np.minimum(rough, 4 * tile_medians(variance, side, 7) + run.floor_adu2)
        limit = spread_tiles(rough, variance.shape, extrapolate=False)
        limit *= variance_limit(self.freedom)
        calm = (variance <= limit) & (self.excess < 2 * np.sqrt(run.floor_adu2))
        sums = tile_means(np.multiply(variance, calm, out=limit), side)
        shares = tile_means(calm.view(np.uint8), side)
        tiles = np.where(shares > 0.1, sums / np.maximum(shares, 0.1), rough)
        least = max(self.converter.resolution_adu**2 / 12, run.floor_adu2 / 16)
        return spread_tiles(np.maximum(tiles, least), variance.shape, extrapolate=False)

    def measured_gain(self) -> Gain | None:
        if not self.freedom:
            return None
        usual_floor = np.median(sample(self.floor))
        hot = np.nonzero(self.excess > 8 * np.sqrt(usual_floor))
        linear = self.stacked.mean_adu[hot] < 0.7 * self.converter.white_level_adu
        linear &= self.floor[hot] < 2 * usual_floor  # the steep side of a glow passes for hot
        maps = self.excess, self.stacked.variance_adu2, self.floor
        signal, variance, floor = (plane[hot][linear] for plane in maps)
        return gain_from_hot_pixels(signal, variance, floor, self.freedom)

    def refine(
        self, gain: Gain, master_variance: Pixels, defects: Pixels, *, thermal: bool
    ) -> None:
        """Shrink the stack's variance and mean in place, and fill in the other two maps."""
        master, variance, count = vars(self.stacked).values()
        slope = np.float32(thermal / gain.e_per_adu)
        darks = max(int(count.max()), 1)

        def modelled(floor: Pixels, excess: Pixels) -> Pixels:
            return floor + slope * excess * (excess > 3 * np.sqrt(floor / darks))

        floor, excess, measured = sample(self.floor), sample(self.excess), sample(variance)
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


def _fingerprint(excess: Pixels, defects: Pixels) -> Pixels:
    """Choose steady hot pixels of every strength, with the strongest half of them the hottest."""
    hot = np.flatnonzero(defects == np.uint8(Quality.HOT))
    hot = hot[np.argsort(-excess.flat[hot], kind="stable")]
    half = FINGERPRINT_SIZE // 2
    return np.concatenate([hot[:half], hot[half :: max(-(-(len(hot) - half) // half), 1)]])


def _character(
    master: Pixels,
    variance: Pixels,
    master_variance: Pixels,
    excess: Pixels,
    defects: Pixels,
    runs: Sequence[Survey],
    bad_columns: int,
) -> Character:
    flagged = defects[defects != 0]
    hot, telegraph, dead = (
        np.count_nonzero(flagged & np.uint8(bit))
        for bit in (Quality.HOT, Quality.TELEGRAPH, Quality.DEAD)
    )
    scales, shifts = runs[-1].scales, runs[-1].shifts_adu
    wandering = np.std(scales) > 5 * WANDERING and len(scales) > 2
    ordinary = sample(defects) == 0
    ordinary |= not ordinary.any()
    pattern = np.mean(sample(excess)[ordinary] ** 2)
    # Shrinking leaves some of the pattern out of the master; a lone dark has its noise in it.
    error = np.mean(sample(master_variance)[ordinary])
    pattern = pattern + error if len(scales) > 1 else max(pattern - error, 0)
    return Character(
        level_adu=float(sample(master)[ordinary].mean()),
        noise_adu=float(np.sqrt(np.median(sample(variance)))),
        fixed_pattern_adu=float(np.sqrt(pattern)),
        row_noise_adu=float(np.median([run.row_noise_adu for run in runs])),
        column_noise_adu=float(np.median([run.column_noise_adu for run in runs])),
        thermal_scatter=float(np.std(scales)),
        hot_pixels=int(hot),
        telegraph_pixels=int(telegraph),
        dead_pixels=int(dead),
        bad_columns=bad_columns,
        level_scatter_adu=float(np.std(shifts)),
        thermal_level_adu=max(float(np.polyfit(scales, shifts, 1)[0]), 0) if wandering else 0.0,
    )
