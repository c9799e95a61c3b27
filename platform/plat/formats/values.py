"""Header values as cameras write them. Each parser returns None for what it cannot read."""

import math
import re
from datetime import UTC, date, datetime, timedelta

from plat.sensor.frame import Region

ABSOLUTE_ZERO_C = -273.15
MJD_ZERO = datetime(1858, 11, 17, tzinfo=UTC)
PLAUSIBLE_YEARS = range(1900, 2200)

_QUANTITY = re.compile(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[ed][-+]?\d+)?)(?:/(\d+))?\s*(\D*)", re.A)
_CLOCK = re.compile(r"(\d\d?):(\d\d?)(?::(\d\d?(?:[.,]\d*)?))?\s*(?:Z|UTC?|([-+])(\d\d):?(\d\d)?)?")
_SECTION = re.compile(r"\[?(\d{1,9}):(\d{1,9}),(\d{1,9}):(\d{1,9})\]?", re.A)
_SECONDS_IN = {"us": 1e-6, "ms": 1e-3, "msec": 1e-3, "min": 60.0} | dict.fromkeys(
    ["", "s", "sec", "secs", "second", "seconds"], 1.0
)


def quantity(value: object) -> tuple[float, str] | None:
    """A finite number and its unit in lower case: `-10,5 C`, `1/250 s`, `1.2D2`."""
    match = None if isinstance(value, bool) else _QUANTITY.fullmatch(str(value).strip().lower())
    if match is None:
        return None
    amount, divisor = float(match[1].replace(",", ".").replace("d", "e")), float(match[2] or 1)
    return (amount / divisor, match[3]) if divisor and math.isfinite(amount) else None


def number(value: object) -> float | None:
    parsed = quantity(value)
    return parsed and parsed[0]


def positive(value: object) -> float | None:
    amount = number(value)
    return amount if amount is not None and amount > 0 else None


def text(value: object) -> str | None:
    return None if value is None else " ".join(str(value).split()) or None


def seconds(value: object, unit: str = "s") -> float | None:
    """A duration; `unit` applies where the value names none."""
    amount, stated = quantity(value) or (-1.0, "")
    scale = _SECONDS_IN.get(stated or unit)
    return amount * scale if scale and 0 <= amount < 1e15 else None


def celsius(value: object, comment: str = "") -> float | None:
    """A sensor's temperature. No sensor works above 100 C, so a larger number is in kelvin."""
    if (parsed := quantity(value)) is None:
        return None
    amount, unit = parsed[0], re.sub(r"deg(rees?)?|[^a-z]", "", parsed[1])[:1]
    if unit == "f":
        amount = (amount - 32) / 1.8
    elif unit == "k" or (not unit and (amount > 100 or _names_kelvin(comment, amount))):
        amount += ABSOLUTE_ZERO_C
    elif unit not in ("", "c"):
        return None
    # Drivers without a thermometer write absolute zero, or a code such as -999.
    return round(amount, 9) if -273 < amount < 100 else None


def _names_kelvin(comment: str, amount: float) -> bool:
    return amount >= 0 and re.search(r"(?i:kelvin)|\bK\b|\bdegK\b", comment) is not None


def calendar_day(value: object) -> date | None:
    """The day that a date starts with: year first, or the old FITS form DD/MM/YY."""
    stated = str(value).strip()
    if match := re.match(r"(\d{4})[-/:.](\d\d?)[-/:.](\d\d?)(?!\d)", stated, re.A):
        year, month, day = map(int, match.groups())
    elif match := re.match(r"(\d\d?)/(\d\d?)/(\d\d|\d{4})(?!\d)", stated, re.A):
        day, month, year = map(int, match.groups())
        if len(match[3]) == 2:
            year += 1900 if year >= 60 else 2000
        elif month > 12:
            day, month = month, day
        elif day <= 12 and day != month:
            return None  # no standard says whether 01/02/2024 is in January
    else:
        return None
    try:
        return date(year, month, day) if year in PLAUSIBLE_YEARS else None
    except ValueError:
        return None


def time_of_day(value: object) -> timedelta | None:
    """The time since midnight UTC, from a clock reading with any zone, or from decimal hours."""
    if isinstance(value, float):
        return timedelta(hours=value) if 0 <= value < 24 else None
    if (match := _CLOCK.fullmatch(str(value).strip().upper())) is None:
        return None
    hour, minute, second = int(match[1]), int(match[2]), float((match[3] or "0").replace(",", "."))
    if hour > 24 or minute > 59 or second >= 61:
        return None
    zone = timedelta(hours=int(match[5] or 0), minutes=int(match[6] or 0))
    clock = timedelta(hours=hour, minutes=minute, seconds=second)
    return clock + zone if match[4] == "-" else clock - zone


def midnight(value: object) -> datetime | None:
    day = calendar_day(value)
    return datetime(day.year, day.month, day.day, tzinfo=UTC) if day else None


def moment(value: object) -> datetime | None:
    """A date that includes a time, in UTC. Without a zone it is taken to be UTC."""
    day, *rest = re.split(r"[Tt_ ]+", str(value).strip(), maxsplit=1)
    start, elapsed = midnight(day), time_of_day("".join(rest))
    return None if start is None or elapsed is None else start + elapsed


def julian_moment(value: object) -> datetime | None:
    """A Julian date, modified or not."""
    days = number(value) or 0.0
    days -= 2_400_000.5 if days > 2_400_000 else 0
    return (
        MJD_ZERO + timedelta(seconds=round(days * 86_400, 3)) if 15_020 < days < 124_000 else None
    )


def fits_date(moment: datetime) -> str:
    return moment.replace(tzinfo=None).isoformat()


def pattern(value: object) -> str | None:
    """A Bayer (2x2) or X-Trans (6x6) cell, row by row."""
    letters = "".join(str(value).upper().split())
    return letters if len(letters) in (4, 36) and set(letters) == set("RGB") else None


def section(value: object) -> Region | None:
    """An IRAF section `[x1:x2,y1:y2]`: one-based, inclusive, x first, in either direction."""
    if (match := _SECTION.fullmatch("".join(str(value).split()))) is None:
        return None
    left, right = sorted(map(int, match.group(1, 2)))
    top, bottom = sorted(map(int, match.group(3, 4)))
    return Region(top - 1, bottom, left - 1, right) if left and top else None
