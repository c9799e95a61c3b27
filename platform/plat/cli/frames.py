"""`plat calibrate` and `plat denoise`."""

import logging
import os
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plat.cli.options import (
    CameraOption,
    DateOption,
    DeviceOption,
    ExposureOption,
    JsonOption,
    KindOption,
    PathsArgument,
    RequiredCamera,
    TemperatureOption,
    ThesisOption,
    WorkspaceOption,
    one_of,
    open_workspace,
    print_json,
    print_table,
)
from plat.errors import UsageError

if TYPE_CHECKING:
    from plat.workflows.archive.manifest import Outcome
    from plat.workflows.frames.pipeline import Pipeline

log = logging.getLogger(__name__)
Out = Annotated[str, typer.Option("--out", "-o", help="The folder for outputs.", metavar="DIR")]
PLANE_SETS = "none", "SCI", "ERR", "DQ", "SCI,ERR", "SCI,DQ", "ERR,DQ", "SCI,ERR,DQ"
Planes = Annotated[
    str,
    typer.Option(
        help="The extensions to keep, or `none`.",
        metavar=PLANE_SETS[-1],
        autocompletion=lambda: PLANE_SETS,
    ),
]
Dark = Annotated[str, one_of("master|mean|previous|next|convex", "The dark to subtract.")]
Release = Annotated[
    str | None, typer.Option(help="Use this release for every frame.", metavar="ID")
]
Compress = Annotated[bool, typer.Option("--compress", help="Compress outputs, losslessly.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say which release each frame would get.")]


def calibrate(
    paths: PathsArgument,
    camera: RequiredCamera,
    out: Out,
    dark: Dark = "master",
    planes: Planes = "ERR,DQ",
    release: Release = None,
    compress: Compress = False,
    dry_run: DryRun = False,
    kind: KindOption = None,
    exposure: ExposureOption = None,
    temperature: TemperatureOption = None,
    date: DateOption = None,
    json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Subtract the dark and divide by the flat, with each pixel's error and quality."""
    pipeline = _pipeline(workspace, camera, release, planes=planes, method=None, dark=dark)
    supplied = kind, exposure, temperature, date
    _process(pipeline, paths, out, supplied, compress=compress, dry_run=dry_run, json=json)


def denoise(
    paths: PathsArgument,
    out: Out,
    camera: CameraOption = None,
    calibrated: Annotated[
        bool, typer.Option("--calibrated", help="Take survey frames and stacks, without darks.")
    ] = False,
    method: Annotated[str, one_of("mlp|df-map|mrf|bm3d|thesis", "The denoiser.")] = "mlp",
    strength: Annotated[float, typer.Option(help="The share of the noise to remove.")] = 1.0,
    dark: Dark = "master",
    planes: Planes = "SCI,ERR,DQ",
    release: Release = None,
    compress: Compress = False,
    dry_run: DryRun = False,
    device: DeviceOption = "auto",
    weight: Annotated[
        float | None, typer.Option("--lambda", help="df-map, mrf: the prior's weight. Else tuned.")
    ] = None,
    power: Annotated[float, typer.Option(help="df-map: the prior's power, from 1 to 2.")] = 1.0,
    coupling: Annotated[
        bool, typer.Option("--coupling", help="mrf: couple noise along rows and columns.")
    ] = False,
    smooth: Annotated[
        Path | None, typer.Option(help="mrf: an image that marks smooth regions.", metavar="MASK")
    ] = None,
    sigma: Annotated[str, one_of("stabilised|mean", "bm3d: how noise is given.")] = "stabilised",
    thesis: ThesisOption = "",
    kind: KindOption = None,
    exposure: ExposureOption = None,
    temperature: TemperatureOption = None,
    date: DateOption = None,
    json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Calibrate and denoise. The SCI plane stays linear in light: measure and stack on it."""
    from plat.workflows.frames.other_methods import MethodOptions

    if (camera is not None) == calibrated:
        raise UsageError("Give either --camera ID, for raw frames, or --calibrated.")
    # Torch's idle threads would spin on the cores that other frames need.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    given: Any = weight, power, coupling, smooth and smooth.absolute(), sigma, thesis
    choices = {"method": method, "strength": strength, "dark": dark, "device": device}
    pipeline = _pipeline(
        workspace, camera, release, planes=planes, options=MethodOptions(*given), **choices
    )
    supplied = kind, exposure, temperature, date
    _process(pipeline, paths, out, supplied, compress=compress, dry_run=dry_run, json=json)


def _pipeline(
    workspace: Path | None, camera: str | None, release: str | None, **choices: Any
) -> Pipeline:
    from plat.workflows.frames.pipeline import Pipeline
    from plat.workflows.frames.recipe import Recipe

    return Pipeline.of(open_workspace(workspace), camera, Recipe(**choices), release)


def _process(
    pipeline: Pipeline,
    paths: list[str],
    out: str,
    supplied: tuple[str | None, ...],
    *,
    compress: bool,
    dry_run: bool,
    json: bool,
) -> None:
    from plat.formats.header import Overrides
    from plat.workflows.archive.files import process_files
    from plat.workflows.archive.manifest import Status

    def report(outcome: Outcome) -> None:
        if outcome.status is Status.FAILED:
            log.error("%s", outcome.message)

    overrides = Overrides.of(*supplied)
    outcomes = process_files(
        pipeline, paths, out, overrides, compress=compress, dry_run=dry_run, report=report
    )
    _warn(outcomes)
    counts = Counter(outcome.status for outcome in outcomes)
    if json:
        shown = "input", "output", "status", "releases", "message", "notices"
        print_json([{key: getattr(outcome, key) for key in shown} for outcome in outcomes])
    elif dry_run:
        print_table([_plan(outcome) for outcome in outcomes])
    else:
        print(", ".join(f"{counts[status]} {status}" for status in Status if counts[status]))
    raise typer.Exit(Status.FAILED in counts)


def _warn(outcomes: list[Outcome]) -> None:
    files: dict[str, list[str]] = {}
    for outcome in outcomes:
        for notice in outcome.notices:
            files.setdefault(notice, []).append(outcome.input)
    for notice, (first, *others) in files.items():
        log.warning("Warning: %s%s: %s", first, f" and {len(others)} more" * bool(others), notice)


def _plan(outcome: Outcome) -> dict[str, Any]:
    return {
        "file": outcome.output or outcome.input,
        "status": outcome.status,
        "release": " ".join(outcome.releases) or None,
        "reason": outcome.message.removeprefix(f"{outcome.input}: "),
    }
