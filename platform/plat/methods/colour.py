"""Denoises a colour mosaic as one grey image, so that all its pixels help to find each source.

Each colour's sky is taken off, and the typical source is made grey. Afterwards every source gets
its own colour back from what the network removed, as far as that stands out from the noise.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from plat.methods.features import CELL_PX, LEVEL_REACH_PX, backdrop_of
from plat.methods.filters import blur
from plat.methods.pattern import Pattern
from plat.methods.windows import in_windows

RECOLOUR_CELLS = 10
COLOUR_REACH_PX = LEVEL_REACH_PX + RECOLOUR_CELLS * CELL_PX
COLOUR_SPREAD = 0.5  # of sources about the frame's typical colour, as a share of their light
WING_SIGMAS = 1.5
LANE_SIGMAS = 6.0  # with fewer, noise would set its own weight, and bias fluxes
SIGNIFICANT = 9.0  # squared sigmas
SUSPECT, EXCESSIVE = 1.3, 1.8  # the variance of what was removed, over that of the noise


@dataclass(frozen=True)
class Mosaic:
    """Images are (1, rows, columns). Maps of cells have a plane for each colour."""

    colours: Tensor  # each pixel's, numbered from zero
    pattern_of: Callable[[Tensor], Pattern]  # a window of those
    sky_cells: Tensor
    balance: Tensor  # the typical source's colour, (colours, 1, 1)

    @classmethod
    def of(cls, colours: Tensor, period: int, *images: Tensor, balance: Tensor | None) -> "Mosaic":
        """Without `balance`, it is measured here."""
        pixels, floor, slope, usable = images
        cell = colours[:, :6, :6]
        shares = (torch.bincount(cell.flatten().long()) / cell.numel())[:, None, None]
        pattern_of = partial(Pattern.of, count=len(shares), period=period)

        def sums(_: Tensor, colours: Tensor, *images: Tensor) -> tuple[Tensor, ...]:
            pixels, floor, usable = images
            pattern, precision = pattern_of(colours), usable / floor
            return pattern.sums(precision), pattern.sums(precision.mul_(pixels))

        # A cell holds few pixels of one colour, so its mean has more photon noise.
        slope = slope[:, ::CELL_PX, ::CELL_PX] / shares
        precision, total = in_windows(sums, 0, CELL_PX**2, slope, colours, pixels, floor, usable)
        narrow, sky, per_sigma = backdrop_of(precision, total, slope)
        if balance is None:
            sources = narrow - sky
            sources = sources[:, None, (sources * per_sigma).mean(0) > 1]
            tints = (sources / (sources.abs() * shares).sum(0)).sum(-1, keepdim=True)
            balance = ((tints + 10) / (sources.shape[-1] + 10)).clamp(0.3, 3)
        return cls(colours, pattern_of, sky, balance)

    def to_grey(self, *images: Tensor) -> tuple[Tensor, ...]:
        """Return pixels, floor, slope and usable."""

        def stage(cells: Tensor, colours: Tensor, *images: Tensor) -> tuple[Tensor, ...]:
            pixels, floor, slope = images
            pattern = self.pattern_of(colours)
            sky, scale = pattern.spread(cells), pattern.own(1 / self.balance)
            grey = (pixels - sky).mul_(scale)
            # In a dark lane or beside a bright edge, there is less light than the sky's level.
            most = floor.addcmul(slope, pixels).clamp_(min=0).sqrt_().mul_(LANE_SIGMAS).add_(pixels)
            floor = floor.addcmul(slope, most.clamp_(max=sky).clamp_(min=0))
            return grey, floor.mul_(scale).mul_(scale), slope * scale

        greys = in_windows(stage, 1, CELL_PX**2, self.sky_cells, self.colours, *images[:3])
        return *greys, images[3]

    def from_grey(self, denoised: Tensor, *greys: Tensor) -> Tensor:
        maps = self.sky_cells, self.colours
        return in_windows(self._recolour, RECOLOUR_CELLS, CELL_PX**2, *maps, denoised, *greys)[0]

    def _recolour(self, sky: Tensor, colours: Tensor, *images: Tensor) -> tuple[Tensor]:
        smooth, noisy, floor, slope, usable = images
        pattern = self.pattern_of(colours)

        def weight_of(signal: Tensor) -> Tensor:
            return usable / floor.addcmul(slope, signal.clamp(min=0))

        def near(weighted: Tensor) -> Tensor:
            """Sum over each colour's pixels within about five pixels."""
            return blur(pattern.sums(weighted)).mul_(4)

        # Fit each colour's share of the light: first in the cores, then in the wings.
        wing = WING_SIGMAS / floor.rsqrt()
        result, weight = smooth, weight_of(smooth)
        for shape in smooth, torch.minimum(smooth, wing, out=wing):
            weighted = weight * shape
            overlap = near((noisy - result).mul_(weighted))
            evidence = near(weighted.mul_(shape)) + COLOUR_SPREAD**-2
            result = pattern.spread(overlap / evidence).mul_(shape).add_(result)
        # What remains is light unlike the grey image, such as a nebula in one colour.
        total = near(weight) + 1e-12
        rest = near(weight.mul_(noisy - result)) / total
        rest *= (1 - SIGNIFICANT / (rest**2 * total * 16 / 9 + 1e-12)).clamp_(min=0)
        result += pattern.spread(rest)
        # Where more was removed than noise explains, the colours were wrong: give the excess back.
        removed = noisy - result
        ratio = blur(near(weight_of(result).mul_(removed).mul_(removed)), 2)
        ratio /= blur(near(usable), 2) + 1e-6
        doubt = ((ratio - SUSPECT) / (EXCESSIVE - SUSPECT)).clamp_(0, 1)
        result.addcmul_(removed, pattern.spread(doubt * (1 - 1 / ratio.clamp_(min=1))))
        return (pattern.spread(sky).addcmul_(result, pattern.own(self.balance)),)
