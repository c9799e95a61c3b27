"""Measures an image's noise from its own pixels: across the frame, and against brightness."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from plat.methods.boxes import box_all, box_mean
from plat.methods.grain import Grain, rounding_step
from plat.sensor.frame import Pixels
from plat.sensor.robust import MEDIAN_SQUARE, evenly_spaced, in_threads
from plat.sensor.tiling import Surface

BLOCK_PX = 32
STRIP_SAMPLES = 256
FEWEST_SAMPLES = 150
LEAST_VARIANCE = 1e-10
LEAST_DEPTH = 1e-6
STEP = 1.6  # between neighbouring blocks, this ratio of variances is an edge of a stack


@dataclass(frozen=True)
class Scatter:
    """A pixel's variance is `floor + slope * (signal - sky)`."""

    sky: float
    floor: Pixels
    slope: float


def measure_scatter(pixels: Pixels, usable: Pixels, grain: Grain | None) -> Scatter:
    """Each estimate errs low where the image has structure, since too much would blur it."""
    if grain and grain.hidden:
        return _even(pixels, float(np.median(pixels[grain.centres])), grain.variance)
    if not (fine := _Blocks.of(pixels, usable, BLOCK_PX)):
        return _even(pixels, 0.0, 0.0)
    slope = _slope(pixels, fine)
    if not grain or not grain.correlation:
        return Scatter(fine.sky, fine.typical * fine.depth(slope), slope)
    # What resampling leaves of the finest grain changes across a frame; the coarser is steadier.
    coarse = _Blocks.of(_binned(pixels), _binned(usable) == 1, BLOCK_PX // 2)
    blocks, per_variance = coarse or fine, slope / fine.typical
    depth = blocks.depth(per_variance * blocks.typical)
    floor = Surface(depth, pixels.shape, extrapolate=False).whole()
    typical = grain.variance / float(np.median(floor[grain.centres]))
    return Scatter(fine.sky, floor * np.float32(typical), per_variance * typical)


def _even(pixels: Pixels, sky: float, variance: float) -> Scatter:
    return Scatter(sky, np.full_like(pixels, max(variance, LEAST_VARIANCE)), 0.0)


def _binned(image: Pixels) -> Pixels:
    rows = np.add(image[:-1:2], image[1::2], dtype=np.float32)
    return (rows[:, :-1:2] + rows[:, 1::2]) / 4


@dataclass(frozen=True)
class _Blocks:
    """The level of each block of an image, and the variance that its noise would have if white."""

    squares: Pixels  # these two lack the image's outermost pixels
    whole: Pixels
    levels: Pixels
    variance: Pixels  # NaN where unknown
    sky: float
    typical: float
    step: float

    @classmethod
    def of(cls, pixels: Pixels, usable: Pixels, side: int) -> "_Blocks | None":
        if min(pixels.shape) < 4:
            return None
        # Second differences along both axes pass little but noise.
        squares = np.diff(np.diff(pixels, 2, axis=0), 2, axis=1) ** 2 / 36
        whole = box_all(usable, 3)[1:-1, 1:-1]
        valid = _blocks(whole, side)
        strips = list(zip(_blocks(squares, side), valid, strict=True))
        step = rounding_step(pixels)
        variance = np.array(in_threads(lambda strip: _clipped_mean(*strip, step), strips))
        variance[valid.mean((2, 3)) < 0.25] = np.nan
        if not (measured := variance > 0).any():
            return None
        levels = (_blocks(pixels[1:-1, 1:-1], side) * valid).sum((2, 3))
        levels /= np.maximum(valid.sum((2, 3)), 1)
        dim = measured & (levels <= np.quantile(levels[measured], 0.4))
        sky, typical = float(np.median(levels[dim])), float(np.median(variance[dim]))
        return cls(squares, whole, levels, variance, sky, max(typical, LEAST_VARIANCE), step)

    def depth(self, slope: float) -> Pixels:
        """Return the floor over the typical one. It varies with the depth of a stack."""
        height = self.levels - self.sky
        variance = self.variance.clip(min(self.step**2 / 12, self.typical))  # rounding hides less
        ratios = (variance / (self.typical + slope * height.clip(0))).clip(LEAST_DEPTH)
        # The detail in a bright block passes for noise, so it can only lower the floor.
        ratios = np.where(height > 5 * np.sqrt(self.variance), ratios.clip(max=1), ratios)
        ratios[np.isnan(ratios)] = 1
        ratios = scipy.ndimage.median_filter(ratios, 3, mode="nearest")
        ratios = 1 + (ratios - 1) * np.clip(np.abs(np.log(ratios)) / 0.1 - 1, 0, 1)
        # A step lies anywhere in its block. Too little noise there would show as a band of stars.
        ratios = ratios.repeat(2, 0).repeat(2, 1)
        highest = scipy.ndimage.maximum_filter(ratios, 3)
        ratios = np.where(highest > STEP * ratios, highest, box_mean(ratios, 3))
        depth = Surface(ratios.astype(np.float32), self.squares.shape, extrapolate=False).whole()
        _raise_strips(depth, self.squares, self.whole)
        _raise_strips(depth.T, self.squares.T, self.whole.T)
        return np.pad(depth, 1, "edge")


def _raise_strips(depth: Pixels, squares: Pixels, whole: Pixels) -> None:
    """Follow the few columns of a dithered edge or a gap between chips, which blocks miss."""
    if len(depth) < STRIP_SAMPLES:
        return
    rows = np.reshape(evenly_spaced(len(depth), STRIP_SAMPLES), (4, -1))
    ratios = squares[rows] / depth[rows] * whole[rows]
    usual = np.quantile(ratios, 0.68) or np.inf
    # A strip is noisy in each quarter of its length, and a galaxy is not.
    quarters = (ratios / usual).clip(max=25).mean(1)
    columns = np.min([box_mean(quarter[None], 3)[0] for quarter in quarters], axis=0)
    columns /= max(np.median(columns), 0.5)
    noisy = np.flatnonzero(columns > STEP)
    depth[:, noisy] *= columns[noisy]


def _blocks(image: Pixels, side: int) -> Pixels:
    """Cut out evenly spaced blocks that reach every edge: (rows, columns, height, width)."""
    shape = [min(side, length) for length in image.shape]
    tops, lefts = (
        np.linspace(0, length - each, round(length / each)).astype(int)
        for length, each in zip(image.shape, shape, strict=True)
    )
    return np.lib.stride_tricks.sliding_window_view(image, shape)[np.ix_(tops, lefts)]


def _clipped_mean(squares: Pixels, valid: Pixels, step: float) -> Pixels:
    """Return the variance over the last two axes. Unlike a median, it copes with coarse counts."""
    # From a start that bright stars cannot raise; where most counts are equal there is none.
    limit = 12 * np.quantile(squares[..., ::3, ::3], 0.6, axis=(-2, -1), keepdims=True)
    limit[limit == 0] = np.inf
    for _ in range(4):
        kept = valid & (squares <= limit)
        mean = (squares * kept).sum((-2, -1)) / np.maximum(kept.sum((-2, -1)), 1)
        limit = (12 * mean[..., None, None] + step**2).astype(np.float32)
    return mean / 0.993


def _slope(pixels: Pixels, blocks: _Blocks) -> float:
    """Return the rise of the variance with brightness, in stars or in smooth light."""
    height, wide = (box_mean(pixels, n)[1:-1, 1:-1] - blocks.sky for n in (3, 9))
    sigma = blocks.typical**0.5
    stars = blocks.whole & (height > 4 * sigma)
    glow = blocks.whole & (wide > sigma) & (np.abs(height - wide) < sigma + 0.05 * wide)
    bounds = [
        *_bounds(height[stars], blocks.squares[stars], blocks.typical),
        *_bounds(wide[glow], blocks.squares[glow], blocks.typical),
    ]
    return max(min(bounds, default=0.0), 0.0)


def _bounds(height: Pixels, squares: Pixels, typical: float) -> Iterator[float]:
    """Yield an upper bound on the slope for each octave of brightness that has enough pixels."""
    height, squares = height[squares > 0], squares[squares > 0]  # saturated pixels have no noise
    octaves = np.log2(height / typical**0.5).astype(int)
    for octave in np.flatnonzero(np.bincount(octaves) >= FEWEST_SAMPLES):
        members = octaves == octave
        # Neighbouring samples overlap. The margins keep chance from making a bound the least.
        variance = np.median(squares[members]) / MEDIAN_SQUARE * (1 + 5 / members.sum() ** 0.5)
        yield float((variance - 0.92 * typical) / np.median(height[members]))
