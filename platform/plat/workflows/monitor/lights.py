"""The settings that a camera's lights have had, so that `status` can ask for their darks."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from plat.sensor.frame import FrameInfo, Kind
from plat.sensor.setting import Readout, Setting, group_by_setting
from plat.store.files import Location, read_record, write_record
from plat.workflows.workspace import Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lights:
    """Of one setting."""

    latest: FrameInfo
    count: int  # in the last run that had any

    @property
    def setting(self) -> Setting:
        return Setting.typical_of([self.latest])

    def __str__(self) -> str:
        return f"{self.count:,} light{'s' * (self.count > 1)}"


@dataclass(frozen=True)
class LightsSeen:
    settings: tuple[Lights, ...] = ()
    format: int = 1


def lights_seen(workspace: Workspace, camera: str) -> tuple[Lights, ...]:
    path = _path(workspace, camera)
    return read_record(path, LightsSeen).settings if path.exists() else ()


def record_lights(workspace: Workspace, camera: str, infos: Iterable[FrameInfo]) -> None:
    """Note a run's frames, whether they were refused or not."""
    if not (new := [info for info in infos if _wants_darks(info)]):
        return
    try:
        with workspace.lock(camera, "lights"):
            seen = lights_seen(workspace, camera)
            readouts = {epoch.setting.readout for epoch in workspace.library(camera).epochs}
            # Another camera's frame, given by mistake, must not ask for darks for ever.
            old = [each for each in seen if any(_same_sensor(each.latest, r) for r in readouts)]
            both = [*new, *(lights.latest for lights in old)]
            merged = []
            for members in group_by_setting(both, workspace.profile(camera).tolerances).values():
                count = sum(index < len(new) for index in members)
                count = count or sum(old[index - len(new)].count for index in members)
                merged.append(Lights(max((both[index] for index in members), key=_time), count))
            if set(merged) != set(seen):
                write_record(_path(workspace, camera), LightsSeen(tuple(merged)))
    except OSError as error:  # a workspace that is only lent for reading still calibrates
        log.info("`plat status` will not know of these lights: %s", error)


def _wants_darks(info: FrameInfo) -> bool:
    is_raw = info.combined_count == 1 and info.calibration_state in ("", "B")
    return is_raw and bool(info.exposure_s) and info.kind in (Kind.LIGHT, Kind.UNKNOWN)


def _same_sensor(info: FrameInfo, readout: Readout) -> bool:
    """In any binning, which may drop a few pixels."""
    ours, theirs = (
        np.multiply(each.shape, each.binning[::-1]) for each in (Readout.of(info), readout)
    )
    return np.allclose(ours, theirs, rtol=0.02)


def _time(info: FrameInfo) -> float:
    return info.observed_at.timestamp() if info.observed_at else float("-inf")


def _path(workspace: Workspace, camera: str) -> Location:
    return workspace.store.root / "lights" / f"{camera}.json"
