"""`plat report`."""

from pathlib import Path
from typing import Annotated

import typer

from plat.cli.options import CameraOption, WorkspaceOption, open_workspace


def report(
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="An .html file or a folder. Else the workspace."),
    ] = None,
    camera: CameraOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Write one HTML file with each camera's maps, ageing, releases and denoising."""
    from plat.workflows.monitor.report import report

    print(report(open_workspace(workspace), out, [camera] if camera else []))
