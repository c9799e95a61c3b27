from datetime import UTC, datetime

import numpy as np
import pytest
from scipy.optimize import minimize

from plat.errors import PlatError
from plat.sensor.blend import DarkMethod, convex_weights, differences, neighbour_weights

DATES = [datetime(2026, 1, 1, hour, tzinfo=UTC) for hour in (1, 3, 5)]


@pytest.mark.parametrize("seed", range(4))
def test_convex_weights_agree_with_a_general_solver(seed):
    rng = np.random.default_rng(seed)
    pattern = rng.exponential(10, (8, 8))
    frames = rng.uniform(0.5, 1.5, (7, 1, 1)) * pattern + rng.standard_normal((7, 8, 8))
    light, darks = frames[0], frames[1:]
    points = [(2, 2), (3, 5), (6, 1), (5, 5)]

    def cost(weights):
        rest = light - np.tensordot(weights, darks, 1)
        return sum(
            ((rest[y - 1 : y + 2, x - 1 : x + 2] - rest[y, x]) ** 2).sum() for y, x in points
        )

    total = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    start, limits = np.full(6, 1 / 6), [(0, 1)] * 6
    expected = minimize(
        lambda weights: cost(weights) / cost(start),
        start,
        bounds=limits,
        constraints=total,
        tol=1e-12,
    )

    indices = np.ravel_multi_index(np.transpose(points), (8, 8))
    steps = np.array([differences(frame, indices, 1) for frame in frames])
    np.testing.assert_allclose(convex_weights(steps[0], steps[1:]), expected.x, atol=1e-4)


def test_a_light_that_is_a_blend_of_darks_gives_back_its_weights():
    darks = np.random.default_rng(0).standard_normal((3, 50))

    weights = convex_weights(0.25 * darks[0] + 0.75 * darks[2], darks)

    np.testing.assert_allclose(weights, [0.25, 0, 0.75], atol=1e-6)


def test_previous_and_next_are_the_darks_on_either_side():
    date = datetime(2026, 1, 1, 4, tzinfo=UTC)

    assert neighbour_weights(DATES, date, DarkMethod.PREVIOUS).tolist() == [0, 1, 0]
    assert neighbour_weights(DATES, date, DarkMethod.NEXT).tolist() == [0, 0, 1]


def test_a_light_after_the_last_dark_has_no_next_one():
    with pytest.raises(PlatError, match="no next dark"):
        neighbour_weights(DATES, datetime(2026, 1, 2, tzinfo=UTC), DarkMethod.NEXT)
