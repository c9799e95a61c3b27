import shutil
import subprocess
from datetime import UTC, datetime

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from astropy.wcs import WCS

from formats.samples import (
    counts,
    read_all,
    read_one,
    write_dng,
    write_fits,
    write_hdus,
    write_ser,
    write_xisf,
)
from plat.formats.read import open_source
from plat.formats.write import Result, read_cards, write_frame, write_result
from plat.sensor.frame import Amplifier, Frame, FrameInfo, Kind, Region

SKY = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 202.469575123456, "CRVAL2": 47.2}
SKY |= {"CRPIX1": 4.5, "CRPIX2": 3.5, "CD1_1": -3e-4, "CD1_2": 1e-5, "CD2_1": 1e-5, "CD2_2": 3e-4}
SKY |= {"RADESYS": "ICRS", "DATE-OBS": "2024-03-09T00:00:00", "MJD-OBS": 60378.0}
MALFORMED = [
    *("OBJECT  = 'M 51", "EXPTIME =   60,5 / s", "OBSERVER= 'Zo\xeb O'Neil'", "filter  = 'Ha'"),
    *("DATE-OBS= '2024-03-09 21:30:15Z'", "DATE-LOC= 'yesterday'", "EQUINOX = 'J2000'"),
    *("EPOCH   = 2000.0", "TELESCOP= 16", "AIRMASS = nan", "FOCUS   =", "GAIN=100", "GAIN    = 7"),
    *("A KEY?  = 1", "no equals sign", "CONTINUE  'orphan'", "XPIXSZ  = 3.76e0", "TFORM1  = 'E'"),
    *("NOTES   = '" + "long " * 13 + "&'", "CONTINUE  'and longer'", "HIERARCH ESO DET ID = 'a"),
]
either_way = pytest.mark.parametrize("compress", [False, True])


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def processed(path, *, names=("SCI", "ERR", "DQ"), origin=(0, 0), compress=False):
    """Subtract 1005 from every image, as a calibration would."""
    results = []
    with open_source(path) as source:
        for index, info in enumerate(source.infos):
            linear = source.frame(index).pixels[origin[0] :, origin[1] :].astype(np.float32) - 1005
            planes = {"DENOISED": linear / 2, "SCI": linear, "ERR": np.full_like(linear, 3)}
            planes["DQ"] = (linear > 0).astype(np.uint16)
            cards = {"PLATSRC": ("abc", "input"), "PLATCAL": (f"c{info.chip}", "calibration")}
            chosen = {name: planes[name] for name in names}
            results.append(Result(chosen, info, source.header(index), cards, origin))
    write_result(path.with_name("out.fits"), results, compress=compress)
    return path.with_name("out.fits")


def test_output_is_signed_float_without_the_inputs_scaling_or_checksums(tmp_path):
    hdu = fits.PrimaryHDU(counts(), fits.Header({"OBJECT": "<script>", "PEDESTAL": 100}))
    hdu.header["BLANK"] = -32768
    hdu.writeto(tmp_path / "a.fits", checksum=True)

    with fits.open(processed(tmp_path / "a.fits")) as output:
        assert [hdu.name for hdu in output] == ["PRIMARY", "DQ", "ERR"]
        assert np.array_equal(output[0].data, counts() - 1005.0)
        assert (output[0].header["BITPIX"], output[0].header["OBJECT"]) == (-32, "<script>")
        stale = {"BZERO", "BSCALE", "BLANK", "CHECKSUM", "DATASUM", "PEDESTAL"}
        assert not any(stale & set(hdu.header) for hdu in output)


@either_way
def test_every_plane_keeps_each_pixels_place_on_the_sky_after_a_trim(tmp_path, compress):
    path = write_fits(tmp_path / "a.fits", cards=SKY | {"TRIMSEC": "[3:8,2:6]"})
    expected = WCS(fits.getheader(path)).pixel_to_world_values(2, 1)
    names = ("DENOISED", "SCI", "ERR", "DQ")

    with fits.open(processed(path, names=names, origin=(1, 2), compress=compress)) as output:
        places = [WCS(hdu.header).pixel_to_world_values(0, 0) for hdu in output[-4:]]
        assert np.allclose(places, expected, rtol=0, atol=1e-12)
        assert "TRIMSEC" not in output[0].header


