from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, minimize

from plat.methods import df_map as module
from plat.methods.df_map import df_map
from plat.sensor.noise import NoisyImage


def noisy(shape, seed=0):
    """The median variance is one, so the prior's unit is one ADU."""
    rng = np.random.default_rng(seed)
    variance = rng.lognormal(0, 0.5, shape)
    variance[1, 2] = 50
    variance = (variance / np.median(variance)).astype(np.float32)
    pixels = np.sqrt(variance) * rng.standard_normal(shape, np.float32)
    pixels[2:, 3:] += 12
    return NoisyImage(pixels, variance, 0.0, np.zeros(shape, bool))


def general_solution(image, weight, power):
    """Bound each |difference| by a variable of its own, which makes the problem smooth."""
    y, variance = image.pixels.ravel().astype(float), image.floor_adu2.ravel()
    points, identity = list(np.ndindex(image.pixels.shape)), np.eye(y.size)
    differences = np.array(
        [
            identity[i] - identity[j]
            for i, j in zip(*np.triu_indices(y.size, 1), strict=True)
            if np.abs(np.subtract(points[i], points[j])).max() == 1
        ]
    )

    def cost(values):
        x, bounds = values[: y.size], values[y.size :].clip(0)
        value = ((y - x) ** 2 / (2 * variance)).sum() + weight * 2 * (bounds**power).sum() / 8
        return value, np.append((x - y) / variance, weight * power * bounds ** (power - 1) / 4)

    slack = np.eye(len(differences))
    above = LinearConstraint(np.block([[differences, slack], [-differences, slack]]), lb=0)
    start = np.append(y, np.abs(differences @ y))
    options = {"maxiter": 500, "ftol": 1e-10}
    found = minimize(cost, start, jac=True, method="SLSQP", constraints=above, options=options)
    return found.x[: y.size].reshape(image.pixels.shape)


@pytest.mark.parametrize("power", [1, 1.1, 1.4, 2])
def test_it_agrees_with_a_general_solver(power):
    image = noisy((4, 5))

    expected = general_solution(image, 1.2, power)

    np.testing.assert_allclose(df_map(image, 1.2, power, iterations=400), expected, atol=0.003)
    np.testing.assert_allclose(df_map(image, 1.2, power), expected, atol=0.2)


def test_tiles_leave_no_seams(monkeypatch):
    image = noisy((90, 100))
    whole = df_map(image, 1.5)

    monkeypatch.setattr(module, "TILE_PX", 30)

    np.testing.assert_allclose(df_map(image, 1.5), whole, atol=0.03)


def test_the_colours_of_a_mosaic_do_not_mix():
    colours = np.tile(np.array([[100, 500], [500, 900]], np.float32), (8, 9))[:15]
    image = replace(noisy(colours.shape), pixels=colours, cfa="RGGB")

    np.testing.assert_allclose(df_map(image, 3, 2), colours, rtol=1e-5)


def test_a_dead_pixel_takes_its_neighbours_level():
    pixels = np.full((9, 9), 500, np.float32)
    pixels[4, 4] = 0

    result = df_map(NoisyImage(pixels, np.ones_like(pixels), 0.5, pixels == 0), 1)

    np.testing.assert_allclose(result, 500, atol=0.01)
