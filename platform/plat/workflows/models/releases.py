"""Pair calibrations with networks, and say which pair is in force."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING

from plat.registry.ledger import Ledger
from plat.registry.release import Origin, Release, State, Training, in_force, leading
from plat.sensor.epoch import Epoch, by_setting
from plat.sensor.setting import Tolerances
from plat.store.files import Location, read_record, write_record
from plat.store.store import Store
from plat.store.weights import base_weights

if TYPE_CHECKING:
    from plat.workflows.workspace import Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReleasedEpoch:
    """A release's darks. The library forgets an epoch once more darks have extended it."""

    epoch: Epoch
    format: int = 1


def release_epochs(workspace: Workspace, camera: str, epochs: Iterable[Epoch]) -> list[Release]:
    """Release each epoch that has no release yet, and return those made.

    The caller holds the camera's lock. An epoch whose releases were revoked stays without one,
    and its darks do not come back into use by gaining a few more.
    """
    ledger = Ledger(workspace.registry, camera)
    seen = {release.calibration for release in ledger.releases}
    fresh = {epoch.calibration: epoch for epoch in epochs if epoch.calibration not in seen}
    if not fresh:
        return []
    network, training = camera_network(workspace.store, ledger.releases)
    standing, made = in_force(ledger.releases), []
    withdrawn = {
        release.id: set(epoch_of(workspace.store, release).darks)
        for release in ledger.releases
        if release.state is State.REVOKED and release.calibration not in standing
    }
    for epoch in fresh.values():
        state, reason = State.RELEASED, "new calibration"
        for name, darks in withdrawn.items():
            if 2 * len(darks.intersection(epoch.darks)) > len(epoch.darks):
                state, reason = State.CANDIDATE, f"most of its darks are those of revoked {name}"
                log.warning("%s is not released: %s.", epoch.setting, reason)
        release = pair(workspace.store, camera, epoch, network, training, "ingest")
        made.append(ledger.enter(release, state, reason))
    return made


def current_releases(workspace: Workspace, camera: str) -> dict[str, Release]:
    """Map each calibration to its release in force. One with none has been revoked."""
    return in_force(workspace.registry.releases(camera))


def camera_network(store: Store, releases: list[Release]) -> tuple[str, Training | None]:
    """Return the id and the origin of a camera's released network, or else of the base one."""
    if release := leading(releases):
        return release.network, release.training
    return store.put_network(base_weights()), None


def pair(
    store: Store, camera: str, epoch: Epoch, network: str, training: Training | None, origin: Origin
) -> Release:
    """Describe a release, for a ledger to enter, and keep the list of its darks."""
    kept = _epoch_path(store, camera, epoch.calibration)
    if not kept.exists():
        write_record(kept, ReleasedEpoch(epoch))
    return Release(
        camera=camera,
        calibration=epoch.calibration,
        network=network,
        setting=str(epoch.setting),
        darks=len(epoch.darks),
        first_dark=epoch.darks[0] if epoch.darks else "",
        darks_from=epoch.darks_from,
        darks_until=epoch.darks_until,
        origin=origin,
        code_version=code_version(),
        training=training,
    )


def newest_first(epochs: Iterable[Epoch]) -> tuple[list[Epoch], list[Epoch]]:
    """Part epochs into the latest of each setting and the rest. Bias frames come after darks."""

    def rank(epoch: Epoch) -> tuple[bool, float]:
        until = epoch.darks_until.timestamp() if epoch.darks_until else 0
        return not epoch.setting.exposure_s, -until

    settings = by_setting(sorted(epochs, key=rank), Tolerances())
    older = (epoch for group in settings for epoch in group[1:])
    return sorted((group[0] for group in settings), key=rank), sorted(older, key=rank)


def epoch_of(store: Store, release: Release) -> Epoch:
    return read_record(_epoch_path(store, release.camera, release.calibration), ReleasedEpoch).epoch


@cache
def code_version() -> str:
    return version("plat-astro")


def _epoch_path(store: Store, camera: str, calibration: str) -> Location:
    return store.root / "releases" / camera / f"{calibration}.json"
