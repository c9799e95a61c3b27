"""The fleet as rows, for the terminal and for the page alike."""

from collections.abc import Sequence
from datetime import datetime

from plat.report.fleet import CameraStatus, Urgency

Rows = list[dict[str, object]]


def camera_rows(fleet: Sequence[CameraStatus]) -> Rows:
    return [
        {
            "Camera": camera.camera,
            "State": camera.state,
            "Settings": len(camera.settings),
            "Epochs": camera.epochs,
            "Darks": camera.darks,
            "Latest": day(camera.darks_until),
            "Flats": len(camera.flats),
            "Quarantined": len(camera.quarantine),
            "Network": camera.network + (", due" if camera.retrain else ""),
        }
        for camera in fleet
    ]


def advice_rows(fleet: Sequence[CameraStatus], most: int | None = None) -> Rows:
    """Beyond the `most` urgent of each camera, only what blocks lights is kept."""
    return [
        {
            "Camera": camera.camera,
            "When": str(urgency),
            "Take": f"{advice.count} x {advice.setting}",
            "Why": advice.why,
        }
        for urgency in Urgency
        for camera in fleet
        for rank, advice in enumerate(camera.next_darks)
        if advice.urgency is urgency and (most is None or rank < most or urgency is Urgency.NOW)
    ]


def drift_rows(fleet: Sequence[CameraStatus], most: int | None = None) -> Rows:
    return [
        {
            "Camera": camera.camera,
            "Since": day(epoch.darks_from),
            "Setting": camera.name_of(setting),
            "Drift": epoch.drift,
        }
        for camera in fleet
        for setting, epoch in camera.drifts[:most]
    ]


def quarantine_rows(fleet: Sequence[CameraStatus], most: int | None = None) -> Rows:
    """The newest first."""
    return [
        {"Camera": camera.camera, "Kind": frame.kind, "File": frame.source, "Reason": frame.reason}
        for camera in fleet
        for frame in camera.quarantine[::-1][:most]
    ]


def setting_rows(camera: CameraStatus) -> Rows:
    """Each setting's characterisation, from its latest epoch."""
    return [
        {
            "Setting": camera.name_of(setting),
            "Darks": (epoch := setting.latest).darks,
            "Gain e-/ADU": epoch.e_per_adu,
            "Gain from": epoch.gain_source,
            "Read e-": epoch.read_noise_e,
            "Dark e-/s": epoch.dark_current_e_per_s,
            "Level ADU": epoch.level_adu,
            "Noise ADU": epoch.noise_adu,
            "Pattern ADU": epoch.fixed_pattern_adu,
            "Hot": epoch.hot_pixels,
            "Telegraph": epoch.telegraph_pixels,
            "Dead": epoch.dead_pixels,
            "Bad columns": epoch.bad_columns,
        }
        for setting in camera.settings
    ]


def epoch_rows(camera: CameraStatus) -> Rows:
    return [
        {
            "Setting": camera.name_of(setting),
            "From": day(epoch.darks_from),
            "Until": day(epoch.darks_until),
            "Darks": epoch.darks,
            "Hot": epoch.hot_pixels,
            "Release": epoch.release or "revoked",
            "Network": epoch.network,
        }
        for setting in camera.settings
        for epoch in setting.epochs
    ]


def flat_rows(camera: CameraStatus) -> Rows:
    return [
        {
            "Filter": f.filter or "none",
            "Date": day(f.observed_at),
            "Frames": f.frames,
            "Flat": f.flat,
        }
        for f in camera.flats
    ]


def without_camera(rows: Rows) -> Rows:
    return [{name: value for name, value in row.items() if name != "Camera"} for row in rows]


def day(time: datetime | None) -> str | None:
    return f"{time:%Y-%m-%d}" if time else None
