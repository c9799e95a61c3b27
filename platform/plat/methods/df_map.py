"""DF-MAP: each pixel's own noise against a prior on the differences to its eight neighbours.

It minimises the sum of `(y - x)² / (2 variance) + weight * mean of |x - neighbour| ** power`, with
differences in units of the background's noise. The dual problem has one variable for each pair
of neighbours and a cheap proximal step, so accelerated proximal gradients solve it.
"""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from plat.methods.planes import background, by_planes
from plat.sensor.frame import Pixels
from plat.sensor.noise import NoisyImage

ITERATIONS = 40
TINY = 1e-10
TILE_PX, HALO_PX = 224, 12  # a tile's working set stays in the processor's cache
GPU_TILE_PX = 2048


def df_map(
    image: NoisyImage,
    weight: float,
    power: float = 1.0,
    *,
    iterations: int = ITERATIONS,
    device: str = "cpu",
) -> Pixels:
    """`power` lies between 1 and 2."""
    level, unit = background(image)

    def denoise(plane: NoisyImage) -> Pixels:
        if not weight:
            return plane.pixels
        pixels = torch.from_numpy(plane.pixels / unit).to(device)
        # A star's own photon noise is left out: the prior would wear it down in proportion.
        noise = plane.variance(np.asarray(level, np.float32)) / unit**2
        variance = torch.from_numpy(noise).to(device, torch.float32)
        return solve(pixels, variance, weight, power, iterations).cpu().numpy() * unit

    return by_planes(image, denoise, TILE_PX if device == "cpu" else GPU_TILE_PX, HALO_PX)


def solve(pixels: Tensor, variance: Tensor, weight: float, power: float, iterations: int) -> Tensor:
    # With a spare column and the rows laid end to end, each neighbour is one fixed shift away.
    observed, noise, inside = (
        F.pad(plane, (0, 1, 0, 2)).flatten()
        for plane in (pixels, variance, torch.ones_like(pixels))
    )
    rows, width = len(pixels), pixels.shape[1] + 1
    size, shifts = rows * width, (1, width - 1, width, width + 1)
    partners = [slice(shift, shift + size) for shift in shifts]
    # A pair's step is the inverse of its row sum in the dual's Hessian. Pairs over the edge rest.
    pairs = torch.stack([inside[:size] * inside[partner] for partner in partners])
    sums = torch.stack([noise[:size] + noise[partner] for partner in partners])
    steps = pairs / (8 * sums).clamp(min=TINY)
    prior = _Prior(weight / 4, power, steps)  # each pair is met twice among the means of eight

    def estimate(forces: Tensor) -> Tensor:
        total = torch.zeros_like(observed)
        for force, partner in zip(forces, partners, strict=True):
            total[:size] += force
            total[partner] -= force
        return torch.addcmul(observed, noise, total, value=-1, out=total)

    forces, ahead = torch.zeros_like(steps), torch.zeros_like(steps)
    for iteration in range(iterations):
        image = estimate(ahead)
        for force, step, partner in zip(ahead, steps, partners, strict=True):
            force.addcmul_(step, image[:size] - image[partner])
        prior.shrink(ahead)
        forces, ahead = ahead, forces.lerp_(ahead, 1 + iteration / (iteration + 4))
    return estimate(forces)[:size].view(rows, width)[:, :-1]


class _Prior:
    """The proximal step of the convex conjugate of `weight * |difference| ** power`."""

    def __init__(self, weight: float, power: float, steps: Tensor) -> None:
        self.power, self.limit = power, weight * power
        self.rates = steps / self.limit + TINY
        self.root = torch.full_like(steps, torch.inf)

    def shrink(self, forces: Tensor) -> None:
        if self.power == 1:
            forces.clamp_(-self.limit, self.limit)
        elif self.power == 2:
            forces /= 1 + self.rates
        else:
            for force, root, rate in zip(forces, self.root, self.rates, strict=True):
                self._newton(force, root, rate)

    def _newton(self, force: Tensor, root: Tensor, rate: Tensor) -> None:
        """Step from the last root toward that of `root + rate * root ** exponent = |force|`."""
        exponent = 1 / (self.power - 1)
        target = force.abs().div_(self.limit).add_(TINY)
        # Either term alone bounds the root, which stops a step from overshooting.
        bound = torch.minimum(target, _power(target / rate, 1 / exponent))
        bend = _power(torch.minimum(root, bound, out=root), exponent - 1).mul_(rate)
        target.addcmul_(root, bend, value=exponent - 1).div_(bend.mul_(exponent).add_(1))
        torch.minimum(target, bound, out=root)
        force.sign_().mul_(root).mul_(self.limit)


def _power(values: Tensor, exponent: float) -> Tensor:
    """Quicker than `pow`, and it never underflows into slow subnormal numbers."""
    return values.log().mul_(exponent).clamp_(min=math.log(TINY)).exp_()
