"""How fast this machine trains and denoises, with the base network and simulated data."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from plat.methods.denoise import denoise
from plat.methods.layers import compute_dtype
from plat.methods.pairs import Pairs
from plat.methods.seeing import frame_profile
from plat.methods.training import FINE_TUNING_RATE, Recipe, train
from plat.methods.trials import Trial
from plat.simulate.camera import SimulatedCamera
from plat.simulate.residuals import simulated_residuals
from plat.simulate.sky import scene
from plat.store.weights import base_weights, decode
from plat.workflows.device import local_device

SIDE_PX = 2048
WARM_UP_STEPS = 30


@dataclass(frozen=True)
class Rates:
    device: str
    threads: int
    precision: str
    multiply_adds: int  # for each pixel
    training_steps_per_s: float
    training_mp_per_s: float
    pairs_share: float  # of a training step
    resident_mp_per_s: float  # the network alone, on an image that is already on the device
    array_mp_per_s: float  # from an array in memory to another


def measure_rates(device: str, seconds: float, batch: int | None = None) -> Rates:
    """Spend about half of `seconds` on training, and a quarter on each kind of inference."""
    device, rng = local_device(device), np.random.default_rng(0)
    darks = [simulated_residuals(SimulatedCamera((512, 512)), rng, count=4)]
    network, pairs = decode(base_weights()).to(device), Pairs(darks, device=device)
    habits = {"learning_rate": FINE_TUNING_RATE, "batch": batch or Recipe.batch}
    train(network, pairs, Recipe(steps=WARM_UP_STEPS, **habits))  # type: ignore[arg-type]
    trained = train(network, pairs, Recipe(budget_s=seconds / 2, **habits))  # type: ignore[arg-type]

    sky = np.tile(scene((512, 512), rng), (SIDE_PX // 512,) * 2)
    image, _ = Trial(darks, 0, SIDE_PX).expose(sky, rng)
    unit = float(np.median(image.floor_adu2)) ** 0.5
    planes = (
        image.pixels / unit,
        image.floor_adu2 / unit**2,
        image.slope_adu / unit,
        ~image.unusable,
    )
    inputs = [torch.tensor(p, device=device).float().expand(1, SIDE_PX, SIDE_PX) for p in planes]
    profile = frame_profile(*(each[0] for each in inputs))[None]
    with torch.inference_mode():
        # Reading a pixel waits for the device.
        resident = _rate(lambda: float(network(*inputs, profile)[0, 0, 0]), seconds / 4)
    return Rates(
        device=torch.cuda.get_device_name() if device == "cuda" else device,
        threads=torch.get_num_threads(),
        precision=str(compute_dtype(torch.device(device))).removeprefix("torch."),
        multiply_adds=network.config.multiply_adds,
        training_steps_per_s=trained.step / trained.elapsed_s,
        training_mp_per_s=trained.pixels_per_s / 1e6,
        pairs_share=trained.pairs_share,
        resident_mp_per_s=resident,
        array_mp_per_s=_rate(lambda: denoise(network, image, device=device), seconds / 4),
    )


def _rate(work: Callable[[], object], seconds: float) -> float:
    work()
    began, count = time.perf_counter(), 0
    while not count or time.perf_counter() - began < seconds:
        work()
        count += 1
    return count * SIDE_PX**2 / 1e6 / (time.perf_counter() - began)
