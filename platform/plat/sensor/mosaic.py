"""Colour filter patterns, written row by row as in FrameInfo.cfa."""

import math

import numpy as np

from plat.sensor.frame import Pixels


def period_of(cfa: str | None) -> int:
    """Return the distance at which pixels are sure to share a colour."""
    return math.isqrt(len(cfa)) if cfa else 1


def cell_of(cfa: str) -> Pixels:
    return np.array(list(cfa)).reshape(period_of(cfa), -1)


def repeated(cell: Pixels, shape: tuple[int, ...]) -> Pixels:
    """Cover an image of `shape` with a cell's values."""
    return np.tile(cell, [-(-side // len(cell)) for side in shape])[: shape[0], : shape[1]]


def band_of(cell: Pixels, rows: slice, width: int) -> Pixels:
    """Some rows of an image that a cell's values cover."""
    return repeated(cell, (len(cell), width))[np.arange(rows.start, rows.stop) % len(cell)]


def cropped(cfa: str | None, top: int, left: int) -> str | None:
    return cfa and "".join(np.roll(cell_of(cfa), (-top, -left), axis=(0, 1)).flat)


def flipped(cfa: str | None, rows: int) -> str | None:
    return cfa and "".join(np.roll(cell_of(cfa), -rows, axis=0)[::-1].flat)


def phases(period: int) -> list[tuple[slice, slice]]:
    return [np.s_[row::period, column::period] for row, column in np.ndindex(period, period)]