@pytest.mark.parametrize("row_order", ["TOP-DOWN", "BOTTOM-UP"])
@pytest.mark.parametrize("origin", [(0, 0), (1, 0), (0, 1), (3, 3)])
def test_each_pixel_keeps_its_colour_after_a_trim(tmp_path, row_order, origin):
    cards = {"COLORTYP": "RGGB", "BAYOFFX": 1, "ROWORDER": row_order}
    path = write_fits(tmp_path / "a.fits", cards=cards)
    colours = np.tile(np.reshape(list(read_one(path).info.cfa), (2, 2)), (3, 4))

    info = read_one(processed(path, origin=origin)).info

    assert info.cfa == "".join(colours[origin[0] :, origin[1] :][:2, :2].flat)
    assert info.row_order == row_order.lower()


@either_way
@pytest.mark.parametrize("names", [("SCI", "ERR", "DQ"), ("DENOISED", "SCI", "ERR", "DQ")])
@pytest.mark.parametrize(
    "shapes", [[(6, 8)], [(5, 6, 8)], [(3, 6, 8)], [(6, 8), (4, 4), (2, 3, 4, 4)]]
)
def test_an_output_reads_back_as_its_calibrated_linear_images(tmp_path, shapes, names, compress):
    chips = [fits.ImageHDU(counts(*shape)) for shape in shapes]
    path = write_hdus(tmp_path / "a.fits", *chips, cards={"EXPTIME": 60})

    output = processed(path, names=names, compress=compress)

    with open_source(output) as source:
        for index, before in enumerate(read_all(path)):
            after = source.frame(index)
            assert np.array_equal(after.pixels, before.pixels - 1005.0)
            assert (source.variance(index) == 9).all()
            assert (after.info.chip, after.info.exposure_s) == (before.info.chip, 60)
            assert after.info.calibration_state == "BD"
        assert len(source.infos) == index + 1
    with fits.open(output) as hdus:
        assert [hdu.shape for hdu in hdus if hdu.name == "ERR"] == shapes
    assert read_cards(output)["PLATSRC"] == "abc"


def test_three_frames_do_not_come_back_as_colours(tmp_path):
    frames = read_all(processed(write_ser(tmp_path / "a.ser", counts(3, 6, 8))))

    assert [frame.info.chip for frame in frames] == ["", "", ""]


def test_compression_keeps_every_bit(tmp_path):
    pixels = np.random.default_rng(0).normal(0, 1e-3, (150, 2000)).astype(np.float32)
    pixels[0, :3] = 1e30, -0.0, 1e-42
    result = Result({"SCI": pixels}, read_one(write_fits(tmp_path / "a.fits")).info)

    write_result(tmp_path / "out.fits", [result], compress=True)

    assert fits.getdata(tmp_path / "out.fits").astype(np.float32).tobytes() == pixels.tobytes()


def test_malformed_cards_come_out_mended(tmp_path):
    header = fits.getheader(processed(write_fits(tmp_path / "a.fits", lines=MALFORMED)))

    assert (header["OBJECT"], header["EXPTIME"], header["FILTER"]) == ("M 51", 60.5, "Ha")
    assert (header["DATE-OBS"], header["EQUINOX"]) == ("2024-03-09T21:30:15", 2000)
    assert header["NOTES"] == "long " * 13 + "and longer"
    assert "DATE-LOC was yesterday" in list(header["COMMENT"])


@needs("fitsverify")
@either_way
@pytest.mark.parametrize("sort", ["malformed", "extensions", "colour", "raw"])
def test_fitsverify_finds_no_error_and_gives_no_warning(tmp_path, sort, compress):
    path = tmp_path / ("a.dng" if sort == "raw" else "a.fits")
    if sort == "extensions":
        write_hdus(path, *[fits.ImageHDU(counts(), fits.Header(SKY)) for _ in range(2)])
    elif sort == "raw":
        write_dng(path, counts(48, 72))
    elif sort == "colour":
        write_fits(path, counts(3, 6, 8), SKY)
    else:
        write_fits(path, lines=MALFORMED)

    output = processed(path, names=("DENOISED", "SCI", "ERR", "DQ"), compress=compress)
    report = subprocess.run(["fitsverify", output], capture_output=True, text=True)

    assert "0 warning(s) and 0 error(s)" in report.stdout, report.stdout + report.stderr


