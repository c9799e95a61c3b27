from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from scipy import ndimage

from plat.methods import layers, windows
from plat.methods.denoise import denoise
from plat.methods.network import Network, NetworkConfig
from plat.methods.scoring import score
from plat.methods.seeing import frame_profile
from plat.methods.tiles import tiles
from plat.methods.trials import Trial
from plat.sensor.noise import NoisyImage
from plat.simulate.camera import BAYER, X_TRANS, SimulatedCamera, colour_indices
from plat.simulate.residuals import simulated_residuals
from plat.simulate.sky import scene
from plat.simulate.stars import Psf, draw_stars
from plat.store.weights import base_weights, decode

BASE = decode(base_weights())
CMOS = SimulatedCamera(
    e_per_adu=0.5, read_noise_e=2, dark_e_per_s=0.01, read_noise_spread=0.25,
    telegraph_fraction=0.02, telegraph_e=20, hot_fraction=0.01,
)  # fmt: skip


def darks_of(camera=None):
    return [simulated_residuals(camera or SimulatedCamera(), np.random.default_rng(0), count=2)]


def with_unit_noise(truth, cfa=None):
    pixels = (truth + np.random.default_rng(1).normal(size=truth.shape)).astype(np.float32)
    return NoisyImage(pixels, np.ones_like(pixels), 0.0, np.zeros(truth.shape, bool), cfa)


@pytest.fixture
def float32(monkeypatch):
    monkeypatch.setenv("PLAT_FLOAT32", "1")
    layers.compute_dtype.cache_clear()
    yield
    layers.compute_dtype.cache_clear()


@pytest.mark.parametrize("shape", [(1, 1), (100, 37), (64, 300)])
def test_tiles_write_every_pixel_once(shape):
    image, written = np.arange(np.prod(shape)).reshape(shape), np.zeros(shape, int)
    for tile in tiles(shape, 40, halo=5, grid=8):
        assert (image[tile.read][tile.keep] == image[tile.write]).all()
        assert tile.read[0].start % 8 == tile.read[1].start % 8 == 0
        written[tile.write] += 1
    assert (written == 1).all()


@pytest.mark.parametrize("cfa", [None, BAYER, X_TRANS])
def test_tiles_and_windows_leave_no_seams(float32, monkeypatch, cfa):
    image = with_unit_noise(scene((1190, 330), np.random.default_rng(0), "galaxies"), cfa)
    whole = denoise(BASE, image)

    tiled = denoise(BASE, image, tile_px=200)
    monkeypatch.setattr(windows, "WINDOW_PIXELS", 1)
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    in_windows = denoise(BASE, image)
    assert torch.get_num_threads() == 2
    torch.set_num_threads(threads)

    np.testing.assert_allclose(tiled, whole, atol=1e-3, rtol=1e-5)
    np.testing.assert_allclose(in_windows, whole, atol=1e-3, rtol=1e-5)


@pytest.mark.parametrize(
    "config",
    [
        NetworkConfig(2, 1, 1, 8, "relu"),
        NetworkConfig(8, 2, 3, 12, "gelu"),
        NetworkConfig(4, 3, 2, 8, "hardswish"),
        NetworkConfig(4, 1, 2, 8, "silu"),
    ],
    ids=repr,
)
def test_fused_windows_compute_what_training_does(float32, monkeypatch, config):
    network, pixels = Network(config), torch.randn(1, 320, 288)
    inputs = pixels, *torch.ones(3, *pixels.shape), torch.zeros(1, 9, 9)
    monkeypatch.setattr(windows, "WINDOW_PIXELS", 1)
    with torch.inference_mode():
        fused = network(*inputs)
    torch.testing.assert_close(fused, network(*inputs), atol=1e-4, rtol=0)


