"""Colour filter arrays, given as their repeating cell row by row."""

from math import isqrt

import numpy as np

from plat.sensor.frame import Pixels

BAYER = "RGGB"
X_TRANS = "GGRGGBGGBGGRBRGRBGGGBGGRGGRGGBRBGBRG"


def colour_indices(cfa: str, shape: tuple[int, ...]) -> Pixels:
    """Return each pixel's colour: 0 for red, 1 for green and 2 for blue."""
    side = isqrt(len(cfa))
    cell = np.array(["RGB".index(letter) for letter in cfa], np.uint8).reshape(side, side)
    return np.tile(cell, (-(-shape[0] // side), -(-shape[1] // side)))[: shape[0], : shape[1]]
