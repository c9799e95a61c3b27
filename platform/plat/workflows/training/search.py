"""One camera's training as the driver sees it: its trials and its clock.

A search is short trials and then a last round, in which the best one trains on. With one trial
there is only the last round.
"""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, NoReturn
from uuid import uuid4

from plat.errors import PlatError
from plat.methods.network import Network, NetworkConfig
from plat.methods.training import Recipe
from plat.registry.runs import Runs
from plat.sensor.frame import Pixels
from plat.store.files import content_id
from plat.store.weights import base_weights, decode, encode, wide_weights
from plat.workflows.training.plan import Plan
from plat.workflows.training.search_choice import (
    DEFAULT_SPACE,
    affordable,
    configure,
    offers,
    suggest,
)
from plat.workflows.training.search_runs import SearchRuns
from plat.workflows.training.search_state import FINAL, SearchFolder, Session, Trial
from plat.workflows.training.space import Value
from plat.workflows.training.trial import Assignment
from plat.workflows.workspace import Workspace

TRIALS_SHARE = 0.7  # of the time; the last round gets the rest, and what pruning saves
LEAST_SHARE = 0.25  # of its time, that a trial trains for however slowly the machine starts it
LEAST_S = 1.0
MOST_OVERRUN = 0.1  # of the budget, beyond which no more trials start
log = logging.getLogger(__name__)


