"""Which darks a frame gets, decided from headers alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields

from plat.errors import PlatError
from plat.sensor.epoch import ENOUGH_DARKS, Epoch
from plat.sensor.frame import FrameInfo
from plat.sensor.setting import Readout, Setting, Tolerances

DOUBLING_C = 6.3  # of silicon's dark current, unless the library shows this sensor's own
SCALED_RANGE_C = 15.0
UNCOOLED_RANGE_C = 5.0  # reached by fitting hot pixels alone
LARGEST_SCALE = 30.0


@dataclass(frozen=True)
class Choice:
    """An epoch's dark, and how to carry it to a frame's exposure and temperature."""

    epoch: Epoch
    reason: str
    anchor: Epoch | None = None  # bias frames or other darks, which tell bias from dark current
    anchor_share: float = 0.0  # the anchor's dark current, as a share of the epoch's
    exposure_ratio: float = 1.0
    warming: float | None = 1.0  # the factor on dark current; None: only hot pixels can tell
    scaled: bool = False

    @property
    def expected_scale(self) -> float:
        return self.exposure_ratio * (self.warming or 1.0)

    @property
    def calibrations(self) -> tuple[str, ...]:
        """Those that the dark is made from."""
        return tuple(epoch.calibration for epoch in (self.epoch, self.anchor) if epoch)


def choose(
    info: FrameInfo, epochs: Sequence[Epoch], tolerances: Tolerances, camera: str
) -> list[Choice]:
    """Return the darks that could serve a frame, the best first."""
    if info.exposure_s is None:
        raise PlatError("the header states no exposure. Give it with --exposure.")
    wanted = Setting(Readout.of(info), info.exposure_s, info.temperature_c)
    alike = _same_readout(wanted.readout, epochs, camera)
    doubling_c = _doubling_c(alike, tolerances)
    choices = [
        choice
        for epoch in alike
        if (choice := _carry(epoch, wanted, info, alike, tolerances, doubling_c))
    ]
    choices = [choice for choice in choices if not choice.scaled] or choices
    if not choices and any(e.bias_subtracted != ("B" in info.calibration_state) for e in alike):
        raise PlatError(
            "either it or the darks have had their bias subtracted, but not both. "
            f"Ingest bias frames, and darks of {wanted.conditions}."
        )
    if not choices:
        held = " and ".join(sorted({epoch.setting.conditions for epoch in alike}))
        raise PlatError(
            f"no darks for {wanted.conditions}. {camera} has {held}.\n"
            f"Ingest darks of {wanted.conditions}, or bias frames and darks within "
            f"{SCALED_RANGE_C:g} C of it so that they can be scaled."
        )
    return sorted(choices, key=lambda choice: _cost(choice, info))


def anchor_of(
    epoch: Epoch, epochs: Sequence[Epoch], tolerances: Tolerances
) -> tuple[Epoch | None, float]:
    """Return the frames of another exposure that tell an epoch's bias from its dark current."""
    alike = [other for other in epochs if other.setting.readout == epoch.setting.readout]
    return _anchor(epoch, alike, tolerances, _doubling_c(alike, tolerances), same_exposure=False)


def _same_readout(wanted: Readout, epochs: Sequence[Epoch], camera: str) -> list[Epoch]:
    """A keyword that one side lacks is no mismatch, unless it leaves a choice open."""
    readouts = {epoch.setting.readout for epoch in epochs}

    def compatible(readout: Readout) -> bool:
        pairs = ((getattr(wanted, f.name), getattr(readout, f.name)) for f in fields(Readout))
        return all(ours == theirs or None in (ours, theirs) for ours, theirs in pairs)

    fitting = {wanted} if wanted in readouts else set(filter(compatible, readouts))
    if len(fitting) == 1:
        return [epoch for epoch in epochs if epoch.setting.readout in fitting]
    held = "; ".join(sorted(map(str, fitting or readouts))) or "no usable darks"
    if fitting:
        raise PlatError(
            f"its header ({wanted}) fits several readouts of {camera}: {held}.\n"
            "State the missing gain, offset or mode in the camera's profile."
        )
    if wanted.chip in ("R", "G", "B") and not any(readout.chip for readout in readouts):
        raise PlatError(
            f"it reads as an RGB picture, and {camera}'s darks do not. Use the raw frames. If it "
            'is three of them, set three_planes = "frames" in the camera\'s profile.'
        )
    raise PlatError(
        f"no darks for {wanted}. {camera} has {held}.\n"
        "Ingest darks of the same size, binning, gain, offset and mode."
    )


