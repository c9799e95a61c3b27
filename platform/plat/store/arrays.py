"""Images as Zarr arrays, each one checksummed shard. A damaged one is never read as pixels."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from plat.errors import PlatError
from plat.sensor.frame import Pixels
from plat.store.files import Location, content_id, write_whole

CHUNK_PIXELS = 1 << 20
METADATA = "zarr.json"
SHARD = "c.0.0"


class Damaged(PlatError):
    """Stored data fails its checksum, or is missing."""


def chunk_rows(shape: tuple[int, ...]) -> int:
    """Return the height of the equal bands in which an image is stored, and best read."""
    bands = -(-shape[0] * shape[1] // CHUNK_PIXELS)
    return -(-shape[0] // bands)


def write_array(location: Location, pixels: Pixels) -> None:
    import zarr
    from zarr.codecs import BloscCodec, Crc32cCodec

    rows, columns = chunk_rows(pixels.shape), pixels.shape[1]
    # Zarr's own writes are not flushed to the disk, so it only encodes here.
    encoded: dict[str, Any] = {}
    array = zarr.create_array(
        encoded,
        shape=pixels.shape,
        dtype=pixels.dtype,
        chunks=(rows, columns),
        shards=(-(-len(pixels) // rows) * rows, columns),
        compressors=[BloscCodec(cname="lz4", clevel=1, shuffle="bitshuffle"), Crc32cCodec()],
        chunk_key_encoding={"name": "default", "separator": "."},
        config={"write_empty_chunks": True},
    )
    array[:] = pixels
    array.attrs["check"] = _check_of(array)
    for name in SHARD, METADATA:
        write_whole(location / name, encoded[name].as_numpy_array().data)


def _check_of(array: Any) -> str:
    """Checksums cover the chunks, but not what says how to read them."""
    order = getattr(array.serializer.endian, "value", array.serializer.endian)
    order = order if array.dtype.itemsize > 1 else None
    return content_id(
        repr((array.shape, array.chunks, array.shards, array.dtype.name, order)).encode()
    )


class StoredArray:
    """An image that stays in the store until it is sliced."""

    def __init__(self, location: Location) -> None:
        self.location = location

    def __reduce__(self) -> tuple[type, tuple[Location]]:
        return StoredArray, (self.location,)

    @property
    def shape(self) -> tuple[int, int]:
        return self._array.shape

    def __getitem__(self, where: Any) -> Pixels:
        with self._checked():
            pixels = np.asarray(self._array[where])
            # Zarr reads a missing shard as zeros.
            (self.location / SHARD).stat()
            return pixels

    @cached_property
    def _array(self) -> Any:
        import zarr

        with self._checked():
            where = self.location if isinstance(self.location, Path) else str(self.location)
            array = zarr.open_array(where, mode="r", zarr_format=3)
            if array.attrs["check"] != _check_of(array):
                raise damaged(self.location)
            return array

    @contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, ValueError, KeyError, TypeError, RuntimeError) as error:
            raise damaged(self.location) from error


def damaged(location: Location) -> Damaged:
    return Damaged(
        f"{location} is damaged or missing. Run `plat verify`, then restore it from a backup "
        "or run `plat ingest --rebuild` on the original files."
    )
