"""Training as a user runs it: `python tests/benchmarks/training.py [PART...]`.

budget: how much of five minutes is spent training. search: four two-worker trials against their
budget. kills: kill -9 at random moments. fleet: thirty cameras over three years. sizing: CPU
time and bytes for each pixel.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from candidates import in_use
from observatory import PLAT, Observatory, run_plat
from plat import Workspace
from plat.workflows.training.search_state import SearchFolder
from processes import started, wait_for

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def ingested(folder, shape=(96, 128), darks=8):
    site = Observatory(Workspace(folder / "workspace"), folder, shape=shape)
    site.ingest(site.darks(darks))
    return site


def training(site, *options):
    return [*PLAT, "train", "--camera", "cam", *options, "--workspace", site.workspace.path]


def timed(site, budget_s, *options):
    began = time.monotonic()
    with started(training(site, "--budget", budget_s, *options)) as command:
        assert command.wait() == 0
        wall_s = time.monotonic() - began
        time.sleep(2)
        left = len(command.family())
    client = site.workspace.registry.client
    runs = client.search_runs([client.get_experiment_by_name("cam").experiment_id])
    trained_s = sum(run.data.metrics.get("trained_s", 0) for run in runs)
    shares = [round(run.data.metrics.get("pairs_share", 0), 3) for run in runs]
    print(f"{wall_s:.0f} s for a budget of {budget_s} s, {trained_s:.0f} s of it training")
    print(f"runs: {[run.data.tags['outcome'] for run in runs]}")
    print(f"share of a step spent on pairs: {shares}; processes left: {left}")


def budget(folder):
    timed(ingested(folder, (736, 1092), 17), 300)


def search(folder):
    site, options = ingested(folder, (256, 256)), ("--trials", 4, "--workers", 2)
    timed(site, 120, *options)
    state = SearchFolder(site.workspace.store.root / "searches/cam")
    listen = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with started(training(site, "--budget", "2m", *options), **listen) as command:
        command.until(lambda: state.checkpoint(0), "the first trial")
        command.send_signal(signal.SIGINT)
        began, status = time.monotonic(), command.wait()
        wait_for(lambda: not command.family(), "Ray to end", 60)
        print(f"Ctrl-C: status {status}, no process after {time.monotonic() - began:.1f} s")


def kills(folder):
    """With --steps, a run that is killed again and again must end in the undisturbed weights."""
    calm, shaken = ingested(folder / "calm"), ingested(folder / "shaken")
    began = time.monotonic()
    subprocess.run(list(map(str, training(calm, "--steps", 60))), check=True, **QUIET)
    whole_s, rng, killed = time.monotonic() - began, np.random.default_rng(0), 0
    session = SearchFolder(shaken.workspace.store.root / "searches/cam").session
    while session() or len(shaken.workspace.registry.releases()) < 2:
        with started(training(shaken, "--steps", 60), **QUIET) as command:
            with suppress(subprocess.TimeoutExpired):
                command.wait(whole_s * rng.uniform(0.3, 0.95) if killed < 5 else None)
            killed += command.poll() is None
        assert run_plat("verify", workspace=shaken.workspace).returncode == 0
    ids = [[r.id for r in site.workspace.registry.releases()] for site in (calm, shaken)]
    print(f"{killed} kills; the same releases as undisturbed: {ids[0] == ids[1]}")


def fleet(folder):
    """Ten cameras age. Darks arrive in shuffled order, and `retrain` runs after each year."""
    workspace, rng = Workspace(folder / "workspace"), np.random.default_rng(0)
    sites = [
        Observatory(workspace, folder, f"cam{n:02}", seed=n, new_hot_fraction_per_year=0.01)
        if n % 3 == 0
        else Observatory(
            workspace,
            folder,
            f"cam{n:02}",
            seed=n,
            new_hot_fraction_per_year=0,
            dark_growth_per_year=0,
        )
        for n in range(30)
    ]
    ageing = {site.name for site in sites[::3]}

    def retrained():
        result = run_plat("retrain", "--steps", 20, "--json", workspace=workspace, check=True)
        return {row["camera"] for row in json.loads(result.stdout)}

    for turn, year in enumerate([1, 2, 0]):
        for index in rng.permutation(len(sites)):
            sites[index].ingest(rng.permutation(sites[index].darks(day=365 * year)))
        names, expected = retrained(), ageing if turn else {site.name for site in sites}
        print(f"year {year}: {len(names)} retrained, as expected: {names == expected}", end="; ")
        print(f"a second run retrained {len(retrained())}", flush=True)
    right = 0
    for site in sites:
        lights = [site.light(day=365 * year + 20) for year in range(3)]
        standing = [release.id for release in in_use(site)]
        expected = standing if site.name in ageing else standing * 3
        right += [outcome.releases[0] for outcome in site.run(lights)] == expected
    trained = {r.training.run: r for r in workspace.registry.releases() if r.origin == "train"}
    worse = Counter(
        str(r.state)
        for r in trained.values()
        if r.training.verdict.scores["gain_db"] < r.training.verdict.incumbent_scores["gain_db"]
    )
    print(f"cameras whose lights all got the right epoch: {right} of {len(sites)}")
    print(
        f"candidates: {dict(Counter(str(r.state) for r in trained.values()))}; worse: {dict(worse)}"
    )


def sizing(folder):
    """The cost of one more frame: the difference between a long run and a short one."""
    site = Observatory(Workspace(folder / "workspace"), folder, shape=(2504, 3326))
    darks, lights = site.darks(16), [site.light() for _ in range(10)]
    megapixels = np.prod(site.camera.shape) / 1e6

    def cpu_s(*words):
        before = sum(os.times()[2:4])
        run_plat(*words, workspace=site.workspace, check=True)
        return sum(os.times()[2:4]) - before

    def size(paths):
        return sum(path.stat().st_size for path in paths if path.is_file()) / 1e6 / megapixels

    cost = -cpu_s("ingest", *darks[:4], "-c", "few") + cpu_s("ingest", *darks, "-c", "cam")
    store = site.workspace.store.root
    frame, maps = (size((store / name).rglob("*")) for name in ("frames", "calibrations"))
    print(f"ingest: {1e3 * cost / 12 / megapixels:.0f} CPU ms/MP")
    print(f"bytes a pixel: dark {frame / 16:.2f}, calibration {maps / 2:.1f}")
    for command in "calibrate", "denoise":
        short, long = (
            cpu_s(command, *lights[:n], "-c", "cam", "-o", folder / f"{command}{n}")
            for n in (2, 10)
        )
        written = size((folder / f"{command}10").glob("*.fits")) / 10
        print(
            f"{command}: {1e3 * (long - short) / 8 / megapixels:.0f} CPU ms/MP, {written:.1f} B/px"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (budget, search, kills, fleet, sizing)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            print(f"# {name}", flush=True)
            parts[name](Path(scratch))
