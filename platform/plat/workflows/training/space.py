"""What a search may vary. Each name is a field of the network's architecture or of its recipe."""

from typing import Self

from pydantic import Field, model_validator

from plat.formats.toml import Table

Value = bool | int | float | str


class Range(Table):
    """Whole numbers if both ends are."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("low must be at most high, and above zero on a log scale")
        return self


class Space(Table):
    vary: dict[str, list[Value] | Range] = Field(min_length=1)
    max_multiply_adds: int | None = Field(default=None, gt=0)  # for each pixel, when denoising
