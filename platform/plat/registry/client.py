"""MLflow's client, imported late and set to call nobody but its own server."""

import gc
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from plat.errors import PlatError
from plat.services import require_reachable

if TYPE_CHECKING:
    from mlflow import MlflowClient

QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
DEFAULTS = {
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # Five retries at one, two, four... seconds outlast a restart of the server.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "5",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}


def connect(uri: str) -> MlflowClient:
    if uri.startswith("http"):
        require_reachable("MLflow", uri, "`mlflow` in plat.toml")
    os.environ.update(QUIET)
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
    with _collector_paused():
        from mlflow import MlflowClient

        with explained(uri):
            return MlflowClient(uri, uri)


def sqlite_uri(database: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(database.absolute())).render_as_string()


@contextmanager
def explained(uri: str) -> Iterator[None]:
    """Turn MLflow's failures into one line that names the service."""
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        cause = str(error).splitlines()[0][:300]
        if uri.startswith("sqlite"):
            remedy = "Check the file, and the free space on its disk."
        elif "401" in cause or "403" in cause:
            cause = "access was refused"
            remedy = "Set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD."
        else:
            remedy = "Check the server, and `mlflow` in plat.toml."
        raise PlatError(f"MLflow at {shown(uri)}: {shown(cause)}\n{remedy}") from error


def shown(text: str) -> str:
    """Drop the user and password from any address in `text`."""
    return re.sub(r"://[^/\s]*@", "://", text)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Loading MLflow makes no garbage, yet looking for some takes a fifth of its time."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()
