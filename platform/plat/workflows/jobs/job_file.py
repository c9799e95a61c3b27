"""Job files: commands to run in order, and when."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from croniter import croniter
from filelock import FileLock, Timeout
from pydantic import Field, StrictStr, field_validator

from plat.errors import PlatError
from plat.formats.toml import Table, load_toml
from plat.store.files import content_id
from plat.workflows.training.space import Space, Value

if TYPE_CHECKING:
    from plat.workflows.workspace import Workspace

Step = dict[str, Value | datetime | list[Value]]  # `command`, and its arguments and options


class Job(Table):
    schedule: StrictStr | None = None
    timezone: StrictStr = "UTC"
    step: list[Step] = Field(default_factory=list)
    space: Space | None = None  # what its `train` steps search

    @field_validator("schedule")
    @classmethod
    def _is_cron_line(cls, line: str) -> str:
        try:
            croniter(line, datetime.now(UTC)).get_next()
        except Exception as error:  # croniter raises several kinds on nonsense
            raise ValueError('not a cron line that ever comes due, like "0 9 * * *"') from error
        return line

    @field_validator("timezone")
    @classmethod
    def _is_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError) as error:
            raise ValueError('not a time zone, like "America/Santiago"') from error
        return name


def load_job(path: Path) -> Job:
    return load_toml(path, Job)


def job_name(workspace: Workspace, path: Path) -> str:
    """Tell apart files of one name. A job kept inside the workspace moves with it."""
    place, home = path.resolve(), workspace.path.resolve()
    place = place.relative_to(home) if place.is_relative_to(home) else place
    return f"{path.stem[:80]}-{content_id(os.fsencode(place))[:8]}"


@contextmanager
def running_alone(workspace: Workspace, path: Path) -> Iterator[None]:
    """A job never overlaps itself, whoever starts it."""
    lock = FileLock(workspace.path / "schedule" / f"{job_name(workspace, path)}.running")
    try:
        lock.acquire(blocking=False)
    except Timeout as error:
        raise PlatError(f"{path}: this job is already running. Wait for it to end.") from error
    try:
        yield
    finally:
        lock.release()
