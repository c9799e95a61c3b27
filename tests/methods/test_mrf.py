from itertools import product

import numpy as np
import pytest

from plat.methods import mrf as module
from plat.methods.belief import best_labels
from plat.methods.mrf import Field, histograms, mrf
from plat.sensor.noise import NoisyImage


def image_of(pixels, sigma=1.0):
    floor = np.broadcast_to(np.square(sigma), pixels.shape).astype(np.float32)
    return NoisyImage(pixels.astype(np.float32), floor, 0.0, np.zeros(pixels.shape, bool))


def run(image, darks, field, smooth=None):
    return mrf(image, field, lambda rows, columns: darks[:, rows, columns], smooth)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("upright", [True, False])
def test_belief_propagation_equals_brute_force_on_a_chain(seed, upright):
    rng = np.random.default_rng(seed)
    costs, pairs = rng.random((6, 4)), 2 * rng.random((5, 4, 4))

    def pair_costs(first, second):
        return (pairs[first] if first < second else pairs[second].T)[..., None].copy()

    def energy(labels):
        return costs[range(6), labels].sum() + pairs[range(5), labels[:-1], labels[1:]].sum()

    grid = costs[:, :, None] if upright else costs.T[None]
    found = best_labels(grid, pair_costs, pair_costs, sweeps=2)

    assert tuple(found.ravel()) == min(product(range(4), repeat=6), key=energy)


@pytest.mark.parametrize("shape", [(1, 5), (5, 1)])
def test_on_a_line_of_pixels_it_finds_the_least_of_gargs_energy(shape):
    rng = np.random.default_rng(1)
    darks, pixels = rng.standard_normal((9, *shape), np.float32), 2 * rng.standard_normal(shape)
    labels, costs = (
        part.swapaxes(1, 2).reshape(5, 6) for part in histograms(darks, np.ones(shape), 6)
    )
    choices = np.array(list(product(range(6), repeat=5)))
    skies = pixels.ravel() - labels[range(5), choices]
    energy = costs[range(5), choices].sum(1) + 1.5 * np.abs(np.diff(skies)).clip(0, 2).sum(1)

    found = run(image_of(pixels), darks, Field(1.5, truncation=2, labels=6))

    np.testing.assert_allclose(found.ravel(), skies[energy.argmin()], atol=1e-5)


def test_without_a_prior_each_pixel_loses_its_mode_and_not_its_mean():
    rng = np.random.default_rng(2)
    shape = 12, 12
    sigma = rng.choice([1.0, 3000.0], shape)  # 16-bit hot pixels among quiet ones
    mode = rng.choice([-0.8, 0.8], shape)
    jumps = np.where(np.arange(60)[:, None, None] % 3, mode, -2 * mode)
    darks = jumps + 0.05 * rng.standard_normal(jumps.shape)
    image = image_of(rng.uniform(0, 50, shape), sigma)

    noise = image.pixels - run(image, darks, Field(0))

    half_a_label = 5 / 9 / 2
    assert np.abs(noise / sigma - mode).max() < half_a_label


def test_the_prior_removes_noise_and_keeps_an_edge():
    rng = np.random.default_rng(3)
    darks = rng.standard_normal((17, 40, 40), np.float32)
    clean = np.where(np.arange(40) < 20, 0, 100) * np.ones((40, 1))

    result = run(image_of(clean + darks[0]), darks[1:], Field(1))

    assert np.std(result - clean) < 0.5


def test_coupling_tells_banding_from_sky():
    rng = np.random.default_rng(4)
    darks = 0.6 * rng.standard_normal((99, 32, 96)) + 0.8 * rng.standard_normal((99, 1, 96))

    plain, coupled = (
        run(image_of(darks[0]), darks[1:], Field(0.5, coupling=on)).std() for on in (False, True)
    )

    assert coupled < 0.95 * plain


def test_a_smooth_region_reveals_its_noise_and_through_coupling_that_of_its_columns():
    rng = np.random.default_rng(5)
    darks = 0.3 * rng.standard_normal((33, 24, 64)) + 0.95 * rng.standard_normal((33, 1, 64))
    smooth = np.zeros((24, 64), bool)
    smooth[:12] = True

    plain, marked = (
        run(image_of(darks[0]), darks[1:], Field(0, coupling=True), mask) for mask in (None, smooth)
    )

    assert marked[:12].std() < 0.5 * plain[:12].std()
    assert marked[12].std() < 0.85 * plain[12].std()


def test_tiles_agree_with_the_whole(monkeypatch):
    darks = np.random.default_rng(6).standard_normal((9, 60, 60), np.float32)
    whole = run(image_of(darks[0]), darks[1:], Field(0.7))

    monkeypatch.setattr(module, "TILE_PX", 30)

    assert np.mean(run(image_of(darks[0]), darks[1:], Field(0.7)) == whole) > 0.99
