import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from formats.samples import counts, cut, read_all, read_one, write_fits
from plat.errors import PlatError
from plat.formats.read import NotAFrame, open_source, read_clean


def write_picture(path, pixels, **options):
    if path.suffix == ".png":
        path.write_bytes(imagecodecs.png_encode(pixels))
    else:
        tifffile.imwrite(path, pixels, **options)
    return path


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_sixteen_bit_grey_is_read_exactly(tmp_path, name):
    frame = read_one(write_picture(tmp_path / name, counts()))

    assert np.array_equal(frame.pixels, counts())
    assert (frame.info.chip, frame.info.row_order, frame.info.exposure_s) == ("", "top-down", None)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("samples", [3, 4])
def test_sixteen_bit_colour_keeps_every_bit_and_drops_alpha(tmp_path, name, samples):
    pixels = counts(6, 8, samples)

    frames = read_all(write_picture(tmp_path / name, pixels, photometric="rgb"))

    assert [frame.info.chip for frame in frames] == ["R", "G", "B"]
    assert np.array_equal(np.dstack([frame.pixels for frame in frames]), pixels[..., :3])


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (5, {"photometric": "minisblack", "compression": "lzw", "byteorder": ">"}),
        (5, {"imagej": True}),
        (3, {"photometric": "rgb", "planarconfig": "separate"}),
    ],
)
def test_tiff_pages_and_separate_planes_come_in_order(tmp_path, count, options):
    frames = read_all(write_picture(tmp_path / "a.tif", counts(count, 6, 8), **options))

    assert np.array_equal([frame.pixels for frame in frames], counts(count, 6, 8))


def test_a_tiff_gives_its_exif_and_its_embedded_fits_header(tmp_path):
    description = "SIMPLE  =  T\nBZERO   = 32768\nCCD-TEMP= -10.0 / C\nEND"
    exposure = [(33434, "2I", 1, (30, 1))]
    options = {"description": description, "metadata": None, "extratags": exposure}

    frame = read_one(write_picture(tmp_path / "a.tif", counts(), **options))

    assert (frame.info.exposure_s, frame.info.temperature_c) == (30, -10)
    assert np.array_equal(frame.pixels, counts())


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_an_eight_bit_picture_is_a_preview_among_darks_and_linear_in_a_corpus(tmp_path, name):
    Image.new("RGB", (16, 16), (128, 128, 128)).save(tmp_path / name)

    with pytest.raises(NotAFrame, match="preview"):
        open_source(tmp_path / name)
    planes = read_clean(tmp_path / name)

    assert [plane.dtype for plane in planes] == [np.float32] * 3
    assert np.allclose(planes, 0.21586, atol=1e-5)  # the sRGB standard's value for code 128


def test_counts_in_a_corpus_stay_as_they_are(tmp_path):
    assert np.array_equal(read_clean(write_fits(tmp_path / "a.fits")), [counts()])


@pytest.mark.parametrize(
    ("name", "shape"), [("a.png", (60, 80)), ("a.tif", (60, 80)), ("a.tif", (5, 60, 80))]
)
def test_a_half_copied_picture_is_an_error(tmp_path, name, shape):
    with pytest.raises(PlatError, match="cut short"):
        read_all(cut(write_picture(tmp_path / name, counts(*shape))))
