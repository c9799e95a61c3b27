"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of each weight matrix's gradients."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from plat.methods.layers import compute_dtype

MOMENTUM, AVERAGING = 0.95, 0.99
STEPS_PER_SAMPLE, STEPS_PER_BASIS = 4, 80


class Soap(torch.optim.Optimizer):
    """For matrices only. Those of one shape are updated together, and share one state."""

    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float = 0.0) -> None:
        by_shape: dict[torch.Size, list[Tensor]] = {}
        for matrix in matrices:
            by_shape.setdefault(matrix.shape, []).append(matrix)
        groups = [{"params": members} for members in by_shape.values()]
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            members = group["params"]
            gradient = torch.stack([member.grad for member in members])
            update = _update(self.state[members[0]], gradient)
            torch._foreach_mul_(members, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_add_(members, update.unbind(), alpha=-group["lr"])


def _update(state: dict[str, Any], gradient: Tensor) -> Tensor:
    if not state:
        state.update(step=torch.zeros(()), mean=gradient * 0, square=gradient * 0)
        for side, size in zip(("left", "right"), gradient.shape[1:], strict=True):
            state[side] = torch.eye(size, device=gradient.device).repeat(len(gradient), 1, 1)
            state[f"{side}_moment"] = state[side] * 0
    state["step"] += 1
    step = int(state["step"])
    dtype = compute_dtype(gradient.device)
    gradient, left, right = (each.to(dtype) for each in (gradient, state["left"], state["right"]))
    rotated = (left.mT @ gradient @ right).float()
    mean = state["mean"].lerp_(rotated, 1 - MOMENTUM)
    square = state["square"].lerp_(rotated.square_(), 1 - AVERAGING)
    direction = (square + 1e-24).rsqrt_().mul_(mean)
    direction *= (1 - AVERAGING**step) ** 0.5 / (1 - MOMENTUM**step)
    update = (left @ direction.to(dtype) @ right.mT).float()

    if step % STEPS_PER_SAMPLE == 0:
        state["left_moment"].lerp_((gradient @ gradient.mT).float(), 0.03)
        state["right_moment"].lerp_((gradient.mT @ gradient).float(), 0.03)
    if step % STEPS_PER_BASIS == 0 or step == 5 * STEPS_PER_SAMPLE:
        _turn(state, first=step < STEPS_PER_BASIS)
    return update


def _turn(state: dict[str, Any], *, first: bool) -> None:
    """Move both bases by one power iteration, and carry the running means along."""
    turns = []
    for side in "left", "right":
        moment, basis = state[f"{side}_moment"], state[side]
        moment = moment / (moment.abs().amax((1, 2), keepdim=True) + 1e-30)
        moment.diagonal(dim1=1, dim2=2).add_(1e-6)
        if first:
            state[side] = torch.linalg.eigh(moment.double())[1].flip(-1).float()
        else:
            state[side] = torch.linalg.qr(moment @ basis)[0].contiguous()
        turns.append(basis.mT @ state[side])
    left, right = turns
    state["mean"] = left.mT @ state["mean"] @ right
    state["square"] = left.mT.square() @ state["square"] @ right.square()
