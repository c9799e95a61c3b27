"""Colour filter patterns, as the letters of their square cell row by row.

`BAYERPAT` describes the picture from its top left corner, whichever row the file stores first.
That is how Siril reads it. `FrameInfo.cfa` describes the array from its first element.
"""

from math import isqrt


def pattern(value: object) -> str | None:
    """A Bayer (2x2) or X-Trans (6x6) cell, or None for any other text."""
    letters = "".join(str(value).upper().split())
    return letters if len(letters) in (4, 36) and set(letters) == set("RGB") else None


def shifted(cfa: str, rows: int, columns: int) -> str:
    """The pattern of an image that starts `rows` down and `columns` across."""
    side = isqrt(len(cfa))
    cell = [(y + rows, x + columns) for y in range(side) for x in range(side)]
    return "".join(cfa[y % side * side + x % side] for y, x in cell)


def flipped(cfa: str, height: int) -> str:
    """The pattern of an image of `height` rows once they are in reverse order."""
    side = isqrt(len(cfa))
    rows = [(height - 1 - y) % side for y in range(side)]
    return "".join(cfa[y * side : (y + 1) * side] for y in rows)
