"""One trial, as each of its workers runs it. It reports through the store, never to MLflow."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import median

import safetensors.torch
import torch
from torch import distributed

from plat.errors import PlatError
from plat.methods.denoise import denoise
from plat.methods.pairs import Pairs
from plat.methods.scoring import score
from plat.methods.training import Progress, Recipe, train
from plat.sensor.frame import Pixels
from plat.sensor.noise import DarkResiduals
from plat.store.weights import decode, encode
from plat.workflows.training.search_state import FINAL, SearchFolder, Trial

PRUNE_AT = 1 / 3
VALIDATION_SEED = 1
REPORT_EVERY_S = 3.0
CHECKPOINT_SHARE = 0.01  # of the time


@dataclass(frozen=True)
class Assignment:
    """Calling it starts the trial, or carries it on from its checkpoint."""

    folder: SearchFolder
    number: int
    recipe: Recipe
    corpus: Sequence[Pixels]
    deadline: float  # seconds since 1970
    least_s: float  # however late it starts
    device: str
    threads: int

    def __call__(self, darks: Sequence[DarkResiduals]) -> None:
        torch.set_num_threads(self.threads)
        trial = self.folder.trial(self.number)
        if trial.state == "running":
            _Run(self, trial, darks).go()


class _Run:
    def __init__(self, task: Assignment, trial: Trial, darks: Sequence[DarkResiduals]) -> None:
        self.task, self.trial, self.darks = task, trial, darks
        self.network = decode(task.folder.weights(task.number)).to(task.device)
        if trial.frozen:
            self.network.freeze_blocks()
        self.leads = not distributed.is_initialized() or distributed.get_rank() == 0
        self.next_checkpoint = 0.0

    def go(self) -> None:
        task, recipe = self.task, self.task.recipe
        pairs = Pairs(self.darks, task.corpus, device=task.device)
        saved = task.folder.checkpoint(task.number)
        state = safetensors.torch.load(saved) if saved else None
        seconds = max(task.deadline - time.time(), task.least_s)
        if recipe.steps is None:
            recipe = replace(recipe, budget_s=seconds + (float(state["elapsed_s"]) if state else 0))
        # Every rank must report at the same steps, so the count cannot come from its own clock.
        reports = 3 * min(max(round(task.least_s / REPORT_EVERY_S), 2), 100)
        try:
            train(self.network, pairs, recipe, report=self._report, reports=reports, resume=state)
        except PlatError as error:  # it diverged, and would again
            if self.leads:
                task.folder.save(replace(self.trial, state="failed", fault=str(error)))

    def _report(self, progress: Progress) -> bool:
        stop = torch.tensor(int(self.leads and self._record(progress)), device=self.task.device)
        if distributed.is_initialized():
            distributed.broadcast(stop, 0)
        return bool(stop)

    def _record(self, progress: Progress) -> bool:
        folder, trial, searching = self.task.folder, self.trial, self.task.number != FINAL
        if progress.step > trial.steps:
            trial = replace(
                trial, curve=(*trial.curve, (progress.step, progress.loss, time.time()))
            )
        trial = replace(trial, steps=progress.step, trained_s=progress.elapsed_s)
        trial = replace(trial, pairs_share=progress.pairs_share)
        if progress.fraction >= 1:
            trial = replace(trial, state="finished", last_db=self._score() if searching else None)
        elif searching and trial.early_db is None and progress.fraction >= PRUNE_AT:
            trial = replace(trial, early_db=self._score())
            if is_behind(trial, folder.trials()):
                trial = replace(trial, state="pruned")
        self.trial = trial
        if trial.state != "running":
            folder.save(trial, encode(self.network))
            return True
        if (now := time.monotonic()) >= self.next_checkpoint:
            folder.save_checkpoint(trial.number, safetensors.torch.save(progress.state()))
            self.next_checkpoint = now + (time.monotonic() - now) / CHECKPOINT_SHARE
        folder.save(trial)
        return False

    def _score(self) -> float:
        """The gate's darks and scenes play no part in choosing between trials."""
        denoiser = partial(denoise, self.network, device=self.task.device)
        gain_db = score(denoiser, self.darks, star_frames=0, seed=VALIDATION_SEED).mean_gain_db
        return gain_db if math.isfinite(gain_db) else -99.0


def is_behind(trial: Trial, others: Sequence[Trial]) -> bool:
    """The median stopping rule. New weights are not compared with trained ones, which lead."""
    peers = [other for other in others if other.number != trial.number and other.warm == trial.warm]
    scores = [peer.early_db for peer in peers if peer.early_db is not None]
    return bool(scores) and trial.early_db is not None and trial.early_db < median(scores)
