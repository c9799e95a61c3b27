"""Run trials side by side on Ray Tune, each as a function of its own."""

import logging
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.search import Searcher

from plat.engines.ray_cluster import Share
from plat.errors import PlatError
from plat.store.files import Location

RESTARTS = 2
POLL_S = 1.0


@dataclass(frozen=True)
class Task:
    """`function(data)` runs on every worker of a trial; `done(fault)` then runs in the driver."""

    function: Callable[[Any], None]
    data: Any  # from `share_data`
    done: Callable[[str | None], None]


def share_data(value: object) -> Any:
    """Put arrays in shared memory once, for all the trials that need them."""
    return ray.put(value)


def run_trials(
    tasks: Iterator[Task],
    share: Share,
    *,
    at_once: int,
    scratch: Location,
    poll: Callable[[], None],
) -> None:
    """Run tasks, drawing each only when there is room for it, so it can learn from those before.

    A task that dies is started again, and is to resume from what it has stored.
    """
    if (first := next(tasks, None)) is None:
        return
    driver = _Driver(chain([first], tasks))
    storage = _storage(scratch)
    # A trial that only waits for its workers must not hold a CPU that they need.
    resources = share.resources if share.workers == 1 else {"memory": 2.0**20}
    tuner = tune.Tuner(
        tune.with_resources(partial(_run_trial, share=share, storage=storage), resources),
        tune_config=tune.TuneConfig(
            search_alg=tune.search.ConcurrencyLimiter(driver, at_once),
            num_samples=-1,
            reuse_actors=True,
            trial_name_creator=lambda trial: trial.trial_id,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            failure_config=tune.FailureConfig(max_failures=RESTARTS),
            callbacks=[_Watcher(driver, poll)],
            verbose=0,
            **storage,
        ),
    )
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)  # failures go to each task's `done`
    try:
        with warnings.catch_warnings(action="ignore"):
            tuner.fit()
    except tune.TuneError as error:
        if isinstance(error.__context__, PlatError):
            raise error.__context__ from None
        raise


def _run_trial(config: dict[str, Any], share: Share, storage: dict[str, Any]) -> None:
    work = partial(_apply, config["work"].function, config["work"].data)
    if share.workers == 1:
        work()
    else:
        from plat.engines.ray_train import run_on_workers

        run_on_workers(work, share.workers, share.resources, storage)
    tune.report({"finished": True})


def _apply(function: Callable[[Any], None], data: Any) -> None:
    function(ray.get(data))


def _storage(folder: Location) -> dict[str, Any]:
    if not hasattr(folder, "fs"):
        return {"storage_path": str(folder.absolute())}
    from pyarrow.fs import FSSpecHandler, PyFileSystem

    filesystem = PyFileSystem(FSSpecHandler(folder.fs))
    return {"storage_path": folder.path, "storage_filesystem": filesystem}  # type: ignore[union-attr]


@dataclass(frozen=True)
class _Work:
    function: Callable[[Any], None]
    data: Any


class _Driver(Searcher):
    """Hands Tune the next task. It saves no state: Tune would keep it as a pickle."""

    def __init__(self, tasks: Iterator[Task]) -> None:
        super().__init__(metric="finished", mode="max")
        self.tasks = tasks
        self.running: dict[str, Task] = {}

    def suggest(self, trial_id: str) -> Any:
        if (task := next(self.tasks, None)) is None:
            return Searcher.FINISHED
        self.running[trial_id] = task
        return {"work": _Work(task.function, task.data)}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        if not error:
            self.running.pop(trial_id).done(None)

    def get_state(self) -> dict[str, Any]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Watcher(tune.Callback):
    def __init__(self, driver: _Driver, poll: Callable[[], None]) -> None:
        self.driver, self.poll, self.polled = driver, poll, 0.0

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        if time.monotonic() - self.polled > POLL_S:
            self.poll()
            self.polled = time.monotonic()

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        trace = Path(trial.error_file).read_text() if trial.error_file else "its worker died"
        self.driver.running.pop(trial.trial_id).done(trace.strip().splitlines()[-1])

    def __getstate__(self) -> dict[str, Any]:
        return {}
