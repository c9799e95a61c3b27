"""Calibrates one frame: dark, banding and flat, with the error and quality of each pixel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from plat.errors import PlatError
from plat.sensor.banding import remove_row_banding
from plat.sensor.calibration import Calibration, Gain
from plat.sensor.dark import Dark
from plat.sensor.exposure import Exposure
from plat.sensor.flat import LOW_RESPONSE, Flat
from plat.sensor.frame import Pixels, Quality, Region
from plat.sensor.gain import MEASURED, combine, gain_from_sky
from plat.sensor.mosaic import period_of
from plat.sensor.noise import NoisyImage
from plat.sensor.repair import fill_in, unknowable
from plat.sensor.robust import row_bands, sample

LOST = np.uint8(Quality.DEAD | Quality.NOT_FINITE | Quality.LOW_RESPONSE)
FEW_ELECTRONS = 150  # squared: the variance of the sky


@dataclass(frozen=True)
class Calibrated:
    image: NoisyImage
    quality: Pixels
    gain: Gain | None = None
    notices: tuple[str, ...] = ()

    def error(self) -> Pixels:
        """Return the standard error of each pixel."""
        image = self.image
        slope = np.broadcast_to(np.asarray(image.slope_adu, np.float32), image.pixels.shape)
        error = np.maximum(_expected_signal(image, slope), 0)
        for band in row_bands(error.shape):
            np.sqrt(error[band] * slope[band] + image.floor_adu2[band], out=error[band])
        return error


def _expected_signal(image: NoisyImage, slope: Pixels) -> Pixels:
    """With few electrons, a pixel that falls low would claim too small an error from itself."""
    pixels, period = image.pixels, period_of(image.cfa)
    sky, floor, typical = (np.median(each[::7, ::7]) for each in (pixels, image.floor_adu2, slope))
    if not typical or floor + typical * max(sky, 0) > FEW_ELECTRONS * typical**2:
        return pixels
    padded = np.pad(pixels, period, "reflect")
    rows = padded[: -2 * period] + padded[period:-period] + padded[2 * period :]
    around = (rows[:, : -2 * period] + rows[:, period:-period] + rows[:, 2 * period :]) / 9
    agrees = (pixels - around) ** 2 < 9 * image.variance(np.minimum(around, pixels.clip(sky)))
    return np.where(agrees, around, pixels)


def correct(
    exposure: Exposure,
    dark: Dark,
    calibration: Calibration,
    flat: Flat | None = None,
    flat_gains: Sequence[Gain | None] = (),
    *,
    refine: bool = True,
    is_light: bool = True,
    spend_flat: bool = False,
) -> Calibrated:
    """`refine` removes banding and fills in the pixels that say nothing of the sky.

    A light's background is checked against the dark, and refines the gain. With `spend_flat`, the
    result takes over the flat's memory.
    """
    character, period = calibration.character, period_of(exposure.cfa)
    quality: Pixels = exposure.quality | calibration.defects
    if flat:
        quality[flat.response < LOW_RESPONSE] |= np.uint8(Quality.LOW_RESPONSE)
    # A pixel that its own dark current saturates has seen no sky; a star's core has.
    blinded = np.uint8(Quality.SATURATED | Quality.HOT)
    unusable = (quality & LOST != 0) | (calibration.defects & np.uint8(Quality.SATURATED) != 0)
    unusable |= quality & blinded == blinded
    pixels, floor = _less_dark(exposure, dark, quality), dark.variance_adu2
    if is_light:
        _refuse_if_below_dark(pixels, calibration)
    if refine:
        # Odd and even lines are kept apart even without a pattern: files may not state theirs.
        removed = remove_row_banding(pixels, character.row_noise_adu, max(period, 2))
        removed += remove_row_banding(pixels.T, character.column_noise_adu, max(period, 2))
        floor = np.maximum(floor - np.float32(removed), floor / 8) if removed else floor
        unusable.flat[unknowable(pixels, floor, quality, character.noise_adu, period)] = True
    floor, unit_slope = _flatten(pixels, floor, flat, spend_flat) if flat else (floor, 1.0)
    if refine:
        fill_in(pixels, unusable, period)
        quality[unusable] |= np.uint8(Quality.INTERPOLATED)
    unit_gain = NoisyImage(pixels, floor, unit_slope, unusable, exposure.cfa)
    image, gain, notices = _with_gain(unit_gain, calibration, flat_gains, is_light)
    return Calibrated(image, quality, gain, notices)


def _less_dark(exposure: Exposure, dark: Dark, quality: Pixels) -> Pixels:
    pixels = np.subtract(exposure.pixels, dark.level_adu, dtype=np.float32)
    missing = quality & np.uint8(Quality.NOT_FINITE) != 0
    pixels[missing] = np.nan
    fill_in(pixels, missing, period_of(exposure.cfa))
    return pixels


def _flatten(pixels: Pixels, floor: Pixels, flat: Flat, spend: bool) -> tuple[Pixels, Pixels]:
    """Divide in place. Return the new floor, and the slope at a gain of one."""
    planes = flat.relative_variance, flat.response
    flattened, slope = planes if spend else map(np.empty_like, planes)
    for band in row_bands(pixels.shape):
        response = np.where(flat.response[band] < LOW_RESPONSE, np.float32(1), flat.response[band])
        pixels[band] /= response
        flattened[band] = (
            floor[band] / response**2 + flat.relative_variance[band] * pixels[band] ** 2
        )
        slope[band] = 1 / response
    return flattened, slope


def _refuse_if_below_dark(pixels: Pixels, calibration: Calibration) -> None:
    character = calibration.character
    deficit = -float(np.median(sample(pixels, 1 << 12)))
    if (
        deficit
        > 5 * (character.noise_adu + character.level_scatter_adu) + 0.01 * character.level_adu
    ):
        raise PlatError(
            f"it lies {deficit:.0f} ADU below its dark: the offset differs, or it is already "
            "calibrated. Ingest darks taken as it was, or denoise it with --calibrated."
        )


def _with_gain(
    image: NoisyImage, calibration: Calibration, flat_gains: Sequence[Gain | None], is_light: bool
) -> tuple[NoisyImage, Gain, tuple[str, ...]]:
    character, gains, notices = calibration.character, [], set()
    level_error = max(character.level_scatter_adu, 0.2 * character.noise_adu)
    for index, (region, from_darks) in enumerate(calibration.gains):
        gain = combine(from_darks, *flat_gains[index : index + 1])
        part = image.part(region.slices)
        flattened = np.ndim(image.slope_adu) > 0
        sky = is_light and gain_from_sky(
            part, period_of(image.cfa), level_error, flattened=flattened
        )
        if sky:
            ratio = gain.e_per_adu / sky.e_per_adu
            doubt = np.hypot(gain.relative_error, sky.relative_error)
            if gain.relative_error < MEASURED and abs(np.log(ratio)) > 5 * doubt:
                notices.add(
                    f"its sky has {ratio:.2g} times the variance that the measured gain predicts, "
                    "so ERR may be wrong. Check that its gain setting is the darks'."
                )
            else:
                gain = combine(gain, sky)
        if gain.source == "assumed":
            notices.add("the gain is unknown, so ERR is unsure on stars. Ingest two flats.")
        gains.append(gain)
    slope = _over_gains(image, [region for region, _ in calibration.gains], gains)
    return replace(image, slope_adu=slope), gains[0], tuple(sorted(notices))


def _over_gains(
    image: NoisyImage, regions: Sequence[Region], gains: Sequence[Gain]
) -> Pixels | float:
    """Divide the slope by each amplifier's gain: in place, if it is a map already."""
    slope = image.slope_adu
    if not isinstance(slope, np.ndarray):
        if len(gains) == 1:
            return slope / gains[0].e_per_adu
        slope = np.full_like(image.pixels, slope)
    for region, gain in zip(regions, gains, strict=True):
        slope[region.slices] /= gain.e_per_adu
    return slope
