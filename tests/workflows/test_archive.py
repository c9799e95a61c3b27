import json
import os
import shutil
import sys
from pathlib import Path, PurePath

import numpy as np
import pytest
from astropy.io import fits
from astropy.nddata import CCDData
from hypothesis import given
from hypothesis import strategies as st

import plat
from observatory import run_plat
from plat.formats.discover import InputFile
from plat.workflows.archive.manifest import outputs_of
from plat.workflows.archive.names import output_names
from plat.workflows.models.edit import revoke


@pytest.fixture
def site(observatory):
    site = observatory()
    site.ingest(site.darks())
    return site


def statuses(outcomes):
    return [str(outcome.status) for outcome in outcomes]


def test_denoised_file_has_the_planes_and_provenance_of_the_contract(site):
    light = site.light()
    fits.setval(light, "OBJECT", value="M 31")

    planes = site.calibrated(light, method="mlp")

    header, (release,) = planes["header"], site.workspace.registry.releases("cam")
    assert set(planes) == {"PRIMARY", "SCI", "ERR", "DQ", "header"}
    assert (header["PLATREL"], header["PLATCAL"]) == (release.id, release.calibration)
    assert (header["OBJECT"], header["CALSTAT"], header["BITPIX"]) == ("M 31", "BD", -32)
    assert "PLATSRC" in header and "BZERO" not in header
    assert (planes["PRIMARY"] - 200).std() < 0.3 * (planes["SCI"] - 200).std()
    assert (planes["SCI"] == site.calibrated(light)["SCI"]).all()


def test_strength_planes_and_compression(site):
    light = site.light()
    full = site.calibrated(light, method="mlp")

    half = site.calibrated(light, method="mlp", strength=0.5, planes=())
    packed = site.calibrated(light, method="mlp", compress=True)

    assert set(half) == {"PRIMARY", "SCI", "header"}  # `calibrated` also calls the primary SCI
    np.testing.assert_allclose(half["PRIMARY"], (full["PRIMARY"] + full["SCI"]) / 2, rtol=1e-6)
    assert (packed["COMPRESSED_IMAGE"] == full["PRIMARY"]).all() and (
        packed["ERR"] == full["ERR"]
    ).all()


def test_a_rerun_redoes_only_what_changed(site):
    lights = [site.light() for _ in range(4)]
    folder = lights[0].parent
    assert statuses(site.run(folder)) == ["written"] * 4

    site.light(name=f"light/{lights[0].name}")
    (site.out / lights[1].name).unlink()
    os.truncate(site.out / lights[2].name, 2880 * 5)
    assert statuses(site.run(folder)) == ["written"] * 3 + ["unchanged"]

    (site.out / "plat-manifest.json").unlink()
    site.ingest(site.darks(3, 300))
    assert statuses(site.run(folder)) == ["unchanged"] * 4
    assert statuses(site.run(folder, planes=("DQ",))) == ["written"] * 4

    site.ingest(site.darks(3))
    assert statuses(site.run(folder, planes=("DQ",))) == ["written"] * 4


def test_bad_files_stop_no_others_and_the_manifest_tells_of_each(site):
    good, broken, _ = site.light(), site.light(), site.light(exposure_s=7)
    broken.write_bytes(broken.read_bytes()[:4000])

    done = run_plat("calibrate", site.folder, "-c", "cam", "-o", site.out, workspace=site.workspace)

    files = json.loads((site.out / "plat-manifest.json").read_text())["files"]
    assert done.returncode == 1
    assert [entry["status"] for entry in files.values()] == [
        *["left out"] * 6,
        *["written", "failed", "failed"],
    ]
    assert list(site.out.rglob("*.fits")) == [site.out / "light" / good.name]
    assert statuses(site.run(site.folder)).count("unchanged") == 1


def test_a_folder_of_darks_alone_is_calibrated(site):
    folder = site.darks(1, name="held-out/dark.fits")[0].parent

    assert statuses(site.run(folder)) == ["written"]


