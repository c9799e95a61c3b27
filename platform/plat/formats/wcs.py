"""The cards of a world coordinate system."""

import re

from plat.formats.cards import Card, make_card

WCS = re.compile(
    r"(WCSAXES|WCSNAME|RADESYS|EQUINOX|LONPOLE|LATPOLE)[A-Z]?|RADECSYS|EPOCH|MJDREF"
    r"|(CTYPE|CUNIT|CRPIX|CRVAL|CDELT|CROTA|CNAME|CRDER|CSYER)\d[A-Z]?|(CD|PC|PV|PS)\d_\d+[A-Z]?"
    r"|(CD|PC)00\d00\d|[AB]P?_(ORDER|DMAX|\d+_\d+)|WAT\d_\d+|LTV\d|LTM\d_\d"
)
# These point at extensions that no output has. Without them the rest of the WCS still loads.
LOOKUP_TABLES = re.compile(r"(CPDIS|CPERR|DP|D2IM|D2IMDIS|D2IMERR)\d[A-Z]?|(D2IM|NPOL)EXT|AXISCORR")
_ORIGIN = re.compile(r"(CRPIX|LTV|CNPIX)([12])[A-Z]?")


def with_origin(card: Card, row: int, column: int) -> Card:
    """Keep every pixel's place on the sky when the array now starts at `row` and `column`."""
    match = _ORIGIN.fullmatch(card.keyword)
    shift = match and (column if match[2] == "1" else row)
    if not (match and shift and isinstance(card.value, int | float)):
        return card
    moved = card.value + shift if match[1] == "CNPIX" else card.value - shift
    return make_card(card.keyword, moved, card.comment)
