import inspect

import numpy as np
import pytest
from astropy.nddata import CCDData, StdDevUncertainty

import plat
from plat.workflows.frames import pipeline


@pytest.mark.parametrize(
    "call",
    [
        lambda _: plat.load("cam"),
        lambda workspace: plat.ingest(workspace, "darks", None),
        lambda workspace: plat.ingest(workspace, "darks", "cam", kind="darkish"),
        lambda workspace: plat.denoise(workspace, "lights", None, None),
        lambda workspace: plat.load(workspace).denoise(np.ones((8, 8)), variance=-1),
        lambda workspace: plat.load(workspace).denoise(np.ones((8, 8)), variance=np.ones((4, 4))),
    ],
)
def test_a_wrong_argument_is_a_usage_error(workspace, call):
    with pytest.raises(plat.UsageError):
        call(workspace)


def test_notebooks_can_show_each_public_signature():
    public = [getattr(plat, name) for name in plat.__all__]
    methods = [*vars(plat.Image).values(), *vars(plat.Model).values()]
    for function in filter(inspect.isfunction, public + methods):
        if not function.__name__.startswith("_"):
            assert inspect.signature(function).return_annotation is not inspect.Signature.empty


def test_a_variance_may_be_one_number(workspace):
    model, pixels = plat.load(workspace), np.random.default_rng(0).normal(0, 30, (64, 64))
    by_number, by_plane = (model.denoise(pixels, variance=v) for v in (900, pixels * 0 + 900))
    np.testing.assert_allclose(by_number.err, 30, rtol=1e-5)
    np.testing.assert_allclose(by_number.denoised, by_plane.denoised, atol=0.5)


@pytest.mark.parametrize("planes", ["sci, err", ["ERR", "SCI"]])
def test_planes_are_text_or_a_list(observatory, planes):
    site = observatory()
    site.ingest(site.darks())
    written = site.calibrated(site.light(), method="mlp", planes=planes)
    assert "ERR" in written and "DQ" not in written


def test_a_large_frames_maps_are_dropped_and_read_again(observatory, monkeypatch):
    site = observatory()
    site.ingest(site.darks(), site.darks(exposure_s=0.0), site.flats())
    model, light = plat.load(site.workspace, "cam"), site.expose(200.0)
    usual = model.denoise(light, exposure_s=60, temperature_c=-10)

    monkeypatch.setattr(pipeline, "LARGE_FRAME_PIXELS", 0)
    for _ in range(2):
        again = model.denoise(light, exposure_s=60, temperature_c=-10)
        np.testing.assert_array_equal(again.denoised, usual.denoised)
        np.testing.assert_array_equal(again.err, usual.err)


def test_an_empty_uncertainty_leaves_the_noise_to_be_measured(workspace):
    pixels = np.random.default_rng(0).normal(0, 30, (128, 128))
    ccd = CCDData(pixels, unit="adu", uncertainty=StdDevUncertainty(pixels * 0))
    assert np.median(plat.load(workspace).denoise(ccd).err) == pytest.approx(30, rel=0.1)
