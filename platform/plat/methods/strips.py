"""Runs one stage of the network over strips of rows, so that its work stays in the cache."""

from collections.abc import Callable

import torch
from torch import Tensor

STRIP_PIXELS = 200_000


def by_strips(
    stage: Callable[..., tuple[Tensor, ...]], reach: int, unit_pixels: int, *inputs: Tensor
) -> tuple[Tensor, ...]:
    """Return `stage(*inputs)`. Axis 1 of every tensor holds its rows, at its own resolution.

    `reach` is in the first input's rows, and each of its elements covers `unit_pixels`.
    """
    rows, columns = inputs[0].shape[1:3]
    step = max(STRIP_PIXELS // (columns * unit_pixels), 8 * reach, 2) // 2 * 2
    if torch.is_grad_enabled() or inputs[0].is_cuda or rows <= step:
        return stage(*inputs)
    results: list[Tensor] = []
    for top in range(0, rows, step):
        bottom = min(top + step, rows)
        start, stop = max(top - reach, 0), min(bottom + reach, rows)
        parts = stage(*(_rows(each, start, stop, rows) for each in inputs))
        results = results or [
            part.new_empty(len(part), part.shape[1] * rows // (stop - start), *part.shape[2:])
            for part in parts
        ]
        for result, part in zip(results, parts, strict=True):
            kept = _rows(part, top - start, bottom - start, stop - start)
            _rows(result, top, bottom, rows).copy_(kept)
    return tuple(results)


def _rows(tensor: Tensor, start: int, stop: int, total: int) -> Tensor:
    rows = tensor.shape[1]
    return tensor[:, start * rows // total : stop * rows // total]
