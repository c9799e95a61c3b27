"""Denoises a colour mosaic as one grey image, so that all its pixels help to find each source.

The sky and the typical source are made grey. Afterwards every source gets its own colour back from
what the network removed, as far as that stands out from the noise.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from plat.methods.features import CELL_PX, LEVEL_REACH_PX, backdrop
from plat.methods.filters import blur, cell_sums, enlarge
from plat.methods.strips import by_strips

COLOUR_REACH_PX = LEVEL_REACH_PX + 8 * CELL_PX
COLOUR_SPREAD = 0.5  # of sources about the frame's typical colour, as a share of their light
WING_SIGMAS = 1.5
SIGNIFICANT = 9.0  # squared sigmas


@dataclass(frozen=True)
class Mosaic:
    """Tensors are (1, rows, columns); those of cells have a last axis for the colours."""

    colours: Tensor  # each pixel's, numbered from zero
    sky_cells: Tensor  # each colour's sky, beyond the grey one
    grey_cells: Tensor
    balance: Tensor

    @classmethod
    def of(cls, colours: Tensor, *images: Tensor, balance: Tensor | None = None) -> "Mosaic":
        """`balance` is the typical source's colour. Without it, it is measured here."""
        pixels, floor, slope, usable = images
        cell = colours[:, :6, :6]
        shares = torch.bincount(cell.flatten().long()) / cell.numel()
        # A cell holds few pixels of one colour, so its mean has more photon noise.
        cells = [
            backdrop(pixels, floor, slope, usable * (colours == colour), 1 / share)
            for colour, share in enumerate(shares.tolist())
        ]
        narrow, sky, per_sigma = torch.stack(cells, -1).unbind(-2)
        if balance is None:
            sources = narrow - sky
            sources = sources[(sources * per_sigma).mean(-1) > 1]
            tints = (sources / (sources.abs() @ shares)[:, None]).sum(0)
            balance = ((tints + 10) / (len(sources) + 10)).clamp(0.3, 3)
        # The grey image keeps what sky it can, so that its dark lanes have their own low noise.
        grey = (sky / balance).amin(-1)
        return cls(colours, sky - grey[..., None] * balance, grey, balance)

    def to_grey(self, *images: Tensor) -> tuple[Tensor, ...]:
        """Return pixels, floor, slope and usable."""

        def stage(cells: Tensor, colours: Tensor, *images: Tensor) -> tuple[Tensor, ...]:
            pixels, floor, slope = images
            sky, scale = _own(cells, colours), (1 / self.balance).take(colours.long())
            grey = (pixels - sky).mul_(scale)
            return grey, floor.addcmul(slope, sky.clamp_(min=0)).mul_(scale**2), slope * scale

        greys = by_strips(stage, 1, CELL_PX**2, self.sky_cells, self.colours, *images[:3])
        return *greys, images[3]

    def from_grey(self, denoised: Tensor, *greys: Tensor) -> Tensor:
        masks = torch.arange(len(self.balance), device=denoised.device).byte()
        masks = masks.view(-1, 1, 1, 1)

        def stage(sky: Tensor, grey_sky: Tensor, colours: Tensor, *images: Tensor) -> tuple[Tensor]:
            smooth, noisy, floor, slope, usable = images
            sky_light = enlarge(grey_sky, CELL_PX)
            light = smooth - sky_light
            weight = usable / floor.addcmul(slope, smooth.clamp(min=0))
            weights = (colours == masks).to(weight.dtype).mul_(weight)

            def near(image: Tensor | float) -> Tensor:
                """Sum over each colour's pixels within about five pixels."""
                sums = cell_sums(weights * image, CELL_PX)
                return blur(sums).mul_(4).movedim(0, -1)

            # Fit each colour's share of the light: first in the cores, then in the wings.
            wing = WING_SIGMAS / floor.addcmul(slope, sky_light.clamp(min=0)).rsqrt_()
            result, colours = smooth, colours.long()
            for shape in light, torch.minimum(light, wing):
                evidence = _own(near(shape**2) + COLOUR_SPREAD**-2, colours)
                tint = _own(near((noisy - result) * shape), colours).div_(evidence)
                result = result.addcmul(shape, tint)
            # What remains is light unlike the grey image, such as a nebula in one colour.
            total = near(1.0) + 1e-12
            rest = near(noisy - result) / total
            rest *= (1 - SIGNIFICANT / (rest**2 * total * 16 / 9 + 1e-12)).clamp_(min=0)
            cells = sky + rest * self.balance
            return (_own(cells, colours).addcmul_(result, self.balance.take(colours)),)

        maps = self.sky_cells, self.grey_cells, self.colours
        return by_strips(stage, 8, CELL_PX**2, *maps, denoised, *greys)[0]


def _own(cells: Tensor, colours: Tensor) -> Tensor:
    """Give each pixel the value for its own colour."""
    return enlarge(cells[0].movedim(-1, 0), CELL_PX).gather(0, colours.long())
