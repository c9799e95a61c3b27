"""An epoch's darks as training and test data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from plat.sensor import mosaic
from plat.sensor.epoch import ENOUGH_DARKS, Epoch
from plat.sensor.noise import DarkResiduals
from plat.sensor.overscan import trimmed_cfa
from plat.sensor.residuals import left_out_residuals
from plat.sensor.robust import evenly_spaced
from plat.store.darks import StoredDarks
from plat.workflows.workspace import Workspace

MOST_DARKS = 24
FOLDS = 6
STRIPS = 3


@dataclass(frozen=True)
class Residuals:
    """Held-out darks have no part in `train`, nor in the maps that it was calibrated by."""

    train: DarkResiduals | None
    held_out: DarkResiduals | None


def dark_residuals(
    workspace: Workspace, camera: str, epoch: Epoch, held_out: int = 2, max_pixels: int = 1 << 20
) -> Residuals:
    """Read up to `max_pixels` of each dark. With few darks, fewer or none are held out."""
    if epoch.imported or len(epoch.darks) < ENOUGH_DARKS:
        return Residuals(None, None)
    library = workspace.library(camera)
    ids = epoch.darks
    spread = evenly_spaced(len(ids), MOST_DARKS)
    darks = StoredDarks(workspace.store, [library.by_id[ids[index]] for index in spread])
    cfa = trimmed_cfa(darks.info)
    strips = _strips(darks.shape, mosaic.period_of(cfa), max_pixels)
    block = np.concatenate([darks.block(rows)[..., columns] for rows, columns in strips], axis=1)
    info = replace(darks.info, shape=block.shape[1:], amplifiers=(), cfa=cfa)
    count = len(block) - max(min(held_out, len(block) - ENOUGH_DARKS), 0)
    trained, tested = list(range(count)), list(range(count, len(block)))

    def residuals(folds: Sequence[Sequence[int]]) -> DarkResiduals:
        gain = library.gain(epoch).e_per_adu
        return left_out_residuals(block, trained, folds, info, darks.converter, gain)

    train = residuals([trained[start::FOLDS] for start in range(min(FOLDS, count))])
    return Residuals(train, residuals([tested]) if tested else None)


def _strips(shape: tuple[int, int], period: int, max_pixels: int) -> list[tuple[slice, slice]]:
    """Choose windows along the diagonal, so that the corners' glow is among them."""
    if shape[0] * shape[1] <= max_pixels:
        return [np.s_[:, :]]
    width = min(shape[1], int(np.sqrt(max_pixels)))
    height = max(min(max_pixels // width, shape[0]) // STRIPS // period, 1) * period
    tops, lefts = (
        np.linspace(0, length - side, STRIPS).astype(int) // period * period
        for length, side in zip(shape, (height, width), strict=True)
    )
    return [np.s_[t : t + height, x : x + width] for t, x in zip(tops, lefts, strict=True)]
