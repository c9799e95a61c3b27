import gzip
import struct
import tracemalloc
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from astropy.io import fits

from formats.samples import counts, read_all, write_fits, write_hdus, write_ser, write_xisf
from plat.errors import PlatError
from plat.formats.stack import MAX_EXTENSIONS


def restate(path, **cards):
    content = bytearray(path.read_bytes())
    for keyword, value in cards.items():
        start = content.rindex(f"{keyword:8}= ".encode())
        content[start : start + 80] = fits.Card(keyword, value).image.encode()
    path.write_bytes(content)
    return path


def gzipped(path, extra=b""):
    path.write_bytes(gzip.compress(path.read_bytes(), 1) + extra)
    return path


def huge_frame(folder):
    return restate(write_fits(folder / "a.fits"), NAXIS1=100_000, NAXIS2=100_000)


def huge_when_inflated(folder):
    cube = write_fits(folder / "a.fits", counts(2, 6, 8))
    return gzipped(restate(cube, NAXIS1=10_000, NAXIS2=10_000, NAXIS3=1_000))


def huge_tiles(folder):
    path = write_hdus(folder / "a.fits", fits.CompImageHDU(counts(2, 6, 8)))
    return restate(path, ZNAXIS1=10_000, ZNAXIS2=10_000, ZNAXIS3=1_000)


def too_many_extensions(folder):
    content = write_hdus(folder / "a.fits", fits.ImageHDU()).read_bytes()
    (folder / "a.fits").write_bytes(content + content[2880:] * MAX_EXTENSIONS)
    return folder / "a.fits"


def endless_header(folder):
    (folder / "a.fits").write_bytes(gzip.compress(b"SIMPLE  =".ljust(2**25), 1))
    return folder / "a.fits"


def endless_tail(folder):
    return gzipped(write_fits(folder / "a.fits"), gzip.compress(bytes(2**24), 1) * 200)


def huge_png(folder):
    content = bytearray(imagecodecs.png_encode(counts()))
    content[16:24] = struct.pack(">II", 100_000, 100_000)
    (folder / "a.png").write_bytes(content)
    return folder / "a.png"


def huge_tiff(folder):
    tifffile.imwrite(folder / "a.tif", counts())
    with tifffile.TiffFile(folder / "a.tif", mode="r+") as file:
        for name in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages[0].tags[name].overwrite(100_000)
    return folder / "a.tif"


def huge_xisf(folder):
    return write_xisf(folder / "a.xisf", b"", "100000:100000:1")


def endless_video(folder):
    return write_ser(folder / "a.ser", np.zeros((1_000_001, 1, 1), np.uint8), bits=8)


@pytest.mark.parametrize(
    "write",
    [
        *(huge_frame, huge_when_inflated, huge_tiles, too_many_extensions, endless_header),
        *(endless_tail, huge_png, huge_tiff, huge_xisf, endless_video),
    ],
)
def test_a_file_past_a_limit_is_refused_before_memory_is_taken(tmp_path, write):
    path = write(tmp_path)

    tracemalloc.start()
    with pytest.raises(PlatError, match="past the limit"):
        read_all(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak < 100e6


def test_an_xisf_block_cannot_inflate_past_its_geometry(tmp_path):
    attributes = 'sampleFormat="UInt16" compression="zlib:96"'
    path = write_xisf(
        tmp_path / "a.xisf", zlib.compress(bytes(2**24)), "8:6:1", attributes=attributes
    )

    with pytest.raises(PlatError, match=r"a\.xisf"):
        read_all(path)
