import bz2
import gzip
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from astropy.io import fits
from astropy.nddata import CCDData, InverseVariance, StdDevUncertainty, VarianceUncertainty

from formats.samples import counts, cut, read_all, read_one, write_fits, write_hdus
from plat.errors import PlatError
from plat.formats.profile import Profile
from plat.formats.read import NotAFrame, open_source

EXTREMES = np.array([[0, 100], [32768, 65535]], np.uint16)
PACKINGS = ["plain", "gz", "bz2", "tiles", "tiles.gz"]


def packed(folder, pixels, packing, cards=None):
    path = folder / "a.fits"
    if packing.startswith("tiles"):
        method = "RICE_1" if pixels.dtype.kind != "f" else "GZIP_2"
        tiles = fits.CompImageHDU(pixels, compression_type=method, quantize_level=0)
        tiles.header.update(cards or {})
        write_hdus(path, tiles)
    else:
        write_fits(path, pixels, cards)
    if packing.endswith(("gz", "bz2")):
        path.write_bytes((gzip if packing.endswith("gz") else bz2).compress(path.read_bytes()))
    return path


@pytest.mark.parametrize("packing", PACKINGS)
def test_unsigned_counts_keep_their_values_however_they_are_packed(tmp_path, packing):
    frame = read_one(packed(tmp_path, EXTREMES, packing, {"EXPTIME": 60}))

    assert frame.pixels.tolist() == EXTREMES.tolist()
    assert frame.pixels.dtype == np.uint16
    assert (frame.info.chip, frame.info.exposure_s) == ("", 60)


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_every_sample_type_is_read_exactly_in_native_order(tmp_path, dtype):
    bounds = np.finfo(dtype) if dtype[0] == "f" else np.iinfo(dtype)
    pixels = np.array([[bounds.min, 1], [100, bounds.max]], dtype)

    read = read_one(write_fits(tmp_path / "a.fits", pixels)).pixels

    assert read.tolist() == pixels.tolist()
    assert read.dtype.isnative


def test_a_frame_of_many_chunks_equals_astropys_reading(tmp_path):
    path = write_fits(tmp_path / "a.fits", counts(701, 903) * 60)

    assert np.array_equal(read_one(path).pixels, fits.getdata(path))


@pytest.mark.parametrize("packing", ["plain", "tiles"])
@pytest.mark.parametrize(("scale", "zero"), [(0.5, 10), (1, 32768), (1, 0)])
def test_scaling_applies_and_blank_becomes_nan(tmp_path, packing, scale, zero):
    stored = np.array([[-32768, -2], [0, 7]], np.int16)
    path = packed(tmp_path, stored, packing, {"XSCALE": scale, "XZERO": zero, "XLANK": -32768})
    content = path.read_bytes()
    for name in (b"SCALE", b"ZERO", b"LANK"):
        content = content.replace(b"X" + name, b"B" + name)
    path.write_bytes(content)

    expected = np.array([[np.nan, -2], [0, 7]]) * scale + zero
    assert np.array_equal(read_one(path).pixels, expected, equal_nan=True)


def test_nan_and_infinity_stay_in_their_pixels(tmp_path):
    pixels = np.array([[np.nan, 1], [np.inf, -np.inf]], np.float32)

    assert np.array_equal(read_one(write_fits(tmp_path / "a.fits", pixels)).pixels, pixels, True)


@pytest.mark.parametrize("name", ["a.FIT", "a.fts", "nuit d'été 1.5.fits", "a.fits.gz", "ccd.0042"])
def test_the_name_does_not_matter(tmp_path, name):
    assert np.array_equal(read_one(write_fits(tmp_path / name)).pixels, counts())


@pytest.mark.parametrize("name", ["a.fits", "a.fits.gz"])
@pytest.mark.parametrize("unit", [fits.ImageHDU, fits.CompImageHDU])
def test_all_four_extensions_are_read_with_inherited_keywords(tmp_path, name, unit):
    chips = [unit(counts(seed=n), fits.Header({"CCD-TEMP": -n}), name=f"CCD{n}") for n in range(4)]
    path = write_hdus(tmp_path / name, *chips, cards={"EXPTIME": 90, "CCD-TEMP": 20})

    frames = read_all(path)

    facts = [(f.info.chip, f.info.exposure_s, f.info.temperature_c) for f in frames]
    assert facts == [(f"CCD{n}", 90, -n) for n in range(4)]
    assert all(np.array_equal(f.pixels, counts(seed=n)) for n, f in enumerate(frames))


def test_scaling_in_the_primary_is_not_inherited(tmp_path):
    signed = counts().astype(np.int16)
    path = write_hdus(tmp_path / "a.fits", fits.ImageHDU(signed), pixels=counts())

    frames = read_all(path)

    assert [frame.info.chip for frame in frames] == ["1", "2"]
    assert np.array_equal(frames[1].pixels, signed)


