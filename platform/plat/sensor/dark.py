"""Predicts the dark signal in one frame from a calibration."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plat.errors import PlatError
from plat.sensor.calibration import Calibration
from plat.sensor.frame import Pixels
from plat.sensor.hot_pixels import HotPixelFit, contrast, fit_hot_pixels
from plat.sensor.mosaic import period_of
from plat.sensor.robust import sample
from plat.sensor.selection import Choice
from plat.sensor.structure import own_part, smooth_part

LEAST_FOUND = 0.5
LINEAR_RANGE = 0.6
COOLED_SCALES = (0.33, 3.0)  # what ageing and a drifting cooler can explain
UNCOOLED_SCALES = (0.05, 20.0)


@dataclass(frozen=True)
class Dark:
    level_adu: Pixels
    variance_adu2: Pixels  # the frame's own noise and the error of `level_adu`
    scale: float | None = None


@dataclass(frozen=True)
class DarkModel:
    """Bias, glow, even dark current and hot pixels, each scaled in its own way."""

    calibration: Calibration
    anchor: Calibration | None = None
    anchor_share: float = 0.0
    with_bias: bool = True  # whether the frames to correct still hold their bias

    @cached_property
    def matched(self) -> Dark:
        held, anchor = self.calibration, self.anchor
        level, variance = held.master_adu, held.variance_adu2 + held.master_variance_adu2
        if self.with_bias != held.bias_subtracted:
            return Dark(level, variance)
        assert anchor, "selection pairs such darks with bias frames"
        sign = 1 if self.with_bias else -1
        return Dark(level + sign * anchor.master_adu, variance + anchor.master_variance_adu2)

    def expected(self, choice: Choice) -> Dark:
        """Return the dark that a frame's header alone calls for."""
        if not choice.scaled:
            return self.matched
        return self._scaled(choice.exposure_ratio, choice.warming, None)

    def fitted(self, pixels: Pixels, usable: Pixels, period: int) -> Dark:
        """Return the dark of a frame that is known to be of the calibration's setting."""
        return self._trimmed(self.fit(pixels, usable, period, 1.0))

    def predict(self, pixels: Pixels, usable: Pixels, period: int, choice: Choice) -> Dark:
        """Return the dark of a frame, or refuse a frame whose hot pixels contradict it."""
        expected = choice.expected_scale
        fit = self.fit(pixels, usable, period, expected)
        if fit is None:
            if choice.scaled and not self.anchor:
                raise PlatError(
                    "its temperature differs from the darks', and it shows too few hot pixels to "
                    "fit them. Ingest darks of its temperature, or bias frames."
                )
            return self.expected(choice)
        low, high = COOLED_SCALES if choice.warming else UNCOOLED_SCALES
        if fit.found < LEAST_FOUND or not low < fit.scale / expected < high:
            raise PlatError(self._contradiction(pixels, usable, period, expected, fit))
        if choice.scaled:
            return self._scaled(choice.exposure_ratio, choice.warming, fit)
        return self._trimmed(fit)

    def _trimmed(self, fit: HotPixelFit | None) -> Dark:
        """Follow a cooler's slip or the sensor's age, where the hot pixels clearly show it."""
        if fit and abs(fit.scale - 1) > 0.015 + 3 * fit.error:
            return self._scaled(1.0, None, fit)
        return self.matched

    def fit(
        self, pixels: Pixels, usable: Pixels, period: int, expected: float
    ) -> HotPixelFit | None:
        held = self.calibration
        where = np.unravel_index(held.hot_indices, pixels.shape)
        seen, scatter = contrast(pixels, held.hot_indices, period)
        pattern, _ = contrast(held.master_adu, held.hot_indices, period)
        if self.anchor and not held.bias_subtracted:
            other, _ = contrast(self.anchor.master_adu, held.hot_indices, period)
            thermal = (pattern - other) / (1 - self.anchor_share)
            seen, pattern = seen - self.with_bias * (pattern - thermal), thermal
        if not (usable := usable[where] & np.isfinite(scatter)).any():
            return None
        background = np.maximum(scatter, np.median(scatter[usable]))
        shot = np.abs(pattern) * expected * (1 + expected / held.dark_count) / held.gain.e_per_adu
        sigma = np.sqrt(1.2 * background**2 + shot + expected**2 * held.master_variance_adu2[where])
        return fit_hot_pixels(seen[usable], sigma[usable], pattern[usable], expected)

    def _contradiction(
        self, pixels: Pixels, usable: Pixels, period: int, expected: float, fit: HotPixelFit
    ) -> str:
        if fit.found >= LEAST_FOUND:
            return (
                f"its hot pixels are {fit.scale / expected:.2g} times as strong as the darks "
                "predict. Check its exposure, temperature and gain, or ingest matching darks."
            )
        turns = {"upside down": (0,), "mirrored": (1,), "rotated by 180 degrees": (0, 1)}
        for name, axes in turns.items():
            turned = self.fit(np.flip(pixels, axes), np.flip(usable, axes), period, expected)
            if turned and turned.found >= LEAST_FOUND:
                return (
                    f"its hot pixels match the darks' only when it is {name}. Save lights and "
                    "darks the same way, or state ROWORDER in both."
                )
        return (
            "its hot pixels do not match the darks': it is from another camera, rescaled, or "
            "already calibrated. Check --camera, or denoise it with --calibrated."
        )

    @cached_property
    def _thermal(self) -> tuple[Pixels, Pixels | float, float]:
        """The hot pixels, the glow and the even dark current of the calibration's darks."""
        held = self.calibration
        if self.anchor is None:
            hot, _ = own_part(held.master_adu, max(period_of(held.cfa), 2))
            # Without bias frames, a weak excess may be bias, which does not scale.
            hot[hot < 3 * np.sqrt(held.master_variance_adu2) + held.character.fixed_pattern_adu] = 0
            return hot, 0.0, held.character.thermal_level_adu
        thermal = held.master_adu - (not held.bias_subtracted) * self.anchor.master_adu
        thermal /= np.float32(1 - self.anchor_share)
        smooth = smooth_part(thermal)
        even = float(np.quantile(sample(smooth), 0.3))
        return thermal - smooth, smooth - np.float32(even), even

    def _scaled(self, ratio: float, warming: float | None, fit: HotPixelFit | None) -> Dark:
        held = self.calibration
        hot, glow, even = self._thermal
        expected = ratio * (warming or 1.0)
        scale = fit.scale if fit else expected
        # A thermometer tells of the whole sensor; else the hot pixels must stand for it.
        even_scale = expected if warming and self.anchor else scale
        hot_scale = fit.scale_at(hot) if fit else expected
        change = hot * (hot_scale - np.float32(1))
        change += np.float32(ratio - 1) * glow + np.float32((even_scale - 1) * even)
        variance = held.variance_adu2 + change / np.float32(held.gain.e_per_adu)
        least = held.character.noise_adu**2 * 0.5
        if self.anchor:
            lever = np.float32((scale - 1) / (1 - self.anchor_share))
            least = min(least, self.anchor.character.noise_adu**2)
            np.maximum(variance, least, out=variance)
            variance += (1 + lever) ** 2 * held.master_variance_adu2
            variance += lever**2 * self.anchor.master_variance_adu2
        else:
            np.maximum(variance, least, out=variance)
            variance += np.where(hot > 0, np.float32(scale**2), 1) * held.master_variance_adu2
        doubt = (
            np.hypot(fit.scatter, fit.error)
            if fit
            else 0.03 * abs(scale - 1) + 0.2 * abs(scale - ratio)
        )
        variance += (np.float32(doubt) * hot) ** 2
        level = change + self.matched.level_adu
        # Near saturation, a hot pixel no longer follows the exposure.
        full = np.maximum(level, held.master_adu) > LINEAR_RANGE * held.white_level_adu
        variance[full] += (0.3 * change[full]) ** 2
        return Dark(level, variance, scale)
