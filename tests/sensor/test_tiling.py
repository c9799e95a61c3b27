import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from plat.sensor.robust import sample, sample_points
from plat.sensor.shrinkage import share_below
from plat.sensor.structure import own_part
from plat.sensor.tiling import Surface, tile_means

SIDES = st.integers(2, 9)


@given(SIDES, SIDES)
def test_a_plane_comes_back_from_its_tiles(down, across):
    shape = 16 * down, 16 * across
    plane = np.tensordot([0.3, -0.7], np.indices(shape), 1).astype(np.float32)
    surface = Surface(tile_means(plane.__getitem__, shape, 16), shape)

    np.testing.assert_allclose(surface[:], plane, atol=1e-3)
    np.testing.assert_array_equal(surface.whole(), surface[:])
    np.testing.assert_array_equal(surface[5:9], surface[:][5:9])
    np.testing.assert_array_equal(surface.at(*sample_points(shape)), sample(surface[:]))


def test_own_part_leaves_hot_pixels_alone_in_every_band():
    rng, shape = np.random.default_rng(0), (1101, 903)
    rows, columns = np.indices(shape)
    hot, lines = 500.0 * (rng.random(shape) < 0.002), rng.normal(0, 5, shape[1])
    shared = 1000 + 0.05 * rows + 30 * (rows % 2) * (columns % 2) + lines
    shared += rng.normal(0, 1, (shape[0], 1))
    noise = rng.normal(0, 2, shape)

    excess, found = own_part((shared + hot + noise).astype(np.float32))

    assert np.std(excess - hot - noise) < 0.5
    assert np.corrcoef(found, lines)[0, 1] > 0.85


@pytest.mark.parametrize("freedom", [1, 2, 9, 47, 2000])
def test_the_spread_of_variances_is_chi_squared(freedom):
    logs = np.linspace(-8, 4, 1001)
    expected = stats.chi2.cdf(freedom * np.exp(logs), freedom)
    np.testing.assert_allclose(share_below(logs, freedom), expected, atol=2e-4)
