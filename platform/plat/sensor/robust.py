"""Statistics that hot pixels, cosmic rays and stars do not move."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from plat.sensor.frame import Pixels

SAMPLE_SIZE = 1 << 17
MEDIAN_SQUARE = 0.455  # of a normal deviate
MOST_THREADS = 8  # beyond this, memory and the disk are the limit


def sample(image: Pixels, size: int = SAMPLE_SIZE) -> Pixels:
    """Return about `size` pixels, spread over every column and mosaic phase."""
    stride = _sample_stride(image.shape, size)
    return image.ravel()[::stride].copy() if image.flags.c_contiguous else image.flat[::stride]


def sample_points(shape: tuple[int, ...]) -> tuple[Pixels, Pixels]:
    """Return the rows and columns that `sample` reads."""
    return np.divmod(np.arange(0, math.prod(shape), _sample_stride(shape, SAMPLE_SIZE)), shape[1])


def _sample_stride(shape: tuple[int, ...], size: int) -> int:
    stride = max(math.prod(shape) // size, 1)
    while math.gcd(stride, 6 * shape[-1]) > 1:
        stride += 1
    return stride


def evenly_spaced(length: int, most: int) -> list[int]:
    """Return up to `most` indices, from the first to the last."""
    return np.unique(np.linspace(0, length - 1, most).round().astype(int)).tolist()


def clipped_moments(values: Pixels) -> tuple[float, float]:
    """Return the mean and sigma of the core. Unlike a median, they resolve part of a count."""
    # Sorting is several times quicker than NumPy's median and quantile.
    ordered = np.sort(values[np.isfinite(values)]).astype(np.float64)
    if not ordered.size:
        return 0.0, 0.0
    centre = _quantile(ordered, 0.5)
    deviations = ordered - centre
    distances = np.sort(np.abs(deviations))
    # Where noise is below one count, most values equal the median, and the next is no outlier.
    nearest = distances[distances.searchsorted(0, "right") :][:1]
    limit = 4 * max(_quantile(distances, 0.68), nearest.min(initial=_quantile(distances, 0.99)))
    core = deviations[deviations.searchsorted(-limit) : deviations.searchsorted(limit, "right")]
    return centre + float(core.mean()), float(core.std())


def _quantile(ordered: Pixels, share: float) -> float:
    position = share * (len(ordered) - 1)
    below, above = ordered[math.floor(position)], ordered[math.ceil(position)]
    return float(below + (above - below) * (position % 1))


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


def in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], *, spare: int = 0
) -> list[Result]:
    """Map NumPy's work over the cores. `spare` threads fill in while others wait for a disk."""
    if len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(min((os.cpu_count() or 1) + spare, MOST_THREADS)) as pool:
        return list(pool.map(function, items))
