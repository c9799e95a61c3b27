from datetime import UTC, datetime

import pytest

from formats.samples import X_TRANS, counts, read_one, write_fits
from plat.errors import PlatError, UsageError
from plat.formats.header import Overrides
from plat.formats.profile import Profile
from plat.sensor.frame import Amplifier, Kind, Region
from plat.sensor.setting import Tolerances, group_by_setting

EVENING = datetime(2024, 3, 9, 21, 30, 15, tzinfo=UTC)
THERMOMETERS = ["CCD-TEMP", "CCD_TEMP", "CCDTEMP", "TEMPERAT", "CAMTCCD", "CCDATEMP"]

# Each row: the cards, a field of FrameInfo, and its right value.
CASES = [
    *[({name: 60}, "exposure_s", 60) for name in ("EXPTIME", "EXPOSURE", "SUBEXP")],
    ({"EXPOINUS": 2_500_000}, "exposure_s", 2.5),
    ({"EXPTIME": 3.4e-5}, "exposure_s", 3.4e-5),
    ({"EXPTIME": 0, "EXPOSURE": 5}, "exposure_s", 0),
    ({"EXPTIME": "250 ms"}, "exposure_s", 0.25),
    ({"EXPTIME": "1/4"}, "exposure_s", 0.25),
    ({"EXPTIME": "n/a", "EXPOSURE": 5}, "exposure_s", 5),
    ({"EXPTIME": -1}, "exposure_s", None),
    *[({name: -10}, "temperature_c", -10) for name in THERMOMETERS],
    *[({name: -15.0}, "set_point_c", -15) for name in ("SET-TEMP", "CCDSTEMP")],
    ({"CCD-TEMP": 0}, "temperature_c", 0),
    ({"CCD-TEMP": "-10.5 C"}, "temperature_c", -10.5),
    ({"CCD-TEMP": "50 degF"}, "temperature_c", 10),
    ({"CCD-TEMP": "263.15K"}, "temperature_c", -10),
    ({"CCD-TEMP": 263.15}, "temperature_c", -10),
    ({"CCD-TEMP": (77.15, "[K] detector")}, "temperature_c", -196),
    ({"CCD-TEMP": -273.15}, "temperature_c", None),
    ({"CCD-TEMP": -999, "TEMPERAT": -5}, "temperature_c", -5),
    ({"SET-TEMP": -10}, "temperature_c", None),
    *[({n: "Dark"}, "kind", Kind.DARK) for n in ("IMAGETYP", "FRAME", "FRAMETYP", "OBSTYPE")],
    *[
        ({"IMAGETYP": v}, "kind", Kind.DARK)
        for v in ("Dark Frame", "DARK", "DARKFLAT", "Flat Dark")
    ],
    *[({"IMAGETYP": v}, "kind", Kind.BIAS) for v in ("zero", "Bias Frame", "OFFSET", "masterBias")],
    *[({"IMAGETYP": v}, "kind", Kind.FLAT) for v in ("Flat Field", "SKYFLAT", "dome flat")],
    *[({"IMAGETYP": v}, "kind", Kind.LIGHT) for v in ("object", "Light Frame", "SCIENCE")],
    ({"PICTTYPE": 3}, "kind", Kind.DARK),
    ({"FRAME": 3}, "kind", Kind.UNKNOWN),
    ({"IMAGETYP": "focus"}, "kind", Kind.UNKNOWN),
    ({"GAIN": 120}, "gain_setting", 120),
    ({"GAIN": 0}, "gain_setting", 0),
    ({"ISOSPEED": 800}, "gain_setting", 800),
    ({"GAIN": 120}, "e_per_adu", None),
    ({"GAIN": 2}, "e_per_adu", None),
    ({"GAIN": (4.5, "dB")}, "e_per_adu", None),
    ({"GAIN": 1.9}, "e_per_adu", 1.9),
    ({"GAIN": (2, "electrons per ADU")}, "e_per_adu", 2),
    ({"GAIN": 2, "RDNOISE": 5}, "e_per_adu", 2),
    *[({n: 0.25, "GAIN": 1.5}, "e_per_adu", 0.25) for n in ("EGAIN", "EGAINSAV", "CVF")],
    ({"EGAIN": "High"}, "e_per_adu", None),
    ({"EGAIN": 0.0}, "e_per_adu", None),
    *[({name: 30}, "offset_setting", 30) for name in ("OFFSET", "BLKLEVEL")],
    *[({name: "Fast"}, "read_mode", "Fast") for name in ("READOUTM", "READMODE", "CONFMODE")],
    ({"READMODE": 0}, "read_mode", "0"),
    ({"XBINNING": 1, "YBINNING": 2}, "binning", (1, 2)),
    ({"BINX": 3, "BINY": 2}, "binning", (3, 2)),
    ({"CCDSUM": "2 4"}, "binning", (2, 4)),
    ({"XBINNING": 2, "YBINNING": 2, "WIDTH": 99}, "shape", (6, 8)),
    *[({name: "RGGB"}, "cfa", "RGGB") for name in ("BAYERPAT", "COLORTYP")],
    *[({"BAYERPAT": "RGGB", name: 1}, "cfa", "GRBG") for name in ("XBAYROFF", "BAYOFFX")],
    *[({"BAYERPAT": "RGGB", name: 1}, "cfa", "GBRG") for name in ("YBAYROFF", "BAYOFFY")],
    ({"BAYERPAT": "RGGB", "ROWORDER": "TOP-DOWN"}, "cfa", "RGGB"),
    ({"BAYERPAT": "RGGB", "ROWORDER": "BOTTOM-UP"}, "cfa", "GBRG"),
    ({"BAYERPAT": X_TRANS}, "cfa", X_TRANS),
    ({"BAYERPAT": "INVALID"}, "cfa", None),
    ({"ROWORDER": "BOTTOM-UP"}, "row_order", "bottom-up"),
    ({}, "row_order", None),
    *[
        ({"DATE-OBS": stated}, "observed_at", EVENING)
        for stated in (
            "2024-03-09T21:30:15",
            "2024-03-09T21:30:15.0000001",
            "2024-03-09T21:30:15Z",
            "2024-03-10T03:00:15+05:30",
            "2024-03-09T16:30:15-0500",
            "2024-03-09 21:30:15",
        )
    ],
    ({"DATE-OBS": "2024-03-09", "TIME-OBS": "21:30:15"}, "observed_at", EVENING),
    ({"DATE-OBS": "09/03/24", "UT": "21:30:15.00"}, "observed_at", EVENING),
    ({"DATE-OBS": "19/05/94"}, "observed_at", datetime(1994, 5, 19, tzinfo=UTC)),
    ({"DATE-OBS": "2024-03-09"}, "observed_at", datetime(2024, 3, 9, tzinfo=UTC)),
    ({"DATE-OBS": "2024-03-09", "MJD-OBS": 60378.89600694}, "observed_at", EVENING),
    ({"JD": 2460379.39600694}, "observed_at", EVENING),
    ({"DATE-OBS": "01/02/2024"}, "observed_at", None),
    ({"DATE": "2024-03-09"}, "observed_at", None),
    ({"CALSTAT": "DB"}, "calibration_state", "BD"),
    ({"CALSTAT": "UNCALIBRATED"}, "calibration_state", ""),
    ({"DARKCOR": "Dark count correction image is Dark.fits"}, "calibration_state", "D"),
    ({"HISTORY": "Calibrated with a master dark"}, "calibration_state", "D"),
    *[({name: 25}, "combined_count", 25) for name in ("NCOMBINE", "STACKCNT")],
    ({"IMAGETYP": "Master Dark"}, "combined_count", 2),
    *[({"PEDESTAL": stated}, "pedestal_adu", 100) for stated in (100, -100)],
    ({"DATAMAX": 1020}, "white_level_adu", None),
    (
        {"BIASSEC": "[1:2,1:6]", "TRIMSEC": "[  4:  8,  2:  6]", "DATASEC": "[3:8,1:6]"},
        "amplifiers",
        (Amplifier(Region(1, 6, 3, 8), Region(0, 6, 0, 2)),),
    ),
    ({"BIASSEC": "[7:8,1:6]"}, "amplifiers", (Amplifier(Region(0, 6, 0, 6), Region(0, 6, 6, 8)),)),
    (
        {"DSECA": "[1:3,1:6]", "BSECA": "[4:4,1:6]", "DSECB": "[8:6,1:6]", "BSECB": "[5:5,1:6]"},
        "amplifiers",
        (
            Amplifier(Region(0, 6, 0, 3), Region(0, 6, 3, 4)),
            Amplifier(Region(0, 6, 5, 8), Region(0, 6, 4, 5)),
        ),
    ),
    ({"DATASEC": "[1:8,1:6]", "BIASSEC": "[9:12,1:6]"}, "amplifiers", ()),
    ({"TRIMSEC": "[3:10,1:6]", "BIASSEC": "[1:2,1:6]"}, "amplifiers", ()),
]


