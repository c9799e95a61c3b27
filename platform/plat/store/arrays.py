"""Images as Zarr v3 arrays, each one checksummed shard. A damaged one is never read as pixels.

Any Zarr library opens them. The shard is laid out here because zarr-python reads a missing one
as zeros, flushes nothing to the disk, and spends four fifths of a read outside the codec.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, cast

import google_crc32c
import numpy as np
from imagecodecs import blosc_decode, blosc_encode

from plat.errors import PlatError
from plat.sensor.frame import Pixels
from plat.store.files import Location, content_id, staged, write_whole

CHUNK_PIXELS = 1 << 20
BLOSC: dict[str, Any] = {"compressor": "lz4", "shuffle": "shuffle", "blocksize": 1 << 18}
METADATA, SHARD = "zarr.json", "c.0.0"
CHECKSUM_BYTES, INDEX_TYPE = 4, np.dtype("<u8")


def chunk_rows(shape: tuple[int, ...]) -> int:
    """Return the height of the equal bands in which an image is stored, and best read."""
    bands = -(-shape[0] * shape[1] // CHUNK_PIXELS)
    return -(-shape[0] // bands)


def write_array(location: Location, pixels: Pixels) -> None:
    rows, stored = chunk_rows(pixels.shape), pixels.dtype.newbyteorder("<")
    index = []
    with staged(location / SHARD) as path, path.open("wb") as shard:
        for top in range(0, len(pixels), rows):
            band = np.ascontiguousarray(pixels[top : top + rows], stored)
            band = np.pad(band, ((0, rows - len(band)), (0, 0))) if len(band) < rows else band
            packed = bytes(blosc_encode(cast(bytes, band), 1, numthreads=1, **BLOSC))
            index.append((shard.tell(), shard.write(packed) + shard.write(_checksum(packed))))
        table = np.array(index, INDEX_TYPE).tobytes()
        shard.write(table + _checksum(table))
    metadata = _metadata(list(pixels.shape), pixels.dtype.name, rows)
    write_whole(location / METADATA, json.dumps(metadata).encode())


class StoredArray:
    """An image that stays in the store until it is sliced."""

    def __init__(self, location: Location) -> None:
        self.location = location

    @property
    def shape(self) -> tuple[int, int]:
        return self._layout[0]

    @property
    def dtype(self) -> np.dtype:
        return self._layout[1]

    def __getitem__(self, where: slice | tuple[slice, slice]) -> Pixels:
        rows, columns = where if isinstance(where, tuple) else (where, slice(None))
        (height, width), dtype, band_rows = self._layout
        if not (wanted := range(height)[rows]):
            return np.empty((0, width), dtype)[:, columns]
        first, last = sorted([wanted[0] // band_rows, wanted[-1] // band_rows])
        bands = np.empty((last - first + 1, band_rows, width), dtype.newbyteorder("<"))
        self._decode(first, bands)
        held = bands.reshape(-1, width).astype(dtype, copy=False)
        return held[wanted[0] - first * band_rows :: wanted.step][: len(wanted), columns]

    def read_into(self, out: Pixels, top: int) -> None:
        """Fill `out` with the rows from `top` on. One whole band is decoded in place."""
        _, dtype, band_rows = self._layout
        alike = out.dtype == dtype.newbyteorder("<") and out.flags.c_contiguous
        if alike and len(out) == band_rows and top % band_rows == 0:
            self._decode(top // band_rows, out[None])
        else:
            out[:] = self[top : top + len(out)]

    def _decode(self, first: int, bands: Pixels) -> None:
        (height, _), _, band_rows = self._layout
        with self._checked(), (self.location / SHARD).open("rb") as shard:
            size = -(-height // band_rows) * 2 * INDEX_TYPE.itemsize + CHECKSUM_BYTES
            shard.seek(max(shard.seek(0, 2) - size, 0))
            index = np.frombuffer(_read_checked(shard, size), INDEX_TYPE).reshape(-1, 2).tolist()
            for band, (offset, length) in zip(bands, index[first:][: len(bands)], strict=True):
                shard.seek(offset)
                out, packed = band.view(np.uint8).ravel(), _read_checked(shard, length)
                if len(blosc_decode(packed, numthreads=1, out=out)) < len(out):
                    raise damaged(self.location)

    @cached_property
    def _layout(self) -> tuple[tuple[int, int], np.dtype, int]:
        with self._checked():
            found = json.loads((self.location / METADATA).read_bytes())
            shape, name = found["shape"], found["data_type"]
            rows = found["codecs"][0]["configuration"]["chunk_shape"][0]
            if found != _metadata(shape, name, rows):
                raise damaged(self.location)
            return tuple(shape), np.dtype(name), rows

    @contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, ValueError, LookupError, TypeError, ArithmeticError) as error:
            raise damaged(self.location) from error


def damaged(location: Location) -> PlatError:
    return PlatError(
        f"{location} is damaged or missing. Run `plat verify`, then restore it from a backup "
        "or run `plat ingest --rebuild` on the original files."
    )


def _checksum(content: bytes) -> bytes:
    return google_crc32c.value(content).to_bytes(CHECKSUM_BYTES, "little")


def _read_checked(shard: Any, length: int) -> bytes:
    content = shard.read(length - CHECKSUM_BYTES)
    if shard.read(CHECKSUM_BYTES) != _checksum(content):
        raise ValueError("wrong checksum")
    return content


def _metadata(shape: list[int], dtype: str, rows: int) -> dict[str, Any]:
    def named(name: str, **configuration: Any) -> dict[str, Any]:
        return {"name": name, "configuration": configuration} if configuration else {"name": name}

    little, crc, size = named("bytes", endian="little"), named("crc32c"), np.dtype(dtype).itemsize
    blosc = named("blosc", cname="lz4", clevel=1, shuffle="shuffle", typesize=size, blocksize=0)
    sharding = named(
        "sharding_indexed",
        chunk_shape=[rows, shape[1]],
        codecs=[little, blosc, crc],
        index_codecs=[little, crc],
        index_location="end",
    )
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        "data_type": dtype,
        "chunk_grid": named("regular", chunk_shape=[-(-shape[0] // rows) * rows, shape[1]]),
        "chunk_key_encoding": named("default", separator="."),
        "fill_value": 0,
        "codecs": [sharding],
        # Zarr's checksums cover the chunks, but not what says how to read them.
        "attributes": {"plat_format": 1, "check": content_id(repr((shape, dtype, rows)).encode())},
    }
