"""Gives back the light that the network removed on large scales.

A network that minimises error flattens faint nebulosity into the sky, and lifts blank sky by the
stars that might hide in it. Returning the wide mean of what it removed undoes both.
"""

from torch import Tensor

from plat.methods.features import CELL_PX
from plat.methods.filters import blur, cell_sums, enlarge
from plat.methods.windows import in_windows

SPACINGS = (1, 2, 2, 3)  # of cells: close to a Gaussian with a sigma of 12 pixels
CONSERVE_REACH_PX = (sum(SPACINGS) + 2) * CELL_PX


def conserve(denoised: Tensor, *images: Tensor) -> Tensor:
    """`images` are the pixels, floor, slope and usable that the network was given."""

    def sums(_: Tensor, denoised: Tensor, *images: Tensor) -> tuple[Tensor, Tensor]:
        pixels, floor, slope, usable = images
        weight = usable / floor.addcmul(slope, denoised.clamp(min=0))
        return cell_sums((pixels - denoised).mul_(weight), CELL_PX), cell_sums(weight, CELL_PX)

    def add(cells: Tensor, denoised: Tensor) -> tuple[Tensor]:
        return (enlarge(cells, CELL_PX).add_(denoised),)

    cells = denoised[:, ::CELL_PX, ::CELL_PX]
    removed, weight = in_windows(sums, 0, CELL_PX**2, cells, denoised, *images)
    for spacing in SPACINGS:
        removed, weight = blur(removed, spacing), blur(weight, spacing)
    return in_windows(add, 1, CELL_PX**2, removed.div_(weight.add_(1e-12)), denoised)[0]
