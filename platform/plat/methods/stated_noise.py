"""A variance plane that came with an image: checked against its sky, and split for the network."""

import numpy as np

from plat.sensor.frame import Pixels
from plat.sensor.noise import NoisyImage

# Limits on the measured variance over the stated one.
CREDIBLE = (0.6, 1.5)
CREDIBLE_IF_HIDDEN = (0.05, 4.0)
CREDIBLE_IF_SMALL = (0.01, 100.0)
ENOUGH_SKY = 20_000  # pixels


def misstatement(stated: Pixels, measured: NoisyImage, *, hidden: bool) -> float:
    """Return the measured variance over the stated one, or 1 if they agree well enough."""
    sky = ~measured.unusable & (measured.pixels**2 < 9 * measured.floor_adu2)
    low, high = CREDIBLE if np.count_nonzero(sky) >= ENOUGH_SKY else CREDIBLE_IF_SMALL
    low, high = CREDIBLE_IF_HIDDEN if hidden else (low, high)
    if not (sky := sky if sky.any() else ~measured.unusable).any():
        return 1.0
    ratio = float(np.median(measured.floor_adu2[sky][::5] / stated[sky][::5]))
    return 1.0 if low < ratio < high else ratio


def split(total: Pixels, plain: Pixels, ignored: Pixels) -> tuple[Pixels, float]:
    """Part a variance into floor and slope. Left in the floor, a star would pass for hot pixels."""
    rise, step = (np.diff(each, axis=1) for each in (total, plain))
    steep = (step**2 > 100 * np.median(total[::7])) & ~(ignored[:, 1:] | ignored[:, :-1])
    slope = max(float(np.median(rise[steep] / step[steep])), 0) if steep.sum() > 20 else 0.0
    if not slope:
        return total, 0.0
    floor = total - np.float32(slope) * plain
    # On a bright star the difference is mostly error, so there the sky's own floor serves.
    if (typical := np.median(floor[::7])) <= 0:
        return total, 0.0
    floor = np.where(slope * plain > 2 * typical, typical, floor)
    return np.maximum(floor, np.minimum(total, typical) / 4), slope
