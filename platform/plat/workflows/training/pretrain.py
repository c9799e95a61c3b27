"""Makes a base network from simulated cameras, simulated sky and a few survey fields."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load, save

from plat.errors import UsageError
from plat.formats.discover import discover, local_copy
from plat.formats.read import read_clean
from plat.methods.denoise import denoise
from plat.methods.network import Network, NetworkConfig
from plat.methods.pairs import FLUX_WEIGHT, Pairs
from plat.methods.scoring import Scores, score
from plat.methods.training import Progress, Recipe, train
from plat.sensor.frame import Pixels
from plat.simulate.camera import SimulatedCamera
from plat.simulate.residuals import simulated_residuals
from plat.store.files import content_id, write_whole
from plat.store.weights import decode, encode
from plat.workflows.device import local_device

log = logging.getLogger("plat")
STEPS_PER_REPORT = 2000
MOST_MAKERS = 8  # processes that make skies while a GPU trains


def pretrain(
    out: Path,
    sky: Sequence[str],
    recipe: Recipe,
    *,
    start: Path | NetworkConfig,
    device: str = "auto",
    flux_weight: float | None = None,
) -> Scores:
    """Write the weights to `out`, and return their scores on a simulated CCD."""
    device = local_device(device)
    network = decode(start.read_bytes()) if isinstance(start, Path) else Network(start, recipe.seed)
    flux_weight = FLUX_WEIGHT if flux_weight is None else flux_weight
    makers = min(torch.get_num_threads() - 1, MOST_MAKERS) if device == "cuda" else 0
    pairs = Pairs(corpus=_read(sky), device=device, flux_weight=flux_weight, makers=makers)
    run = content_id(repr((recipe, list(sky), flux_weight)).encode(), encode(network))
    checkpoint = out.with_name(f".{out.name}.{run}")

    def report(progress: Progress) -> None:
        write_whole(checkpoint, save(progress.state()))
        rate = progress.pixels_per_s / 1e6
        log.info("step %d: loss %.4f, %.2f MP/s", progress.step, progress.loss, rate)

    resume = load(checkpoint.read_bytes()) if checkpoint.exists() else None
    reports = max((recipe.steps or 0) // STEPS_PER_REPORT, 1)
    train(network.to(device), pairs, recipe, report=report, reports=reports, resume=resume)
    write_whole(out, encode(network))
    checkpoint.unlink()
    darks = simulated_residuals(SimulatedCamera(), np.random.default_rng(0), count=4)
    return score(partial(denoise, decode(out.read_bytes()), device=device), [darks])


def _read(paths: Sequence[str]) -> list[Pixels]:
    found = discover(paths)
    if found.missing:
        raise UsageError(f"{found.missing[0]}: no such images. Check the path.")
    images = []
    for file in found.files:
        with local_copy(file.path) as path:
            images += read_clean(path)
    return images
