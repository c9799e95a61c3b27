"""Model versions in MLflow's own SQLite tables, read and written without importing MLflow.

Importing it and migrating a new database take three seconds, longer than many an ingest. So the
package holds an empty database, and pins MLflow's minor version. To make that file again, run
`python -m plat.registry.tables`.
"""

import gzip
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock

from plat.errors import PlatError
from plat.registry.client import connect, sqlite_uri
from plat.registry.versions import RECORD_TAG, NewVersion, Row
from plat.store.files import write_whole

EMPTY = Path(__file__).with_name("empty.db.gz")
SELECT = """
    SELECT creation_time, name, version, value
    FROM model_versions JOIN model_version_tags USING (workspace, name, version)
    WHERE key = :tag AND (:camera IS NULL OR name = :camera)
"""
ADD_MODEL = """
    INSERT INTO registered_models (name, creation_time, last_updated_time)
    VALUES (:name, :now, :now) ON CONFLICT DO UPDATE SET last_updated_time = :now
"""
NEXT_VERSION = "SELECT coalesce(max(version), 0) + 1 FROM model_versions WHERE name = :name"
ADD_VERSION = """
    INSERT INTO model_versions (name, version, creation_time, last_updated_time, description,
        current_stage, source, storage_location, run_id, status)
    VALUES (:name, :version, :now, :now, :description, 'None', :source, :source, :run_id, 'READY')
"""
SET_TAG = "REPLACE INTO model_version_tags (name, version, key, value) VALUES (?, ?, ?, ?)"


@dataclass(frozen=True)
class Tables:
    database: Path

    def create(self) -> None:
        if not self.database.exists():
            with FileLock(self.database.with_name(f".{self.database.name}.lock")):
                if not self.database.exists():
                    write_whole(self.database, gzip.decompress(EMPTY.read_bytes()))

    def rows(self, camera: str | None) -> list[Row]:
        if not self.database.exists():
            return []
        with self._transaction() as connection:
            return connection.execute(SELECT, {"tag": RECORD_TAG, "camera": camera}).fetchall()

    def add(self, new: NewVersion) -> int:
        self.create()
        values = asdict(new) | {"now": int(time.time() * 1000)}
        with self._transaction() as connection:
            connection.execute(ADD_MODEL, values)
            (version,) = connection.execute(NEXT_VERSION, values).fetchone()
            connection.execute(ADD_VERSION, values | {"version": version})
            connection.executemany(SET_TAG, [(new.name, version, *tag) for tag in new.tags.items()])
        return version

    def update(self, name: str, version: int, record: str) -> None:
        with self._transaction() as connection:
            connection.execute(SET_TAG, (name, version, RECORD_TAG, record))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.database, timeout=60)) as connection, connection:
                yield connection
        except sqlite3.Error as error:
            remedy = "Check the free space on its disk, or restore it from a backup."
            raise PlatError(f"{self.database}: {error}. {remedy}") from error


def migrated_database(path: Path) -> None:
    """Let MLflow itself make an empty database."""
    connect(sqlite_uri(path))
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("UPDATE experiments SET artifact_location = 'plat:/'")
        connection.execute("VACUUM")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        migrated_database(made := Path(folder, "mlflow.db"))
        EMPTY.write_bytes(gzip.compress(made.read_bytes(), mtime=0))