def seen_in_siril(path, script):
    """The picture as Siril shows it, top row first."""
    folder = path.parent / f"siril-{len(list(path.parent.iterdir()))}"
    folder.mkdir()
    shutil.copy(path, folder / "in.fits")
    (folder / "show.ssf").write_text(f"requires 1.0.0\n{script}\nsavetif32 seen\n")
    command = [shutil.which("siril-cli"), "-d", folder, "-s", folder / "show.ssf"]
    subprocess.run(command, check=True, capture_output=True, env={"HOME": str(folder)})
    return tifffile.imread(folder / "seen.tif")


@needs("siril-cli")
@either_way
@pytest.mark.parametrize("cards", [{}, {"ROWORDER": "TOP-DOWN"}, {"ROWORDER": "BOTTOM-UP"}])
def test_siril_opens_an_output_as_one_picture_the_way_up_of_its_input(tmp_path, cards, compress):
    path = write_fits(tmp_path / "a.fits", counts(48, 72), cards)
    output = processed(path, names=("DENOISED", "SCI", "ERR", "DQ"), compress=compress)

    before, after = (seen_in_siril(each, "load in.fits") for each in (path, output))

    assert np.corrcoef(before.ravel(), after.ravel())[0, 1] > 0.999


@needs("siril-cli")
@pytest.mark.parametrize("sort", ["TOP-DOWN", "BOTTOM-UP", "dng", "ser", "xisf", "tif"])
def test_siril_demosaics_red_pixels_as_red_after_an_odd_trim(tmp_path, sort):
    picture = np.full((48, 72), 1105, np.uint16)
    picture[::2, ::2] = 9000
    path = tmp_path / f"a.{sort if sort.islower() else 'fits'}"
    if sort == "dng":
        write_dng(path, picture)
    elif sort == "ser":
        write_ser(path, picture[None], colour=8)
    elif sort == "xisf":
        array = '<ColorFilterArray pattern="RGGB"/>'
        write_xisf(path, picture.tobytes(), "72:48:1", children=array)
    elif sort == "tif":
        tifffile.imwrite(path, picture, description="SIMPLE  = T\nBAYERPAT= 'RGGB'", metadata=None)
    else:
        stored = picture if sort == "TOP-DOWN" else picture[::-1]
        write_fits(path, stored, {"BAYERPAT": "RGGB", "ROWORDER": sort})

    seen = seen_in_siril(processed(path, origin=(1, 1)), "convert rgb -debayer\nload rgb_00001")

    red, green, blue = seen.mean(axis=(0, 1))
    assert red > 10 * max(green, blue)


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_a_saved_frame_reads_back_the_same(tmp_path, dtype):
    halves = [(Region(0, 6, 0, 3), Region(0, 6, 3, 4)), (Region(0, 6, 5, 8), None)]
    info = FrameInfo(
        *((6, 8), Kind.DARK, "", 60.0, -9.5, -10.0, datetime(2024, 3, 9, 21, 30, tzinfo=UTC)),
        *((1, 2), 100.0, 30.0, "High gain", 0.25, 65520.0, "GRBG", "bottom-up", "Ha", "QHY600"),
        amplifiers=tuple(Amplifier(*half) for half in halves),
    )
    pixels = (counts() * 60).astype(dtype)

    write_frame(tmp_path / "a.fits", Frame(pixels, info))

    assert read_one(tmp_path / "a.fits").info == info
    assert np.array_equal(fits.getdata(tmp_path / "a.fits"), pixels)


def test_a_wcs_still_loads_without_its_lookup_tables(tmp_path):
    lines = ["CPDIS1  = 'Lookup'", "DP1     = 'EXTVER: 1'", "DP1     = 'NAXES: 2'"]

    output = processed(write_fits(tmp_path / "a.fits", cards=SKY, lines=lines))

    with fits.open(output) as hdus:
        assert WCS(hdus[0].header, hdus).pixel_to_world_values(3.5, 2.5)[1] == pytest.approx(47.2)
