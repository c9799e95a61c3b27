import numpy as np
import pytest
from scipy import ndimage

from plat.methods.blind import noise_of
from plat.methods.denoise import denoise
from plat.simulate.camera import BAYER, colour_indices
from plat.simulate.sky import scene
from plat.simulate.stars import Psf, draw_stars
from plat.store.weights import base_weights, decode

BASE = decode(base_weights())
SHAPE = 256, 256
TRUTH = 10 * scene(SHAPE, np.random.default_rng(0), psf=Psf(3.5))
VARIANCE = 100 + TRUTH / 2
NOISE = np.random.default_rng(1).normal(size=SHAPE) * VARIANCE**0.5


def gain_db(noisy, truth, variance=None, cfa=None):
    error = denoise(BASE, noise_of(noisy, variance, cfa)) - truth
    return 10 * np.log10(np.mean((noisy - truth) ** 2 / VARIANCE) / np.mean(error**2 / VARIANCE))


def sigma_ratio(image, variance):
    return np.median(image.floor_adu2 / variance) ** 0.5


@pytest.mark.parametrize("unit", [1e-22, 1.0, 1e6])
def test_noise_is_measured_in_any_units(unit):
    image = noise_of((TRUTH + NOISE + 500) * unit)
    assert image.correlation is None
    assert sigma_ratio(image, VARIANCE.astype(float) * unit**2) == pytest.approx(1, abs=0.03)


def test_measured_noise_denoises_as_well_as_a_variance_plane():
    stated = gain_db(TRUTH + NOISE, TRUTH, VARIANCE + NOISE / 2)
    assert stated > 12
    assert gain_db(TRUTH + NOISE, TRUTH) > stated - 0.3


def test_a_variance_plane_is_kept_and_its_photon_noise_recognised():
    image = noise_of(TRUTH + NOISE, VARIANCE + NOISE / 2)
    np.testing.assert_allclose(image.floor_adu2, VARIANCE + NOISE / 2, rtol=1e-4)
    assert image.plain.slope_adu * image.unit == pytest.approx(0.5, rel=0.01)


def test_relative_weights_are_scaled_to_the_noise():
    image = noise_of(TRUTH + NOISE, VARIANCE / 1000)
    assert sigma_ratio(image, VARIANCE) == pytest.approx(1, abs=0.03)


def test_the_shallow_side_of_a_stack_gets_its_own_noise():
    depth = np.where(np.arange(SHAPE[1]) < 96, 2.0, 1.0)
    ratio = noise_of(TRUTH + NOISE * depth).floor_adu2 / (VARIANCE * depth**2)
    for side in ratio[:, :64], ratio[:, 128:]:
        assert np.median(side) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("order", [1, 3])
def test_resampled_noise_does_not_pass_for_stars(order):
    truth, noise = (
        ndimage.shift(a, (0.5, 0.3), order=order, mode="reflect") for a in (TRUTH, NOISE)
    )
    image = noise_of(truth + noise)
    assert image.correlation is not None
    assert np.std(noise / image.floor_adu2**0.5) == pytest.approx(1, abs=0.05)
    assert gain_db(truth + noise, truth) > 10


def test_each_colour_of_a_mosaic_has_its_own_sky_and_noise():
    scale = np.array([0.5, 1.0, 2.0])[colour_indices(BAYER, SHAPE)]
    truth = (TRUTH + 1000) * scale
    image = noise_of(truth + NOISE * scale, cfa=BAYER)
    assert np.std(NOISE * scale / image.floor_adu2**0.5) == pytest.approx(1, abs=0.05)
    assert gain_db(truth + NOISE * scale, truth, cfa=BAYER) > 10


def test_lost_pixels_are_filled_and_an_empty_border_stays_empty():
    pixels = TRUTH + NOISE + 500
    pixels[:40], pixels[100:110, 100:110] = 0, np.nan
    image = noise_of(pixels)
    denoised = denoise(BASE, image)
    assert (image.unusable == np.isnan(pixels)).all()
    assert (denoised[:40] == 0).all() and np.isfinite(denoised).all()
    assert np.median(np.abs(denoised - TRUTH - 500)[40:43]) < 3


@pytest.mark.parametrize("cfa", [None, BAYER])
@pytest.mark.parametrize("shape", [(1, 1), (2, 40), (40, 40)])
@pytest.mark.parametrize("value", [0.0, 7.0, np.nan])
def test_an_image_without_noise_is_left_alone(shape, value, cfa):
    denoised = denoise(BASE, noise_of(np.full(shape, value), cfa=cfa))
    np.testing.assert_allclose(denoised, np.nan_to_num(value), atol=1e-3)


def test_bright_stars_on_a_small_mosaic_do_not_pass_for_noise():
    rng, shape = np.random.default_rng(0), (65, 83)
    truth = draw_stars(shape, rng.uniform(0, shape, (10, 2)), np.full(10, 3000.0), Psf(3.0, 8))
    variance = 25 + truth / 2
    pixels = truth + rng.normal(size=shape) * variance**0.5
    np.testing.assert_allclose(noise_of(pixels, variance, BAYER).floor_adu2, variance, rtol=1e-4)
    assert sigma_ratio(noise_of(pixels, cfa=BAYER), variance) < 1.6
