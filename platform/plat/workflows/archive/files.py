"""Calibrates or denoises any number of files. A rerun redoes only what has changed."""

import getpass
import os
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

from plat.errors import PlatError
from plat.formats.discover import InputFile
from plat.formats.header import Overrides
from plat.formats.profile import Profile
from plat.memory import reusing_memory
from plat.sensor.robust import MOST_THREADS
from plat.store.files import Location, content_id, remove_partial_files, stamp_of
from plat.workflows.archive.manifest import (
    Outcome,
    Status,
    read_manifest,
    remember_folder,
    write_manifest,
)
from plat.workflows.archive.names import output_names
from plat.workflows.archive.one_file import FileJob, Task
from plat.workflows.frames.pipeline import Pipeline
from plat.workflows.inputs import Paths, find_inputs, stamp
from plat.workflows.models.releases import code_version
from plat.workflows.monitor.lights import record_lights
from plat.workflows.progress import progress
from plat.workflows.workspace import locked, reachable, require_folder

PIXELS_IN_FLIGHT_PER_CORE = 27_000_000


@reusing_memory()
def process_files(
    pipeline: Pipeline,
    paths: Paths,
    out: str | Path,
    overrides: Overrides | None = None,
    *,
    compress: bool = False,
    dry_run: bool = False,
    report: Callable[[Outcome], None] = lambda _: None,
) -> list[Outcome]:
    """Return what happened to each file, and tell `report` as it happens. A bad file stops none."""
    workspace, calibrator = pipeline.workspace, pipeline.calibrator
    require_folder(folder := reachable(out))
    profile = workspace.profile(calibrator.camera) if calibrator else Profile()
    job = FileJob(pipeline, folder, profile, overrides or Overrides(), compress, dry_run)
    found = find_inputs(paths)
    outcomes = [Outcome(path, "", Status.FAILED, error) for path, error in found.errors.items()]
    for outcome in outcomes:
        report(outcome)
    with ExitStack() as stack:
        if not dry_run:
            stack.enter_context(locked(_lock_of(folder), folder))
            remove_partial_files(folder)
        manifest = read_manifest(folder)
        files = [file for file in found.files if not _is_output(file, folder, manifest)]
        if not files and not outcomes:
            raise PlatError(f"{', '.join(map(str, paths))}: no image files. Check the path.")
        tasks = _tasks(job, files, found.named, manifest)
        if not dry_run:
            if calibrator:
                remember_folder(workspace, folder)
            stack.callback(write_manifest, folder, manifest)
        inputs = {os.path.realpath(str(file.path)) for file in files}
        for outcome in stack.enter_context(closing(_run(job, tasks, inputs))):
            outcomes.append(outcome)
            manifest[outcome.output] = outcome
            report(outcome)
    if calibrator and not dry_run:
        record_lights(workspace, calibrator.camera, [i for each in outcomes for i in each.lights])
    return sorted(outcomes, key=lambda outcome: outcome.input)


def _lock_of(out: Location) -> Path:
    name = content_id(repr((getpass.getuser(), os.path.realpath(str(out)))).encode())
    return Path(tempfile.gettempdir(), f"plat-{name}.lock")


def _is_output(file: InputFile, out: Location, manifest: dict[str, Outcome]) -> bool:
    """Whether an earlier run wrote it, into an output folder that lies among the inputs."""
    path, folder = str(file.path), f"{str(out).rstrip('/')}{os.sep}"
    if not path.startswith(folder):
        return False
    below = Path(path.removeprefix(folder))
    known = manifest.get(below.as_posix())
    return len(file.relative.parts) > len(below.parts) or bool(known and known.output_bytes)


def _tasks(
    job: FileJob, files: Sequence[InputFile], named: set[str], manifest: dict[str, Outcome]
) -> list[Task]:
    calibrator = job.pipeline.calibrator
    state = calibrator and (
        calibrator.library.epochs,
        calibrator.library.flats,
        calibrator.releases,
    )
    options = job.pipeline.basis(None), job.profile, job.overrides, job.compress, code_version()
    context = content_id(repr((state, options)).encode())
    names = [name.as_posix() for name in output_names(files)]
    return [
        Task(
            file.path, name, stamp(file.path, context), manifest.get(name), str(file.path) in named
        )
        for file, name in zip(files, names, strict=True)
    ]


def _run(job: FileJob, tasks: Sequence[Task], inputs: set[str]) -> Generator[Outcome]:
    """Darks and flats among lights are left out. With no lights at all, they are what was meant."""
    left_out: dict[str, Outcome] = {}
    any_light = False
    for outcome in _outcomes(job, tasks, inputs):
        if outcome.is_calibration_frame:
            left_out[outcome.output] = outcome
        else:
            any_light |= outcome.status is not Status.LEFT_OUT
            yield outcome
    if any_light:
        yield from left_out.values()
    else:
        again = [replace(task, any_kind=True) for task in tasks if task.output in left_out]
        yield from _outcomes(job, again, inputs)


def _outcomes(job: FileJob, tasks: Sequence[Task], inputs: set[str]) -> Iterator[Outcome]:
    pending = []
    for task in tasks:
        target = job.out / task.output
        if os.path.realpath(str(target)) in inputs:
            cause = f"its output would overwrite the input {target}. Choose another --out."
            yield task.outcome(Status.FAILED, f"{task.path}: {cause}")
        elif task.before and _is_unchanged(task, task.before, target):
            yield replace(task.before, status=Status.UNCHANGED)
        else:
            pending.append(task)
    if pending:
        with closing(_map(job, pending)) as outcomes:
            yield from progress(outcomes, len(pending), "files")


def _is_unchanged(task: Task, before: Outcome, target: Location) -> bool:
    with suppress(OSError):
        return bool(task.stamp) and (before.stamp, before.output_stamp) == (
            task.stamp,
            stamp_of(target),
        )
    return False


def _map(job: FileJob, tasks: Sequence[Task]) -> Generator[Outcome]:
    pipeline = job.pipeline
    if (address := pipeline.workspace.config.ray) and not job.dry_run:
        from plat.engines.ray_pool import map_on_actors

        device = pipeline.recipe.device if pipeline.recipe.method else "cpu"
        yield from map_on_actors(job, tasks, address=address, device=device, on_crash=_crashed)
        return
    # Calibration alone waits for the disk, so one file more than there are cores keeps them busy.
    cores = min(os.process_cpu_count() or 1, MOST_THREADS)
    pixels = pipeline.calibrator.largest_frame_pixels if pipeline.calibrator else 20_000_000
    wanted = cores if pipeline.recipe.method else cores + 1
    pool = ThreadPoolExecutor(min(max(cores * PIXELS_IN_FLIGHT_PER_CORE // pixels, 1), wanted))
    try:
        yield from pool.map(job, tasks)
    finally:
        pool.shutdown(cancel_futures=True)


def _crashed(task: Task) -> Outcome:
    message = f"{task.path}: it kills every actor that takes it. Give Ray's nodes more memory."
    return task.outcome(Status.FAILED, message)
