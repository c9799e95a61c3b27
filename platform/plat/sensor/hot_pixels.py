"""A light's hot pixels tell whether a dark is its own, and how strong the dark should be."""

from dataclasses import dataclass

import numpy as np

from plat.sensor.frame import Pixels
from plat.sensor.robust import median_error

LEAST_PIXELS = 5
VISIBLE_SIGMAS = 5
RING = np.array([(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)])


@dataclass(frozen=True)
class HotPixelFit:
    """A light's hot pixels against a dark's."""

    scale: float
    error: float
    tilt: float  # change of scale for each e-fold of strength: weak and strong pixels differ
    pivot_adu: float
    span: float  # e-folds on either side of the pivot within which the tilt was measured
    scatter: float  # of single pixels about the fit, beyond noise, in the units of `scale`
    found: float  # the share of the dark's hot pixels that the light shows

    def scale_at(self, strength_adu: Pixels) -> Pixels | float:
        if not self.tilt:
            return self.scale
        folds = np.log(np.maximum(strength_adu, 1e-6) / np.float32(self.pivot_adu))
        return np.float32(self.scale) + np.float32(self.tilt) * folds.clip(-self.span, self.span)


def neighbours(shape: tuple[int, ...], indices: Pixels, period: int) -> tuple[Pixels, Pixels]:
    """Return the rows and columns of each pixel's eight neighbours of the same colour."""
    around = []
    for axis, centre in enumerate(np.unravel_index(indices, shape)):
        step = period * RING[:, axis, None]
        inside = (centre + step >= 0) & (centre + step < shape[axis])
        around.append(np.where(inside, centre + step, centre - step).clip(0, shape[axis] - 1))
    return around[0], around[1]


def contrast(image: Pixels, indices: Pixels, period: int) -> tuple[Pixels, Pixels]:
    """Return some pixels' excess over their neighbours, and how much those scatter."""
    ring = image[neighbours(image.shape, indices, period)].astype(np.float32)
    ring[np.isinf(ring)] = np.nan
    level = np.median(ring, axis=0)
    centre = image[np.unravel_index(indices, image.shape)]
    return centre - level, 1.7 * np.median(np.abs(ring - level), axis=0)


def fit_hot_pixels(
    seen: Pixels, sigma: Pixels, pattern: Pixels, expected: float
) -> HotPixelFit | None:
    """Fit `seen = scale * pattern`. None if the frame is too noisy to show such hot pixels."""
    visible = np.isfinite(seen + sigma) & (expected * pattern > VISIBLE_SIGMAS * sigma)
    if visible.sum() < LEAST_PIXELS:
        # They may be far stronger than expected, which the caller must hear of.
        visible = np.isfinite(seen + sigma) & (pattern > 0)
        if visible.sum() < LEAST_PIXELS or np.median((seen / sigma)[visible]) < 2 * VISIBLE_SIGMAS:
            return None
    seen, sigma, pattern = seen[visible], sigma[visible], pattern[visible]
    ratios, noise = seen / pattern, sigma / pattern
    scale = float(np.median(ratios))
    found = np.mean((seen > 2 * sigma) & (np.abs(ratios - scale) < 0.6 * scale + 2 * noise))
    pivot = float(np.median(pattern))
    folds = np.log(pattern / pivot)
    tilt = 0.0
    if len(ratios) >= 60 and (reach := np.quantile(folds, 0.83) - np.quantile(folds, 0.17)) > 0.5:
        weak, _, strong = np.array_split(ratios[np.argsort(folds)], 3)
        rise = np.median(strong) - np.median(weak)
        tilt = (
            float(rise / reach)
            if abs(rise) > 3 * np.hypot(median_error(weak), median_error(strong))
            else 0.0
        )
    rest = ratios - scale - tilt * folds
    precise = noise <= np.median(noise)
    scatter = (1.48 * np.median(np.abs(rest[precise]))) ** 2 - np.median(noise[precise]) ** 2
    span = float(np.quantile(np.abs(folds), 0.95))
    return HotPixelFit(
        scale, median_error(rest), tilt, pivot, span, np.sqrt(max(scatter, 0)), float(found)
    )


def mismatch(seen: Pixels, scatter: Pixels, pattern: Pixels) -> float:
    """Return how badly a pattern of hot pixels, at its best scale, explains a light's."""
    known = np.isfinite(seen + scatter)
    seen, pattern = seen[known], pattern[known]
    noise = max(float(np.median(scatter[known])), 1e-6) if known.any() else 1.0
    hot = pattern > VISIBLE_SIGMAS * noise
    scale = np.median(seen[hot] / pattern[hot]) if hot.sum() >= LEAST_PIXELS else 1.0
    pulls = (seen - scale * pattern) / np.hypot(noise, 0.15 * scale * pattern)
    return float(np.minimum(pulls**2, VISIBLE_SIGMAS**2).sum())
