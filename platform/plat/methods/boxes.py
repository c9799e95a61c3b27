"""The mean, any and all of the square around each pixel. Beyond the edge, the edge repeats."""

from functools import reduce

import numpy as np

from plat.sensor.frame import Pixels
from plat.sensor.robust import in_threads, row_bands


def box_mean(image: Pixels, side: int) -> Pixels:
    sums = _over_boxes(np.add, image.astype(np.float32, copy=False), side)
    return np.divide(sums, side**2, out=sums)


def box_any(mask: Pixels, side: int) -> Pixels:
    return _over_boxes(np.logical_or, mask, side) if mask.any() else mask.copy()


def box_all(mask: Pixels, side: int) -> Pixels:
    return ~box_any(~mask, side)


def _over_boxes(combine: np.ufunc, image: Pixels, side: int) -> Pixels:
    """By shifted bands, which are several times quicker than SciPy's filters on a large image."""
    result, reach, (rows, columns) = np.empty(image.shape, image.dtype), side // 2, image.shape

    def run(band: slice) -> None:
        lines = image[np.arange(band.start - reach, band.stop + reach).clip(0, rows - 1)]
        tall = reduce(combine, (lines[n : n + band.stop - band.start] for n in range(side)))
        tall = np.pad(tall, ((0, 0), (reach, reach)), "edge")
        result[band] = reduce(combine, (tall[:, n : n + columns] for n in range(side)))

    in_threads(run, row_bands(image.shape))
    return result
