"""What a denoiser is told about noise, when it runs and when it trains."""

from dataclasses import dataclass

import numpy as np

from plat.sensor.frame import Pixels


@dataclass(frozen=True)
class NoisyImage:
    """A calibrated float32 image whose variance is `floor + slope * max(signal, 0)`."""

    pixels: Pixels  # finite
    floor_adu2: Pixels  # for each pixel, positive
    slope_adu: Pixels | float  # one over the gain, divided by any flat
    unusable: Pixels  # True where the value says nothing of the sky: dead, lost, clipped by dark
    cfa: str | None = None

    def variance(self, signal: Pixels) -> Pixels:
        return self.floor_adu2 + self.slope_adu * np.maximum(signal, 0)

    def part(self, area: slice | tuple[slice, slice]) -> "NoisyImage":
        """A view, with a slope for each pixel and no mosaic."""
        slope = np.broadcast_to(np.asarray(self.slope_adu, np.float32), self.pixels.shape)
        return NoisyImage(
            self.pixels[area], self.floor_adu2[area], slope[area], self.unusable[area]
        )


@dataclass(frozen=True)
class DarkResiduals:
    """Blocks of darks, each calibrated by maps that it had no part in.

    The arrays share the shape (darks, rows, columns), and start on the mosaic's first cell.
    """

    residual_adu: Pixels  # dark - master
    floor_adu2: Pixels  # the variance that the calibration predicts for the residual
    headroom_adu: Pixels  # white level - master
    unusable: Pixels
    e_per_adu: float
    cfa: str | None = None
