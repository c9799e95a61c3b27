"""Records a training step's CUDA kernels once, and then launches them all with one call."""

from collections.abc import Callable, Sequence
from copy import deepcopy

import torch
from torch import Tensor

WARM_UP_RUNS = 3


class Replay:
    """`work` must do the same on every call, to inputs of the same shapes, and not read results."""

    def __init__(self, work: Callable[[Sequence[Tensor]], Tensor]) -> None:
        self._work, self._graph = work, torch.cuda.CUDAGraph()
        self._inputs: Sequence[Tensor] = ()

    def __call__(self, inputs: Sequence[Tensor]) -> Tensor:
        if not self._inputs:
            self._record(inputs)
        torch._foreach_copy_(list(self._inputs), list(inputs))
        self._graph.replay()
        return self._result.clone()

    def _record(self, inputs: Sequence[Tensor]) -> None:
        self._inputs = deepcopy(inputs)
        # Libraries set themselves up on first use, which cannot be recorded.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_RUNS):
                self._work(self._inputs)
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._result = self._work(self._inputs)
