"""What the network sees: the image split by scale, in units of its local noise."""

import torch
from torch import Tensor

from plat.methods.filters import blur, cell_sums, enlarge
from plat.methods.windows import in_windows

CELL_PX = 4
LEVEL_REACH_PX = 40
BANDS_REACH_PX = 8
# Multiplied by these, the bands of pure noise come out near unit size. Powers of two
# divide out again exactly in any precision.
BAND_GAINS = (1.0, 1.0, 2.0, 4.0, 8.0, 8.0)
BANDS = len(BAND_GAINS)
PLANES = BANDS + 2
SHARPEST_SIGMAS = 4.0
TINY = 1e-12


def backdrop(pixels: Tensor, floor: Tensor, slope: Tensor, usable: Tensor) -> Tensor:
    """Return for each cell a narrow mean, a wide one without compact sources, and its noise.

    The images are (count, rows, columns), the result (count, rows / 4, columns / 4, 3).
    """
    slope = slope[:, ::CELL_PX, ::CELL_PX]

    def sums(_: Tensor, pixels: Tensor, floor: Tensor, usable: Tensor) -> tuple[Tensor, ...]:
        precision = usable / floor
        return cell_sums(precision, CELL_PX), cell_sums(precision.mul_(pixels), CELL_PX)

    precision, total = in_windows(sums, 0, CELL_PX**2, slope, pixels, floor, usable)
    return torch.stack(backdrop_of(precision, total, slope), -1)


def backdrop_of(precision: Tensor, total: Tensor, slope: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    precision += TINY
    cells = total / precision
    variance = CELL_PX**2 / precision + slope * cells.clamp(min=0)
    weight = 1 / variance
    nearby_precision = blur(precision)
    narrow = blur(total) / nearby_precision
    roughness = blur((cells - narrow).square_().mul_(weight)) * (CELL_PX**2 / 3)
    weight = precision / (1 + roughness.clamp_(max=1e4).square_())
    wide = torch.stack([weight * cells, weight * variance, weight], 1)
    for spacing in 1, 2, 3:
        wide = blur(wide, spacing)
    level, variance = (wide[:, :2] / wide[:, 2:]).unbind(1)
    narrow = torch.lerp(level, narrow, nearby_precision.mul_(1e6).clamp_(max=1))
    return narrow, level, variance.rsqrt()


def describe(
    cells: Tensor, pixels: Tensor, floor: Tensor, slope: Tensor, usable: Tensor, dtype: torch.dtype
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the repaired image, the unit of its correction, and the planes.

    The variance is `floor + slope * signal`, in units that put `floor` near 1; `usable` is 1 or 0.
    The planes, (PLANES, count, rows, columns), are the bands, the height above the sky and the
    distrust of each pixel. None holds the level itself, so an offset passes through untouched.
    """
    narrow, level, per_sky_sigma = (enlarge(each, CELL_PX) for each in cells.unbind(-1))
    precision = usable / floor
    nearby_precision = blur(precision).add_(1e-6)
    nearby = blur(precision.mul_(pixels)).add_(narrow, alpha=1e-6).div_(nearby_precision)
    photons = nearby.clamp(min=0).mul_(slope)
    variance = blur(usable).add_(1e-6).div_(nearby_precision).add_(photons)
    # On a bright, sharp source the neighbours are a worse guess than even a hot pixel.
    guess = (nearby - narrow).square_().mul_(0.1)
    trust = (guess + variance).div_(guess.add_(photons).add_(floor))
    trust.mul_(1.15).clamp_(max=1).mul_(usable)
    repaired = torch.lerp(nearby, pixels, trust)

    smooth = blur(repaired)
    finest = repaired - smooth
    for _ in range(2):
        finest -= blur(finest)
    ladder = repaired - finest, smooth, blur(smooth, 2), narrow, level
    doubted = (pixels - repaired).mul_(trust)
    bands = [doubted, finest, *(ladder[step] - ladder[step + 1] for step in range(4))]
    per_sigma = variance.rsqrt()
    planes = pixels.new_empty(PLANES, *pixels.shape, dtype=dtype)
    for plane, band, gain in zip(planes, bands, BAND_GAINS, strict=False):
        plane.copy_(band.mul_(per_sigma).mul_(gain))
    planes[BANDS] = smooth.sub_(level).mul_(per_sky_sigma)
    planes[BANDS + 1] = trust.sub_(1).mul_(-2)
    # Where even the finest band is nearly all signal, a correction can only do harm.
    sharpness = blur(finest.square_()).mul_(1 / SHARPEST_SIGMAS**2)
    fade = sharpness.square_().add_(1).reciprocal_()
    repaired.lerp_(pixels, (1 - fade).mul_(usable))
    return repaired, variance.mul_(per_sigma).mul_(fade), planes


def to_patches(planes: Tensor, side: int) -> Tensor:
    """Turn (planes, count, rows, columns) into (count, rows / side, columns / side, values)."""
    # Moving a run of pixels as one wide number makes the transposition several times quicker.
    run_bytes = min(side * planes.element_size(), 16)
    wide = {4: torch.int32, 8: torch.int64, 16: torch.complex128}[run_bytes]
    runs = planes.view(wide).unflatten(2, (-1, side)).unflatten(4, (planes.shape[3] // side, -1))
    return runs.permute(1, 2, 4, 0, 3, 5).contiguous().flatten(3).view(planes.dtype)


def from_patches(patches: Tensor, side: int) -> Tensor:
    """Spread the last axis of (count, rows, columns, side * side * rest) over finer rows."""
    count, rows, columns, _ = patches.shape
    spread = patches.reshape(count, rows, columns, side, -1).transpose(2, 3)
    return spread.reshape(count, rows * side, columns * side, -1)
