"""Calibration and denoising for astronomical cameras. The names below are the public API."""

from importlib import import_module
from typing import TYPE_CHECKING

from plat.errors import PlatError, UsageError

if TYPE_CHECKING:
    from plat.workflows.api import (
        Image,
        Model,
        Workspace,
        calibrate,
        denoise,
        ingest,
        ingest_corpus,
        load,
        train,
    )

__all__ = [
    "Image",
    "Model",
    "PlatError",
    "UsageError",
    "Workspace",
    "calibrate",
    "denoise",
    "ingest",
    "ingest_corpus",
    "load",
    "train",
]


def __getattr__(name: str) -> object:
    """Import on first use, so that `plat --help` and the numerical code load none of it."""
    if name in __all__:
        return getattr(import_module("plat.workflows.api"), name)
    raise AttributeError(f"module 'plat' has no attribute {name!r}")
