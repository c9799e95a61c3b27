"""FITS cards that are valid, whatever text they were made from.

astropy's own take longer to import than a large frame takes to read, and raise at each use of a
malformed card.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

CARD_BYTES = 80
COMMENTARY = ("COMMENT", "HISTORY", "")
RESERVED = ("CONTINUE", "END", "HIERARCH")
# Cards that say how the pixels are stored, and so hold for one HDU only.
STORAGE = re.compile(
    r"SIMPLE|XTENSION|BITPIX|NAXIS\d*|EXTEND|[PG]COUNT|GROUPS|BLOCKED|BZERO|BSCALE|BLANK|END"
    r"|CHECKSUM|DATASUM|DATAM(IN|AX)|EXT(NAME|VER|LEVEL)|HDUNAME|INHERIT|NEXTEND|TFIELDS|THEAP"
    r"|T(TYPE|FORM|UNIT|SCAL|ZERO|NULL|DISP|DIM|BCOL)\d+|P(TYPE|SCAL|ZERO)\d+"
    r"|Z(IMAGE|SIMPLE|TENSION|EXTEND|BLOCKED|BITPIX|NAXIS\d*|[PG]COUNT|TILE\d+|CMPTYPE|NAME\d+)"
    r"|Z(VAL\d+|MASKCMP|QUANTIZ|DITHER0|HECKSUM|DATASUM|BLANK|SCALE|ZERO)"
)


class Card(NamedTuple):
    keyword: str
    value: Any  # text, a number, a truth value or None
    comment: str
    image: str  # as a file holds it: one line of 80 characters, or several for a long text


class Header(Mapping[str, Any]):
    """Cards in their order. Where a keyword is repeated, its first card gives the value."""

    def __init__(self, cards: Iterable[Card] = ()) -> None:
        self.cards = tuple(cards)
        self.by_keyword = {card.keyword: card for card in reversed(self.cards)}

    def __getitem__(self, keyword: str) -> Any:
        return self.by_keyword[keyword].value

    def __contains__(self, keyword: object) -> bool:
        return keyword in self.by_keyword

    def __iter__(self) -> Iterator[str]:
        return iter(self.by_keyword)

    def __len__(self) -> int:
        return len(self.by_keyword)

    @property
    def text(self) -> str:
        return "".join(card.image for card in self.cards) + "END".ljust(CARD_BYTES)


def printable(text: str) -> str:
    """The nearest text in the characters that FITS allows."""
    if text.isascii() and text.isprintable():
        return text
    letters = unicodedata.normalize("NFKD", text)
    return "".join(c if " " <= c <= "~" else " " for c in letters if not unicodedata.combining(c))


def make_card(keyword: str, value: object, comment: str = "") -> Card:
    """A card that can be written. What fits no card is kept as a comment."""
    keyword, comment = printable(keyword).strip().upper(), printable(comment).strip()
    value = _plain(value)
    if keyword in COMMENTARY:
        text = f"{'' if value is None else value} {comment}".rstrip()
        pieces = re.findall(".{1,72}", text) or [""]
        return Card(keyword, text, "", _image(f"{keyword:8}{piece}" for piece in pieces))
    if re.fullmatch(r"[A-Z0-9_-]{1,8}", keyword) and keyword not in RESERVED:
        first, *rest = _fields(value)
        lines = [f"{keyword:8}= {first}", *(f"CONTINUE  {field}" for field in rest)]
    elif re.fullmatch(r"[\w .-]{9,}|[\w .-]*[ .][\w .-]*", keyword) and value is not None:
        lines = [f"HIERARCH {keyword} = {''.join(_fields(value)).strip()}"]
    else:
        lines = []
    if not lines or len(lines[0]) > CARD_BYTES:
        return make_card("COMMENT", f"{keyword}: {value}")
    lines[-1] += f" / {comment}" if comment else ""
    return Card(keyword, value, comment, _image(lines))


def make_header(cards: Iterable[tuple[str, object] | tuple[str, object, str]]) -> Header:
    """A header of those `cards` that have a value."""
    return Header(make_card(*card) for card in cards if card[1] is not None)


def _plain(value: object) -> object:
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, int):
        return value
    is_number = isinstance(value, float) and math.isfinite(value)
    return value if is_number else printable(str(value)).rstrip()


def _fields(value: object) -> list[str]:
    """The value as FITS writes it. A long text goes on over further cards."""
    if not isinstance(value, str):
        written = "" if value is None else "FT"[value] if isinstance(value, bool) else repr(value)
        return [written.upper().rjust(20)]
    escaped = value.replace("'", "''")
    if len(escaped) <= 68:
        return [f"'{escaped:8}'".ljust(20)]
    # A doubled quote must stay on one card.
    *pieces, last = re.findall(r"(?:[^']{2}|''|[^']){1,33}", escaped)
    return [*(f"'{piece}&'" for piece in pieces), f"'{last}'"]


def _image(lines: Iterable[str]) -> str:
    return "".join(line[:CARD_BYTES].ljust(CARD_BYTES) for line in lines)