def test_a_dry_run_names_the_release_and_writes_nothing(site):
    (outcome,) = site.run(site.light(day=3), dry_run=True)

    assert outcome.releases == (site.workspace.registry.releases("cam")[0].id,)
    assert outcome.message == "6 darks of 60 s at -10 C, 3 days away"
    assert not site.out.exists()


def test_no_input_and_no_other_input_s_output_is_overwritten(site):
    first, second = site.light(name="a/x.fits"), site.light(name="b/x.fits")
    before = first.read_bytes()

    def message(path, out):
        return plat.calibrate(site.workspace, path, "cam", out)[0].message

    assert "overwrite the input" in message(first, first.parent)
    assert "not plat's output" in message(second, first.parent)
    site.run(first)
    assert "another input" in message(second, site.out)
    assert first.read_bytes() == before
    assert [o.output for o in site.run([first.parent, second.parent])] == ["a/x.fits", "b/x.fits"]


NAMES = st.sampled_from(
    ["x.fit", "x.fits", "X.FITS", "x.fits.gz", "x.fit.fits", "x.cr2", "a/x.fit"]
)


@given(st.sets(st.tuples(st.sampled_from(["/a", "/b", "/b/c"]), NAMES), min_size=1))
def test_no_two_inputs_share_an_output(places):
    files = [InputFile(Path(base, name), PurePath(name)) for base, name in sorted(places)]

    names = output_names(files)

    assert len({str(name).lower() for name in names}) == len(files)
    assert all(name.suffix == ".fits" and not name.is_absolute() for name in names)


def test_each_extension_gets_its_own_chip_s_darks(observatory):
    site, other = observatory(), observatory("other", seed=5)

    def save(name, kind, sky):
        cards = fits.Header({"IMAGETYP": kind, "EXPTIME": 60})
        chips = [fits.ImageHDU(each.expose(sky), name=each.name) for each in (site, other)]
        fits.HDUList([fits.PrimaryHDU(header=cards), *chips]).writeto(site.folder / name)
        return site.folder / name

    site.folder.mkdir()
    releases = site.ingest([save(f"{number}.fits", "dark", 0) for number in range(4)]).releases
    site.run(save("light.fits", "light", 100))

    with fits.open(site.out / "light.fits") as hdus:
        assert all(
            np.abs((hdus["SCI", n].data - 100) / hdus["ERR", n].data).max() < 6 for n in (1, 2)
        )
    assert [outputs_of(site.workspace, r.id) for r in releases] == [[site.out / "light.fits"]] * 2


def test_after_a_revocation_a_rerun_redoes_just_the_affected_outputs(site):
    (late,) = site.ingest(site.darks(day=400)).releases
    lights = site.light(day=5), site.light(day=390)
    site.run(lights)
    (site.out / "plat-manifest.json").unlink()

    affected = outputs_of(site.workspace, late.id)
    revoke(site.workspace, late.id)
    outcomes = site.run(lights)

    assert affected == [site.out / lights[1].name]
    assert statuses(outcomes) == ["unchanged", "written"]
    assert outputs_of(site.workspace, late.id) == []
    revoke(site.workspace, outcomes[0].releases[0])
    assert "revoked" in site.refusal(site.light())


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8_is_a_name_like_any_other(site):
    name = os.fsdecode(b"\xe9t\xe9 1.2.fit")
    site.ingest(site.darks(1, name=f"more/{name}"))
    light = site.light(name=f"light/{name}")

    arguments = "calibrate", light, "-c", "cam", "-o", site.out, "--json"
    (entry,) = json.loads(run_plat(*arguments, workspace=site.workspace).stdout)

    assert (site.out / entry["output"]).exists()
    assert statuses(site.run(light)) == ["unchanged"]


