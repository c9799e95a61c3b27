"""Runs a classical denoiser over a frame, one tile and one colour plane at a time."""

from collections.abc import Callable, Sequence

import numpy as np

from plat.methods.tiles import tiles
from plat.sensor.frame import Pixels
from plat.sensor.mosaic import period_of, phases
from plat.sensor.noise import NoisyImage
from plat.sensor.repair import fill_in
from plat.sensor.robust import sample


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
    result = np.empty(shape, np.float32)
    for tile in tiles(shape, side * period, halo * period, period):
        pixels, further = image.pixels[tile.read].astype(np.float32), layers(*tile.read)
        floor, slope, unusable = (
            np.broadcast_to(whole, shape)[tile.read]
            for whole in (image.floor_adu2, image.slope_adu, image.unusable)
        )
        fill_in(pixels, unusable, period)
        for phase in phases(period):
            if pixels[phase].size:
                values, *noise = (each[phase].astype(np.float32) for each in (pixels, floor, slope))
                plane = NoisyImage(values, noise[0], noise[1], unusable[phase])
                pixels[phase] = method(plane, *(layer[..., *phase] for layer in further))
        result[tile.write] = pixels[tile.keep]
    return result


def background(image: NoisyImage) -> tuple[float, float]:
    """Return the sky's level and its sigma, which is the unit of every prior's weight."""
    slope = np.broadcast_to(image.slope_adu, image.pixels.shape)
    level = max(float(np.median(sample(image.pixels))), 0)
    return level, float(np.sqrt(np.median(sample(image.floor_adu2) + sample(slope) * level)))
