"""Copies one file's frames into the store. Runs on a Dask worker."""

from dataclasses import dataclass

import numpy as np

from plat.errors import PlatError
from plat.formats.discover import local_copy
from plat.formats.header import Overrides
from plat.formats.profile import Profile
from plat.formats.read import NotAFrame, open_source
from plat.sensor.frame import Frame, FrameInfo, Kind
from plat.sensor.overscan import padding_step, subtract_overscan, white_level
from plat.sensor.probe import thumbnail_of
from plat.sensor.robust import sample
from plat.store.bundle import pixels_id
from plat.store.files import Location
from plat.store.library import StoredFrame
from plat.store.store import Store


@dataclass(frozen=True)
class Taken:
    """A file gives all of its frames or none."""

    frames: tuple[StoredFrame, ...] = ()
    is_light: bool = False
    error: str | None = None


@dataclass(frozen=True)
class Intake:
    store: Store
    profile: Profile
    overrides: Overrides
    stored: frozenset[str]  # frames that need not be written again

    def __call__(self, path: Location) -> Taken:
        try:
            with (
                local_copy(path) as local,
                open_source(local, self.profile, self.overrides) as file,
            ):
                wanted = [i for i, info in enumerate(file.infos) if _is_wanted(info, path)]
                frames = tuple(self._store(file.frame(index), path) for index in wanted)
                return Taken(frames, is_light=not frames)
        except NotAFrame:
            return Taken()
        except PlatError as error:
            return Taken(error=str(error))

    def _store(self, frame: Frame, path: Location) -> StoredFrame:
        pixels, raw_id = subtract_overscan(frame), pixels_id(frame.pixels)
        frame_id = raw_id if pixels is frame.pixels else pixels_id(pixels)
        if frame_id not in self.stored:
            self.store.put_frame(pixels, frame_id)
        step = padding_step(frame.pixels)
        thumbnail = tuple(tuple(float(f"{v:.7g}") for v in row) for row in thumbnail_of(pixels))
        white = white_level(frame, step or 1)
        some = sample(frame.pixels)
        shares = float(np.mean(some >= white)), float(np.mean(some == 0))
        return StoredFrame(frame_id, raw_id, str(path), frame.info, white, step, thumbnail, *shares)


def _is_wanted(info: FrameInfo, path: Location) -> bool:
    if info.kind is Kind.UNKNOWN:
        raise PlatError(
            f"{path}: nothing says whether it is a dark, a bias, a flat or a light. Give --kind."
        )
    if info.kind is Kind.DARK and info.exposure_s is None:
        raise PlatError(f"{path}: the header states no exposure. Give it with --exposure.")
    return info.kind is not Kind.LIGHT
