"""What every format's reader returns, and the limits that it checks before taking memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from plat.errors import PlatError
from plat.formats.cards import Header
from plat.sensor.frame import Pixels

MAX_FRAME_PIXELS = 2**30
MAX_EXTENSIONS = 2_000
MAX_FRAMES = 1_000_000
MAX_UNPACKED_BYTES = 16 * 2**30
MAX_HEADER_BYTES = 16 * 2**20  # of all the headers in a file together


class NotAFrame(PlatError):
    """A sound file of another sort, such as a preview or a log. Leaving it out is no failure."""


class CutShort(PlatError):
    def __init__(self, message: str = "") -> None:
        super().__init__(message or "the file is cut short. Copy it again, then rerun.")


@dataclass(frozen=True)
class Stack:
    """Planes of one shape under one header: an image, a cube, a video or an RGB picture."""

    header: Header
    shape: tuple[int, int]
    read: Callable[[int], Pixels]  # safe to call from several threads
    count: int = 1
    colours: bool | None = False  # whether planes run R, G, B, R...; None if the header must tell
    name: str = ""
    read_variance: Callable[[int], Pixels] | None = None
    read_quality: Callable[[int], Pixels] | None = None  # plat's own DQ; others' bits differ
    times: Sequence[datetime | None] = ()  # of each plane, where they differ
    for_display: bool = False  # gamma-encoded: `read` undoes that, but it is no measurement

    def __post_init__(self) -> None:
        check_size(self.shape, self.count)


def check_size(shape: tuple[int, int], count: int = 1) -> None:
    if min(*shape, count) < 1:
        raise PlatError("the header gives an image without pixels. Export the file again.")
    check_limit(shape[0] * shape[1], MAX_FRAME_PIXELS, "pixels in a frame")
    check_limit(count, MAX_FRAMES, "frames")


def check_limit(amount: int, limit: int, of_what: str) -> None:
    if amount > limit:
        raise PlatError(
            f"{amount:,} {of_what} is past the limit of {limit:,}. "
            "If the file is sound, split it into smaller ones."
        )
