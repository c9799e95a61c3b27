"""Any image file as frames."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Self

import numpy as np

from plat.errors import PlatError
from plat.formats import suffixes
from plat.formats.cards import Header
from plat.formats.header import Overrides, holds_colours, translate
from plat.formats.profile import Profile
from plat.formats.stack import CutShort, NotAFrame, Stack
from plat.formats.unpack import Content
from plat.sensor.frame import Frame, FrameInfo, Pixels

__all__ = ["NotAFrame", "Source", "open_source", "read_clean"]

Reader = Callable[[Content, ExitStack], list[Stack]]
_NO_PROFILE, _NO_OVERRIDES = Profile(), Overrides()
_FORMATS = {
    b"SIMPLE": "fits",
    b"XISF0100": "xisf",
    b"LUCAM-RECORDER": "ser",
    b"\x89PNG": "png",
    b"\xff\xd8\xff": "jpeg",
    **dict.fromkeys([b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"], "tiff"),
}


class Source:
    """An open file. Its images are numbered as `infos`, and several threads may read them."""

    def __init__(self, path: Path, profile: Profile, overrides: Overrides, *, pictures: bool):
        self.path = path
        self.infos: list[FrameInfo] = []
        self._planes: list[tuple[Stack, int]] = []
        with faults_named(path), ExitStack() as resources:
            content = Content(path, resources)
            self.format = _format_of(content)
            stacks = _reader(self.format)(content, resources)
            if not pictures and any(stack.for_display for stack in stacks):
                raise NotAFrame(
                    "a preview (JPEG or 8 bits), not a frame. Use the camera's own file."
                )
            for stack, chip in zip(stacks, _chips(stacks), strict=True):
                info = translate(stack.header, stack.shape, path.absolute(), profile, overrides)
                self.infos += _plane_infos(stack, replace(info, chip=chip), profile)
                self._planes += [(stack, plane) for plane in range(stack.count)]
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def frame(self, index: int) -> Frame:
        stack, plane = self._planes[index]
        with faults_named(self.path):
            return Frame(stack.read(plane), self.infos[index])

    def variance(self, index: int) -> Pixels | None:
        """From the file's error, variance or weight plane. A weight of zero gives infinity."""
        stack, plane = self._planes[index]
        with faults_named(self.path):
            return stack.read_variance(plane) if stack.read_variance else None

    def quality(self, index: int) -> Pixels | None:
        """From the file's mask or DQ plane, in plat's bits."""
        stack, plane = self._planes[index]
        with faults_named(self.path):
            return stack.read_quality(plane) if stack.read_quality else None

    def header(self, index: int) -> Header:
        """The image's cards, with those that it inherits."""
        return self._planes[index][0].header


def open_source(
    path: Path, profile: Profile = _NO_PROFILE, overrides: Overrides = _NO_OVERRIDES
) -> Source:
    """Read a file's headers. Raises NotAFrame for a preview or a log, PlatError for a bad file."""
    return Source(Path(path), profile, overrides, pictures=False)


def read_clean(path: Path) -> list[Pixels]:
    """Every plane of a corpus image, as float32 that is linear in light. NaNs are kept."""
    with Source(Path(path), _NO_PROFILE, _NO_OVERRIDES, pictures=True) as source:
        planes = [source.frame(index).pixels for index in range(len(source.infos))]
        return [plane.astype(np.float32, copy=False) for plane in planes]


@contextmanager
def faults_named(path: Path) -> Iterator[None]:
    try:
        yield
    except PlatError as error:
        raise type(error)(f"{path}: {error}") from error
    except EOFError as error:
        raise CutShort(f"{path}: {CutShort()}") from error
    except Exception as error:  # each decoder has its own errors for a damaged file
        if isinstance(error, OSError) and error.strerror:
            raise PlatError(f"{path}: {error.strerror}. Check the file, then rerun.") from error
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise PlatError(f"{path}: cannot be decoded ({cause}). Copy it again.") from error


def _format_of(content: Content) -> str:
    start, suffix = content.read(0, 16), suffixes.split_name(content.path)[1]
    found = next((name for magic, name in _FORMATS.items() if start.startswith(magic)), None)
    if found == "fits" or (found in ("xisf", "ser") and not content.packed):
        return found
    if content.path.name.startswith(".") or (not found and suffix in ("", *suffixes.JPEG)):
        raise NotAFrame("not an image file.")
    if not start:
        raise CutShort
    if content.packed and (found or suffix not in suffixes.FITS):
        raise PlatError("only FITS is read from inside gzip or bzip2. Unpack the file.")
    if suffix in suffixes.RAW:
        return "raw"
    if found or suffix == ".ser":  # some programs put their own name in a SER file's signature
        return found or "ser"
    raise PlatError(f"does not begin as a {suffix} file does. Copy it again, then rerun.")


def _reader(name: str) -> Reader:
    """Imported on demand, so that reading FITS does not wait for every other decoder."""
    module = "pictures" if name in ("png", "jpeg", "tiff") else name
    return getattr(import_module(f"plat.formats.{module}"), f"open_{name}")


def _chips(stacks: list[Stack]) -> list[str]:
    names = [stack.name for stack in stacks]
    if len(stacks) == 1:
        return [""]
    if all(names) and len(set(names)) == len(names) and not set(names) & set("RGB"):
        return names
    return [str(number) for number in range(1, len(stacks) + 1)]


def _plane_infos(stack: Stack, info: FrameInfo, profile: Profile) -> list[FrameInfo]:
    infos = [info] * stack.count
    if holds_colours(stack.header, profile) if stack.colours is None else stack.colours:
        prefix = info.chip and f"{info.chip}:"
        infos = [replace(info, chip=prefix + colour, cfa=None) for colour in "RGB"]
        infos *= stack.count // 3
    for plane, time in enumerate(stack.times):
        infos[plane] = replace(infos[plane], observed_at=time or info.observed_at)
    return infos
