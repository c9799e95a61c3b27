"""The frame's own star profile, which tells the network what a faint star looks like."""

import numpy as np
import torch
from torch import Tensor

from plat.methods.filters import blur
from plat.methods.tiles import tiles
from plat.sensor.frame import Pixels

STAMP_PX = 9
FAINTEST_SNR, BRIGHTEST_SNR = 12, 400  # brighter stars may be saturated
WINDOW_PX, MOST_WINDOWS, ENOUGH_STARS = 512, 4, 30
_OFFSETS = np.arange(STAMP_PX) - STAMP_PX // 2
_RIM = np.maximum(*np.abs(np.meshgrid(_OFFSETS, _OFFSETS))) == STAMP_PX // 2
_CORE = np.s_[..., 3:6, 3:6]


def frame_profile(pixels: Tensor, floor: Tensor, slope: Tensor, usable: Tensor) -> Tensor:
    """Measure stars in the central windows of one image, until there are enough."""
    shape = pixels.shape
    windows = sorted(
        (tile.read for tile in tiles(shape, WINDOW_PX, 0)),
        key=lambda area: sum((s.start + s.stop - n) ** 2 for s, n in zip(area, shape, strict=True)),
    )
    stamps = []
    for window in windows[:MOST_WINDOWS]:
        variance = floor[window] + slope[window] * pixels[window].clamp(min=0)
        parts = pixels[window], variance, usable[window] > 0
        stamps.append(_on_level_sky(star_stamps(*(part.cpu().numpy() for part in parts))))
        if sum(map(len, stamps)) >= ENOUGH_STARS:
            break
    return torch.from_numpy(star_profile(np.concatenate(stamps))).to(pixels.device)


def _on_level_sky(stamps: Pixels) -> Pixels:
    """The limb of a planet has peaks too, but its dark side lies far below the stamp's rim."""
    ninths = stamps.reshape(-1, 3, STAMP_PX // 3, 3, STAMP_PX // 3).mean((2, 4))
    return stamps[ninths.min((1, 2)) > -0.5]


def star_stamps(pixels: Pixels, variance: Pixels, usable: Pixels) -> Pixels:
    """Cut out the well-exposed peaks, each scaled so that its central nine pixels average one."""
    if min(pixels.shape) < 2 * STAMP_PX:
        return np.empty((0, STAMP_PX, STAMP_PX), np.float32)
    smooth = blur(torch.tensor(pixels))
    contrast = (smooth - blur(blur(smooth, 2), 3)).numpy()
    inner = np.s_[STAMP_PX:-STAMP_PX, STAMP_PX:-STAMP_PX]
    snr = 3.2 * contrast[inner] / np.sqrt(variance[inner])
    y, x = np.divmod(
        np.flatnonzero((snr > FAINTEST_SNR) & (snr < BRIGHTEST_SNR)), snr.shape[1] or 1
    )
    y, x = y + STAMP_PX, x + STAMP_PX
    for dy, dx in np.ndindex(5, 5):
        highest = contrast[y, x] >= contrast[y + dy - 2, x + dx - 2]
        y, x = y[highest], x[highest]
    where = y[:, None, None] + _OFFSETS[:, None], x[:, None, None] + _OFFSETS
    stamps = pixels[where]
    stamps = stamps - np.median(stamps[:, _RIM], axis=1)[:, None, None]
    core = stamps[_CORE].mean((1, 2))
    # Hot pixels and cosmic rays are sharper than any star.
    stars = (stamps[_CORE].max((1, 2)) < 5.5 * core) & usable[where][_CORE].all((1, 2)) & (core > 0)
    return stamps[stars] / core[stars, None, None]


def star_profile(stamps: Pixels) -> Pixels:
    """Return the typical stamp, faded toward zero, which means unknown, where stars are few."""
    if not len(stamps):
        return np.zeros((STAMP_PX, STAMP_PX), np.float32)
    # Galaxies and blends are wider than stars.
    spread = np.abs(stamps[:, 1:-1, 1:-1]).sum((1, 2))
    profile = np.median(stamps[spread <= np.quantile(spread, 0.6)], axis=0).clip(-1, 4)
    profile = (profile + profile[::-1, ::-1]) / 2
    return (profile * min(len(stamps) / 4, 1)).astype(np.float32)
