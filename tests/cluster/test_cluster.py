"""The commands on real services, whose workers cannot see the driver's folder.

The tests run in order: each uses what the one before left in the cluster.
"""

import io
import json
import subprocess
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pytest
import requests
from astropy.io import fits

from candidates import LENIENT
from cluster.services import CLOSED_PORT, HOST
from observatory import PLAT, Observatory
from plat import Workspace
from plat.workflows.models.transfer import import_release
from processes import started

DARKS, LIGHTS = 24, 24
SEARCH = "[space.vary]\nwidth = [8, 16]\ndepth = [1]\n"


class Driver:
    """Runs commands in a workspace that holds only plat.toml and a policy."""

    def __init__(self, services):
        self.services, self.bucket, self.said = services, services.bucket, ""
        self.site = Observatory(Workspace(services.private / "embedded"), services.private)
        self.folder = services.private / "plat-workspace"
        self.folder.mkdir()
        (self.folder / "plat.toml").write_text(services.profile("store"))
        (self.folder / "policy.toml").write_text(LENIENT)

    @contextmanager
    def start(self, *words, status=0, **variables):
        place, environment = self.services.private, self.services.environment | variables
        with (place / "out").open("w+") as out, (place / "err").open("w+") as err:
            options = {"cwd": place, "env": environment, "stdout": out, "stderr": err}
            with started([*PLAT, *words], **options) as command:
                try:
                    yield command
                    command.wait(600)
                finally:
                    self.out, self.err = (place / "out").read_text(), (place / "err").read_text()
                    self.said += self.out + self.err
                    print(self.err)
        assert command.returncode == status

    def run(self, *words, **options):
        with self.start(*words, **options):
            pass
        return self.out

    def upload(self, paths, folder):
        self.bucket.pipe({f"plat/{folder}/{path.name}": path.read_bytes() for path in paths})
        return f"s3://plat/{folder}"

    def stored(self, pattern):
        return self.bucket.glob(f"plat/{pattern}")

    def ray_workers(self, title):
        found = []
        for process in self.services.family("ray-head", "ray-node"):
            with suppress(psutil.Error):
                found += [process] if title in " ".join(process.cmdline()) else []
        return found

    def mlflow(self, path, **request):
        login = "admin", self.services.secrets["MLFLOW_TRACKING_PASSWORD"]
        url = f"http://{HOST}:{self.services.mlflow}/api/2.0/mlflow/{path}"
        return requests.post(url, json=request, auth=login, timeout=60).json()

    def runs(self):
        return self.mlflow("runs/search", experiment_ids=["1"])["runs"]


@pytest.fixture(scope="module")
def driver(services):
    return Driver(services)


def test_ingest_outlives_a_dask_worker_and_equals_the_embedded_one(driver):
    darks = driver.site.darks(DARKS)
    (embedded,) = driver.site.ingest(darks).releases

    with driver.start("ingest", driver.upload(darks, "darks"), "--camera", "cam") as command:
        command.until(lambda: driver.stored("store/frames/*"), "the first frame")
        driver.services.kill("dask-1")
        assert not driver.stored("store/cameras/*")

    (listed,) = json.loads(driver.run("models", "list", "--json"))
    assert (listed["release"], listed["darks"]) == (embedded.id, DARKS)


def test_a_search_outlives_a_train_worker_and_a_restart_of_mlflow(driver):
    (driver.services.private / "space.toml").write_text(SEARCH)
    words = ["--trials", "2", "--workers", "2", "--steps", "24", "--space", "space.toml"]

    with driver.start("train", "--camera", "cam", *words) as command:
        command.until(lambda: driver.stored("store/searches/cam/0.checkpoint"), "a checkpoint")
        workers = driver.ray_workers("RayTrainWorker")
        assert len({worker.ppid() for worker in workers}) == 2, "one worker on each node"
        workers[0].kill()
        driver.services.kill("mlflow")
        driver.services.start_mlflow()

    _, trained = json.loads(driver.run("models", "list", "--json"))
    assert (trained["state"], trained["trials"]) == ("released", 2)
    runs = {run["info"]["run_name"]: run for run in driver.runs()}
    assert len(driver.runs()) == len(runs) == 3
    assert {run["info"]["status"] for run in runs.values()} == {"FINISHED"}
    assert {m["key"]: m["step"] for m in runs["trial 1"]["data"]["metrics"]}["loss"] == 24
    assert not driver.stored("store/searches/cam/*.json")
    driver.release = trained["release"]


def test_denoising_outlives_an_actor_and_equals_the_embedded_one(driver):
    site = driver.site
    lights = [site.light() for _ in range(LIGHTS)]
    words = [driver.upload(lights, "lights"), "--camera", "cam", "--out", "s3://plat/out", "--json"]

    with driver.start("denoise", *words) as command:
        command.until(lambda: driver.stored("out/*.fits"), "the first output")
        command.until(lambda: driver.ray_workers("Worker.apply"), "a busy actor")[0].kill()

    outcomes = json.loads(driver.out)
    assert sorted(each["output"] for each in outcomes) == [light.name for light in lights]
    driver.run("models", "export", driver.release, "release.plat")
    import_release(site.workspace, driver.services.private / "release.plat")
    for outcome in site.run(lights, method="mlp"):
        remote = io.BytesIO(driver.bucket.cat(f"plat/out/{outcome.output}"))
        with fits.open(remote) as theirs, fits.open(site.out / outcome.output) as ours:
            assert theirs[0].header["PLATREL"] == ours[0].header["PLATREL"] == driver.release
            assert all(np.array_equal(a.data, b.data) for a, b in zip(theirs, ours, strict=True))
    assert {each["status"] for each in json.loads(driver.run("denoise", *words))} == {"unchanged"}


def test_services_refuse_a_client_without_the_secret(driver):
    driver.run("models", "list", status=1, MLFLOW_TRACKING_PASSWORD="wrong")
    assert "MLFLOW_TRACKING_PASSWORD" in driver.err
    driver.run("status", status=1, AWS_SECRET_ACCESS_KEY="wrong")
    assert "Traceback" not in driver.err


@pytest.mark.parametrize(
    ("key", "name", "words"),
    [
        ("mlflow", "MLflow", "models list"),
        ("ray", "Ray", "train --all"),
        ("dask", "Dask", "ingest s3://plat/darks --camera other"),
    ],
)
def test_an_unreachable_service_is_named(driver, key, name, words):
    profile = driver.services.profile("store")
    port = getattr(driver.services, key)
    (driver.folder / "plat.toml").write_text(profile.replace(f":{port}", f":{CLOSED_PORT}"))
    try:
        driver.run(*words.split(), status=1)
    finally:
        (driver.folder / "plat.toml").write_text(profile)

    assert name in driver.err and f":{CLOSED_PORT} is unreachable" in driver.err


def test_no_secret_reaches_a_log_a_run_or_a_file(driver):
    kept = [*driver.bucket.cat("plat", recursive=True, on_error="omit").values()]
    kept += [path.read_bytes() for path in driver.folder.rglob("*") if path.is_file()]
    dump = ["pg_dump", "--table=params", "--table=tags", "--table=model_version*", "mlflow"]
    kept += [subprocess.check_output(dump, env=driver.services.environment), driver.said.encode()]

    for name, secret in driver.services.secrets.items():
        assert name.endswith("USERNAME") or not any(secret.encode() in each for each in kept), name
