"""What MLflow calls. It imports this file whenever it starts, so all else is imported late."""

from functools import partial
from pathlib import Path
from typing import Any


def artifacts(uri: str, tracking_uri: str | None = None, registry_uri: str | None = None) -> Any:
    """The entry point of the `plat:` scheme, named in pyproject.toml."""
    from plat.registry.artifacts import repository, workspace_of
    from plat.workflows.models.transfer import export_release
    from plat.workflows.workspace import Workspace

    workspace = Workspace(workspace_of(registry_uri or tracking_uri))
    return repository(uri, workspace.path, partial(export_release, workspace), __name__)


def _load_pyfunc(path: str) -> Any:
    from plat.registry.parcel import read_parcel
    from plat.workflows.models.pyfunc import ReleaseModel

    return ReleaseModel(read_parcel(Path(path)))
