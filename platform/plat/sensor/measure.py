"""From a stack of darks to a calibration: variance, master, defects and gain."""

from collections.abc import Sequence

import numpy as np

from plat.sensor.calibration import Calibration, Character, Gain
from plat.sensor.frame import FrameInfo, Kind, Pixels, Quality
from plat.sensor.gain import combine, stated_gain
from plat.sensor.mosaic import period_of
from plat.sensor.noise_model import Converter, NoiseModel
from plat.sensor.overscan import amplifier_regions, trimmed_cfa
from plat.sensor.probe import probe_of
from plat.sensor.robust import sample, sigma_of
from plat.sensor.stack import WANDERING, Stack, Survey, stack, survey
from plat.sensor.structure import own_part

FINGERPRINT_SIZE = 2048


def calibration_of(darks: Pixels, info: FrameInfo, converter: Converter) -> Calibration:
    """Calibrate trimmed darks that fit in memory."""
    run = survey([probe_of(dark) for dark in darks], converter.resolution_adu)
    return measure(stack(darks, run), [run], info, converter)


def measure(
    stacked: Stack,
    runs: Sequence[Survey],
    info: FrameInfo,
    converter: Converter,
    stated: Gain | None = None,
) -> Calibration:
    """Turn the stack into a calibration. Its arrays are reused, to hold memory down."""
    master, variance = stacked.mean_adu, stacked.variance_adu2
    excess, master_variance = np.empty_like(master), np.empty_like(master)
    defects = np.zeros(master.shape, np.uint8)
    darks = sum(len(run.scales) for run in runs)
    stated = stated or stated_gain(info.e_per_adu, converter.step_adu, runs[0].floor_adu2 ** 0.5)
    gains, bad_columns = [], 0
    for region in amplifier_regions(info):
        area = region.slices
        part = Stack(master[area], variance[area], stacked.count[area])
        _, columns = own_part(part.mean_adu, max(period_of(info.cfa), 2), out=excess[area])
        noise = NoiseModel(part, excess[area], darks - len(runs), runs[0], converter)
        gain = combine(stated, None if info.kind is Kind.BIAS else noise.measured_gain())
        noise.refine(gain, master_variance[area], defects[area], thermal=info.kind is not Kind.BIAS)
        bad = np.abs(columns) > max(8 * sigma_of(columns), np.sqrt(runs[0].floor_adu2))
        defects[area][:, bad] |= np.uint8(Quality.BAD_COLUMN)
        gains.append((region, gain))
        bad_columns += int(bad.sum())
    return Calibration(
        master,
        variance,
        master_variance,
        defects,
        _fingerprint(excess, defects),
        tuple(gains),
        _character(master, variance, master_variance, excess, defects, runs, bad_columns),
        darks,
        converter.white_level_adu,
        converter.step_adu,
        info.row_order,
        trimmed_cfa(info),
        "B" in info.calibration_state,
    )


def _fingerprint(excess: Pixels, defects: Pixels) -> Pixels:
    """Choose steady hot pixels of every strength, with the strongest half of them the hottest."""
    hot = np.flatnonzero(defects == np.uint8(Quality.HOT))
    hot = hot[np.argsort(-excess.flat[hot], kind="stable")]
    half = FINGERPRINT_SIZE // 2
    return np.concatenate([hot[:half], hot[half :: max(-(-(len(hot) - half) // half), 1)]])


def _character(
    master: Pixels,
    variance: Pixels,
    master_variance: Pixels,
    excess: Pixels,
    defects: Pixels,
    runs: Sequence[Survey],
    bad_columns: int,
) -> Character:
    flagged = defects[defects != 0]
    hot, telegraph, dead = (
        np.count_nonzero(flagged & np.uint8(bit))
        for bit in (Quality.HOT, Quality.TELEGRAPH, Quality.DEAD)
    )
    scales, shifts = runs[-1].scales, runs[-1].shifts_adu
    wandering = np.std(scales) > 5 * WANDERING and len(scales) > 2
    ordinary = sample(defects) == 0
    ordinary |= not ordinary.any()
    pattern = np.mean(sample(excess)[ordinary] ** 2)
    # Shrinking leaves some of the pattern out of the master; a lone dark has its noise in it.
    error = np.mean(sample(master_variance)[ordinary])
    pattern = pattern + error if len(scales) > 1 else max(pattern - error, 0)
    return Character(
        level_adu=float(sample(master)[ordinary].mean()),
        noise_adu=float(np.sqrt(np.median(sample(variance)))),
        fixed_pattern_adu=float(np.sqrt(pattern)),
        row_noise_adu=float(np.median([run.row_noise_adu for run in runs])),
        column_noise_adu=float(np.median([run.column_noise_adu for run in runs])),
        thermal_scatter=float(np.std(scales)),
        hot_pixels=int(hot),
        telegraph_pixels=int(telegraph),
        dead_pixels=int(dead),
        bad_columns=bad_columns,
        level_scatter_adu=float(np.std(shifts)),
        thermal_level_adu=max(float(np.polyfit(scales, shifts, 1)[0]), 0) if wandering else 0.0,
    )
