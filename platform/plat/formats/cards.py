"""FITS cards that are valid, whatever text they were made from."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator

from astropy.io.fits import Card, Header

from plat.formats import values

CARD_BYTES = 80
COMMENTARY = ("COMMENT", "HISTORY", "")
# Cards that say how the pixels are stored, and so hold for one HDU only.
STORAGE = re.compile(
    r"SIMPLE|XTENSION|BITPIX|NAXIS\d*|EXTEND|[PG]COUNT|GROUPS|BLOCKED|BZERO|BSCALE|BLANK|END"
    r"|CHECKSUM|DATASUM|DATAM(IN|AX)|EXT(NAME|VER|LEVEL)|HDUNAME|INHERIT|NEXTEND|TFIELDS|THEAP"
    r"|T(TYPE|FORM|UNIT|SCAL|ZERO|NULL|DISP|DIM|BCOL)\d+|P(TYPE|SCAL|ZERO)\d+"
    r"|Z(IMAGE|SIMPLE|TENSION|EXTEND|BLOCKED|BITPIX|NAXIS\d*|[PG]COUNT|TILE\d+|CMPTYPE|NAME\d+)"
    r"|Z(VAL\d+|MASKCMP|QUANTIZ|DITHER0|HECKSUM|DATASUM|BLANK|SCALE|ZERO)"
)

_PLAIN_KEYWORD = re.compile(r"[A-Z0-9_-]{1,8}")
_ASSIGNMENT = re.compile(r"HIERARCH +([^=]*[^= ]) *=(.*)|([^= ]{1,8}) {0,7}=(.*)")
_QUOTED = re.compile(r"'((?:[^']|'')*)' *(?:/(.*))?|'(.*)' *(?:/(.*))?|'(.*?)(?: /(.*))?")


def printable(text: str) -> str:
    """The nearest text in the characters that FITS allows."""
    if text.isascii() and text.isprintable():
        return text
    letters = unicodedata.normalize("NFKD", text)
    return "".join(c if " " <= c <= "~" else " " for c in letters if not unicodedata.combining(c))


def make_card(keyword: str, value: object, comment: str = "") -> Card:
    """A card that can be written. What fits no card is kept as a comment."""
    keyword, comment = printable(keyword).strip().upper(), printable(comment).strip()
    if isinstance(value, str) or (isinstance(value, float) and not math.isfinite(value)):
        value = printable(str(value)).rstrip()
    if keyword in COMMENTARY:
        return Card(keyword, f"{'' if value is None else value} {comment}".rstrip())
    width = 20 if not isinstance(value, str) else max(len(value.replace("'", "''")) + 2, 20)
    if _PLAIN_KEYWORD.fullmatch(keyword) and keyword not in ("CONTINUE", "END", "HIERARCH"):
        card = Card(keyword, 0, comment[: max(CARD_BYTES - 13 - width, 0)])
    elif re.fullmatch(r"[\w .-]{9,}|.*[ .].*", keyword) and "=" not in keyword:
        room = CARD_BYTES - len(f"HIERARCH {keyword} = ") - len(repr(value)) - str(value).count("'")
        if room < 0 or value is None:
            return make_card("COMMENT", f"{keyword}: {value}")
        card = Card(f"HIERARCH {keyword}", 0, comment[: max(room - 3 - 8, 0)])
    else:
        return make_card("COMMENT", f"{keyword}: {value}")
    card.value = value
    return card


def make_header(cards: Iterable[tuple[str, object] | tuple[str, object, str]]) -> Header:
    """A header of those `cards` that have a value."""
    return Header([make_card(*card) for card in cards if card[1] is not None])


def parse_value(field: str) -> tuple[object, str]:
    """The value and the comment after a card's `=`. Mends unclosed quotes and decimal commas."""
    field = field.strip()
    if quoted := _QUOTED.fullmatch(field):
        value, comment = (next((g for g in quoted.groups()[i::2] if g), "") for i in (0, 1))
        return value.replace("''", "'").rstrip(), comment.strip()
    unquoted_date = re.match(r"(\d+/\d+/\d+) *(?:/(.*))?", field)
    text, comment = unquoted_date.groups("") if unquoted_date else field.partition("/")[::2]
    text, comment = text.strip(), comment.strip()
    if text in ("T", "F"):
        return text == "T", comment
    if re.fullmatch(r"[-+]?[0-9]{1,19}", text):
        return int(text), comment
    amount, unit = values.quantity(text) or (None, "")
    return (text or None) if amount is None or unit else amount, comment


def parse_header(block: bytes) -> Header:
    """Read cards up to END. astropy would warn of a malformed one, then fail at each use of it."""
    return Header([_kept(line) or make_card(*fields) for line, *fields in _fields(block)])


def _kept(line: str) -> Card | None:
    """A well-formed number keeps its own digits: astropy would write fewer of them."""
    well_formed = r"[A-Z0-9_-]{1,8} *(?<=^.{8})= +[-+]?(\d+\.?\d*|\.\d+)([ED][-+]?\d\d?)? *(/.*)?"
    reserved = line.startswith(("COMMENT ", "HISTORY ", "CONTINUE", "HIERARCH", "END "))
    return Card.fromstring(line) if not reserved and re.fullmatch(well_formed, line) else None


def _fields(block: bytes) -> Iterator[tuple[str, str, object, str]]:
    text = re.sub(rb"[^ -~]", b" ", block).decode()
    lines = [text[start : start + CARD_BYTES] for start in range(0, len(text), CARD_BYTES)][::-1]
    while lines and (line := lines.pop()).rstrip() != "END":
        if line[:8].strip() in COMMENTARY:
            if line.strip():
                yield line, line[:8], line[8:], ""
        elif assignment := _ASSIGNMENT.fullmatch(line):
            value, comment = parse_value(assignment[2] or assignment[4] or "")
            while str(value).endswith("&") and lines and lines[-1].startswith("CONTINUE "):
                more, comment = parse_value(lines.pop()[8:])
                value = f"{str(value)[:-1]}{more or ''}"
            yield line, assignment[1] or assignment[3], value, comment
        else:
            yield line, "COMMENT", line, ""