@pytest.mark.parametrize("packing", PACKINGS)
def test_threads_read_a_cube_as_frames_of_one_chip(tmp_path, packing):
    cube = counts(24, 30, 40)

    with open_source(packed(tmp_path, cube, packing)) as source, ThreadPoolExecutor(4) as pool:
        frames = list(pool.map(source.frame, reversed(range(24))))

    assert np.array_equal([frame.pixels for frame in frames], cube[::-1])
    assert {frame.info.chip for frame in frames} == {""}


def test_one_frame_of_a_cube_takes_the_memory_of_one(tmp_path):
    cube = counts(50, 200, 200)
    with open_source(write_fits(tmp_path / "a.fits", cube)) as source:
        tracemalloc.start()
        source.frame(49)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()

    assert peak < 3 * cube[0].nbytes


@pytest.mark.parametrize(
    ("cards", "profile", "chips"),
    [
        ({"BAYERPAT": "RGGB"}, Profile(), ["R", "G", "B"]),
        ({"IMAGETYP": "Dark"}, Profile(), ["", "", ""]),
        ({"IMAGETYP": "Dark", "CSPACE": "RGB"}, Profile(), ["R", "G", "B"]),
        ({"CTYPE3": "TIME"}, Profile(), ["", "", ""]),
        ({}, Profile(three_planes="frames"), ["", "", ""]),
    ],
)
def test_three_planes_are_colours_unless_something_says_not(tmp_path, cards, profile, chips):
    frames = read_all(write_fits(tmp_path / "a.fits", counts(3, 6, 8), cards), profile)

    assert [(frame.info.chip, frame.info.cfa) for frame in frames] == [(c, None) for c in chips]


@pytest.mark.parametrize(("name", "value"), [("ERR", 2), ("VAR", 4), ("IVAR", 0.25), ("WHT", 0.25)])
def test_each_image_gets_its_own_uncertainty_plane_as_a_variance(tmp_path, name, value):
    def plane(name, version, level):
        return fits.ImageHDU(np.full((6, 8), level, np.float32), name=name, ver=version)

    images = [plane("SCI", 1, 10), plane("SCI", 2, 20), plane("DQ", 1, 0), plane("SKYFIT", 1, 0)]
    path = write_hdus(tmp_path / "a.fits", *images, plane(name, 2, value), plane(name, 1, 1))

    with open_source(path) as source:
        assert [info.chip for info in source.infos] == ["SCI1", "SCI2"]
        assert [source.variance(index)[0, 0] for index in range(2)] == [1, 4]


@pytest.mark.parametrize(
    ("sort", "value"), [(StdDevUncertainty, 2), (VarianceUncertainty, 4), (InverseVariance, 0.25)]
)
def test_astropys_ccddata_is_one_image_with_its_variance(tmp_path, sort, value):
    uncertainty, mask = sort(np.full((6, 8), value)), np.zeros((6, 8), bool)
    CCDData(counts(), unit="adu", uncertainty=uncertainty, mask=mask).write(tmp_path / "a.fits")

    with open_source(tmp_path / "a.fits") as source:
        assert len(source.infos) == 1
        assert (source.variance(0) == 4).all()


def test_an_image_alone_has_no_variance(tmp_path):
    with open_source(write_fits(tmp_path / "a.fits")) as source:
        assert source.variance(0) is None


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("fraction", [0, 0.01, 0.5, 0.8])
def test_a_half_copied_file_is_an_error_that_names_it(tmp_path, packing, fraction):
    path = cut(packed(tmp_path, counts(200, 200), packing), fraction)

    with pytest.raises(PlatError, match=r"a\.fits: .*cut short") as raised:
        read_all(path)

    assert not isinstance(raised.value, NotAFrame)


def test_a_flipped_bit_in_gzip_gives_an_error_and_no_wrong_pixel(tmp_path):
    path = write_fits(tmp_path / "a.fits", counts(60, 60))
    content = bytearray(gzip.compress(path.read_bytes(), compresslevel=0))
    content[5000] ^= 1
    path.write_bytes(content)

    with pytest.raises(PlatError, match="Copy it again"):
        read_all(path)


def test_missing_padding_after_the_last_pixel_is_harmless(tmp_path):
    path = write_fits(tmp_path / "a.fits")
    path.write_bytes(path.read_bytes()[: 2880 + counts().nbytes])

    assert np.array_equal(read_one(path).pixels, counts())


def test_tables_logs_and_resource_forks_are_not_frames(tmp_path):
    write_hdus(tmp_path / "stars.fits", fits.BinTableHDU(np.zeros(3, [("flux", "f4")])))
    (tmp_path / "night.log").write_text("clouds")
    (tmp_path / "._a.fits").write_bytes(b"\0\5\26\7")

    for name in ("stars.fits", "night.log", "._a.fits"):
        with pytest.raises(NotAFrame):
            open_source(tmp_path / name)
