"""The folder that holds all state, or that says where it is."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from plat.errors import UsageError
from plat.formats.profile import Profile, load_profile
from plat.registry.registry import Registry
from plat.services import require_reachable
from plat.store.files import Location, location_of
from plat.store.library import Library
from plat.store.store import Store
from plat.workflows.config import Config, load_config
from plat.workflows.policy import Policy, load_policy

log = logging.getLogger(__name__)
NAME = re.compile(r"[A-Za-z0-9](?!.*\.\.)[A-Za-z0-9._-]{0,99}")


class Workspace:
    """At `path`, else `$PLAT_WORKSPACE`, else `./plat-workspace`. The first write creates it."""

    def __init__(self, path: str | Path | None = None) -> None:
        chosen = path or os.environ.get("PLAT_WORKSPACE") or "plat-workspace"
        self.path = Path(chosen).expanduser().absolute()
        if "://" in str(chosen) or self.path.is_file():
            raise UsageError(f"{chosen}: a workspace is a local folder. Give one with --workspace.")

    def __repr__(self) -> str:
        return f"Workspace({str(self.path)!r})"

    def __getstate__(self) -> dict[str, object]:
        """A worker may not see this folder, so it gets the store's address. It needs no more."""
        return {"path": self.path, "config": self.config, "store": self.store}

    @cached_property
    def config(self) -> Config:
        return load_config(self.path)

    @cached_property
    def policy(self) -> Policy:
        return load_policy(self.path)

    @cached_property
    def store(self) -> Store:
        storage = self.config.storage or "store"
        return Store(
            reachable(storage if "://" in storage else self.path / Path(storage).expanduser())
        )

    @cached_property
    def registry(self) -> Registry:
        return Registry(self.path, self.config.mlflow)

    def profile_path(self, camera: str) -> Path:
        return self.path / "cameras" / f"{check_name(camera, 'camera')}.toml"

    def profile(self, camera: str) -> Profile:
        path = self.profile_path(camera)
        return load_profile(path) if path.exists() else Profile()

    def library(self, camera: str) -> Library:
        """Return a camera's manifest, or raise if nothing was ever ingested for it."""
        check_name(camera, "camera")
        if camera not in (known := self.store.cameras()):
            raise UsageError(
                f"{camera}: no such camera in {self.path}. It has {', '.join(known) or 'none'}.\n"
                f"Check --camera and --workspace, or run `plat ingest DARKS --camera {camera}`."
            )
        return self.store.library(camera)

    @contextmanager
    def lock(self, name: str, kind: str = "camera") -> Iterator[None]:
        """Keep other commands from changing a camera or a corpus. A kill frees the lock."""
        with locked(self.path / "locks" / f"{kind}-{check_name(name, kind)}.lock", name):
            yield


@contextmanager
def locked(path: Path, subject: object) -> Iterator[None]:
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info("Waiting for another command that is using %s", subject)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def reachable(place: str | Location) -> Location:
    """Return a folder or URL, once any object storage that holds it has answered."""
    location = location_of(place)
    if str(location).startswith("s3://") and (endpoint := os.environ.get("AWS_ENDPOINT_URL")):
        require_reachable("Object storage", endpoint, "AWS_ENDPOINT_URL")
    return location


def require_folder(out: Location) -> None:
    if out.is_file():
        raise UsageError(f"{out}: --out is a file. Give a folder.")


def check_name(name: str, kind: str) -> str:
    """Names become file names and MLflow model names."""
    if not NAME.fullmatch(name):
        raise UsageError(
            f"{name!r} is not a valid {kind} id. Use up to 100 letters, digits, `-`, `_` and "
            "single dots, starting with a letter or digit."
        )
    return name
