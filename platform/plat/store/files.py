"""Files that appear whole or not at all, on a disk or in object storage."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from blake3 import blake3
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from plat.errors import PlatError

if TYPE_CHECKING:
    from upath import UPath

type Location = Path | UPath
PARTIAL_SUFFIX = ".partial"
ID_BYTES = 12
adapter_of: Callable[[Any], TypeAdapter] = cache(TypeAdapter)


def content_id(*parts: bytes | memoryview) -> str:
    digest = blake3()
    for part in parts:
        digest.update(part)
    return digest.hexdigest(length=ID_BYTES)


def file_id(path: Path) -> str:
    return blake3().update_mmap(path).hexdigest(length=ID_BYTES)


@contextmanager
def staged(target: Location, *, cached: bool = True) -> Iterator[Path]:
    """Yield a local path to write, which becomes `target` if the block succeeds.

    Files that nobody will read soon are not `cached`, so the next one reuses their memory.
    """
    if not isinstance(target, Path):
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, target.name)
            target.fs.put_file(str(Path(folder, target.name)), target.path)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
            if not cached and hasattr(os, "posix_fadvise"):
                os.posix_fadvise(written.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(target: Location, content: bytes | memoryview) -> None:
    with staged(target) as path:
        path.write_bytes(content)


def read_whole(source: Location) -> bytes:
    """In one request: opening an object and then reading it fails if it is replaced in between."""
    return source.read_bytes() if isinstance(source, Path) else source.fs.cat_file(source.path)


def stamp_of(path: Location) -> str:
    """Return text that changes whenever a file is rewritten, without reading the file."""
    if not isinstance(path, Path):
        return path.fs.ukey(path.path)
    status = path.stat()
    # Programs that copy files restore their modification time, but cannot restore the other.
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def remove_partial_files(folder: Location) -> None:
    """Delete what killed writers left. The caller keeps other writers out."""
    if isinstance(folder, Path):
        for partial in folder.rglob(f".{'[0-9a-f]' * 32}{PARTIAL_SUFFIX}"):
            partial.unlink(missing_ok=True)


def location_of(text: str | Location) -> Location:
    """Return an absolute path, or a URL of object storage."""
    if "://" not in str(text):
        return Path(str(text)).expanduser().absolute()
    from upath import UPath

    return UPath(str(text))


def write_record(target: Location, record: object) -> None:
    """Write a dataclass that has a `format` field as JSON."""
    # Unlike pydantic's, this JSON carries file names that are not valid UTF-8.
    plain = adapter_of(type(record)).dump_python(record)
    write_whole(target, json.dumps(plain, default=to_jsonable_python).encode())


def read_record[Record](source: Location, kind: type[Record]) -> Record:
    try:
        content = json.loads(read_whole(source))
        if content["format"] > kind.format:  # type: ignore[attr-defined]
            raise PlatError(f"{source}: written by a newer plat. Upgrade plat to open it.")
        return adapter_of(kind).validate_python(content)
    except (ValidationError, ValueError, KeyError, TypeError) as error:
        raise PlatError(f"{source}: the file is damaged. Restore it from a backup.") from error
