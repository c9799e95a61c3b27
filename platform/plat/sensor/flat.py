"""The response of each pixel to light."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from plat.sensor.frame import FrameInfo, Pixels, RowOrder
from plat.sensor.mosaic import band_of, cell_of, period_of, phases
from plat.sensor.noise import NoisyImage
from plat.sensor.robust import row_bands

LOW_RESPONSE = 0.05
OUTLIER_SIGMAS = 6
SHAPE_CHANGE = 0.02  # twilight gradients differ this much from flat to flat


@dataclass(frozen=True)
class Flat:
    response: Pixels  # mean one in each colour, so that a mosaic keeps its balance
    relative_variance: Pixels
    row_order: RowOrder | None


def filter_name(info: FrameInfo) -> str:
    return (info.filter or "").strip()


def master_flat(exposures: Callable[[], Iterable[NoisyImage]], row_order: RowOrder | None) -> Flat:
    """Sum dark-subtracted flats, without stars or cosmic rays. They are read twice, not held."""
    others, count = _mean_without_peak(exposures())
    signal, light, variance = (np.zeros_like(others) for _ in range(3))
    for image in exposures():
        for band, level in _levels_by_band(image.pixels, image.cfa):
            part = image.part(band)
            own_variance = part.variance(part.pixels)
            limit = others[band] * level * (1 + SHAPE_CHANGE) + OUTLIER_SIGMAS * own_variance**0.5
            kept = ~part.unusable & ((part.pixels <= limit) | (count < 2))
            signal[band] += kept * part.pixels
            light[band] += kept * level
            variance[band] += kept * own_variance
        cfa = image.cfa
        del image, part  # before the next is read
    response = np.divide(signal, light.clip(1e-20, out=light), out=light)
    for band, level in _levels_by_band(response, cfa):
        response[band] /= level
        lit = response[band] >= LOW_RESPONSE
        variance[band] *= lit / np.where(lit, signal[band], 1) ** 2
    return Flat(response, variance, row_order)


def _mean_without_peak(images: Iterable[NoisyImage]) -> tuple[Pixels, int]:
    """Return each pixel's mean relative light without its brightest, and the number of images."""
    count = 0
    for image in images:
        if not count:
            total, peak = np.zeros_like(image.pixels), np.zeros_like(image.pixels)
        for band, level in _levels_by_band(image.pixels, image.cfa):
            relative = image.pixels[band] / level
            total[band] += relative
            np.maximum(peak[band], relative, out=peak[band])
        count += 1
        del image
    total -= peak
    total /= max(count - 1, 1)
    return total, count


def _levels_by_band(image: Pixels, cfa: str | None) -> Iterator[tuple[slice, Pixels]]:
    """Yield bands of rows, with the whole image's mean in the colour of each of their pixels."""
    cell, period = cell_of(cfa or "G"), period_of(cfa)
    parts = [(colour, image[at]) for colour, at in zip(cell.flat, phases(period), strict=True)]
    levels = np.ones(cell.shape, np.float32)
    for colour in np.unique(cell[: image.shape[0], : image.shape[1]]):
        means = [part.mean(dtype=np.float64) for own, part in parts if own == colour and part.size]
        levels[cell == colour] = max(np.mean(means), 1e-20)
    for band in row_bands(image.shape):
        yield band, band_of(levels, band, image.shape[1])
