import os
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from PIL import Image

import plat
from observatory import PLAT, run_plat
from plat.workflows.export import export_maps
from plat.workflows.ingest.quarantine import overrule
from plat.workflows.training.residuals import dark_residuals


def test_a_mixed_folder_gives_each_dark_once_and_names_the_broken_file(observatory):
    site = observatory()
    darks = site.darks(5)
    folder = darks[0].parent
    shutil.copy(darks[0], folder / "again.FIT")
    site.light(name="dark/m31.fits")
    (folder / "log.txt").write_text("cloudy")
    (folder / "._0001.fits").write_bytes(b"\0\5\26\7")
    whole = darks[4].read_bytes()
    darks[4].write_bytes(whole[:9000])

    first = plat.ingest(site.workspace, folder, "cam")
    darks[4].write_bytes(whole)
    second = plat.ingest(site.workspace, folder, "cam")

    assert (len(first.stored), first.duplicates, first.lights, first.ignored) == (4, 1, 1, 2)
    assert [str(darks[4]) in error for error in first.errors] == [True]
    assert (len(second.stored), second.errors) == (1, [])
    assert [len(epoch.darks) for epoch in site.library.epochs] == [5]


def test_ingesting_again_changes_nothing(observatory):
    site = observatory()
    darks = site.darks()
    site.ingest(darks)
    before = site.library

    again = site.ingest(darks)

    assert (again.releases, again.duplicates, site.library) == ([], 6, before)


def leak(site):
    return {"pixels": site.expose(np.linspace(0, 60, 128))}


def glare(site):
    return {"pixels": site.expose(100)}


def warm(site):
    return {"pixels": site.expose(0, 60, 2)}


def reading(site):
    return {"pixels": site.expose(0, 60, 2), "temperature_c": 2.0, "set_point_c": -10.0}


def starry(site):
    y, x = np.mgrid[:96, :128] % 20 - 10
    return {"pixels": site.expose(500 * np.exp(-(y**2 + x**2) / 4))}


def master(site):
    return {"pixels": site.expose(), "combined_count": 20}


def unmarked_master(site):
    return {"pixels": np.mean([site.expose() for _ in range(16)], axis=0, dtype=np.float32)}


def stranger(site):
    return {"pixels": replace(site.camera, seed=99).dark(60, -10, 0, site.rng)}


def other_mode(site):
    return {"pixels": replace(site.camera, read_noise_e=14).dark(60, -10, 0, site.rng)}


@pytest.mark.parametrize("later", [False, True])
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (leak, "light leak"),
        (glare, "light leak"),
        (warm, "cooler failure"),
        (reading, "cooler failure"),
        (starry, "stars"),
        (master, "master"),
        (unmarked_master, "master"),
        (stranger, "another camera"),
        (other_mode, "two populations"),
    ],
)
def test_a_faulty_dark_is_quarantined_with_its_reason(observatory, fault, reason, later):
    site = observatory()
    darks, faulty = site.darks(7), site.save(kind="dark", **fault(site))
    if later:
        site.ingest(darks)

    (frame,) = site.ingest(darks, [faulty]).quarantined

    assert frame.source == str(faulty)
    assert reason in frame.quarantine
    assert [len(epoch.darks) for epoch in site.library.epochs] == [7]


@pytest.mark.parametrize("fault", [stranger, starry])
def test_a_whole_night_that_is_not_this_camera_s_darks_is_quarantined(observatory, fault):
    site = observatory()

    def night(day, count):
        return [site.save(kind="dark", day=day, **fault(site)) for _ in range(count)]

    minority, majority = site.ingest(site.darks(8), night(5, 4)), site.ingest(night(9, 12))

    assert (len(minority.quarantined), len(majority.quarantined), majority.releases) == (4, 12, [])


def test_flats_saturated_in_one_part_and_darks_clipped_at_zero_are_reported(observatory):
    site = observatory(vignetting=0.6, bias_adu=0.0)

    result = site.ingest(site.darks(), site.flats(2, level_adu=68_000))

    assert ["saturated in" in frame.quarantine for frame in result.quarantined] == [True, True]
    assert "clipped at zero" in result.notices[0]


def test_the_user_s_verdict_outlasts_later_ingests(observatory):
    site = observatory()
    darks, faulty = site.darks(), site.save(kind="dark", **leak(site))
    site.ingest(darks, [faulty])
    faulty.unlink()

    overrule(site.workspace, "cam", admit=[faulty.name], exclude=[str(darks[0])])
    site.ingest(site.darks(1))

    assert [f.source for f in site.library.frames if f.quarantine] == [str(darks[0])]
    assert [len(epoch.darks) for epoch in site.library.epochs] == [7]


def test_another_size_is_a_separate_setting(observatory):
    site = observatory()
    site.ingest(site.darks(3), [site.save(site.expose()[:90, :120], "dark") for _ in range(3)])

    assert {epoch.setting.readout.shape for epoch in site.library.epochs} == {(96, 128), (90, 120)}


def test_a_large_epoch_grows_without_its_early_darks_being_stacked_again(observatory):
    site, whole = observatory(shape=(32, 48)), observatory("whole", shape=(32, 48))
    first, more = site.darks(60), site.darks(5, day=1)
    site.ingest(first)
    whole.ingest(first, more)
    middle = site.library.epochs[0].darks[20]
    shutil.rmtree(site.workspace.store.frame(middle).location)

    site.ingest(more)

    assert site.library.epochs == whole.library.epochs


