"""Files that appear whole or not at all, on a disk or in object storage."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

from blake3 import blake3
from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json
from upath import UPath

from plat.errors import PlatError

Record = TypeVar("Record")
Location = Path | UPath
PARTIAL_SUFFIX = ".partial"


def content_id(*parts: bytes | memoryview) -> str:
    digest = blake3()
    for part in parts:
        digest.update(part)
    return digest.hexdigest(length=12)


@contextmanager
def staged(target: Location) -> Iterator[Path]:
    """Yield a local path to write, which becomes `target` if the block succeeds."""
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
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(target: Location, content: bytes) -> None:
    with staged(target) as path:
        path.write_bytes(content)


def write_record(target: Location, record: object) -> None:
    """Write a dataclass that has a `format` field as JSON."""
    write_whole(target, TypeAdapter(type(record)).dump_json(record))


def read_record(source: Location, kind: type[Record]) -> Record:
    try:
        content = from_json(source.read_bytes())
        if content["format"] > kind.format:  # type: ignore[attr-defined]
            raise PlatError(f"{source}: written by a newer plat. Upgrade plat to open it.")
        return TypeAdapter(kind).validate_python(content)
    except (ValidationError, ValueError, KeyError, TypeError) as error:
        raise PlatError(f"{source}: the file is damaged. Restore it from a backup.") from error
