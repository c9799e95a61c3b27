"""A raw frame made ready for its dark, or refused because its values cannot be the darks' kind."""

from dataclasses import dataclass

import numpy as np

from plat.errors import PlatError
from plat.sensor.calibration import Calibration
from plat.sensor.frame import Frame, Pixels, Quality
from plat.sensor.overscan import padding_step, subtract_overscan, trim, trimmed_cfa, white_level
from plat.sensor.robust import sample

FULL = 0.9995  # of the white level: some converters stop a code or two short of it
SAME_WAY = "Save lights, flats and darks with the same program and bit depth."


@dataclass(frozen=True)
class Exposure:
    """A trimmed frame, with what its raw values show."""

    pixels: Pixels
    quality: Pixels  # uint8 bits of Quality
    cfa: str | None


def exposure_of(frame: Frame, calibration: Calibration) -> Exposure:
    step, pixels = padding_step(frame.pixels), subtract_overscan(frame)
    if pixels.shape != calibration.master_adu.shape:
        raise PlatError(
            "it is trimmed differently from the darks. State the geometry in the camera's profile."
        )
    require_same_counts(step, calibration)
    untouched = not (frame.info.calibration_state or frame.info.amplifiers)
    if untouched and frame.pixels.dtype.kind == "u" and _lacks_bias(calibration):
        raise PlatError(
            "the darks lie around zero, as if their bias were subtracted, but it is raw. "
            "Ingest bias frames, or the raw darks."
        )
    raw = trim(frame.pixels, frame.info)
    white = white_level(frame, step or 1)
    if not frame.info.calibration_state:
        white = min(white, calibration.white_level_adu)
    quality = (raw >= FULL * white).view(np.uint8) * np.uint8(Quality.SATURATED)
    if raw.dtype.kind == "f":
        quality[~np.isfinite(raw)] = Quality.NOT_FINITE
    if not frame.info.calibration_state and not raw.all():
        _flag_zeros(raw, quality, calibration)
    if not sample(quality != np.uint8(Quality.NOT_FINITE)).any():
        raise PlatError("it holds no finite pixel. Export it again.")
    return Exposure(pixels, quality, trimmed_cfa(frame.info) or calibration.cfa)


def require_same_counts(step: int | None, calibration: Calibration) -> None:
    held_step = calibration.step_adu
    if step and held_step and step != held_step:
        raise PlatError(
            f"its counts come in steps of {step} and the darks' in steps of {held_step}: only one "
            f"has padded bits. {SAME_WAY}"
        )
    if step and not held_step and 0 < calibration.character.noise_adu < 0.02:
        raise PlatError(f"it is in whole counts, but the darks are scaled to 0..1. {SAME_WAY}")


def _lacks_bias(calibration: Calibration) -> bool:
    """Raw darks are whole counts and never negative. These are neither, and lie near zero."""
    character = calibration.character
    if calibration.bias_subtracted or character.level_adu > 20 * character.noise_adu:
        return False
    negative = float(np.mean(sample(calibration.master_adu) < -0.25 * character.noise_adu))
    return negative > 0.01 or (not calibration.step_adu and character.noise_adu > 0.02)


def _flag_zeros(raw: Pixels, quality: Pixels, calibration: Calibration) -> None:
    """Where the dark lies far above zero, a zero is data that never arrived."""
    lost = (raw == 0) & (calibration.master_adu > 10 * calibration.character.noise_adu)
    if rows := np.count_nonzero(lost.mean(axis=1) > 0.9):
        raise PlatError(
            f"{rows} of its rows are zeros: it is cut short. Copy it again, then rerun."
        )
    quality[lost] = Quality.NOT_FINITE
