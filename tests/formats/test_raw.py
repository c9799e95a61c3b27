import os
import shutil
import sys
from datetime import UTC, datetime

import numpy as np
import pytest

from formats.samples import X_TRANS, counts, cut, read_one, write_dng
from plat.errors import PlatError
from plat.formats.exif import temperature_by_exiftool
from plat.formats.read import NotAFrame

TEMPERATURE = (0x9400, "2i", 1, (-45, 10))


def test_the_mosaic_is_unrotated_and_keeps_values_below_black(tmp_path):
    pixels, portrait = counts(48, 72), (274, "H", 1, 6)
    path = write_dng(tmp_path / "a.dng", pixels, black=(1000, 1004, 1008, 1012), tags=[portrait])

    frame = read_one(path)

    assert np.array_equal(frame.pixels, pixels)
    assert (frame.info.cfa, frame.info.row_order) == ("RGGB", "top-down")
    assert frame.info.white_level_adu == 16383


@pytest.mark.parametrize("cfa", ["RGGB", "GBRG", X_TRANS])
@pytest.mark.parametrize(("top", "left"), [(0, 0), (1, 0), (0, 3), (3, 5), (2, 4), (6, 12)])
def test_the_pattern_names_the_colour_of_each_pixel_after_any_margin(tmp_path, cfa, top, left):
    def painted(cfa, shape):
        side = int(len(cfa) ** 0.5)
        cell = np.array([ord(colour) for colour in cfa], np.uint16).reshape(side, side)
        return np.tile(cell, shape)[: shape[0], : shape[1]]

    sensor = np.pad(painted(cfa, (48, 72)), ((top, 0), (left, 0)))

    frame = read_one(write_dng(tmp_path / "a.dng", sensor, cfa, top=top, left=left))

    assert np.array_equal(frame.pixels, painted(frame.info.cfa, frame.info.shape))


def test_exposure_iso_date_and_temperature_come_from_exif(tmp_path):
    tags = [(33434, "2I", 1, (3013, 10)), (34855, "H", 1, 800), TEMPERATURE]
    tags += [(36867, "s", 0, "2024:03:09 23:30:15"), (36881, "s", 0, "+02:00")]

    info = read_one(write_dng(tmp_path / "a.dng", counts(48, 72), tags=tags)).info

    assert (info.exposure_s, info.gain_setting, info.temperature_c) == (301.3, 800, -4.5)
    assert info.observed_at == datetime(2024, 3, 9, 21, 30, 15, tzinfo=UTC)
    assert info.instrument == "Testcam"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_a_name_in_latin_1_is_no_obstacle(tmp_path):
    path = write_dng(tmp_path / os.fsdecode(b"\xe9t\xe9.dng"), counts(48, 72))

    assert np.array_equal(read_one(path).pixels, counts(48, 72))


def test_what_is_not_recorded_is_unknown_and_not_zero_or_1970(tmp_path):
    info = read_one(write_dng(tmp_path / "a.dng", counts(48, 72))).info

    assert {info.exposure_s, info.gain_setting, info.temperature_c, info.observed_at} == {None}


@pytest.mark.skipif(not shutil.which("exiftool"), reason="ExifTool is not installed")
def test_exiftool_gives_the_temperature_too(tmp_path):
    path = write_dng(tmp_path / "a.dng", counts(48, 72), tags=[TEMPERATURE])

    assert temperature_by_exiftool(path) == -4.5


@pytest.mark.parametrize("fraction", [0, 0.02, 0.5, 0.99])
def test_a_cut_short_raw_is_an_error(tmp_path, fraction):
    with pytest.raises(PlatError, match="cut short") as raised:
        read_one(cut(write_dng(tmp_path / "a.dng", counts(48, 72)), fraction))

    assert not isinstance(raised.value, NotAFrame)


def test_a_raw_that_decodes_to_zeros_is_cut_short(tmp_path):
    with pytest.raises(PlatError, match=r"zeros.*cut short"):
        read_one(write_dng(tmp_path / "a.dng", np.zeros((48, 72), np.uint16)))
