"""Releases as MLflow model versions: one registered model for each camera."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter, ValidationError

from plat.errors import PlatError, UsageError
from plat.registry.client import connect, create_database, explained, sqlite_uri
from plat.registry.release import Release

if TYPE_CHECKING:
    from mlflow import MlflowClient

DATABASE = "mlflow.db"
# The whole record is one tag, so that any change to it is one transaction.
RECORD_TAG = "plat.record"
PAGE = 1000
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
    def client(self) -> "MlflowClient":
        if not self.server:
            create_database(self.database)
        return connect(self.uri)

    def releases(self, camera: str | None = None) -> list[Release]:
        """Return the releases of one camera or of all, oldest first."""
        rows = self._search(camera) if self.server else self._query(camera)
        found: dict[str, Release] = {}
        for _, name, version, text in sorted(rows):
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
        client, record = self.client, RECORD.dump_json(release).decode()
        with explained(self.uri):
            if release.version:
                version = str(release.version)
                client.set_model_version_tag(release.camera, version, RECORD_TAG, record)
                return release
            self._register(release.camera)
            trained_here = release.training if release.origin == "train" else None
            created = client.create_model_version(
                release.camera,
                # An absolute path here would tie the workspace to its place.
                source=f"plat:/releases/{release.id}",
                run_id=trained_here.run if trained_here else None,
                tags={RECORD_TAG: record, "release": release.id},
                description=f"{release.setting}, {release.darks} darks",
                await_creation_for=0,
            )
        return replace(release, version=int(created.version))

    def _register(self, camera: str) -> None:
        from mlflow.exceptions import MlflowException

        try:
            self.client.create_registered_model(camera)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise

    def _search(self, camera: str | None) -> Iterator[tuple[int, str, int, str]]:
        wanted = "" if camera is None else f"name = {camera!r}"
        client, token = self.client, None
        while True:
            with explained(self.uri):
                # In this order, versions added meanwhile cannot push a row off its page unseen.
                page = client.search_model_versions(wanted, PAGE, ["creation_timestamp ASC"], token)
            for found in page:
                if record := found.tags.get(RECORD_TAG):
                    yield found.creation_timestamp, found.name, int(found.version), record
            if not (token := page.token):
                return

    def _query(self, camera: str | None) -> list[tuple[int, str, int, str]]:
        """Read the embedded tables directly, which spares most commands the import of MLflow."""
        if not self.database.exists():
            return []
        query = """
            SELECT creation_time, name, version, value
            FROM model_versions JOIN model_version_tags USING (name, version)
            WHERE key = :tag AND (:camera IS NULL OR name = :camera)
        """
        try:
            with closing(sqlite3.connect(self.database, timeout=60)) as connection:
                return connection.execute(query, {"tag": RECORD_TAG, "camera": camera}).fetchall()
        except sqlite3.Error as error:
            raise PlatError(f"{self.database}: {error}. Restore it from a backup.") from error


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
