"""The fleet's state, from its manifests and its registry. No pixels are read."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import fields
from datetime import UTC, datetime

from plat.registry.release import Release, in_force, leading
from plat.report.fleet import (
    CameraStatus,
    EpochStatus,
    FlatStatus,
    Quarantined,
    SettingStatus,
    Urgency,
)
from plat.sensor.electrons import electrons_of
from plat.sensor.epoch import Epoch, by_setting
from plat.sensor.setting import Tolerances
from plat.store.library import Library
from plat.workflows.monitor.advice import Adviser
from plat.workflows.monitor.lights import lights_seen
from plat.workflows.training.retrain import need_of
from plat.workflows.workspace import Workspace

NEIGHBOURS = 16  # epochs on either side in time, among which a second exposure is looked for
_SHOWN = {field.name for field in fields(EpochStatus)}


def status(workspace: Workspace, cameras: Sequence[str] = ()) -> list[CameraStatus]:
    """Of the given cameras, or else of all."""
    return [_camera_status(workspace, camera) for camera in cameras or workspace.store.cameras()]


def _camera_status(workspace: Workspace, camera: str) -> CameraStatus:
    library, profile = workspace.library(camera), workspace.profile(camera)
    releases = workspace.registry.releases(camera)
    standing, lead = in_force(releases), leading(releases)
    settings = by_setting(library.epochs, profile.tolerances)
    described = _described(library, standing, profile.tolerances)
    adviser = Adviser(camera, settings, standing, profile.tolerances, datetime.now(UTC))
    advice = adviser.advise(lights_seen(workspace, camera))
    need = need_of(workspace, camera)
    blocked = not settings or any(each.urgency is Urgency.NOW for each in advice)
    drifted = need and any(epochs[-1].drift for epochs in settings)
    return CameraStatus(
        camera=camera,
        description=profile.description
        or next((frame.info.instrument for frame in library.frames if frame.info.instrument), ""),
        state="needs darks" if blocked else "drifted" if drifted else "ok",
        darks=sum(len(epoch.darks) for epoch in library.epochs),
        darks_until=max((e.darks_until for e in library.epochs if e.darks_until), default=None),
        releases=len(releases),
        network="trained" if lead and lead.training else "base",
        retrain=need.reason if need else None,
        settings=tuple(_setting_status(epochs, described) for epochs in settings),
        flats=tuple(
            FlatStatus(each.flat, each.info.filter, len(each.frames), each.info.observed_at)
            for each in library.flats
        ),
        quarantine=tuple(
            Quarantined(f.id, f.source, str(f.info.kind), f.info.observed_at, f.quarantine)
            for f in library.frames
            if f.quarantine
        ),
        next_darks=tuple(advice),
    )


def _setting_status(epochs: Sequence[Epoch], described: dict[str, EpochStatus]) -> SettingStatus:
    setting = epochs[-1].setting
    return SettingStatus(
        str(setting),
        setting.conditions,
        str(setting.readout),
        setting.exposure_s,
        setting.temperature_c,
        tuple(described[epoch.calibration] for epoch in epochs),
    )


def _described(
    library: Library, standing: dict[str, Release], tolerances: Tolerances
) -> dict[str, EpochStatus]:
    """Each epoch by its calibration. The library holds them in date order."""
    described = {}
    for readout in {epoch.setting.readout for epoch in library.epochs}:
        alike = [epoch for epoch in library.epochs if epoch.setting.readout == readout]
        biases = [at for at, epoch in enumerate(alike) if not epoch.setting.exposure_s]
        # The readout fixes the gain, and bias frames or a lone dark cannot measure it.
        gain = library.gain(min(alike, key=lambda epoch: epoch.gain.relative_error))
        for at, epoch in enumerate(alike):
            turn = bisect(biases, at)
            near = alike[max(at - NEIGHBOURS, 0) : at + NEIGHBOURS + 1]
            near += [alike[index] for index in biases[max(turn - 1, 0) : turn + 1]]
            release = standing.get(epoch.calibration)
            described[epoch.calibration] = EpochStatus(
                calibration=epoch.calibration,
                release=release.id if release else None,
                network=("trained" if release.training else "base") if release else None,
                darks=len(epoch.darks),
                darks_from=epoch.darks_from,
                darks_until=epoch.darks_until,
                drift=epoch.drift,
                e_per_adu=gain.e_per_adu,
                gain_source=gain.source,
                **vars(electrons_of(epoch, near, gain.e_per_adu, tolerances)),
                **{name: value for name, value in vars(epoch.character).items() if name in _SHOWN},
            )
    return described
