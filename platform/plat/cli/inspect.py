"""`plat inspect`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from plat.cli.options import (
    JsonOption,
    PathsArgument,
    WorkspaceOption,
    open_workspace,
    print_json,
    print_table,
    printable,
)
from plat.errors import UsageError


def inspect(
    paths: PathsArgument,
    camera: Annotated[
        str | None, typer.Option("--camera", "-c", help="Read with this camera's profile.")
    ] = None,
    profile: Annotated[Path | None, typer.Option(help="Read with this profile file.")] = None,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Show how each file is understood. Changes nothing."""
    from plat.formats.profile import load_profile
    from plat.workflows.inspect import inspect

    if camera and profile:
        raise UsageError("--camera and --profile each name a profile. Give one of them.")
    chosen = open_workspace(workspace).profile(camera) if camera else None
    found = inspect(paths, load_profile(profile) if profile else chosen)

    if as_json:
        print_json([file.summary() for file in found.files])
    else:
        rows = [_row(file.summary()) for file in found.files if file.images]
        used = [
            name for name in (rows[0] if rows else ()) if any(row[name] is not None for row in rows)
        ]
        print_table([{name: row[name] for name in used} for row in rows])
        notes = Counter(note for file in found.files for note in file.notes)
        for note, count in notes.items():
            first = next(file.path for file in found.files if note in file.notes)
            _remark(f"{first}{f' and {count - 1} more' if count > 1 else ''}: {note}.")
    for file in found.files:
        if file.error:
            _remark(file.error)
    if found.ignored:
        _remark(f"Left out as no images: {len(found.ignored)}, such as {found.ignored[0]}.")
    if not found.files:
        _remark(f"{' '.join(paths)}: no image files. Check the path.")
    if not found.files or any(file.failed for file in found.files):
        raise typer.Exit(1)


def _row(facts: dict[str, Any]) -> dict[str, Any]:
    cfa, binning = facts["cfa"], facts["binning"]
    return {
        "path": facts["path"],
        "kind": facts["kind"],
        "images": facts["images"],
        "size": "{1}x{0}".format(*facts["shape"]),
        "bin": None if binning == (1, 1) else "{}x{}".format(*binning),
        "exposure_s": facts["exposure_s"],
        "temperature_c": facts["temperature_c"],
        "gain": facts["gain_setting"],
        "offset": facts["offset_setting"],
        "e_per_adu": facts["e_per_adu"],
        "cfa": "X-Trans" if cfa and len(cfa) > 4 else cfa,
        "filter": facts["filter"],
        "observed_at": facts["observed_at"] and facts["observed_at"][:19],
    }


def _remark(text: str) -> None:
    typer.echo(printable(text), err=True)
