"""One image from a camera, with its header translated once."""

from dataclasses import dataclass
from datetime import datetime
from enum import IntFlag, StrEnum
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]
LARGE_FRAME_PIXELS = 32_000_000  # beyond this, memory is saved at some cost in time
RowOrder = Literal["top-down", "bottom-up"]


class Kind(StrEnum):
    DARK = "dark"
    BIAS = "bias"
    FLAT = "flat"
    LIGHT = "light"
    UNKNOWN = "unknown"


class Quality(IntFlag):
    """The bits of the DQ plane."""

    HOT = 1
    DEAD = 2
    SATURATED = 4
    TELEGRAPH = 8
    BAD_COLUMN = 16
    NOT_FINITE = 32
    LOW_RESPONSE = 64
    INTERPOLATED = 128


@dataclass(frozen=True)
class Region:
    """A rectangle of the array: zero-based, without `bottom` and `right`."""

    top: int
    bottom: int
    left: int
    right: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return np.s_[self.top : self.bottom, self.left : self.right]


@dataclass(frozen=True)
class Amplifier:
    """The pixels that one amplifier reads, and the overscan that shows its level."""

    data: Region
    overscan: Region | None = None


@dataclass(frozen=True)
class FrameInfo:
    """What a file says of one image. None means that it does not say."""

    shape: tuple[int, int]
    kind: Kind = Kind.UNKNOWN
    chip: str = ""  # tells apart the extensions or colour planes of one file
    exposure_s: float | None = None
    temperature_c: float | None = None
    set_point_c: float | None = None
    observed_at: datetime | None = None  # UTC
    binning: tuple[int, int] = (1, 1)  # x, y
    gain_setting: float | None = None  # the camera's dial, or its ISO
    offset_setting: float | None = None
    read_mode: str | None = None
    e_per_adu: float | None = None  # as stated: possibly wrong, or from before bit padding
    white_level_adu: float | None = None
    cfa: str | None = None  # the mosaic's cell row by row, in the array's order: 4 or 36 letters
    row_order: RowOrder | None = None
    filter: str | None = None
    instrument: str | None = None
    calibration_state: str = ""  # the steps already applied, of B(ias), D(ark) and F(lat)
    combined_count: int = 1
    pedestal_adu: float = 0.0  # added by earlier processing; subtract it to undo that
    amplifiers: tuple[Amplifier, ...] = ()  # none: the whole array is image

    def seconds_from(self, other: "FrameInfo") -> float:
        """Return infinity if either is undated."""
        first, second = self.observed_at, other.observed_at
        return abs((first - second).total_seconds()) if first and second else np.inf


@dataclass(frozen=True)
class Frame:
    """Two-dimensional pixels in the file's own units and orientation, in native byte order."""

    pixels: Pixels
    info: FrameInfo
