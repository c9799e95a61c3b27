"""The image files that a command's PATH arguments stand for."""

import glob
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from plat.errors import PlatError
from plat.formats.suffixes import UNFINISHED, split_name

if TYPE_CHECKING:
    from upath import UPath

_SYSTEM_FOLDERS = {"@eaDir", "__MACOSX", "$RECYCLE.BIN"}


@dataclass(frozen=True)
class InputFile:
    path: Path | UPath
    relative: PurePath  # below the folder that was given, or below a glob's fixed part


@dataclass(frozen=True)
class Found:
    files: list[InputFile]
    ignored: list[Path | UPath]  # logs, dot files and the like
    missing: list[str]  # arguments that matched nothing, and folders that cannot be listed


def discover(paths: Sequence[str | Path]) -> Found:
    """Expand files, folders (recursively), globs and URLs. Each file appears once, sorted."""
    files: dict[str, InputFile] = {}
    ignored: dict[str, Path | UPath] = {}
    missing: list[str] = []
    for argument in map(str, paths):
        base, matches = _expand(argument)
        if not matches:
            missing.append(argument)
        for match in matches:
            for path in _files_in(match, missing):
                relative = PurePath(*path.parts[len(base.parts) :])
                identity = os.path.realpath(path) if isinstance(path, Path) else str(path)
                if _is_wanted(path, relative):
                    files.setdefault(identity, InputFile(path, relative))
                else:
                    ignored.setdefault(identity, path)
    left_out = [path for identity, path in ignored.items() if identity not in files]
    by_path = sorted(files.values(), key=lambda file: str(file.path))
    return Found(by_path, sorted(left_out, key=str), missing)


def output_name(relative: PurePath) -> PurePath:
    """`night/m51.001.FIT.gz` becomes `night/m51.001.fits`."""
    return relative.with_name(f"{split_name(relative)[0]}.fits")


@contextmanager
def local_copy(path: Path | UPath) -> Iterator[Path]:
    """The file itself, or a download under the same two names, which may tell its kind."""
    if isinstance(path, Path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.parent.name.lstrip("."), path.name)
        copy.parent.mkdir(exist_ok=True)
        try:
            path.fs.get_file(path.path, str(copy))
        except OSError as error:
            raise PlatError(f"{path}: cannot be fetched ({error}). Rerun later.") from error
        try:
            yield copy
        except PlatError as error:
            raise type(error)(str(error).replace(str(copy), str(path))) from error


def _expand(argument: str) -> tuple[Path | UPath, list[Path | UPath]]:
    """The folder that relative paths start from, and what the argument names."""
    path: Path | UPath
    if "://" in argument:
        import upath  # slow to import

        path = upath.UPath(argument)
    else:
        path = Path(os.path.expanduser(argument))  # noqa: PTH111 (Path raises for an unknown user)
    if path.is_dir():
        return path, [path]
    if path.is_file():
        return path.parent, [path]
    fixed = len(list(takewhile(lambda part: not glob.has_magic(part), path.parts)))
    if fixed == len(path.parts):
        return path, []
    base = path.parents[len(path.parts) - fixed - 1]
    pattern = "/".join(path.parts[fixed:])
    if isinstance(base, Path):
        names = glob.glob(pattern, root_dir=base, recursive=True)  # noqa: PTH207 (as shells do)
        return base, [base / name for name in sorted(names)]
    return base, list(base.glob(pattern))


def _files_in(path: Path | UPath, unlisted: list[str]) -> Iterator[Path | UPath]:
    if not path.is_dir():
        yield path
    elif not isinstance(path, Path):
        root = path.path.rstrip("/")
        names = (name.removeprefix(root).lstrip("/") for name in path.fs.find(root))
        yield from (path / name for name in names if name and not name.endswith("/"))
    else:
        seen = set()
        walk = os.walk(path, onerror=lambda e: unlisted.append(e.filename), followlinks=True)
        for folder, folders, files in walk:
            if (real := os.path.realpath(folder)) in seen:
                folders.clear()  # a link back to where the walk has been
                continue
            seen.add(real)
            folders.sort()
            yield from (Path(folder, name) for name in sorted(files))


def _is_wanted(path: Path | UPath, relative: PurePath) -> bool:
    if any(part.startswith(".") or part in _SYSTEM_FOLDERS for part in relative.parts):
        return False
    if split_name(relative)[1]:
        return True
    if relative.suffix.lower() in UNFINISHED or not isinstance(path, Path) or not path.is_file():
        return False
    try:  # observatories also name FITS files `ccd.0042`, or give no suffix
        with path.open("rb") as file:
            return file.read(9) == b"SIMPLE  ="
    except OSError:
        return False
