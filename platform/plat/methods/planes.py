"""Runs a classical denoiser over a frame, one tile and one colour plane at a time."""

from collections.abc import Callable, Sequence
from itertools import pairwise, product

import numpy as np

from plat.sensor.correct import fill_in
from plat.sensor.frame import Pixels
from plat.sensor.mosaic import period_of, phases
from plat.sensor.noise import NoisyImage
from plat.sensor.robust import sample, tile_edges


def by_planes(
    image: NoisyImage,
    method: Callable[..., Pixels],
    side: int,
    halo: int,
    layers: Callable[[slice, slice], Sequence[Pixels]] = lambda rows, columns: (),
) -> Pixels:
    """Call `method(plane, *layers)` on tiles of about `side` pixels of one colour.

    `layers` reads further arrays for some rows and columns. Unusable pixels arrive filled in.
    """
    period, shape = period_of(image.cfa), image.pixels.shape
    slope = np.broadcast_to(np.asarray(image.slope_adu, np.float32), shape)
    spans = [list(pairwise(tile_edges(length, side * period))) for length in shape]
    result = np.empty(shape, np.float32)
    for (top, bottom), (left, right) in product(*spans):
        above, before = min(top, halo * period), min(left, halo * period)
        area = np.s_[top - above : bottom + halo * period, left - before : right + halo * period]
        tile, further = image.pixels[area].astype(np.float32), layers(*area)
        fill_in(tile, image.unusable[area], period)
        maps = [whole[area] for whole in (image.floor_adu2, slope, image.unusable)]
        for phase in phases(period):
            if tile[phase].size:
                plane = NoisyImage(tile[phase].copy(), *(part[phase] for part in maps))  # type: ignore[arg-type]
                tile[phase] = method(plane, *(layer[..., *phase] for layer in further))
        result[top:bottom, left:right] = tile[above:, before:][: bottom - top, : right - left]
    return result


def background(image: NoisyImage) -> tuple[float, float]:
    """Return the sky's level and its sigma, which is the unit of every prior's weight."""
    slope = np.broadcast_to(image.slope_adu, image.pixels.shape)
    level = max(float(np.median(sample(image.pixels))), 0)
    return level, float(np.sqrt(np.median(sample(image.floor_adu2) + sample(slope) * level)))
