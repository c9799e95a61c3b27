"""The cards of a world coordinate system."""

import re

from astropy.io.fits import Header

WCS = re.compile(
    r"(WCSAXES|WCSNAME|RADESYS|EQUINOX|LONPOLE|LATPOLE)[A-Z]?|RADECSYS|EPOCH|MJDREF"
    r"|(CTYPE|CUNIT|CRPIX|CRVAL|CDELT|CROTA|CNAME|CRDER|CSYER)\d[A-Z]?|(CD|PC|PV|PS)\d_\d+[A-Z]?"
    r"|(CD|PC)00\d00\d|[AB]P?_(ORDER|DMAX|\d+_\d+)|WAT\d_\d+|LTV\d|LTM\d_\d"
)


def shift_origin(header: Header, row: int, column: int) -> None:
    """Keep every pixel's place on the sky when the array now starts at `row` and `column`."""
    for keyword, value in list(header.items()):
        match = re.fullmatch(r"(CRPIX|LTV|CNPIX)([12])[A-Z]?", keyword)
        if match and isinstance(value, int | float):
            shift = column if match[2] == "1" else row
            if shift:
                header[keyword] = value + shift if match[1] == "CNPIX" else value - shift
