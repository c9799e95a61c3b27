"""Decide which cameras need training, and train those alone."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from plat.registry.release import in_force, leading
from plat.sensor.epoch import Epoch
from plat.workflows.models.releases import newest_first
from plat.workflows.training.plan import Outcome, Plan
from plat.workflows.workspace import Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Need:
    reason: str
    epochs: list[Epoch]  # that get the new network; older ones keep theirs, and so their outputs


def need_of(workspace: Workspace, camera: str, now: datetime | None = None) -> Need | None:
    """Each new epoch gets one attempt, whether the gate passes it or not. So does old age."""
    releases = workspace.registry.releases(camera)
    standing = in_force(releases)
    epochs = [e for e in workspace.library(camera).epochs if e.calibration in standing]
    latest, older = newest_first([epoch for epoch in epochs if not epoch.imported])
    attempts = [release for release in releases if release.origin == "train"]
    # More darks give an epoch another calibration, but it is still the same epoch.
    tried = {release.first_dark for release in attempts}
    if new := [epoch for epoch in latest + older if tried.isdisjoint(epoch.darks)]:
        drift = next((epoch.drift for epoch in new if epoch.drift), None)
        reason = f"{len(new)} new epoch{'s' * (len(new) > 1)}" + (f" ({drift})" if drift else "")
        return Need(reason, latest + [epoch for epoch in older if tried.isdisjoint(epoch.darks)])
    dates = [r.training.finished_at for r in [*attempts, leading(releases)] if r and r.training]
    if latest and dates:
        days = ((now or datetime.now(UTC)) - max(dates)) / timedelta(days=1)
        if days > workspace.policy.retrain.max_network_age_days:
            return Need(f"last trained {days:.0f} days ago", latest)
    return None


def retrain(workspace: Workspace, cameras: Sequence[str], plan: Plan) -> list[Outcome]:
    """Train those of `cameras` that need it. One camera's failure leaves the rest running."""
    from plat.workflows.training.train import train_chosen

    def choose(camera: str) -> list[Epoch]:
        need = need_of(workspace, camera)
        log.info("%s: %s", camera, need.reason if need else "up to date")
        return need.epochs if need else []

    return train_chosen(workspace, cameras, plan, choose)
