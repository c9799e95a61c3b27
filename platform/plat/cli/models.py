"""`plat models` and `plat ui`: the registry."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plat.cli.options import (
    CameraOption,
    JsonOption,
    WorkspaceOption,
    open_workspace,
    print_json,
    print_table,
)
from plat.errors import UsageError

if TYPE_CHECKING:
    from plat.registry.release import Release

app = typer.Typer(help="List, change, export and import releases.", no_args_is_help=True)
log = logging.getLogger(__name__)

ReleaseId = Annotated[str, typer.Argument(help="An id from `plat models list`.")]


@app.command("list")
def list_releases(
    camera: CameraOption = None, json: JsonOption = False, workspace: WorkspaceOption = None
) -> None:
    """List releases, oldest first. Those in use are marked with *."""
    from plat.workflows.models.listing import list_releases

    rows = list_releases(open_workspace(workspace), camera)
    if json:
        print_json(rows)
    elif rows:
        print_table([_brief(row) for row in rows])
    else:
        log.info("No releases yet. `plat ingest DARKS --camera ID` makes the first.")


@app.command()
def show(release: ReleaseId, json: JsonOption = False, workspace: WorkspaceOption = None) -> None:
    """Show a release's darks, training, scores and history."""
    import yaml

    from plat.workflows.models.listing import describe_release

    record = describe_release(open_workspace(workspace), release)
    if json:
        print_json(record)
    else:
        typer.echo(yaml.safe_dump(record, sort_keys=False, allow_unicode=True), nl=False)


@app.command()
def promote(
    release: ReleaseId,
    network: Annotated[
        bool, typer.Option("--network", help="Use its network with all the camera's epochs.")
    ] = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Put a release into use, even one that the gate rejected."""
    from plat.workflows.models import edit

    _say("In use", edit.promote(open_workspace(workspace), release, network=network))


@app.command()
def rollback(
    release: Annotated[str | None, typer.Argument(help="The release to withdraw.")] = None,
    camera: CameraOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Return a camera to its previous network. `promote` undoes this."""
    from plat.workflows.models import edit

    place = open_workspace(workspace)
    if release in place.store.cameras():
        camera, release = release, None
    if not (camera := camera or (release and place.registry.release(release).camera)):
        raise UsageError("Say what to roll back: --camera ID, or a release's id.")
    _say("In use", edit.rollback(place, camera, release))


@app.command()
def revoke(
    release: ReleaseId,
    reason: Annotated[str, typer.Option(help="Kept in the release's history.")] = "",
    network: Annotated[
        bool, typer.Option("--network", help="Revoke every release that shares its network.")
    ] = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Take a release out of use. Its frames fall back to the previous network or another epoch."""
    from plat.workflows.models import edit

    _say("Revoked", edit.revoke(open_workspace(workspace), release, reason, network=network))
    log.info("`plat models affected %s` lists its outputs; a rerun redoes them.", release)


@app.command()
def affected(
    release: ReleaseId, json: JsonOption = False, workspace: WorkspaceOption = None
) -> None:
    """List the output files that a release made."""
    from plat.workflows.archive.manifest import outputs_of

    place = open_workspace(workspace)
    paths = [str(path) for path in outputs_of(place, place.registry.release(release).id)]
    if json:
        print_json(paths)
    elif paths:
        typer.echo("\n".join(paths))
    else:
        log.info("%s made no output that still stands.", release)


@app.command()
def export(
    release: ReleaseId,
    file: Annotated[Path | None, typer.Argument(help="Default: RELEASE.plat")] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="The same as FILE.")] = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Write a release as one file that works in another workspace."""
    from plat.workflows.models.transfer import export_release

    typer.echo(export_release(open_workspace(workspace), release, file or out or Path()))


@app.command("import")
def import_release(
    file: Annotated[Path, typer.Argument(help="A file from `plat models export`.")],
    camera: Annotated[
        str | None, typer.Option(help="The camera's id here, if it differs.", metavar="ID")
    ] = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Add an exported release to this workspace."""
    from plat.workflows.models.transfer import import_release

    release = import_release(open_workspace(workspace), file, camera)
    _say(release.state.capitalize(), [release])


def ui(
    port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1.")] = 5000,
    workspace: WorkspaceOption = None,
) -> None:
    """Serve MLflow's UI for this workspace, on loopback, until interrupted."""
    from plat.registry.ui import serve_ui

    raise typer.Exit(serve_ui(open_workspace(workspace).registry, port) and 1)


def _say(what: str, releases: Iterable[Release]) -> None:
    for release in releases:
        typer.echo(f"{what}: {release.id}  {release.setting}")


def _brief(row: dict[str, Any]) -> dict[str, Any]:
    days = dict.fromkeys(row[end][:10] for end in ("darks_from", "darks_until") if row[end])
    return {
        "release": row["release"],
        "state": row["state"] + " *" * row["in_use"],
        "setting": row["setting"],
        "darks": row["darks"],
        "taken": " to ".join(days) or "undated",
        "network": row["network"][:8] if row["trained_at"] else "base",
        "reason": row["reason"],
    }
