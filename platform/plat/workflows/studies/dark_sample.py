"""The middle of an epoch's raw darks, small enough to hold in memory and to split at will."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plat.errors import PlatError
from plat.methods.mrf import deviations_of
from plat.sensor.blend import blend, convex_weights, differences, evaluation_pixels
from plat.sensor.calibration import Calibration
from plat.sensor.dark import Dark
from plat.sensor.epoch import ENOUGH_DARKS, Epoch
from plat.sensor.frame import FrameInfo, Pixels
from plat.sensor.measure import calibration_of
from plat.sensor.mosaic import period_of
from plat.sensor.noise import DarkResiduals
from plat.sensor.noise_model import Converter
from plat.sensor.overscan import trimmed_cfa
from plat.sensor.residuals import left_out_residuals
from plat.store.darks import StoredDarks
from plat.workflows.models.releases import epoch_of, newest_first
from plat.workflows.workspace import Workspace

MOST_DARKS = 64
FOLDS = 3
HELD_OUT = 2  # the last darks of an epoch, which no training sees
CONVEX_PIXELS = {"convex 1e3": 10**3, "convex 1e5": 10**5}
CLASSIC_DARKS = ("previous", "next", "mean", *CONVEX_PIXELS)


@dataclass(frozen=True)
class DarkSample:
    """The maps come from the `library`, and lights are made of the dark `tested`."""

    darks: Pixels  # (darks, rows, columns), in date order
    info: FrameInfo
    converter: Converter
    e_per_adu: float
    library: tuple[int, ...]
    tested: int

    @classmethod
    def read(cls, workspace: Workspace, camera: str, epoch: Epoch, side: int) -> DarkSample:
        manifest = workspace.library(camera)
        frames = [manifest.by_id[dark] for dark in epoch.darks[-MOST_DARKS:]]
        stored = StoredDarks(workspace.store, frames)
        cfa = trimmed_cfa(stored.info)
        top, left = (max(n - side, 0) // 2 // period_of(cfa) * period_of(cfa) for n in stored.shape)
        darks = stored.block(slice(top, top + side))[..., left : left + side].astype(np.float32)
        info = replace(stored.info, shape=darks.shape[1:], amplifiers=(), cfa=cfa)
        count = max(len(darks) - HELD_OUT, ENOUGH_DARKS)
        gain = manifest.gain(epoch).e_per_adu
        return cls(darks, info, stored.converter, gain, tuple(range(count)), count)

    def leaving_out(self, index: int, pool: Sequence[int]) -> DarkSample:
        return replace(self, library=tuple(each for each in pool if each != index), tested=index)

    @cached_property
    def validation(self) -> DarkSample:
        """The library alone, with its last dark as the tested one."""
        return self.leaving_out(self.library[-1], self.library)

    @cached_property
    def calibration(self) -> Calibration:
        return calibration_of(self.darks[list(self.library)], self.info, self.converter)

    @cached_property
    def residuals(self) -> DarkResiduals:
        """Of the tested dark."""
        return self.left_out([[self.tested]])

    @cached_property
    def library_residuals(self) -> DarkResiduals:
        """Of the library's darks, each calibrated by others."""
        return self.left_out([self.library[start::FOLDS] for start in range(FOLDS)])

    def left_out(self, folds: Sequence[Sequence[int]]) -> DarkResiduals:
        given = self.info, self.converter, self.e_per_adu
        return left_out_residuals(self.darks, self.library, folds, *given)

    def crop(self, planes: Pixels, rows: slice, columns: slice) -> Pixels:
        """Repeat a sensor that is smaller than the light, as the lights' own noise is repeated."""
        down, across = (np.arange(each.start, each.stop) for each in (rows, columns))
        return planes.take(down, -2, mode="wrap").take(across, -1, mode="wrap")

    def deviations(self, rows: slice, columns: slice) -> Pixels:
        maps = self.darks[list(self.library)], self.calibration.master_adu
        parts = (self.crop(each, rows, columns) for each in (*maps, self.calibration.variance_adu2))
        return deviations_of(*parts)

    def classic_dark(self, method: str, light: Pixels) -> Dark:
        """Return one of `CLASSIC_DARKS` for a raw light that was taken with the tested dark."""
        if method in ("previous", "next"):
            neighbour = self.darks[self.tested + (1 if method == "next" else -1)]
            return blend([neighbour], np.ones(1), self.calibration)
        darks = self.darks[list(self.library)]
        if method == "mean":
            return blend(darks, np.full(len(darks), 1 / len(darks)), self.calibration)
        where = evaluation_pixels(self.calibration, CONVEX_PIXELS[method])
        period = period_of(self.info.cfa)
        steps = np.array([differences(frame, where, period) for frame in (light, *darks)])
        return blend(darks, convex_weights(steps[0], steps[1:]), self.calibration)


def can_hold_out(epoch: Epoch) -> bool:
    return not epoch.imported and len(epoch.darks) > ENOUGH_DARKS


def testable_epochs(workspace: Workspace, camera: str, release: str | None = None) -> list[Epoch]:
    """Return the latest epoch of each setting that has darks to spare, the best stocked first."""
    epochs = newest_first(filter(can_hold_out, workspace.library(camera).epochs))[0]
    if release:
        pinned = workspace.registry.release(release)
        epochs = [epoch_of(workspace.store, pinned)] if pinned.camera == camera else []
    if not (epochs := list(filter(can_hold_out, epochs))):
        raise PlatError(
            f"{release or camera}: no {ENOUGH_DARKS + 1} darks of one epoch of {camera}, so none "
            "can be held out. Ingest more, or see `plat status`."
        )
    return sorted(epochs, key=lambda epoch: (not epoch.setting.exposure_s, -len(epoch.darks)))
