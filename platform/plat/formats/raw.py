"""Camera RAW through LibRaw: the visible mosaic, unrotated, with no black level taken off."""

from contextlib import ExitStack

import rawpy
from rawpy._rawpy import LibRawError, LibRawTooBigError, RawPy, RawType

from plat.errors import PlatError
from plat.formats import exif, values
from plat.formats.cards import make_header
from plat.formats.stack import MAX_FRAME_PIXELS, CutShort, Stack
from plat.formats.unpack import Content

_TEMPERATURE_NEEDS_EXIFTOOL = (".cr3", ".orf", ".pef", ".raf")


def open_raw(content: Content, resources: ExitStack) -> list[Stack]:
    """LibRaw settles the pattern and the white level only as it decodes, so that happens here."""
    path = content.path
    tags = exif.read_tags(path)
    content.require(_stated_end(tags))
    try:
        with path.open("rb") as file:  # by name, LibRaw takes only UTF-8
            raw = resources.enter_context(rawpy.imread(file))
        raw.unpack()
    except LibRawTooBigError as error:
        raise PlatError(f"past the limit of {MAX_FRAME_PIXELS:,} pixels in a frame.") from error
    except LibRawError as error:
        raise PlatError(
            "LibRaw finds no sound pixels: the file is cut short, damaged or from a camera that "
            "it does not know. Copy it again, or convert it to DNG."
        ) from error
    if raw.raw_type != RawType.Flat:
        raise PlatError("holds a demosaiced picture, not a mosaic. Use the full-size RAW.")
    pixels = raw.raw_image_visible
    if not pixels[-pixels.shape[0] // 4 :].any():
        raise CutShort("its pixels decode to zeros, so the file is cut short. Copy it again.")

    other = raw.other
    taken = other.timestamp if other.timestamp and other.timestamp.year > 1970 else None
    cards = {
        "EXPTIME": values.positive(f"{other.shutter_speed:.7g}"),
        "ISOSPEED": values.positive(other.iso_speed),
        "DATE-OBS": taken and values.fits_date(taken),
        **exif.exif_cards(tags),
        "SATURATE": min(
            filter(None, [raw.white_level, *(raw.camera_white_level_per_channel or ())])
        ),
        "RAWBLACK": " ".join(map(str, raw.black_level_per_channel)),
        "BAYERPAT": _pattern(raw),
        "ROWORDER": "TOP-DOWN",
    }
    if "CCD-TEMP" not in cards and path.suffix.lower() in _TEMPERATURE_NEEDS_EXIFTOOL:
        cards["CCD-TEMP"] = exif.temperature_by_exiftool(path)
    return [Stack(make_header(cards.items()), pixels.shape, lambda _: raw.raw_image_visible.copy())]


def _stated_end(tags: exif.Tags) -> int:
    """Where the strips and tiles end. Some of LibRaw's decoders run past a file's end unaware."""
    ends = [0]
    for name, offsets in tags.items():
        sizes = tags.get(name.replace("Offsets", "ByteCounts"))
        if name.endswith(("StripOffsets", "TileOffsets")) and sizes is not None:
            pairs = zip(offsets.values, sizes.values, strict=False)
            ends += [offset + size for offset, size in pairs if size and offset < 2**32 - 1]
    return max(ends)


def _pattern(raw: RawPy) -> str | None:
    """The cell at the visible area's corner: after an odd margin it is not the sensor's own."""
    if raw.num_colors == 1:
        return None
    names, sizes = raw.color_desc.decode(), raw.sizes
    cell = raw.raw_pattern
    side = 0 if cell is None else len(cell)
    places = [
        (sizes.top_margin + y, sizes.left_margin + x) for y in range(side) for x in range(side)
    ]
    if (cfa := values.pattern("".join(names[raw.raw_color(*at)] for at in places))) is None:
        raise PlatError(f"its {side}x{side} {names} mosaic is neither Bayer nor X-Trans.")
    return cfa
