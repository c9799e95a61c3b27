"""The GPU must agree with the CPU. These need torch, numpy, scipy and safetensors alone."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load, save

from plat.methods import layers
from plat.methods.blind import noise_of
from plat.methods.denoise import denoise
from plat.methods.df_map import df_map
from plat.methods.network import Network, NetworkConfig
from plat.methods.pairs import Pairs
from plat.methods.training import Draw, Recipe, train
from plat.sensor.noise import NoisyImage
from plat.simulate.camera import BAYER, X_TRANS
from plat.simulate.sky import scene
from plat.store.weights import base_weights, decode

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
SMALL = NetworkConfig(scales=2, depth=2, width=16)


def light(cfa=None):
    rng = np.random.default_rng(0)
    truth = scene((700, 530), rng, "galaxies", cfa=cfa).clip(max=300)
    pixels = (truth + rng.normal(size=truth.shape)).astype(np.float32)
    return NoisyImage(pixels, np.ones_like(pixels), 0.0, rng.random(truth.shape) < 1e-3, cfa)


@pytest.fixture(params=["bfloat16", "float32"])
def precision(request, monkeypatch):
    monkeypatch.setenv("PLAT_FLOAT32", "1" * (request.param == "float32"))
    layers.compute_dtype.cache_clear()
    yield request.param
    layers.compute_dtype.cache_clear()


@pytest.mark.parametrize("cfa", [None, BAYER, X_TRANS])
def test_denoising_agrees_with_the_cpu(precision, cfa):
    image = light(cfa)
    on_cpu = denoise(decode(base_weights()), image)
    difference = denoise(decode(base_weights()), image, device="cuda", tile_px=400) - on_cpu
    assert difference.std() < (0.01 if precision == "bfloat16" else 0.001)
    assert np.abs(difference).max() < (0.3 if precision == "bfloat16" else 0.03)


def test_frames_without_darks_agree_with_the_cpu():
    image = noise_of(light().pixels, None, None)
    on_cpu, on_gpu = (denoise(decode(base_weights()), image, device=on) for on in ("cpu", "cuda"))
    assert (on_gpu - on_cpu).std() < 0.01


def test_df_map_agrees_with_the_cpu():
    image = replace(light(), unusable=np.zeros((700, 530), bool))
    on_cpu, on_gpu = (df_map(image, weight=0.5, power=1.4, device=on) for on in ("cpu", "cuda"))
    assert (on_gpu - on_cpu).std() < 0.01


def test_pairs_have_the_cpus_skies():
    draw = Draw(0, 70, 8, 64, slice(None))
    on_gpu = Pairs(device="cuda", makers=2).batch(draw)
    torch.testing.assert_close(on_gpu.clean.cpu(), Pairs().batch(draw).clean, rtol=1e-4, atol=1e-3)


def trained(recipe, **options):
    return train(Network(SMALL).cuda(), Pairs(device="cuda"), recipe, **options)


def test_a_resumed_run_ends_where_a_whole_one_does():
    recipe = Recipe(200, side_px=64)
    whole = trained(recipe, reports=2)
    half = trained(recipe, report=lambda _: True, reports=2)
    resumed = trained(recipe, resume=load(save(half.state())), reports=2)
    assert resumed.loss == pytest.approx(whole.loss, rel=0.02)
