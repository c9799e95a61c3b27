"""Darks calibrated by other darks, exactly as a light would be."""

from collections.abc import Sequence

import numpy as np

from plat.sensor.correct import correct
from plat.sensor.dark import DarkModel
from plat.sensor.exposure import Exposure
from plat.sensor.frame import FrameInfo, Pixels, Quality
from plat.sensor.measure import calibration_of
from plat.sensor.mosaic import period_of
from plat.sensor.noise import DarkResiduals
from plat.sensor.noise_model import Converter


def left_out_residuals(
    darks: Pixels,
    library: Sequence[int],
    folds: Sequence[Sequence[int]],
    info: FrameInfo,
    converter: Converter,
    e_per_adu: float,
) -> DarkResiduals:
    """Calibrate each fold by the `library` without it: a dark in its own master hides its noise."""
    planes = []
    for fold in folds:
        others = [index for index in library if index not in fold]
        model = DarkModel(calibration_of(darks[others], info, converter))
        for index in fold:
            lost = ~np.isfinite(darks[index])
            exposure = Exposure(darks[index], lost * np.uint8(Quality.NOT_FINITE), info.cfa)
            dark = model.fitted(exposure.pixels, ~lost, period_of(info.cfa))
            image = correct(exposure, dark, model.calibration, is_light=False).image
            headroom = np.float32(converter.white_level_adu) - dark.level_adu
            planes.append((image.pixels, image.floor_adu2, headroom, image.unusable))
    residual, floor, headroom, unusable = (np.stack(plane) for plane in zip(*planes, strict=True))
    return DarkResiduals(residual, floor, headroom, unusable, e_per_adu, info.cfa)