def test_headerless_pictures_need_their_kind_and_exposure(observatory, tmp_path):
    site, folder = observatory(), tmp_path / "pictures"
    folder.mkdir()
    for number in range(3):
        Image.fromarray(site.expose()).save(folder / f"{number}.png")

    def errors(**supplied):
        return plat.ingest(site.workspace, folder, "cam", **supplied).errors

    assert "--kind" in errors()[0]
    assert "--exposure" in errors(kind="dark")[0]
    assert errors(kind="dark", exposure_s=6) == errors(kind="dark", exposure_s=60) == []
    assert [epoch.setting.exposure_s for epoch in site.library.epochs] == [60]
    assert site.workspace.registry.releases("cam")[-1].setting.startswith("60 s")


@pytest.mark.parametrize("name", ["../up", "a/b", "", "a..b", "-x", "a\n"])
def test_a_camera_id_cannot_leave_the_workspace(workspace, tmp_path, name):
    with pytest.raises(plat.UsageError, match="not a valid camera id"):
        plat.ingest(workspace, tmp_path, name)


def test_training_residuals_never_see_their_own_dark(observatory):
    site = observatory(bias_pattern_adu=20.0)
    site.ingest(site.darks(6))

    found = dark_residuals(site.workspace, "cam", site.library.epochs[0])

    true_variance = site.camera.dark_variance_adu2(60, -10, 0)
    for part, others in (found.train, 3), (found.held_out, 4):
        ratio = np.mean(part.residual_adu**2 / true_variance)
        assert ratio == pytest.approx(1 + 1 / others, rel=0.05)
        assert np.mean(part.residual_adu**2 / part.floor_adu2) == pytest.approx(1, abs=0.08)


def test_a_corpus_holds_each_image_once(workspace, tmp_path):
    image = np.random.default_rng(0).random((40, 50), np.float32)
    for name in "ab":
        fits.writeto(tmp_path / f"{name}.fits", image)

    result = plat.ingest_corpus(workspace, tmp_path / "*.fits", "sky")

    assert (result.total, result.errors) == (1, [])
    assert (workspace.store.corpus("sky")[0][:] == image).all()


def test_exported_maps_are_what_calibration_uses(observatory, tmp_path):
    site = observatory()
    (release,) = site.ingest(site.darks()).releases
    light = site.light()

    export_maps(site.workspace, "cam", tmp_path / "maps")

    planes = site.calibrated(light)
    maps = {
        n: fits.getdata(tmp_path / f"maps/{release.id}-{n}.fits") for n in ("master", "bad-pixels")
    }
    assert (fits.getdata(light) - maps["master"] == planes["SCI"]).all()
    assert (maps["bad-pixels"] == planes["DQ"]).all()


def test_an_exported_flat_is_the_way_up_of_the_master(observatory, tmp_path):
    site = observatory(cfa="RGGB")
    turned = {"row_order": "bottom-up", "cfa": "GBRG"}
    response = np.linspace(0.6, 1.4, 96)[:, None]
    flats = [
        site.save(site.expose(2e4 * response, 0.0)[::-1], "flat", 0.0, **turned) for _ in range(3)
    ]
    site.ingest(*(site.darks(exposure_s=s, row_order="top-down") for s in (0.0, 60.0)), flats)

    *_, path = export_maps(site.workspace, "cam", tmp_path / "maps")

    flat, header = fits.getdata(path, header=True)
    assert (header["ROWORDER"], header["BAYERPAT"]) == ("TOP-DOWN", "RGGB")
    assert flat[-10:].mean() > 1.5 * flat[:10].mean()


def test_the_shell_completes_cameras_and_choices(observatory):
    site = observatory()
    site.ingest(site.darks())

    def offered(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(len(line.split()) - 1)}
        asked = words | {"_PLAT_COMPLETE": "complete_bash", "PLAT_WORKSPACE": site.workspace.path}
        return subprocess.check_output(PLAT, env=os.environ | asked, text=True).split()

    assert offered("plat denoise --camera c") == ["cam"]
    assert offered("plat denoise --method m") == ["mlp", "mrf"]
    assert offered("plat denoise --planes SCI,E") == ["SCI,ERR", "SCI,ERR,DQ"]
    assert offered("plat evaluate --method m") == ["mean", "master", "mrf", "mlp"]
    assert offered("plat study c") == ["calibration", "corpora", "comparison"]


@pytest.mark.parametrize(("share", "notices"), [(1.0, 0), (0.5, 1)])
def test_ingest_says_when_it_overrules_the_stated_gain(observatory, share, notices):
    site = observatory(shape=(200, 256))

    result = site.ingest(site.darks(10, e_per_adu=share * site.camera.e_per_adu))

    assert sum("stated gain" in notice for notice in result.notices) == notices


def test_expected_faults_give_a_short_message_and_no_output(observatory):
    site = observatory()
    site.ingest(site.darks())
    broken, unmatched = site.light(), site.light(exposure_s=300)
    broken.write_bytes(broken.read_bytes()[:5000])

    def denoise(path, camera):
        arguments = "denoise", path, "--camera", camera, "--out", site.out
        done = run_plat(*arguments, workspace=site.workspace)
        assert 1 <= len(done.stderr.splitlines()) <= 2
        assert not site.out.exists()
        return done.returncode, done.stderr

    for path, camera, status, remedy in [
        (broken, "cam", 1, "Copy it again"),
        (unmatched, "cam", 1, "Ingest darks of 300 s"),
        (unmatched, "other", 2, "plat ingest DARKS --camera other"),
    ]:
        code, message = denoise(path, camera)
        assert code == status
        assert remedy in message
