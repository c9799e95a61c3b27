"""Pixels whose dark cannot be known. Left alone, each would be a hole or a false star."""

import numpy as np

from plat.sensor.frame import Pixels, Quality
from plat.sensor.hot_pixels import contrast, neighbours
from plat.sensor.robust import row_bands, sample

SUSPECT = np.uint8(Quality.HOT | Quality.TELEGRAPH)
HOPELESS_SIGMAS = 20  # a dark this much noisier than the usual one drowns the sky
HOLE_SIGMAS = 7


def unknowable(
    pixels: Pixels, variance: Pixels, quality: Pixels, noise_adu: float, period: int
) -> Pixels:
    """Return the flat indices of flagged pixels that their neighbours predict far better.

    Light only adds, so a deep hole shows a cosmic ray in a lone dark, or a healed hot pixel.
    """
    suspects = np.flatnonzero(quality & SUSPECT != 0)
    sigma = np.sqrt(variance.take(suspects))
    hopeless = sigma > HOPELESS_SIGMAS * noise_adu
    # Two neighbours rule most pixels out, at a fraction of the cost of eight.
    beside = [pixels.take(suspects + period * step, mode="wrap") for step in (1, pixels.shape[1])]
    doubtful = hopeless | (pixels.take(suspects) < np.maximum(*beside) - HOLE_SIGMAS * sigma)
    suspects, sigma, hopeless = suspects[doubtful], sigma[doubtful], hopeless[doubtful]
    excess, scatter = contrast(pixels, suspects, period)
    hole = excess < -HOLE_SIGMAS * np.hypot(sigma, scatter)
    return suspects[hole | (hopeless & (sigma > 5 * scatter))]


def fill_in(pixels: Pixels, lost: Pixels, period: int) -> None:
    """Give lost pixels the median of their neighbours.

    Where those are all lost too, a finite value stays, and any other becomes the image's median.
    """
    if not lost.any():
        return
    level = sample(pixels)[~sample(lost)]
    fallback = float(np.median(level)) if level.size else 0.0
    for band in row_bands(pixels.shape):
        indices = np.flatnonzero(lost[band]) + band.start * pixels.shape[1]
        around = neighbours(pixels.shape, indices, period)
        ring = np.sort(np.where(lost[around], np.inf, pixels[around]), axis=0)
        count = len(ring) - lost[around].sum(axis=0, keepdims=True)
        middle = [np.take_along_axis(ring, (count - end).clip(0) // 2, 0)[0] for end in (0, 1)]
        own = np.nan_to_num(pixels.flat[indices], nan=fallback, posinf=fallback, neginf=fallback)
        pixels.flat[indices] = np.where(count[0], (middle[0] + middle[1]) / 2, own)
