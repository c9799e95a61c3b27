"""The per-pixel maps measured from one epoch of darks."""

from dataclasses import dataclass
from typing import Literal

from plat.sensor.frame import Pixels, Region, RowOrder


@dataclass(frozen=True)
class Gain:
    e_per_adu: float
    relative_error: float
    source: Literal["flats", "darks", "header", "light", "assumed"]


@dataclass(frozen=True)
class Character:
    """A setting's noise in a few numbers."""

    level_adu: float
    noise_adu: float  # of a typical pixel in one dark: read noise and dark current together
    fixed_pattern_adu: float
    row_noise_adu: float  # offsets that change from frame to frame
    column_noise_adu: float
    thermal_scatter: float  # of the hot pixels' strength from dark to dark, as a fraction
    hot_pixels: int
    telegraph_pixels: int
    dead_pixels: int
    bad_columns: int
    level_scatter_adu: float = 0.0  # from dark to dark
    thermal_level_adu: float = 0.0  # the part of the level that follows the hot pixels, if seen


@dataclass(frozen=True)
class Calibration:
    """Immutable, and named by the hash of its content. The maps cover the trimmed frame."""

    master_adu: Pixels
    variance_adu2: Pixels  # of one dark about its true mean
    master_variance_adu2: Pixels  # the master's own error, the same in every frame
    defects: Pixels  # uint8 bits of Quality
    hot_indices: Pixels  # flat indices of the hot pixels that best identify the sensor
    gains: tuple[tuple[Region, Gain], ...]  # one for each amplifier
    character: Character
    dark_count: int
    white_level_adu: float
    step_adu: int | None  # 16 where 12-bit counts are padded to 16 bits
    row_order: RowOrder | None
    cfa: str | None
    bias_subtracted: bool = False
    basis: str = ""  # a hash of its darks and their headers, so a corrected one gives a new name

    @property
    def gain(self) -> Gain:
        """The median amplifier's."""
        gains = sorted((gain for _, gain in self.gains), key=lambda gain: gain.e_per_adu)
        return gains[len(gains) // 2]