def test_a_moved_workspace_works(site, tmp_path):
    light = site.light()
    expected = site.calibrated(light)["SCI"]

    site.workspace = plat.Workspace(shutil.move(site.workspace.path, tmp_path / "moved"))
    shutil.rmtree(site.out)

    assert (site.calibrated(light)["SCI"] == expected).all()
    assert len(site.ingest(site.darks(2)).releases) == 1


def test_calibrated_frames_need_no_darks(workspace, tmp_path):
    image = np.random.default_rng(0).normal(0, 0.02, (128, 128)).astype(np.float32)
    image[5, 5] = np.nan
    fits.writeto(tmp_path / "survey.fits", image)

    plat.denoise(workspace, tmp_path / "survey.fits", None, tmp_path / "out")

    with fits.open(tmp_path / "out/survey.fits") as hdus:
        assert (hdus["SCI"].data[6:] == image[6:]).all()
        assert np.argwhere(hdus["DQ"].data).tolist() == [[5, 5]]
        assert np.median(hdus["ERR"].data) == pytest.approx(0.02, rel=0.05)
        assert hdus[0].data.std() < 0.007


@pytest.mark.parametrize(
    ("name", "cards", "good", "bad"),
    [("MASK", {}, 0, 1), ("DQ", {}, 0, 256), ("MASK", {"MP_BAD": 0, "MP_SAT": 1}, 32, 34)],
)
def test_a_calibrated_frame_s_mask_reaches_dq(workspace, tmp_path, name, cards, good, bad):
    image = np.random.default_rng(0).normal(0, 1, (64, 64)).astype(np.float32)
    mask = np.where(image > 2, bad, good).astype(np.int16)
    planes = [fits.PrimaryHDU(image), fits.ImageHDU(mask, fits.Header(cards), name)]
    fits.HDUList(planes).writeto(tmp_path / "survey.fits")

    plat.denoise(workspace, tmp_path / "survey.fits", None, tmp_path / "out")

    assert (fits.getdata(tmp_path / "out/survey.fits", "DQ") == 32 * (image > 2)).all()


def test_ccddata_with_a_history_can_be_written(site, tmp_path):
    ccd = CCDData.read(site.light(), unit="adu")
    ccd.meta.extend([("HISTORY", "one"), ("HISTORY", "two"), ("HIERARCH FOCUS POSITION", 1.5)])

    plat.load(site.workspace, "cam").calibrate(ccd).to_ccddata().write(tmp_path / "ccd.fits")

    header = fits.getheader(tmp_path / "ccd.fits")
    assert (list(header["HISTORY"]), header["FOCUS POSITION"]) == (["one", "two"], 1.5)
    assert "PLATREL" in header and "PLATREL" not in ccd.meta


def test_plat_s_own_output_keeps_its_error_and_flags_when_denoised_later(site, tmp_path):
    first = site.calibrated(light := site.light(sky=np.linspace(50, 70_000, 128)))

    plat.denoise(site.workspace, site.out / light.name, None, tmp_path / "later")

    with fits.open(tmp_path / "later" / light.name) as hdus:
        assert (hdus["DQ"].data == first["DQ"]).all()
        np.testing.assert_allclose(hdus["ERR"].data, first["ERR"], rtol=1e-5)


def test_arrays_and_ccddata_get_what_files_get(site):
    light = site.light()
    expected, model = site.calibrated(light, method="mlp"), plat.load(site.workspace, "cam")

    from_array = model.denoise(fits.getdata(light), exposure_s=60, temperature_c=-10)
    ccd = model.calibrate(CCDData.read(light, unit="adu")).to_ccddata()

    assert (from_array.denoised == expected["PRIMARY"]).all()
    assert (ccd.data == expected["SCI"]).all() and (ccd.uncertainty.array == expected["ERR"]).all()
    assert ccd.meta["PLATREL"] == expected["header"]["PLATREL"]
    with pytest.raises(plat.PlatError, match="2-D"):
        model.calibrate(np.zeros((2, 96, 128)))
