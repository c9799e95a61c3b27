"""The network's layers, on (count, rows, columns, channels) in the precision of their input."""

import os
from collections.abc import Callable
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "gelu": F.gelu,
    "silu": F.silu,
    "hardswish": F.hardswish,
    "tanh": torch.tanh,
}
# oneDNN adds the bias and the activation in one pass, and on AMD multiplies twice as fast as MKL.
CAN_FUSE = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")


@cache
def compute_dtype(device: torch.device) -> torch.dtype:
    """Use bfloat16 where the hardware multiplies it; elsewhere it is far slower than float32."""
    if os.environ.get("PLAT_FLOAT32"):
        return torch.float32
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


class Dense(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, activation: str | None = None, gain: float = 1.0
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs) * gain / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.activation = activation

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        """A layer has an activation or a `residual` to add, not both."""
        weights = self.weight.to(x.dtype), self.bias.to(x.dtype)
        if CAN_FUSE and x.is_cpu and not torch.is_grad_enabled():
            fused = torch.ops.mkldnn._linear_pointwise
            if residual is not None:
                return fused.binary(x, residual.contiguous(), *weights, "add")
            name = {None: "none", "silu": "swish"}.get(self.activation, self.activation)
            return fused(x, *weights, name, [], "none" if name == "gelu" else "")
        y = F.linear(x.flatten(0, -2), *weights)
        y = (ACTIVATIONS[self.activation](y) if self.activation else y).unflatten(0, x.shape[:-1])
        return y if residual is None else y + residual


class Block(nn.Module):
    """Mixes each channel with the eight patches around, then applies an MLP to each patch."""

    def __init__(self, width: int, activation: str) -> None:
        super().__init__()
        taps = torch.randn(width, 1, 3, 3) * 0.2
        taps[..., 1, 1] += 0.6
        self.taps = nn.Parameter(taps)
        self.expand = Dense(width, 2 * width, activation)
        self.project = Dense(2 * width, width, gain=0.2)

    def forward(self, x: Tensor) -> Tensor:
        taps = self.taps.to(x.dtype)
        mixed = F.conv2d(x.permute(0, 3, 1, 2), taps, padding=1, groups=len(taps))
        return self.project(self.expand(mixed.permute(0, 2, 3, 1)), x)
