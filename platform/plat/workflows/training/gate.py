"""Judge a trained network against the released one, and enter it in the registry either way."""

import logging
import math
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from plat.registry.ledger import Ledger
from plat.registry.release import Release, State, Training, Verdict, in_force
from plat.sensor.epoch import Epoch
from plat.workflows.models.releases import camera_network, code_version, newest_first, pair
from plat.workflows.training.data import Exam
from plat.workflows.training.plan import Outcome
from plat.workflows.training.search import Search
from plat.workflows.training.verdict import examine, faults
from plat.workflows.workspace import Workspace

log = logging.getLogger(__name__)


class Gate:
    """It scores the released network at once, which tells how much time to keep for the other."""

    def __init__(
        self, workspace: Workspace, camera: str, epochs: Sequence[Epoch], exam: Exam
    ) -> None:
        self.workspace, self.camera, self.epochs, self.exam = workspace, camera, epochs, exam
        self._marks: dict[str, dict[str, float]] = {}
        began = time.monotonic()
        incumbent = self._incumbent(workspace.registry.releases(camera))
        self.incumbent_weights = workspace.store.network(incumbent)
        self.scoring_s = (time.monotonic() - began) / len(self._marks)

    def marks(self, network: str) -> dict[str, float]:
        if network not in self._marks:
            self._marks[network] = examine(self.workspace.store.network(network), self.exam)
        return self._marks[network]

    def conclude(self, search: Search) -> Outcome:
        """Every step can be repeated, and the search is kept until the last."""
        weights, steps, trials, parameters = search.result()
        network, plan = self.workspace.store.put_network(weights), search.plan
        self.marks(network)
        training, releases = self.admit(
            network,
            run=search.runs.parent,
            job=plan.job and plan.job.name,
            corpus=plan.corpus,
            seed=plan.seed,
            trials=trials,
            steps=steps,
            parameters=parameters,
        )
        outcome = search.runs.judged(training)
        search.folder.remove()
        log.info("%s: after %d steps, %s", self.camera, steps, outcome)
        if not training.verdict.passed:
            log.info("The released network stays in use. A longer budget or a corpus may beat it.")
        return Outcome(self.camera, tuple(releases))

    def admit(self, network: str, **facts: Any) -> tuple[Training, list[Release]]:
        """Pair a stored network with the epochs. `facts` are the other fields of `Training`."""
        workspace, releases = self.workspace, []
        with workspace.lock(self.camera):
            ledger = Ledger(workspace.registry, self.camera)
            # A command that was killed between two epochs has left its verdict with the first.
            earlier = (r.training for r in ledger.releases if r.network == network)
            training = next((t for t in earlier if t and t.run == facts["run"]), None) or Training(
                finished_at=datetime.now(UTC),
                verdict=self._verdict(network, self._incumbent(ledger.releases)),
                code_version=code_version(),
                **facts,
            )
            state = State.RELEASED if training.verdict.passed else State.REJECTED
            if state is State.RELEASED and workspace.policy.gate.review:
                state = State.CANDIDATE
            for epoch in self._epochs_now(ledger):
                release = pair(workspace.store, self.camera, epoch, network, training, "train")
                known = ledger.get(release.id)
                releases.append(known or ledger.enter(release, state, training.verdict.reason))
        return training, releases

    def _incumbent(self, releases: list[Release]) -> str:
        """After a promotion or a revocation several networks may be in use: take the best."""
        standing, latest = in_force(releases), newest_first(self.epochs)[0]
        networks = {standing[e.calibration].network for e in latest if e.calibration in standing}
        networks.add(camera_network(self.workspace.store, releases)[0])
        return max(sorted(networks), key=lambda network: self.marks(network)["gain_db"])

    def _epochs_now(self, ledger: Ledger) -> list[Epoch]:
        """While it trained, an epoch may have gained darks or been revoked."""
        standing = in_force(ledger.releases)
        marks = {mark for epoch in self.epochs for mark in (epoch.calibration, *epoch.darks)}
        return [
            epoch
            for epoch in self.workspace.library(self.camera).epochs
            if epoch.calibration in standing and marks & {epoch.calibration, *epoch.darks}
        ]

    def _verdict(self, network: str, incumbent: str) -> Verdict:
        ours, theirs = self.marks(network), self.marks(incumbent)
        found = faults(ours, theirs, self.workspace.policy.gate)
        lead = f"{ours['gain_db'] - theirs['gain_db']:+.3f} dB against the released network"
        reason = f"{'; '.join(found) or lead} (on {self.exam.evidence})"
        evidence = self.exam.evidence
        return Verdict(not found, reason, evidence, _plain(ours), incumbent, _plain(theirs))


def _plain(marks: dict[str, float]) -> dict[str, float | None]:
    return {name: round(mark, 4) if math.isfinite(mark) else None for name, mark in marks.items()}
