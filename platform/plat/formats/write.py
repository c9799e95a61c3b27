"""Results as FITS: for each image of the input, its main plane and then the others."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from astropy.io import fits

from plat.formats.cards import make_card
from plat.formats.hdus import BLOCK_BYTES, STORED_TYPES, read_primary_header
from plat.formats.output_header import output_header
from plat.formats.unpack import CHUNK_BYTES, Content
from plat.formats.wcs import WCS
from plat.sensor.frame import FrameInfo, Pixels, Quality

_COLOUR = re.compile(r"(^|:)[RGB]$")
_SHARED = re.compile(r"DATE-OBS|MJD-OBS|ROWORDER|CSPACE|PLATCHIP|LONGSTRN")
_BITS = {stored: bits for bits, stored in STORED_TYPES.items()}


@dataclass(frozen=True)
class Result:
    """One image's planes by name, the main one first."""

    planes: dict[str, Pixels]
    info: FrameInfo  # of the input, before any trim
    header: fits.Header  # of the input
    cards: dict[str, tuple[Any, str]] = field(default_factory=dict)  # value and comment
    origin: tuple[int, int] = (0, 0)  # the input's row and column at which the planes start


@dataclass(frozen=True)
class _Unit:
    header: fits.Header
    planes: list[Pixels]
    axes: tuple[int, ...]

    @property
    def stored(self) -> str:
        """Flags take a signed type, or bytes, so that no plane needs BZERO."""
        dtype = self.planes[0].dtype
        if dtype.kind == "f":
            return ">f4"
        if dtype in (np.uint8, np.bool_):
            return ">u1"
        return ">i2" if all(int(plane.max()) < 2**15 for plane in self.planes) else ">i4"


def write_result(path: Path, results: Sequence[Result], *, compress: bool = False) -> None:
    """Write a file's results in the input's order. Frames of a sequence and colours form cubes."""
    images = [list(run) for _, run in groupby(results, lambda r: _COLOUR.sub("", r.info.chip))]
    versions = range(1, len(images) + 1) if len(images) > 1 else [None]
    units = [u for image, v in zip(images, versions, strict=True) for u in _units(image, v)]
    if compress:
        _write_tiles(path, units)
        return
    with path.open("wb") as file:
        for unit in units:
            _write_plain(file, unit, primary=unit is units[0])


def read_cards(path: Path) -> Mapping[str, Any]:
    """The primary header of an output. Raises PlatError if the file has none."""
    with ExitStack() as resources:
        return read_primary_header(Content(path, resources))


def _units(image: list[Result], version: int | None) -> Iterator[_Unit]:
    first = image[0]
    main, shape = next((name, plane.shape) for name, plane in first.planes.items())
    in_colour = len(image) % 3 == 0 and _COLOUR.search(first.info.chip) is not None
    counts = (len(image) // 3, 3) if in_colour else (len(image),)
    axes = (*(count for count in counts if count > 1), *shape)

    added = [make_card(keyword, *entry) for keyword, entry in first.cards.items()]
    for number, result in enumerate(image[1:], 2):
        differing = (k for k, entry in result.cards.items() if entry != first.cards.get(k))
        added += [
            make_card("HISTORY", f"plane {number}: {k} {result.cards[k][0]}") for k in differing
        ]
    if len(image) > 1:
        added.append(make_card("CSPACE", "RGB" if in_colour else "MONO", "what the planes hold"))
    if version:
        added.append(make_card("PLATCHIP", _COLOUR.sub("", first.info.chip), "image of the input"))
    full = output_header(first.header, first.info, first.origin, shape[0], added)

    for name in first.planes:
        cards = [card for card in full.cards if name == main or _belongs(card.keyword, name)]
        if name != main or version:
            cards.insert(0, make_card("EXTNAME", name))
        if version:
            cards.insert(1, make_card("EXTVER", version))
        if name == "DQ":
            cards += [make_card("COMMENT", f"{bit.value}: {bit.name}") for bit in Quality]
        yield _Unit(fits.Header(cards), [result.planes[name] for result in image], axes)


def _belongs(keyword: str, plane: str) -> bool:
    """SCI is measured on its own, so it has the whole header. ERR and DQ need only their place."""
    if plane == "SCI" or WCS.fullmatch(keyword) or _SHARED.fullmatch(keyword):
        return True
    return keyword == "BUNIT" and plane == "ERR"


def _write_plain(file: BinaryIO, unit: _Unit, *, primary: bool) -> None:
    """astropy would copy and swap each whole plane; this swaps a piece at a time, in cache."""
    stored = unit.stored
    layout = [
        ("SIMPLE", True) if primary else ("XTENSION", "IMAGE"),
        ("BITPIX", _BITS[stored]),
        ("NAXIS", len(unit.axes)),
        *((f"NAXIS{axis}", length) for axis, length in enumerate(reversed(unit.axes), 1)),
        *([("EXTEND", True)] if primary else [("PCOUNT", 0), ("GCOUNT", 1)]),
    ]
    file.write(fits.Header([*layout, *unit.header.cards]).tostring().encode("ascii"))
    rows = max(CHUNK_BYTES // (4 * unit.axes[-1]), 1)
    for plane in unit.planes:
        for top in range(0, len(plane), rows):
            file.write(plane[top : top + rows].astype(stored, order="C").data)
    file.write(bytes(-file.tell() % BLOCK_BYTES))


def _write_tiles(path: Path, units: list[_Unit]) -> None:
    """Tiles cannot be primary, so the primary holds only the first image's cards."""
    cards = [card for card in units[0].header.cards if not card.keyword.startswith("EXT")]
    undimensioned = [c for c in cards if not WCS.fullmatch(c.keyword)]
    hdus = [fits.PrimaryHDU(header=fits.Header(undimensioned))]
    for unit in units:
        pixels = np.stack(unit.planes).astype(unit.stored[1:], copy=False).reshape(unit.axes)
        tile = (*[1] * (pixels.ndim - 2), min(64, unit.axes[-2]), unit.axes[-1])
        hdus.append(
            # Any quantize_level but zero rounds floats.
            fits.CompImageHDU(
                pixels, unit.header, compression_type="GZIP_2", quantize_level=0, tile_shape=tile
            )
        )
    fits.HDUList(hdus).writeto(path, overwrite=True, output_verify="ignore")
