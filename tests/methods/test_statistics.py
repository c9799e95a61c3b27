import numpy as np
import pytest
from scipy import ndimage

from plat.methods import statistics


def test_norms_of_a_patch_with_two_lit_pixels():
    patches = np.zeros((1, 5, 5))
    patches[0, 0, :2] = 0.3, 0.4

    norms = [statistics.mean_norm(patches, power) for power in (0, 1, 2)]

    assert norms == pytest.approx([2, 0.7, 0.5])


def test_round_blobs_are_isotropic_and_bricks_are_not():
    rng = np.random.default_rng(0)
    blobs = ndimage.gaussian_filter(rng.random((300, 300)), 0.8)
    bricks = rng.random((300, 1)) + rng.random(300) + blobs

    round_, square = (
        statistics.anisotropy(
            statistics.power_spectrum(statistics.random_patches([image], 2000, 21, rng))
        )
        for image in (blobs, bricks)
    )

    assert round_ == pytest.approx(1, abs=0.1)
    assert square > 10


def test_topographic_ica_finds_the_sources_and_sets_dependent_ones_side_by_side():
    rng = np.random.default_rng(1)
    grid, count = 5, 6000
    bases = rng.standard_normal((grid**2, 49))
    bases -= bases.mean(1, keepdims=True)
    bursts = rng.exponential(size=(count, grid, grid)) ** 4
    scales = np.sqrt(ndimage.uniform_filter(bursts, (1, 3, 3), mode="wrap").clip(0))
    sources = (scales * rng.laplace(size=scales.shape)).reshape(count, -1)
    patches = sources @ bases

    found = statistics.topographic_ica(patches.reshape(-1, 7, 7), grid, 200, rng).reshape(25, -1)

    likeness = np.abs(np.corrcoef(bases, found)[:25, 25:])
    assert np.median(likeness.max(1)) > 0.9
    energies = np.log(np.abs(patches @ np.linalg.pinv(found))).reshape(count, grid, grid)
    near, far = (
        np.corrcoef(energies.ravel(), np.roll(energies, step, (1, 2)).ravel())[0, 1]
        for step in ((0, 1), (2, 2))
    )
    assert near > 1.1 * far
