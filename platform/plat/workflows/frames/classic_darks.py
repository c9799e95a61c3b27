"""The darks of the classic methods, made from an epoch's raw frames in place of its master."""

import numpy as np

from plat.errors import PlatError
from plat.sensor.blend import (
    DarkMethod,
    blend,
    convex_weights,
    differences,
    evaluation_pixels,
    neighbour_weights,
)
from plat.sensor.dark import Dark
from plat.sensor.epoch import Epoch
from plat.sensor.exposure import Exposure
from plat.sensor.frame import FrameInfo, Pixels
from plat.sensor.mosaic import period_of
from plat.sensor.selection import Choice
from plat.sensor.setting import Tolerances
from plat.store.darks import StoredDarks
from plat.store.library import Library
from plat.workflows.frames.dark_models import DarkModels

SEASON_DAYS = 60


def classic_dark(
    models: DarkModels,
    library: Library,
    choice: Choice,
    method: DarkMethod,
    exposure: Exposure,
    info: FrameInfo,
) -> Dark:
    epoch, convex = choice.epoch, method is DarkMethod.CONVEX
    scaled = choice.scaled and not (convex and abs(choice.exposure_ratio - 1) < 0.05)
    if scaled or epoch.imported or epoch.bias_subtracted != ("B" in info.calibration_state):
        raise PlatError(f"--dark {method} needs raw darks of its own setting. Use --dark master.")
    calibration = models.calibration(epoch.calibration)
    epochs = [e for e in library.epochs if e == epoch or (convex and _other_weather(e, epoch))]
    frames = [library.by_id[dark] for each in epochs for dark in each.darks]
    darks = StoredDarks(models.store, frames, calibration.row_order)

    def blended(weights: Pixels) -> Dark:
        used = np.flatnonzero(weights)
        return blend(map(darks.read, used.tolist()), weights[used], calibration)

    if method is DarkMethod.MEAN:
        equal = np.full(len(frames), 1 / len(frames))
        return models.held("mean", epoch.calibration, lambda: blended(equal))
    if not convex:
        dates = [frame.info.observed_at for frame in frames]
        return blended(neighbour_weights(dates, info.observed_at, method))

    def steps() -> tuple[Pixels, Pixels]:
        where = evaluation_pixels(calibration)
        each = [differences(darks.read(index), where, period) for index in range(len(frames))]
        return where, np.array(each)

    period = period_of(exposure.cfa)
    where, of_darks = models.held("steps", epoch.calibration, steps)
    return blended(convex_weights(differences(exposure.pixels, where, period), of_darks))


def _other_weather(other: Epoch, epoch: Epoch) -> bool:
    """An uncooled camera's darks of the same season span the temperatures of its lights."""
    return (
        not (other.cooled or other.imported or other.bias_subtracted != epoch.bias_subtracted)
        and other.setting.readout == epoch.setting.readout
        and Tolerances().exposures_agree(other.setting.exposure_s, epoch.setting.exposure_s)
        and other.days_from(epoch.darks_from) <= SEASON_DAYS
    )
