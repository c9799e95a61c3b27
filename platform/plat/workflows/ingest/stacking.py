"""Measures one epoch's calibration, in blocks, whatever the number of darks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from plat.engines.dask_tasks import run_tasks
from plat.sensor.calibration import Calibration
from plat.sensor.epoch import Epoch
from plat.sensor.measure import measure
from plat.sensor.stack import Run, Stack, Survey, merge, stack, survey
from plat.store.arrays import chunk_rows
from plat.store.darks import StoredDarks
from plat.store.files import content_id
from plat.store.library import StoredFrame
from plat.store.store import Store
from plat.workflows.progress import progress

RUN_DARKS = 48
LEAST_LAST_RUN = 8


@dataclass
class Stacker:
    """Full runs are kept, so that more darks cost little however many came before."""

    store: Store
    address: str | None
    kept: dict[str, str] = field(default_factory=dict)  # the stored run of each list of darks

    def calibrate(self, frames: Sequence[StoredFrame], like: Epoch | None = None) -> Calibration:
        """`like` is an epoch of the same readout, which lends a lone dark its noise and gain."""
        darks = StoredDarks(self.store, frames)
        starts = range(0, max(len(frames) - LEAST_LAST_RUN + 1, 1), RUN_DARKS)
        total: Stack | None = None
        surveys = []
        for start in starts:
            last = start == starts[-1]
            part = frames[start : None if last else start + RUN_DARKS]
            run = self._run(StoredDarks(self.store, part, darks.row_order), keep=not last)
            surveys.append(run.survey)
            total = merge(total, run) if total else run
            del run
        assert total
        info = replace(darks.info, row_order=darks.row_order)
        if like:
            known, lone = like.character, surveys[0]
            shot_adu2 = max(lone.level_adu - known.level_adu, 0) / like.gain.e_per_adu
            floor_adu2 = min(lone.floor_adu2, known.noise_adu**2 + shot_adu2)
            surveys = [replace(lone, floor_adu2=floor_adu2)]
        return measure(total, surveys, info, darks.converter, like.gain if like else None)

    def _run(self, darks: StoredDarks, *, keep: bool) -> Run:
        key = content_id(repr([darks.row_order, *(frame.id for frame in darks.frames)]).encode())
        if key in self.kept:
            return self.store.run(self.kept[key])
        mean, variance = (np.empty(darks.shape, np.float32) for _ in range(2))
        surveyed = survey(darks.probes(), darks.converter.resolution_adu)
        run = Run(mean, variance, np.empty(darks.shape, np.uint16), surveyed)
        height = chunk_rows(darks.shape)
        bands = [slice(top, top + height) for top in range(0, darks.shape[0], height)]
        with progress(None, len(bands), f"stacking {len(darks.frames)} darks") as bar:

            def receive(rows: slice, block: Stack) -> None:
                for name, plane in vars(block).items():
                    getattr(run, name)[rows] = plane
                bar.update()

            run_tasks(partial(_stack_rows, darks, surveyed), bands, receive, self.address)
        if keep:
            self.kept[key] = self.store.put_run(run)
        return run


def _stack_rows(darks: StoredDarks, surveyed: Survey, rows: slice) -> Stack:
    return stack(darks.block(rows), surveyed)
