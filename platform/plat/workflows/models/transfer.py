"""Carry a release from one workspace to another."""

import logging
import tempfile
from dataclasses import replace
from pathlib import Path

from plat.errors import PlatError, UsageError
from plat.formats.profile import load_profile
from plat.registry.ledger import Ledger
from plat.registry.parcel import SUFFIX, Parcel, read_parcel, unusable, write_parcel
from plat.registry.release import Release
from plat.store.files import write_whole
from plat.store.weights import decode
from plat.workflows.models.releases import epoch_of, pair
from plat.workflows.workspace import Workspace, check_name

log = logging.getLogger(__name__)


def export_release(workspace: Workspace, release_id: str, target: Path) -> Path:
    """Write a release to a file, or into a folder under its id, and return the file's path."""
    store, release = workspace.store, workspace.registry.release(release_id)
    path = target / f"{release.id}{SUFFIX}" if target.is_dir() else target
    if path.exists():
        try:
            read_parcel(path)
        except PlatError as error:
            raise UsageError(f"{path} exists and is not a release. Give another name.") from error
    profile = workspace.profile_path(release.camera)
    parcel = Parcel(
        release,
        epoch_of(store, release),
        store.calibration(release.calibration),
        store.network(release.network),
        profile.read_text("utf-8-sig") if profile.exists() else None,
    )
    write_parcel(path, parcel)
    return path


def import_release(workspace: Workspace, path: Path, camera: str | None = None) -> Release:
    """Add a release in the state that it left in. One that is already here stays as it is."""
    parcel, store = _checked(path), workspace.store
    camera = check_name(camera or parcel.release.camera, "camera")
    with workspace.lock(camera):
        calibration = store.put_calibration(parcel.calibration)
        network = store.put_network(parcel.network)
        epoch = replace(parcel.epoch, calibration=calibration, imported=True)
        release = pair(store, camera, epoch, network, parcel.release.training, "import")
        ledger = Ledger(workspace.registry, camera)
        release = ledger.get(release.id) or ledger.enter(release, parcel.release.state, "imported")
        profile = workspace.profile_path(camera)
        if parcel.profile and not profile.exists():
            write_whole(profile, parcel.profile.encode())
            log.info("Wrote the camera's profile to %s", profile)
        library = store.library(camera)
        if all(held.calibration != calibration for held in library.epochs):
            store.commit(camera, replace(library, epochs=(*library.epochs, epoch)))
    return release


def _checked(path: Path) -> Parcel:
    """Nothing is written until every part has been read as it will be in use."""
    parcel = read_parcel(path)
    try:
        check_name(parcel.release.camera, "camera")
        decode(parcel.network)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "profile.toml").write_text(parcel.profile or "", "utf-8")
            load_profile(Path(folder, "profile.toml"))
    except PlatError as error:
        raise unusable(path) from error
    return parcel
