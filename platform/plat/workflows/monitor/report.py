"""One HTML file that shows the fleet."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from plat.errors import PlatError
from plat.registry.release import Release, State, in_force
from plat.registry.runs import Runs
from plat.report.charts import Series
from plat.report.curves import Marks
from plat.report.fleet import CameraStatus
from plat.report.maps import calibration_maps
from plat.report.page import Link, render
from plat.report.sections import Evidence, camera_section, fleet_section
from plat.report.tables import Rows, day
from plat.store.files import Location, write_whole
from plat.workflows.models.releases import code_version
from plat.workflows.monitor.report_examples import Rehearsal, latest_outputs, real_example
from plat.workflows.monitor.status import status
from plat.workflows.progress import progress
from plat.workflows.workspace import Workspace

REPORT = "report.html"
MOST_CURVES = 4


def report(
    workspace: Workspace, out: str | Path | None = None, cameras: Sequence[str] = ()
) -> Path:
    """Write to the file or into the folder `out`, or else into the workspace. Return the file."""
    path = Path(out or workspace.path).expanduser().absolute()
    if out is None or path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
        path /= REPORT
    fleet, outputs = status(workspace, cameras), latest_outputs(workspace)
    sections = [fleet_section(fleet)]
    for camera in progress(fleet, len(fleet), "cameras"):
        evidence = _evidence(workspace, camera, outputs.get(camera.camera, []))
        studies = sorted((workspace.path / "studies" / camera.camera).glob("*.html"))
        evidence.studies = [
            Link(study.stem, quote(Path(os.path.relpath(study, path.parent)).as_posix()))
            for study in studies
        ]
        sections.append(camera_section(camera, evidence))
    made = f"{workspace.path.name}, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC, plat {code_version()}"
    write_whole(path, render("Camera report", sections, made).encode())
    return path


def _evidence(workspace: Workspace, camera: CameraStatus, outputs: Sequence[Location]) -> Evidence:
    releases = workspace.registry.releases(camera.camera)
    evidence = Evidence(example=real_example(outputs))
    evidence.history, evidence.releases = _history_rows(releases), _release_rows(camera, releases)
    if (setting := camera.main_setting) is None:
        return evidence
    epoch = setting.latest
    with _noted(evidence):
        calibration = workspace.store.calibration(epoch.calibration)
        evidence.maps = calibration_maps(calibration)
        until = f" up to {day(epoch.darks_until)}" if epoch.darks_until else ""
        evidence.maps_of = f"{setting.setting}: {epoch.darks} darks{until}."
        if release := in_force(releases).get(epoch.calibration):
            rehearsal = Rehearsal(workspace, release, calibration)
            evidence.example = evidence.example or rehearsal.example()
            evidence.marks, evidence.marks_of = _marks(release, releases, rehearsal)
    with _noted(evidence):
        evidence.losses = _losses(Runs(workspace.registry, camera.camera), releases)
    return evidence


@contextmanager
def _noted(evidence: Evidence) -> Iterator[None]:
    """A damaged array costs its own pictures, and no others."""
    try:
        yield
    except PlatError as error:
        evidence.faults.append(str(error))


def _marks(
    release: Release, releases: Sequence[Release], rehearsal: Rehearsal
) -> tuple[dict[str, Marks], str]:
    """The gate's, if it has seen the network in use. Else the network is scored now."""
    if training := release.training:
        verdict = training.verdict
        return {"in use": verdict.scores, "the one before": verdict.incumbent_scores}, (
            f"Trained on {day(training.finished_at)} for {training.steps:,} steps, "
            f"and scored on simulated skies with {verdict.judged_on}."
        )
    for rival in reversed(releases):
        if rival.training and (verdict := rival.training.verdict).incumbent == release.network:
            scored = f"Scored on simulated skies with {verdict.judged_on}."
            return {"base, in use": verdict.incumbent_scores, "trained": verdict.scores}, scored
    return {"base": rehearsal.marks()}, "Scored on simulated skies with modelled noise."


def _losses(runs: Runs, releases: Sequence[Release]) -> Series:
    trainings = {r.training.run: r.training for r in releases if r.training}
    newest = sorted(trainings.values(), key=lambda training: training.finished_at, reverse=True)
    series = {}
    for training in newest[:MOST_CURVES]:
        if curve := runs.curve(training.run):
            rejected = "" if training.verdict.passed else ", rejected"
            steps, losses = zip(*curve, strict=True)
            series[f"{training.finished_at:%Y-%m-%d %H:%M:%S}{rejected}"] = steps, losses
    return series


def _history_rows(releases: Sequence[Release]) -> Rows:
    """One training or ingest changes many releases at once. The newest first."""
    changes = [(change, release) for release in releases for change in release.history]
    events: dict[tuple[object, ...], list[Release]] = {}
    for change, release in sorted(changes, key=lambda pair: pair[0].at, reverse=True):
        event = day(change.at), str(change.state), change.reason, release.network
        events.setdefault(event, []).append(release)
    return [
        {
            "Date": date,
            "State": state,
            "Network": "trained" if newest.training else "base",
            "Release": newest.id,
            "And others": len(others) or None,
            "Reason": reason,
        }
        for (date, state, reason, _), (newest, *others) in events.items()
    ]


def _release_rows(camera: CameraStatus, releases: Sequence[Release]) -> Rows:
    """The newest first."""
    used = {epoch.release for setting in camera.settings for epoch in setting.epochs}
    readouts = {f" ({setting.readout})" for setting in camera.settings}
    shared = readouts.pop() if len(readouts) == 1 else ""

    def state(release: Release) -> str:
        if release.state is not State.RELEASED:
            return str(release.state)
        return "in use" if release.id in used else "superseded"

    return [
        {
            "Release": release.id,
            "State": state(release),
            "Changed": day(release.history[-1].at),
            "Setting": release.setting.removesuffix(shared),
            "Darks": release.darks,
            "Until": day(release.darks_until),
            "Network": "trained" if release.training else "base",
            "Reason": release.reason,
        }
        for release in sorted(releases, key=lambda release: -release.turn)
    ]
