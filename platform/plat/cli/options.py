"""Options and printing that commands share."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plat.errors import UsageError

if TYPE_CHECKING:
    from plat.formats.header import Overrides
    from plat.workflows.workspace import Workspace

WorkspaceOption = Annotated[
    Path | None,
    typer.Option(
        "--workspace",
        "-w",
        help="The folder that holds all state. Else $PLAT_WORKSPACE, else ./plat-workspace.",
    ),
]
CameraOption = Annotated[str | None, typer.Option("--camera", "-c", help="The camera's id.")]
JsonOption = Annotated[
    bool, typer.Option("--json", help="Print JSON, and nothing else, to stdout.")
]
PathsArgument = Annotated[list[str], typer.Argument(help="Files, folders (recursive) or globs.")]
RequiredCamera = Annotated[str, typer.Option("--camera", "-c", help="The camera's id.")]
KindOption = Annotated[
    str | None, typer.Option(help="Where headers do not say.", metavar="dark|bias|flat|light")
]
ExposureOption = Annotated[
    str | None, typer.Option(help="Where headers lack it: 300, 5.16ms.", metavar="SECONDS")
]
TemperatureOption = Annotated[
    str | None, typer.Option(help="The sensor's, where headers lack it.", metavar="CELSIUS")
]
DateOption = Annotated[
    str | None, typer.Option(help="Where headers lack it, in UTC.", metavar="2026-01-31[T22:00]")
]


def overrides_of(
    kind: str | None, exposure: str | None, temperature: str | None, date: str | None
) -> "Overrides":
    from plat.formats import kinds, values
    from plat.formats.header import Overrides

    def parsed(option: str, text: str | None, parse: Callable[[str], Any], example: str) -> Any:
        if text is not None and parse(text) is None:
            raise UsageError(f"--{option} {text}: not understood. Write it like {example}.")
        return None if text is None else parse(text)

    return Overrides(
        parsed("kind", kind, kinds.stated_kind, "dark, bias, flat or light"),
        parsed("exposure", exposure, values.seconds, "300 or 5.16ms"),
        parsed("temperature", temperature, values.celsius, "-10"),
        parsed("date", date, lambda t: values.moment(t) or values.midnight(t), "2026-01-31T22:00"),
    )


def open_workspace(option: Path | None) -> "Workspace":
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
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def printable(text: str) -> str:
    """Keep a header's or a file name's control characters from driving the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def _cell(value: Any) -> str:
    if value is None:
        return "-"
    return printable(f"{value:.4g}" if isinstance(value, float) else str(value)).replace("\n", " ")
