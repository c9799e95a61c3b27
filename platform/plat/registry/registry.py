"""Releases as MLflow model versions: one registered model for each camera."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter, ValidationError

from plat.errors import PlatError, UsageError
from plat.registry.client import connect, sqlite_uri
from plat.registry.release import Release
from plat.registry.tables import Tables
from plat.registry.versions import RECORD_TAG, NewVersion, Server

if TYPE_CHECKING:
    from mlflow import MlflowClient

DATABASE = "mlflow.db"
RECORD = TypeAdapter(Release)


class Registry:
    """The MLflow server at `tracking_uri`, or else an SQLite file in `folder`.

    Whoever writes a camera's releases holds that camera's lock.
    """

    def __init__(self, folder: Path, tracking_uri: str | None = None) -> None:
        self.database = folder / DATABASE
        self.server = tracking_uri

    @property
    def uri(self) -> str:
        return self.server or sqlite_uri(self.database)

    @cached_property
    def client(self) -> MlflowClient:
        if not self.server:
            Tables(self.database).create()
        return connect(self.uri)

    def releases(self, camera: str | None = None) -> list[Release]:
        """Return the releases of one camera or of all, oldest first."""
        found: dict[str, Release] = {}
        for _, name, version, text in sorted(self._versions.rows(camera)):
            release = _parse(name, version, text)
            # A request that is retried after its answer was lost registers the pair twice.
            found.setdefault(release.id, release)
        return list(found.values())

    def release(self, release_id: str) -> Release:
        for release in self.releases(release_id.rpartition("-")[0]):
            if release.id == release_id:
                return release
        raise UsageError(f"{release_id}: no such release. `plat models list` shows the ids.")

    def save(self, release: Release) -> Release:
        """Register a new release, or record a change to a registered one."""
        record = RECORD.dump_json(release).decode()
        if release.version:
            self._versions.update(release.camera, release.version, record)
            return release
        trained_here = release.training if release.origin == "train" else None
        new = NewVersion(
            release.camera,
            source=f"plat:/releases/{release.id}",  # a path would tie the workspace to its place
            run_id=trained_here.run if trained_here else None,
            tags={RECORD_TAG: record, "release": release.id},
            description=f"{release.setting}, {release.darks} darks",
        )
        return replace(release, version=self._versions.add(new))

    @property
    def _versions(self) -> Server | Tables:
        return Server(self.client, self.uri) if self.server else Tables(self.database)


def _parse(name: str, version: int, text: str) -> Release:
    subject = f"Version {version} of MLflow's model {name}"
    try:
        release = RECORD.validate_json(text)
    except ValidationError as error:
        remedy = "Upgrade plat, or delete that version."
        raise PlatError(f"{subject}: its {RECORD_TAG} tag is unreadable. {remedy}") from error
    if release.format > Release.format:
        raise PlatError(f"{subject}: written by a newer plat. Upgrade plat to open it.")
    return replace(release, version=version)
