"""Squared error over each pixel's variance, with every scene counting alike in decibels."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

OUTLIER_SIGMAS = 4.0  # a dead pixel under a bright star must not own the gradient


@dataclass(frozen=True)
class Batch:
    """Images of (count, side, side), each in units of its dark's typical noise."""

    noisy: Tensor
    floor: Tensor
    slope: Tensor
    usable: Tensor
    profile: Tensor  # see `seeing.star_profile`
    clean: Tensor
    lift: Tensor  # added to the target, to offset the dimming of faint sources
    weight: Tensor  # for each example: one over the error that its scene is likely to leave


def denoising_loss(model: Callable[..., Tensor], batch: Batch) -> Tensor:
    denoised = model(batch.noisy, batch.floor, batch.slope, batch.usable, batch.profile)
    per_sigma = torch.addcmul(batch.floor, batch.slope, batch.clean).rsqrt_()
    per_sigma *= batch.usable * 0.7 + 0.3
    error = (denoised - (batch.clean + batch.lift)) * per_sigma
    losses = F.huber_loss(error, torch.zeros_like(error), "none", OUTLIER_SIGMAS)
    return 2 * (losses.mean((1, 2)) * batch.weight).mean()
