"""Results as FITS: for each image of the input, its main plane and then the others."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from plat.formats.cards import Header, make_card
from plat.formats.encode import Unit, write_plain, write_tiled
from plat.formats.hdus import FitsFile, read_primary_header
from plat.formats.output_header import frame_cards, output_cards
from plat.formats.read import faults_named
from plat.formats.unpack import Content
from plat.formats.wcs import WCS
from plat.sensor.frame import Frame, FrameInfo, Pixels, Quality

_COLOUR = re.compile(r"(^|:)[RGB]$")
_SHARED = re.compile(r"DATE-OBS|MJD-OBS|ROWORDER|CSPACE|PLATCHIP|LONGSTRN")
_LEGEND = [make_card("COMMENT", f"{bit.value}: {bit.name}") for bit in Quality]


@dataclass(frozen=True)
class Result:
    """One image's planes by name, the main one first."""

    planes: dict[str, Pixels]
    info: FrameInfo  # of the input, before any trim
    header: Header = field(default_factory=Header)  # of the input
    cards: dict[str, tuple[Any, str]] = field(default_factory=dict)  # value and comment
    origin: tuple[int, int] = (0, 0)  # the input's row and column at which the planes start


def write_result(path: Path, results: Sequence[Result], *, compress: bool = False) -> None:
    """Write a file's results in the input's order. Frames of a sequence and colours form cubes."""
    images = [list(run) for _, run in groupby(results, lambda r: _COLOUR.sub("", r.info.chip))]
    versions = range(1, len(images) + 1) if len(images) > 1 else [None]
    units = [u for image, v in zip(images, versions, strict=True) for u in _units(image, v)]
    with path.open("wb") as file:
        if compress:
            # Tiles cannot be primary, so the primary holds only the first image's cards.
            own = (card for card in units[0].cards if not card.keyword.startswith("EXT"))
            write_tiled(file, [card for card in own if not WCS.fullmatch(card.keyword)], units)
        else:
            write_plain(file, units)


def write_frame(path: Path, frame: Frame) -> None:
    """Save a raw frame as a capture program would, so that it reads back the same."""
    with path.open("wb") as file:
        unit = Unit(frame_cards(frame.info), [frame.pixels], frame.pixels.shape, counts=True)
        write_plain(file, [unit])


def read_cards(path: Path) -> Mapping[str, Any]:
    """The primary header of an output. Raises PlatError if the file has none."""
    with ExitStack() as resources:
        return read_primary_header(Content(path, resources))


def read_denoised(path: Path) -> Pixels | None:
    """An output's first denoised image, if the output also holds the SCI plane behind it."""
    with faults_named(path), ExitStack() as resources:
        file = FitsFile(Content(path, resources), resources)
        images = [hdu for hdu in file.hdus if hdu.axes]
        names = [hdu.header.get("EXTNAME") for hdu in images]
        return file.read(images[0], 0) if "SCI" in names and names[0] != "SCI" else None


def _units(image: list[Result], version: int | None) -> Iterator[Unit]:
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
    full = output_cards(first.header, first.info, first.origin, shape[0], added)

    # Siril takes images of one type in a row for a sequence, and will not open them as a picture.
    for name in sorted(first.planes, key=lambda name: (name != main, name != "DQ")):
        cards = [card for card in full if name == main or _belongs(card.keyword, name)]
        if name != main or version:
            cards.insert(0, make_card("EXTNAME", name))
        if version:
            cards.insert(1, make_card("EXTVER", version))
        if name == "DQ":
            cards += _LEGEND
        yield Unit(cards, [result.planes[name] for result in image], axes)


def _belongs(keyword: str, plane: str) -> bool:
    """SCI is measured on its own, so it has the whole header. ERR and DQ need only their place."""
    if plane == "SCI" or WCS.fullmatch(keyword) or _SHARED.fullmatch(keyword):
        return True
    return keyword == "BUNIT" and plane == "ERR"
