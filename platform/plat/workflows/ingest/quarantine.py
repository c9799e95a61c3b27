"""Overrule quality control. Quarantined frames stay in the store, so their files are not needed."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from plat.errors import UsageError
from plat.store.files import location_of
from plat.store.library import Library, StoredFrame
from plat.workflows.ingest.camera import Ingested, update
from plat.workflows.workspace import Workspace


def quarantined(workspace: Workspace, camera: str) -> list[StoredFrame]:
    return [frame for frame in workspace.library(camera).frames if frame.quarantine]


def overrule(
    workspace: Workspace, camera: str, *, admit: Sequence[str] = (), exclude: Sequence[str] = ()
) -> Ingested:
    """Let frames in or shut them out, each named by its id, its path or a pattern of file names."""
    workspace.library(camera)
    result = Ingested()
    with workspace.lock(camera):
        library = workspace.library(camera)
        verdicts = dict.fromkeys(_named(library, admit))
        verdicts |= dict.fromkeys(_named(library, exclude), "excluded by hand")
        frames = [
            replace(frame, quarantine=verdicts[frame.id], by_hand=True)
            if frame.id in verdicts
            else frame
            for frame in library.frames
        ]
        update(workspace, camera, library, frames, (), result)
    return result


def _named(library: Library, names: Sequence[str]) -> list[str]:
    found = []
    for name in names:
        exact = [f for f in library.frames if name == f.id or f.source == str(location_of(name))]
        alike = [f for f in library.frames if fnmatchcase(location_of(f.source).name, name)]
        if not exact and not alike:
            raise UsageError(f"{name}: no such frame. `plat quarantine` lists their ids and paths.")
        found += [frame.id for frame in exact or alike]
    return found
