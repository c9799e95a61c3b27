"""Part a camera's darks and a corpus into what training sees and what only the gate sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plat.registry.release import Evidence
from plat.sensor.calibration import Calibration
from plat.sensor.epoch import ENOUGH_DARKS, Epoch
from plat.sensor.frame import Pixels, Quality
from plat.sensor.noise import DarkResiduals
from plat.workflows.models.releases import newest_first
from plat.workflows.training.plan import Plan
from plat.workflows.training.residuals import dark_residuals
from plat.workflows.workspace import Workspace

MOST_EPOCHS = 6
PIXELS = 1 << 20  # of each dark, shared between the epochs
MODELLED_SIDE_PX = 768
HELD_OUT_FIELDS = 8  # one in this many


@dataclass(frozen=True)
class Exam:
    darks: list[DarkResiduals]
    corpus: list[Any]
    evidence: Evidence


@dataclass(frozen=True)
class TrainingData:
    darks: list[DarkResiduals]
    corpus: list[Any]  # stays in the store, and is read in windows
    exam: Exam


def training_data(
    workspace: Workspace, camera: str, epochs: Sequence[Epoch], plan: Plan
) -> TrainingData:
    """Take the latest epoch of each setting, and older ones while there is room."""
    latest, older = newest_first(epochs)
    ranked = [epoch for epoch in latest + older if epoch.setting.exposure_s] or latest + older
    measured = [e for e in ranked if len(e.darks) >= ENOUGH_DARKS and not e.imported][:MOST_EPOCHS]
    count, pixels = workspace.policy.gate.held_out_darks, PIXELS // max(len(measured), 1)
    parts = [dark_residuals(workspace, camera, epoch, count, pixels) for epoch in measured]
    seen = [part.train for part in parts if part.train]
    unseen = [part.held_out for part in parts if part.held_out]
    evidence: Evidence = "held-out darks" if unseen else "simulated residuals"
    if not unseen:
        rng, imagined = np.random.default_rng(plan.seed), []
        for epoch in measured or ranked[:MOST_EPOCHS]:
            calibration = workspace.store.calibration(epoch.calibration)
            unseen.append(modelled_residuals(calibration, 2, rng))
            imagined.append(modelled_residuals(calibration, 4, rng))
        seen = seen or imagined
    fields = workspace.store.corpus_ids(plan.corpus) if plan.corpus else ()
    # By its hash, so that a field stays held out however the corpus grows.
    kept_back = [field for field in fields if int(field, 16) % HELD_OUT_FIELDS == 0]
    kept_back = kept_back if len(kept_back) < len(fields) else []
    corpus = [workspace.store.frame(field) for field in sorted(set(fields) - set(kept_back))]
    exam = Exam(unseen, [workspace.store.frame(field) for field in kept_back], evidence)
    return TrainingData(seen, corpus, exam)


def modelled_residuals(
    calibration: Calibration, count: int, rng: np.random.Generator
) -> DarkResiduals:
    """Draw normal noise with the variance that a calibration states for a corner of its sensor."""

    def corner(image: Pixels) -> Pixels:
        part = image[:MODELLED_SIDE_PX, :MODELLED_SIDE_PX]
        return np.broadcast_to(part, (count, *part.shape))

    floor = corner(calibration.variance_adu2) + corner(calibration.master_variance_adu2)
    return DarkResiduals(
        residual_adu=np.sqrt(floor) * rng.standard_normal(floor.shape, np.float32),
        floor_adu2=floor,
        headroom_adu=calibration.white_level_adu - corner(calibration.master_adu),
        unusable=corner(calibration.defects) & Quality.DEAD != 0,
        e_per_adu=calibration.gain.e_per_adu,
        cfa=calibration.cfa,
    )
