"""Tiny files of each format, written without plat's own code."""

import struct

import numpy as np
import tifffile
from astropy.io import fits

from plat.formats.read import open_source

X_TRANS = "GGRGGBGGBGGRBRGRBGGGBGGRGGRGGBRBGBRG"


def counts(*shape, seed=0):
    return np.random.default_rng(seed).normal(1000, 8, shape or (6, 8)).astype(np.uint16)


def write_fits(path, pixels=None, cards=None, lines=()):
    """`lines` go into the header as they are, however malformed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    hdu = fits.PrimaryHDU(counts() if pixels is None else pixels)
    hdu.header.update(cards or {})
    hdu.header.extend((f"LINE{number}", 0) for number in range(len(lines)))
    hdu.writeto(path, overwrite=True)
    for number, line in enumerate(lines):
        placeholder = fits.Card(f"LINE{number}", 0).image.encode()
        path.write_bytes(path.read_bytes().replace(placeholder, line.ljust(80).encode("latin-1")))
    return path


def write_hdus(path, *extensions, cards=None, pixels=None):
    fits.HDUList([fits.PrimaryHDU(pixels, fits.Header(cards or {})), *extensions]).writeto(path)
    return path


def write_dng(path, pixels, cfa="RGGB", *, top=0, left=0, black=(0, 0, 0, 0), tags=()):
    """`cfa` starts at the corner of the active area, as the DNG specification has it."""
    side = int(len(cfa) ** 0.5)
    required = [
        (271, "s", 0, "Testmaker"),
        (272, "s", 0, "Testcam"),
        (33421, "H", 2, (side, side)),
        (33422, "B", len(cfa), bytes("RGB".index(colour) for colour in cfa)),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50713, "H", 2, (2, 2)),
        (50714, "H", 4, black),
        (50717, "H", 1, 16383),
        (50829, "H", 4, (top, left, *pixels.shape)),
    ]
    tifffile.imwrite(path, pixels, photometric="cfa", metadata=None, extratags=[*required, *tags])
    return path


def write_ser(path, frames, *, colour=0, bits=16, order="<", flag=0, ticks=()):
    count, height, width = frames.shape[:3]
    fields = (b"LUCAM-RECORDER", 0, colour, flag, width, height, bits, count, b"", b"ASI174", b"")
    header = struct.pack("<14s7i40s40s40sqq", *fields, 0, ticks[0] if ticks else 0)
    pixels = frames.astype(f"{order}u{1 if bits <= 8 else 2}").tobytes()
    path.write_bytes(header + pixels + struct.pack(f"<{len(ticks)}q", *ticks))
    return path


def write_xisf(path, block, geometry, *, attributes='sampleFormat="UInt16"', children=""):
    xml = (
        '<?xml version="1.0" encoding="UTF-8"?>'
        '<xisf version="1.0" xmlns="http://www.pixinsight.com/xisf">'
        f'<Image geometry="{geometry}" {attributes} location="attachment:4096:{len(block)}">'
        f"{children}</Image></xisf>"
    ).encode()
    path.write_bytes(
        (b"XISF0100" + struct.pack("<II", len(xml), 0) + xml).ljust(4096, b"\0") + block
    )
    return path


def read_all(path, *options):
    with open_source(path, *options) as source:
        return [source.frame(index) for index in range(len(source.infos))]


def read_one(path, *options):
    (frame,) = read_all(path, *options)
    return frame


def cut(path, fraction=0.75):
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * fraction)])
    return path
