"""A file's bytes by position, for several threads, whether or not it is gzip or bzip2."""

import bz2
import os
from contextlib import ExitStack
from pathlib import Path
from tempfile import SpooledTemporaryFile
from threading import RLock
from typing import Any

import numpy as np
from isal import igzip

from plat.formats.stack import MAX_UNPACKED_BYTES, CutShort, check_limit
from plat.sensor.frame import Pixels

GZIP, BZIP2 = b"\x1f\x8b", b"BZh"
CHUNK_BYTES = 2**19  # stays in the processor's cache
IN_MEMORY_BYTES = 2**28  # more than this is unpacked into a temporary file
MAX_TRAILING_BYTES = 2**26


class Content:
    """A packed file is inflated once, and only as far as it is read."""

    def __init__(self, path: Path, resources: ExitStack) -> None:
        self.path, self.lock = path, RLock()
        self._file: Any = resources.enter_context(path.open("rb"))
        self.size = os.fstat(self._file.fileno()).st_size  # if packed: of what is inflated so far
        self._inflater: Any = None
        self._stated_size: int | None = None
        magic = self._file.read(3)
        self.packed = magic.startswith((GZIP, BZIP2))
        if magic.startswith(GZIP):
            self._stated_size = int.from_bytes(self._read(max(self.size - 4, 0), 4), "little")
        if self.packed:
            self._file.seek(0)
            unpack = igzip.open if magic.startswith(GZIP) else bz2.open
            self._inflater = resources.enter_context(unpack(self._file))
            self._file = resources.enter_context(SpooledTemporaryFile(IN_MEMORY_BYTES))  # noqa: SIM115
            self.size = 0

    def ends_at(self, position: int) -> bool:
        """Whether the file is known to end here. gzip's trailer says so without any inflating."""
        return position == (self._stated_size if self.packed else self.size)

    def require(self, end: int) -> None:
        if self._reach(end) < end:
            raise CutShort

    def verify(self, end: int) -> None:
        """Inflate what is left past the data's `end`: only then is the checksum compared."""
        if self.packed:
            excess = self._reach(end + MAX_TRAILING_BYTES + 1) - end
            check_limit(excess, MAX_TRAILING_BYTES, "bytes or more after the last image")

    def read(self, start: int, count: int) -> bytes:
        """Up to `count` bytes."""
        self._reach(start + count)
        return self._read(start, count)

    def array(self, start: int, shape: tuple[int, ...], stored: str, *, flip: int = 0) -> Pixels:
        """Values in native byte order, with the bits of `flip` inverted, in one pass."""
        stored_type = np.dtype(stored)
        result = np.empty(shape, stored_type.newbyteorder("="))
        self.require(start + result.nbytes)
        flat = result.reshape(-1)
        buffer = np.empty(min(CHUNK_BYTES // flat.itemsize, flat.size), stored_type)
        for first in range(0, flat.size, buffer.size):
            target = flat[first : first + buffer.size]
            chunk = buffer[: target.size]
            with self.lock:
                self._file.seek(start + first * flat.itemsize)
                if self._file.readinto(chunk.view(np.uint8)) < chunk.nbytes:
                    raise CutShort
            target[:] = chunk
            if flip:
                target ^= flip
        return result

    def _read(self, start: int, count: int) -> bytes:
        with self.lock:
            self._file.seek(start)
            return self._file.read(count)

    def _reach(self, end: int) -> int:
        with self.lock:
            if self._inflater is not None and self.size < end:
                check_limit(end, MAX_UNPACKED_BYTES, "bytes when unpacked")
                self._file.seek(self.size)
            while self._inflater is not None and self.size < end:
                chunk = self._inflater.read(min(end - self.size, 8 * CHUNK_BYTES))
                self.size += self._file.write(chunk)
                if not chunk:
                    self._inflater = None
            return self.size