class Search:
    def __init__(
        self, workspace: Workspace, camera: str, plan: Plan, released: bytes, darks: Sequence[str]
    ) -> None:
        self.camera, self.plan, self.released = camera, plan, released
        self.config = decode(released).config
        self.trained = {decode(w).config: w for w in (base_weights(), wide_weights(), released)}
        self.space = plan.space or DEFAULT_SPACE
        runs = Runs(workspace.registry, camera)
        self.folder = SearchFolder(workspace.store.root / "searches" / camera)
        request = content_id(repr((replace(plan, job=None, device="auto"), darks)).encode())
        session = self.folder.session()
        if session and session.request == request:
            log.info("%s: resuming after %.0f s", camera, session.spent_s)
        else:
            if session:
                runs.abandon(session.key)
            self.folder.remove()
            self.folder.save_session(session := Session(uuid4().hex, request))
        self.session = session
        asked = {name: getattr(plan, name) for name in ("budget_s", "corpus", "trials", "seed")}
        self.runs = SearchRuns(runs, session.key, asked | {"workers": plan.workers})
        self.began = self.deadline = self.trials_deadline = time.time()
        self.handed_out: dict[int, float] = {}
        self.start_up_s = 0.0

    def start_clock(self, overhead_s: float) -> None:
        """`overhead_s` is what has been spent on this camera, and will be on its gate."""
        left_s = max(self.plan.budget_s - self.session.spent_s, 0)
        training_s = max(left_s - overhead_s, left_s * LEAST_SHARE)
        self.began, self.deadline = time.time(), time.time() + training_s
        ended = sum(trial.state != "running" for trial in self._trials())
        ahead = TRIALS_SHARE * (1 - ended / self.plan.trials)
        self.trials_deadline = self.began + training_s * ahead / (ahead + 1 - TRIALS_SHARE)

    def next_trial(self, number: int, lanes: int) -> tuple[Trial, float] | None:
        """Return a trial and its time in seconds, unless it has ended or the budget has."""
        past = self._trials()
        trial = next((trial for trial in past if trial.number == number), None)
        overrun_s = time.time() + self.start_up_s - self.deadline
        late = self.plan.steps is None and overrun_s > MOST_OVERRUN * self.plan.budget_s
        if (trial and trial.state != "running") or (number and late):
            return None
        if trial is None:
            trial = self._create(number, self._propose(number, past))
        waves = math.ceil((self.plan.trials - number) / lanes)
        return trial, max(self.trials_deadline - time.time(), 0) / waves

    def last_round(self) -> tuple[Trial, float] | None:
        trial = next((trial for trial in self.folder.trials() if trial.number == FINAL), None)
        seconds = max(self.deadline - time.time(), 0)
        if trial is None and self.plan.trials == 1:
            trial = self._create(FINAL, {})
        elif trial is None and (self.plan.steps or seconds > 1.5 * self.start_up_s):
            best = self._best()
            trial = Trial(FINAL, best.parameters, best.warm, frozen=best.frozen)
            self.folder.save(trial, self.folder.weights(best.number))
        return (trial, seconds) if trial and trial.state == "running" else None

    def assign(
        self, trial: Trial, seconds: float, corpus: Sequence[Pixels], device: str, threads: int
    ) -> Assignment:
        self.handed_out[trial.number] = time.time()
        times = time.time() + seconds, max(seconds * LEAST_SHARE, LEAST_S)
        recipe = self._recipe(trial)
        return Assignment(self.folder, trial.number, recipe, corpus, *times, device, threads)

    def ended(self, number: int, fault: str | None) -> None:
        trial = self.folder.trial(number)
        self.start_up_s = time.time() - self.handed_out.pop(number) - trial.trained_s
        if trial.state == "running":
            self.folder.save(trial := replace(trial, state="failed", fault=fault))
        if number != FINAL:
            score = trial.early_db if trial.last_db is None else trial.last_db
            found = trial.fault or f"{score:.2f} dB after {trial.steps} steps"
            log.info("%s: trial %d %s: %s", self.camera, number + 1, trial.state, found)
        self._log(trial)

    def poll(self) -> None:
        if self.handed_out:
            spent_s = self.session.spent_s + time.time() - self.began
            self.folder.save_session(replace(self.session, spent_s=spent_s))
        for number in self.handed_out:
            self._log(self.folder.trial(number))

    def result(self) -> tuple[bytes, int, int, dict[str, Any]]:
        """Return the candidate's weights, its steps, the number of trials and its parameters."""
        trials = self.folder.trials()
        for trial in trials:
            self._log(trial)
        last = next((trial for trial in trials if trial.number == FINAL), None)
        if self.plan.trials == 1 and last and last.fault:
            self._give_up(last.fault)
        if 1 < self.plan.trials > len(self._trials()):
            log.warning("%s: the budget had room for %d trials.", self.camera, len(self._trials()))
        stages = [self._best()] if self.plan.trials > 1 else []
        stages += [last] if last and last.state == "finished" else []
        weights, steps = self.folder.weights(stages[-1].number), sum(s.steps for s in stages)
        return weights, steps, len(self._trials()) or 1, self._parameters(stages[-1])

    def _give_up(self, fault: str) -> NoReturn:
        """A rerun starts afresh, since resuming would only find the same failure."""
        self.runs.close("FAILED", fault)
        self.folder.remove()
        raise PlatError(fault)

    def _trials(self) -> list[Trial]:
        return [trial for trial in self.folder.trials() if trial.number != FINAL]

    def _best(self) -> Trial:
        trials = self._trials()
        finished = [trial for trial in trials if trial.state == "finished"]
        if not finished:
            self._give_up(f"No trial finished. The first said: {trials[0].fault}")

        def merit(trial: Trial) -> tuple[bool, float]:
            config = self._configure(trial.parameters)[0]
            return affordable(config, self.space), trial.last_db or 0.0

        return max(finished, key=merit)

    def _propose(self, number: int, past: Sequence[Trial]) -> dict[str, Value]:
        """New weights take hours to catch up, so trained networks are tried first."""
        if number == 1:
            wide = decode(wide_weights()).config
            if wide != self.config and offers(self.space, wide, self.config):
                return asdict(wide)
        return suggest(self.space, past, self.config, self._seed(number) % 2**32) if number else {}

    def _configure(self, parameters: dict[str, Value]) -> tuple[NetworkConfig, Recipe]:
        return configure(parameters, self.config, self.trained)

    def _create(self, number: int, parameters: dict[str, Value]) -> Trial:
        config = self._configure(parameters)[0]
        # On simulated sky alone, trained blocks would forget what survey fields have taught them.
        warm = config in self.trained
        trial = Trial(number, parameters, warm, frozen=warm and not self.plan.corpus)
        weights = self.trained.get(config) or encode(Network(config, self._seed(number)))
        self.folder.save(trial, weights)
        return trial

    def _seed(self, number: int) -> int:
        """Training again from a trained network must not replay the scenes that it has seen."""
        return int(content_id(self.released, f"{self.plan.seed} {number}".encode())[:12], 16)

    def _recipe(self, trial: Trial) -> Recipe:
        recipe = self._configure(trial.parameters)[1]
        limits = {"steps": self.plan.steps, "budget_s": None if self.plan.steps else 0.0}
        return replace(recipe, seed=self._seed(trial.number), **limits)  # type: ignore[arg-type]

    def _parameters(self, trial: Trial) -> dict[str, Any]:
        config, recipe = self._configure(trial.parameters)
        habits = {k: v for k, v in asdict(recipe).items() if k not in ("steps", "budget_s", "seed")}
        cost = {"multiply_adds": config.multiply_adds, "warm_start": trial.warm}
        return asdict(config) | habits | cost

    def _log(self, trial: Trial) -> None:
        self.runs.trial(trial, self._parameters(trial))
