"""`plat status`."""

import typer

from plat.cli.options import (
    CameraOption,
    JsonOption,
    WorkspaceOption,
    open_workspace,
    print_json,
    print_table,
)

MOST_PER_CAMERA = 3


def status(
    camera: CameraOption = None, as_json: JsonOption = False, workspace: WorkspaceOption = None
) -> None:
    """Show the fleet's epochs, drift and quarantine, and which darks to take next.

    With --camera, also each setting's gain, noise, dark current and defects.
    """
    from plat.report import tables
    from plat.workflows.monitor.status import status

    place = open_workspace(workspace)
    fleet = status(place, [camera] if camera else [])
    if not fleet:
        remedy = "Run `plat ingest DARKS --camera ID`, or check --workspace."
        typer.echo(f"{place.path} has no cameras. {remedy}", err=True)
    if as_json:
        print_json(fleet)
        return

    most = None if camera else MOST_PER_CAMERA
    parts = {
        "Settings": tables.setting_rows(fleet[0]) if camera else [],
        "Epochs": tables.epoch_rows(fleet[0]) if camera else [],
        "Flats": tables.flat_rows(fleet[0]) if camera else [],
        "Drift": tables.drift_rows(fleet, most and 1),
        "Quarantine (`plat quarantine` lets frames back in)": tables.quarantine_rows(fleet, most),
        "Darks to take next": tables.advice_rows(fleet, most),
    }
    print_table(tables.camera_rows(fleet))
    for title, rows in parts.items():
        if rows:
            typer.secho(f"\n{title}", bold=True)
            print_table(tables.without_camera(rows) if camera else rows)
    if any(each.retrain for each in fleet):
        typer.echo("\n`plat retrain` trains the networks that are due.")
    if fleet and not camera:
        typer.echo("\nThis is each camera's latest. `plat status --camera ID` shows all of one.")
