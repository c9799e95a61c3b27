"""Lengths of time as people write them."""

import re

from plat.errors import UsageError

SECONDS = {"s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
NUMBER = r"\d+\.?\d*|\.\d+"
PART = rf"({NUMBER})\s*(sec|min|[smhd])\s*"


def parse_duration_s(text: str) -> float:
    """Read `90s`, `5m` or `1h30m`. A bare number is in seconds."""
    cleaned = text.strip().lower()
    if re.fullmatch(NUMBER, cleaned):
        return float(cleaned)
    if not re.fullmatch(f"({PART})+", cleaned):
        raise UsageError(f"{text!r} is not a length of time. Write it like 90s, 5m or 1h30m.")
    return sum(float(count) * SECONDS[unit] for count, unit in re.findall(PART, cleaned))
