"""SER video: a fixed header, the frames, then perhaps a time for each."""

import struct
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import numpy as np

from plat.errors import PlatError
from plat.formats import values
from plat.formats.cards import make_header
from plat.formats.stack import Stack, check_size
from plat.formats.unpack import Content
from plat.sensor.frame import Pixels

_HEADER = struct.Struct("<14x4xI4xIIII40s40s40sQQ")
_RGB, _BGR = 100, 101
_PATTERNS = {0: None, 8: "RGGB", 9: "GRBG", 10: "GBRG", 11: "BGGR", _RGB: None, _BGR: None}
_PATTERNS |= {16: "CYYM", 17: "YCMY", 18: "YMCY", 19: "MYYC"}


def open_ser(content: Content, resources: ExitStack) -> list[Stack]:
    content.require(_HEADER.size)
    fields = _HEADER.unpack(content.read(0, _HEADER.size))
    colour, width, height, bits, frames, *names, local_ticks, utc_ticks = fields
    if colour not in _PATTERNS or not 1 <= bits <= 16:
        raise PlatError("does not begin as a SER file does. Copy it again, then rerun.")
    check_size((height, width), frames)
    channels = 3 if colour in (_RGB, _BGR) else 1
    frame_bytes = height * width * channels * (1 if bits <= 8 else 2)
    end = _HEADER.size + frames * frame_bytes
    content.require(end)
    middle = _HEADER.size + frame_bytes // 4 * 2
    stored = "u1" if bits <= 8 else _word_type(content.read(middle, min(end - middle, 2**16)), bits)

    def read(plane: int) -> Pixels:
        frame, channel = divmod(plane, channels)
        start = _HEADER.size + frame * frame_bytes
        pixels = content.array(start, (height, width, channels), stored)
        return np.ascontiguousarray(pixels[..., 2 - channel if colour == _BGR else channel])

    trailer = content.read(end, 8 * frames)
    ticks = struct.unpack(f"<{frames}Q", trailer) if len(trailer) == 8 * frames else ()
    times = [_moment(tick) for tick in ticks for _ in range(channels)]
    started = _moment(utc_ticks) or _moment(local_ticks)
    texts = (values.text(name.partition(b"\0")[0].decode("latin-1")) for name in names)
    header = make_header(
        [
            *zip(("OBSERVER", "INSTRUME", "TELESCOP"), texts, strict=True),
            ("DATE-OBS", started and values.fits_date(started)),
            ("BAYERPAT", _PATTERNS[colour]),
            ("ROWORDER", "TOP-DOWN"),
        ]
    )
    return [Stack(header, (height, width), read, frames * channels, channels == 3, times=times)]


def _word_type(sample: bytes, bits: int) -> str:
    """Programs set the header's byte-order flag both ways, so the pixels decide.

    Nearly all write little-endian. Read in the wrong order, noise is 256 times as strong.
    """
    little = np.frombuffer(sample, "<u2")
    rough_little, rough_big = (
        np.abs(np.diff(words.astype(float))).sum() for words in (little, little.byteswap())
    )
    padded_bytes = bits == 16 and not (little & 0xFF).any()
    return ">u2" if rough_big * 4 < rough_little and not padded_bytes else "<u2"


def _moment(ticks: int) -> datetime | None:
    """Ticks are tenths of a microsecond since the year 1. The top two bits are not time."""
    seconds, rest = divmod(ticks % 2**62, 10**7)
    if seconds // 31_556_952 + 1 not in values.PLAUSIBLE_YEARS:
        return None
    return datetime(1, 1, 1, tzinfo=UTC) + timedelta(0, seconds, rest // 10)
