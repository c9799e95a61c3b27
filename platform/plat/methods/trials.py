"""Lights with known truth, made of a clean sky, photon noise and held-out darks."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from plat.sensor.frame import Pixels
from plat.sensor.noise import DarkResiduals, NoisyImage

Denoiser = Callable[[NoisyImage], Pixels]
COSMIC_RAY_SIGMAS = 7


def quiet_residual(residual: Pixels, floor: Pixels) -> Pixels:
    """Remove what cannot be told from sky: a shift of the whole frame, and cosmic rays."""
    residual = residual - np.median(residual)
    residual = np.where(residual**2 > COSMIC_RAY_SIGMAS**2 * floor, 0, residual)
    return residual - np.average(residual, weights=1 / floor)


class Trial:
    """One dark's first `side` rows and columns, repeated if it is smaller, under an even sky."""

    def __init__(
        self, darks: Sequence[DarkResiduals], number: int, side: int, sky_share: float = 1.0
    ) -> None:
        """`sky_share` is the sky's variance over the camera's."""
        chosen = darks[number % len(darks)]
        count, *sides = chosen.residual_adu.shape
        where = number // len(darks) % count, *np.ix_(*(np.arange(side) % each for each in sides))
        self.floor_adu2 = chosen.floor_adu2[where].astype(np.float32)
        self.residual_adu = quiet_residual(chosen.residual_adu[where], self.floor_adu2)
        self.headroom_adu, self.unusable = chosen.headroom_adu[where], chosen.unusable[where]
        self.e_per_adu, self.cfa = chosen.e_per_adu, chosen.cfa
        self.ceiling_adu = 0.7 * float(np.median(self.headroom_adu))
        floor = float(np.median(self.floor_adu2))
        self.sky_adu = min(sky_share * floor * self.e_per_adu, self.ceiling_adu / 4)
        self.sigma_adu = (floor + self.sky_adu / self.e_per_adu) ** 0.5

    def expose(self, sources: Pixels, rng: Generator) -> tuple[NoisyImage, Pixels]:
        """Return the light and its truth. `sources` are in units of the blank sky's noise."""
        truth = np.clip(self.sky_adu + self.sigma_adu * sources, 0, self.ceiling_adu)
        light = rng.poisson(truth * self.e_per_adu) / self.e_per_adu + self.residual_adu
        pixels = np.minimum(light, self.headroom_adu).astype(np.float32)
        image = NoisyImage(pixels, self.floor_adu2, 1 / self.e_per_adu, self.unusable, self.cfa)
        return image, truth.astype(np.float32)
