"""What a training is asked to do, and what came of it."""

from dataclasses import dataclass
from pathlib import Path

from plat.errors import UsageError
from plat.registry.release import Release
from plat.workflows.device import check_device
from plat.workflows.training.space import Space


@dataclass(frozen=True)
class Plan:
    budget_s: float = 300.0  # wall time for each camera, from reading its darks to its release
    corpus: str | None = None
    trials: int = 1
    workers: int = 1  # for each trial
    device: str = "auto"
    seed: int = 0
    steps: int | None = None  # for each trial, in place of the clock
    space: Space | None = None
    job: Path | None = None  # recorded in the release

    def __post_init__(self) -> None:
        check_device(self.device)
        if min(self.trials, self.workers, 1 if self.steps is None else self.steps) < 1:
            raise UsageError("Trials, workers and steps are counts. Give 1 or more.")
        if not (0 <= self.budget_s < 1e9 and self.seed >= 0):
            raise UsageError("The budget or the seed is out of range. Give 0 or more.")


@dataclass(frozen=True)
class Outcome:
    """One camera's candidate, paired with each of its epochs; or the fault that prevented it."""

    camera: str
    releases: tuple[Release, ...] = ()
    fault: str | None = None
