"""Offsets of whole rows or columns that change from frame to frame."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from plat.sensor.frame import Pixels
from plat.sensor.robust import clipped_moments, sample, sigma_of
from plat.sensor.tiling import tile_edges

SEGMENTS = 24
BASELINE_ROWS = 41
SKY_ROWS = 5
BANDING_SHARE = 0.9  # of its variance lies at scales below that
SHORTEST_ROW = 64  # in a shorter one, a star is too large a part of the mean


def banding_sigmas(darks: Sequence[Pixels]) -> tuple[float, float]:
    """Return the row and the column noise of some darks, or zero where it is not significant."""
    steps = []
    for first, second in pairwise(darks[:6]):
        step = (first.astype(np.float32) - second) / np.float32(np.sqrt(2))
        level, sigma = clipped_moments(sample(step, 1 << 14))
        steps.append(np.nan_to_num(step - level).clip(-5 * sigma, 5 * sigma))
    if not steps or min(steps[0].shape) < 8:
        return 0.0, 0.0
    return _line_sigma(np.array(steps)), _line_sigma(np.array(steps).swapaxes(1, 2))


def remove_row_banding(image: Pixels, banding_adu: float, period: int) -> float:
    """Subtract each row's offset in place, and return the variance that this removed.

    An offset is what the segments of a row agree on, against the rows around it. Stars and
    nebulae touch few segments or many rows, and so are left alone.
    """
    if not banding_adu or image.shape[1] < SHORTEST_ROW or len(image) < 8 * period:
        return 0.0
    from scipy.ndimage import gaussian_filter1d, median_filter, uniform_filter1d

    edges = tile_edges(image.shape[1] // period, max(image.shape[1] // period // SEGMENTS, 1))
    edges *= period
    means = np.add.reduceat(image[:, : edges[-1]], edges[:-1], axis=1) / np.diff(edges)
    for phase in range(period):
        rows = means[phase::period]
        rows -= median_filter(rows, (BASELINE_ROWS, 1), mode="mirror")
    departures = means - np.median(means, axis=1, keepdims=True)
    noise = max(sigma_of(sample(departures)) ** 2, 1e-6 * banding_adu**2)
    # A segment counts for less wherever the sky has structure, here or in the rows nearby.
    busy = np.maximum(uniform_filter1d(departures**2, 5, axis=0) / 2, departures**2 / 9)
    weights = 1 / np.maximum(noise, busy) ** 2
    offsets = (weights * means).sum(axis=1) / weights.sum(axis=1)
    error = (weights**2 * np.maximum(noise, busy)).sum(axis=1) / weights.sum(axis=1) ** 2
    trust = banding_adu**2 / (banding_adu**2 + error)
    # What is far stronger than any band is a satellite trail or a spectrum.
    trust[offsets**2 > 25 * (banding_adu**2 + error)] = 0
    offsets *= trust
    # Bands are independent from row to row, so what runs smoothly across rows is sky.
    for _ in range(2):
        offsets -= gaussian_filter1d(offsets, SKY_ROWS)
    image -= offsets.astype(np.float32)[:, None]
    return float(np.median(trust)) * banding_adu**2 * BANDING_SHARE


def _line_sigma(steps: Pixels) -> float:
    means = steps.mean(axis=2)
    # Differences leave out slow gradients, which no single frame tells from sky.
    observed = sigma_of(means[:, 4:] - means[:, :-4]) ** 2 / 2
    white = float(steps.var(axis=2).mean()) / steps.shape[2]
    return float(np.sqrt(observed - white)) if observed > 2 * white else 0.0