def _carry(
    epoch: Epoch,
    wanted: Setting,
    info: FrameInfo,
    alike: Sequence[Epoch],
    tolerances: Tolerances,
    doubling_c: float,
) -> Choice | None:
    held = epoch.setting
    warmer_c = _warmer_c(wanted, held)
    same_exposure = tolerances.exposures_agree(wanted.exposure_s, held.exposure_s)
    # Bias frames hold no dark current, so their temperature hardly matters.
    same_temperature = abs(warmer_c) <= tolerances.temperature_c or not held.exposure_s
    warming = (
        None if None in (wanted.temperature_c, held.temperature_c) else 2 ** (warmer_c / doubling_c)
    )
    anchor, share = _anchor(epoch, alike, tolerances, doubling_c, same_exposure)
    needs_bias = epoch.bias_subtracted != ("B" in info.calibration_state)
    if needs_bias and (not anchor or share):
        return None
    age = "" if math.isinf(days := epoch.days_from(info.observed_at)) else f", {days:.0f} days away"
    darks = f"{len(epoch.darks)} darks of {held.conditions}{age}"
    if same_exposure and same_temperature:
        # Without a cooler, hot pixels may show that the dark needs scaling after all.
        if epoch.cooled and not needs_bias:
            anchor, share = None, 0.0
        return Choice(epoch, darks, anchor, share, warming=warming and 1.0)
    if not held.exposure_s:
        return None
    ratio = wanted.exposure_s / held.exposure_s
    if anchor and abs(warmer_c) <= SCALED_RANGE_C and ratio * (warming or 1) <= LARGEST_SCALE:
        reason = f"{darks}, scaled from {anchor.setting.conditions}"
        return Choice(epoch, reason, anchor, share, ratio, warming, scaled=True)
    uncooled = not epoch.cooled and info.set_point_c is None
    if uncooled and same_exposure and abs(warmer_c) <= UNCOOLED_RANGE_C:
        return Choice(epoch, f"{darks}, fitted to its hot pixels", warming=warming, scaled=True)
    return None


def _anchor(
    epoch: Epoch,
    alike: Sequence[Epoch],
    tolerances: Tolerances,
    doubling_c: float,
    same_exposure: bool,
) -> tuple[Epoch | None, float]:
    """Find the frames whose difference from the epoch's darks best isolates dark current."""
    held, options = epoch.setting, []
    for other in alike if held.exposure_s else ():
        setting, warmer_c = other.setting, _warmer_c(other.setting, held)
        share = setting.exposure_s / held.exposure_s * 2 ** (warmer_c / doubling_c)
        # Glow follows exposure but not temperature, so the two must not differ at once.
        usable = (
            not setting.exposure_s
            or abs(warmer_c) <= tolerances.temperature_c
            or (same_exposure and tolerances.exposures_agree(setting.exposure_s, held.exposure_s))
        )
        usable &= not (other.bias_subtracted or (epoch.bias_subtracted and setting.exposure_s))
        if usable and abs(share - 1) > 0.2:
            noise = 1 / len(other.darks) / (share - 1) ** 2 * max(share, 1)
            months = min(other.days_from(epoch.darks_from), 3650) / 30
            cost = noise + 0.02 * abs(warmer_c) + months * (1 if share else 0.05) + bool(share)
            options.append((cost, other.calibration, other, share))
    return min(options)[2:] if options else (None, 0.0)


def _cost(choice: Choice, info: FrameInfo) -> tuple[float, float, str]:
    epoch = choice.epoch
    days = min(epoch.days_from(info.observed_at), 1e6)
    if not choice.scaled:
        return days, -len(epoch.darks), epoch.calibration
    scale = choice.expected_scale
    # The master's noise grows with the scale, and temperature scales less surely than exposure.
    error = max(scale, 0.3) ** 2 / len(epoch.darks) + 20 * abs(math.log2(choice.warming or 1))
    # Too few darks keep their cosmic rays.
    return days // 30, error + 3 * (len(epoch.darks) < ENOUGH_DARKS), epoch.calibration


def _warmer_c(setting: Setting, than: Setting) -> float:
    if setting.temperature_c is None or than.temperature_c is None:
        return 0.0
    return min(max(setting.temperature_c - than.temperature_c, -300), 300)


def _doubling_c(alike: Sequence[Epoch], tolerances: Tolerances) -> float:
    """Measure the warming that doubles dark current, from levels above the nearest bias."""
    biases = [epoch for epoch in alike if not epoch.setting.exposure_s]
    rates = []
    for epoch in alike if biases else ():
        setting = epoch.setting
        bias = min(
            biases,
            key=lambda b: (b.days_from(epoch.darks_from) // 30, abs(_warmer_c(b.setting, setting))),
        )
        signal = epoch.character.level_adu - bias.character.level_adu
        wander = max(epoch.character.level_scatter_adu, bias.character.level_scatter_adu, 0.5)
        if setting.exposure_s and setting.temperature_c is not None and signal > 20 * wander:
            rates.append((epoch, math.log2(signal / setting.exposure_s)))
    estimates = sorted(
        warmer_c / (rate - other_rate)
        for epoch, rate in rates[-50:]
        for other, other_rate in rates[-50:]
        if (warmer_c := _warmer_c(epoch.setting, other.setting)) > 3 * tolerances.temperature_c
        and rate > other_rate
        and not 30 < epoch.days_from(other.darks_from) < math.inf
    )
    return min(max(estimates[len(estimates) // 2], 4), 12) if estimates else DOUBLING_C
