"""A camera's manifest. An array belongs to the library only once the manifest names it."""

from dataclasses import dataclass

from plat.sensor.calibration import Gain
from plat.sensor.epoch import Epoch
from plat.sensor.frame import FrameInfo


@dataclass(frozen=True)
class StoredFrame:
    id: str  # the hash of its pixels
    source: str
    info: FrameInfo
    white_level_adu: float
    step_adu: int | None
    quarantine: str | None = None  # the reason why it is left out
    admitted: bool = False  # let back in by the user


@dataclass(frozen=True)
class FlatSet:
    """One night's flats of one filter, and the master flat made from them."""

    flat: str
    frames: tuple[str, ...]
    info: FrameInfo  # of the first frame
    calibrations: tuple[str, ...]  # whose dark was subtracted from the frames
    gains: tuple[Gain | None, ...]  # measured for each amplifier


@dataclass(frozen=True)
class Library:
    frames: tuple[StoredFrame, ...] = ()
    epochs: tuple[Epoch, ...] = ()
    flats: tuple[FlatSet, ...] = ()
    format: int = 1
