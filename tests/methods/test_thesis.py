from dataclasses import replace

import numpy as np
import pytest
import torch

from plat.errors import UsageError
from plat.methods.thesis import ACTIVATIONS, Thesis, ThesisMLP, trained
from plat.methods.thesis_pairs import Noise, ThesisPairs, psnr, simulated_images
from plat.methods.training import Draw

SIGMA = 1e-3
SMALL = Thesis(depth=1, width=64, learning_rate=0.05, steps=100, batch=64)
ONES = np.ones((1, 16, 16), np.float32)
WHITE = Noise(ONES, ONES * SIGMA**2, ONES).gaussian()


@pytest.fixture(scope="module")
def skies():
    return simulated_images(3, 64, SIGMA, seed=0)


def gain_db(model, clean):
    image = WHITE.expose(clean, 0)
    return psnr(model.denoise(image), clean) - psnr(image.pixels, clean)


def test_psnr_of_an_error_of_a_thousandth_of_the_range_is_60_db():
    assert psnr(np.full(4, 65.535), np.zeros(4), 65535) == pytest.approx(60)


def test_a_pair_saturates_before_the_master_is_subtracted():
    headroom = np.where(np.indices(ONES.shape).sum(0) % 2, 0.3, 1).astype(np.float32)
    pairs = ThesisPairs([ONES[0] / 2], Noise(ONES / 100, ONES, headroom, period=2))

    noisy, clean = pairs.batch(Draw(0, 0, 20, 2, slice(None)))

    assert (clean == 0.5).all()
    np.testing.assert_allclose(noisy, np.tile([[0.51, 0.3], [0.3, 0.51]], (20, 1, 1)))


def test_first_weights_fill_the_range_of_equation_5_42(skies):
    first = ThesisMLP(replace(SMALL, width=136), ThesisPairs(skies, WHITE)).layers[0].weight

    assert first.abs().max().item() == pytest.approx((6 / (64 + 136)) ** 0.5, rel=0.01)


@pytest.mark.parametrize(("output", "stride"), [(8, 1), (8, 3), (8, 8), (2, 2)])
def test_patches_of_a_network_that_copies_its_input_add_up_to_the_image(skies, output, stride):
    config = replace(SMALL, output_px=output, stride_px=stride, target="signal")
    model = ThesisMLP(config, ThesisPairs(skies, WHITE))
    model.target_mean, model.target_std = 0, 1
    model.forward = lambda patches: model.target(patches, patches)
    image = WHITE.expose(skies[0][:21, :5], 0)

    np.testing.assert_allclose(model.denoise(image), image.pixels, atol=1e-7)


def test_predicting_the_noise_beats_predicting_the_signal(skies):
    pairs = ThesisPairs(skies, WHITE)

    noise, signal = (trained(replace(SMALL, target=name), pairs) for name in ("noise", "signal"))

    assert gain_db(noise, skies[0]) > max(gain_db(signal, skies[0]), 1)


@pytest.mark.parametrize(
    ("activation", "optimiser"),
    list(zip(ACTIVATIONS, ("sgd", "momentum", "adagrad", "adadelta"), strict=True)),
)
def test_every_activation_and_optimiser_lowers_the_loss(skies, activation, optimiser):
    pairs = ThesisPairs(skies, WHITE)
    config = replace(SMALL, activation=activation, optimiser=optimiser, steps=30)
    batch = pairs.batch(Draw(1, 0, 512, 8, slice(None)))

    with torch.no_grad():
        before = (model := ThesisMLP(config, pairs)).loss(model, batch)
    after = (model := trained(config, pairs)).loss(model, batch)

    assert after < before


def test_an_output_patch_that_has_no_middle_is_refused():
    with pytest.raises(UsageError, match="both even"):
        Thesis(output_px=3)
