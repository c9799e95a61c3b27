"""Garg's dark-frame Markov random field: choose for each pixel the noise that it holds.

A label costs -log of its frequency in that pixel's darks, and two neighbours cost
`weight * min(|difference after denoising|, truncation)`, in units of the background's noise.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from plat.methods.belief import PairCosts, best_labels, turned
from plat.methods.planes import background, by_planes
from plat.sensor.frame import Pixels
from plat.sensor.noise import NoisyImage
from plat.sensor.robust import clipped_moments, row_bands, sample

TILE_PX, HALO_PX = 512, 8
LEAST_SIGMAS, MOST_SIGMAS = 2.5, 4.0  # the labels' reach; a dark beyond it holds a cosmic ray
MOST_CORRELATION = 0.35  # beyond it, the flaws of a small library add up along a whole column
SMOOTH_PX = 9

# For some rows and columns: (dark - master) / its sigma, as (darks, rows, columns).
Deviations = Callable[[slice, slice], Pixels]


@dataclass(frozen=True)
class Field:
    weight: float
    truncation: float = 3.0
    labels: int = 10
    sweeps: int = 2
    coupling: bool = False  # learn how noise correlates along each row and each column


def mrf(
    image: NoisyImage,
    field: Field,
    deviations: Deviations | None = None,
    smooth: Pixels | None = None,
) -> Pixels:
    """`smooth` is True where the sky is known to be featureless, which reveals the noise there.

    Without `deviations`, every pixel's histogram is a bell curve.
    """
    _, unit = background(image)

    def layers(rows: slice, columns: slice) -> list[Pixels]:
        blank = np.zeros_like(image.pixels[None, rows, columns])
        darks = deviations(rows, columns) if deviations else blank
        return [darks] if smooth is None else [darks, smooth[rows, columns]]

    def denoise(plane: NoisyImage, darks: Pixels, mask: Pixels | None = None) -> Pixels:
        sigma = _expected_sigma(plane)
        share = np.sqrt(plane.floor_adu2) / sigma
        darks = np.multiply(darks, share, dtype=np.float32)
        labels, costs = histograms(darks, share, field.labels)
        skies = (plane.pixels[:, None] - labels * sigma[:, None]) / np.float32(unit)
        if mask is not None and mask.any():
            costs += _grounding(skies, plane.pixels / unit, mask)
        down = _pair_costs(skies, labels, darks, field)
        across = _pair_costs(turned(skies), turned(labels), darks.swapaxes(1, 2), field)
        best = best_labels(costs, down, across, field.sweeps)
        return np.take_along_axis(skies, best[:, None], axis=1)[:, 0] * unit

    return by_planes(image, denoise, TILE_PX, HALO_PX, layers)


def deviations_of(darks: Pixels, master: Pixels, variance: Pixels) -> Pixels:
    """A shift of a whole dark is left out, since in a light it could not be told from sky."""
    deviations = np.subtract(darks, master, dtype=np.float32)
    np.nan_to_num(deviations, copy=False, posinf=0, neginf=0)
    for dark in deviations:
        dark -= clipped_moments(sample(dark, 1 << 12))[0]
    return np.divide(deviations, np.sqrt(variance), out=deviations)


def histograms(darks: Pixels, share: Pixels, count: int) -> tuple[Pixels, Pixels]:
    """Return labels that span each pixel's darks, and their costs, both as (row, label, column).

    Values are in each pixel's own sigma, of which the dark makes up `share`. Every dark counts as
    a bell curve: wide enough to smooth a small library, and wider by the light's photon noise.
    """
    low = darks.min(axis=0).clip(-MOST_SIGMAS, -LEAST_SIGMAS)[:, None]
    high = darks.max(axis=0).clip(LEAST_SIGMAS, MOST_SIGMAS)[:, None]
    labels = low + (high - low) * np.linspace(0, 1, count, dtype=np.float32)[:, None]
    widths = (_bandwidth(len(darks)) * share) ** 2 + (1 - share**2).clip(0)
    sharpness = (-0.5 / widths).astype(np.float32)[:, None]
    frequency = np.zeros_like(labels)
    for band in row_bands(share.shape, 1 << 12):
        for dark in darks[:, band]:
            bell = np.square(labels[band] - dark[:, None])
            bell *= sharpness[band]
            frequency[band] += np.exp(np.maximum(bell, -20, out=bell), out=bell)
    # One imagined dark of the calibration's own sigma: no label is impossible for being unseen.
    frequency += np.sqrt(widths, dtype=np.float32)[:, None] * np.exp(-0.5 * labels**2)
    return labels, -np.log(frequency)


def _bandwidth(count: int) -> float:
    """Silverman's rule, in sigmas."""
    return 1.06 * count**-0.2


def _expected_sigma(plane: NoisyImage) -> Pixels:
    """Take the signal from each pixel's surroundings, or low pixels would seem the surest."""
    precision = 1 / plane.floor_adu2
    nearby = ndimage.uniform_filter(plane.pixels * precision, 3)
    return np.sqrt(plane.variance(nearby / ndimage.uniform_filter(precision, 3)), dtype=np.float32)


def _pair_costs(skies: Pixels, labels: Pixels, darks: Pixels, field: Field) -> PairCosts:
    weighted, ceiling = skies * np.float32(field.weight), field.weight * field.truncation
    table = np.empty((field.labels, *skies.shape[1:]), np.float32)
    if field.coupling:
        # Smoothing widens the histograms; a pair's cost must suit them, or the extremes would win.
        variance = 1 + _bandwidth(len(darks)) ** 2
        correlation = (_correlation(darks) / variance).clip(-MOST_CORRELATION, MOST_CORRELATION)
        pull = correlation / (1 - correlation**2) / variance

    def costs(first: int, second: int) -> Pixels:
        np.subtract(weighted[first][:, None], weighted[second], out=table)
        np.abs(table, out=table).clip(0, ceiling, out=table)
        if not field.coupling:
            return table
        # -log of a correlated normal pair, over that of an independent one.
        one, other = labels[first], labels[second]
        joint = (pull * one)[:, None] * ((correlation / 2 * one)[:, None] - other)
        joint += pull * correlation / 2 * other**2
        return np.add(table, joint, out=table)

    return costs


def _correlation(darks: Pixels) -> Pixels:
    """Return for each column how a dark's noise follows that of the pixel above."""
    total = np.zeros(darks.shape[2], np.float32)
    for dark in darks:
        bounded = dark.clip(-MOST_SIGMAS, MOST_SIGMAS)
        total += (bounded[1:] * bounded[:-1]).sum(axis=0)
    return total / max(len(darks) * (darks.shape[1] - 1), 1)


def _grounding(skies: Pixels, pixels: Pixels, mask: Pixels) -> Pixels:
    """Charge marked pixels for leaving the mean of the marked pixels around them."""
    marked = mask.astype(np.float32)
    coverage = np.maximum(ndimage.uniform_filter(marked, SMOOTH_PX), SMOOTH_PX**-2)
    level = ndimage.uniform_filter(marked * pixels, SMOOTH_PX) / coverage
    precision = marked * coverage * SMOOTH_PX**2
    return precision[:, None] / 2 * (skies - level[:, None]) ** 2
