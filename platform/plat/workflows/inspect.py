"""How each file is understood. Reads only, and needs no workspace."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from plat.errors import PlatError
from plat.formats.discover import discover, local_copy
from plat.formats.header import Overrides
from plat.formats.profile import Profile
from plat.formats.read import NotAFrame, open_source
from plat.sensor.frame import FrameInfo, Kind


@dataclass(frozen=True)
class Inspection:
    path: str
    format: str | None = None
    images: tuple[FrameInfo, ...] = ()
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
            "left_out": self.left_out,
            "error": self.error,
        }


@dataclass(frozen=True)
class Inspections:
    files: list[Inspection]
    ignored: list[str]  # logs and dot files inside the given folders


def inspect(
    paths: Sequence[str | Path], profile: Profile | None = None, overrides: Overrides | None = None
) -> Inspections:
    """Read each file's headers and its last image, which a half-copied file lacks."""
    found = discover(paths)
    profile, overrides = profile or Profile(), overrides or Overrides()
    named = {Path(path) for path in paths}
    files = [file.path for file in found.files] + [path for path in found.ignored if path in named]
    return Inspections(
        [_inspect_file(path, profile, overrides) for path in files]
        + [
            Inspection(path, error=f"{path}: no such file. Check the path.")
            for path in found.missing
        ],
        [str(path) for path in found.ignored if path not in named],
    )


def _inspect_file(path: Any, profile: Profile, overrides: Overrides) -> Inspection:
    try:
        with local_copy(path) as local, open_source(local, profile, overrides) as source:
            source.frame(len(source.infos) - 1)
            return Inspection(str(path), source.format, tuple(source.infos))
    except PlatError as error:
        return Inspection(str(path), error=str(error), left_out=isinstance(error, NotAFrame))
