"""Finds the frames that must not enter a calibration, and says why."""

from collections.abc import Callable, Sequence

import numpy as np

from plat.sensor.epoch import ENOUGH_DARKS, batches
from plat.sensor.frame import FrameInfo, Kind
from plat.sensor.probe import Probe, hottest, temporal_variances, thermal_scales, typical
from plat.sensor.robust import in_threads, sample, sigma_of

COOLER_SLIP_C = 3.0
COOLER_SCALE = 1.4
POPULATION_RATIO = 1.4  # of the noise of two groups of darks
LEAST_HOT_PIXELS = 8
LEAST_STARS = 6
MOST_SATURATED = 0.005  # of a flat's pixels
LEAST_BIAS_ADU = 50.0  # a lower one may be what an overscan left


def header_fault(info: FrameInfo) -> str | None:
    if info.combined_count > 1:
        return f"a master of {info.combined_count} frames, not a raw one"
    if set(info.calibration_state) - {"B"}:
        return f"already calibrated (CALSTAT {info.calibration_state})"
    return None


def flat_fault(level_adu: float, white_level_adu: float, saturated_share: float) -> str | None:
    if saturated_share > MOST_SATURATED:
        return f"saturated in {saturated_share:.1%} of its pixels"
    if level_adu > 0.9 * white_level_adu:
        return f"saturated: its level is {level_adu:.0f} of {white_level_adu:.0f} ADU"
    return None


def lost_its_bias(level_adu: float, bias_level_adu: float) -> bool:
    """Dark current only adds, so a dark far below its bias frames has had them subtracted."""
    return bias_level_adu > LEAST_BIAS_ADU and level_adu < bias_level_adu / 2


def dark_faults(
    probes: Sequence[Probe], infos: Sequence[FrameInfo], known: Sequence[Probe]
) -> list[str | None]:
    """Judge one setting's darks, in date order. `known` darks define this sensor's pattern."""
    faults: list[str | None] = [None] * len(probes)
    foreign = _foreign_to(known) if known else lambda _: None
    # Clusters of hot pixels look like stars, but are in every dark.
    stars = in_threads(Probe.stars, probes)
    clusters = np.quantile(in_threads(Probe.stars, known) or stars, 0.25)
    for index, probe in enumerate(probes):
        faults[index] = _cooler_reading(infos[index]) or _blank(probe) or foreign(probe)
        if stars[index] >= LEAST_STARS + 4 * clusters:
            faults[index] = faults[index] or "it shows stars: a light, not a dark"

    def judge(
        indices: Sequence[int], test: Callable[[Sequence[Probe], FrameInfo], list[str | None]]
    ) -> None:
        sound = [index for index in indices if not faults[index]]
        if len(sound) >= ENOUGH_DARKS:
            found = test([probes[index] for index in sound], infos[sound[0]])
            for index, fault in zip(sound, found, strict=True):
                faults[index] = fault

    judge(range(len(probes)), _uneven_light)
    for batch in batches([info.observed_at for info in infos]):
        for test in (_warm_or_lit, _minority_noise):
            judge(batch, test)
    return faults


def _cooler_reading(info: FrameInfo) -> str | None:
    reading, aim = info.temperature_c, info.set_point_c
    # Some programs write a set point of zero for a camera that has no cooler.
    if info.kind is Kind.DARK and reading is not None and aim and reading - aim > COOLER_SLIP_C:
        return f"cooler failure: the sensor is at {reading:.1f} C, set to {aim:.1f} C"
    return None


def _blank(probe: Probe) -> str | None:
    return None if np.isfinite(probe.window).any() else "it holds no finite pixel"


def _foreign_to(known: Sequence[Probe]) -> Callable[[Probe], str | None]:
    """Ageing adds hot pixels, so one of the two patterns still holds the other."""
    pattern = typical([probe.excess for probe in known])
    hot, noise_adu = hottest(pattern, 50), sigma_of(sample(pattern, 1 << 13))

    def fault(probe: Probe) -> str | None:
        if len(hot) < LEAST_HOT_PIXELS or np.mean(probe.excess[hot] > 3 * probe.noise_adu) > 0.3:
            return None
        own = hottest(probe.excess, 50)
        if len(own) >= LEAST_HOT_PIXELS and np.mean(pattern[own] > 3 * noise_adu) > 0.3:
            return None
        return "its hot pixels are not this sensor's: another camera, or a flipped frame"

    return fault


def _uneven_light(probes: Sequence[Probe], _: FrameInfo) -> list[str | None]:
    thumbnails = np.array([probe.thumbnail.ravel() for probe in probes])
    thumbnails -= np.median(thumbnails, axis=1, keepdims=True)
    usual = np.median(thumbnails, axis=0)
    rest = thumbnails - usual
    noise = float(np.median([probe.noise_adu for probe in probes[:9]]))
    if np.ptp(usual) > noise:
        # Glow grows and fades with temperature and age, and is no leak.
        strengths = (rest @ usual / (usual @ usual)).clip(-1, 1)
        rest -= strengths[:, None] * usual
    spans = np.ptp(rest, axis=1)
    limit = max(0.7 * noise, 4 * np.median(spans))

    def fault(probe: Probe, span: float) -> str:
        if not probe.thumbnail.all():
            return "part of it is zeros: the file is cut short"
        return f"light leak: up to {span:.3g} ADU of light that the other darks lack"

    return [fault(p, span) if span > limit else None for p, span in zip(probes, spans, strict=True)]


def _warm_or_lit(probes: Sequence[Probe], info: FrameInfo) -> list[str | None]:
    scales = thermal_scales([probe.excess for probe in probes])
    levels = np.array([probe.level_adu for probe in probes])
    variances = temporal_variances(probes)
    rises, noise = levels - np.median(levels), np.sqrt(np.median(variances))
    wander = 1.48 * np.median(np.abs(rises))
    steady = info.temperature_c is not None or np.median(np.abs(scales - 1)) < 0.02
    faults: list[str | None] = []
    for scale, rise, variance in zip(scales, rises, variances, strict=True):
        # Light brings shot noise with it, which a jump in the bias level does not.
        lit = rise > 6 * wander + noise * (3 if variance > 1.1 * noise**2 else 10)
        if steady and scale > COOLER_SCALE:
            faults.append(f"cooler failure: hot pixels {scale:.1f} times as strong as usual")
        elif lit and scale < 1.1:
            faults.append(f"light leak: {rise:.3g} ADU above the other darks")
        else:
            faults.append(None)
    return faults


def _minority_noise(probes: Sequence[Probe], _: FrameInfo) -> list[str | None]:
    noises = np.sqrt(np.maximum(temporal_variances(probes), 1e-12))
    faults: list[str | None] = [None] * len(probes)
    if not np.isfinite(noises).all():
        return faults
    order = np.argsort(noises, kind="stable")
    gaps = np.flatnonzero(noises[order[1:]] > POPULATION_RATIO * noises[order[:-1]])
    groups = np.split(order, gaps + 1)
    main = max(groups, key=lambda group: (len(group), -group.min()))
    usual = np.median(noises[main])
    for group in groups:
        for index in group if group is not main else ():
            noise = noises[index]
            faults[index] = (
                f"far quieter than one exposure ({noise:.2g} against {usual:.2g} ADU): a master?"
                if len(group) == 1 and noise < usual
                else f"two populations: noise of {noise:.2g} ADU where the rest have {usual:.2g}. "
                "Was the read mode changed? Ingest these under a camera id of their own"
            )
    return faults
