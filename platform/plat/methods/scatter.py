"""Measures an image's noise from its own pixels: across the frame, and against brightness."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from plat.sensor.frame import Pixels
from plat.sensor.tiling import Surface

BLOCK_PX = 32
MOST_QUIET_BLOCKS = 1024
FEWEST_SAMPLES = 150
LEAST_VARIANCE = 1e-10


@dataclass(frozen=True)
class Scatter:
    """If the noise is white, its variance is `floor + slope * (signal - sky)`."""

    sky: float
    floor: Pixels
    slope: float
    quiet_blocks: Pixels  # whole blocks of nearly empty sky


def measure_scatter(pixels: Pixels, usable: Pixels) -> Scatter:
    """Each estimate errs low where the image has structure, since too much would blur it."""
    nothing = Scatter(0.0, np.full_like(pixels, LEAST_VARIANCE), 0.0, np.empty((0, 1, 1)))
    if min(pixels.shape) < 4:
        return nothing
    squares = curvature_squares(pixels)
    inner = pixels[1:-1, 1:-1]
    whole = (
        scipy.ndimage.minimum_filter(usable, 3)[1:-1, 1:-1] if not usable.all() else usable[2:, 2:]
    )
    blocks, valid = _blocks(inner), _blocks(whole)
    variance = clipped_mean(_blocks(squares), valid)
    measured = valid.mean((2, 3)) > 0.25
    if not measured.any() or not variance[measured].any():
        return nothing
    measured &= variance > 0
    levels = (blocks * valid).sum((2, 3)) / np.maximum(valid.sum((2, 3)), 1)
    dim = measured & (levels <= np.quantile(levels[measured], 0.4))
    sky, typical = float(np.median(levels[dim])), float(np.median(variance[dim]))

    quiet = blocks[dim & valid.all((2, 3))]
    quiet = quiet[:: len(quiet) // MOST_QUIET_BLOCKS + 1]
    height, wide = (scipy.ndimage.uniform_filter(pixels, side)[1:-1, 1:-1] - sky for side in (3, 9))
    sigma = typical**0.5
    stars, glow = height > 4 * sigma, (wide > sigma) & (np.abs(height - wide) < sigma + 0.05 * wide)
    slopes = [
        *_slopes(height[whole & stars], squares[whole & stars], typical),
        *_slopes(wide[whole & glow], squares[whole & glow], typical),
    ]
    slope = max(min(slopes, default=0.0), 0.0)
    # The floor varies with a stack's depth. Bright blocks say little of it.
    empty = measured & (np.abs(levels - sky) < 5 * np.sqrt(variance))
    ratios = np.where(empty, variance / (typical + slope * np.maximum(levels - sky, 0)), 1)
    ratios = scipy.ndimage.median_filter(ratios, 3, mode="nearest")
    ratios = 1 + (ratios - 1) * np.clip(np.abs(np.log(ratios)) / 0.1 - 1, 0, 1)
    floor = Surface((typical * ratios).astype(np.float32), pixels.shape, extrapolate=False).whole()
    return Scatter(sky, np.maximum(floor, LEAST_VARIANCE), slope, quiet)


def curvature_squares(pixels: Pixels) -> Pixels:
    """Second differences along both axes pass little but noise: these average its variance."""
    return np.diff(np.diff(pixels, 2, axis=-2), 2, axis=-1) ** 2 / 36


def _blocks(image: Pixels) -> Pixels:
    height, width = (min(BLOCK_PX, side) for side in image.shape)
    rows, columns = image.shape[0] // height, image.shape[1] // width
    whole = image[: rows * height, : columns * width]
    return whole.reshape(rows, height, columns, width).swapaxes(1, 2)


def clipped_mean(squares: Pixels, valid: Pixels | bool = True) -> Pixels:
    """Return the variance over the last two axes. Unlike a median, it copes with coarse counts."""
    # From a start that bright stars cannot raise; where most counts are equal there is none.
    limit = 12 * np.quantile(squares[..., ::2, ::2], 0.6, axis=(-2, -1), keepdims=True)
    limit[limit == 0] = np.inf
    for _ in range(4):
        kept = valid & (squares <= limit)
        mean = (squares * kept).sum((-2, -1)) / np.maximum(kept.sum((-2, -1)), 1)
        limit = (12 * mean[..., None, None]).astype(np.float32)
    return mean / 0.993


def _slopes(height: Pixels, squares: Pixels, typical: float) -> Iterator[float]:
    """Yield an upper bound on the slope for each octave of brightness that has enough pixels."""
    height, squares = height[squares > 0], squares[squares > 0]  # saturated pixels have no noise
    octaves = np.log2(height / typical**0.5).astype(int)
    for octave in np.flatnonzero(np.bincount(octaves) >= FEWEST_SAMPLES):
        members = octaves == octave
        # Neighbouring samples overlap. The margins keep chance from making a bound the least.
        variance = np.median(squares[members]) / 0.455 * (1 + 5 / members.sum() ** 0.5)
        yield float((variance - 0.92 * typical) / np.median(height[members]))
