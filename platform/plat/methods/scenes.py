"""Clean skies to train on, simulated or cut from a corpus, in units of the noise to be added."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage
from torch import Tensor

from plat.methods.filters import blur
from plat.methods.seeing import star_profile, star_stamps
from plat.sensor.frame import Pixels
from plat.simulate.sky import BRIGHTEST, scene

SIDE_PX = 256
CORPUS_SHARE = 0.33
BRIGHTENED_SHARE = 0.12
WINGS = 0.12
OWN_NOISE = 0.06  # what is left of a corpus image's noise
SHARES = {
    "field": 0.32,
    "galaxies": 0.17,
    "globular": 0.20,
    "crowded": 0.09,
    "nebula": 0.09,
    "gradient": 0.03,
    "satellites": 0.03,
    "saturated": 0.03,
    "spectra": 0.02,
    "moon": 0.02,
}


class TrainingScene(NamedTuple):
    planes: Tensor  # the sky, and the light of its faint sources
    profile: Tensor
    weight: Tensor


def training_scene(corpus: Sequence[Pixels], rng: Generator) -> TrainingScene:
    if len(corpus) and rng.random() < CORPUS_SHARE:
        areas = np.array([image.shape[0] * image.shape[1] for image in corpus], float)
        sky = corpus_scene(corpus[rng.choice(len(corpus), p=areas / areas.sum())], rng)
    else:
        sky = scene((SIDE_PX, SIDE_PX), rng, rng.choice(list(SHARES), p=list(SHARES.values())))
        if rng.random() < BRIGHTENED_SHARE:
            sky = np.minimum(sky * np.float32(50 ** rng.random()), BRIGHTEST)
    # A whole frame holds more well-exposed stars than a scene, and less noise stands in for that.
    noise = 3 ** -rng.random()
    seen = sky + np.float32(noise) * rng.standard_normal(sky.shape, np.float32)
    variance = noise**2 * (1 + 0.05 * np.maximum(sky, 0))
    profile = star_profile(star_stamps(seen, variance, np.ones(sky.shape, bool)))

    clean = torch.from_numpy(sky)
    detail = clean - blur(blur(blur(blur(clean), 2), 3), 5)
    likely_error = 0.01 + 0.3 * (detail**2 / (detail**2 + 2)).mean()
    planes = torch.stack([clean, _faint_light(detail)])
    return TrainingScene(planes, torch.from_numpy(profile), 1 / likely_error)


def _faint_light(detail: Tensor) -> Tensor:
    """Return the light that a least-squares denoiser loses: sources near S/N 5, and all wings."""
    light = detail.clamp(min=0)
    snr2 = blur(blur(light.square()), 2) * 48
    snr2 = torch.from_numpy(ndimage.maximum_filter(snr2.numpy(), 9)) / 25
    return (light / snr2.clamp(min=1) ** 1.5 + WINGS * light.clamp(max=1)) * snr2.clamp(max=1) ** 3


def corpus_scene(image: Pixels, rng: Generator) -> Pixels:
    """Cut out a part of `image`; blur, bin and dim it until its own noise is small."""
    binning = int(rng.integers(1, 3)) if min(image.shape) >= 2 * SIDE_PX else 1
    side = SIDE_PX * binning
    top, left = (rng.integers(max(length - side, 0) + 1) for length in image.shape)
    part = np.asarray(image[top : top + side, left : left + side], np.float32)
    finite = np.isfinite(part)
    part = np.where(finite, part - np.median(part[finite]) if finite.any() else 0, 0)
    part = np.pad(part, [(0, side - length) for length in part.shape], "symmetric")
    part = ndimage.gaussian_filter(part.astype(np.float32), rng.uniform(0.6, 1.3))
    part = part.reshape(SIDE_PX, binning, SIDE_PX, binning).mean((1, 3))
    spreads = part.reshape(SIDE_PX // 32, 32, SIDE_PX // 32, 32).std((1, 3))
    noise = max(np.percentile(spreads, 10), np.abs(part).max() * OWN_NOISE / BRIGHTEST)
    return (part / (noise or 1) * OWN_NOISE * rng.uniform(0.6, 1.8)).astype(np.float32)
