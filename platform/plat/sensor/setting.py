"""The conditions under which a camera's darks are interchangeable."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

from plat.sensor.frame import FrameInfo, Kind


@dataclass(frozen=True)
class Tolerances:
    """How far two exposures may differ and still share their darks."""

    exposure_fraction: float = 0.02
    exposure_s: float = 0.001
    temperature_c: float = 1.0

    def exposures_agree(self, first_s: float, second_s: float) -> bool:
        allowed = max(self.exposure_fraction * max(first_s, second_s), self.exposure_s)
        return abs(first_s - second_s) <= allowed


@dataclass(frozen=True)
class Readout:
    """The part of a setting that must match exactly."""

    shape: tuple[int, int]
    chip: str = ""
    binning: tuple[int, int] = (1, 1)
    gain_setting: float | None = None
    offset_setting: float | None = None
    read_mode: str | None = None

    @classmethod
    def of(cls, info: FrameInfo) -> "Readout":
        dials = info.gain_setting, info.offset_setting, info.read_mode
        return cls(info.shape, info.chip, info.binning, *dials)

    def __str__(self) -> str:
        named = {
            "chip": self.chip or None,
            "bin": None if self.binning == (1, 1) else f"{self.binning[0]}x{self.binning[1]}",
            "gain": None if self.gain_setting is None else f"{self.gain_setting:g}",
            "offset": None if self.offset_setting is None else f"{self.offset_setting:g}",
            "mode": self.read_mode,
        }
        stated = (f"{name} {value}" for name, value in named.items() if value is not None)
        return ", ".join([f"{self.shape[1]}x{self.shape[0]}", *stated])


@dataclass(frozen=True)
class Setting:
    """A readout with an exposure and a temperature. Bias frames have an exposure of zero."""

    readout: Readout
    exposure_s: float
    temperature_c: float | None  # None without a thermometer

    @classmethod
    def typical_of(cls, infos: Sequence[FrameInfo]) -> "Setting":
        readings = [info.temperature_c for info in infos if info.temperature_c is not None]
        typical_c = median(readings) if readings else None
        return cls(Readout.of(infos[0]), median(map(seconds_of, infos)), typical_c)

    @property
    def conditions(self) -> str:
        exposure = f"{self.exposure_s:.4g} s" if self.exposure_s else "bias"
        if self.temperature_c is None:
            return exposure
        return f"{exposure} at {round(self.temperature_c)} C"

    def __str__(self) -> str:
        return f"{self.conditions} ({self.readout})"


def seconds_of(info: FrameInfo) -> float:
    return 0.0 if info.kind is Kind.BIAS else info.exposure_s or 0.0


def group_by_setting(
    infos: Sequence[FrameInfo], tolerances: Tolerances
) -> dict[Setting, list[int]]:
    """Return the indices of each setting's frames, whatever order the frames come in."""
    exact: dict[tuple[Readout, bool], list[int]] = defaultdict(list)
    for index, info in enumerate(infos):
        exact[Readout.of(info), info.temperature_c is None].append(index)

    def exposure(index: int) -> float:
        return seconds_of(infos[index])

    def temperature(index: int) -> float:
        return infos[index].temperature_c or 0.0

    def straddle_one_temperature(low: float, high: float) -> bool:
        return high - low <= 2 * tolerances.temperature_c

    settings = {}
    for indices in exact.values():
        for timed in _runs(indices, exposure, tolerances.exposures_agree):
            for members in _runs(timed, temperature, straddle_one_temperature):
                settings[Setting.typical_of([infos[index] for index in members])] = members
    return settings


def _runs(
    indices: list[int], value: Callable[[int], float], agree: Callable[[float, float], bool]
) -> list[list[int]]:
    """Cut sorted values at their widest gaps until the ends of each run agree."""
    runs, pending = [], [sorted(indices, key=value)]
    while pending:
        run = pending.pop()
        if agree(value(run[0]), value(run[-1])):
            runs.append(run)
        else:
            cut = max(range(1, len(run)), key=lambda i: value(run[i]) - value(run[i - 1]))
            pending += [run[cut:], run[:cut]]
    return runs
