"""The noise of a frame that has no darks: a survey image, or a stack."""

import numpy as np

from plat.sensor.frame import Pixels
from plat.sensor.mosaic import period_of
from plat.sensor.noise import NoisyImage


def noise_of(pixels: Pixels, variance: Pixels | None = None, cfa: str | None = None) -> NoisyImage:
    """Pixels that are not finite, or whose `variance` is not finite and positive, are unusable."""
    unusable = ~np.isfinite(pixels)
    if variance is not None:
        unusable |= ~(np.isfinite(variance) & (variance > 0))
    pixels = np.where(unusable, np.median(pixels[~unusable]), pixels).astype(np.float32)
    if variance is None:
        step = period_of(cfa)
        sigma = 1.4826 * np.median(np.abs(pixels[:, step:] - pixels[:, :-step])) / 2**0.5
        variance = np.full(pixels.shape, sigma**2 or 1.0)
    floor = np.where(unusable, np.median(variance[~unusable]), variance).astype(np.float32)
    return NoisyImage(pixels, floor, 0.0, unusable, cfa)
