"""A search as MLflow shows it: a run for the whole, and a child run for each trial."""

from collections.abc import Mapping
from typing import Any

from plat.registry.release import Training
from plat.registry.runs import Reading, Runs
from plat.workflows.training.search_state import FINAL, Trial

STATUS = {"finished": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}


class SearchRuns:
    def __init__(self, runs: Runs, key: str, parameters: Mapping[str, Any]) -> None:
        self._runs, self._key = runs, key
        self.parent = runs.open(key, "train", parameters)
        self._ids: dict[int, str] = {}
        self._logged: dict[int, Trial] = {}

    def trial(self, trial: Trial, parameters: Mapping[str, Any]) -> None:
        """Log what is new of a trial. The last round goes into the parent."""
        number, before = trial.number, self._logged.get(trial.number)
        if before == trial:
            return
        if number not in self._ids:
            child = f"{self._key}-{number}", f"trial {number + 1}", self.parent
            key, name, parent = (self._key, "train", "") if number == FINAL else child
            self._ids[number] = self._runs.open(key, name, parameters, parent)
        new = trial.curve[len(before.curve) if before else 0 :]
        readings = [Reading("loss", loss, step, at) for step, loss, at in new]
        if trial.state != "running" and trial.curve:
            step, _, at = trial.curve[-1]
            ends = {"early_db": trial.early_db, "validation_db": trial.last_db}
            ends |= {"trained_s": trial.trained_s, "pairs_share": trial.pairs_share}
            readings += [Reading(k, v, step, at) for k, v in ends.items() if v is not None]
        self._runs.log(self._ids[number], readings)
        if trial.state != "running" and number != FINAL:
            self._runs.close(self._ids[number], STATUS[trial.state], trial.fault or trial.state)
        self._logged[number] = trial

    def judged(self, training: Training) -> str:
        """Log the gate's scores, end the parent, and return the outcome in words."""
        verdict, when = training.verdict, (training.steps, training.finished_at.timestamp())
        both = {"gate": verdict.scores, "released": verdict.incumbent_scores}
        named = ((f"{who}/{k}", v) for who, marks in both.items() for k, v in marks.items())
        self._runs.log(self.parent, (Reading(k, v, *when) for k, v in named if v is not None))
        outcome = f"{'passed' if verdict.passed else 'rejected'}: {verdict.reason}"
        self.close("FINISHED", outcome)
        return outcome

    def close(self, status: str, outcome: str) -> None:
        self._runs.close(self.parent, status, outcome)
