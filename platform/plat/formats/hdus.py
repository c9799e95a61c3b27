"""The header and data units of a FITS file, and their pixels as physical values.

Plain pixels are read here, because astropy takes several passes over an unsigned image and
inflates a gzip file again at each seek. Tiles are astropy's work.
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from math import prod
from typing import Any

import numpy as np

from plat.errors import PlatError
from plat.formats import values
from plat.formats.cards import Header
from plat.formats.parse import parse_header
from plat.formats.stack import (
    MAX_EXTENSIONS,
    MAX_HEADER_BYTES,
    MAX_UNPACKED_BYTES,
    CutShort,
    check_limit,
    check_size,
)
from plat.formats.unpack import Content
from plat.sensor.frame import Pixels

BLOCK_BYTES = 2880
STORED_TYPES = {8: ">u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}
_END_CARD = re.compile(rb"(?:.{80})*?END[ \0]{77}", re.S)


@dataclass(frozen=True)
class Hdu:
    index: int
    header: Header
    axes: tuple[int, ...]  # slowest first; none if this is no image
    start: int
    end: int

    @property
    def tiled(self) -> bool:
        return self.header.get("ZIMAGE") is True

    @property
    def shape(self) -> tuple[int, int]:
        return self.axes[-2], self.axes[-1]

    @property
    def count(self) -> int:
        return prod(self.axes[:-2])


class FitsFile:
    def __init__(self, content: Content, resources: ExitStack) -> None:
        self._content = content
        self.hdus = list(_walk(content))

        @cache
        def tiles() -> Any:
            from astropy.io import fits  # slow to import

            size = padded(self.hdus[-1].end)
            source = BytesIO(content.read(0, size)) if content.packed else content.path
            return resources.enter_context(fits.open(source, do_not_scale_image_data=True))

        self._tiles = tiles

    def read(self, hdu: Hdu, plane: int) -> Pixels:
        self._content.verify(self.hdus[-1].end)
        header = hdu.header
        bits = header["ZBITPIX" if hdu.tiled else "BITPIX"]
        scale, zero = _scaling(header, "BSCALE", 1.0), _scaling(header, "BZERO", 0.0)
        # FITS has no unsigned types: it shifts them by half their range, which flips the top bit.
        flip = 1 << (bits - 1) if bits > 8 and scale == 1 and zero == 2 ** (bits - 1) else 0
        stored = STORED_TYPES[bits].replace("i", "u") if flip else STORED_TYPES[bits]
        if hdu.tiled:
            leading = map(int, np.unravel_index(plane * prod(hdu.shape), hdu.axes)[:-2])
            with self._content.lock:
                pixels = self._tiles()[hdu.index].section[*leading, :, :].astype(stored[1:])
            if flip:
                pixels ^= flip
        else:
            start = hdu.start + plane * prod(hdu.shape) * abs(bits) // 8
            pixels = self._content.array(start, hdu.shape, stored, flip=flip)

        blank = header.get("BLANK", header.get("ZBLANK"))
        missing = pixels == blank + flip if bits > 0 and isinstance(blank, int) else np.False_
        rescale = not flip and (scale, zero) != (1, 0)
        if rescale or missing.any():
            physical = pixels * np.float64(scale) + zero if rescale else pixels
            pixels = physical.astype(np.result_type(pixels.dtype, np.float32))
            pixels[missing] = np.nan
        return pixels


def padded(size: int) -> int:
    return size + -size % BLOCK_BYTES


def read_primary_header(content: Content) -> Header:
    return parse_header(_header_blocks(content, 0, 0))


def _walk(content: Content) -> Iterator[Hdu]:
    position = header_bytes = unpacked_bytes = 0
    for index in range(MAX_EXTENSIONS + 2):
        check_limit(index, MAX_EXTENSIONS, "extensions or more")
        blocks = _header_blocks(content, position, header_bytes)
        header_bytes += len(blocks)
        header = parse_header(blocks)
        stored_axes = _axes(header, "")
        elements = prod(stored_axes) + _count(header, "PCOUNT", 0) if stored_axes else 0
        start = position + len(blocks)
        end = start + elements * abs(header["BITPIX"]) // 8
        if header.get("ZIMAGE") is True:
            axes = _axes(header, "Z")
            unpacked_bytes += prod(axes) * abs(header["ZBITPIX"]) // 8
            check_limit(unpacked_bytes, MAX_UNPACKED_BYTES, "bytes when unpacked")
        else:
            axes = stored_axes if header.get("XTENSION", "IMAGE") in ("IMAGE", "IUEIMAGE") else ()
        is_image = len(axes) > 1 and all(axes)
        hdu = Hdu(index, header, axes if is_image else (), start, end)
        if is_image:
            check_size(hdu.shape, hdu.count)
        position = padded(end)
        if content.packed:
            check_limit(position, MAX_UNPACKED_BYTES, "bytes when unpacked")
        yield hdu
        if content.ends_at(position):
            return
        content.require(end)  # some programs leave out the last block's padding
        following = content.read(position, 8)
        if not following or not b"XTENSION".startswith(following):
            return


def _header_blocks(content: Content, position: int, bytes_so_far: int) -> bytes:
    blocks = bytearray()
    while True:
        block = content.read(position + len(blocks), BLOCK_BYTES)
        if len(block) < BLOCK_BYTES:
            raise CutShort
        blocks += block
        check_limit(bytes_so_far + len(blocks), MAX_HEADER_BYTES, "bytes or more of headers")
        if _END_CARD.match(block):
            return bytes(blocks)


def _axes(header: Header, prefix: str) -> tuple[int, ...]:
    bits = header.get(f"{prefix}BITPIX")
    if type(bits) is not int or bits not in STORED_TYPES:
        raise _damaged(f"{prefix}BITPIX")
    count = _count(header, f"{prefix}NAXIS")
    return tuple(_count(header, f"{prefix}NAXIS{axis}") for axis in range(count, 0, -1))


def _count(header: Header, keyword: str, default: int | None = None) -> int:
    count = header.get(keyword, default)
    if type(count) is not int or count < 0:
        raise _damaged(keyword)
    return count


def _scaling(header: Header, keyword: str, default: float) -> float:
    amount = values.number(header.get(keyword, default))
    if amount is None or (keyword == "BSCALE" and amount == 0):
        raise _damaged(keyword)
    return amount


def _damaged(keyword: str) -> PlatError:
    return PlatError(f"its {keyword} card is missing or damaged. Restore the file from its source.")
