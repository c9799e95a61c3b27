"""Clean images into the store, for networks to train on."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from plat.engines.dask_tasks import run_tasks
from plat.errors import PlatError
from plat.formats.discover import local_copy
from plat.formats.read import NotAFrame, read_clean
from plat.store.files import Location
from plat.store.store import Store
from plat.workflows.inputs import Paths, find_inputs
from plat.workflows.progress import progress
from plat.workflows.workspace import Workspace, check_name


@dataclass
class IngestedCorpus:
    added: int = 0
    total: int = 0
    errors: list[str] = field(default_factory=list)


def ingest_corpus(workspace: Workspace, paths: Paths, name: str) -> IngestedCorpus:
    """Add images to a corpus. Each colour plane and each extension is one image."""
    store = workspace.store
    check_name(name, "corpus")
    found = find_inputs(paths)
    files, errors = [file.path for file in found.files], list(found.errors.values())
    images: set[str] = set()
    with progress(None, len(files), "reading") as bar:

        def receive(_: Location, outcome: list[str] | PlatError) -> None:
            if isinstance(outcome, PlatError):
                errors.append(str(outcome))
            else:
                images.update(outcome)
            bar.update()

        run_tasks(partial(_store_images, store), files, receive, workspace.config.dask)
    with workspace.lock(name, "corpus"):
        before = set(store.corpus_ids(name)) if name in store.corpora() else set()
        if images - before:
            store.commit_corpus(name, list(images | before))
    if not images and not errors:
        errors.append(f"{', '.join(map(str, paths))}: no images. Check the path.")
    return IngestedCorpus(len(images - before), len(images | before), sorted(errors))


def _store_images(store: Store, path: Location) -> list[str] | PlatError:
    try:
        with local_copy(path) as local:
            return [
                store.put_frame(image) for image in read_clean(local) if np.isfinite(image).any()
            ]
    except NotAFrame:
        return []
    except PlatError as error:
        return error
