"""How sky differs from everyday photographs: the patch statistics of Schober (2013), 4.2.

Patches have the shape (count, side, side), and come from images scaled to lie between 0 and 1.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from plat.sensor.frame import Pixels

BLACK = 0.5 / 255  # what an 8-bit picture would store as zero
GRADIENT_EDGES = np.linspace(-1, 1, 102)
ENERGY_SHARES = (0.6, 0.8, 0.9)


def random_patches(
    images: Sequence[Pixels], count: int, side: int, rng: np.random.Generator
) -> Pixels:
    patches = []
    for image, share in zip(images, np.array_split(np.arange(count), len(images)), strict=True):
        windows = sliding_window_view(image, (side, side))
        patches.append(windows[tuple(rng.integers(windows.shape[:2], size=(len(share), 2)).T)])
    return np.concatenate(patches)


def mean_norm(patches: Pixels, power: float) -> float:
    """Power 0 counts the pixels that are not black."""
    if not power:
        return float((patches > BLACK).sum((1, 2)).mean())
    return float(((np.abs(patches) ** power).sum((1, 2)) ** (1 / power)).mean())


def gradients(patches: Pixels) -> Pixels:
    return np.concatenate([np.diff(patches, axis=axis).ravel() for axis in (1, 2)])


def gradient_histogram(patches: Pixels) -> Pixels:
    """Return the share of steps between neighbours in each bin of `GRADIENT_EDGES`."""
    steps = gradients(patches)
    return np.histogram(steps, GRADIENT_EDGES)[0] / steps.size


def power_spectrum(patches: Pixels) -> Pixels:
    """Return the mean power, with frequency zero in the middle."""
    # Without a window, the patches' own edges would draw a cross into every spectrum.
    taper = np.hanning(patches.shape[1] + 2)[1:-1]
    window = np.outer(taper, taper)
    level = (patches * window).sum((1, 2), keepdims=True) / window.sum()
    return np.fft.fftshift((np.abs(np.fft.fft2((patches - level) * window)) ** 2).mean(0))


def energy_levels(spectrum: Pixels) -> Pixels:
    """Return the powers whose contours enclose `ENERGY_SHARES` of the spectrum, in log scale."""
    ordered = np.sort(spectrum, axis=None)[::-1].clip(1e-30)
    energy = np.cumsum(np.log(ordered / ordered[-1]))
    return ordered[np.searchsorted(energy, np.multiply(ENERGY_SHARES, energy[-1]))]


def anisotropy(spectrum: Pixels) -> float:
    """Return the power along the axes over that along the diagonals, at middle frequencies."""
    middle = len(spectrum) // 2
    radii, angles = np.linspace(0.3, 0.8, 8)[:, None] * middle, np.arange(8) * np.pi / 4
    points = [middle + radii * np.sin(angles), middle + radii * np.cos(angles)]
    logs = ndimage.map_coordinates(np.log(spectrum.clip(1e-30)), points, order=1)
    return float(np.exp(logs[:, ::2].mean() - logs[:, 1::2].mean()))


def topographic_ica(patches: Pixels, grid: int, steps: int, rng: np.random.Generator) -> Pixels:
    """Return basis patches as (grid, grid, side, side); neighbours tend to be active together.

    Whitened patches are rotated to minimise the root of the energy pooled over each 3x3
    neighbourhood of a torus (Hyvärinen, Hoyer and Inki).
    """
    count, side, _ = patches.shape
    data = patches.reshape(count, -1).astype(np.float64)
    data -= data.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(data.T @ data / count)
    scales, vectors = np.sqrt(values[-(grid**2) :].clip(1e-30)), vectors[:, -(grid**2) :]
    white = (data @ vectors / scales).astype(np.float32)
    units = np.eye(grid**2, dtype=np.float32).reshape(-1, grid, grid)
    pooling = ndimage.uniform_filter(units, (1, 3, 3), mode="wrap").reshape(grid**2, -1)

    def cost_and_slope(filters: Pixels) -> tuple[float, Pixels]:
        sources = white @ filters
        energy = np.sqrt(sources**2 @ pooling + 1e-3)
        slope = white.T @ (sources * (1 / energy @ pooling)) / count
        return float(energy.mean()), slope - filters @ slope.T @ filters

    filters, rate = _orthogonal(rng.standard_normal(pooling.shape, np.float32)), 1.0
    cost, slope = cost_and_slope(filters)
    for _ in range(steps):
        trial = _orthogonal(filters - rate * slope)
        trial_cost, trial_slope = cost_and_slope(trial)
        if trial_cost < cost:
            filters, cost, slope, rate = trial, trial_cost, trial_slope, rate * 1.2
        else:
            rate /= 2
    return (vectors * scales @ filters).T.reshape(grid, grid, side, side)


def orientedness(bases: Pixels) -> float:
    """Return the basis patches' median: 1 for stripes, as in a Gabor filter, and 0 for a spot."""
    down, across = np.gradient(bases, axis=(-2, -1))
    slopes = across + 1j * down
    return float(np.median(np.abs((slopes**2).sum((-2, -1))) / (np.abs(slopes) ** 2).sum((-2, -1))))


def _orthogonal(matrix: Pixels) -> Pixels:
    left, _, right = np.linalg.svd(matrix)
    return left @ right
