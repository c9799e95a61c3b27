"""Noise that resampling has correlated: measured, undone for the network, and put back.

The model is white noise seen through one short kernel along each axis.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from plat.methods.scatter import clipped_mean, curvature_squares
from plat.sensor.frame import Pixels

LAGS = 4
WHITE_ENOUGH = 0.05  # the correlation of neighbours
WEAKEST = 0.01  # frequencies that keep less of their power are not fully restored
CLIP_SIGMAS = 4


@dataclass(frozen=True)
class Correlation:
    lags: Pixels  # (2, LAGS): down the columns and along the rows, from the next pixel on
    seen: float  # the share of the variance that `measure_scatter` finds

    @classmethod
    def of(cls, blocks: Pixels) -> "Correlation | None":
        """Measure (count, side, side) blocks of sky; None if their noise is white."""
        if blocks.size < 4096 or min(blocks.shape[1:]) <= 2 * LAGS:
            return None
        lags = np.array([_along_rows(blocks.swapaxes(1, 2)), _along_rows(blocks)])
        if np.abs(lags[:, 0]).max() <= WHITE_ENOUGH:
            return None
        # First differences keep enough of even very smooth noise for the lags to correct them.
        steps = np.diff(np.diff(blocks, axis=1), axis=2) ** 2 / 4
        variance = np.median(clipped_mean(steps)) / np.prod(np.maximum(1 - lags[:, 0], WEAKEST))
        return cls(lags, float(np.median(clipped_mean(curvature_squares(blocks))) / variance))

    @property
    def growth(self) -> float:
        """Of each pixel's variance, on whitening."""
        return float(np.prod(np.maximum(1 + 2 * self.lags.sum(1), WEAKEST)))

    def whiten(self, pixels: Pixels) -> Pixels:
        """Fluxes stay, and stars sharpen."""
        return self._filter(pixels, -0.5)

    def recolour(self, pixels: Pixels) -> Pixels:
        return self._filter(pixels, 0.5)

    def _filter(self, pixels: Pixels, exponent: float) -> Pixels:
        spectrum = scipy.fft.dctn(pixels)
        for axis, length in enumerate(pixels.shape):
            phases = np.pi / length * np.outer(np.arange(length), np.arange(1, LAGS + 1))
            power = np.maximum(1 + 2 * np.cos(phases) @ self.lags[axis], 0)
            power = np.hypot(power, WEAKEST * power.max())
            spectrum *= np.expand_dims((power / power[0]) ** exponent, 1 - axis).astype(np.float32)
        return scipy.fft.idctn(spectrum, overwrite_x=True)


def _along_rows(blocks: Pixels) -> list[float]:
    # Differences down the columns drop most of the sky, and leave the rows' correlation as it is.
    noise = np.diff(blocks, 2, axis=1)
    noise = noise - noise.mean()
    limit = CLIP_SIGMAS * np.quantile(np.abs(noise), 0.95) / 1.96
    noise = np.where(np.abs(noise) <= limit, noise, 0)
    variance = np.mean(noise**2) or 1
    lags = range(1, LAGS + 1)
    return [float(np.mean(noise[..., lag:] * noise[..., :-lag]) / variance) for lag in lags]
