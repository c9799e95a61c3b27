"""Runs one stage of the network over strips of rows: each fits the cache, and each has one core."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import torch
from torch import Tensor

STRIP_PIXELS = 200_000
_STARTING = threading.Lock()


def by_strips(
    stage: Callable[..., tuple[Tensor, ...]], reach: int, unit_pixels: int, *inputs: Tensor
) -> tuple[Tensor, ...]:
    """Return `stage(*inputs)`. Axis 1 of every tensor holds its rows, at its own resolution.

    `reach` is in the first input's rows, and each of its elements covers `unit_pixels`.
    """
    rows, columns = inputs[0].shape[1:3]
    tallest = max(STRIP_PIXELS // (columns * unit_pixels), 8 * reach, 2)
    if not torch.is_inference_mode_enabled() or not inputs[0].is_cpu or rows <= tallest:
        return stage(*inputs)
    with _STARTING:  # starting the pool changes torch's setting for a moment
        workers = torch.get_num_threads()
        apply: Callable = _pool(workers).map if workers > 1 else map
    step = 2 * math.ceil(rows / (2 * workers * math.ceil(rows / (tallest * workers))))
    results: list[Tensor] = []
    lock = threading.Lock()

    @torch.inference_mode()
    def run(top: int) -> None:
        bottom = min(top + step, rows)
        start, stop = max(top - reach, 0), min(bottom + reach, rows)
        parts = stage(*(_rows(each, start, stop, rows) for each in inputs))
        with lock:
            for part in parts[len(results) :]:
                shape = len(part), part.shape[1] * rows // (stop - start), *part.shape[2:]
                results.append(_empty(shape, part.dtype))
        for result, part in zip(results, parts, strict=True):
            kept = _rows(part, top - start, bottom - start, stop - start)
            _rows(result, top, bottom, rows).copy_(kept)

    list(apply(run, range(0, rows, step)))
    return tuple(results)


def _rows(tensor: Tensor, start: int, stop: int, total: int) -> Tensor:
    rows = tensor.shape[1]
    return tensor[:, start * rows // total : stop * rows // total]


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
