"""Training pairs, made on the device from pools of skies and darks that are slowly renewed.

A batch depends only on its draw, so a resumed run and a run on several workers see the same ones.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from plat.errors import UsageError
from plat.methods.loss import Batch
from plat.methods.scenes import SIDE_PX, TrainingScene, training_scene
from plat.methods.training import Draw
from plat.methods.trials import quiet_residual
from plat.sensor.frame import Pixels
from plat.sensor.noise import DarkResiduals
from plat.simulate.residuals import random_camera, simulated_residuals

BLOCK_PX = 160  # of a dark, and so the largest crop
POOL = 512
FIRST_FILL = 48
STEPS_PER_SKY = {"cpu": 4, "cuda": 24}
SKIES_PER_BLOCK = 2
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
        simulated_share: float = 0.0,
        flux_weight: float = FLUX_WEIGHT,
    ) -> None:
        self.device = torch.device(device)
        self._darks, self._corpus = darks, corpus
        self._simulated_share, self._flux_weight = simulated_share, flux_weight
        self._skies: dict[int, tuple[tuple[int, int], TrainingScene]] = {}
        self._blocks: dict[int, tuple[tuple[int, int], Tensor]] = {}

    def batch(self, draw: Draw) -> Batch:
        if draw.side_px > BLOCK_PX:
            raise UsageError(f"crops of {draw.side_px} px are too large. Give {BLOCK_PX} at most.")
        choices = np.random.default_rng([draw.seed, draw.step]).random((draw.count, 13))
        examples = [self._example(draw, *row) for row in choices[draw.share].tolist()]
        skies, blocks, profile, numbers = zip(*examples, strict=True)
        sky, lift = torch.stack(skies, 1)
        residual, floor, headroom, usable, slope = torch.stack(blocks, 1)
        weight, brightness, misjudged = torch.tensor(numbers, device=self.device).T[..., None, None]

        sky_variance = torch.minimum(brightness, slope[:, :1, :1] * 5000)
        contrast = (1 + sky_variance).sqrt()
        clean = (sky * contrast + sky_variance / slope[:, :1, :1]).clamp_(min=0)
        generator = torch.Generator(self.device).manual_seed(int(choices[0, 0] * 2**52))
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
            profile=torch.stack(profile),
            clean=torch.minimum(clean, headroom.amax((1, 2), keepdim=True)),
            lift=lift * (contrast * self._flux_weight),
            weight=weight.flatten(),
        )

    def _example(self, draw: Draw, *uniform: float) -> tuple[Tensor, Tensor, Tensor, list[float]]:
        which_sky, which_block, turn, brightness, misjudged, hint, other, *corners = uniform
        newest = FIRST_FILL + draw.step // STEPS_PER_SKY.get(self.device.type, 4)
        scene = self._sky(draw.seed, _recent(newest, which_sky))
        block = self._block(draw.seed, _recent(newest // SKIES_PER_BLOCK, which_block))
        sky, profile = _crop(scene.planes, draw.side_px, *corners[:2]), scene.profile
        if hint < 0.03:  # as where the profile changes across a frame
            profile = self._sky(draw.seed, _recent(newest, other)).profile
        elif hint < 0.08:
            profile = profile * 0
        turns = int(turn * 8)
        axes = [axis for axis in (-1, -2) if turns & -axis]
        sky, profile = ((each.mT if turns & 4 else each).flip(axes) for each in (sky, profile))
        # From narrowband skies, where the camera's noise rules, to bright ones.
        numbers = [scene.weight, 0.05 * 400**brightness, 0.94 + 0.12 * misjudged]
        return sky, _crop(block, draw.side_px, *corners[2:4]), profile, numbers

    def _sky(self, seed: int, number: int) -> TrainingScene:
        key, slot = (seed, number), number % POOL
        if slot not in self._skies or self._skies[slot][0] != key:
            rng = np.random.default_rng([*key, SIDE_PX])
            self._skies[slot] = key, training_scene(self._corpus, rng, self.device)
        return self._skies[slot][1]

    def _block(self, seed: int, number: int) -> Tensor:
        key, slot = (seed, number), number % POOL
        if slot not in self._blocks or self._blocks[slot][0] != key:
            block = self._dark_block(np.random.default_rng([*key, BLOCK_PX]))
            self._blocks[slot] = key, torch.from_numpy(block).to(self.device)
        return self._blocks[slot][1]

    def _dark_block(self, rng: Generator) -> Pixels:
        if self._darks and rng.random() >= self._simulated_share:
            darks = self._darks[int(rng.integers(len(self._darks)))]
        else:
            camera = random_camera((BLOCK_PX, BLOCK_PX), rng)
            darks = simulated_residuals(camera, rng, library=int(rng.integers(4, 40)))
        count, *sides = darks.residual_adu.shape
        rows, columns = (
            (rng.integers(max(side - BLOCK_PX, 0) + 1) + np.arange(BLOCK_PX)) % side
            for side in sides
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


def _recent(newest: int, uniform: float) -> int:
    return newest - int(uniform * min(newest, POOL))


def _crop(planes: Tensor, side: int, *corner: float) -> Tensor:
    top, left = (int(each * (planes.shape[-1] - side + 1)) for each in corner)
    return planes[:, top : top + side, left : left + side]
