"""The `plat:` scheme for MLflow's artifacts, which lie in the workspace wherever it is moved.

MLflow's own would store absolute paths, and a copy of every array for every version.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from mlflow.entities import FileInfo
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

RELEASES = "plat:/releases/"
MODEL_FILE, RELEASE_FILE = "MLmodel", "release.plat"


def workspace_of(uri: str | None) -> Path | None:
    """Return the folder of an embedded registry, and None for a server."""
    from mlflow import get_registry_uri
    from sqlalchemy import make_url

    uri = uri or get_registry_uri()
    return Path(make_url(uri).database or "").parent if uri.startswith("sqlite") else None


def repository(
    uri: str, workspace: Path, export: Callable[[str, Path], object], loader: str
) -> ArtifactRepository:
    if uri.startswith(RELEASES):
        return _ReleaseFiles(uri, partial(export, uri.removeprefix(RELEASES).strip("/")), loader)
    if ".." in (parts := uri.removeprefix("plat:").split("/")):
        raise MlflowException(f"{uri} lies outside the workspace.")
    return LocalArtifactRepository(workspace.joinpath("artifacts", *parts).absolute().as_uri())


class _ReleaseFiles(ArtifactRepository):
    """A model version's files, which are made when they are asked for."""

    def __init__(self, uri: str, export: Callable[[Path], object], loader: str) -> None:
        super().__init__(uri)
        self._export, self._loader = export, loader

    def list_artifacts(self, path: str | None = None) -> list[FileInfo]:
        return [] if path else [FileInfo(name, False, None) for name in (MODEL_FILE, RELEASE_FILE)]

    def log_artifact(self, local_file: str, artifact_path: str | None = None) -> None:
        raise MlflowException("A release never changes.")

    def log_artifacts(self, local_dir: str, artifact_path: str | None = None) -> None:
        self.log_artifact(local_dir)

    def _download_file(self, remote_file_path: str, local_path: str) -> None:
        if remote_file_path == MODEL_FILE:
            flavour = f"loader_module: {self._loader}, data: {RELEASE_FILE}"
            Path(local_path).write_text(f"flavors:\n  python_function: {{{flavour}}}\n")
        elif remote_file_path == RELEASE_FILE:
            self._export(Path(local_path))
        else:
            raise MlflowException(f"{remote_file_path}: no such artifact.")
