"""A FITS header's text as cards. A malformed card is mended, or else kept as a comment."""

import re
from collections.abc import Iterator
from functools import lru_cache

from plat.formats import values
from plat.formats.cards import CARD_BYTES, COMMENTARY, RESERVED, Card, Header, make_card

_PRINTABLE = bytes(code if 32 <= code < 127 else 32 for code in range(256))
_ASSIGNMENT = re.compile(r"HIERARCH +([^=]*[^= ]) *=(.*)|([^= ]{1,8}) {0,7}=(.*)")
_QUOTED = re.compile(r"'((?:[^']|'')*)' *(?:/(.*))?|'(.*)' *(?:/(.*))?|'(.*?)(?: /(.*))?")
_WELL_FORMED = re.compile(
    r"(?:[A-Z0-9_-]{1,8} *(?<=^.{8})=|HIERARCH [\w .-]+ =) +"
    r"(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:[ED][-+]?\d\d?)?|[TF]|'(?:[^']|'')*') *(?:/.*)?"
)


def parse_header(blocks: bytes) -> Header:
    """Read cards up to END."""
    return Header(_cards(blocks.translate(_PRINTABLE).decode()))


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
    if re.fullmatch(r"[-+]?[0-9]{1,70}", text):
        return int(text), comment
    amount, unit = values.quantity(text) or (None, "")
    return (text or None) if amount is None or unit else amount, comment


def _cards(text: str) -> Iterator[Card]:
    starts = range(0, len(text), CARD_BYTES)
    lines = [text[start : start + CARD_BYTES].ljust(CARD_BYTES) for start in reversed(starts)]
    while lines and (line := lines.pop()).rstrip() != "END":
        if line.isspace():
            continue
        card = _card(line)
        pieces, comment = [str(card.value)], card.comment
        while pieces[-1].endswith("&") and lines and lines[-1].startswith("CONTINUE "):
            more, comment = parse_value(lines.pop()[8:])
            pieces[-1:] = pieces[-1][:-1], str(more or "")
        yield card if len(pieces) == 1 else make_card(card.keyword, "".join(pieces), comment)


@lru_cache(maxsize=4096)  # a night's files share most of their cards
def _card(line: str) -> Card:
    if line[:8].strip() in COMMENTARY:
        return make_card(line[:8], line[8:])
    if (assignment := _ASSIGNMENT.fullmatch(line)) is None:
        return make_card("COMMENT", line)
    keyword = (assignment[1] or assignment[3]).upper()
    value, comment = parse_value(assignment[2] or assignment[4] or "")
    if _WELL_FORMED.fullmatch(line) and keyword not in (*RESERVED, *COMMENTARY):
        return Card(keyword, value, comment, line)  # keeps its own digits
    return make_card(keyword, value, comment)
