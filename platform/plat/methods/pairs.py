"""Training pairs, made on the device from a pool of skies and darks that is slowly renewed.

A batch depends only on its draw, so a resumed run and a run on several workers see the same ones.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from plat.errors import UsageError
from plat.methods.loss import Batch
from plat.methods.pool import Pool
from plat.methods.scenes import SIDE_PX, training_scene
from plat.methods.training import Draw
from plat.methods.trials import quiet_residual
from plat.sensor.frame import Pixels
from plat.sensor.noise import DarkResiduals
from plat.simulate.residuals import random_camera, simulated_residuals

BLOCK_PX = 160  # of a dark, and so the largest crop
FIRST_FILL = 32
# A batch of up to 32 crops gets a new sky every 8 steps, in a pool of 512. Larger ones get more.
SMALL_BATCH, CROPS_PER_SKY, POOL_PER_CROP = 32, 256, 16
LARGEST_POOL = 2048  # each sky with its dark takes 1 MB
FLUX_WEIGHT = 0.25


class Pairs:
    """With no darks it simulates cameras, and with no corpus it uses simulated sky alone.

    Corpus images are read only by slicing, so they may be arrays that stay on disk.
    """

    def __init__(
        self,
        darks: Sequence[DarkResiduals] = (),
        corpus: Sequence[Pixels] = (),
        *,
        device: str | torch.device = "cpu",
        flux_weight: float = FLUX_WEIGHT,
        makers: int = 0,
    ) -> None:
        self.device, self._flux_weight = torch.device(device), flux_weight
        self._pool = Pool(partial(_sky_and_dark, darks, corpus), self.device, makers)

    def batch(self, draw: Draw) -> Batch:
        if draw.side_px > BLOCK_PX:
            raise UsageError(f"crops of {draw.side_px} px are too large. Give {BLOCK_PX} at most.")
        rng = np.random.default_rng([draw.seed, draw.step])
        (sky, lift), profile, weight, dark = self._examples(draw, rng)
        residual, floor, headroom, usable, slope = dark
        # From narrowband skies, where the camera's noise rules, to bright ones.
        numbers = 0.05 * 400 ** rng.random(draw.count), rng.uniform(0.94, 1.06, draw.count)
        brightness, misjudged = self._mine(draw, numbers, np.float32)[..., None, None]

        sky_variance = torch.minimum(brightness, slope[:, :1, :1] * 5000)
        contrast = (1 + sky_variance).sqrt()
        clean = (sky * contrast + sky_variance / slope[:, :1, :1]).clamp_(min=0)
        generator = torch.Generator(self.device).manual_seed(int(rng.integers(2**52)))
        shape = draw.count, draw.side_px, draw.side_px
        normal = torch.randn(shape, generator=generator, device=self.device)[draw.share]
        # A normal deviate with Poisson's skew, at a tenth of the cost of drawing counts.
        variance = slope * clean + 1e-12
        photons = variance * variance.rsqrt() * normal
        photons += torch.minimum(slope, variance) * (normal.square() - 1) / 6
        return Batch(
            noisy=torch.minimum(clean + photons + residual, headroom),
            floor=floor * misjudged,
            slope=slope * misjudged,
            usable=usable,
            profile=profile,
            clean=torch.minimum(clean, headroom.amax((1, 2), keepdim=True)),
            lift=lift * (contrast * self._flux_weight),
            weight=weight,
        )

    def _examples(self, draw: Draw, rng: Generator) -> tuple[Tensor, ...]:
        """Return the planes of sky, their profiles and weights, and the planes of darks."""
        count, side, crops = draw.count, draw.side_px, max(draw.count, SMALL_BATCH)
        made = FIRST_FILL + draw.step * crops // CROPS_PER_SKY
        most = min(crops * POOL_PER_CROP, LARGEST_POOL)
        recent = range(max(made - most, 0), made)
        skies, profiles, weights, darks = self._pool.hold(draw.seed, recent, most)

        own, other, block = rng.integers(recent.start, recent.stop, (3, count)) % len(skies)
        hint = rng.random(count)
        # A few get another sky's profile, as where it changes across a frame, and a few get none.
        hints = np.where(hint < 0.03, other, own), hint < 0.95
        sky_corner = rng.integers(SIDE_PX - side + 1, size=(2, count))
        dark_corner = rng.integers(BLOCK_PX - side + 1, size=(2, count))
        choices = *hints, own, *sky_corner, block, *dark_corner, *rng.integers(2, size=(3, count))
        (hinted, known), sky, dark, turns = self._mine(draw, choices, np.int64).split([2, 3, 3, 3])
        return (
            _turned(_crops(skies, side, *sky), turns),
            _turned(profiles[hinted] * known[:, None, None], turns),
            weights[sky[0]],
            _crops(darks, side, *dark),
        )

    def _mine(self, draw: Draw, rows: Sequence[Pixels], dtype: type) -> Tensor:
        """Send this worker's share of each row to the device, without waiting for it."""
        share: Pixels = np.array([row[draw.share] for row in rows], dtype)
        return torch.from_numpy(share).to(self.device, non_blocking=True)


def _crops(stack: Tensor, side: int, which: Tensor, top: Tensor, left: Tensor) -> Tensor:
    """Cut (planes, count, side, side) out of (items, planes, rows, columns)."""
    return stack.unfold(2, side, 1).unfold(3, side, 1)[which, :, top, left].transpose(0, 1)


def _turned(images: Tensor, turns: Tensor) -> Tensor:
    across, upturned, mirrored = turns.bool()[..., None, None]
    images = torch.where(across, images.mT, images).contiguous()
    images = torch.where(upturned, images.flip(-2), images)
    return torch.where(mirrored, images.flip(-1), images)


def _sky_and_dark(
    darks: Sequence[DarkResiduals], corpus: Sequence[Pixels], rng: Generator
) -> tuple[Tensor | Pixels, ...]:
    return *training_scene(corpus, rng), _dark_block(darks, rng)


def _dark_block(library: Sequence[DarkResiduals], rng: Generator) -> Pixels:
    if library:
        darks = library[int(rng.integers(len(library)))]
    else:
        camera = random_camera((BLOCK_PX, BLOCK_PX), rng)
        darks = simulated_residuals(camera, rng, library=int(rng.integers(4, 40)))
    count, *sides = darks.residual_adu.shape
    rows, columns = (
        (rng.integers(max(side - BLOCK_PX, 0) + 1) + np.arange(BLOCK_PX)) % side for side in sides
    )
    where = rng.integers(count), rows[:, None], columns
    residual, floor = darks.residual_adu[where], darks.floor_adu2[where]
    residual = quiet_residual(residual, floor)
    usable = ~darks.unusable[where]
    if rng.random() < 0.2:  # a lost strip, as at the edge of a frame or of a stack
        start = rng.integers(BLOCK_PX)
        strip = slice(start, start + rng.geometric(0.25))
        usable[(strip, slice(None))[:: rng.choice([1, -1])]] = False
    unit = np.sqrt(np.median(floor))
    slope = np.full_like(floor, 1 / darks.e_per_adu / unit)
    if rng.random() < 0.08:  # a mosaic, once its colours are scaled to grey
        scale = np.tile(rng.lognormal(0, 0.3, (2, 2)), (BLOCK_PX // 2,) * 2)
        residual, floor, slope = residual * scale, floor * scale**2, slope * scale
    planes = residual / unit, floor / unit**2, darks.headroom_adu[where] / unit, usable, slope
    return np.array(planes, np.float32)
