import numpy as np
import pytest

from plat.simulate.camera import BAYER, X_TRANS, SimulatedCamera, colour_indices
from plat.simulate.residuals import random_camera, simulated_residuals
from plat.simulate.sky import KINDS, scene
from plat.simulate.stars import Psf, draw_stars

CONDITIONS = 60.0, -10.0, 0.0


def test_darks_have_the_stated_mean_and_variance():
    camera = SimulatedCamera((48, 48), telegraph_fraction=0.05, read_noise_spread=0.2)
    rng = np.random.default_rng(0)
    darks = np.array([camera.dark(*CONDITIONS, rng) for _ in range(200)], float)

    pulls = (darks - camera.mean_dark_adu(*CONDITIONS)) / camera.dark_variance_adu2(
        *CONDITIONS
    ) ** 0.5

    assert pulls.mean() == pytest.approx(0, abs=0.01)
    assert pulls.var() == pytest.approx(1, abs=0.02)
    assert pulls[:, camera.telegraph_mask].var() == pytest.approx(1, abs=0.03)


def test_photon_noise_follows_the_gain():
    camera, rng = SimulatedCamera(e_per_adu=2.0), np.random.default_rng(0)
    difference = camera.flat(20_000, rng).astype(float) - camera.flat(20_000, rng)
    assert difference.var() / 2 == pytest.approx(20_000 / 2.0, rel=0.03)


def test_dark_current_doubles_with_warmth():
    camera = SimulatedCamera()
    cold, warm = (camera.mean_dark_adu(600, t, 0) - camera.bias_map_adu for t in (-10, -4))
    np.testing.assert_allclose(warm, 2 * cold, rtol=1e-3)


def test_ageing_adds_hot_pixels_and_heals_none():
    new, old = SimulatedCamera().hot_mask(0), SimulatedCamera().hot_mask(365)
    assert old[new].all() and old.sum() == pytest.approx(2 * new.sum(), rel=0.2)


def test_residuals_have_the_variance_that_they_state():
    rng = np.random.default_rng(0)
    darks = simulated_residuals(random_camera((128, 128), rng), rng, count=2)
    assert np.mean(darks.residual_adu**2 / darks.floor_adu2) == pytest.approx(1, abs=0.05)


def test_a_star_has_the_flux_and_centre_of_its_profile():
    psf, centre = Psf(4.0, beta=3.0), [30.3, 33.8]
    star = draw_stars((64, 64), np.array([centre]), np.array([100.0]), psf)
    assert star.sum() == pytest.approx(100 * np.pi * psf.core_px**2 / 2, rel=0.005)
    assert (np.indices(star.shape) * star).sum((1, 2)) / star.sum() == pytest.approx(
        centre, abs=0.01
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_scene_is_light_and_follows_its_seed(kind):
    one, again = (scene((64, 80), np.random.default_rng(2), kind) for _ in range(2))
    assert one.shape == (64, 80) and one.dtype == np.float32
    assert one.min() >= 0 and one.max() > 0 and (one == again).all()


@pytest.mark.parametrize(("cfa", "green"), [(BAYER, 1 / 2), (X_TRANS, 5 / 9)])
def test_mosaics_have_their_share_of_green(cfa, green):
    assert np.mean(colour_indices(cfa, (12, 18)) == 1) == pytest.approx(green)
