import json

import numpy as np
import pytest
import torch
from safetensors.torch import load, save

from plat.errors import PlatError, UsageError
from plat.methods.loss import denoising_loss
from plat.methods.network import Network, NetworkConfig
from plat.methods.pairs import Pairs
from plat.methods.training import OPTIMISERS, Draw, Recipe, train
from plat.store.weights import base_weights, decode, encode

SMALL = NetworkConfig(scales=2, depth=1, width=8)
PAIRS = Pairs()


class Line:
    """Points on a line, to show that the loop needs nothing of the denoiser."""

    def batch(self, draw):
        x = torch.randn(draw.count, 2, generator=torch.Generator().manual_seed(draw.step))
        return x[draw.share], x[draw.share] @ torch.tensor([[2.0], [-1.0]])


def line_loss(model, batch):
    return (model(batch[0]) - batch[1]).square().mean()


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_every_optimiser_fits_any_model(optimiser):
    model, rate = torch.nn.Linear(2, 1), {"adadelta": 20, "adagrad": 0.5}.get(optimiser, 0.2)
    recipe = Recipe(200, optimiser=optimiser, learning_rate=rate, batch=16)
    train(model, Line(), recipe, loss=line_loss)
    assert model.weight[0].tolist() == pytest.approx([2, -1], abs=0.05)


def test_training_lowers_the_error_on_other_pairs():
    network, other = Network(SMALL), PAIRS.batch(Draw(0, 99, 16, 32, slice(None)))
    before = denoising_loss(network, other).item()
    train(network, PAIRS, Recipe(40, learning_rate=0.03, batch=4, side_px=32))
    assert denoising_loss(network, other).item() < 0.8 * before


def test_a_resumed_run_ends_with_the_same_weights():
    recipe, whole, resumed = Recipe(24, batch=2, side_px=16), Network(SMALL), Network(SMALL, seed=5)
    train(whole, PAIRS, recipe)

    half = train(Network(SMALL), PAIRS, recipe, report=lambda _: True, reports=2)
    end = train(resumed, PAIRS, recipe, resume=load(save(half.state())))

    assert (half.step, end.step) == (12, 24)
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), atol=1e-6, rtol=0)


def test_a_spent_budget_leaves_the_weights_alone():
    network = Network(SMALL)
    assert train(network, PAIRS, Recipe(budget_s=0)).step == 0
    assert encode(network) == encode(Network(SMALL))


def test_divergence_is_reported():
    recipe = Recipe(50, optimiser="sgd", learning_rate=1e9, clip=None)
    with pytest.raises(PlatError, match="diverged"):
        train(torch.nn.Linear(2, 1), Line(), recipe, loss=line_loss)


def test_the_workers_shares_make_up_the_batch():
    whole, first, second = (
        PAIRS.batch(Draw(0, 3, 4, 32, share)) for share in (slice(0, 4), slice(0, 2), slice(2, 4))
    )
    torch.testing.assert_close(torch.cat([first.noisy, second.noisy]), whole.noisy)


def test_pairs_have_the_noise_that_they_state():
    batch = PAIRS.batch(Draw(0, 0, 32, 64, slice(None)))
    pulls = (batch.noisy - batch.clean) / (batch.floor + batch.slope * batch.clean).sqrt()
    assert np.median(pulls.std((1, 2))) == pytest.approx(1, abs=0.03)


def test_multiply_adds_are_those_of_the_layers():
    from torch.utils.flop_counter import FlopCounterMode

    ones = torch.ones(1, 128, 128)
    with FlopCounterMode(display=False) as counter:
        Network()(ones, ones, ones, ones, torch.zeros(1, 9, 9))
    counted = counter.get_total_flops() / 2 / ones.numel()
    assert NetworkConfig().multiply_adds == pytest.approx(counted, rel=0.01)


def test_a_network_out_of_bounds_is_refused():
    with pytest.raises(UsageError, match="Give 8 to 512"):
        NetworkConfig(width=100_000)


def test_base_weights_are_small_and_survive_a_round_trip():
    assert len(base_weights()) < 3e6
    assert encode(decode(base_weights())) == base_weights()


def stored(version=1, tensors=None, **config):
    description = {"version": version, "config": {"scales": 2, "depth": 1, "width": 8} | config}
    return save(Network(SMALL).state_dict() | (tensors or {}), {"plat": json.dumps(description)})


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"not weights at all",
        stored()[:-10],
        save({"other": torch.ones(1)}),
        stored(version=2),
        stored(width=512, depth=16),
        stored(width=9),
        stored(width="8"),
        stored(colour=1),
        stored(tensors={"embed.bias": torch.full((8,), torch.nan)}),
    ],
    ids=range(10),
)
def test_damaged_weights_give_a_short_error(data):
    decode(stored())
    with pytest.raises(PlatError) as caught:
        decode(data)
    assert "\n" not in str(caught.value) and not isinstance(caught.value, UsageError)