@pytest.mark.parametrize(("cards", "field", "expected"), CASES, ids=str)
def test_each_spelling_and_trap_gives_the_right_fact(tmp_path, cards, field, expected):
    info = read_one(write_fits(tmp_path / "a.fits", cards=cards)).info

    assert getattr(info, field) == expected


@pytest.mark.parametrize(
    ("name", "cards", "kind"),
    [
        ("night/a.fits", {}, Kind.UNKNOWN),
        ("darks/a.fits", {}, Kind.DARK),
        ("night/Dark_300s_001.fits", {}, Kind.DARK),
        ("night/bias7.fits", {}, Kind.BIAS),
        ("night/flat_dark_2s.fits", {}, Kind.DARK),
        ("night/a.fits", {"OBJECT": "Dome flat"}, Kind.FLAT),
        ("flat/flat-expos23s.fits", {"IMAGETYP": "Light Frame"}, Kind.FLAT),
        ("night/a.fits", {"IMAGETYP": "Light Frame", "OBJECT": "FlatField"}, Kind.FLAT),
        ("flats/a.fits", {"IMAGETYP": "Light Frame"}, Kind.LIGHT),
        ("night/flat_001.fits", {"IMAGETYP": "Light Frame", "OBJECT": "M31"}, Kind.LIGHT),
        ("darks/dark_001.fits", {"IMAGETYP": "Light Frame"}, Kind.LIGHT),
        ("flats/flat_001.fits", {"IMAGETYP": "Dark Frame"}, Kind.DARK),
        ("Dark Shark/Dark_Shark_001.fits", {}, Kind.UNKNOWN),
        ("night/m31_dark_subtracted.fits", {}, Kind.UNKNOWN),
        ("darks/a.fits", {"OBJECT": "M31"}, Kind.UNKNOWN),
        ("darks/flat_001.fits", {}, Kind.UNKNOWN),
        ("offset_30/a.fits", {}, Kind.UNKNOWN),
    ],
)
def test_names_settle_the_kind_only_when_they_are_unambiguous(tmp_path, name, cards, kind):
    assert read_one(write_fits(tmp_path / name, cards=cards)).info.kind is kind


