"""Train cameras' networks on Ray, and release those that pass the gate."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from plat.engines.ray_cluster import require_ray
from plat.errors import PlatError, UsageError
from plat.sensor.epoch import Epoch
from plat.workflows.models.releases import current_releases, release_epochs
from plat.workflows.training.plan import Outcome, Plan
from plat.workflows.workspace import Workspace

log = logging.getLogger(__name__)


def train(workspace: Workspace, cameras: Sequence[str], plan: Plan) -> list[Outcome]:
    """Train one network for each camera, for all its epochs. An interrupted call resumes."""

    def choose(camera: str) -> list[Epoch]:
        standing = current_releases(workspace, camera)
        epochs = [e for e in workspace.library(camera).epochs if e.calibration in standing]
        if not epochs:
            raise PlatError(f"It has no darks in use. Run `plat ingest DARKS --camera {camera}`.")
        return epochs

    return train_chosen(workspace, cameras, plan, choose)


def train_chosen(
    workspace: Workspace, cameras: Sequence[str], plan: Plan, choose: Callable[[str], list[Epoch]]
) -> list[Outcome]:
    """`choose` names the epochs that are to get a camera's new network; none skips the camera."""
    began = time.monotonic()
    if plan.corpus:
        workspace.store.corpus_ids(plan.corpus)
    chosen, faults = {}, []
    with ExitStack() as locks:
        # In one order, so that two commands never wait for each other.
        for camera in sorted(set(cameras)):
            try:
                workspace.library(camera)
                with ExitStack() as lock:
                    lock.enter_context(workspace.lock(camera, "training"))
                    with workspace.lock(camera):  # in case an ingest was killed at its last step
                        release_epochs(workspace, camera, workspace.library(camera).epochs)
                    if epochs := choose(camera):
                        chosen[camera] = epochs
                        locks.enter_context(lock.pop_all())
            except PlatError as error:
                if isinstance(error, UsageError):
                    raise
                faults.append(Outcome(camera, fault=str(error)))
        if chosen and not plan.budget_s:
            log.info("The budget is 0: nothing is trained, and the releases stay as they are.")
        elif chosen:
            require_ray(workspace.config.ray)
            from plat.workflows.training.fleet import train_fleet

            return faults + train_fleet(workspace, chosen, plan, began)
    return faults
