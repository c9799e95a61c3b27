import numpy as np
import pytest

from plat.methods import bm3d
from plat.sensor.noise import NoisyImage

pytestmark = pytest.mark.skipif(not bm3d.installed(), reason="an optional extra")


def test_stabilising_removes_the_photon_noise_that_the_darks_sigma_misses():
    rng = np.random.default_rng(0)
    clean = np.full((40, 40), 400, np.float32)
    pixels = rng.poisson(clean) + 2 * rng.standard_normal(clean.shape)
    image = NoisyImage(pixels, np.full_like(clean, 4), 1.0, clean < 0)

    stabilised = bm3d.stabilised(image)

    assert bm3d.mean_sigma(image) == 2
    assert bm3d.true_sigma(image, clean) == pytest.approx(np.sqrt(404), rel=0.05)
    assert stabilised.std() < 0.3 * bm3d.with_sigma(image, 2).std()
    assert stabilised.mean() == pytest.approx(pixels.mean(), abs=0.5)


def test_an_image_smaller_than_a_block_is_denoised():
    pixels = np.random.default_rng(1).standard_normal((5, 7), np.float32)

    result = bm3d.stabilised(NoisyImage(pixels, np.ones_like(pixels), 0.0, pixels > 9))

    assert result.std() < pixels.std()
