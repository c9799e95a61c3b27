"""Pairs as Schober (2013) makes them: a clean image plus a dark, without photon noise.

Every value is a fraction of the camera's range, from its offset to its white level.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from plat.methods.training import Draw
from plat.methods.trials import quiet_residual
from plat.sensor.frame import Pixels
from plat.sensor.mosaic import period_of
from plat.sensor.noise import DarkResiduals, NoisyImage
from plat.simulate.sky import scene

BLACK_QUANTILE = 0.001
KNEE_SIGMAS = 15
KINDS = ("field", "galaxies", "nebula", "field", "crowded", "globular")


def full_range(image: Pixels) -> Pixels:
    """Scale an image to lie between 0 and 1. A few low outliers do not set its black."""
    finite = np.isfinite(image)
    black, middle, white = np.quantile(
        image[finite] if finite.any() else 0, [BLACK_QUANTILE, 0.5, 1]
    )
    scaled = (np.where(finite, image, middle) - black) / (white - black or 1)
    return scaled.clip(0).astype(np.float32)


def simulated_images(count: int, side: int, sigma: float, seed: int) -> list[Pixels]:
    """Return sky for noise of `sigma`, with its brightest parts compressed.

    Inputs are divided by their spread, so a few bright stars would hide the noise from the network.
    """
    rng = np.random.default_rng([seed, side])
    skies = (scene((side, side), rng, KINDS[number % len(KINDS)]) for number in range(count))
    return [np.minimum(np.arcsinh(sky / KNEE_SIGMAS) * KNEE_SIGMAS * sigma, 1) for sky in skies]


def psnr(image: Pixels, truth: Pixels, peak: float = 1.0) -> float:
    """Equation 2.3, in dB."""
    error = np.mean(np.square(image - truth, dtype=np.float64))
    return float(10 * np.log10(peak**2 / max(error, 1e-30)))


@dataclass(frozen=True)
class Noise:
    """Arrays of (darks, rows, columns)."""

    residual: Pixels
    variance: Pixels
    headroom: Pixels
    period: int = 1
    white: bool = False  # Gaussian noise of the mean sigma stands in for the darks

    @classmethod
    def of(cls, darks: DarkResiduals) -> "Noise":
        quiet = np.array(list(map(quiet_residual, darks.residual_adu, darks.floor_adu2)))
        range_adu = float(np.median(darks.headroom_adu[0]))
        parts = quiet, darks.floor_adu2 / range_adu, darks.headroom_adu
        residual, variance, headroom = ((part / range_adu).astype(np.float32) for part in parts)
        return cls(residual, variance, headroom, period_of(darks.cfa))

    @property
    def sigma(self) -> float:
        return float(np.sqrt(self.variance[0]).mean())

    def gaussian(self, scale: float = 1.0) -> "Noise":
        variance = np.full_like(self.variance[:1], (scale * self.sigma) ** 2)
        return Noise(np.zeros_like(variance), variance, variance + np.inf, white=True)

    def add(self, clean: Pixels, where: Pixels, rng: np.random.Generator) -> Pixels:
        """Equation 5.16, with the darks' pixels at the flat indices `where`."""
        if self.white:
            sigma = np.sqrt(self.variance.flat[0])
            return clean + sigma * rng.standard_normal(clean.shape, np.float32)
        return np.minimum(clean + self.residual.take(where), self.headroom.take(where))

    def expose(self, clean: Pixels, number: int) -> NoisyImage:
        """Return a test image, on the first rows and columns of one of the darks."""
        rows, columns = np.indices(clean.shape)
        where = np.asarray(
            np.ravel_multi_index((number, rows, columns), self.residual.shape, "wrap")
        )
        pixels = self.add(clean, where, np.random.default_rng(number))
        return NoisyImage(pixels, self.variance.take(where), 0.0, np.zeros(clean.shape, bool))


class ThesisPairs:
    """Noisy and clean patches, from anywhere in the images and anywhere on the sensor."""

    def __init__(self, images: Sequence[Pixels], noise: Noise, device: str = "cpu") -> None:
        self.noise, self.device = noise, device
        self._pixels = np.concatenate([image.ravel() for image in images])
        self._shapes = np.array([image.shape for image in images])
        self._starts = np.cumsum([0, *(image.size for image in images[:-1])])

    def batch(self, draw: Draw) -> tuple[Tensor, Tensor]:
        rng, side = np.random.default_rng([draw.seed, draw.step]), draw.side_px
        chosen = rng.integers(len(self._shapes), size=draw.count)
        where = _patches(self._starts[chosen], self._shapes[chosen], side, 1, rng)
        clean = self._pixels.take(where)
        darks, rows, columns = self.noise.residual.shape
        starts = rng.integers(darks, size=draw.count) * rows * columns
        shapes = np.broadcast_to((rows, columns), (draw.count, 2))
        noisy = self.noise.add(clean, _patches(starts, shapes, side, self.noise.period, rng), rng)
        both = torch.from_numpy(np.array([noisy[draw.share], clean[draw.share]])).to(self.device)
        return both[0], both[1]


def _patches(
    starts: Pixels, shapes: Pixels, side: int, period: int, rng: np.random.Generator
) -> Pixels:
    """Return the flat indices of one patch in each image, on the mosaic's first cell."""
    corners = (rng.random(shapes.shape) * (shapes - side + 1)).astype(np.intp) // period * period
    steps, widths = np.arange(side), shapes[:, 1:]
    rows = starts[:, None] + (corners[:, :1] + steps) * widths + corners[:, 1:]
    return rows[:, :, None] + steps
