"""What a search keeps in the store, so that any worker or a later command can carry it on."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from plat.store.files import Location, read_record, read_whole, write_record, write_whole
from plat.workflows.training.space import Value

FINAL = -1  # the number of the last round, which trains the chosen configuration


@dataclass(frozen=True)
class Trial:
    """The driver writes it first, and from then on only the trial's first worker."""

    number: int
    parameters: dict[str, Value]
    warm: bool  # whether it began with trained weights
    state: Literal["running", "finished", "pruned", "failed"] = "running"
    steps: int = 0
    trained_s: float = 0.0
    pairs_share: float = 0.0  # of that time, spent on making examples
    curve: tuple[tuple[int, float, float], ...] = ()  # step, loss, seconds since 1970
    early_db: float | None = None  # on validation scenes, where it may be pruned
    last_db: float | None = None
    fault: str | None = None
    frozen: bool = False  # whether its blocks stay as they are
    format: int = 1


@dataclass(frozen=True)
class Session:
    key: str  # of its MLflow run
    request: str  # a hash of the plan and the darks: only the same request resumes it
    spent_s: float = 0.0
    format: int = 1


@dataclass(frozen=True)
class SearchFolder:
    path: Location

    def session(self) -> Session | None:
        record = self.path / "session"
        return read_record(record, Session) if record.exists() else None

    def save_session(self, session: Session) -> None:
        write_record(self.path / "session", session)

    def trials(self) -> list[Trial]:
        found = (read_record(path, Trial) for path in self.path.glob("*.json"))
        return sorted(found, key=lambda trial: trial.number)

    def trial(self, number: int) -> Trial:
        return read_record(self.path / f"{number}.json", Trial)

    def weights(self, number: int) -> bytes:
        return read_whole(self.path / f"{number}.safetensors")

    def save(self, trial: Trial, weights: bytes | None = None) -> None:
        if weights:
            write_whole(self.path / f"{trial.number}.safetensors", weights)
        write_record(self.path / f"{trial.number}.json", trial)

    def checkpoint(self, number: int) -> bytes | None:
        path = self.path / f"{number}.checkpoint"
        return read_whole(path) if path.exists() else None

    def save_checkpoint(self, number: int, state: bytes) -> None:
        write_whole(self.path / f"{number}.checkpoint", state)

    def remove(self) -> None:
        """The session goes first: what is left without one is never resumed."""
        (self.path / "session").unlink(missing_ok=True)
        if isinstance(self.path, Path):
            shutil.rmtree(self.path, ignore_errors=True)
        elif self.path.exists():
            self.path.fs.rm(self.path.path, recursive=True)
