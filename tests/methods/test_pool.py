import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from plat.methods.pairs import Pairs
from plat.methods.pool import Pool
from plat.methods.training import Draw

CPU, MOST = torch.device("cpu"), 12


def numbers(rng):
    return (rng.random(3),)


def held(pool, seed, made):
    wanted = range(max(made - MOST, 0), made)
    (stack,) = pool.hold(seed, wanted, MOST)
    return stack[np.array(wanted) % len(stack)]


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(1, 60)), max_size=6))
def test_what_is_held_does_not_depend_on_what_was_asked_before(requests):
    pool = Pool(numbers, CPU)
    for request in requests:
        assert held(pool, *request).equal(held(Pool(numbers, CPU), *request))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_another_process_makes_the_same_items():
    here, ahead = Pool(numbers, CPU), Pool(numbers, CPU, makers=1)
    for made in range(1, 70, 3):
        assert held(ahead, 0, made).equal(held(here, 0, made))
    assert len(held(here, 0, made).unique(dim=0)) == MOST


def test_a_sky_and_its_profile_are_turned_together(monkeypatch):
    ramp = torch.arange(256.0)[:, None] + 3 * torch.arange(256.0)
    scene = torch.stack([ramp, ramp]), ramp[:9, :9] + 1, torch.tensor(1.0)
    monkeypatch.setattr("plat.methods.pairs.training_scene", lambda *_: scene)
    batch = Pairs().batch(Draw(0, 0, 64, 16, slice(None)))

    def direction(images):
        return torch.stack([images[:, 1, 0], images[:, 0, 1]], 1) - images[:, 0, :1]

    known = batch.profile.flatten(1).any(1)
    of_sky, of_profile = direction(batch.lift)[known], direction(batch.profile)[known]
    assert torch.cosine_similarity(of_sky, of_profile).min() > 0.999
    assert len(of_profile.unique(dim=0)) == 8
