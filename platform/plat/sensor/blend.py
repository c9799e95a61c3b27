"""Darks made by weighting the raw darks of an epoch, as the classic methods do."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import StrEnum

import numpy as np

from plat.errors import PlatError
from plat.sensor.calibration import Calibration
from plat.sensor.dark import Dark
from plat.sensor.frame import Pixels
from plat.sensor.hot_pixels import neighbours


class DarkMethod(StrEnum):
    MASTER = "master"
    MEAN = "mean"
    PREVIOUS = "previous"
    NEXT = "next"
    CONVEX = "convex"


def neighbour_weights(
    dates: Sequence[datetime | None], date: datetime | None, method: DarkMethod
) -> Pixels:
    """Put all the weight on the dark just before, or just after, a date. `dates` are sorted."""
    if date is None:
        raise PlatError(f"it is undated, so it has no {method} dark. Give --date.")
    before = method is DarkMethod.PREVIOUS
    side = [index for index, own in enumerate(dates) if own and (own <= date) == before]
    if not side:
        raise PlatError(f"it has no {method} dark in its epoch. Choose another --dark.")
    return np.eye(len(dates))[side[-1 if before else 0]]


def evaluation_pixels(calibration: Calibration, count: int = 1000) -> Pixels:
    """Return the pixels that differ most from dark to dark: hot ones, then the noisiest."""
    hot = calibration.hot_indices[:count]
    variance = calibration.variance_adu2.ravel()
    wanted = min(count - len(hot), variance.size - 1)
    return np.union1d(hot, np.argpartition(-variance, wanted)[:wanted] if wanted else hot)


def differences(image: Pixels, indices: Pixels, period: int) -> Pixels:
    """Return the steps from each evaluation pixel to its eight neighbours."""
    centre = image[np.unravel_index(indices, image.shape)].astype(np.float64)
    return (centre - image[neighbours(image.shape, indices, period)]).ravel()


def convex_weights(light: Pixels, darks: Pixels) -> Pixels:
    """Return the weights on the simplex that leave the light's differences smallest."""
    from scipy.optimize import nnls

    finite = np.isfinite(light) & np.isfinite(darks).all(axis=0)
    residuals = (darks - light)[:, finite]
    values, vectors = np.linalg.eigh(residuals @ residuals.T)
    root = (vectors * np.sqrt(values.clip(0) / max(values.max(), 1e-30))).T
    # The cost is homogeneous, so asking for a sum near one and rescaling gives the exact optimum.
    system = np.vstack([root, np.ones(len(darks))])
    weights, _ = nnls(system, np.append(np.zeros(len(darks)), 1), maxiter=100 * len(darks))
    return weights / weights.sum()


def blend(darks: Iterable[Pixels], weights: Pixels, calibration: Calibration) -> Dark:
    level = np.zeros(calibration.master_adu.shape)
    for dark, weight in zip(darks, weights, strict=True):
        level += weight * np.where(np.isfinite(dark), dark, calibration.master_adu)
    variance = calibration.variance_adu2 * np.float32(1 + weights @ weights)
    return Dark(level.astype(np.float32), variance)
