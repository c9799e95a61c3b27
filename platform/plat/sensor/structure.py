"""Splits a mean dark into what neighbours share and what is each pixel's own."""

import numpy as np

from plat.sensor.frame import Pixels
from plat.sensor.mosaic import band_of, phases
from plat.sensor.robust import in_threads, row_bands, sample, sigma_of
from plat.sensor.tiling import Surface, over_strips, run_means, tile_edges, tile_means, tile_medians

TILE = 16
SHORTEST_LINE = 32  # a shorter row or column does not average its pixels' noise away


def smooth_part(image: Pixels) -> Pixels:
    """Return the level and glow, without hot pixels."""
    rough = tile_medians(image, TILE)
    rest = image - Surface(rough, image.shape).whole()
    limit = 4 * sigma_of(sample(rest))
    finer = tile_means(lambda rows: rest[rows].clip(-limit, limit), image.shape, TILE)
    return Surface(rough + finer, image.shape).whole()


def own_part(image: Pixels, period: int = 2, out: Pixels | None = None) -> tuple[Pixels, Pixels]:
    """Return each pixel's excess over level, glow, colour, row and column; and the columns' own."""
    excess = np.empty(image.shape, np.float32) if out is None else out
    (height, width), lined = image.shape, min(image.shape) >= SHORTEST_LINE
    cell = [np.median(sample(image[at], 1 << 12)) if image[at].size else 0 for at in phases(period)]
    colours = np.array(cell, np.float32).reshape(period, period)

    def uncolour(rows: slice) -> None:
        np.subtract(image[rows], band_of(colours, rows, width), out=excess[rows])

    in_threads(uncolour, row_bands(image.shape))
    rough, some = Surface(tile_medians(excess, TILE), image.shape), np.s_[:: max(height // 63, 1)]
    # A bad column lies beyond the clipping below, so a median takes it first.
    first_columns = np.median(excess[some] - rough[some], axis=0) * lined
    _subtract(excess, rough, np.zeros(height, np.float32), first_columns)

    limit, row_means = 4 * sigma_of(sample(excess)), np.empty(height, np.float32)

    def core_means(rows: slice) -> Pixels:
        core = excess[rows].clip(-limit, limit)
        row_means[rows] = core.mean(axis=1)
        return core.mean(axis=0)

    means = np.array(over_strips(core_means, image.shape, TILE))
    heights = np.diff(tile_edges(height, TILE)).astype(np.float32)
    columns = np.average(means, axis=0, weights=heights) * lined
    rows = (row_means - columns.mean()) * lined
    tiles = run_means(means - columns, TILE) - run_means(rows, TILE)[:, None]
    _subtract(excess, Surface(tiles, image.shape), rows, columns)
    return excess, first_columns + columns


def _subtract(image: Pixels, surface: Surface, rows: Pixels, columns: Pixels) -> None:
    def subtract(band: slice) -> None:
        image[band] -= surface[band] + rows[band, None] + columns

    in_threads(subtract, row_bands(image.shape))
