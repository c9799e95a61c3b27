"""The input's header, made true of the output and valid FITS."""

import re
from collections.abc import Iterator
from functools import lru_cache

from plat.formats import values
from plat.formats.amplifiers import section_suffix
from plat.formats.cards import CARD_BYTES, COMMENTARY, STORAGE, Card, Header, make_card, make_header
from plat.formats.keywords import KEYWORDS
from plat.formats.wcs import LOOKUP_TABLES, with_origin
from plat.sensor import mosaic
from plat.sensor.frame import FrameInfo, Kind, Region

_SECTIONS = (*KEYWORDS["data_section"], *KEYWORDS["overscan_section"])
_MOSAIC = (*KEYWORDS["cfa"], *KEYWORDS["cfa_x_offset"], *KEYWORDS["cfa_y_offset"])
# True of the raw levels only, or of an earlier run.
_STALE = re.compile(r"PEDESTAL|C(BLACK|WHITE)|MIPS-F?(LO|HI)|PLAT(REL|CAL|SRC|FLAT|CHIP)|LONGSTRN")
# The standard reserves these keywords for one type of value.
_NUMBERS = re.compile(
    r"(CRPIX|CRVAL|CDELT|CROTA|CRDER|CSYER)\d[A-Z]?|(CD|PC|PV)\d_\d+[A-Z]?|EPOCH|MJD-(OBS|AVG)"
    r"|(EQUINOX|LONPOLE|LATPOLE|RESTFRQ|RESTWAV|VELOSYS|ZSOURCE|VELANGL)[A-Z]?|OBSGEO-[XYZ]|RESTFREQ"
)
_TEXTS = re.compile(
    r"ORIGIN|TELESCOP|INSTRUME|OBSERVER|OBJECT|AUTHOR|REFERENC|CREATOR|BUNIT|RADECSYS"
    r"|(CTYPE|CUNIT|CNAME)\d[A-Z]?|PS\d_\d+[A-Z]?|(RADESYS|SPECSYS|SSYSOBS|SSYSSRC)[A-Z]?"
)
_STANDARD_DATE = re.compile(r"\d{4}-\d\d-\d\d(T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?)?")


def output_cards(
    source: Header, info: FrameInfo, origin: tuple[int, int], height: int, added: list[Card]
) -> list[Card]:
    """`info` describes the input; the output starts at `origin` in it and has `height` rows."""
    restated = [*_geometry(info, origin, height), *added]
    replaced = {card.keyword for card in restated} - set(COMMENTARY)
    if info.cfa or info.chip[-1:] in ("R", "G", "B"):
        replaced.update(_MOSAIC)
    kept = [
        with_origin(_conforming(_modern(card, source)), *origin)
        for card in source.cards
        if card.keyword not in replaced and _still_holds(card.keyword)
    ]
    cards, seen = [], set()
    for card in (*kept, *restated, *_supplied(info)):
        if card.keyword in COMMENTARY or card.keyword not in seen:
            cards.append(card)
            seen.add(card.keyword)
    if any(len(card.image) > CARD_BYTES and card.keyword not in COMMENTARY for card in cards):
        cards.append(make_card("LONGSTRN", "OGIP 1.0"))
    # WCSAXES must come before the cards that it counts.
    return sorted(cards, key=lambda card: not card.keyword.startswith("WCSAXES"))


def frame_cards(info: FrameInfo) -> list[Card]:
    """The cards of a raw frame, from which `translate` gives `info` again."""
    meanings = ("gain_setting", "offset_setting", "read_mode", "e_per_adu", "white_level_adu")
    stated: dict[str, object] = {
        **{KEYWORDS[name][0]: getattr(info, name) for name in (*meanings, "filter", "instrument")},
        "IMAGETYP": None if info.kind is Kind.UNKNOWN else str(info.kind),
        "SET-TEMP": info.set_point_c,
        "XBINNING": info.binning[0],
        "YBINNING": info.binning[1],
        "CALSTAT": info.calibration_state or None,
        "NCOMBINE": info.combined_count if info.combined_count > 1 else None,
        "PEDESTAL": info.pedestal_adu or None,
    }
    for number, amplifier in enumerate(info.amplifiers, 1):
        stated[f"DSEC{number:02}"] = _section(amplifier.data)
        stated[f"BSEC{number:02}"] = amplifier.overscan and _section(amplifier.overscan)
    geometry = _geometry(info, (0, 0), info.shape[0])
    return [*make_header(stated.items()).cards, *geometry, *_supplied(info)]


def _section(region: Region) -> str:
    return f"[{region.left + 1}:{region.right},{region.top + 1}:{region.bottom}]"


@lru_cache(maxsize=4096)
def _still_holds(keyword: str) -> bool:
    is_section = any(section_suffix(keyword, spelling) is not None for spelling in _SECTIONS)
    return not (is_section or any(p.fullmatch(keyword) for p in (STORAGE, _STALE, LOOKUP_TABLES)))


def _modern(card: Card, source: Header) -> Card:
    """EPOCH is the deprecated name of EQUINOX, which overrules it."""
    if card.keyword != "EPOCH":
        return card
    if "EQUINOX" in source:
        return make_card("COMMENT", f"EPOCH was {card.value}")
    return make_card("EQUINOX", card.value, card.comment)


@lru_cache(maxsize=4096)
def _conforming(card: Card) -> Card:
    """The card with a value of the type that its keyword demands, or else as a comment."""
    keyword, stated = card.keyword, card.value
    value = stated
    if keyword in COMMENTARY:
        return card
    if value is None:
        return make_card("COMMENT", f"{keyword} had no value", card.comment)
    if _NUMBERS.fullmatch(keyword):
        value = value if type(value) in (int, float) else values.number(str(value).lstrip("JB"))
        if value == 0 and keyword.startswith("CDELT"):
            value = None
    elif _TEXTS.fullmatch(keyword):
        value = str(value)
    elif keyword.startswith("DATE"):
        value = _standard_date(str(value))
    if value is None:
        return make_card("COMMENT", f"{keyword} was {stated}")
    return card if value == stated else make_card(keyword, value, card.comment)


def _standard_date(stated: str) -> str | None:
    day, moment = values.calendar_day(stated), values.moment(stated)
    if day and _STANDARD_DATE.fullmatch(stated):
        return stated
    return values.fits_date(moment) if moment else day.isoformat() if day else None


def _geometry(info: FrameInfo, origin: tuple[int, int], height: int) -> Iterator[Card]:
    if info.row_order:
        yield make_card("ROWORDER", info.row_order.upper(), "order of the rows in the array")
    if info.cfa:
        cfa = mosaic.cropped(info.cfa, *origin)
        cfa = mosaic.flipped(cfa, height) if info.row_order == "bottom-up" else cfa
        yield make_card("BAYERPAT", cfa, "colour pattern, from the top left")
        yield make_card("XBAYROFF", 0)
        yield make_card("YBAYROFF", 0)


def _supplied(info: FrameInfo) -> Iterator[Card]:
    """The usual spellings, for a header that has others or lacks what the user supplied."""
    if info.exposure_s is not None:
        yield make_card("EXPTIME", info.exposure_s, "[s]")
    if info.temperature_c is not None:
        yield make_card("CCD-TEMP", info.temperature_c, "[C]")
    if info.observed_at is not None:
        yield make_card("DATE-OBS", values.fits_date(info.observed_at), "UTC")
