"""The mean and scatter of each pixel over a run of darks, without cosmic rays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plat.sensor.banding import banding_sigmas
from plat.sensor.frame import Pixels
from plat.sensor.probe import Probe, hottest, temporal_variances, thermal_scales, typical
from plat.sensor.robust import clipped_moments, sample, sigma_of
from plat.sensor.structure import smooth_part

OUTLIER_SIGMAS = 5.0
CACHE_SAMPLES = 1 << 19
WANDERING = 0.01  # hot pixels that scatter more than this from dark to dark are rescaled


@dataclass(frozen=True)
class Survey:
    """What a run's probes tell the stacking: whole-frame changes, and roughly how noisy it is."""

    level_adu: float
    shifts_adu: tuple[float, ...]  # each dark's level, less the typical one
    scales: tuple[float, ...]  # the strength of each dark's hot pixels
    floor_adu2: float
    slope_adu: float  # variance for each ADU of dark current
    row_noise_adu: float
    column_noise_adu: float


@dataclass(frozen=True)
class Stack:
    mean_adu: Pixels
    variance_adu2: Pixels
    count: Pixels  # of the darks that each pixel kept


@dataclass(frozen=True)
class Run(Stack):
    """A whole stack with its survey, as kept to spare reading a large epoch's darks again."""

    survey: Survey


def survey(probes: Sequence[Probe], step_adu: float) -> Survey:
    """`step_adu` is the converter's step, below which no noise is believed."""
    windows = [probe.window for probe in probes]
    points = np.array([sample(window, 1 << 15) for window in windows], np.float32)
    reference = typical(points)
    shifts = np.array([clipped_moments(row - reference)[0] for row in points])
    excesses = [probe.excess for probe in probes]
    scales = thermal_scales(excesses)
    floor = float(np.median(temporal_variances(probes)))
    if np.isnan(floor):
        floor = sigma_of(np.diff(windows[0][:, ::2].astype(np.float32))) ** 2 / 2
    floor = max(floor, step_adu**2 / 12)
    return Survey(
        float(clipped_moments(reference)[0] + np.median(shifts)),
        tuple((shifts - np.median(shifts)).tolist()),
        tuple(scales.tolist()),
        floor,
        _rough_slope(excesses, scales, floor) or step_adu,
        *banding_sigmas(windows),
    )


def stack(darks: Pixels, run: Survey) -> Stack:
    """Stack one block, of shape (darks, rows, columns)."""
    if np.std(run.scales) > WANDERING:
        darks = _at_one_temperature(darks, run)
    columns = darks.reshape(len(darks), -1)
    mean, variance = np.empty((2, columns.shape[1]), np.float32)
    count = np.full(columns.shape[1], len(darks), np.uint16)
    offsets = np.array(run.shifts_adu, np.float32)[:, None] + np.float32(run.level_adu)
    calm_limit = 0.9 * OUTLIER_SIGMAS * np.sqrt(run.floor_adu2) * (1 - 1 / len(darks))
    doubtful = np.empty(columns.shape[1], bool)
    width = max(CACHE_SAMPLES // len(darks), 4096)
    with np.errstate(invalid="ignore", over="ignore"):
        for start in range(0, columns.shape[1], width):
            part = slice(start, start + width)
            values = columns[:, part].astype(np.float32)
            values -= offsets
            mean[part] = values.mean(axis=0)
            values -= mean[part]
            np.square(values, out=values)
            variance[part] = values.sum(axis=0) / max(len(darks) - 1, 1)
            doubtful[part] = ~(values.max(axis=0) <= calm_limit**2)
    # Sorting is slow, and few pixels need it.
    where = np.flatnonzero(doubtful)
    mean[where], variance[where], count[where] = _without_outliers(columns[:, where] - offsets, run)
    mean += run.level_adu
    return Stack(*(plane.reshape(darks.shape[1:]) for plane in (mean, variance, count)))


def merge(first: Stack, second: Stack) -> Stack:
    """Pool two runs. What changed between them is no part of the variance."""
    count = first.count + second.count
    share = second.count / np.maximum(count, 1).astype(np.float32)
    return Stack(
        first.mean_adu + share * (second.mean_adu - first.mean_adu),
        first.variance_adu2 + share * (second.variance_adu2 - first.variance_adu2),
        count,
    )


def _without_outliers(values: Pixels, run: Survey) -> tuple[Pixels, Pixels, Pixels]:
    finite = np.isfinite(values)
    values = np.where(finite, values, np.inf).astype(np.float32)
    middle = np.maximum(finite.sum(axis=0, keepdims=True) - 1, 0) // 2
    median = np.nan_to_num(np.take_along_axis(np.sort(values, axis=0), middle, 0)[0], posinf=0)
    deviations = values - median
    sigma = np.sqrt(run.floor_adu2 + run.slope_adu * np.maximum(median, 0))
    if len(values) >= 5:
        own = 1.48 * np.take_along_axis(np.sort(np.abs(deviations), axis=0), middle, 0)[0]
        sigma = np.maximum(sigma, np.nan_to_num(own, posinf=0))
    limit = OUTLIER_SIGMAS * sigma * np.sqrt(1 + 1.6 / len(values))
    kept = np.abs(deviations) <= limit
    for side in (deviations, -deviations):
        kept |= _second_level(np.where(finite, side, 0), limit)
    count = kept.sum(axis=0)
    mean = np.where(kept, deviations, 0).sum(axis=0) / np.maximum(count, 1)
    squares = np.where(kept, deviations - mean, 0) ** 2
    return median + mean, squares.sum(axis=0) / np.maximum(count - 1, 1), count


def _second_level(deviations: Pixels, limit: Pixels) -> Pixels:
    """Mark outliers that come back to one value: telegraph jumps, which belong in the variance."""
    beyond = deviations > limit
    lowest = np.where(beyond, deviations, np.inf).min(axis=0)
    level = beyond & (deviations < lowest + 1.5 * limit)
    repeats = (np.abs(deviations - lowest) < 0.75 * limit).sum(axis=0)
    repeats = np.maximum(repeats, level.sum(axis=0))
    # Two cosmic rays can match by chance, but are far stronger than most jumps.
    return level & ((repeats >= 3) | ((repeats == 2) & (lowest < 8 * limit)))


def _at_one_temperature(darks: Pixels, run: Survey) -> Pixels:
    darks = darks.astype(np.float32)
    shifts = np.array(run.shifts_adu, np.float32)[:, None, None]
    usual = np.argsort(np.abs(np.subtract(run.scales, 1)), kind="stable")[:7]
    median = np.nan_to_num(np.median(darks[usual] - shifts[usual], axis=0), nan=run.level_adu)
    thermal = median - smooth_part(median)
    thermal[thermal < 1.5 * np.sqrt(run.floor_adu2)] = 0
    for dark, scale in zip(darks, run.scales, strict=True):
        dark -= np.float32(scale - 1) * thermal
    return darks


def _rough_slope(excesses: Sequence[Pixels], scales: Pixels, floor_adu2: float) -> float | None:
    reference = typical(excesses)
    hot = hottest(reference, 500)
    if len(hot) < 8 or len(excesses) < 2:
        return None
    strengths = np.array([excess[hot] for excess in excesses])
    scatter = np.var(strengths - scales[:, None] * reference[hot], axis=0, ddof=1)
    return max(float(np.quantile((scatter - floor_adu2) / reference[hot], 0.7)), 0) or None
