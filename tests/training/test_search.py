import signal
from dataclasses import replace

import pytest

from candidates import LENIENT, in_use
from observatory import PLAT
from plat.engines.ray_cluster import Cluster, Share
from plat.errors import UsageError
from plat.methods.network import NetworkConfig
from plat.methods.training import FINE_TUNING_RATE
from plat.store.weights import base_weights, wide_weights
from plat.workflows.duration import parse_duration_s
from plat.workflows.training.plan import Plan
from plat.workflows.training.search import Search
from plat.workflows.training.search_choice import DEFAULT_SPACE, check_space, configure, suggest
from plat.workflows.training.search_state import SearchFolder, Trial
from plat.workflows.training.space import Range, Space
from plat.workflows.training.trial import is_behind
from processes import started, wait_for

SMALL_SPACE = """
[space.vary]
width = [8, 16]
depth = [1]
side_px = [32]
learning_rate = { low = 1e-3, high = 1e-2, log = true }
"""


def test_a_killed_search_resumes_with_nothing_lost_or_doubled(observatory, workspace, tmp_path):
    site = observatory()
    before = site.ingest(site.darks()).releases
    (workspace.path / "policy.toml").write_text(LENIENT)
    (tmp_path / "space.toml").write_text(SMALL_SPACE)
    words = [*PLAT, "train", "--camera", "cam", "--trials", "3", "--steps", "18"]
    words += ["--space", tmp_path / "space.toml", "--workspace", workspace.path]
    folder = SearchFolder(workspace.store.root / "searches/cam")

    with started(words) as command:
        command.until(lambda: folder.checkpoint(2), "the third trial")
        command.kill()
        ended = [trial for trial in folder.trials() if trial.state != "running"]
        wait_for(lambda: not command.family(), "Ray to notice")
    assert ended and workspace.registry.releases() == before
    with started(words) as command:
        assert command.wait() == 0
        wait_for(lambda: not command.family(), "Ray to end", 10)

    (release,) = in_use(site)
    assert (release.trials, release.training.steps, release.training.job) == (3, 36, "space.toml")
    client = workspace.registry.client
    runs = client.search_runs([client.get_experiment_by_name("cam").experiment_id])
    named = {run.info.run_name: run for run in runs}
    assert sorted(run.info.run_name for run in runs) == ["train", "trial 1", "trial 2", "trial 3"]
    assert named["train"].info.run_id == release.training.run
    assert named["trial 3"].data.tags["mlflow.parentRunId"] == release.training.run
    assert named["trial 1"].data.params["warm_start"] == "True"
    assert "RUNNING" not in {run.info.status for run in runs}
    for trial in ended:
        logged = client.get_metric_history(named[f"trial {trial.number + 1}"].info.run_id, "loss")
        assert sorted(m.value for m in logged) == sorted(loss for _, loss, _ in trial.curve)
    assert not folder.path.exists()


def test_ctrl_c_leaves_no_process_and_no_release(observatory, workspace, capfd):
    site = observatory()
    before = site.ingest(site.darks()).releases
    words = [*PLAT, "train", "--all", "--budget", "1h", "--workspace", workspace.path]
    folder = SearchFolder(workspace.store.root / "searches/cam")

    # A shell that runs the tests in the background would pass on its deafness to Ctrl-C.
    with started(words, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as command:
        command.until(lambda: folder.session() and folder.session().spent_s, "training")
        command.send_signal(signal.SIGINT)
        assert command.wait() == 130
        wait_for(lambda: not command.family(), "Ray to end", 10)

    assert "Traceback" not in capfd.readouterr().err
    assert workspace.registry.releases() == before


def test_suggestions_keep_to_the_cost_cap_and_follow_the_scores():
    space, past = DEFAULT_SPACE.model_copy(update={"max_multiply_adds": 9000}), []
    for number in range(30):
        parameters = suggest(space, past, NetworkConfig(), number)
        score = 5.0 * (parameters["optimiser"] == "adam")
        past.append(Trial(number, parameters, False, "finished", last_db=score))

    assert max(configure(t.parameters, NetworkConfig())[0].multiply_adds for t in past) <= 9000
    assert sum(trial.last_db > 0 for trial in past[10:]) > 14


@pytest.mark.parametrize(
    "vary",
    [
        {"widht": [8]},
        {"width": []},
        {"width": [4]},
        {"width": Range(low=8.5, high=16)},
        {"learning_rate": ["fast"]},
        {"optimiser": ["newton"]},
    ],
)
def test_a_space_that_no_trial_could_use_is_refused_at_once(vary):
    with pytest.raises(UsageError):
        check_space(Space(vary=vary))


def test_a_trial_is_pruned_below_the_median_of_those_that_began_as_it_did():
    past = [
        Trial(0, {}, True, early_db=14.0),
        *(Trial(n, {}, False, early_db=n) for n in (1, 2, 3)),
    ]

    assert is_behind(Trial(4, {}, False, early_db=1.9), past)
    assert not is_behind(Trial(4, {}, False, early_db=2.1), past)
    assert not is_behind(Trial(1, {}, False, early_db=0.0), past[:1])


@pytest.mark.parametrize(
    ("cpus", "gpus", "workers", "trials", "share", "at_once"),
    [
        ((2,), 0, 1, 1, Share(1, 2, 0), 1),
        ((2,), 0, 1, 4, Share(1, 1, 0), 2),
        ((2,), 0, 2, 4, Share(2, 1, 0), 1),
        ((0, 3, 3), 0, 1, 3, Share(1, 1, 0), 3),
        ((16,), 1, 1, 24, Share(1, 4, 0.25), 4),
        ((32, 32), 8, 4, 24, Share(4, 4, 1), 2),
    ],
)
def test_trials_fill_a_cluster_and_fit_its_nodes(cpus, gpus, workers, trials, share, at_once):
    cluster = Cluster(cpus, gpus, private=False)

    assert cluster.divide(cluster.device("auto"), workers, trials) == (share, at_once)


def test_budgets_are_read_as_people_write_them():
    assert [parse_duration_s(text) for text in ("0", "90s", "5 min", "1h30m")] == [0, 90, 300, 5400]
    for text in "", "-5m", "soon", "5m3", "nan":
        with pytest.raises(UsageError):
            parse_duration_s(text)


@pytest.mark.parametrize("most, wide", [(60_000, True), (5_000, False)])
def test_a_search_tries_the_wide_network_second_if_its_space_allows(workspace, most, wide):
    plan = Plan(trials=3, space=Space(vary=DEFAULT_SPACE.vary, max_multiply_adds=most))
    search = Search(workspace, "cam", plan, base_weights(), [])
    search.start_clock(0)
    for number in range(3):
        trial, seconds = search.next_trial(number, 1)
        search.folder.save(replace(trial, state="finished", last_db=1.0))
        if number == 1:
            rate = search.assign(trial, seconds, [], "cpu", 1).recipe.learning_rate

    assert search.folder.weights(0) == base_weights()
    assert (search.folder.weights(1) == wide_weights()) == wide
    assert (rate == FINE_TUNING_RATE) == wide
