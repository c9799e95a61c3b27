"""The commands as functions, for pipelines and notebooks."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import wraps
from inspect import signature
from os import PathLike, fspath
from pathlib import Path
from typing import Unpack, cast, get_type_hints

from plat.errors import UsageError
from plat.formats.header import Overrides
from plat.sensor.blend import DarkMethod
from plat.workflows.archive.files import process_files
from plat.workflows.archive.manifest import Outcome
from plat.workflows.duration import parse_duration_s
from plat.workflows.frames.in_memory import Facts, Image, Model
from plat.workflows.frames.pipeline import Pipeline
from plat.workflows.frames.recipe import PLANES, Recipe
from plat.workflows.ingest import camera as ingesting
from plat.workflows.ingest import corpus as corpora
from plat.workflows.inputs import Paths
from plat.workflows.training import train as training
from plat.workflows.training.plan import Outcome as Trained
from plat.workflows.training.plan import Plan
from plat.workflows.workspace import Workspace

__all__ = ["Image", "Model", "Workspace"]
CHECKED = ("workspace", "camera", "name", "out")


def _checked[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """`load("main")` must not pass for a call that names no camera."""
    checked = {name: kind for name, kind in get_type_hints(function).items() if name in CHECKED}

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        for name, value in signature(function).bind(*args, **kwargs).arguments.items():
            if not isinstance(value, checked.get(name, object)):
                expected = getattr(checked[name], "__name__", checked[name])
                raise UsageError(
                    f"{function.__name__}: `{name}` is {value!r:.60}. Give a {expected}."
                )
        return function(*args, **kwargs)

    return call


@_checked
def ingest(
    workspace: Workspace,
    paths: Paths | str | Path,
    camera: str,
    *,
    kind: str | None = None,
    exposure_s: float | None = None,
    temperature_c: float | None = None,
    date: datetime | None = None,
) -> ingesting.Ingested:
    """Store darks, bias frames and flats, and release their calibrations. See `.errors`."""
    overrides = Overrides.of(kind, exposure_s, temperature_c, date)
    return ingesting.ingest(workspace, _listed(paths), camera, overrides)


@_checked
def ingest_corpus(
    workspace: Workspace, paths: Paths | str | Path, name: str
) -> corpora.IngestedCorpus:
    """Store clean images to train on."""
    return corpora.ingest_corpus(workspace, _listed(paths), name)


@_checked
def train(
    workspace: Workspace,
    camera: str,
    budget: str | float = "5m",
    *,
    corpus: str | None = None,
    trials: int = 1,
    workers: int = 1,
    device: str = "auto",
    seed: int = 0,
    steps: int | None = None,
) -> Trained:
    """Train a camera's network, and release it if it passes the gate."""
    plan = Plan(parse_duration_s(str(budget)), corpus, trials, workers, device, seed, steps)
    outcomes = training.train(workspace, [camera], plan)
    return outcomes[0] if outcomes else Trained(camera)


class FileOptions(Facts, total=False):
    """The options that the commands `calibrate` and `denoise` share."""

    planes: Sequence[str]
    dark: str
    device: str
    release: str | None
    compress: bool
    dry_run: bool


@_checked
def calibrate(
    workspace: Workspace,
    paths: Paths | str | Path,
    camera: str,
    out: str | PathLike,
    **options: Unpack[FileOptions],
) -> list[Outcome]:
    """Calibrate files into a folder. A file that fails has that `status`, and stops no other."""
    return denoise(workspace, paths, camera, out, method=None, **options)


@_checked
def denoise(
    workspace: Workspace,
    paths: Paths | str | Path,
    camera: str | None,
    out: str | PathLike,
    *,
    method: str | None = "mlp",
    strength: float = 1.0,
    planes: Sequence[str] = PLANES,
    dark: str = "master",
    device: str = "auto",
    release: str | None = None,
    compress: bool = False,
    dry_run: bool = False,
    exposure_s: float | None = None,
    temperature_c: float | None = None,
    date: datetime | None = None,
) -> list[Outcome]:
    """Calibrate and denoise files into a folder; without a camera, they are already calibrated.

    A file that fails has that `status` in the result, and stops no other.
    """
    recipe = Recipe(method, strength, planes, cast(DarkMethod, dark), device=device)
    pipeline = Pipeline.of(workspace, camera, recipe, release)
    overrides = Overrides.of(None, exposure_s, temperature_c, date)
    return process_files(
        pipeline, _listed(paths), fspath(out), overrides, compress=compress, dry_run=dry_run
    )


@_checked
def load(workspace: Workspace, camera: str | None = None, *, release: str | None = None) -> Model:
    """Pin a camera's releases, or one release. With neither, the model takes calibrated images."""
    if release:
        owner = workspace.registry.release(release).camera
        if camera not in (None, owner):
            raise UsageError(f"{release} is not a release of {camera}. Give only one of the two.")
        camera = owner
    return Model(Pipeline.of(workspace, camera, Recipe(), release))


def _listed(paths: Paths | str | Path) -> Sequence[str | Path]:
    return [paths] if isinstance(paths, str | Path) else list(paths)
