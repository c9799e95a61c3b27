"""A release, and the rules that say which one is in force. Nothing here imports MLflow."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from plat.store.files import content_id

Origin = Literal["ingest", "train", "import", "promote", "rollback"]
Evidence = Literal["held-out darks", "simulated residuals"]


class State(StrEnum):
    RELEASED = "released"
    CANDIDATE = "candidate"  # fit for use but not in it: rolled back, or held for review
    REJECTED = "rejected"
    REVOKED = "revoked"


@dataclass(frozen=True)
class Verdict:
    """What the gate found. Scores are plain numbers, so that they outlive their class."""

    passed: bool
    reason: str
    judged_on: Evidence
    scores: dict[str, Any]
    incumbent: str  # the network that it had to match
    incumbent_scores: dict[str, Any]


@dataclass(frozen=True)
class Training:
    """How a network was made. It follows the network into every release that uses it."""

    run: str  # in MLflow
    finished_at: datetime
    job: str | None
    corpus: str | None
    seed: int
    trials: int
    steps: int
    parameters: dict[str, Any]
    verdict: Verdict
    code_version: str


@dataclass(frozen=True)
class Change:
    at: datetime
    state: State
    reason: str


@dataclass(frozen=True)
class Release:
    """One calibration pinned with one network. Both are held once, in the store."""

    camera: str
    calibration: str
    network: str
    setting: str
    darks: int
    first_dark: str  # marks the epoch even after more darks have changed its calibration
    darks_from: datetime | None
    darks_until: datetime | None
    origin: Origin
    code_version: str
    training: Training | None  # None for the base network
    history: tuple[Change, ...] = ()
    turn: int = 0  # orders a camera's changes, since clocks on different machines cannot
    version: int = field(default=0, compare=False)  # MLflow's number, once registered
    format: int = 1

    @property
    def id(self) -> str:
        """The same pair has the same id in every workspace."""
        pair = content_id(self.calibration.encode(), self.network.encode())
        return f"{self.camera}-{pair[:10]}"

    @property
    def state(self) -> State:
        return self.history[-1].state

    @property
    def reason(self) -> str:
        return self.history[-1].reason

    @property
    def trials(self) -> int:
        return self.training.trials if self.training else 0


def in_force(releases: Sequence[Release]) -> dict[str, Release]:
    """Map each of one camera's calibrations to the release last put into use."""
    return {release.calibration: release for release in _released(releases)}


def leading(releases: Sequence[Release]) -> Release | None:
    """Return the release whose network a camera's next calibration gets, or None for the base.

    A network that was revoked once may stay in force elsewhere, but it spreads no further.
    """
    suspect = {release.network for release in releases if release.state is State.REVOKED}
    trusted = [release for release in _released(releases) if release.network not in suspect]
    return trusted[-1] if trusted else None


def _released(releases: Sequence[Release]) -> list[Release]:
    return sorted((r for r in releases if r.state is State.RELEASED), key=lambda r: r.turn)
