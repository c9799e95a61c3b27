import hashlib
import zlib
from datetime import UTC, datetime

import imagecodecs
import numpy as np
import pytest

from formats.samples import counts, cut, read_all, read_one, write_xisf
from plat.errors import PlatError
from plat.sensor.frame import Kind

CODECS = {"zlib": zlib.compress, "lz4": imagecodecs.lz4_encode, "zstd": imagecodecs.zstd_encode}
BLOCK = counts().astype("<u2").tobytes()


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("shuffled", [False, True])
def test_compressed_blocks_are_read_exactly(tmp_path, codec, shuffled):
    block = BLOCK[0::2] + BLOCK[1::2] if shuffled else BLOCK
    method = f"{codec}+sh:96:2" if shuffled else f"{codec}:96"
    attributes = f'sampleFormat="UInt16" compression="{method}"'

    path = write_xisf(tmp_path / "a.xisf", CODECS[codec](block), "8:6:1", attributes=attributes)

    assert np.array_equal(read_one(path).pixels, counts())


def test_subblocks_are_joined(tmp_path):
    first, second = zlib.compress(BLOCK[:60]), zlib.compress(BLOCK[60:])
    parts = f'subblocks="{len(first)},60:{len(second)},36"'
    attributes = f'sampleFormat="UInt16" compression="zlib:96" {parts}'

    path = write_xisf(tmp_path / "a.xisf", first + second, "8:6:1", attributes=attributes)

    assert np.array_equal(read_one(path).pixels, counts())


@pytest.mark.parametrize("storage", ["Planar", "Normal"])
def test_big_endian_colour_is_read_in_either_storage(tmp_path, storage):
    planes = (counts(3, 6, 8) / 65535).astype(">f4")
    block = (planes if storage == "Planar" else np.moveaxis(planes, 0, -1)).tobytes()
    attributes = f'sampleFormat="Float32" colorSpace="RGB" byteOrder="big" pixelStorage="{storage}"'

    frames = read_all(write_xisf(tmp_path / "a.xisf", block, "8:6:3", attributes=attributes))

    assert [frame.info.chip for frame in frames] == ["R", "G", "B"]
    assert np.array_equal([frame.pixels for frame in frames], planes)


def test_fits_keywords_come_first_and_properties_fill_in(tmp_path):
    children = """
        <FITSKeyword name="IMAGETYP" value="'DARK'" comment="Type"/>
        <FITSKeyword name="EXPTIME" value="120.0" comment=""/>
        <FITSKeyword name="OBSERVER" value="'Zoë'" comment=""/>
        <Property id="Instrument:ExposureTime" type="Float32" value="1"/>
        <Property id="Instrument:Sensor:Temperature" type="Float32" value="-10"/>
        <Property id="Observation:Time:Start" type="TimePoint" value="2024-03-09T21:30:00Z"/>
        <ColorFilterArray pattern="GRBG" width="2" height="2"/>"""

    info = read_one(write_xisf(tmp_path / "a.xisf", BLOCK, "8:6:1", children=children)).info

    assert (info.kind, info.exposure_s, info.temperature_c) == (Kind.DARK, 120, -10)
    assert info.observed_at == datetime(2024, 3, 9, 21, 30, tzinfo=UTC)
    assert (info.cfa, info.row_order) == ("GRBG", "top-down")


def test_the_checksum_is_checked(tmp_path):
    attributes = f'sampleFormat="UInt16" checksum="sha-1:{hashlib.sha1(BLOCK).hexdigest()}"'
    sound = write_xisf(tmp_path / "a.xisf", BLOCK, "8:6:1", attributes=attributes)
    damaged = write_xisf(tmp_path / "b.xisf", BLOCK[::-1], "8:6:1", attributes=attributes)

    assert np.array_equal(read_one(sound).pixels, counts())
    with pytest.raises(PlatError, match="checksum"):
        read_one(damaged)


def test_a_half_copied_file_is_an_error(tmp_path):
    with pytest.raises(PlatError, match="cut short"):
        read_one(cut(write_xisf(tmp_path / "a.xisf", BLOCK, "8:6:1"), 0.99))
