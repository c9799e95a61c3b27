import json
import shutil
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from candidates import disturbed, enter
from plat.cli import app
from plat.errors import PlatError, UsageError
from plat.store.files import write_record
from plat.workflows.jobs.job_file import Job, load_job, running_alone
from plat.workflows.jobs.schedule import Served, _record_path, next_time, run_schedule, upcoming
from plat.workflows.training.search_choice import check_space

JOBS = Path(__file__).parents[2] / "jobs"
INGEST = '[[step]]\ncommand = "ingest"\ncamera = "cam"\npaths = ["cam/dark"]\n'


def run(workspace, job, *words):
    words = ["run", str(job), *words, "--workspace", str(workspace.path)]
    return CliRunner().invoke(app, words, catch_exceptions=False).exit_code


def written(folder, text):
    (folder / "job.toml").write_text(text)
    return folder / "job.toml"


@pytest.mark.parametrize("job", sorted(JOBS.rglob("*.toml")), ids=lambda path: path.stem)
def test_every_example_is_a_valid_job(workspace, job):
    assert run(workspace, job, "--check") == 0
    if space := load_job(job).space:
        check_space(space)


def test_the_examples_take_a_night_from_raw_frames_to_outputs(observatory, workspace, tmp_path):
    jobs = shutil.copytree(JOBS, tmp_path / "jobs")
    sites = [observatory(name, seed=seed) for seed, name in enumerate(["east", "west"])]
    for site in sites:
        site.folder = jobs / "raw" / site.name
        site.darks()
        site.light(name="lights/m51.fits")

    assert run(workspace, jobs / "nightly-ingest.toml") == 0
    for site in sites:
        enter(site, disturbed(0.001))
    assert run(workspace, jobs / "weekly-retrain.toml") == 0
    assert run(workspace, jobs / "archive.toml") == 0

    assert (jobs / "denoised/east/m51.fits").exists()
    assert len(workspace.registry.releases()) == 4


def test_a_failed_step_leaves_the_rest_running(observatory, workspace, tmp_path):
    observatory().darks()
    job = written(tmp_path, INGEST.replace("cam/dark", "missing") + INGEST)

    assert run(workspace, job) == 1
    assert workspace.store.cameras() == ["cam"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            'command = "retrain"\nbugdet = "1m"',
            "step 2: unknown key `bugdet`. Did you mean `budget`",
        ),
        ('command = "retrian"', "Did you mean `retrain`"),
        ('command = "train"\ntrials = "many"', "--trials"),
        ('command = "train"\nall = "yes"', "true or false"),
        ('command = "train"\nbudget = ["1m", "2m"]', "one value"),
        ('command = "ingest"', "(?i)paths"),
        ('command = "models"', "add one of"),
        ('command = "run"\njob = "job.toml"', "command that ends"),
    ],
)
def test_a_fault_in_a_later_step_stops_the_job_before_it_starts(
    observatory, workspace, tmp_path, text, words
):
    observatory().darks(1)

    with pytest.raises(UsageError, match=words):
        run(workspace, written(tmp_path, f"{INGEST}[[step]]\n{text}"))
    assert workspace.store.cameras() == []


KEYS = "command schedule timezone step space vary low high paths camera all trials help workspace"
SCALARS = st.one_of(
    st.sampled_from(
        ["train", "ingest", "models list", "* * * * *", "0 0 31 2 *", "../x", "-h", "\0"]
    ),
    st.text(max_size=8),
    st.integers(),
    st.booleans(),
)
VALUES = (SCALARS | st.lists(SCALARS, max_size=3)).map(lambda v: json.dumps(v, ensure_ascii=False))
PAIRS = st.builds("{} = {}".format, st.sampled_from(KEYS.split()), VALUES)
TABLES = st.sampled_from(
    ["[space]", "[space.vary]", "[step]", '[[step]]\ncommand = "train"', INGEST]
)


@settings(max_examples=150)
@given(st.lists(PAIRS | TABLES, max_size=5))
def test_any_job_file_is_accepted_or_refused_in_words(workspace, tmp_path, lines):
    with suppress(UsageError):
        assert run(workspace, written(tmp_path, "\n".join(lines)), "--check") == 0


def test_a_job_never_overlaps_itself(workspace, tmp_path):
    job = written(tmp_path, INGEST)

    with running_alone(workspace, job), pytest.raises(PlatError, match="already running"):
        run(workspace, job)


def test_runs_missed_in_downtime_are_made_up_once(observatory, workspace, tmp_path):
    observatory().darks(3)
    job, now = written(tmp_path, f'schedule = "0 9 1 1 *"\n{INGEST}'), datetime.now(UTC)
    assert run_schedule(workspace, [tmp_path], once=True) == 0
    assert workspace.store.cameras() == []

    write_record(_record_path(workspace, job), Served(now - timedelta(days=1000)))
    assert upcoming(workspace, [job])[job] < now
    assert run_schedule(workspace, [tmp_path], once=True) == 0

    assert workspace.store.cameras() == ["cam"]
    assert upcoming(workspace, [job])[job] > now


def test_cron_lines_follow_their_zones_clock():
    job = Job(schedule="0 9 * * *", timezone="Europe/Berlin")

    winter, summer = (next_time(job, datetime(2024, m, 1, tzinfo=UTC)) for m in (1, 7))

    assert (winter.astimezone(UTC).hour, summer.astimezone(UTC).hour) == (8, 7)
