"""PNG, TIFF and JPEG. Samples of 16 bits or more are counts; those of 8 bits are sRGB."""

import logging
import struct
from collections.abc import Callable
from contextlib import ExitStack
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from plat.errors import PlatError
from plat.formats import exif
from plat.formats.cards import CARD_BYTES, STORAGE, Header, make_header, printable
from plat.formats.parse import parse_header
from plat.formats.stack import (
    MAX_FRAMES,
    MAX_UNPACKED_BYTES,
    CutShort,
    NotAFrame,
    Stack,
    check_limit,
)
from plat.formats.unpack import Content
from plat.sensor.frame import Pixels

_PHOTOMETRICS = (1, 2, 6, 32803)  # grey with zero as black, RGB, YCbCr (decoded to RGB), mosaic

# tifffile logs a broken chain of pages, which is reported here as an error.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def open_png(content: Content, resources: ExitStack) -> list[Stack]:
    content.require(33)
    width, height, bits, colour_type = struct.unpack(">IIBB", content.read(16, 10))

    def decode(_: int) -> Pixels:
        import imagecodecs  # Pillow would cut 16-bit colour to 8 bits

        return imagecodecs.png_decode(content.read(0, content.size))

    header = make_header([("ROWORDER", "TOP-DOWN")])
    stack = _stack(content, header, (height, width), decode, 1, bool(colour_type & 2), bits <= 8)
    if bits > 8 and b"IEND" not in content.read(max(content.size - 4096, 0), 4096):
        raise CutShort
    return [stack]


def open_jpeg(content: Content, resources: ExitStack) -> list[Stack]:
    # Image.open would apply Pillow's own limit, which is below a 150 MP frame.
    from PIL.JpegImagePlugin import JpegImageFile

    image = resources.enter_context(JpegImageFile(content.path))
    in_colour = image.mode != "L"

    def decode(_: int) -> Pixels:
        return np.asarray(image.convert("RGB" if in_colour else "L"))

    header = make_header([("ROWORDER", "TOP-DOWN")])
    return [_stack(content, header, (image.height, image.width), decode, 1, in_colour, True)]


def open_tiff(content: Content, resources: ExitStack) -> list[Stack]:
    import tifffile

    file = resources.enter_context(tifffile.TiffFile(content.path))
    pages: list[Any] = list(islice(file.pages, MAX_FRAMES + 1))
    check_limit(len(pages), MAX_FRAMES, "frames or more")
    if not pages or any(content.read(file.pages.next_page_offset or 0, file.tiff.offsetsize)):
        raise CutShort  # the chain of pages goes on past the end
    runs: dict[object, list[Any]] = {}
    for page in [page for page in pages if not page.is_reduced] or pages:
        runs.setdefault((page.shaped, page.dtype), []).append(page)
    header = _tiff_header(content, pages[0].description)
    return [_tiff_stack(content, header, run) for run in runs.values()]


def _tiff_stack(content: Content, header: Header, pages: list[Any]) -> Stack:
    first = pages[0]
    for_display = first.bitspersample <= 8
    if first.photometric not in _PHOTOMETRICS or first.imagedepth > 1:
        fault = NotAFrame if for_display else PlatError
        raise fault("its samples are neither grey levels nor RGB. Export it as one of those.")

    def decode(index: int) -> Pixels:
        pixels = pages[index].asarray()
        return np.moveaxis(pixels, 0, -1) if first.axes.startswith("S") else pixels

    shape = first.imagelength, first.imagewidth
    in_colour = first.samplesperpixel >= 3
    stack = _stack(content, header, shape, decode, len(pages), in_colour, for_display)
    check_limit(first.nbytes, MAX_UNPACKED_BYTES, "bytes when unpacked")
    for page in pages:
        content.require(max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))))
    return stack


def _tiff_header(content: Content, description: str) -> Header:
    cards = list(make_header([("ROWORDER", "TOP-DOWN")]).cards)
    if description.startswith("SIMPLE"):  # Astro-TIFF: a FITS header, a card to a line
        lines = (
            printable(line)[:CARD_BYTES].ljust(CARD_BYTES) for line in description.splitlines()
        )
        stated = parse_header("".join(lines).encode()).cards
        cards += [card for card in stated if not STORAGE.fullmatch(card.keyword)]
    by_exif = make_header(exif.exif_cards(exif.read_tags(content.path)).items())
    return Header([*cards, *by_exif.cards])


def _stack(
    content: Content,
    header: Header,
    shape: tuple[int, int],
    decode: Callable[[int], Pixels],
    count: int,
    in_colour: bool,
    for_display: bool,
) -> Stack:
    """`decode` gives a picture with its samples last. Alpha is left out."""
    channels = 3 if in_colour else 1
    latest = lru_cache(maxsize=1)(decode)  # its three colours are asked for in turn

    def read(plane: int) -> Pixels:
        with content.lock:
            pixels = np.atleast_3d(latest(plane // channels))[..., plane % channels]
        return _linear(pixels) if for_display else pixels.copy()

    return Stack(header, shape, read, count * channels, in_colour, for_display=for_display)


def _linear(codes: Pixels) -> Pixels:
    """Undo the sRGB curve of 8-bit codes. White is 1."""
    level = np.arange(256) / 255
    light = np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)
    return light.astype(np.float32)[codes.astype(np.uint8)]
