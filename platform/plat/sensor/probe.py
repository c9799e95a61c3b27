"""A small part of each dark, enough to compare darks without reading them whole."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from plat.sensor.frame import Pixels
from plat.sensor.robust import clipped_moments, evenly_spaced, sample, sigma_of

PROBE_PIXELS = 1 << 18
THUMBNAIL_SIDE = 8
HOT_SIGMAS = 8


class Probe:
    """`window` is the central rows; `thumbnail` is a coarse grid of the whole frame's levels."""

    def __init__(self, window: Pixels, thumbnail: Pixels) -> None:
        self.window, self.thumbnail, self.level_adu = window, thumbnail, float(thumbnail.mean())
        self.excess = peaks(window)
        self.noise_adu = sigma_of(sample(self.excess, 1 << 13))  # the scatter of `excess`
        self.steps = _steps(window)

    def stars(self) -> int:
        """Return the number of patches that hold light at least three pixels wide and high."""
        window = self.window
        rows = np.minimum(np.minimum(window[:-2], window[1:-1]), window[2:])
        cores = np.minimum(np.minimum(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:])
        sides = cores[:-16, 8:-8], cores[16:, 8:-8], cores[8:-8, :-16], cores[8:-8, 16:]
        around = reduce(np.maximum, sides) + np.float32(4 * self.noise_adu)
        lit = np.divmod(np.flatnonzero(cores[8:-8, 8:-8] > around), around.shape[1] or 1)
        return len(np.unique(np.transpose(lit) // 16, axis=0))


def _steps(window: Pixels) -> tuple[Pixels, float]:
    """Some differences of like-coloured neighbours, scaled to one pixel's noise; their sigma."""
    right, left = (sample(window[:, side], 1 << 15) for side in np.s_[2:, :-2])
    steps = np.nan_to_num((right.astype(np.float32) - left) / 2**0.5, posinf=0, neginf=0)
    level, sigma = clipped_moments(steps[::8])
    return steps - np.float32(level), sigma


def window_rows(shape: tuple[int, ...]) -> slice:
    """Return rows that are symmetric about the centre, so either row order gives the same."""
    margin = max((shape[0] - max(PROBE_PIXELS // shape[1], 64)) // 2, 0)
    return slice(margin, shape[0] - margin)


def thumbnail_of(pixels: Pixels) -> Pixels:
    across, down = (min(THUMBNAIL_SIDE, max(length // 16, 1)) for length in pixels.shape[::-1])
    # An odd stride visits every phase of a mosaic.
    stride = int(np.sqrt(pixels.size / PROBE_PIXELS * 4)) | 1
    strips = np.array_split(pixels[::stride, ::stride], min(down, -(-len(pixels) // stride)))
    tiles = [np.array_split(strip, across, axis=1) for strip in strips]
    return np.array([[clipped_moments(tile)[0] for tile in row] for row in tiles])


def probe_of(pixels: Pixels) -> Probe:
    return Probe(pixels[window_rows(pixels.shape)], thumbnail_of(pixels))


def peaks(window: Pixels) -> Pixels:
    """Return each pixel's excess over its like-coloured neighbours in the row, as a flat array."""
    padded = np.pad(window.astype(np.float32), ((0, 0), (4, 4)), mode="reflect")
    near_left, near_right = padded[:, 2:-6], padded[:, 6:-2]
    far = np.minimum(padded[:, :-8], padded[:, 8:])
    median = np.maximum(far, np.minimum(near_left, near_right), out=far)
    np.minimum(median, np.maximum(near_left, near_right), out=median)
    excess = (padded[:, 4:-4] - median).ravel()
    excess[~np.isfinite(excess)] = 0
    return excess - np.median(sample(excess, 1 << 12))  # so that whole counts stay whole


def typical(rows: Sequence[Pixels] | Pixels) -> Pixels:
    """Return the lower median of up to five of the rows, which no cosmic ray reaches."""
    ordered: list[Pixels] = []
    for index in evenly_spaced(len(rows), 5):  # NumPy is slow to sort so short an axis
        row = rows[index]
        for place, other in enumerate(ordered):
            ordered[place], row = np.fmin(other, row), np.maximum(other, row)
        ordered.append(row)
    return ordered[(len(ordered) - 1) // 2]


def hottest(excess: Pixels, count: int) -> Pixels:
    """Return the indices of up to `count` clearly hot pixels, hottest first."""
    hot = np.flatnonzero(excess > HOT_SIGMAS * sigma_of(sample(excess, 1 << 13)))
    return hot[np.argsort(-excess[hot], kind="stable")[:count]]


def thermal_scales(excesses: Sequence[Pixels]) -> Pixels:
    """Return the strength of each dark's hot pixels, relative to the typical dark's."""
    reference = typical(excesses)
    hot = hottest(reference, 500)
    hot = hot[len(hot) // 20 :]  # the very hottest may saturate
    if len(hot) < 8:
        return np.ones(len(excesses))
    ratios = np.array([excess[hot] for excess in excesses]) / reference[hot]
    scales = np.median(ratios, axis=1)
    error = 1.85 * np.median(np.abs(ratios - scales[:, None])) / np.sqrt(len(hot))
    if scales.std() < 3 * error or error > 0.05:
        return np.ones(len(excesses))
    return scales / max(np.median(scales), 1e-3)


def temporal_variances(probes: Sequence[Probe]) -> Pixels:
    """Return the variance that each dark does not share with the others. NaN for a lone dark."""
    if len(probes) < 2:
        return np.full(len(probes), np.nan)
    steps = np.array([probe.steps[0] for probe in probes])
    sigmas = np.array([[probe.steps[1]] for probe in probes], np.float32)
    calm = (np.abs(steps) <= 5 * sigmas).mean(axis=0) > 0.9
    if calm.sum() < 2:
        return np.full(len(probes), np.nan)
    steps = np.ascontiguousarray(steps.clip(-5 * sigmas, 5 * sigmas)[:, calm], np.float32)
    steps -= steps.mean(axis=1, keepdims=True)
    # On a busy machine, BLAS's threads spin for far longer than this takes without them.
    covariance = np.einsum("ik,jk->ij", steps, steps) / (steps.shape[1] - 1)
    shared = np.where(np.eye(len(probes)), np.nan, covariance)
    pattern = np.nanmedian(shared, axis=1)
    if len(probes) > 2 and np.nanmin(shared) > 0.05 * np.median(np.diag(covariance)):
        # A warmer dark holds more of the pattern: each covariance is a product of two strengths.
        sums, others = np.nansum(shared, axis=1), len(probes) - 1
        pattern = (sums / others) ** 2 * others * (others - 1) / (sums.sum() - 2 * sums)
    return np.maximum(np.diag(covariance) - pattern, 0)
