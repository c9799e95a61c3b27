"""Splits a mean dark into what neighbours share and what is each pixel's own."""

import numpy as np

from plat.sensor.frame import Pixels
from plat.sensor.mosaic import phases
from plat.sensor.robust import sample, sigma_of, spread_tiles, tile_means, tile_medians

TILE = 16
SHORTEST_LINE = 32  # a shorter row or column does not average its pixels' noise away


def smooth_part(image: Pixels) -> Pixels:
    """Return the level and glow, without hot pixels."""
    rough = tile_medians(image, TILE)
    rest = image - spread_tiles(rough, image.shape)
    limit = 4 * sigma_of(sample(rest))
    return spread_tiles(rough + tile_means(rest.clip(-limit, limit, out=rest), TILE), image.shape)


def own_part(image: Pixels, period: int = 2) -> tuple[Pixels, Pixels]:
    """Return each pixel's excess over level, glow, colour, row and column; and the columns' own."""
    excess = image.astype(np.float32)
    for phase in phases(period):
        if excess[phase].size:
            excess[phase] -= np.median(sample(excess[phase], 1 << 12))
    excess -= spread_tiles(tile_medians(excess, TILE), excess.shape)
    columns = np.zeros(excess.shape[1], np.float32)
    if min(excess.shape) >= SHORTEST_LINE:
        # A bad column lies beyond the clipping below, so a median takes it first.
        columns = np.median(excess[:: max(len(excess) // 63, 1)], axis=0)
        excess -= columns
    limit = 4 * sigma_of(sample(excess))
    core = excess.clip(-limit, limit)
    if min(excess.shape) >= SHORTEST_LINE:
        columns = columns + _remove_means(excess, core, axis=0)
        _remove_means(excess, core, axis=1)
    excess -= spread_tiles(tile_means(core, TILE), excess.shape)
    return excess, columns


def _remove_means(excess: Pixels, core: Pixels, axis: int) -> Pixels:
    means = core.mean(axis=axis, keepdims=True)
    excess -= means
    core -= means
    return means.ravel()
