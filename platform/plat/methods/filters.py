"""Linear filters over the last two axes, from shifted sums: far quicker than a convolution."""

from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor


def blur(images: Tensor, spacing: int = 1) -> Tensor:
    """Apply the 3x3 binomial kernel, with its taps `spacing` pixels apart."""
    return _binomial(_binomial(images, spacing, -2), spacing, -1)


def _binomial(images: Tensor, spacing: int, axis: int) -> Tensor:
    """A tap that falls outside reads the centre in its place, which conserves the sum."""
    inner = images.shape[axis] - 2 * spacing
    if inner < 0:
        return images.clone()
    result = torch.empty_like(images, memory_format=torch.contiguous_format)
    first, last = 0, inner + spacing
    for target, one, other, length in (
        (spacing, 0, 2 * spacing, inner),
        (first, first, spacing, spacing),
        (last, last, inner, spacing),
    ):
        pair = images.narrow(axis, one, length), images.narrow(axis, other, length)
        torch.lerp(*pair, 0.5, out=result.narrow(axis, target, length))
    return result.lerp_(images, 0.5)


def cell_sums(images: Tensor, side: int) -> Tensor:
    """Sum each square cell."""
    for axis in -2, -1:
        first, second, *rest = images.unflatten(axis, (-1, side)).unbind(axis)
        images = reduce(Tensor.add_, rest, first + second)
    return images


def enlarge(images: Tensor, factor: int) -> Tensor:
    """Interpolate (count, rows, columns) images linearly, by an even `factor`."""
    count, rows, columns = images.shape
    # Torch's interpolation is slow for each pixel that it writes, so it only widens the rows.
    wide = F.interpolate(images[:, None], (rows, columns * factor), mode="bilinear")[:, 0]
    wide = torch.cat([wide[:, :1], wide, wide[:, -1:]], 1)[:, :, None]
    shares = (torch.arange(factor, device=images.device)[:, None] + 0.5) / factor
    tall = torch.addcmul(wide[:, :-1], wide.diff(dim=1), shares).view(count, -1, columns * factor)
    return tall[:, factor // 2 : -factor // 2]
