"""Slow changes across a sensor: a value for each tile, and the surface through those values."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from plat.sensor.frame import Pixels
from plat.sensor.robust import in_threads, row_bands

Rows = Callable[[slice], Pixels]  # makes an image band by band, so that it is never held whole


def tile_edges(length: int, side: int) -> Pixels:
    return np.linspace(0, length, max(round(length / side), 1) + 1).astype(np.intp)


def over_strips(function: Rows, shape: tuple[int, ...], side: int) -> list[Pixels]:
    """Call `function` with the rows of each strip of tiles."""
    strips = [slice(*ends) for ends in pairwise(tile_edges(shape[0], side).tolist())]
    groups = row_bands((len(strips), side * shape[1]), 1 << 19)
    results = in_threads(lambda group: [function(strip) for strip in strips[group]], groups)
    return [each for group in results for each in group]


def run_means(lines: Pixels, side: int) -> Pixels:
    """Average the last axis over each tile."""
    edges = tile_edges(lines.shape[-1], side)
    return (np.add.reduceat(lines, edges[:-1], axis=-1) / np.diff(edges)).astype(np.float32)


def tile_means(rows: Rows, shape: tuple[int, ...], side: int) -> Pixels:
    return np.array(over_strips(lambda s: run_means(rows(s).mean(axis=-2), side), shape, side))


def tile_medians(image: Pixels, side: int, points: int = 5) -> Pixels:
    """Return the median of a grid of `points` by `points` pixels in each tile."""
    fractions = (np.arange(points) + 0.5) / points
    rows, columns = (
        (edges[:-1, None] + np.diff(edges)[:, None] * fractions).astype(np.intp)
        for edges in (tile_edges(length, side) for length in image.shape)
    )

    def medians(strips: slice) -> Pixels:
        grids = image[rows[strips]].take(columns, axis=-1).transpose(0, 2, 1, 3)
        return np.sort(grids.reshape(len(grids), len(columns), -1))[..., points**2 // 2]

    groups = row_bands((len(rows), points * image.shape[1]))
    return np.concatenate(in_threads(medians, groups), dtype=np.float32)


class Surface:
    """Tile values, which belong to the tiles' centres, interpolated onto the rows asked for."""

    def __init__(self, tiles: Pixels, shape: tuple[int, ...], *, extrapolate: bool = True) -> None:
        left, right, share = _neighbours(tiles.shape[1], shape[1], extrapolate)
        self._wide = tiles.take(left, 1) + (tiles.take(right, 1) - tiles.take(left, 1)) * share
        self._above, self._below, self._share = _neighbours(len(tiles), shape[0], extrapolate)

    def __getitem__(self, rows: slice) -> Pixels:
        return self._between(rows, slice(None), self._share[rows, None])

    def whole(self) -> Pixels:
        image = np.empty((len(self._share), self._wide.shape[1]), self._wide.dtype)
        in_threads(lambda band: np.copyto(image[band], self[band]), row_bands(image.shape))
        return image

    def at(self, rows: Pixels, columns: Pixels) -> Pixels:
        return self._between(rows, columns, self._share[rows])

    def _between(self, rows: slice | Pixels, columns: slice | Pixels, share: Pixels) -> Pixels:
        start, result = (self._wide[line[rows], columns] for line in (self._above, self._below))
        result -= start
        result *= share
        result += start
        return result


def _neighbours(tiles: int, length: int, extrapolate: bool) -> tuple[Pixels, Pixels, Pixels]:
    """Return the two tiles nearest to each pixel of a line, and the second one's share in it."""
    position = (np.arange(length) + 0.5) * tiles / length - 0.5
    first = np.clip(np.floor(position), 0, max(tiles - 2, 0)).astype(np.intp)
    share = (position - first).astype(np.float32)
    return first, np.minimum(first + 1, tiles - 1), share if extrapolate else share.clip(0, 1)
