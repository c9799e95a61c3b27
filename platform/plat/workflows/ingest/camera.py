"""Darks, bias frames and flats into the store; then quality control, epochs and releases."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from plat.engines.dask_tasks import run_tasks
from plat.formats.header import Overrides
from plat.memory import reusing_memory
from plat.registry.release import Release
from plat.sensor.epoch import ENOUGH_DARKS, Epoch
from plat.sensor.gain import overrules
from plat.store.files import Location
from plat.store.library import FlatSet, Library, StoredFrame, in_date_order
from plat.workflows.ingest.epochs import with_epochs
from plat.workflows.ingest.flats import with_flats
from plat.workflows.ingest.intake import Intake, Taken
from plat.workflows.ingest.screening import screen
from plat.workflows.inputs import Paths, find_inputs, stamp
from plat.workflows.models.releases import release_epochs
from plat.workflows.progress import progress
from plat.workflows.workspace import Workspace

MOST_CLIPPED = 0.02


@dataclass
class Ingested:
    """What one ingest changed."""

    stored: list[StoredFrame] = field(default_factory=list)
    duplicates: int = 0  # files
    lights: int = 0
    ignored: int = 0
    errors: list[str] = field(default_factory=list)
    quarantined: list[StoredFrame] = field(default_factory=list)
    epochs: list[Epoch] = field(default_factory=list)
    flats: list[FlatSet] = field(default_factory=list)
    releases: list[Release] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


@reusing_memory()
def ingest(
    workspace: Workspace,
    paths: Paths,
    camera: str,
    overrides: Overrides | None = None,
    *,
    rebuild: bool = False,
) -> Ingested:
    """Add frames to a camera, and release every calibration that they change.

    With `rebuild`, stored arrays are written afresh, which mends damaged ones.
    """
    store, profile, overrides = workspace.store, workspace.profile(camera), overrides or Overrides()
    found = find_inputs(paths)
    files = [file.path for file in found.files]
    result = Ingested(ignored=found.ignored, errors=list(found.errors.values()))
    with workspace.lock(camera):
        library = store.library(camera)
        if rebuild:
            epochs = tuple(epoch for epoch in library.epochs if epoch.imported)
            library = replace(library, epochs=epochs, flats=(), files_read={}, runs={})
        reading = repr((profile, overrides))
        stamps = {str(path): stamp(path, reading) for path in files}
        fresh = [path for path in files if library.files_read.get(str(path)) != stamps[str(path)]]
        result.duplicates = len(files) - len(fresh)
        intake = Intake(store, profile, overrides, frozenset(() if rebuild else library.by_id))
        taken: dict[str, Taken] = {}
        with progress(None, len(fresh), "reading") as bar:

            def receive(path: Location, outcome: Taken) -> None:
                taken[str(path)] = outcome
                bar.update()

            run_tasks(intake, fresh, receive, workspace.config.dask)
        frames = _merged(library, [taken[str(path)] for path in fresh], result)
        if not frames and not library.epochs:
            result.errors = result.errors or [_nothing_found(paths, result)]
            return result
        read = {path: stamps[path] for path, outcome in sorted(taken.items()) if outcome.frames}
        library = replace(library, files_read=library.files_read | read)
        update(workspace, camera, library, frames, {frame.id for frame in result.stored}, result)
    return result


def update(
    workspace: Workspace,
    camera: str,
    before: Library,
    frames: Sequence[StoredFrame],
    new: Collection[str],
    result: Ingested,
) -> None:
    """Bring a library into line with its frames, and commit it. The caller holds the lock."""
    store, tolerances = workspace.store, workspace.profile(camera).tolerances
    screened = in_date_order(screen(store, frames, new, tolerances))
    library = replace(before, frames=tuple(screened))
    library = with_epochs(store, library, tolerances, workspace.policy.drift, workspace.config.dask)
    library, result.notices = with_flats(store, library, tolerances, camera)
    # Releases come first, so that a committed epoch is never without one.
    result.releases = release_epochs(workspace, camera, library.epochs)
    store.commit(camera, library)

    held = {frame.id for frame in before.frames if frame.quarantine}
    result.quarantined = [frame for frame in screened if frame.quarantine and frame.id not in held]
    known = {epoch.calibration for epoch in before.epochs} | {flat.flat for flat in before.flats}
    result.epochs = [epoch for epoch in library.epochs if epoch.calibration not in known]
    result.flats = [flat for flat in library.flats if flat.flat not in known]
    result.notices += dict.fromkeys(_notices(library, result.epochs))


def _notices(library: Library, epochs: Sequence[Epoch]) -> Iterator[str]:
    for epoch in epochs:
        dark, gain = library.by_id[epoch.darks[0]], library.gain(epoch)
        if dark.zero_share > MOST_CLIPPED:
            yield (
                f"{dark.zero_share:.0%} of the pixels of {epoch.setting.conditions} are clipped at "
                "zero, so faint signal and its error will be wrong. Raise the camera's offset."
            )
        if (stated := dark.info.e_per_adu) and overrules(gain, stated, dark.step_adu):
            yield (
                f"The stated gain of {stated:.3g} e-/ADU is not what the {gain.source} measure. "
                "ERR uses the measured one."
            )
    if few := [e.setting.conditions for e in epochs if len(e.darks) < ENOUGH_DARKS]:
        yield (
            f"Each pixel's noise is modelled, not measured, with fewer than {ENOUGH_DARKS} darks. "
            f"Take more of: {', '.join(dict.fromkeys(few))}."
        )


def _merged(library: Library, taken: Sequence[Taken], result: Ingested) -> list[StoredFrame]:
    frames = {frame.raw_id: frame for frame in library.frames}
    for outcome in taken:
        count = len(result.stored)
        for frame in outcome.frames:
            known = frames.get(frame.raw_id)
            # A profile or an option may have changed what its own file means.
            if not known or (known.source == frame.source and known.info != frame.info):
                frames[frame.raw_id] = frame
                result.stored.append(frame)
        if outcome.error:
            result.errors.append(outcome.error)
        elif outcome.frames:
            result.duplicates += count == len(result.stored)
        elif outcome.is_light:
            result.lights += 1
        else:
            result.ignored += 1
    return list(frames.values())


def _nothing_found(paths: Paths, result: Ingested) -> str:
    remedy = "If they are mislabelled, give --kind." if result.lights else "Check the path."
    lights = f", only {result.lights} lights" if result.lights else ""
    return f"{', '.join(map(str, paths))}: no darks, bias frames or flats{lights}. {remedy}"
