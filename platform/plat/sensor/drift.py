"""Whether two sets of darks show the same sensor in the same state."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plat.sensor.frame import Pixels
from plat.sensor.probe import HOT_SIGMAS, Probe, hottest, temporal_variances, typical
from plat.sensor.robust import median_error, sample, sigma_of

COMPARED_DARKS = 5


@dataclass(frozen=True)
class DriftLimits:
    """Changes beyond which new darks begin a new epoch."""

    new_hot_fraction: float = 0.01  # of the hot pixels already there
    dark_current_fraction: float = 0.15
    noise_fraction: float = 0.10
    level_sigmas: float = 2.0  # of one dark's noise


def drift_between(
    old: Sequence[Probe], new: Sequence[Probe], limits: DriftLimits, *, regulated: bool
) -> str | None:
    """Say how later darks of one setting differ from earlier ones, if they do.

    Without a `regulated` temperature, dark current, noise and level say nothing of age.
    """
    before, after = _excesses(old), _excesses(new)
    scale, scale_error = _scale(before, after)
    findings = [_changed_hot_pixels(before, after, old[0].window.shape[1], scale, limits)]
    if regulated and abs(scale - 1) > limits.dark_current_fraction + 3 * scale_error:
        findings.append(f"dark current changed by {scale - 1:+.0%}")
    if regulated or abs(scale - 1) < limits.dark_current_fraction:
        findings += _changed_noise_or_level(old[:COMPARED_DARKS], new[:COMPARED_DARKS], limits)
    return "; ".join(filter(None, findings)) or None


def ageing_between(old: Sequence[Probe], new: Sequence[Probe], limits: DriftLimits) -> str | None:
    """Compare darks of different exposures or temperatures, by their pattern alone."""
    before, after = _excesses(old), _excesses(new)
    return _changed_hot_pixels(
        before, after, old[0].window.shape[1], _scale(before, after)[0], limits
    )


def _excesses(probes: Sequence[Probe]) -> Pixels:
    return np.array([probe.excess for probe in probes[:COMPARED_DARKS]])


def _scale(before: Pixels, after: Pixels) -> tuple[float, float]:
    """Return how much stronger the lasting hot pixels have become, and the error of that."""
    first, second = typical(before), typical(after)
    lasting = np.intersect1d(hottest(first, 2000), hottest(second, 2000))
    if len(lasting) < 5:
        return 1.0, np.inf
    ratios = np.median(after[:, lasting], axis=0) / np.median(before[:, lasting], axis=0)
    return float(np.median(ratios)), median_error(ratios)


def _changed_hot_pixels(
    before: Pixels, after: Pixels, width: int, scale: float, limits: DriftLimits
) -> str | None:
    """Count pixels hot in every dark of one set and in none of the other.

    Cosmic rays and flickering pixels turn up as often on one side as on the other, so only an
    imbalance counts.
    """
    count = min(len(before), len(after))
    before, after = before[:count] * scale, after[:count]
    threshold = HOT_SIGMAS * max(sigma_of(sample(side[0], 1 << 13)) for side in (before, after))

    def only_in(one: Pixels, other: Pixels) -> int:
        least = one.min(axis=0)
        found = np.flatnonzero((least > threshold) & (least > 3 * other.max(axis=0)))
        if count == 1:  # a cosmic ray strikes a run of pixels, which counts once
            found = found[~np.isin(found[:, None] - [1, width - 1, width, width + 1], found).any(1)]
        return len(found)

    new, healed = only_in(after, before), only_in(before, after)
    known = np.count_nonzero(before.min(axis=0) > threshold)
    chance = 4 + 5 * np.sqrt(min(new, healed))
    if count == 1:
        chance *= 3  # nothing else tells a lone dark's cosmic rays from hot pixels
    lopsided = abs(new - healed) > max(chance, limits.new_hot_fraction * known)
    replaced = count >= 3 and min(new, healed) > max(10, 0.25 * known)
    if lopsided or replaced:
        return f"{new} new and {healed} healed hot pixels, among {known} compared"
    return None


def _changed_noise_or_level(
    old: Sequence[Probe], new: Sequence[Probe], limits: DriftLimits
) -> list[str]:
    if min(len(old), len(new)) > 1:
        variances = [np.median(temporal_variances(side)) for side in (old, new)]
    else:
        both = temporal_variances([*old, *new])
        variances = [np.median(both[: len(old)]), np.median(both[len(old) :])]
    first, second = np.sqrt(variances)
    findings = []
    chance = 6 / np.sqrt(min(old[0].window.size, 1 << 16))
    if abs(second - first) > (limits.noise_fraction + chance) * first:
        findings.append(f"two populations of noise, {first:.3g} and {second:.3g} ADU")
    levels = [np.array([probe.level_adu for probe in side]) for side in (old, new)]
    shift = np.median(levels[1]) - np.median(levels[0])
    wander = max(side.std() for side in levels)
    if abs(shift) > limits.level_sigmas * max(first, second) + 3 * wander:
        findings.append(f"level moved by {shift:+.3g} ADU")
    return findings
