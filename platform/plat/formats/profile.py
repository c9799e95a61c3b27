"""What a camera's headers leave out, misspell or get wrong."""

import difflib
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveInt,
    StrictFloat,
    TypeAdapter,
    field_validator,
)

from plat.formats import values
from plat.formats.cards import printable
from plat.formats.keywords import KEYWORDS
from plat.formats.toml import Table, load_toml
from plat.sensor.frame import Kind, Region, RowOrder
from plat.sensor.setting import Tolerances


def _section(value: object) -> Region:
    region = value if isinstance(value, Region) else values.section(value)
    if region is None:
        raise ValueError('write a section as "[x1:x2,y1:y2]", counting from 1')
    return region


def _pattern(value: str) -> str:
    if (cfa := values.pattern(value)) is None:
        raise ValueError('write a pattern as 4 or 36 of the letters R, G and B, such as "RGGB"')
    return cfa


def _meaning(name: str) -> str:
    if name not in KEYWORDS:
        close = difflib.get_close_matches(name, KEYWORDS, n=1)
        raise ValueError(f"unknown meaning. Use `{'`, `'.join(close or KEYWORDS)}`")
    return name


def _keyword(name: str) -> str:
    keyword = " ".join(printable(name).upper().split()).removeprefix("HIERARCH ")
    if not re.fullmatch(r"[\w-]+([ .][\w-]+)*", keyword):
        raise ValueError(f"{name!r} is not a FITS keyword. Write several as a list")
    return keyword


def _spellings(value: object) -> object:
    return [value] if isinstance(value, str) else value


Positive = Annotated[StrictFloat, Field(gt=0)]
NotNegative = Annotated[StrictFloat, Field(ge=0)]
Section = Annotated[Region, BeforeValidator(_section)]
Keyword = Annotated[str, AfterValidator(_keyword)]
Spellings = Annotated[tuple[Keyword, ...], BeforeValidator(_spellings)]


class Fixed(Table):
    """Facts that hold for every frame, whatever its header says. Named as in `FrameInfo`."""

    kind: Kind | None = None
    exposure_s: NotNegative | None = None
    temperature_c: Annotated[StrictFloat, Field(gt=-273, lt=100)] | None = None
    binning: tuple[PositiveInt, PositiveInt] | None = None
    gain_setting: StrictFloat | None = None
    offset_setting: StrictFloat | None = None
    read_mode: str | None = None
    e_per_adu: Positive | None = None
    white_level_adu: Positive | None = None
    cfa: Annotated[str, AfterValidator(_pattern)] | None = None
    row_order: RowOrder | None = None
    filter: str | None = None
    instrument: str | None = None


class AmplifierLayout(Table):
    """Where one amplifier's pixels lie in frames of one binning."""

    data: Section
    overscan: Section | None = None
    binning: tuple[PositiveInt, PositiveInt] = (1, 1)


class Profile(Table):
    format: Literal[1] = 1
    description: str = ""
    keywords: dict[Annotated[str, AfterValidator(_meaning)], Spellings] = Field(default={})
    ignore: Spellings = ()
    fixed: Fixed = Fixed()
    tolerances: Tolerances = Tolerances()
    amplifiers: tuple[AmplifierLayout, ...] = ()
    three_planes: Literal["colours", "frames"] | None = None

    @field_validator("tolerances", mode="before")
    @classmethod
    def _none_negative(cls, stated: object) -> object:
        is_table = isinstance(stated, dict)
        return TypeAdapter(dict[str, NotNegative]).validate_python(stated) if is_table else stated

    def spellings(self, meaning: str) -> list[str]:
        known = (*self.keywords.get(meaning, ()), *KEYWORDS[meaning])
        return [keyword for keyword in known if keyword not in self.ignore]


def load_profile(path: Path) -> Profile:
    return load_toml(path, Profile)
