import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from plat.errors import UsageError
from plat.methods import bm3d
from plat.methods.thesis import Thesis
from plat.workflows.ingest.corpus import ingest_corpus
from plat.workflows.jobs.job_file import load_job
from plat.workflows.studies.bench import SIZES
from plat.workflows.studies.study import STUDIES, study

JOBS = Path(__file__).parents[2] / "jobs" / "studies"
TINY = replace(
    SIZES["reduced"],
    network=Thesis(depth=1, width=8, steps=2),
    repeats=1,
    tests=1,
    test_px=40,
    simulated=2,
    patches=300,
    ica_grid=3,
    ica_steps=3,
)


def test_every_study_leaves_a_page_and_a_run(observatory, tmp_path, monkeypatch):
    monkeypatch.setitem(SIZES, "reduced", TINY)
    monkeypatch.setattr(bm3d, "installed", lambda: False)  # for speed
    place = observatory(hot_fraction=0.002)
    place.ingest(place.darks(9))
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 150, (130, 150)), 2)
    Image.fromarray((texture + 128).clip(0, 255).astype(np.uint8)).save(tmp_path / "photo.png")
    ingest_corpus(place.workspace, [tmp_path / "photo.png"], "photos")

    studies = {each.name: each for each in study(place.workspace, ["all"], natural="photos")}

    client = place.workspace.registry.client
    assert list(studies) == list(STUDIES)
    for each in studies.values():
        page, run = place.workspace.path / each.page, client.get_run(each.run)
        assert "<table" in page.read_text()
        assert "<img" in page.read_text()
        assert json.loads(page.with_suffix(".json").read_text())["run"] == each.run
        assert (run.info.status, bool(run.data.metrics)) == ("FINISHED", True)
        assert any(file.path.endswith(".svg") for file in client.list_artifacts(each.run))
    (darks,) = studies["calibration"].tables["PSNR in dB"]
    assert darks["mean"] - darks["previous"] == pytest.approx(10 * np.log10(2 / (9 / 8)), abs=0.2)


@pytest.mark.parametrize("size", SIZES)
def test_each_study_has_a_job_file_of_each_size(size):
    steps = [load_job(JOBS / size / f"{name}.toml").step[0] for name in STUDIES]

    assert [(step["names"], step["size"]) for step in steps] == [([n], size) for n in STUDIES]


def test_an_unknown_study_is_refused_with_the_known_ones(workspace):
    with pytest.raises(UsageError, match="calibration, target"):
        next(study(workspace, ["nothing"]))
