"""Images as the bytes of a FITS file, plain or in lossless tiles.

Each plane goes out a few rows at a time, which stay in the processor's cache. astropy would copy
whole planes, and deflates tiles at zlib's slowest level.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO

import numpy as np
from isal import igzip

from plat.formats.cards import Card, Header, make_card
from plat.formats.hdus import BLOCK_BYTES, STORED_TYPES, padded
from plat.formats.unpack import CHUNK_BYTES
from plat.sensor.frame import Pixels

Layout = list[tuple[str, object]]
_UNSIGNED_ZERO = 2**15


@dataclass(frozen=True)
class Unit:
    """One HDU: planes of one shape, and the cards that do not describe their storage."""

    cards: Sequence[Card]
    planes: Sequence[Pixels]
    axes: tuple[int, ...]  # slowest first
    counts: bool = False  # a camera's own, where a result's integers are flags

    @property
    def unsigned(self) -> bool:
        return self.counts and self.planes[0].dtype == np.uint16

    @cached_property
    def bits(self) -> int:
        """Flags take a signed type, or bytes, so that no plane of a result needs BZERO."""
        dtype = self.planes[0].dtype
        if dtype.kind == "f":
            return -32
        if dtype in (np.uint8, np.bool_):
            return 8
        narrow = self.unsigned or all(int(plane.max()) < 2**15 for plane in self.planes)
        return 16 if narrow else 32

    @property
    def strip_rows(self) -> int:
        return min(max(CHUNK_BYTES // (4 * self.axes[-1]), 1), self.axes[-2])

    def layout(self, prefix: str = "") -> Layout:
        lengths = ((f"{prefix}NAXIS{n}", length) for n, length in enumerate(self.axes[::-1], 1))
        return [(f"{prefix}BITPIX", self.bits), (f"{prefix}NAXIS", len(self.axes)), *lengths]

    def strips(self) -> Iterator[Pixels]:
        """Runs of rows as they are stored. Each overwrites the one before."""
        rows = self.strip_rows
        buffer = np.empty((rows, self.axes[-1]), STORED_TYPES[self.bits])
        for plane in self.planes:
            for top in range(0, len(plane), rows):
                source = plane[top : top + rows]
                strip = buffer[: len(source)]
                strip[:] = source ^ _UNSIGNED_ZERO if self.unsigned else source
                yield strip


def write_plain(file: BinaryIO, units: Sequence[Unit]) -> None:
    for unit in units:
        if unit is units[0]:
            layout = [("SIMPLE", True), *unit.layout(), ("EXTEND", True)]
        else:
            layout = [("XTENSION", "IMAGE"), *unit.layout(), ("PCOUNT", 0), ("GCOUNT", 1)]
        scaling: Layout = [("BSCALE", 1), ("BZERO", _UNSIGNED_ZERO)] if unit.unsigned else []
        _write_header(file, layout + scaling, unit.cards)
        file.writelines(strip.data for strip in unit.strips())
        _pad(file)


def write_tiled(file: BinaryIO, primary: Sequence[Card], units: Sequence[Unit]) -> None:
    """The standard's GZIP_2: each tile's bytes sorted by significance, then deflated."""
    _write_header(file, [("SIMPLE", True), ("BITPIX", 8), ("NAXIS", 0), ("EXTEND", True)], primary)
    for unit in units:
        shuffled = (strip.view(np.uint8).reshape(strip.size, -1).T for strip in unit.strips())
        tiles = [igzip.compress(strip.tobytes(), 1, mtime=0) for strip in shuffled]
        sizes = np.array([len(tile) for tile in tiles])
        form, pointer = ("P", ">i4") if sizes.sum() < 2**31 else ("Q", ">i8")
        table = np.column_stack([sizes, sizes.cumsum() - sizes]).astype(pointer)
        tile_axes = (unit.axes[-1], unit.strip_rows, *[1] * (len(unit.axes) - 2))
        layout: Layout = [
            *(("XTENSION", "BINTABLE"), ("BITPIX", 8), ("NAXIS", 2), ("NAXIS1", table[0].nbytes)),
            *(("NAXIS2", len(tiles)), ("PCOUNT", sizes.sum()), ("GCOUNT", 1), ("TFIELDS", 1)),
            *(("TTYPE1", "COMPRESSED_DATA"), ("TFORM1", f"1{form}B({sizes.max()})")),
            *(("ZIMAGE", True), ("ZTENSION", "IMAGE"), *unit.layout("Z")),
            *(("ZPCOUNT", 0), ("ZGCOUNT", 1), ("ZCMPTYPE", "GZIP_2"), ("ZQUANTIZ", "NONE")),
            *((f"ZTILE{axis}", length) for axis, length in enumerate(tile_axes, 1)),
        ]
        _write_header(file, layout, unit.cards)
        file.writelines([table.tobytes(), *tiles])
        _pad(file)


def _write_header(file: BinaryIO, layout: Layout, cards: Sequence[Card]) -> None:
    text = Header([*(make_card(*entry) for entry in layout), *cards]).text
    file.write(text.ljust(padded(len(text))).encode("ascii"))


def _pad(file: BinaryIO) -> None:
    file.write(bytes(-file.tell() % BLOCK_BYTES))
