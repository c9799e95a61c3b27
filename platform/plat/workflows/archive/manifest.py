"""What happened to each file, kept beside the outputs; and which folders a workspace has filled."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from plat.errors import PlatError
from plat.formats.discover import discover, local_copy
from plat.formats.write import read_cards
from plat.sensor.frame import FrameInfo
from plat.store.files import (
    Location,
    content_id,
    location_of,
    read_record,
    stamp_of,
    write_record,
)
from plat.workflows.workspace import Workspace

MANIFEST = "plat-manifest.json"


class Status(StrEnum):
    WRITTEN = "written"
    UNCHANGED = "unchanged"
    PLANNED = "planned"  # by a dry run
    LEFT_OUT = "left out"
    FAILED = "failed"


@dataclass(frozen=True)
class Outcome:
    input: str
    output: str  # below the output folder
    status: Status
    message: str = ""  # why it got its darks, or why it has no output
    releases: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    is_calibration_frame: bool = False
    stamp: str = ""  # of the input, the camera's releases and the options
    output_stamp: str = ""
    output_bytes: int = 0
    lights: Annotated[tuple[FrameInfo, ...], Field(exclude=True, repr=False)] = ()


@dataclass(frozen=True)
class Manifest:
    files: dict[str, Outcome] = field(default_factory=dict)  # by output
    format: int = 1


@dataclass(frozen=True)
class OutputFolder:
    location: str
    format: int = 1


def read_manifest(out: Location) -> dict[str, Outcome]:
    """The outputs' headers hold the same facts, so a damaged manifest costs only time."""
    with suppress(PlatError, FileNotFoundError):
        return read_record(out / MANIFEST, Manifest).files
    return {}


def write_manifest(out: Location, files: dict[str, Outcome]) -> None:
    if out.exists():  # a run that made nothing leaves nothing
        write_record(out / MANIFEST, Manifest(dict(sorted(files.items()))))


def remember_folder(workspace: Workspace, out: Location) -> None:
    name = content_id(str(out).encode(errors="surrogateescape"))
    if not (path := workspace.store.root / "outputs" / f"{name}.json").exists():
        write_record(path, OutputFolder(str(out)))


def outputs_of(workspace: Workspace, release_id: str) -> list[Location]:
    """Return the outputs that a release had a part in, as they are now."""
    records = (workspace.store.root / "outputs").glob("*.json")
    folders = [location_of(read_record(record, OutputFolder).location) for record in records]
    found = {path for out in folders for path, used in _releases_in(out) if release_id in used}
    return sorted(found, key=str)


def _releases_in(out: Location) -> Iterator[tuple[Location, tuple[str, ...]]]:
    manifest = read_manifest(out)
    for file in discover([str(out)]).files:
        known = manifest.get(file.relative.as_posix())
        if known and known.releases and known.output_stamp == stamp_of(file.path):
            yield file.path, known.releases
        elif file.path.suffix == ".fits":  # written by a run that was killed, or copied since
            with suppress(PlatError), local_copy(file.path) as local:
                cards = read_cards(local)
                yield file.path, tuple(str(cards.get("PLATUSED", cards.get("PLATREL"))).split())
