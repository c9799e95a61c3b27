"""The files that a command's paths stand for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from plat.formats.discover import InputFile, discover
from plat.store.files import Location, content_id, location_of, stamp_of
from plat.workflows.workspace import reachable

Paths = Sequence[str | Path]


@dataclass(frozen=True)
class Inputs:
    files: list[InputFile]  # with absolute paths, which mean the same to a worker
    named: set[str]  # given one by one, rather than found in a folder
    ignored: int
    errors: dict[str, str]  # by path


def find_inputs(paths: Paths) -> Inputs:
    named = {str(reachable(path)) for path in paths}
    found = discover(paths)
    errors = {path: f"{path}: no such file or folder. Check the path." for path in found.missing}
    for path in (str(path) for path in found.ignored if str(location_of(path)) in named):
        errors[path] = f"{path}: not a kind of image file that plat reads. Check its name."
    files = [replace(file, path=location_of(file.path)) for file in found.files]
    return Inputs(files, named, len(found.ignored), errors)


def stamp(path: Location, context: str) -> str:
    """Return a hash that changes with the file or with `context`, without reading the file."""
    try:
        return content_id(repr((str(path), stamp_of(path), context)).encode())
    except OSError:
        return ""  # reading it will say what is wrong
