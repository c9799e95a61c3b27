"""The manifests. An array belongs to a camera or a corpus only once its manifest names it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

from plat.sensor.calibration import Gain
from plat.sensor.epoch import Epoch
from plat.sensor.frame import FrameInfo
from plat.sensor.gain import combine
from plat.sensor.setting import Readout


@dataclass(frozen=True)
class StoredFrame:
    """A dark, bias or flat, stored trimmed and less its overscan."""

    id: str  # the hash of the stored pixels
    raw_id: str  # the hash of the pixels in the file
    source: str
    info: FrameInfo
    white_level_adu: float
    step_adu: int | None
    thumbnail: tuple[tuple[float, ...], ...]
    saturated_share: float = 0.0
    zero_share: float = 0.0
    quarantine: str | None = None  # the reason why it is left out
    by_hand: bool = False  # the user has let it in or shut it out, so it is not judged again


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
    # These three only spare work. Each holds hashes of all that a result depended on.
    files_read: dict[str, str] = field(default_factory=dict)
    drifts: dict[str, str] = field(default_factory=dict)
    runs: dict[str, str] = field(default_factory=dict)
    format: int = 1

    @cached_property
    def by_id(self) -> dict[str, StoredFrame]:
        return {frame.id: frame for frame in self.frames}

    def flat_gains(self, readout: Readout) -> list[Gain | None]:
        """Return each amplifier's gain, as all the flats of a readout measure it."""
        sets = [flat.gains for flat in self.flats if Readout.of(flat.info) == readout]
        return [combine(*gains) if any(gains) else None for gains in zip(*sets, strict=False)]

    def gain(self, epoch: Epoch) -> Gain:
        """Return the best estimate of an epoch's gain, from its darks and from flats."""
        return combine(epoch.gain, *self.flat_gains(epoch.setting.readout))


@dataclass(frozen=True)
class Corpus:
    images: tuple[str, ...]
    format: int = 1


def in_date_order(frames: Iterable[StoredFrame]) -> list[StoredFrame]:
    """Undated frames come last, and ties are settled by content, never by the order of ingest."""
    last = datetime.max.replace(tzinfo=UTC)
    return sorted(frames, key=lambda frame: (frame.info.observed_at or last, frame.id))
