"""What an image's header may not say: where it is empty, and whether it is a colour mosaic."""

import numpy as np

from plat.methods.boxes import box_all, box_any
from plat.methods.grain import Grain
from plat.sensor.frame import Pixels
from plat.sensor.mosaic import phases
from plat.sensor.robust import clipped_moments, sample

BLANK_PX = 7
OWN_ZEROS = 0.02
FEWEST_CELLS = 256
ANY_MOSAIC = "ABCD"


def blank_of(pixels: Pixels) -> Pixels:
    """Find the zeros with which registration fills a border."""
    zero = pixels == 0
    if np.count_nonzero(zero) < BLANK_PX**2:
        return np.zeros_like(zero)
    blank = box_any(box_all(zero, BLANK_PX), BLANK_PX)
    for zeros, found in (zero, blank), (zero.T, blank.T):
        for way in np.s_[::1, ::-1]:
            lines = np.flatnonzero(zeros[:, way][:, 0])
            found[lines, way] |= np.logical_and.accumulate(zeros[lines, way], axis=1)
    # Where the image has zeros of its own, as a count of few photons does, none is a border.
    return blank if np.count_nonzero(zero & ~blank) <= OWN_ZEROS * (~blank).sum() else zero & False


def mosaic_of(pixels: Pixels, usable: Pixels, stated: str | None) -> str | None:
    """Programs drop the pattern from a mosaic's header, and leave it in a demosaiced plane's."""
    if _is_chequered(pixels, usable):
        return stated or ANY_MOSAIC
    grain = Grain.of(pixels, usable) if stated and len(stated) == 4 else None
    return None if grain and grain.correlation else stated


def _is_chequered(pixels: Pixels, usable: Pixels) -> bool:
    """Whether the pixels of a 2 x 2 cell differ in level, by more than they scatter."""
    rows, columns = (length // 2 * 2 for length in pixels.shape)
    if rows * columns < 4 * FEWEST_CELLS:
        return False
    cells, sound = (
        np.array([sample(each[:rows, :columns][at], 1 << 12) for at in phases(2)])
        for each in (pixels, usable)
    )
    a, b, c, d = cells[:, sound.all(0)].astype(np.float64)
    # Green lies on one diagonal. A gradient, or odd and even lines, would not show here.
    level, sigma = clipped_moments(a - b - c + d)
    return len(a) >= FEWEST_CELLS and abs(level) > sigma / 2
