"""`plat.toml`: where a workspace's services are. Without it, everything is embedded."""

from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, StringConstraints

from plat.formats.toml import Table, load_toml

CONFIG_FILE = "plat.toml"


def _without_secret(address: str) -> str:
    parts = urlsplit(address if "://" in address else f"//{address}")
    if "@" in parts.netloc or parts.query:
        raise ValueError("an address takes no user, password or query. Set them in the environment")
    return address


Address = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1), AfterValidator(_without_secret)
]


class Config(Table):
    format: Literal[1] = 1
    storage: Address | None = None  # a folder, relative to the workspace, or an s3:// URL
    mlflow: Address | None = None
    dask: Address | None = None
    ray: Address | None = None


def load_config(workspace_folder: Path) -> Config:
    path = workspace_folder / CONFIG_FILE
    return load_toml(path, Config) if path.exists() else Config()
