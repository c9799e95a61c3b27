"""Tile geometry, from shapes alone."""

from dataclasses import dataclass
from itertools import pairwise, product

Area = tuple[slice, slice]


@dataclass(frozen=True)
class Tile:
    read: Area  # of the image, with the halo
    keep: Area  # of what was read
    write: Area  # of the image


def tiles(shape: tuple[int, ...], side: int, halo: int, grid: int = 1) -> list[Tile]:
    """Cover `shape` with even tiles of about `side` at most, with corners on a `grid`."""
    halo = -(-halo // grid) * grid

    def spans(length: int) -> list[tuple[slice, slice, slice]]:
        cells = -(-length // grid)
        count = min(-(-length // side), cells)
        edges = [min(cells * index // count * grid, length) for index in range(count + 1)]
        return [
            (
                slice(first := max(start - halo, 0), min(stop + halo, length)),
                slice(start - first, stop - first),
                slice(start, stop),
            )
            for start, stop in pairwise(edges)
        ]

    return [Tile(*zip(*pair, strict=True)) for pair in product(spans(shape[0]), spans(shape[1]))]
