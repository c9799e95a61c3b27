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


def demosaiced(image):
    red = colour_indices(BAYER, SHAPE) == colour_indices(BAYER, SHAPE)[0, 0]
    return ndimage.convolve(image * red, np.outer([1, 2, 1], [1, 2, 1]) / 4, mode="mirror")


def doubled(image):
    return image[: SHAPE[0] // 2, : SHAPE[1] // 2].repeat(2, 0).repeat(2, 1)


def turned(image):
    return ndimage.rotate(image, 0.5, reshape=False, order=1, mode="reflect")


def false_stars(noisy, truth, sigma):
    error = (denoise(BASE, noise_of(noisy)) - truth) / sigma
    peaks = (error == ndimage.maximum_filter(error, 5)) & (error > 1)
    return np.count_nonzero(peaks & (ndimage.maximum_filter(truth, 7) < np.median(truth) + 3))


@pytest.mark.parametrize("resampled", [demosaiced, doubled, turned])
@pytest.mark.parametrize("stale_pattern", [None, BAYER])
def test_interpolated_pixels_get_a_true_error_and_no_new_stars(resampled, stale_pattern):
    truth, noise = resampled(TRUTH + 500), resampled(NOISE)
    image = noise_of(truth + noise, cfa=stale_pattern)
    assert image.correlation and not image.cfa
    assert np.std(noise / image.floor_adu2**0.5) == pytest.approx(1, abs=0.08)
    assert false_stars(truth + noise, truth, noise.std()) <= 2


def test_a_shallow_strip_of_a_stack_gets_no_band_of_stars():
    depth = np.where(np.arange(SHAPE[0]) > 200, 2.5, 1.0)[:, None]
    assert false_stars(TRUTH + NOISE * depth, TRUTH, 10 * depth) <= 1


@pytest.mark.parametrize("resampled", [np.asarray, turned])
def test_a_thin_border_of_zeros_leaves_the_sky_beside_it_clean(resampled):
    truth, pixels = resampled(TRUTH + 500), resampled(TRUTH + 500 + NOISE)
    pixels[:3], pixels[:, -1] = 0, 0
    image = noise_of(pixels)
    denoised = denoise(BASE, image)
    assert (image.unusable == (pixels == 0)).all() and not denoised[pixels == 0].any()
    assert np.median(np.abs(denoised - truth)[3:8]) < 2


@pytest.mark.parametrize("fwhm_px", [1.6, 2.5])
def test_a_crowd_of_stars_does_not_pass_for_noise(fwhm_px):
    rng, count = np.random.default_rng(0), 8000
    peaks = np.minimum(30 / rng.random(count), 1e5)
    truth = 200 + draw_stars(SHAPE, rng.uniform(0, SHAPE, (count, 2)), peaks, Psf(fwhm_px, 8))
    pixels = rng.poisson(truth)
    measured, stated = noise_of(pixels), noise_of(pixels, truth)
    assert np.mean((denoise(BASE, measured) - truth) ** 2 / truth) < 1
    assert sigma_ratio(measured, truth) < 1.3 and "hide its noise" in measured.notices[0]
    np.testing.assert_allclose(stated.floor_adu2, truth, rtol=1e-4)


def test_unresolved_stars_are_not_taken_for_correlated_noise():
    rng = np.random.default_rng(0)
    truth = 100 + ndimage.gaussian_filter(300.0 * rng.poisson(3, SHAPE), 1.2)
    image = noise_of(rng.poisson(truth))
    assert sigma_ratio(image, truth) == pytest.approx(1, abs=0.1)
    assert np.mean((denoise(BASE, image) - truth) ** 2 / truth) < 0.6


def test_resampled_noise_is_found_under_a_nebula_that_fills_the_frame():
    clouds = sum(
        side * ndimage.gaussian_filter(np.random.default_rng(side).normal(size=SHAPE), side)
        for side in (2, 4, 8)
    )
    noise = ndimage.uniform_filter(np.random.default_rng(0).normal(0, 10, SHAPE), 2)
    assert sigma_ratio(noise_of(500 + 12 * clouds + noise), 25) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("counts", [0.05, 1.0])
@pytest.mark.parametrize("with_variance", [False, True])
def test_a_few_counts_keep_their_zeros_and_their_sum(counts, with_variance):
    pixels = np.random.default_rng(0).poisson(counts + TRUTH.clip(0) / 3000)
    image = noise_of(pixels, pixels.astype(float) if with_variance else None)
    assert not image.unusable.any()
    assert sigma_ratio(image, counts) == pytest.approx(1, abs=0.2)
    assert denoise(BASE, image).sum() == pytest.approx(pixels.sum(), rel=0.1)


def test_a_narrow_strip_gets_its_own_error_and_a_galaxy_is_no_strip():
    rng, (y, x) = np.random.default_rng(0), np.indices((400, 400))
    truth = 100 + 5000 * (np.hypot(y - 200, x - 250) < 40)
    variance = truth * np.where(abs(x - 100) < 5, 6, 1)
    ratio = noise_of(truth + rng.normal(size=truth.shape) * variance**0.5).floor_adu2 / variance
    assert np.median(ratio[:, 98:103]) == pytest.approx(1, abs=0.3)
    assert np.median(ratio[:100, 230:270]) == pytest.approx(1, abs=0.1)


def test_a_variance_plane_that_the_sky_contradicts_is_rescaled_with_a_notice():
    image = noise_of(TRUTH + NOISE, VARIANCE / 3)
    assert sigma_ratio(image, VARIANCE) == pytest.approx(1, abs=0.03)
    assert "times the stated variance" in image.notices[0]


def test_a_mosaic_is_recognised_without_its_pattern():
    scale = np.array([0.5, 1.0, 0.7])[colour_indices(BAYER, SHAPE)]
    truth = (TRUTH + 1000) * scale
    assert "mosaic" in noise_of(truth + NOISE).notices[0]
    assert gain_db(truth + NOISE, truth) > gain_db(truth + NOISE, truth, cfa=BAYER) - 1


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
    assert (image.unusable == (np.isnan(pixels) | (pixels == 0))).all()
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


@pytest.mark.parametrize("seed", range(40))
def test_whatever_was_done_to_an_image_the_correction_stays_within_its_noise(seed):
    rng = np.random.default_rng(seed)
    steps = [demosaiced, doubled, turned, np.round, np.arcsinh, lambda image: image.clip(0, 30)]
    steps += [lambda image: ndimage.gaussian_filter(image, 2), lambda image: image * (image > 5)]
    pixels = TRUTH + NOISE * rng.choice([0.03, 1])
    for step in rng.choice(steps, 2):
        pixels = step(pixels)
    pixels = pixels[: rng.integers(2, 257), : rng.integers(2, 257)]

    image = noise_of(pixels, cfa=rng.choice([None, None, BAYER]))
    removed = pixels - denoise(BASE, image)

    assert np.isfinite(image.floor_adu2).all() and (image.floor_adu2 > 0).all()
    assert removed.std() <= 1.5 * pixels.std() + 1e-3
