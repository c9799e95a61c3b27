"""Statistics that hot pixels, cosmic rays and stars do not move."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from plat.sensor.frame import Pixels

Item = TypeVar("Item")
Result = TypeVar("Result")
SAMPLE_SIZE = 1 << 17
MOST_THREADS = 8  # beyond this, memory and the disk are the limit


def sample(image: Pixels, size: int = SAMPLE_SIZE) -> Pixels:
    """Return about `size` pixels, spread over every column and mosaic phase."""
    stride = max(image.size // size, 1)
    while math.gcd(stride, 6 * image.shape[-1]) > 1:
        stride += 1
    return image.flat[::stride]


def evenly_spaced(length: int, most: int) -> list[int]:
    """Return up to `most` indices, from the first to the last."""
    return np.unique(np.linspace(0, length - 1, most).round().astype(int)).tolist()


def clipped_moments(values: Pixels) -> tuple[float, float]:
    """Return the mean and sigma of the core. Unlike a median, they resolve part of a count."""
    values = values[np.isfinite(values)]
    if not values.size:
        return 0.0, 0.0
    centre = float(np.median(values))
    deviations = values.astype(np.float64) - centre
    distances = np.abs(deviations)
    usual, far = np.quantile(distances, [0.68, 0.99])
    # Where noise is below one count, most values equal the median, and the next is no outlier.
    scale = max(usual, distances[distances > 0].min(initial=far))
    core = deviations[distances <= 4 * scale]
    return centre + float(core.mean()), float(core.std())


def sigma_of(values: Pixels) -> float:
    return clipped_moments(values)[1]


def median_error(values: Pixels) -> float:
    return float(1.85 * np.median(np.abs(values - np.median(values))) / np.sqrt(len(values)))


def variance_limit(freedom: int) -> float:
    """Return how many times its true value a measured variance reaches once in some thousands."""
    return 1 + 4 * math.sqrt(2 / freedom) + 6 / freedom


def row_bands(shape: tuple[int, ...], pixels: int = 1 << 17) -> list[slice]:
    """Cut an image into bands of rows that fit the processor's cache."""
    rows = max(pixels // shape[-1], 1)
    return [slice(top, min(top + rows, shape[-2])) for top in range(0, shape[-2], rows)]


def in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map NumPy's work, which lets go of the interpreter, over the cores."""
    if len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as pool:
        return list(pool.map(function, items))


def tile_edges(length: int, side: int) -> Pixels:
    return np.linspace(0, length, max(round(length / side), 1) + 1).astype(np.intp)


def tile_means(image: Pixels, side: int) -> Pixels:
    rows, columns = (tile_edges(length, side) for length in image.shape)
    strips = np.array([strip.mean(axis=0) for strip in np.split(image, rows[1:-1])])
    return (np.add.reduceat(strips, columns[:-1], axis=1) / np.diff(columns)).astype(np.float32)


def tile_medians(image: Pixels, side: int, points: int = 5) -> Pixels:
    """Return the median of a grid of `points` by `points` pixels in each tile."""
    fractions = (np.arange(points) + 0.5) / points
    rows, columns = (
        (edges[:-1, None] + np.diff(edges)[:, None] * fractions).astype(np.intp)
        for edges in (tile_edges(length, side) for length in image.shape)
    )
    grids = image[rows[:, None, :, None], columns[None, :, None, :]]
    ordered = np.sort(grids.reshape(len(rows), len(columns), -1), axis=-1)
    return ordered[..., points**2 // 2].astype(np.float32)


def spread_tiles(tiles: Pixels, shape: tuple[int, ...], *, extrapolate: bool = True) -> Pixels:
    """Interpolate tile values, which belong to the tiles' centres, onto every pixel."""

    def stretch(values: Pixels, length: int) -> Pixels:
        if len(values) == 1:
            return np.repeat(values, length, axis=0)
        position = (np.arange(length) + 0.5) * len(values) / length - 0.5
        below = np.clip(np.floor(position), 0, len(values) - 2).astype(np.intp)
        share = (position - below).astype(np.float32)[:, None]
        share, rises = share if extrapolate else share.clip(0, 1), np.diff(values, axis=0)
        stretched = np.empty((length, values.shape[1]), values.dtype)

        def fill(band: slice) -> None:
            np.multiply(rises[below[band]], share[band], out=stretched[band])
            stretched[band] += values[below[band]]

        in_threads(fill, row_bands(stretched.shape))
        return stretched

    return stretch(np.ascontiguousarray(stretch(tiles.T, shape[1]).T), shape[0])
