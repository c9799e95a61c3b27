"""The plain MLP of Schober (2013): it sees a patch's pixels, and nothing of their noise."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from plat.errors import UsageError
from plat.methods.planes import background, by_planes
from plat.methods.thesis_pairs import ThesisPairs
from plat.methods.training import Draw, Progress, Recipe, train
from plat.sensor.frame import Pixels
from plat.sensor.noise import NoisyImage

ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU, "logistic": nn.Sigmoid, "ramp": nn.Hardtanh}
TARGETS = ("noise", "signal")
MOMENT_PATCHES = 20_000
TILE_PX = 256


@dataclass(frozen=True)
class Thesis:
    """The defaults are the network that the thesis finds best."""

    input_px: int = 8
    output_px: int = 8
    stride_px: int = 2
    depth: int = 4  # hidden layers
    width: int = 2048
    activation: str = "tanh"
    target: str = "noise"
    optimiser: str = "adagrad"
    learning_rate: float = 1e-3
    batch: int = 128
    steps: int = 200 * 1024  # 1024 batches are one of its iterations of 2**17 patches

    def __post_init__(self) -> None:
        if self.activation not in ACTIVATIONS or self.target not in TARGETS:
            raise UsageError(
                f"thesis network: give an activation of {', '.join(ACTIVATIONS)}, and a target of "
                f"{' or '.join(TARGETS)}."
            )
        ordered = 1 <= self.stride_px <= self.output_px <= self.input_px <= 32
        if not ordered or (self.input_px - self.output_px) % 2:
            raise UsageError(
                "thesis network: give 1 <= stride_px <= output_px <= input_px <= 32, with the two "
                "patches both even or both odd."
            )
        if min(self.depth, self.width, self.steps) < 1:
            raise UsageError("thesis network: give a positive depth, width and number of steps.")

    def recipe(self, seed: int) -> Recipe:
        return Recipe(
            steps=self.steps,
            optimiser=self.optimiser,
            learning_rate=self.learning_rate,
            anneal=False,
            clip=None,
            batch=self.batch,
            side_px=self.input_px,
            seed=seed,
        )


# Seconds on one core. So narrow and so brief a training needs a higher rate.
REDUCED = Thesis(width=128, learning_rate=0.02, steps=1500)


class ThesisMLP(nn.Module):
    """Inputs and targets are normalised by their moments over a sample of `pairs`."""

    def __init__(self, config: Thesis, pairs: ThesisPairs, seed: int = 0) -> None:
        super().__init__()
        self.config, self.border = config, (config.input_px - config.output_px) // 2
        sample = Draw(seed, 2**31, MOMENT_PATCHES, config.input_px, slice(None))
        noisy, clean = pairs.batch(sample)
        targets = self.target(noisy, clean)
        self.input_mean, self.input_std = float(noisy.mean()), float(noisy.std())
        self.target_mean, self.target_std = float(targets.mean()), float(targets.std())
        self.level, self.sigma = float(clean.median()), pairs.noise.sigma

        generator, layers = torch.Generator().manual_seed(seed), list[nn.Module]()
        sizes = config.input_px**2, *[config.width] * config.depth, config.output_px**2
        for inputs, outputs in pairwise(sizes):
            layer = nn.Linear(inputs, outputs)
            nn.init.xavier_uniform_(layer.weight, generator=generator)  # equation 5.42
            nn.init.zeros_(layer.bias)
            layers += layer, ACTIVATIONS[config.activation]()
        self.layers = nn.Sequential(*layers[:-1]).to(pairs.device)

    def forward(self, patches: Tensor) -> Tensor:
        """Return the normalised target of (count, side, side) patches."""
        return self.layers((patches.flatten(1) - self.input_mean) / self.input_std)

    def target(self, noisy: Tensor, clean: Tensor) -> Tensor:
        middle = slice(self.border, self.border + self.config.output_px)
        wanted = noisy - clean if self.config.target == "noise" else clean
        return wanted[:, middle, middle].flatten(1)

    def loss(self, runner: Callable[[Tensor], Tensor], batch: tuple[Tensor, Tensor]) -> Tensor:
        wanted = (self.target(*batch) - self.target_mean) / self.target_std
        return F.mse_loss(runner(batch[0]), wanted)

    def denoise(self, image: NoisyImage) -> Pixels:
        """Denoise an image in the units of the training pairs."""
        return by_planes(image, self._plane, TILE_PX, self.config.input_px)

    def denoise_light(self, image: NoisyImage) -> Pixels:
        """The network knows one sky level and one sigma, so bring each plane to those."""

        def plane(part: NoisyImage) -> Pixels:
            level, sigma = background(part)
            scale = self.sigma / sigma
            pixels = self._averaged((part.pixels - level) * scale + self.level)
            return (pixels - self.level) / scale + level

        return by_planes(image, plane, TILE_PX, self.config.input_px)

    def _plane(self, plane: NoisyImage) -> Pixels:
        return self._averaged(plane.pixels)

    @torch.no_grad()
    def _averaged(self, pixels: Pixels) -> Pixels:
        side, output, stride = self.config.input_px, self.config.output_px, self.config.stride_px
        rows, columns = pixels.shape
        spare = [(0, max(output - length, (output - length) % stride)) for length in pixels.shape]
        padded = np.pad(pixels, np.add(spare, self.border), "symmetric")
        image = torch.from_numpy(padded).to(next(self.parameters()))
        outputs = self(image.unfold(0, side, stride).unfold(1, side, stride).flatten(0, 1)).T
        shape = tuple(length - 2 * self.border for length in padded.shape)
        total, count = (
            F.fold(values, shape, output, stride=stride)[0, :rows, :columns]
            for values in (outputs, torch.ones_like(outputs))
        )
        found = (total / count * self.target_std + self.target_mean).cpu().numpy()
        return pixels - found if self.config.target == "noise" else found


def trained(
    config: Thesis,
    pairs: ThesisPairs,
    seed: int = 0,
    report: Callable[[ThesisMLP, int], None] = lambda model, step: None,
    reports: int = 8,
) -> ThesisMLP:
    """`report` is given the network and the step, at even intervals."""
    model = ThesisMLP(config, pairs, seed)

    def tell(progress: Progress) -> None:
        report(model, progress.step)

    train(model, pairs, config.recipe(seed), loss=model.loss, report=tell, reports=reports)
    return model
