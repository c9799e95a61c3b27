"""A camera's manifest. An array belongs to the library only once the manifest names it."""

from dataclasses import dataclass
from datetime import datetime

from plat.sensor.calibration import Character, Gain
from plat.sensor.frame import FrameInfo
from plat.sensor.setting import Setting


@dataclass(frozen=True)
class StoredFrame:
    id: str  # the hash of its pixels
    source: str
    info: FrameInfo
    quarantine: str | None = None  # the reason why it is left out
    admitted: bool = False  # let back in by the user


@dataclass(frozen=True)
class Epoch:
    """A run of one setting's darks that agree, and the calibration measured from them."""

    calibration: str
    setting: Setting
    darks: tuple[str, ...]  # frame ids, in date order
    darks_from: datetime | None
    darks_until: datetime | None
    gain: Gain
    character: Character
    drift: str | None = None  # what parts it from the epoch before
    imported: bool = False  # its darks are in another workspace


@dataclass(frozen=True)
class FlatSet:
    """One night's flats of one filter, and the master flat made from them."""

    flat: str
    frames: tuple[str, ...]
    info: FrameInfo  # of the first frame


@dataclass(frozen=True)
class Library:
    frames: tuple[StoredFrame, ...] = ()
    epochs: tuple[Epoch, ...] = ()
    flats: tuple[FlatSet, ...] = ()
    format: int = 1
