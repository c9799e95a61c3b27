"""The steps that need no other frame: pedestal, overscan and trim."""

from dataclasses import replace

import numpy as np

from plat.sensor import mosaic
from plat.sensor.frame import Amplifier, Frame, FrameInfo, Pixels, Region, RowOrder
from plat.sensor.robust import clipped_moments, sample

LOWEST_WHITE_ADU = 3500


def subtract_overscan(frame: Frame) -> Pixels:
    """Return the trimmed image, less its pedestal and each amplifier's overscan level."""
    pixels, amplifiers = frame.pixels, frame.info.amplifiers
    if frame.info.pedestal_adu or any(amplifier.overscan for amplifier in amplifiers):
        pixels = pixels.astype(np.float32) - np.float32(frame.info.pedestal_adu)
    levels = [_overscan_level(pixels, amplifier) for amplifier in amplifiers]
    for amplifier, level in zip(amplifiers, levels, strict=True):
        if amplifier.overscan:
            pixels[amplifier.data.slices] -= level
    return trim(pixels, frame.info)


def trim(pixels: Pixels, info: FrameInfo) -> Pixels:
    return pixels[np.ix_(*_kept(info))] if info.amplifiers else pixels


def trim_origin(info: FrameInfo) -> tuple[int, int]:
    rows, columns = _kept(info)
    return int(rows[0]), int(columns[0])


def trimmed_cfa(info: FrameInfo) -> str | None:
    return mosaic.cropped(info.cfa, *trim_origin(info))


def amplifier_regions(info: FrameInfo) -> tuple[Region, ...]:
    """Return each amplifier's part of the trimmed image."""
    rows, columns = _kept(info)
    whole = Region(0, info.shape[0], 0, info.shape[1])
    regions = []
    for data in [amplifier.data for amplifier in info.amplifiers] or [whole]:
        top, bottom = np.searchsorted(rows, (data.top, data.bottom)).tolist()
        left, right = np.searchsorted(columns, (data.left, data.right)).tolist()
        regions.append(Region(top, bottom, left, right))
    return tuple(regions)


def is_turned(info: FrameInfo, row_order: RowOrder | None) -> bool:
    """Whether a frame states the opposite row order. An unstated one is taken to agree."""
    return bool(info.row_order and row_order and info.row_order != row_order)


def upside_down(frame: Frame) -> Frame:
    """Return the frame as a program with the opposite row order would have saved it."""
    info, rows = frame.info, frame.info.shape[0]

    def turned(region: Region) -> Region:
        return replace(region, top=rows - region.bottom, bottom=rows - region.top)

    amplifiers = tuple(
        Amplifier(turned(amplifier.data), amplifier.overscan and turned(amplifier.overscan))
        for amplifier in info.amplifiers
    )
    cfa = mosaic.flipped(info.cfa, rows)
    return Frame(frame.pixels[::-1], replace(info, cfa=cfa, amplifiers=amplifiers))


def padding_step(pixels: Pixels) -> int | None:
    """Return the spacing of the converter's codes, or None if the values do not show one."""
    values = np.unique(sample(pixels, 1 << 13))
    # Some drivers write the container's maximum, not the converter's, into saturated pixels.
    values = values[np.isfinite(values)][:-1].astype(np.float64)
    if len(values) < 3 or (values != values.round()).any() or np.abs(values).max() > 2**32:
        return None
    gaps = np.diff(values).astype(np.int64)
    spacing = int(np.gcd.reduce(gaps))
    return spacing & -spacing


def white_level(frame: Frame, step: int) -> float:
    """Return the raw value at which the converter saturates."""
    pixels, stated = frame.pixels, frame.info.white_level_adu
    levels = [float(np.finfo(np.float32).max) if stated is None else stated]
    if np.issubdtype(pixels.dtype, np.integer):
        levels.append(np.iinfo(pixels.dtype).max // step * step)
    # An unstated limit shows only where something saturates, as a plateau at the very top.
    tops = np.fmax.reduce(pixels, axis=1)  # in their own type, which compares quickest
    top = np.fmax.reduce(tops)
    peak = float(top)
    all_bits = peak + step in (2**bits for bits in range(10, 17))
    far_up = (peak == 1 and pixels.dtype.kind == "f") or peak > max(
        LOWEST_WHITE_ADU, np.median(sample(pixels, 1 << 10)) + 100 * step
    )
    plateau = np.count_nonzero(pixels[np.flatnonzero(tops == top)[:5]] == top)
    if (all_bits or far_up) and plateau > (1 if all_bits else 4):
        levels.append(peak)
    return min(levels)


def _kept(info: FrameInfo) -> tuple[Pixels, Pixels]:
    rows, columns = (np.full(length, not info.amplifiers) for length in info.shape)
    for amplifier in info.amplifiers:
        rows[amplifier.data.slices[0]] = columns[amplifier.data.slices[1]] = True
    return np.flatnonzero(rows), np.flatnonzero(columns)


def _overscan_level(pixels: Pixels, amplifier: Amplifier) -> Pixels | float:
    """Return one level, plus each row's offset as far as the overscan measures it."""
    data, overscan = amplifier.data, amplifier.overscan
    if overscan is None:
        return 0.0
    level, sigma = clipped_moments(pixels[overscan.slices])
    beside_every_row = overscan.top <= data.top and overscan.bottom >= data.bottom
    if not beside_every_row or overscan.right - overscan.left < 2 or not sigma:
        return level
    strip = pixels[data.slices[0], overscan.slices[1]] - level
    strip = np.nan_to_num(strip).clip(-5 * sigma, 5 * sigma)
    strip -= strip.mean(axis=0)
    offsets = strip.mean(axis=1, keepdims=True)
    error = strip.var(axis=1, ddof=1).mean() / strip.shape[1]
    significant = offsets.var() > error * (1 + 4 * np.sqrt(2 / len(offsets)))
    return level + offsets * (1 - error / offsets.var()) if significant else level
