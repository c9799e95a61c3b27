"""Options and printing that commands share."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plat.errors import PlatError

if TYPE_CHECKING:
    from plat.workflows.workspace import Workspace


def one_of(choices: str, meaning: str) -> Any:
    """An option whose `a|b|c` the shell completes. The workflow checks the value."""
    return typer.Option(help=meaning, metavar=choices, autocompletion=lambda: choices.split("|"))


def _cameras(context: typer.Context) -> list[str]:
    """Of a local store: completion must not wait for a server."""
    with suppress(PlatError):
        workspace = open_workspace(context.params.get("workspace"))
        if "://" not in (workspace.config.storage or ""):
            return workspace.store.cameras()
    return []


def _camera_option(meaning: str) -> Any:
    return typer.Option("--camera", "-c", help=meaning, metavar="ID", autocompletion=_cameras)


WorkspaceOption = Annotated[
    Path | None,
    typer.Option(
        "--workspace",
        "-w",
        help="The folder that holds all state. Else $PLAT_WORKSPACE, else ./plat-workspace.",
    ),
]
CameraOption = Annotated[str | None, _camera_option("The camera's id.")]
JsonOption = Annotated[
    bool, typer.Option("--json", help="Print JSON, and nothing else, to stdout.")
]
PathsArgument = Annotated[list[str], typer.Argument(help="Files, folders (recursive) or globs.")]
RequiredCamera = Annotated[str, _camera_option("The camera's id.")]
CamerasOption = Annotated[list[str] | None, _camera_option("A camera's id. May be repeated.")]
DeviceOption = Annotated[str, one_of("auto|cpu|cuda", "Where to run.")]
ThesisOption = Annotated[
    str, typer.Option(help="Changes to the thesis network: depth=2,width=512", metavar="SETTINGS")
]
KindOption = Annotated[str | None, one_of("dark|bias|flat|light", "Where headers do not say.")]
ExposureOption = Annotated[
    str | None, typer.Option(help="Where headers lack it: 300, 5.16ms.", metavar="SECONDS")
]
TemperatureOption = Annotated[
    str | None, typer.Option(help="The sensor's, where headers lack it.", metavar="CELSIUS")
]
DateOption = Annotated[
    str | None, typer.Option(help="Where headers lack it, in UTC.", metavar="2026-01-31[T22:00]")
]


def open_workspace(option: Path | None) -> Workspace:
    from plat.workflows.workspace import Workspace

    return Workspace(option)


def print_json(content: Any) -> None:
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(content, inf_nan_mode="null", fallback=str), indent=2))


def print_table(rows: Sequence[Mapping[str, Any]]) -> None:
    """Print rows under their keys. Nothing is wrapped or cut, so ids can be copied."""
    if not rows:
        return
    lines = [list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths, strict=True)).rstrip())


def printable(text: str) -> str:
    """Keep a header's or a file name's control characters from driving the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def _cell(value: Any) -> str:
    if value is None:
        return "-"
    return printable(f"{value:.4g}" if isinstance(value, float) else str(value)).replace("\n", " ")
