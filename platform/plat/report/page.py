"""Self-contained HTML pages made of a few kinds of block. All text is escaped; no script runs."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from math import isfinite
from typing import Literal

Tone = Literal["good", "warn", "bad", "quiet"]


@dataclass(frozen=True)
class Badge:
    text: str
    tone: Tone = "quiet"


@dataclass(frozen=True)
class Link:
    text: str
    target: str  # `#` and a section's anchor, or a relative URL


@dataclass(frozen=True)
class Code:
    """An id, a path or a command."""

    text: str


@dataclass(frozen=True)
class Picture:
    content: bytes
    media_type: str
    legend: tuple[tuple[str, str], ...] = ()  # colours and what they mean
    scale: tuple[str, str, tuple[str, ...]] | None = None  # a colour bar's ends, and its colours

    @property
    def uri(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.content).decode()}"


@dataclass(frozen=True)
class Figure:
    picture: Picture
    title: str
    caption: str = ""


@dataclass(frozen=True)
class Gallery:
    figures: Sequence[Figure]
    columns: int = 3


@dataclass(frozen=True)
class Table:
    """Rows share their keys, which head the columns. Columns without any value are left out."""

    rows: Sequence[Mapping[str, object]]
    caption: str = ""

    @property
    def columns(self) -> dict[str, bool]:
        """Whether each holds numbers."""
        names = dict.fromkeys(name for row in self.rows for name in row)
        cells = {n: [row[n] for row in self.rows if row.get(n) is not None] for n in names}
        return {n: all(isinstance(c, int | float) for c in cells[n]) for n in names if cells[n]}


@dataclass(frozen=True)
class Numbers:
    """Headline values under their labels."""

    values: Mapping[str, object]


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Folded:
    summary: str
    blocks: Sequence[Block]


Block = str | Heading | Numbers | Table | Figure | Gallery | Folded


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    anchor: str = ""
    subtitle: str = ""
    badge: Badge | None = None


def render(title: str, sections: Sequence[Section], subtitle: str = "") -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("plat.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"sort_of": lambda block: type(block).__name__, "plain": plain}
    html = templates.get_template("page.html").render(
        title=title, subtitle=subtitle, sections=sections
    )
    return html.encode(errors="replace").decode()  # a file's name need not be Unicode


def plain(value: object) -> str:
    """Numbers to about four digits, and times as their day."""
    if value is None or (isinstance(value, float) and not isfinite(value)):
        return "\N{EN DASH}"
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d}"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if isinstance(value, int) or abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.{4 if abs(value) >= 10 else 3}g}"
