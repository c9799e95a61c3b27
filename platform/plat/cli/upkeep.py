"""`plat demo`, `plat export` and `plat verify`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from plat.cli.options import (
    CameraOption,
    JsonOption,
    RequiredCamera,
    WorkspaceOption,
    open_workspace,
    print_json,
)

log = logging.getLogger(__name__)


def demo(
    out: Annotated[
        Path, typer.Option("--out", "-o", help="The folder for its frames and results.")
    ] = Path("plat-demo"),
    budget: Annotated[str, typer.Option(help="Training time.", metavar="TIME")] = "40s",
    workspace: Annotated[
        Path | None, typer.Option("--workspace", "-w", help="Else one of its own, under --out.")
    ] = None,
) -> None:
    """Simulate cameras, ingest their darks, train, denoise and write a report."""
    from plat.workflows.demo import run_demo
    from plat.workflows.duration import parse_duration_s

    result = run_demo(out, parse_duration_s(budget), workspace)
    for camera, gain_db in result.gains_db.items():
        print(f"{camera}: measured gain {gain_db:.1f} dB over the calibrated frames")
    print(f"Report: {result.report}\nBefore and after: {result.picture}")


def export(
    camera: RequiredCamera,
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder to fill.", metavar="DIR")],
    release: Annotated[
        str | None, typer.Option(help="Only this release's calibration.", metavar="ID")
    ] = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Write master darks, variance maps, bad-pixel maps and flats as FITS, for other tools."""
    from plat.workflows.export import export_maps

    for path in export_maps(open_workspace(workspace), camera, out, release):
        print(path)


def verify(
    camera: CameraOption = None, json: JsonOption = False, workspace: WorkspaceOption = None
) -> None:
    """Read all stored data, and check it against its hashes."""
    from plat.workflows.verify import verify

    result = verify(open_workspace(workspace), camera)
    if json:
        print_json(result)
    else:
        print(f"{result.checked} items checked, {len(result.faults)} damaged")
    for fault in result.faults:
        log.error("%s", fault)
    raise typer.Exit(bool(result.faults))
