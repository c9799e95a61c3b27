"""A camera's denoising, for the report: from a real output if there is one, else rehearsed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from plat.errors import PlatError
from plat.formats.discover import local_copy
from plat.formats.read import open_source
from plat.formats.write import read_denoised
from plat.registry.release import Release
from plat.report.crops import busiest_area, upright
from plat.report.sections import Example
from plat.sensor import mosaic
from plat.sensor.calibration import Calibration
from plat.sensor.noise import DarkResiduals
from plat.simulate.sky import scene
from plat.store.files import Location, location_of, read_record
from plat.workflows.archive.manifest import OutputFolder, read_manifest
from plat.workflows.training.data import modelled_residuals
from plat.workflows.workspace import Workspace

if TYPE_CHECKING:
    from plat.methods.trials import Denoiser

SIDE_PX = 256


def latest_outputs(workspace: Workspace) -> dict[str, list[Location]]:
    """For each camera, its last output in each folder, the newest first."""
    found: dict[str, list[tuple[float, Location]]] = {}
    for record in (workspace.store.root / "outputs").glob("*.json"):
        with suppress(PlatError, OSError):  # outputs may have been moved or deleted since
            out = location_of(read_record(record, OutputFolder).location)
            done = (file for file in read_manifest(out).values() if file.releases)
            last = {file.releases[0].rpartition("-")[0]: out / file.output for file in done}
            for camera, path in last.items():
                if path.exists():
                    found.setdefault(camera, []).append((-path.stat().st_mtime, path))
    return {camera: [path for _, path in sorted(paths)] for camera, paths in found.items()}


def real_example(outputs: Sequence[Location]) -> Example | None:
    for path in outputs:
        with suppress(PlatError), local_copy(path) as local:
            if (denoised := read_denoised(local)) is None:
                continue
            with open_source(local) as source:
                frame, release = source.frame(0), source.header(0).get("PLATREL")
            info = frame.info
            before, after = (upright(image, info.row_order) for image in (frame.pixels, denoised))
            cfa = info.cfa if before is frame.pixels else mosaic.flipped(info.cfa, len(before))
            area = busiest_area(after, SIDE_PX, mosaic.period_of(cfa))
            origin = f"The busiest part of {path.name}, made with the release {release}."
            return Example(before[area], after[area], cfa, origin)
    return None


@dataclass
class Rehearsal:
    """A release's network on simulated skies, with the noise that its calibration states."""

    workspace: Workspace
    release: Release
    calibration: Calibration

    def example(self) -> Example:
        from plat.methods.trials import Trial

        rng, trial = np.random.default_rng(3), Trial([self._darks], 0, SIDE_PX)
        image, _ = trial.expose(scene((SIDE_PX, SIDE_PX), rng, "galaxies", cfa=trial.cfa), rng)
        origin = "No denoised light is at hand, so this is a simulated sky with its modelled noise."
        return Example(image.pixels, self._denoiser(image), trial.cfa, origin)

    def marks(self) -> dict[str, float]:
        from plat.methods.scoring import score

        scores = score(self._denoiser, [self._darks])
        return scores.flat() | {f"gain_db/{name}": gain for name, gain in scores.gain_db.items()}

    @cached_property
    def _darks(self) -> DarkResiduals:
        return modelled_residuals(self.calibration, 2, np.random.default_rng(0))

    @cached_property
    def _denoiser(self) -> Denoiser:
        from plat.methods.denoise import denoise
        from plat.store.weights import decode

        return partial(denoise, decode(self.workspace.store.network(self.release.network)))
