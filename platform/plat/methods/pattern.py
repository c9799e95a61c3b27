"""Moves between a mosaic's pixels, (1, rows, columns), and a map of cells for each colour."""

from functools import cached_property
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from plat.methods.features import CELL_PX
from plat.methods.filters import cell_sums, enlarge


class Pattern:
    """`colours` holds each pixel's colour, numbered from zero, and repeats after `period`."""

    def __init__(self, colours: Tensor, count: int, period: int) -> None:
        self.colours, self.count, self.period = colours, count, period

    @staticmethod
    def of(colours: Tensor, count: int, period: int) -> "Pattern":
        return (Bayer if period == 2 else Pattern)(colours, count, period)

    def own(self, values: Tensor) -> Tensor:
        """Give each pixel its colour's value."""
        rows = self.colours.shape[1]
        lines = values.flatten()[self.colours[:, : self.period].long()]
        return lines.repeat(1, -(-rows // self.period), 1)[:, :rows]

    def sums(self, image: Tensor) -> Tensor:
        """Sum each colour's pixels in each cell."""
        return torch.cat([cell_sums(image * mask, CELL_PX) for mask in self._masks])

    def spread(self, cells: Tensor) -> Tensor:
        """Give each pixel the interpolated value of its own colour's cells."""
        image = cells.new_zeros(self.colours.shape)
        for plane, mask in zip(cells, self._masks, strict=True):
            image.addcmul_(enlarge(plane[None], CELL_PX), mask)
        return image

    @cached_property
    def _masks(self) -> list[Tensor]:
        return [self.own(row) for row in torch.eye(self.count, device=self.colours.device)]


class Bayer(Pattern):
    """The same results at a third of the cost, as every cell is laid out alike."""

    def sums(self, image: Tensor) -> Tensor:
        upper, lower = image[0].unflatten(0, (-1, 2, 2)).unbind(1)
        left, right = (upper + lower).unflatten(2, (-1, 2, 2)).permute(3, 1, 4, 0, 2)
        phases = torch.add(left, right, out=image.new_empty(left.shape)).flatten(0, 1)
        corner = self.colours[0, :2, :2].flatten().long()
        return image.new_zeros(self.count, *phases.shape[1:]).index_add_(0, corner, phases)

    def spread(self, cells: Tensor) -> Tensor:
        _, rows, columns = cells.shape
        padded, corner = F.pad(cells, (1, 1, 1, 1), "replicate"), self.colours[0, :2, :2].tolist()
        # For each place in a cell: where its other cell starts in `padded`, and that one's share.
        beside = (0, 3 / 8), (0, 1 / 8), (2, 1 / 8), (2, 3 / 8)
        wide, image = cells.new_empty(2, rows + 2, columns, 4), cells.new_empty(rows, 4, columns, 4)
        for y, (x, (start, share)) in product((0, 1), enumerate(beside)):
            plane = padded[corner[y][x % 2]]
            wide[y, ..., x] = plane[:, 1:-1].lerp(plane[:, start : start + columns], share)
        for y, (start, share) in enumerate(beside):
            lines = wide[y % 2]
            torch.lerp(lines[1:-1], lines[start : start + rows], share, out=image[:, y])
        return image.view(self.colours.shape)
