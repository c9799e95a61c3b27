"""Run job files on their cron lines."""

import logging
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from croniter import croniter
from filelock import FileLock, Timeout

from plat.errors import PlatError, UsageError
from plat.store.files import read_record, write_record
from plat.workflows.jobs.job_file import Job, job_name, load_job
from plat.workflows.workspace import Workspace

POLL_S = 1.0
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Served:
    """Every time on a job's cron line up to `until` has had its run."""

    until: datetime
    format: int = 1


@dataclass(frozen=True)
class Run:
    process: subprocess.Popen[bytes]
    started: datetime


def next_time(job: Job, after: datetime) -> datetime:
    assert job.schedule
    return croniter(job.schedule, after.astimezone(ZoneInfo(job.timezone))).get_next(datetime)


def upcoming(workspace: Workspace, paths: Sequence[Path]) -> dict[Path, datetime]:
    """Say when each job is due. A time in the past is a run that has been missed."""
    jobs = {path: load_job(path) for path in _job_files(paths)}
    due = {
        path: next_time(job, _served_until(workspace, path) or datetime.now(UTC))
        for path, job in jobs.items()
        if job.schedule
    }
    if not due:
        raise UsageError(
            f"{', '.join(map(str, paths))}: no job file with a schedule. "
            'Add a line like schedule = "0 9 * * *".'
        )
    return due


def run_schedule(workspace: Workspace, paths: Sequence[Path], *, once: bool = False) -> int:
    """Run jobs as they fall due, until interrupted. Return the number of runs that failed.

    With `once`, run only what is due now. However many times a job has missed, it runs once.
    """
    for path, due in upcoming(workspace, paths).items():
        log.info("%s: due at %s", path.name, f"{due:%Y-%m-%d %H:%M %Z}")
    scheduler = _Scheduler(workspace, paths)
    try:
        scheduler.start_due()
        while scheduler.running or not once:
            time.sleep(POLL_S)
            scheduler.collect()
            if not once:
                scheduler.start_due()
    finally:
        scheduler.stop()
    return scheduler.failures


class _Scheduler:
    """Each run is a process of its own, so that a crash or a leak ends with it."""

    def __init__(self, workspace: Workspace, paths: Sequence[Path]) -> None:
        self.workspace, self.paths = workspace, paths
        self.running: dict[Path, Run] = {}
        self.claims: dict[Path, FileLock] = {}
        self.complaints: set[str] = set()
        self.failures = 0

    def start_due(self) -> None:
        for path in _job_files(self.paths):
            try:
                if path not in self.running and self._claim(path) and self._is_due(path):
                    self._start(path)
            except PlatError as error:  # one file broken by an edit must not stop the others
                if str(error) not in self.complaints:
                    self.complaints.add(str(error))
                    log.error("%s", error)

    def collect(self) -> None:
        for path, run in list(self.running.items()):
            if (status := run.process.poll()) is not None:
                # Only now is the time served: a run cut short by downtime is made again.
                write_record(_record_path(self.workspace, path), Served(run.started))
                del self.running[path]
                self.failures += status != 0
                log.info("%s: %s", path.name, f"failed ({status})" if status else "finished")

    def stop(self) -> None:
        for run in self.running.values():
            run.process.terminate()
        for run in self.running.values():
            run.process.wait()
        for claim in self.claims.values():
            claim.release()

    def _claim(self, path: Path) -> bool:
        """Of two schedulers given the same job, the first serves it for as long as it lives."""
        lock = FileLock(_record_path(self.workspace, path).with_suffix(".lock"))
        claim = self.claims.setdefault(path, lock)
        if not claim.is_locked:
            with suppress(Timeout):
                claim.acquire(blocking=False)
        return claim.is_locked

    def _is_due(self, path: Path) -> bool:
        job, now = load_job(path), datetime.now(UTC)
        if not job.schedule:
            return False
        if (until := _served_until(self.workspace, path)) is None:
            write_record(_record_path(self.workspace, path), Served(now))
            return False
        return next_time(job, until) <= now

    def _start(self, path: Path) -> None:
        log.info("%s: started", path.name)
        plat = [sys.executable, "-P", "-m", "plat"]
        command = [*plat, "run", str(path), "--workspace", str(self.workspace.path)]
        self.running[path] = Run(subprocess.Popen(command), datetime.now(UTC))


def _job_files(paths: Sequence[Path]) -> list[Path]:
    found = (sorted(path.glob("[!.]*.toml")) if path.is_dir() else [path] for path in paths)
    return list(dict.fromkeys(path.resolve() for group in found for path in group))


def _served_until(workspace: Workspace, path: Path) -> datetime | None:
    record = _record_path(workspace, path)
    return read_record(record, Served).until if record.exists() else None


def _record_path(workspace: Workspace, path: Path) -> Path:
    return workspace.path / "schedule" / f"{job_name(workspace, path)}.json"
