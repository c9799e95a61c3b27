"""Runs the papers' experiments on a camera, and keeps each as a page and as an MLflow run."""

import logging
import re
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from mimetypes import guess_extension
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from plat.errors import UsageError, require_choice
from plat.registry.runs import Reading, Runs
from plat.report.study import Findings
from plat.store.files import write_record, write_whole
from plat.workflows.device import local_device
from plat.workflows.frames.other_methods import thesis_settings
from plat.workflows.studies import comparison, darks, statistics, training
from plat.workflows.studies.bench import SIZES, Bench
from plat.workflows.studies.dark_sample import can_hold_out, testable_epochs
from plat.workflows.workspace import Workspace

log = logging.getLogger(__name__)
STUDIES: dict[str, tuple[str, Callable[[Bench], Findings]]] = {
    "calibration": ("Ways to subtract a dark (figures 6.1, 6.2)", darks.calibration),
    "target": ("Predicting the signal or the noise (figure 6.3)", training.target),
    "optimisers": ("Optimisers (figures 6.4, 6.5)", training.optimisers),
    "architecture": ("Depth, patches, activation (figures 6.6-6.8)", training.architecture),
    "corpora": ("Training images (tables 6.3, 6.4)", comparison.corpora),
    "noises": ("Training noise (tables 6.5, 6.6)", comparison.noises),
    "comparison": ("The methods compared (tables 6.7, 6.8)", comparison.comparison),
    "statistics": ("Image statistics (figures 4.1-4.4)", statistics.image_statistics),
    "mrf": ("Garg's sweep of lambda", darks.sweep),
}


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    camera: str
    parameters: dict[str, Any]
    tables: dict[str, list[dict[str, Any]]]
    page: str  # below the workspace
    run: str  # in MLflow
    cpu_s: float
    format: int = 1


def study(
    workspace: Workspace,
    names: Sequence[str],
    cameras: Sequence[str] = (),
    *,
    size: str = "reduced",
    thesis: str = "",
    repeats: int | None = None,
    test_px: int | None = None,
    corpus: str | None = None,
    test_corpus: str | None = None,
    natural: str | None = None,
    release: str | None = None,
    device: str = "auto",
    seed: int = 0,
) -> Iterator[Study]:
    """Yield each study once it is kept. With no `cameras`, every camera is studied."""
    if unknown := set(names) - {*STUDIES, "all"}:
        raise UsageError(f"unknown study {min(unknown)!r}. Give all, or {', '.join(STUDIES)}.")
    require_choice("size", size, SIZES)
    if test_corpus and corpus in (None, test_corpus):
        raise UsageError("--test-corpus needs another corpus to train on. Give it as --corpus.")
    network, gaussian = thesis_settings(thesis, SIZES[size].network)
    if gaussian:
        raise UsageError("--thesis noise: each study chooses the noise itself. Leave it out.")
    chosen = replace(SIZES[size], network=network)
    chosen = replace(chosen, repeats=repeats or chosen.repeats, test_px=test_px or chosen.test_px)
    for name in filter(None, (corpus, test_corpus, natural)):
        workspace.store.corpus_ids(name)
    cameras = cameras or _testable_cameras(workspace)
    epochs = {camera: testable_epochs(workspace, camera, release) for camera in cameras}
    choices = chosen, corpus, test_corpus, natural, local_device(device), seed
    for camera in cameras:
        bench = Bench(workspace, camera, epochs[camera], *choices)
        for name in STUDIES if "all" in names else dict.fromkeys(names):
            yield _run(bench, name, size)


def _testable_cameras(workspace: Workspace) -> list[str]:
    known = workspace.store.cameras()
    cameras = [name for name in known if any(map(can_hold_out, workspace.library(name).epochs))]
    if not cameras:
        raise UsageError(
            f"{workspace.path} has no camera with darks to hold out. Ingest 4 or more."
        )
    for name in sorted({*known} - {*cameras}):
        log.warning("%s is left out: it has too few darks to hold any out", name)
    return cameras


def _run(bench: Bench, name: str, size: str) -> Study:
    title, experiment = STUDIES[name]
    sizes = asdict(bench.size)
    sources = {key: getattr(bench, key) for key in ("corpus", "test_corpus", "natural", "seed")}
    parameters = {"size": size, "setting": str(bench.epochs[0].setting)} | sources
    parameters |= {"calibration": bench.epochs[0].calibration} | sizes.pop("network") | sizes
    runs = Runs(bench.workspace.registry, bench.camera)
    run, began = (
        runs.open(f"study-{uuid.uuid4().hex}", f"study {name}", parameters),
        time.process_time(),
    )
    try:
        findings = experiment(bench)
    except BaseException as error:
        runs.close(run, "FAILED" if isinstance(error, Exception) else "KILLED", repr(error))
        raise
    tables = {table.caption: [dict(row) for row in table.rows] for table in findings.tables}
    page = f"studies/{bench.camera}/{name}.html"
    kept = Study(
        name, title, bench.camera, parameters, tables, page, run, time.process_time() - began
    )
    html = findings.page(title, f"{bench.camera}, {size} size", parameters).encode()

    with TemporaryDirectory() as temporary:
        for folder in Path(temporary), (bench.workspace.path / page).parent:
            write_whole(folder / f"{name}.html", html)
            write_record(folder / f"{name}.json", kept)
        for number, figure in enumerate(findings.figures, 1):
            suffix = guess_extension(figure.picture.media_type)
            Path(temporary, f"{number:02}-{_slug(figure.title)}{suffix}").write_bytes(
                figure.picture.content
            )
        runs.attach(run, Path(temporary))
    runs.log(run, _readings(findings))
    runs.close(run, "FINISHED", title)
    return kept


def _readings(findings: Findings) -> Iterator[Reading]:
    now = time.time()
    for table in findings.tables:
        for row in table.rows:
            (_, label), *cells = row.items()
            for column, value in cells:
                if isinstance(value, int | float):
                    yield Reading(
                        "/".join(map(_slug, (table.caption, label, column))), value, 0, now
                    )
    for name, (patches, gains) in findings.curves.items():
        for seen, gain in zip(patches, gains, strict=True):
            yield Reading(f"curves/{_slug(name)}", gain, seen, now)


def _slug(text: object) -> str:
    """Return a name that suits both files and MLflow."""
    return re.sub(r"[^a-z0-9.]+", "-", str(text).lower().replace("±", "spread")).strip("-.")[:70]
