"""The noise of a frame that has no darks: a survey image, or a stack."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import scipy  # its parts load on first use, which a camera's frames never make

from plat.methods.correlation import Correlation
from plat.methods.scatter import measure_scatter
from plat.sensor.frame import Pixels
from plat.sensor.mosaic import period_of, phases
from plat.sensor.noise import NoisyImage
from plat.sensor.repair import fill_in

log = logging.getLogger("plat")
# The measured variance over the stated one. Fine structure passes for noise, but never hides it.
CREDIBLE = (0.6, 4.0)
ENOUGH_SKY = 20_000  # pixels; with fewer, only a gross error is believed
GROSS = 100
BLANK_PX = 7


@dataclass(frozen=True, kw_only=True)
class BlindImage(NoisyImage):
    """`floor_adu2` is each pixel's whole variance, since the sky may have been taken off."""

    plain: NoisyImage  # less its sky, over `unit`, and with the photon noise as a slope
    unit: float
    correlation: Correlation | None

    def white(self) -> NoisyImage:
        if not self.correlation:
            return self.plain
        plain, growth = self.plain, self.correlation.growth
        return replace(
            plain,
            pixels=self.correlation.whiten(plain.pixels),
            floor_adu2=plain.floor_adu2 * growth,
            slope_adu=plain.slope_adu * growth,
        )

    def less(self, noise: Pixels) -> Pixels:
        """Take off the noise that was found in `white()`. A stack's empty border stays empty."""
        noise = self.correlation.recolour(noise) if self.correlation else noise
        noise[self.plain.unusable & ~self.unusable] = 0
        return self.pixels - noise * np.float32(self.unit)


def noise_of(pixels: Pixels, variance: Pixels | None = None, cfa: str | None = None) -> BlindImage:
    """Take the noise from `variance`, scaled if it holds only relative weights, or measure it.

    Pixels that are not finite, or whose variance is not finite and positive, are unusable.
    """
    period, pixels = period_of(cfa), pixels.astype(np.float32)
    lost = unusable = ~np.isfinite(pixels)
    if variance is not None:
        stated = np.isfinite(variance) & (variance > 0)
        variance, unusable = (variance, lost | ~stated) if stated.any() else (None, lost)
    fill_in(pixels, lost, period)
    ignored = unusable | _blank(pixels)
    # Some surveys' units are so small that their squares vanish in single precision.
    unit = float(np.abs(np.diff(pixels[::7].ravel(), append=pixels[0, 0])).mean(dtype=float)) or 1.0
    plain = pixels / np.float32(unit)
    floor, slopes, correlation = np.empty_like(plain), [], None
    for phase in phases(period):
        if not plain[phase].size:
            continue
        scatter = measure_scatter(plain[phase], ~ignored[phase])
        correlation = None if cfa else Correlation.of(scatter.quiet_blocks)
        response = correlation.seen if correlation else 1.0
        plain[phase] -= scatter.sky
        floor[phase] = scatter.floor / response
        slopes.append(scatter.slope / response)
    plain[ignored & ~lost] = 0
    slope = min(filter(None, slopes), default=0.0)  # each is an upper bound
    if variance is None:
        total = floor + np.float32(slope) * np.maximum(plain - np.sqrt(floor), 0)
    else:
        total = _scaled((variance / np.float64(unit) ** 2), floor, plain, ignored)
        floor, slope = _split(total, plain, ignored)
    precise = np.float32 if 1e-12 < unit < 1e12 else np.float64
    return BlindImage(
        pixels,
        total * precise(unit**2),
        0.0,
        unusable,
        cfa,
        plain=NoisyImage(plain, floor, slope, ignored, cfa),
        unit=unit,
        correlation=correlation,
    )


def _blank(pixels: Pixels) -> Pixels:
    """Find the zeros with which registration fills a border."""
    zero = pixels == 0
    if np.count_nonzero(zero) < BLANK_PX**2:
        return np.zeros_like(zero)
    return scipy.ndimage.maximum_filter(scipy.ndimage.minimum_filter(zero, BLANK_PX), BLANK_PX)


def _scaled(stated: Pixels, measured: Pixels, plain: Pixels, ignored: Pixels) -> Pixels:
    sky = ~ignored & (plain**2 < 9 * measured)
    sky = sky if sky.any() else ~ignored
    if not sky.any():
        return measured
    ratio = float(np.median(measured[sky][::5] / stated[sky][::5]))
    low, high = CREDIBLE if np.count_nonzero(sky) >= ENOUGH_SKY else (1 / GROSS, GROSS)
    if low < ratio < high:
        ratio = 1.0
    else:
        log.info("the sky has %.3g times the stated variance, so that is taken as relative.", ratio)
    return np.where(ignored, measured, stated * ratio).clip(1e-20, 1e20).astype(np.float32)


def _split(total: Pixels, plain: Pixels, ignored: Pixels) -> tuple[Pixels, float]:
    """Part a variance into floor and slope. Left in the floor, a star would pass for hot pixels."""
    rise, step = (np.diff(each, axis=1) for each in (total, plain))
    steep = (step**2 > 100 * np.median(total[::7])) & ~(ignored[:, 1:] | ignored[:, :-1])
    slope = max(float(np.median(rise[steep] / step[steep])), 0) if steep.sum() > 20 else 0.0
    if not slope:
        return total, 0.0
    floor = total - np.float32(slope) * plain
    # On a bright star the difference is mostly error, so there the sky's own floor serves.
    typical = np.median(floor[::7])
    floor = np.where(slope * plain > 2 * typical, typical, floor)
    return np.maximum(floor, np.minimum(total, typical) / 4), slope
