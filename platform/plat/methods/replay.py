"""Runs a model's two passes as CUDA graphs: its kernels take less time to run than to launch."""

from typing import Any

import torch
from torch import Tensor, nn


class Replayed:
    """Every call has inputs of the first call's shapes, and its backward pass before the next."""

    def __init__(self, model: nn.Module) -> None:
        self._model = model
        self._graphs: Any = None

    def __call__(self, *inputs: Tensor) -> Tensor:
        if self._graphs is None:
            # Gradients add up on the stream that recorded them, and autograd waits for it.
            torch.autograd.graph.set_warn_on_accumulate_grad_stream_mismatch(False)
            samples = tuple(each.clone(memory_format=torch.contiguous_format) for each in inputs)
            self._graphs = torch.cuda.make_graphed_callables(_Shell(self._model), samples)
        return self._graphs(*inputs)


class _Shell(nn.Module):
    """Recording replaces a module's `forward`, which the model itself must keep."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.model(*inputs)
