import json
import subprocess
import sys

import numpy as np
from typer.testing import CliRunner

from formats.samples import counts, cut, write_fits
from plat.cli import app

DARK = {"IMAGETYP": "Dark Frame", "EXPTIME": 60, "CCD-TEMP": 0, "EGAIN": 1.0, "BAYERPAT": "RGGB"}
DARK |= {"DATE-OBS": "2024-03-09T23:30:15+02:00", "ROWORDER": "BOTTOM-UP"}
CONTRACT = ["kind", "images", "shape", "exposure_s", "temperature_c", "e_per_adu", "cfa"]
CONTRACT += ["observed_at", "error"]


def inspect(*arguments):
    return CliRunner().invoke(app, ["inspect", *map(str, arguments)], catch_exceptions=False)


def test_json_holds_every_file_and_a_bad_one_makes_the_status_one(tmp_path):
    write_fits(tmp_path / "a.fits", counts(2, 6, 8), DARK)
    write_fits(tmp_path / "b.fits")
    cut(write_fits(tmp_path / "c.fits", counts(200, 200), DARK))

    result = inspect(tmp_path, "--json")

    stated, bare, broken = ([file[key] for key in CONTRACT] for file in json.loads(result.stdout))
    assert stated == ["dark", 2, [6, 8], 60, 0, 1, "GBRG", "2024-03-09T21:30:15+00:00", None]
    assert bare == ["unknown", 1, [6, 8], *[None] * 6]
    assert "c.fits: the file is cut short" in broken[-1]
    assert result.exit_code == 1


def test_padded_counts_are_noticed(tmp_path):
    path = write_fits(tmp_path / "a.fits", counts(40, 40) * np.uint16(16), DARK)

    (facts,) = json.loads(inspect(path, "--json").stdout)

    assert (facts["step_adu"], facts["e_per_adu"], facts["white_level_adu"]) == (16, 1 / 16, 65520)


def test_what_is_ambiguous_is_named_with_the_option_that_settles_it(tmp_path):
    write_fits(tmp_path / "a.fits", cards={"DATE-OBS": "01/02/2024"})
    (tmp_path / "night.log").write_text("clouds")

    result = inspect(tmp_path)

    assert result.exit_code == 0
    assert "8x6" in result.stdout
    for remark in ("--kind", "'01/02/2024' is no certain date: give --date", "night.log"):
        assert remark in result.stderr


def test_a_cameras_profile_applies(tmp_path):
    (tmp_path / "cameras").mkdir()
    (tmp_path / "cameras" / "st10.toml").write_text("[fixed]\ne_per_adu = 1.19")
    path = write_fits(tmp_path / "a.fits", cards=DARK)

    result = inspect(path, "--json", "--camera", "st10", "--workspace", tmp_path)

    assert json.loads(result.stdout)[0]["e_per_adu"] == 1.19


def test_a_plain_file_waits_for_no_heavy_library_and_nothing_is_written(tmp_path):
    path = write_fits(tmp_path / "a.fits")
    command = [sys.executable, "-X", "importtime", "-m", "plat", "inspect", path]

    log = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path).stderr

    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert imported.isdisjoint({"astropy", "scipy", "zarr", "torch", "mlflow", "dask", "rawpy"})
    assert list(tmp_path.iterdir()) == [path]
