"""Cameras whose every flaw is known, so that a measurement can be checked against the truth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from plat.sensor.frame import Pixels
from plat.sensor.mosaic import cell_of, repeated

REFERENCE_C = -10.0
LIFETIME_DAYS = 3650.0  # no more pixels turn hot after this age
BAYER = "RGGB"
X_TRANS = "GGRGGBGGBGGRBRGRBGGGBGGRGGRGGBRBGBRG"


def colour_indices(cfa: str, shape: tuple[int, ...]) -> Pixels:
    """Return each pixel's colour: 0 for red, 1 for green and 2 for blue."""
    return repeated(np.vectorize("RGB".index)(cell_of(cfa)), shape)


@dataclass(frozen=True)
class SimulatedCamera:
    """One sensor: `seed` fixes its flaws, and the generator given to a frame fixes its noise.

    Dark currents are those of a new sensor at `REFERENCE_C`. ADU are the file's own units, so
    12-bit counts padded to 16 bits have a `step_adu` of 16 and a small `e_per_adu`.
    """

    shape: tuple[int, int] = (256, 256)
    seed: int = 0
    e_per_adu: float = 1.5
    read_noise_e: float = 6.0
    read_noise_spread: float = 0.0  # log-normal, from pixel to pixel: about 0.2 on CMOS
    bias_adu: float = 1000.0
    bias_pattern_adu: float = 2.0
    level_noise_adu: float = 0.0  # of the whole frame
    row_noise_adu: float = 0.0
    column_noise_adu: float = 0.0
    dark_e_per_s: float = 0.1
    doubling_c: float = 6.0
    glow_e_per_s: float = 0.0  # in the first corner; it ignores temperature and age
    hot_fraction: float = 0.003
    hot_e_per_s: float = 5.0  # the median hot pixel
    telegraph_fraction: float = 0.0
    telegraph_e: float = 40.0  # the median jump
    dead_fraction: float = 0.0  # dead pixels see neither light nor dark current
    bad_column_count: int = 0
    cosmic_rays_per_megapixel_s: float = 0.0
    response_spread: float = 0.0  # from pixel to pixel: about 0.01
    vignetting: float = 0.0  # the share of the light lost in the corners
    new_hot_fraction_per_year: float = 0.003
    dark_growth_per_year: float = 0.2
    white_level_adu: int = 65535
    step_adu: int = 1
    cfa: str | None = None

    def expose(
        self,
        sky_adu: Pixels | float,
        exposure_s: float,
        temperature_c: float,
        age_days: float,
        rng: Generator,
    ) -> Pixels:
        """Return a uint16 frame of `sky_adu`, which is the light of the whole exposure."""
        mean_e = self._dark_e(exposure_s, temperature_c, age_days)
        if np.any(sky_adu):
            mean_e += np.maximum(sky_adu, 0) * self.e_per_adu * self.response
        electrons = rng.poisson(mean_e).astype(np.float32)
        electrons += rng.standard_normal(self.shape, np.float32) * self._read_noise_e
        blinking, jump_e = self._telegraph
        electrons.flat[blinking] += jump_e * (rng.integers(2, size=len(blinking)) - 0.5)
        self._strike(electrons, exposure_s, rng)
        adu = electrons / self.e_per_adu + self.bias_map_adu
        adu += rng.normal(0, self.row_noise_adu, (self.shape[0], 1))
        adu += rng.normal(rng.normal(0, self.level_noise_adu), self.column_noise_adu, self.shape[1])
        counts = np.clip(np.rint(adu / self.step_adu), 0, self.white_level_adu // self.step_adu)
        return (counts * self.step_adu).astype(np.uint16)

    def dark(
        self, exposure_s: float, temperature_c: float, age_days: float, rng: Generator
    ) -> Pixels:
        return self.expose(0.0, exposure_s, temperature_c, age_days, rng)

    def bias(self, rng: Generator) -> Pixels:
        return self.dark(0.0, REFERENCE_C, 0.0, rng)

    def flat(self, level_adu: float, rng: Generator) -> Pixels:
        """Return an instant's exposure to a white panel. On a mosaic, green gets `level_adu`."""
        tint: Pixels | float = 1.0
        if self.cfa:
            tint = np.array([0.6, 1.0, 0.75], np.float32)[colour_indices(self.cfa, self.shape)]
        return self.expose(level_adu * tint, 0.0, REFERENCE_C, 0.0, rng)

    def mean_dark_adu(self, exposure_s: float, temperature_c: float, age_days: float) -> Pixels:
        """The true master dark, before any clipping."""
        dark_e = self._dark_e(exposure_s, temperature_c, age_days)
        return self.bias_map_adu + dark_e / self.e_per_adu

    def dark_variance_adu2(
        self, exposure_s: float, temperature_c: float, age_days: float
    ) -> Pixels:
        """The true variance of one dark, without cosmic rays and shifts of the whole frame."""
        variance_e2 = self._dark_e(exposure_s, temperature_c, age_days) + self._read_noise_e**2
        blinking, jump_e = self._telegraph
        variance_e2.flat[blinking] += jump_e**2 / 4
        shared_adu2 = self.row_noise_adu**2 + self.column_noise_adu**2 + self.step_adu**2 / 12
        return variance_e2 / self.e_per_adu**2 + shared_adu2

    def hot_mask(self, age_days: float = 0.0) -> Pixels:
        indices, _, onset_days = self._hot
        return self._mask(indices[onset_days <= age_days]) & ~self.dead_mask

    @property
    def telegraph_mask(self) -> Pixels:
        return self._mask(self._telegraph[0])

    @cached_property
    def dead_mask(self) -> Pixels:
        return self._mask(self._choose(self.dead_fraction, self._flaws("dead")))

    @cached_property
    def bad_columns(self) -> Pixels:
        """Indices of the columns that leak charge along their whole length."""
        return self._flaws("columns").choice(self.shape[1], self.bad_column_count, replace=False)

    @cached_property
    def bias_map_adu(self) -> Pixels:
        rng = self._flaws("bias")
        pattern = 0.6 * rng.standard_normal(self.shape, np.float32)
        pattern += rng.normal(0, 0.7, self.shape[1]) + rng.normal(0, 0.4, (self.shape[0], 1))
        return self.bias_adu + self.bias_pattern_adu * pattern

    @cached_property
    def response(self) -> Pixels:
        """The true flat: one in the centre, on average."""
        y, x = (np.linspace(-1, 1, side, dtype=np.float32) for side in self.shape)
        grain = self._flaws("response").standard_normal(self.shape, np.float32)
        falloff = 1 - self.vignetting * (y[:, None] ** 2 + x**2) / 2
        return np.maximum(falloff * (1 + self.response_spread * grain), 0) * ~self.dead_mask

    def _dark_e(self, exposure_s: float, temperature_c: float, age_days: float) -> Pixels:
        rate = self._dark_rate_e_per_s * float(1 + self.dark_growth_per_year * age_days / 365)
        indices, hot_rate, onset_days = self._hot
        rate.flat[indices] += hot_rate * (onset_days <= age_days)
        rate[:, self.bad_columns] += self.hot_e_per_s / 2
        rate *= 2 ** ((temperature_c - REFERENCE_C) / self.doubling_c)
        y, x = (np.exp(-6 * np.arange(side, dtype=np.float32) / side) for side in self.shape)
        rate += np.outer(self.glow_e_per_s * y, x)
        rate[self.dead_mask] = 0
        return rate * float(exposure_s)

    def _strike(self, electrons: Pixels, exposure_s: float, rng: Generator) -> None:
        count = rng.poisson(self.cosmic_rays_per_megapixel_s * exposure_s * electrons.size / 1e6)
        for _ in range(count):
            angle = rng.uniform(0, 2 * np.pi)
            steps = np.outer(np.arange(rng.geometric(0.4)), [np.sin(angle), np.cos(angle)])
            track = (rng.uniform(0, self.shape) + steps).astype(int) % self.shape
            electrons[track[:, 0], track[:, 1]] += rng.uniform(500, 5000, len(track))

    @cached_property
    def _dark_rate_e_per_s(self) -> Pixels:
        return self.dark_e_per_s * np.exp(
            0.2 * self._flaws("dark").standard_normal(self.shape, np.float32)
        )

    @cached_property
    def _read_noise_e(self) -> Pixels | float:
        if not self.read_noise_spread:
            return self.read_noise_e
        spread = self._flaws("read").standard_normal(self.shape, np.float32)
        return self.read_noise_e * np.exp(self.read_noise_spread * spread)

    @cached_property
    def _hot(self) -> tuple[Pixels, Pixels, Pixels]:
        """Flat index, excess rate and age at onset of every pixel that will ever be hot."""
        rng = self._flaws("hot")
        later = self.new_hot_fraction_per_year * LIFETIME_DAYS / 365
        indices = self._choose(self.hot_fraction + later, rng)
        onset_days = rng.uniform(1, LIFETIME_DAYS, len(indices))
        onset_days[: round(self.hot_fraction * self.shape[0] * self.shape[1])] = -np.inf
        return indices, self.hot_e_per_s * rng.lognormal(0, 1, len(indices)), onset_days

    @cached_property
    def _telegraph(self) -> tuple[Pixels, Pixels]:
        rng = self._flaws("telegraph")
        indices = self._choose(self.telegraph_fraction, rng)
        return indices, self.telegraph_e * rng.lognormal(0, 0.3, len(indices))

    def _flaws(self, name: str) -> Generator:
        """Each flaw has its own stream, so changing one leaves the others in place."""
        return np.random.default_rng([self.seed, *name.encode()])

    def _choose(self, fraction: float, rng: Generator) -> Pixels:
        size = self.shape[0] * self.shape[1]
        return rng.choice(size, min(round(fraction * size), size), replace=False)

    def _mask(self, indices: Pixels) -> Pixels:
        mask = np.zeros(self.shape, bool)
        mask.flat[indices] = True
        return mask
