"""A header translated, once, into a `FrameInfo`. Every format's metadata arrives as FITS cards."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Any

from plat.errors import PlatError, UsageError
from plat.formats import kinds, values
from plat.formats.amplifiers import find_amplifiers
from plat.formats.cards import Card, Header
from plat.formats.keywords import OBSERVATORY_KEYWORDS, STEP_KEYWORDS
from plat.formats.profile import Profile
from plat.sensor import mosaic
from plat.sensor.frame import FrameInfo, Kind, RowOrder

_ELECTRONS_PER_COUNT = re.compile(r"(?i)\b(e-?|el\w*)\s*(/|per)\s*(adu|dn|count|data)")
_ROW_ORDERS: dict[str, RowOrder] = {"topdown": "top-down", "bottomup": "bottom-up"}


@dataclass(frozen=True)
class Overrides:
    """What the user supplies where a header is silent. `kind` also replaces a stated light."""

    kind: Kind | None = None
    exposure_s: float | None = None
    temperature_c: float | None = None
    observed_at: datetime | None = None

    @classmethod
    def of(cls, kind: object, exposure: object, temperature: object, date: object) -> Overrides:
        """Check values, or their text as a user types it."""

        def parsed(option: str, value: object, parse: Callable[[Any], Any], example: str) -> Any:
            if value is None:
                return None
            if (result := parse(value)) is None:
                raise UsageError(f"--{option} {value}: not understood. Write it like {example}.")
            return result

        def moment(value: object) -> datetime | None:
            return values.moment(value) or values.midnight(value)

        return cls(
            parsed("kind", kind, kinds.stated_kind, "dark, bias, flat or light"),
            parsed("exposure", exposure, values.seconds, "300 or 5.16ms"),
            parsed("temperature", temperature, values.celsius, "-10"),
            parsed("date", date, moment, "2026-01-31T22:00"),
        )


@dataclass(frozen=True)
class _Facts:
    """A header, looked up by meaning."""

    header: Header
    profile: Profile

    def cards(self, meaning: str) -> Iterator[Card]:
        present = map(self.header.by_keyword.get, self.profile.spellings(meaning))
        return (card for card in present if card and card.value is not None)

    def first[Value](self, meaning: str, parse: Callable[[Any], Value | None]) -> Value | None:
        return _first(*(parse(card.value) for card in self.cards(meaning)))

    def celsius(self, meaning: str) -> float | None:
        return _first(*(values.celsius(card.value, card.comment) for card in self.cards(meaning)))


def translate(
    header: Header, shape: tuple[int, int], path: PurePath, profile: Profile, overrides: Overrides
) -> FrameInfo:
    facts = _Facts(header, profile)
    stated_kind = _stated_kind(facts)
    row_order = profile.fixed.row_order or facts.first("row_order", _row_order)
    stated = FrameInfo(
        shape=shape,
        kind=kinds.inferred_kind(stated_kind, facts.first("target", values.text), path),
        exposure_s=_exposure_s(facts),
        temperature_c=facts.celsius("temperature"),
        set_point_c=facts.celsius("set_point"),
        observed_at=_observed_at(facts),
        binning=_binning(facts),
        gain_setting=facts.first("gain_setting", values.number),
        offset_setting=facts.first("offset_setting", values.number),
        read_mode=facts.first("read_mode", values.text),
        e_per_adu=facts.first("e_per_adu", values.positive) or _gain_in_electrons(facts),
        white_level_adu=facts.first("white_level_adu", values.positive),
        cfa=_cfa(facts, row_order, shape[0]),
        row_order=row_order,
        filter=facts.first("filter", values.text),
        instrument=facts.first("instrument", values.text),
        calibration_state=_calibration_state(facts),
        combined_count=_combined_count(facts),
        # MaxIm DL states what to add and PixInsight what to subtract; both have added it.
        pedestal_adu=abs(facts.first("pedestal_adu", values.number) or 0.0),
    )
    changes = {name: value for name, value in profile.fixed if value is not None}
    if overrides.kind and stated_kind in (None, Kind.LIGHT):
        changes["kind"] = Kind(overrides.kind)
    for name in ("exposure_s", "temperature_c", "observed_at"):
        supplied = getattr(overrides, name)
        if supplied is not None and getattr(stated, name) is None:
            changes[name] = _in_utc(supplied) if name == "observed_at" else supplied
    info = replace(stated, **changes)
    return replace(info, amplifiers=find_amplifiers(header, info, profile))


def holds_colours(header: Header, profile: Profile) -> bool:
    """Whether a cube of three planes is one RGB picture, and not three frames."""
    if profile.three_planes:
        return profile.three_planes == "colours"
    facts = _Facts(header, profile)
    if space := facts.first("colour_space", values.text):
        return "RGB" in space.upper()
    return _stated_kind(facts) in (None, Kind.LIGHT) or _combined_count(facts) > 1


def _first[Value](*candidates: Value | None) -> Value | None:
    return next((value for value in candidates if value is not None), None)


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _stated_kind(facts: _Facts) -> Kind | None:
    by_number = (kinds.sbig_kind(c.value) for c in facts.cards("kind") if c.keyword == "PICTTYPE")
    return _first(facts.first("kind", kinds.stated_kind), *by_number)


def _exposure_s(facts: _Facts) -> float | None:
    # A unit that the profile speaks of comes first, as its spellings do.
    units = sorted(("s", "ms", "us"), key=lambda u: f"exposure_{u}" not in facts.profile.keywords)
    return _first(
        *(values.seconds(card.value, u) for u in units for card in facts.cards(f"exposure_{u}"))
    )


def _observed_at(facts: _Facts) -> datetime | None:
    if whole := facts.first("date", values.moment):
        return whole
    day, time = facts.first("date", values.midnight), facts.first("time", values.time_of_day)
    if day and time is not None:
        return day + time
    return facts.first("julian_date", values.julian_moment) or day


def _binning(facts: _Facts) -> tuple[int, int]:
    pair = re.findall(r"[1-9]\d{0,3}", facts.first("binning", values.text) or "") or ["1"]
    across = facts.first("x_binning", values.positive) or int(pair[0])
    down = facts.first("y_binning", values.positive) or int(pair[-1])
    return max(int(across), 1), max(int(down), 1)


def _gain_in_electrons(facts: _Facts) -> float | None:
    """GAIN, where it is no dial. It tells settings apart in either case."""
    header, profile = facts.header, facts.profile
    gain = values.positive(header.get("GAIN"))
    if gain is None or "GAIN" in (*profile.ignore, *profile.keywords.get("gain_setting", ())):
        return None
    remark = f"{header['GAIN']} {header.by_keyword['GAIN'].comment}"
    if _ELECTRONS_PER_COUNT.search(remark):
        return gain
    observatory = any(keyword in header for keyword in OBSERVATORY_KEYWORDS)
    is_dial = gain > 30 or re.search(r"(?i)\b(db|iso|setting)\b", remark)
    return gain if not is_dial and (observatory or not gain.is_integer()) else None


def _row_order(value: object) -> RowOrder | None:
    return _ROW_ORDERS.get(re.sub("[^a-z]", "", str(value).lower()))


def _cfa(facts: _Facts, row_order: RowOrder | None, height: int) -> str | None:
    """BAYERPAT starts at the picture's top left, whichever row is stored first, as in Siril."""
    cfa = facts.first("cfa", values.pattern)
    if cfa is None:
        named = re.search(r"(?i)x-?trans|[CYMG]{4}", facts.first("cfa", values.text) or "")
        if named and not facts.profile.fixed.cfa:
            raise PlatError(
                f"the colour pattern {named[0]} is not spelt out in R, G and B. "
                "Give it as `cfa` under [fixed] in the camera's profile."
            )
        return None
    top, left = (int(facts.first(f"cfa_{axis}_offset", values.number) or 0) for axis in "yx")
    cfa = mosaic.cropped(cfa, top, left)
    return mosaic.flipped(cfa, height) if row_order == "bottom-up" else cfa


def _calibration_state(facts: _Facts) -> str:
    header = facts.header
    stated = (facts.first("calibration_state", values.text) or "").upper()
    steps = set(stated) if re.fullmatch("[BDFMC ]+", stated) else set()
    for step, keywords in STEP_KEYWORDS.items():
        marks = (header.get(name) for name in keywords if name not in facts.profile.ignore)
        if any(mark and str(mark).upper() not in ("F", "NO", "OMIT", "PERFORM") for mark in marks):
            steps.add(step)
    history = " ".join(c.value for c in header.cards if c.keyword == "HISTORY").lower()
    by_siril = re.findall("calibrated with a master ([bdf])", history)
    steps.update(step.upper() for step in by_siril)
    if "PLATSRC" in header and "D" not in steps:
        steps.update("BD")
    return "".join(step for step in "BDF" if step in steps)


def _combined_count(facts: _Facts) -> int:
    is_master = any("master" in str(card.value).lower() for card in facts.cards("kind"))
    is_master |= re.fullmatch("[BDF]*M", facts.first("calibration_state", str) or "") is not None
    return max(int(facts.first("combined_count", values.positive) or 1), 2 if is_master else 1)