def test_flipping_an_odd_number_of_rows_keeps_the_pattern(tmp_path):
    cards = {"BAYERPAT": "RGGB", "ROWORDER": "BOTTOM-UP"}

    assert read_one(write_fits(tmp_path / "a.fits", counts(5, 8), cards)).info.cfa == "RGGB"


def test_a_pattern_that_is_only_named_is_refused_by_that_name(tmp_path):
    with pytest.raises(PlatError, match=r"XTRANS.*profile"):
        read_one(write_fits(tmp_path / "a.fits", cards={"BAYERPAT": "XTRANS"}))


def test_bulb_exposures_are_one_setting_and_a_new_geometry_is_another(tmp_path):
    frames = [(counts(), 299), (counts(), 300), (counts(), 301.3), (counts(6, 6), 300)]
    infos = [read_one(write_fits(tmp_path / "a.fits", p, {"EXPTIME": s})).info for p, s in frames]

    assert sorted(group_by_setting(infos, Tolerances()).values()) == [[0, 1, 2], [3]]


def test_malformed_cards_are_mended_and_the_rest_is_read(tmp_path):
    lines = ["FILTER  = 'Ha / narrow", "EXPTIME =   60,5 / s", "CCD-TEMP= -10 \xb0C", "junk"]

    info = read_one(write_fits(tmp_path / "a.fits", cards={"GAIN": 100}, lines=lines)).info

    assert (info.filter, info.exposure_s, info.temperature_c) == ("Ha", 60.5, -10)
    assert info.gain_setting == 100


def test_options_supply_only_what_the_header_lacks(tmp_path):
    overrides = Overrides(Kind.DARK, 30, -5, EVENING.replace(tzinfo=None))
    bare = write_fits(tmp_path / "a.fits")
    stated = write_fits(tmp_path / "b.fits", cards={"IMAGETYP": "bias", "EXPTIME": 0, "CCDTEMP": 0})

    first, second = (read_one(path, Profile(), overrides).info for path in (bare, stated))

    assert (first.kind, first.exposure_s, first.temperature_c) == (Kind.DARK, 30, -5)
    assert first.observed_at == EVENING
    assert (second.kind, second.exposure_s, second.temperature_c) == (Kind.BIAS, 0, 0)


def test_the_kind_option_replaces_a_stated_light(tmp_path):
    path = write_fits(tmp_path / "a.fits", cards={"IMAGETYP": "Light Frame"})

    assert read_one(path, Profile(), Overrides(kind=Kind.FLAT)).info.kind is Kind.FLAT


@pytest.mark.parametrize(
    "supplied", [("darkish", None, None, None), (None, -1, None, None), (None, None, "warm", None)]
)
def test_impossible_overrides_are_refused(supplied):
    with pytest.raises(UsageError, match="not understood"):
        Overrides.of(*supplied)


def test_overrides_as_values_and_as_text_agree():
    local = datetime.fromisoformat("2026-01-31T23:00:00.250+01:00")
    typed = Overrides.of("dark", "5.16ms", "-10", "2026-01-31T22:00:00.25")
    assert Overrides.of(Kind.DARK, typed.exposure_s, -10, local) == typed
