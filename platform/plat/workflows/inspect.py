"""How each file is understood. Reads only, and needs no workspace."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from plat.errors import PlatError
from plat.formats.cards import Header
from plat.formats.discover import discover, local_copy
from plat.formats.profile import Profile
from plat.formats.read import NotAFrame, open_source
from plat.sensor.frame import Frame, FrameInfo, Kind
from plat.sensor.overscan import padding_step, white_level

# Each fact that ingest may need: its name, its field, the meanings that give it, and its option.
_NEEDED = (
    ("exposure", "exposure_s", ("exposure_s", "exposure_ms", "exposure_us"), "--exposure"),
    ("temperature", "temperature_c", ("temperature",), "--temperature"),
    ("date", "observed_at", ("date", "julian_date"), "--date"),
)


@dataclass(frozen=True)
class Inspection:
    path: str
    format: str | None = None
    images: tuple[FrameInfo, ...] = ()
    step_adu: int | None = None  # 16 where 12-bit counts are padded to 16 bits
    notes: tuple[str, ...] = ()  # what the file leaves open, and what settles it
    error: str | None = None
    left_out: bool = False  # a preview or the like: `error` says why, but nothing is wrong

    @property
    def failed(self) -> bool:
        return self.error is not None and not self.left_out

    def summary(self) -> dict[str, Any]:
        """Plain values for the file and its first image. What is unknown is None."""
        first = self.images[0] if self.images else None
        facts = {name: getattr(first, name, None) for name in FrameInfo.__annotations__}
        del facts["chip"]
        return {
            "path": self.path,
            "format": self.format,
            "images": len(self.images),
            **facts,
            "kind": str(first.kind if first else Kind.UNKNOWN),
            "observed_at": first and first.observed_at and first.observed_at.isoformat(),
            "amplifiers": first and [asdict(amplifier) for amplifier in first.amplifiers],
            "chips": [chip for chip in dict.fromkeys(info.chip for info in self.images) if chip],
            "step_adu": self.step_adu,
            "notes": list(self.notes),
            "left_out": self.left_out,
            "error": self.error,
        }


@dataclass(frozen=True)
class Inspections:
    files: list[Inspection]
    ignored: list[str]  # logs and dot files inside the given folders


def inspect(paths: Sequence[str | Path], profile: Profile | None = None) -> Inspections:
    """Read each file's headers and its last image, which a half-copied file lacks."""
    found, profile = discover(paths), profile or Profile()
    named = {Path(path) for path in paths}
    files = [file.path for file in found.files] + [path for path in found.ignored if path in named]
    missing = [
        Inspection(path, error=f"{path}: no such file. Check the path.") for path in found.missing
    ]
    return Inspections(
        [_inspect_file(path, profile) for path in files] + missing,
        [str(path) for path in found.ignored if path not in named],
    )


def _inspect_file(path: Any, profile: Profile) -> Inspection:
    try:
        with local_copy(path) as local, open_source(local, profile) as source:
            last = source.frame(len(source.infos) - 1)
            notes = list(_open_questions(source.infos[0], source.header(0), profile))
    except PlatError as error:
        return Inspection(str(path), error=str(error), left_out=isinstance(error, NotAFrame))
    infos, step = source.infos, padding_step(last.pixels)
    if step and step > 1:
        notes.append(f"counts come in steps of {step}: the gain is given for one stored count")
        infos = [_unpadded(Frame(last.pixels, infos[0]), step), *infos[1:]]
    return Inspection(str(path), source.format, tuple(infos), step, tuple(notes))


def _unpadded(frame: Frame, step: int) -> FrameInfo:
    stated = frame.info.e_per_adu
    return replace(
        frame.info, e_per_adu=stated and stated / step, white_level_adu=white_level(frame, step)
    )


def _open_questions(info: FrameInfo, header: Header, profile: Profile) -> Iterator[str]:
    if info.kind is Kind.UNKNOWN:
        yield "no frame type: to ingest it as a dark, bias or flat, give --kind"
    for name, field, meanings, option in _NEEDED:
        if getattr(info, field) is not None:
            continue
        spellings = (keyword for meaning in meanings for keyword in profile.spellings(meaning))
        if stated := next((k for k in spellings if header.get(k) not in (None, "")), None):
            yield f"{stated} = {header[stated]!r} is no certain {name}: give {option}"
        elif name == "exposure" and info.kind is Kind.DARK:
            yield f"no exposure: give {option}"
    if info.combined_count > 1:
        yield "a combination of several frames, not a single exposure"
    if info.calibration_state:
        yield f"already calibrated ({info.calibration_state})"
