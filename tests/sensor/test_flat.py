import numpy as np
import pytest

from plat.sensor.flat import master_flat
from plat.sensor.noise import NoisyImage
from plat.simulate.camera import BAYER, X_TRANS, colour_indices


@pytest.mark.parametrize("cfa", [BAYER, X_TRANS])
@pytest.mark.parametrize("shape", [(1, 40), (5, 5), (700, 401)])
def test_even_light_of_any_colour_gives_a_flat_of_ones(shape, cfa):
    light = np.float32([9000, 20_000, 14_000])[colour_indices(cfa, shape)]
    image = NoisyImage(light, np.ones_like(light), 1.0, np.zeros(shape, bool), cfa)

    flat = master_flat(lambda: [image] * 3, None)

    np.testing.assert_allclose(flat.response, 1, rtol=1e-5)
    np.testing.assert_allclose(flat.relative_variance, (1 + light) / 3 / light**2, rtol=1e-4)
