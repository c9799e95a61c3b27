"""Share a Ray cluster between cameras: as many as fit train side by side, then the next group."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from plat.engines.ray_cluster import Cluster, ray_cluster
from plat.errors import PlatError, UsageError
from plat.sensor.epoch import Epoch
from plat.workflows.progress import progress
from plat.workflows.training.data import training_data
from plat.workflows.training.gate import Gate
from plat.workflows.training.plan import Outcome, Plan
from plat.workflows.training.search import Search
from plat.workflows.training.search_choice import check_space
from plat.workflows.workspace import Workspace

if TYPE_CHECKING:
    from plat.engines.ray_tune import Task

CAMERAS_AT_ONCE = 16  # the driver holds the darks of each
OVERDUE_S = 900.0  # long enough for a cluster to add a node
log = logging.getLogger(__name__)


def train_fleet(
    workspace: Workspace, chosen: Mapping[str, list[Epoch]], plan: Plan, began: float
) -> list[Outcome]:
    if plan.space:
        check_space(plan.space)
    outcomes: list[Outcome] = []
    with ray_cluster(workspace.config.ray) as cluster:
        device = cluster.device(plan.device)
        size = min(max(cluster.room(device, plan.workers) // plan.trials, 1), CAMERAS_AT_ONCE)
        waiting = list(chosen.items())
        while waiting:
            group = _Group(workspace, plan, cluster, device)
            shared_s = 0.0 if outcomes else time.monotonic() - began
            while waiting and len(group.members) < size:
                group.add(*waiting.pop(0), shared_s)
            outcomes += group.train()
    return outcomes


class _Member:
    """A camera in training."""

    def __init__(self, workspace: Workspace, camera: str, epochs: list[Epoch], plan: Plan) -> None:
        from plat.engines.ray_tune import share_data

        began = time.monotonic()
        data = training_data(workspace, camera, epochs, plan)
        self.corpus, self.darks = data.corpus, share_data(data.darks)
        self.gate = Gate(workspace, camera, epochs, data.exam)
        calibrations = [epoch.calibration for epoch in epochs]
        self.search = Search(workspace, camera, plan, self.gate.incumbent_weights, calibrations)
        self.overhead_s = time.monotonic() - began + self.gate.scoring_s


class _Group:
    def __init__(self, workspace: Workspace, plan: Plan, cluster: Cluster, device: str) -> None:
        self.workspace, self.plan, self.cluster, self.device = workspace, plan, cluster, device
        self.members: dict[str, _Member] = {}
        self.outcomes: list[Outcome] = []

    def add(self, camera: str, epochs: list[Epoch], shared_s: float) -> None:
        with self._isolated(camera):
            self.members[camera] = _Member(self.workspace, camera, epochs, self.plan)
            self.members[camera].overhead_s += shared_s

    def train(self) -> list[Outcome]:
        if not self.members:
            return self.outcomes
        for member in self.members.values():
            member.search.start_clock(member.overhead_s)
        names = ", ".join(self.members)
        self.began = time.time()
        self.seconds = max(m.search.deadline for m in self.members.values()) - self.began
        length = f"{self.plan.steps} steps" if self.plan.steps else f"{self.seconds:.0f} s"
        log.info("%s: training for %s on %s", names, length, self.device)
        with progress(None, round(self.seconds), "training") as self.bar:
            self.bar.bar_format = "{l_bar}{bar}| {n}/{total} s"
            if self.plan.trials > 1:
                self._run(self.plan.trials, self._trials)
            self._run(1, self._last_rounds)
        for camera, member in list(self.members.items()):
            with self._isolated(camera):
                self.outcomes.append(member.gate.conclude(member.search))
        return self.outcomes

    def _run(self, each: int, tasks: Any) -> None:
        from plat.engines.ray_tune import run_trials

        if not (wanted := each * len(self.members)):
            return
        share, at_once = self.cluster.divide(self.device, self.plan.workers, wanted)
        lanes = max(at_once * each // wanted, 1)
        scratch = next(iter(self.members.values())).search.folder.path / f"ray-{uuid4().hex}"
        drawn = tasks(lanes, share.threads)
        run_trials(drawn, share, at_once=at_once, scratch=scratch, poll=self._poll)

    def _trials(self, lanes: int, threads: int) -> Iterator[Task]:
        for number in range(self.plan.trials):
            yield from self._tasks(partial(Search.next_trial, number=number, lanes=lanes), threads)

    def _last_rounds(self, lanes: int, threads: int) -> Iterator[Task]:
        return self._tasks(Search.last_round, threads)

    def _tasks(self, pick: Any, threads: int) -> Iterator[Task]:
        from plat.engines.ray_tune import Task

        for camera, member in list(self.members.items()):
            task = None
            with self._isolated(camera):
                if picked := pick(member.search):
                    trial, seconds = picked
                    work = member.search.assign(trial, seconds, member.corpus, self.device, threads)
                    task = Task(work, member.darks, partial(member.search.ended, work.number))
            if task:
                yield task

    def _poll(self) -> None:
        elapsed_s = time.time() - self.began
        if not self.plan.steps:
            self.bar.update(min(round(elapsed_s), round(self.seconds)) - self.bar.n)
        for member in self.members.values():
            with suppress(PlatError):  # MLflow may be restarting; the gate logs what is missed
                member.search.poll()
        if not self.plan.steps and elapsed_s > self.seconds + OVERDUE_S:
            raise PlatError("Ray found no room for a trial. Free some nodes, or lower --workers.")

    @contextmanager
    def _isolated(self, camera: str) -> Iterator[None]:
        """One camera's failure leaves the rest running."""
        try:
            yield
        except UsageError:
            raise
        except PlatError as error:
            self.members.pop(camera, None)
            self.outcomes.append(Outcome(camera, fault=str(error)))
