"""The response of each pixel to light."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from plat.sensor.frame import FrameInfo, Pixels, RowOrder
from plat.sensor.mosaic import cell_of, period_of, phases, repeated
from plat.sensor.noise import NoisyImage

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
    total: Pixels = np.zeros((1, 1), np.float32)
    peak = total
    count = 0
    for image in exposures():
        relative = image.pixels / _colour_levels(image.pixels, image.cfa)
        total, peak, count = total + relative, np.maximum(peak, relative), count + 1
    without_peak = (total - peak) / max(count - 1, 1)
    signal, light, variance = np.zeros((3, *total.shape), np.float32)
    for image in exposures():
        level, own_variance = _colour_levels(image.pixels, image.cfa), image.variance(image.pixels)
        limit = without_peak * level * (1 + SHAPE_CHANGE) + OUTLIER_SIGMAS * np.sqrt(own_variance)
        kept = ~image.unusable & ((image.pixels <= limit) | (count < 2))
        signal += kept * image.pixels
        light += kept * level
        variance += kept * own_variance
    response = signal / np.maximum(light, 1e-20)
    response /= _colour_levels(response, image.cfa)
    lit = response >= LOW_RESPONSE
    return Flat(response, lit * variance / np.where(lit, signal, 1) ** 2, row_order)


def _colour_levels(image: Pixels, cfa: str | None) -> Pixels:
    if not cfa:
        return np.float32(max(image.mean(dtype=np.float64), 1e-20)).reshape(1, 1)
    cell = cell_of(cfa)
    means = np.reshape([image[phase].mean() for phase in phases(period_of(cfa))], cell.shape)
    for colour in np.unique(cell):
        means[cell == colour] = max(means[cell == colour].mean(), 1e-20)
    return repeated(means, image.shape)
