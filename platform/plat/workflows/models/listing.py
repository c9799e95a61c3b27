"""Releases as plain values, for tables and JSON."""

from collections import defaultdict
from datetime import datetime
from typing import Any

from pydantic_core import to_jsonable_python

from plat.registry.release import Release, in_force
from plat.workflows.models.releases import epoch_of
from plat.workflows.workspace import Workspace


def list_releases(workspace: Workspace, camera: str | None = None) -> list[dict[str, Any]]:
    if camera is not None:
        workspace.library(camera)
    by_camera: dict[str, list[Release]] = defaultdict(list)
    for release in workspace.registry.releases(camera):
        by_camera[release.camera].append(release)
    rows = []
    for name, releases in sorted(by_camera.items()):
        standing, epochs = in_force(releases), workspace.store.library(name).epochs
        used = {standing[e.calibration].id for e in epochs if e.calibration in standing}
        rows += [_row(release, release.id in used) for release in releases]
    return rows


def describe_release(workspace: Workspace, release_id: str) -> dict[str, Any]:
    release = workspace.registry.release(release_id)
    row = next(r for r in list_releases(workspace, release.camera) if r["release"] == release.id)
    epoch = epoch_of(workspace.store, release)
    sources = {frame.id: frame.source for frame in workspace.library(release.camera).frames}
    details = {
        "code_version": release.code_version,
        "gain": epoch.gain,
        "noise": epoch.character,
        "drift": epoch.drift,
        "training": release.training,
        "history": release.history,
        "dark_frames": [{"id": dark, "source": sources.get(dark)} for dark in epoch.darks],
    }
    return row | to_jsonable_python(details)


def _row(release: Release, in_use: bool) -> dict[str, Any]:
    training = release.training
    return {
        "camera": release.camera,
        "setting": release.setting,
        "release": release.id,
        "state": str(release.state),
        "in_use": in_use,
        "reason": release.reason,
        "darks": release.darks,
        "darks_from": _iso(release.darks_from),
        "darks_until": _iso(release.darks_until),
        "trials": release.trials,
        "calibration": release.calibration,
        "network": release.network,
        "origin": release.origin,
        "trained_at": _iso(training.finished_at) if training else None,
        "judged_on": training.verdict.judged_on if training else None,
        "model_uri": f"models:/{release.camera}/{release.version}",
    }


def _iso(time: datetime | None) -> str | None:
    return time.isoformat(timespec="seconds") if time else None
