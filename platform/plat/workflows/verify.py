"""Reads everything that a manifest or a release names, and compares it with its hash."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from plat.engines.dask_tasks import run_tasks
from plat.errors import PlatError, UsageError
from plat.store.bundle import pixels_id
from plat.store.store import Store
from plat.workflows.progress import progress
from plat.workflows.workspace import Workspace

Item = tuple[str, str]  # the store's method that reads it, and its id


@dataclass
class Verified:
    checked: int = 0
    faults: list[str] = field(default_factory=list)


def verify(workspace: Workspace, camera: str | None = None) -> Verified:
    store, result = workspace.store, Verified()
    cameras, corpora = ([camera], []) if camera else (store.cameras(), store.corpora())
    if not cameras and not corpora:
        raise UsageError(f"{workspace.path}: nothing is stored here. Check --workspace.")
    owners: dict[Item, str] = {}
    listings = [_of_camera(workspace, name) for name in cameras]
    for listing in listings + [_of_corpus(store, name) for name in corpora]:
        try:
            owners |= dict(listing)
        except UsageError:
            raise
        except PlatError as error:
            result.faults.append(str(error))
    with progress(None, len(owners), "verifying") as bar:

        def receive(item: Item, sound: bool) -> None:
            if not sound:
                remedy = (
                    "Restore it from a backup, or run `plat ingest --rebuild` on the originals."
                )
                result.faults.append(f"{' '.join(item)} ({owners[item]}) is damaged. {remedy}")
            bar.update()

        run_tasks(partial(_is_sound, store), list(owners), receive, workspace.config.dask)
    return Verified(len(owners), sorted(result.faults))


def _of_camera(workspace: Workspace, camera: str) -> Iterator[tuple[Item, str]]:
    library = workspace.library(camera)
    yield from ((("frame", frame.id), f"{camera}, {frame.source}") for frame in library.frames)
    yield from ((("calibration", epoch.calibration), camera) for epoch in library.epochs)
    yield from ((("flat", flat.flat), camera) for flat in library.flats)
    yield from ((("run", run), camera) for run in library.runs.values())
    for release in workspace.registry.releases(camera):
        yield ("calibration", release.calibration), release.id
        yield ("network", release.network), release.id


def _of_corpus(store: Store, name: str) -> Iterator[tuple[Item, str]]:
    yield from ((("frame", image), f"corpus {name}") for image in store.corpus_ids(name))


def _is_sound(store: Store, item: Item) -> bool:
    kind, name = item
    try:
        content = getattr(store, kind)(name)
        return kind != "frame" or pixels_id(content[:]) == name
    except PlatError:
        return False
