"""One training loop for any model, on one device or on every rank of a process group."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import torch
import torch.distributed as distributed
from torch import Tensor, nn
from torch.optim import Optimizer

from plat.errors import PlatError, UsageError
from plat.memory import reusing_memory
from plat.methods.loss import denoising_loss
from plat.methods.replay import Replayed
from plat.methods.soap import Soap

State = dict[str, Tensor]
OPTIMISERS = ("soap", "adam", "sgd", "momentum", "adagrad", "adadelta")
WARM_UP_STEPS = 100
FINE_TUNING_RATE = 5e-5  # for weights that are already trained


@dataclass(frozen=True)
class Recipe:
    """Training ends at `steps` or `budget_s`, whichever comes first."""

    steps: int | None = None
    budget_s: float | None = None
    optimiser: str = "soap"
    learning_rate: float = 2e-3
    weight_decay: float = 0.0
    anneal: bool = True  # warm up, then fall to zero at the end; otherwise a constant rate
    clip: float | None = 1.0  # the largest norm of a gradient
    batch: int = 4  # for each worker
    side_px: int = 128
    seed: int = 0

    def __post_init__(self) -> None:
        if self.steps is None and self.budget_s is None:
            raise UsageError("the training has no end. Give steps or a budget.")
        if self.optimiser not in OPTIMISERS:
            raise UsageError(f"unknown optimiser {self.optimiser!r}. Give one of {OPTIMISERS}.")
        if self.learning_rate <= 0 or self.batch < 1 or self.side_px < 1:
            raise UsageError("the learning rate, batch and side must be positive.")


@dataclass(frozen=True)
class Draw:
    """Names one batch. A worker makes the examples `share` of the `count` in it."""

    seed: int
    step: int
    count: int
    side_px: int
    share: slice


class Source(Protocol):
    def batch(self, draw: Draw) -> Any:
        """Return the same examples whenever the draw is the same."""


@dataclass(frozen=True)
class Progress:
    step: int
    fraction: float
    elapsed_s: float
    loss: float  # the mean since the last report
    pixels_per_s: float  # of all workers
    pairs_share: float  # of the time, spent on making examples
    state: Callable[[], State]  # tensors only; `train(resume=...)` takes it


@reusing_memory()
def train(
    model: nn.Module,
    pairs: Source,
    recipe: Recipe,
    *,
    loss: Callable[[Any, Any], Tensor] = denoising_loss,
    report: Callable[[Progress], bool | None] | None = None,
    reports: int = 10,
    resume: State | None = None,
) -> Progress:
    """Train `model` in place, from its present weights and on their device.

    `report` is called at even fractions, the last at the end, and stops the run by returning True.
    In a process group every rank reports at the same steps, and must give the same answer.
    """
    optimisers = _optimisers(model, recipe)
    step, spent_s = _restore(model, optimisers, resume) if resume else (0, 0.0)
    grouped = distributed.is_available() and distributed.is_initialized()
    rank, workers = (distributed.get_rank(), distributed.get_world_size()) if grouped else (0, 1)
    device = next(model.parameters()).device
    runner = _runner(model, device, workers)
    share = slice(rank * recipe.batch, (rank + 1) * recipe.batch)
    began, first_step, pairs_s = time.monotonic(), step, 0.0
    losses: list[Tensor] = []
    reported = None
    model.train()
    while True:
        running_s = time.monotonic() - began + 1e-9
        elapsed_s = spent_s + running_s
        fraction = _fraction(recipe, step, elapsed_s)
        if workers > 1 and recipe.budget_s is not None:
            # Ranks that part ways by one step wait for each other for ever.
            fraction = _mean_of_ranks(fraction, device)
        reported = int(fraction * reports) if reported is None else reported
        if fraction >= 1 or int(fraction * reports) > reported:
            reported = int(fraction * reports)
            mean = float(torch.stack(losses).mean()) if losses else 0.0
            mean = _mean_of_ranks(mean, device) if workers > 1 else mean
            if not math.isfinite(mean):
                raise PlatError(f"training diverged by step {step}. Lower the learning rate.")
            rate = (step - first_step) * workers * recipe.batch * recipe.side_px**2 / running_s
            state = _saver(model, optimisers, step, elapsed_s)
            progress = Progress(step, fraction, elapsed_s, mean, rate, pairs_s / running_s, state)
            losses.clear()
            if (report and report(progress)) or fraction >= 1:
                model.eval()
                return progress

        asked = time.monotonic()
        batch = pairs.batch(Draw(recipe.seed, step, workers * recipe.batch, recipe.side_px, share))
        pairs_s += time.monotonic() - asked
        model.zero_grad()
        value = loss(runner, batch)
        value.backward()
        if recipe.clip:
            nn.utils.clip_grad_norm_(model.parameters(), recipe.clip, foreach=True)
        step += 1
        scale = min(step / WARM_UP_STEPS, 1) * (1 - fraction) if recipe.anneal else 1.0
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = recipe.learning_rate * scale
            optimiser.step()
        losses.append(value.detach())


def _runner(model: nn.Module, device: torch.device, workers: int) -> Callable[..., Tensor]:
    if workers > 1:
        return nn.parallel.DistributedDataParallel(model)
    return Replayed(model) if device.type == "cuda" else model


def _fraction(recipe: Recipe, step: int, elapsed_s: float) -> float:
    limits = (step, recipe.steps), (elapsed_s, recipe.budget_s)
    return min(
        max(done / limit if limit else 1.0 for done, limit in limits if limit is not None), 1
    )


def _mean_of_ranks(value: float, device: torch.device) -> float:
    total = torch.tensor(value, dtype=torch.float64, device=device)
    distributed.all_reduce(total)
    return float(total) / distributed.get_world_size()


def _optimisers(model: nn.Module, recipe: Recipe) -> list[Optimizer]:
    weights = [each for each in model.parameters() if each.requires_grad]
    rate, decay = recipe.learning_rate, recipe.weight_decay
    match recipe.optimiser:
        case "soap":
            others = [each for each in weights if each.ndim != 2]
            return [
                Soap([each for each in weights if each.ndim == 2], rate, decay),
                torch.optim.Adam(others, rate, (0.95, 0.99), 1e-12, fused=True),
            ]
        case "adam":
            return [torch.optim.AdamW(weights, rate, (0.9, 0.99), weight_decay=decay, fused=True)]
        case "adagrad":
            return [torch.optim.Adagrad(weights, rate, weight_decay=decay)]
        case "adadelta":
            return [torch.optim.Adadelta(weights, rate, rho=0.95, weight_decay=decay)]
    momentum = 0.9 if recipe.optimiser == "momentum" else 0.0
    return [torch.optim.SGD(weights, rate, momentum, weight_decay=decay)]


def _saver(
    model: nn.Module, optimisers: list[Optimizer], step: int, elapsed_s: float
) -> Callable[[], State]:
    def state() -> State:
        tensors = {"step": torch.tensor(step), "elapsed_s": torch.tensor(elapsed_s)}
        tensors |= {f"model/{name}": value for name, value in model.state_dict().items()}
        for number, optimiser in enumerate(optimisers):
            for index, values in optimiser.state_dict()["state"].items():
                tensors |= {f"{number}/{index}/{name}": value for name, value in values.items()}
        return {name: value.cpu().contiguous().clone() for name, value in tensors.items()}

    return state


def _restore(model: nn.Module, optimisers: list[Optimizer], state: State) -> tuple[int, float]:
    model.load_state_dict({name: state[f"model/{name}"] for name in model.state_dict()})
    for number, optimiser in enumerate(optimisers):
        saved: dict[int, State] = {}
        for key, value in state.items():
            if key.startswith(f"{number}/"):
                _, index, name = key.split("/")
                saved.setdefault(int(index), {})[name] = value.clone()
        optimiser.load_state_dict(optimiser.state_dict() | {"state": saved})
    return int(state["step"]), float(state["elapsed_s"])
