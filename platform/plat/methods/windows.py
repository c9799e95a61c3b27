"""Runs one stage of the network in windows: each stays in the cache, and has one core."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import product

import numpy as np
import torch
from torch import Tensor

from plat.methods.tiles import Area

WINDOW_PIXELS = 800_000  # smaller ones leave threads waiting for the interpreter
LEAST_REACHES = 16  # in a window's side: a smaller one would be mostly margin
_STARTING = threading.Lock()


def in_windows(
    stage: Callable[..., tuple[Tensor, ...]], reach: int, unit_pixels: int, *inputs: Tensor
) -> tuple[Tensor, ...]:
    """Return `stage(*inputs)`. Axes 1 and 2 of every tensor span the image, at its own resolution.

    `reach` counts the first input's elements, and each of those covers `unit_pixels`.
    """
    shape = inputs[0].shape[1:3]
    side = max(math.isqrt(WINDOW_PIXELS // unit_pixels), LEAST_REACHES * reach, 2)
    if not torch.is_inference_mode_enabled() or not inputs[0].is_cpu or shape.numel() <= side**2:
        return stage(*inputs)
    with _STARTING:  # starting the pool changes torch's setting for a moment
        workers = torch.get_num_threads()
        apply: Callable = _pool(workers).map if workers > 1 else map
    results: list[Tensor] = []
    lock = threading.Lock()

    @torch.inference_mode()
    def run(spans: tuple[tuple[slice, ...], ...]) -> None:
        read, keep, write = zip(*spans, strict=True)
        size = [span.stop - span.start for span in read]
        parts = stage(*(_part(each, read, shape) for each in inputs))
        with lock:
            for part in parts[len(results) :]:
                sides = (part.shape[1 + axis] * shape[axis] // size[axis] for axis in (0, 1))
                results.append(_empty((len(part), *sides, *part.shape[3:]), part.dtype))
        for result, part in zip(results, parts, strict=True):
            _part(result, write, shape).copy_(_part(part, keep, size))

    # Without a margin to pay for, long rows are quicker.
    height = side if reach else max(side**2 // shape[1] // 2 * 2, 2)
    spans = _spans(shape[0], height, reach), _spans(shape[1], side if reach else shape[1], reach)
    list(apply(run, product(*spans)))
    return tuple(results)


def _spans(length: int, most: int, reach: int) -> list[tuple[slice, slice, slice]]:
    """Return what to read, keep and write. All reads are alike, so one compiled kernel serves."""
    step = 2 * math.ceil(length / (2 * math.ceil(length / most)))
    size = min(step + 2 * reach, length)
    spans = []
    for start in range(0, length, step):
        first, stop = min(max(start - reach, 0), length - size), min(start + step, length)
        keep = slice(start - first, stop - first)
        spans.append((slice(first, first + size), keep, slice(start, stop)))
    return spans


def _part(tensor: Tensor, area: Area, whole: Sequence[int]) -> Tensor:
    rows, columns = (
        slice(span.start * length // total, span.stop * length // total)
        for span, length, total in zip(area, tensor.shape[1:3], whole, strict=True)
    )
    return tensor[:, rows, columns]


def _empty(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    """NumPy asks for huge pages, which are several times quicker to touch for the first time."""
    memory = np.empty(math.prod(shape) * dtype.itemsize, np.uint8)
    return torch.from_numpy(memory).view(dtype).view(*shape)


@cache
def _pool(workers: int) -> ThreadPoolExecutor:
    """Threads that each run torch alone. Torch's own threads stall whenever a core is shared."""
    pool, together = ThreadPoolExecutor(workers), threading.Barrier(workers)

    def go_alone(_: int) -> None:
        torch.get_num_threads()  # a thread's first call takes up the process's setting
        torch.set_num_threads(1)
        together.wait()

    list(pool.map(go_alone, range(workers)))
    torch.set_num_threads(workers)
    return pool
