"""One input file to one output file, on a thread here or on one of Ray's actors."""

import errno
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from plat.errors import PlatError, UsageError
from plat.formats.discover import local_copy
from plat.formats.header import Overrides
from plat.formats.profile import Profile
from plat.formats.read import NotAFrame, Source, open_source
from plat.formats.write import Result, read_cards, write_result
from plat.sensor.frame import FrameInfo, Kind
from plat.store.files import Location, content_id, file_id, staged, stamp_of
from plat.workflows.archive.manifest import Outcome, Status
from plat.workflows.frames.calibrator import Match
from plat.workflows.frames.pipeline import Cards, Pipeline
from plat.workflows.models.releases import code_version


@dataclass(frozen=True)
class Task:
    path: Location
    output: str
    stamp: str
    before: Outcome | None
    any_kind: bool  # whether a dark or a flat is taken like a light

    def outcome(self, status: Status, message: str = "") -> Outcome:
        return Outcome(str(self.path), self.output, status, message, stamp=self.stamp)


@dataclass(frozen=True)
class FileJob:
    pipeline: Pipeline
    out: Location
    profile: Profile
    overrides: Overrides
    compress: bool
    dry_run: bool

    def __call__(self, task: Task) -> Outcome:
        lights: tuple[FrameInfo, ...] = ()
        try:
            with (
                local_copy(task.path) as local,
                open_source(local, self.profile, self.overrides) as file,
            ):
                lights = tuple(i for i in file.infos if i.kind in (Kind.LIGHT, Kind.UNKNOWN))
                if lights or task.any_kind:
                    return replace(self._process(task, file), lights=lights)
                left_out = task.outcome(Status.LEFT_OUT, f"a {file.infos[0].kind} frame")
                return replace(left_out, is_calibration_frame=True)
        except NotAFrame as error:
            return task.outcome(Status.LEFT_OUT, str(error))
        except UsageError:
            raise
        except PlatError as error:
            cause = str(error).removeprefix(f"{task.path}: ")
        except MemoryError:
            cause = "it does not fit in memory. Free some, and rerun."
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise  # every other file would fail too
            cause = f"{self.out / task.output}: {error.strerror or error}. Check --out, and rerun."
        if task.before and task.before.output_bytes and (self.out / task.output).exists():
            cause += " Its earlier output is still there."
        return replace(task.outcome(Status.FAILED, f"{task.path}: {cause}"), lights=lights)

    def _process(self, task: Task, source: Source) -> Outcome:
        frames = [source.frame(index) for index in range(len(source.infos))]
        matches = [self.pipeline.match(frame) for frame in frames]
        releases = self._releases(matches)
        cards = self._identity(task, source, matches, releases)
        reasons = "; ".join(dict.fromkeys(match.choice.reason for match in matches if match))
        notices = [notice for match in matches if match for notice in match.notices]
        status = Status.UNCHANGED if self._is_current(task, cards) else Status.PLANNED
        target = self.out / task.output
        if status is Status.PLANNED and not self.dry_run:
            status, results = Status.WRITTEN, []
            for index, info in enumerate(source.infos):
                variance = None if matches[0] else source.variance(index)
                quality = None if matches[0] else source.quality(index)
                # Popped, so that `produce` holds the last references and can free them.
                product = self.pipeline.produce(frames.pop(0), matches.pop(0), variance, quality)
                header, stated = source.header(index), product.cards | cards
                results.append(Result(product.planes, info, header, stated, product.origin))
                notices += product.notices
            with staged(target, cached=False) as path:
                write_result(path, results, compress=self.compress)
        done = task.outcome(status, reasons or "needs no darks")
        done = replace(done, releases=releases, notices=tuple(dict.fromkeys(notices)))
        if status is Status.PLANNED:
            return done
        return replace(done, output_stamp=stamp_of(target), output_bytes=target.stat().st_size)

    def _releases(self, matches: list[Match | None]) -> tuple[str, ...]:
        in_force = self.pipeline.calibrator.releases if self.pipeline.calibrator else {}
        used = [name for match in matches if match for name in match.choice.calibrations]
        return tuple(dict.fromkeys(in_force[name].id for name in used))

    def _identity(
        self, task: Task, source: Source, matches: list[Match | None], releases: tuple[str, ...]
    ) -> Cards:
        content = file_id(source.path)
        bases = [self.pipeline.basis(match) for match in matches]
        made_from = content, source.infos, bases, self.compress, code_version()
        place = str(task.path).encode(errors="surrogateescape")
        cards: Cards = {
            "PLATSRC": (content, "hash of the input"),
            "PLATFROM": (content_id(place), "hash of its path"),
            "PLATKEY": (content_id(repr(made_from).encode()), "hash of input, release and options"),
        }
        return cards | ({"PLATUSED": (" ".join(releases), "")} if len(releases) > 1 else {})

    def _is_current(self, task: Task, cards: Cards) -> bool:
        """Whether the output is already there. Raises if something else has its name."""
        target = self.out / task.output
        if not target.exists() or not (size := target.stat().st_size):
            return False
        stated: Mapping[str, Any] = {}
        with suppress(PlatError), local_copy(target) as local:
            stated = read_cards(local)
        before = task.before if task.before and task.before.output_bytes else None
        ours = any(stated.get(name) == cards[name][0] for name in ("PLATSRC", "PLATFROM"))
        if not ours and (stated or not before):
            whose = "was made from another input" if "PLATSRC" in stated else "is not plat's output"
            raise PlatError(f"{target} {whose}. Choose another --out, or delete that file.")
        whole = size % 2880 == 0 and (not before or size >= before.output_bytes)
        return whole and stated.get("PLATKEY") == cards["PLATKEY"][0]
