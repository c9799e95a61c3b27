"""Change by hand which releases are in force. Nothing is deleted, so each change can be undone."""

import logging

from plat.errors import PlatError
from plat.registry.ledger import Ledger
from plat.registry.release import Origin, Release, State, Training, in_force, leading
from plat.workflows.models.releases import camera_network, pair
from plat.workflows.workspace import Workspace

log = logging.getLogger(__name__)


def promote(workspace: Workspace, release_id: str, *, network: bool = False) -> list[Release]:
    """Put a release in force, whatever its state; with `network`, its network for every epoch."""
    chosen = workspace.registry.release(release_id)
    with workspace.lock(chosen.camera):
        ledger = Ledger(workspace.registry, chosen.camera)
        reason = f"promoted from {chosen.state}"
        spread = chosen.network, chosen.training
        standing = in_force(ledger.releases)
        rest = set(standing) - {chosen.calibration}
        if (before := standing.get(chosen.calibration, chosen)).id != chosen.id:
            log.info("%s takes the place of %s.", chosen.id, before.id)
        others = _spread(workspace, ledger, rest, *spread, "promote", reason) if network else []
        return [*others, ledger.enter(chosen, State.RELEASED, reason)]


def revoke(
    workspace: Workspace, release_id: str, reason: str = "", *, network: bool = False
) -> list[Release]:
    """Take a release out of use for good; with `network`, every release that shares its network."""
    chosen = workspace.registry.release(release_id)
    with workspace.lock(chosen.camera):
        ledger = Ledger(workspace.registry, chosen.camera)
        revoked = [
            ledger.enter(release, State.REVOKED, reason or "revoked")
            for release in ledger.releases
            if release.id == chosen.id or (network and release.network == chosen.network)
        ]
        if network:
            # The fault is the network's, so epochs that had no other must not be lost with it.
            orphans = {release.calibration for release in revoked} - set(in_force(ledger.releases))
            fallback, training = camera_network(workspace.store, ledger.releases)
            for epoch in workspace.library(chosen.camera).epochs:
                release = pair(
                    workspace.store, chosen.camera, epoch, fallback, training, "rollback"
                )
                if epoch.calibration in orphans and not ledger.get(release.id):
                    ledger.enter(release, State.RELEASED, f"in place of {chosen.id}")
        return revoked


def rollback(workspace: Workspace, camera: str, release_id: str | None = None) -> list[Release]:
    """Return a camera to the network that it had before, and return the releases now in force.

    The network withdrawn is that of `release_id`, or else the camera's latest.
    """
    workspace.library(camera)
    with workspace.lock(camera):
        ledger = Ledger(workspace.registry, camera)
        standing = in_force(ledger.releases)
        latest = ledger.get(release_id) if release_id else leading(ledger.releases)
        if latest and latest not in standing.values():
            raise PlatError(
                f"{latest.id} is not in force. To go back to it, run `plat models promote`."
            )
        remaining = [r for r in ledger.releases if latest and r.network != latest.network]
        earlier, training = camera_network(workspace.store, remaining)
        if latest is None or earlier == latest.network:
            raise PlatError(
                f"{camera} has no earlier network. To withdraw darks, run `plat models revoke`."
            )
        withdrawn = [
            r for r in ledger.releases if r.network == latest.network and r.state is State.RELEASED
        ]
        # The old network goes in first, so that no epoch is ever without a release.
        used = {r.calibration for r in standing.values() if r.network == latest.network}
        _spread(workspace, ledger, used, earlier, training, "rollback", "restored by a rollback")
        for release in withdrawn:
            ledger.enter(release, State.CANDIDATE, "rolled back")
        current = {epoch.calibration for epoch in workspace.library(camera).epochs}
        return [r for r in in_force(ledger.releases).values() if r.calibration in current]


def _spread(
    workspace: Workspace,
    ledger: Ledger,
    calibrations: set[str],
    network: str,
    training: Training | None,
    origin: Origin,
    reason: str,
) -> list[Release]:
    """Put a network in force with some epochs, except where that would undo a revocation."""
    made = []
    for epoch in workspace.library(ledger.camera).epochs:
        if epoch.calibration not in calibrations:
            continue
        release = pair(workspace.store, ledger.camera, epoch, network, training, origin)
        known = ledger.get(release.id)
        if known is None or known.state is not State.REVOKED:
            made.append(ledger.enter(release, State.RELEASED, reason))
    return made