def test_result_follows_the_units_and_the_offset(float32):
    image = with_unit_noise(scene((96, 96), np.random.default_rng(0)))
    moved = replace(image, pixels=image.pixels * 1e-3 - 0.1, floor_adu2=image.floor_adu2 * 1e-6)
    np.testing.assert_allclose((denoise(BASE, moved) + 0.1) * 1e3, denoise(BASE, image), atol=0.01)


@pytest.mark.parametrize("cfa", [None, BAYER, X_TRANS])
@pytest.mark.parametrize("shape", [(1, 1), (3, 50), (33, 17)])
def test_any_shape_gives_finite_pixels_even_if_none_is_usable(shape, cfa):
    image = with_unit_noise(np.zeros(shape), cfa)
    for each in image, replace(image, unusable=~image.unusable):
        denoised = denoise(BASE, each)
        assert denoised.shape == shape and denoised.dtype == np.float32
        assert np.isfinite(denoised).all()


def test_unusable_pixels_are_filled_from_their_surroundings():
    image = with_unit_noise(np.full((64, 64), 50.0))
    image.unusable[:, 30] = image.unusable[10, 10] = True
    image.pixels[image.unusable] = -1e4
    assert np.abs(denoise(BASE, image) - 50).max() < 1


def test_base_network_removes_noise_and_keeps_fluxes():
    scores = score(partial(denoise, BASE), darks_of(), star_frames=16)

    stars = scores.photometry
    assert scores.mean_gain_db > 12
    assert stars.flux_by_snr[5] > 0.72
    for snr, bias in (10, 0.05), (20, 0.025), (100, 0.008):
        assert stars.flux_by_snr[snr] == pytest.approx(1, abs=bias)
    assert stars.extended_flux == pytest.approx(1, abs=0.1)
    assert stars.centroid_shift_px < 0.03
    assert stars.centroid_error_ratio < 1.03
    assert stars.width_ratio == pytest.approx(1, abs=0.02)
    assert stars.false_per_megapixel <= 1.25 * stars.false_per_megapixel_input


@pytest.mark.parametrize("camera", [SimulatedCamera(), CMOS, replace(CMOS, cfa=BAYER)])
def test_hard_scenes_come_out_no_worse_than_they_went_in(camera):
    draw = partial(scene, (128, 128), np.random.default_rng(3))
    scenes = [
        *(draw(kind) for kind in ("satellites", "spectra", "saturated", "moon")),
        30 * draw("gradient"),
        30 * draw("crowded", psf=Psf(1.2)),
        20 * draw("spectra", psf=Psf(1.2)),
        10 * draw(psf=Psf(2.0, trail_px=20, angle_rad=0.5)),
    ]
    scores = score(partial(denoise, BASE), darks_of(camera), scenes=scenes, star_frames=0)
    # On the sharpest and brightest there is nothing to gain, and the input is left nearly alone.
    assert min(scores.gain_db.values()) > -0.1


def test_coarse_counts_and_the_frame_edge_are_denoised_too():
    truth = scene((128, 128), np.random.default_rng(0)) * 0.4 + 10.3
    pixels = np.rint(truth + np.random.default_rng(1).normal(0, 0.3, truth.shape))
    floor = np.full(truth.shape, 0.3**2 + 1 / 12)
    error = denoise(BASE, NoisyImage(pixels, floor, 0.0, floor < 0)) - truth
    edge = np.pad(np.zeros((126, 126), bool), 1, constant_values=True)
    assert np.mean(error**2) < floor[0, 0] / 4 and np.mean(error[edge] ** 2) < floor[0, 0] / 4


def test_the_cameras_maps_are_worth_a_decibel():
    def without_maps(image):
        floor = np.full_like(image.floor_adu2, image.floor_adu2.mean())
        return denoise(BASE, replace(image, floor_adu2=floor))

    gain = partial(score, darks=darks_of(CMOS), side_px=128, star_frames=0)
    assert gain(partial(denoise, BASE)).mean_gain_db > gain(without_maps).mean_gain_db + 1


