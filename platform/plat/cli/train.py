"""`plat train`, `plat retrain` and `plat benchmark`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plat.cli.options import (
    CamerasOption,
    DeviceOption,
    JsonOption,
    WorkspaceOption,
    open_workspace,
    print_json,
    print_table,
)
from plat.errors import UsageError

if TYPE_CHECKING:
    from plat.workflows.training.plan import Outcome, Plan
    from plat.workflows.workspace import Workspace

Budget = Annotated[
    str, typer.Option(help="Wall time for each camera: 90s, 5m, 1h30m.", metavar="TIME")
]
Corpus = Annotated[
    str | None, typer.Option(help="Clean images to add to simulated sky.", metavar="NAME")
]
Trials = Annotated[int, typer.Option(min=1, help="Search this many configurations.")]
Workers = Annotated[int, typer.Option(min=1, help="Data-parallel workers for each trial.")]
Seed = Annotated[int, typer.Option(min=0, help="Of the scenes, the noise and the search.")]
Steps = Annotated[
    int | None, typer.Option(min=1, help="Stop each trial after this many steps, not by the clock.")
]
SpaceFile = Annotated[
    Path | None, typer.Option(help="A job file that holds a search space.", metavar="JOB.toml")
]
JobFile = Annotated[Path | None, typer.Option(hidden=True)]  # `plat run` supplies it
log = logging.getLogger(__name__)


def train(
    camera: CamerasOption = None,
    every: Annotated[bool, typer.Option("--all", help="Every camera, side by side.")] = False,
    budget: Budget = "5m",
    corpus: Corpus = None,
    trials: Trials = 1,
    workers: Workers = 1,
    device: DeviceOption = "auto",
    seed: Seed = 0,
    steps: Steps = None,
    space: SpaceFile = None,
    job: JobFile = None,
    json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Train a camera's network, and release it if it passes the gate."""
    from plat.workflows.training.train import train

    if bool(camera) == every:
        raise UsageError("Say what to train: either --camera ID or --all.")
    plan = _plan(budget, space, job, corpus, trials, workers, device, seed, steps)
    place = open_workspace(workspace)
    _report(train(place, camera or _fleet(place), plan), json)


def retrain(
    camera: CamerasOption = None,
    budget: Budget = "5m",
    corpus: Corpus = None,
    trials: Trials = 1,
    workers: Workers = 1,
    device: DeviceOption = "auto",
    seed: Seed = 0,
    steps: Steps = None,
    space: SpaceFile = None,
    job: JobFile = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say which are due, and why.")] = False,
    json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Train the cameras that have a new epoch or an old network, and no others."""
    from plat.workflows.training.retrain import need_of, retrain

    plan = _plan(budget, space, job, corpus, trials, workers, device, seed, steps)
    place = open_workspace(workspace)
    cameras = camera or _fleet(place)
    if not dry_run:
        _report(retrain(place, cameras, plan), json)
        return
    needs = {name: need_of(place, name) for name in cameras}
    rows = [{"camera": c, "due": bool(n), "reason": n and n.reason} for c, n in needs.items()]
    (print_json if json else print_table)(rows)


def benchmark(
    device: DeviceOption = "auto",
    budget: Annotated[str, typer.Option(help="How long to measure.", metavar="TIME")] = "40s",
    batch: Annotated[int | None, typer.Option(min=1, help="Crops in a training step.")] = None,
    json: JsonOption = False,
) -> None:
    """Measure this machine's rates of training and inference."""
    from plat.workflows.duration import parse_duration_s
    from plat.workflows.training.rates import measure_rates

    rates = measure_rates(device, parse_duration_s(budget), batch)
    if json:
        print_json(rates)
    else:
        print_table([{"measure": name, "value": value} for name, value in vars(rates).items()])


def _plan(budget: str, space: Path | None, job: Path | None, *choices: Any) -> Plan:
    from dataclasses import replace

    from plat.workflows.duration import parse_duration_s
    from plat.workflows.training.plan import Plan

    plan = Plan(parse_duration_s(budget), *choices)
    if source := space or job:
        from plat.workflows.jobs.job_file import load_job

        plan = replace(plan, space=load_job(source).space, job=job or space)
        if space and not plan.space:
            raise UsageError(f"{space}: no search space. Add a [space.vary] table.")
    return plan


def _fleet(workspace: Workspace) -> list[str]:
    if not (cameras := workspace.store.cameras()):
        raise UsageError(f"{workspace.path} has no cameras. Run `plat ingest DARKS --camera ID`.")
    return cameras


def _report(outcomes: list[Outcome], json: bool) -> None:
    rows = [
        {"camera": r.camera, "release": r.id, "state": r.state, "setting": r.setting}
        | ({"reason": r.reason} if json else {})
        for outcome in outcomes
        for r in outcome.releases
    ]
    (print_json if json else print_table)(rows)
    for outcome in outcomes:
        if outcome.fault:
            log.error("%s: not trained. %s", outcome.camera, outcome.fault)
    if any(outcome.fault for outcome in outcomes):
        raise typer.Exit(1)
