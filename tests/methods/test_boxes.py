import numpy as np
import pytest
from scipy import ndimage

from plat.methods.boxes import box_all, box_any, box_mean


@pytest.mark.parametrize("shape", [(1, 1), (2, 30), (700, 400)])
@pytest.mark.parametrize("side", [3, 9])
def test_boxes_agree_with_scipy(shape, side):
    image = np.random.default_rng(0).random(shape, np.float32)
    options = {"size": side, "mode": "nearest"}

    assert box_mean(image, side) == pytest.approx(ndimage.uniform_filter(image, **options), 1e-5)
    assert (box_any(image > 0.98, side) == ndimage.maximum_filter(image > 0.98, **options)).all()
    assert (box_all(image > 0.02, side) == ndimage.minimum_filter(image > 0.02, **options)).all()
