from pathlib import Path

import pytest

from formats.samples import counts, read_one, write_fits
from plat.errors import PlatError, UsageError
from plat.formats.profile import load_profile
from plat.sensor.frame import Amplifier, Region

EXAMPLES = Path(__file__).parents[2] / "registry" / "cameras"


def profile_of(folder, text):
    (folder / "camera.toml").write_text(text, encoding="utf-8")
    return load_profile(folder / "camera.toml")


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.stem)
def test_every_example_loads(path):
    assert load_profile(path).description


def test_a_profile_adds_keywords_and_geometry(tmp_path):
    cards = {"INTTIME": 1500, "EXPTIME": 9, "HIERARCH DET CHIP TEMP": 173.15, "CAMTEMP": 12}
    path = write_fits(tmp_path / "a.fits", counts(2048, 2112), cards)

    info = read_one(path, load_profile(EXAMPLES / "two-amplifier-ccd.toml")).info

    assert (info.exposure_s, info.temperature_c) == (1.5, -100)
    assert info.amplifiers[1] == Amplifier(Region(0, 2048, 1088, 2112), Region(0, 2048, 1056, 1088))


def test_geometry_that_does_not_fit_the_frame_is_refused(tmp_path):
    profile = load_profile(EXAMPLES / "two-amplifier-ccd.toml")

    with pytest.raises(PlatError, match="do not fit a frame of 8x6"):
        read_one(write_fits(tmp_path / "a.fits"), profile)


def test_fixed_facts_overrule_the_header_and_ignored_cards_say_nothing(tmp_path):
    profile = profile_of(tmp_path, 'ignore = "ccd-temp"\n[fixed]\ne_per_adu = 1.19\ncfa = "gbrg"')
    path = write_fits(tmp_path / "a.fits", cards={"EGAIN": 0.78, "CCD-TEMP": 25})

    info = read_one(path, profile).info

    assert (info.e_per_adu, info.cfa, info.temperature_c) == (1.19, "GBRG", None)


def test_a_profile_saved_by_notepad_is_read(tmp_path):
    profile = profile_of(tmp_path, "\ufeff[tolerances]\r\ntemperature_c = 3\r\n")

    assert profile.tolerances.temperature_c == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# note\n\n[fixd]\ncfa = 'RGGB'", "line 3: unknown key `fixd`. Did you mean `fixed`"),
        ("[fixed]\nfilter = 'L'\ne_per_adus = 1", "line 3: .*`fixed.e_per_adus`.*`e_per_adu`"),
        ("[tolerances]\ntemperature = 2", "line 2: .*`tolerances.temperature`.*`temperature_c`"),
        ("[tolerances]\nexposure_s = 1\ntemperature_c = -2", "line 3: `tolerances.temperature_c`"),
        ("[keywords]\ntemprature = 'T1'", "line 2: .*`keywords.temprature`.*`temperature`"),
        ("[fixed]\r\n\r\ncfa = 'RGB'\r\n", "line 3: `fixed.cfa`: .*RGGB"),
        ("[fixed]\nkind = 'drak'", "line 2: `fixed.kind`: .*'dark'"),
        ("[fixed]\ne_per_adu = true", "line 2: `fixed.e_per_adu`: .*number"),
        ("[fixed]\ne_per_adu = 1,2", r"line 2.*Mend `e_per_adu = 1,2`"),
        ("[[amplifiers]]\ndata = '[1:4,1:6]'\n[[amplifiers]]\ndata = '5:8'", "line 4: .*x1:x2"),
        ("[[amplifiers]]\ndate = '[1:4,1:6]'", "line 2: .*`amplifiers.date`.*`data`"),
        ("[keywords]\ndate = 'UTDATE, UTC'", "line 2: `keywords.date`: .*not a FITS keyword"),
        ("format = 2", "line 1: `format`"),
    ],
)
def test_a_typo_is_named_with_its_key_and_line(tmp_path, text, message):
    with pytest.raises(UsageError, match=rf"camera\.toml.*{message}"):
        profile_of(tmp_path, text)
