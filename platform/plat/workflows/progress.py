"""Progress bars on stderr, shown only for work that takes a while."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

QUIET_S = 1.0
LOG_INTERVAL_S = 5.0  # in a log file, every redraw stays


def progress(items: Iterable[Any] | None, total: int, label: str) -> tqdm:
    """Iterate over the result, or without `items` call its `update`."""
    interval = 0.1 if sys.stderr.isatty() else LOG_INTERVAL_S
    return tqdm(items, label, total, leave=False, delay=QUIET_S, mininterval=interval)