@pytest.mark.parametrize("cfa", [BAYER, X_TRANS])
def test_sky_and_stars_keep_their_own_colours(cfa):
    shape = 192, 384
    colours = colour_indices(cfa, shape)
    centres = np.indices((6, 12)).reshape(2, -1).T * 32 + 16.3
    stars = draw_stars(shape, centres, np.full(len(centres), 15.0), Psf(3.5))
    red = np.arange(shape[1]) // 32 % 2 == 0
    tint = np.where(red, np.array([1.5, 1, 0.5])[colours], np.array([0.5, 1, 1.5])[colours])
    sky = np.array([30.0, 80.0, 10.0])[colours]
    image = with_unit_noise(sky + stars * tint, cfa)

    denoised = denoise(BASE, image)

    for colour in range(3):
        assert abs((denoised - image.pixels)[(colours == colour) & (stars < 0.02)].mean()) < 0.04
        for kind in red, ~red:
            on = (colours == colour) & kind & (stars > 0.5)
            kept = (denoised - sky)[on].sum() / (image.pixels - sky)[on].sum()
            assert kept == pytest.approx(1, abs=0.05)


def exposed(truth, cfa=None):
    rng = np.random.default_rng(1)
    pixels = (rng.poisson(truth) + rng.normal(0, 2, truth.shape)).astype(np.float32)
    return NoisyImage(pixels, np.full_like(pixels, 4), 1.0, np.zeros(truth.shape, bool), cfa)


def squared_pulls(truth, cfa=None):
    return (denoise(BASE, exposed(truth, cfa)) - truth) ** 2 / (truth + 4)


def planet(shape, radius_px):
    distance = np.hypot(*(np.indices(shape) - shape[0] / 2))
    return 2e4 * ndimage.gaussian_filter((distance < radius_px) * 1.0, 2)


@pytest.mark.parametrize("cfa", [BAYER, X_TRANS])
def test_a_coloured_sky_is_denoised_as_well_as_a_grey_one(cfa):
    stars = 20 * scene((192, 192), np.random.default_rng(0)).clip(0)
    coloured = np.array([1500, 800, 200])[colour_indices(cfa, stars.shape)]
    assert (
        squared_pulls(stars + coloured, cfa).mean() < 1.3 * squared_pulls(stars + 800, cfa).mean()
    )


@pytest.mark.parametrize("cfa", [BAYER, X_TRANS])
def test_a_mosaic_gets_no_ring_around_a_planet(cfa):
    truth = planet((240, 240), 70) + 1
    assert squared_pulls(truth, cfa)[truth < 2].max() < 8**2


def test_neither_a_limb_nor_the_frame_s_edge_passes_for_a_star():
    truth = 800 + planet((256, 256), 40)
    image = exposed(truth)
    image.pixels[:, -13:], image.unusable[:, -13:] = 0, True
    planes = image.pixels, image.floor_adu2, np.ones_like(image.pixels), ~image.unusable
    profile = frame_profile(*(torch.tensor(plane).float() for plane in planes))
    assert profile.min() > -0.1


def test_scoring_finds_nothing_changed_by_doing_nothing():
    scores = score(lambda image: image.pixels, darks_of(), side_px=128, star_frames=2).flat()
    assert scores["gain_db"] == scores["centroid_shift_px"] == 0
    for name in (
        "flux_snr_5",
        "flux_snr_100",
        "extended_flux",
        "width_ratio",
        "centroid_error_ratio",
    ):
        assert scores[name] == pytest.approx(1, abs=1e-3)


def test_a_trial_has_the_noise_that_it_states():
    image, truth = Trial(darks_of(), 0, 256).expose(np.zeros((256, 256)), np.random.default_rng(0))
    assert np.mean((image.pixels - truth) ** 2 / image.variance(truth)) == pytest.approx(
        1, abs=0.03
    )
