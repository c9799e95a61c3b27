"""Point sources, drawn where they fall between pixels."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from plat.sensor.frame import Pixels

STAMP_PIXELS = 2_000_000  # drawn at once


@dataclass(frozen=True)
class Psf:
    """An elliptical Moffat profile, drawn out along its long axis by `trail_px`."""

    fwhm_px: float = 3.0
    beta: float = 3.0
    axis_ratio: float = 1.0
    angle_rad: float = 0.0
    trail_px: float = 0.0

    @classmethod
    def random(cls, rng: Generator) -> "Psf":
        return cls(
            fwhm_px=float(np.exp(rng.triangular(np.log(1.2), np.log(3.2), np.log(9)))),
            beta=float(2.2 + rng.exponential(1.8)),
            axis_ratio=float(1 - 0.35 * rng.random() ** 3),
            angle_rad=rng.uniform(0, np.pi),
            trail_px=rng.uniform(1, 12) if rng.random() < 0.06 else 0.0,
        )

    @property
    def core_px(self) -> float:
        return self.fwhm_px / (2 * (2 ** (1 / self.beta) - 1) ** 0.5)

    def profile(self, dy: Pixels, dx: Pixels) -> Pixels:
        """Return the brightness at these offsets, with a peak of one."""
        sin, cos = float(np.sin(self.angle_rad)), float(np.cos(self.angle_rad))
        along = np.maximum(np.abs(dx * cos + dy * sin) - self.trail_px / 2, 0)
        across = dy * cos - dx * sin
        radius2 = along**2 * self.axis_ratio + across**2 / self.axis_ratio
        return (1 + radius2 / self.core_px**2) ** -self.beta


def draw_stars(
    shape: tuple[int, int], centres: Pixels, peaks: Pixels, psf: Psf, *, faintest: float = 0.004
) -> Pixels:
    """Draw stars at (row, column) `centres`, each out to where it fades below `faintest`."""
    fading = np.maximum((peaks / faintest) ** (1 / psf.beta) - 1, 1)
    reach = psf.core_px * np.sqrt(fading / psf.axis_ratio) + psf.trail_px / 2
    # Stars whose stamps are alike in size are drawn together.
    radii = np.ceil(1.4 ** np.ceil(np.log(np.clip(reach, 2, 200)) / np.log(1.4))).astype(int)
    image = np.zeros(shape[0] * shape[1], np.float32)
    for radius in np.unique(radii):
        members = np.flatnonzero(radii == radius)
        offsets = np.arange(-radius, radius + 1)
        for batch in np.array_split(members, 1 + len(members) * len(offsets) ** 2 // STAMP_PIXELS):
            y, x = centres[batch].T[:, :, None, None]
            rows, columns = (
                np.rint(y).astype(int) + offsets[:, None],
                np.rint(x).astype(int) + offsets,
            )
            stamps = psf.profile((rows - y).astype(np.float32), (columns - x).astype(np.float32))
            stamps *= peaks[batch, None, None].astype(np.float32)
            stamps *= ((rows >= 0) & (rows < shape[0])) & ((columns >= 0) & (columns < shape[1]))
            flat = rows % shape[0] * shape[1] + columns % shape[1]
            np.add.at(image, flat.ravel(), stamps.ravel())
    return image.reshape(shape)
