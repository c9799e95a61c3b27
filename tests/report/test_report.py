import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from datetime import UTC, datetime
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from observatory import Observatory
from plat import Workspace
from plat.registry.ledger import Ledger
from plat.registry.release import State, Training, Verdict
from plat.registry.runs import Reading, Runs
from plat.report.crops import before_after, busiest_area, crops
from plat.simulate.camera import BAYER, X_TRANS, colour_indices
from plat.workflows.monitor.report import report

MARKUP = "<script>document.title='x'</script><b $_^{$"
LEAK = "<img src=x onerror=alert(1)>.fits"
# The report allows no script of its own, so another page looks into it.
PROBE = """<iframe src="report.html" width="%d" height="900" onload="
  const page = this.contentDocument, all = (selector) => [...page.querySelectorAll(selector)];
  document.body.textContent = JSON.stringify({
    images: all('img').map((image) => [image.alt, image.naturalWidth, image.src.slice(0, 5)]),
    dead_links: all('a[href^=\\'#\\']').filter((a) => !page.getElementById(a.hash.slice(1))).length,
    foreign: all('script, b, [onerror]').length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    text: page.body.textContent,
  })"></iframe>"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A camera with two epochs, a trained network and a denoised light, and one that is new."""
    folder = tmp_path_factory.mktemp("fleet")
    workspace = Workspace(folder / "workspace")
    old = Observatory(workspace, folder, "old", new_hot_fraction_per_year=0.01)
    stated = {"instrument": MARKUP, "read_mode": MARKUP}
    leak = old.save(old.expose(np.linspace(0, 400, 128)), "dark", name=LEAK, **stated)
    *_, latest = old.ingest(old.darks(**stated), [leak], old.darks(day=400, **stated)).releases
    old.run(old.light(day=400, name="m51.fits", **stated), method="mlp")

    runs = Runs(workspace.registry, "old")
    runs.log(run := runs.open("a", "train", {}), [Reading("loss", 1 / n, n, 0) for n in (1, 2, 3)])
    marks = {"flux_snr_5": 0.7, "flux_snr_20": 0.975, "gain_db/field-0": 9.0, "depth_snr": None}
    verdict = Verdict(True, "better", "held-out darks", marks, latest.network, marks)
    training = Training(run, datetime.now(UTC), None, None, 0, 1, 3, {}, verdict, "1")
    trained = replace(latest, network="other", origin="train", training=training, version=0)
    Ledger(workspace.registry, "old").enter(trained, State.RELEASED, MARKUP)

    new = Observatory(workspace, folder, "new", seed=1, cfa=BAYER)
    new.ingest(new.darks(2))
    report(workspace)
    return old


def in_browser(page, width_px):
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("Chromium is not installed")
    (probe := page.with_name("probe.html")).write_text(PROBE % width_px)
    isolate = ["unshare", "-n"]
    can_isolate = shutil.which("unshare") and not subprocess.run([*isolate, "true"]).returncode
    command = [
        *(isolate if can_isolate else []),
        *(chromium, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
        *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        *("--host-resolver-rules=MAP * ~NOTFOUND", "--allow-file-access-from-files"),
        *(f"--user-data-dir={page.parent / f'browser-{width_px}'}", "--dump-dom", probe.as_uri()),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.S)[1]))


@pytest.mark.parametrize("width_px", [400, 1400])
def test_a_browser_shows_every_picture_and_users_text_as_text(site, width_px):
    seen = in_browser(site.workspace.path / "report.html", width_px)

    assert all(width and source == "data:" for _, width, source in seen["images"])
    assert (seen["dead_links"], seen["foreign"], seen["overflow"]) == (0, 0, 0)
    assert MARKUP in seen["text"]
    assert LEAK in seen["text"]


def test_each_camera_has_the_pictures_that_its_history_allows(site):
    page = (site.workspace.path / "report.html").read_text()

    _, _, new, old = page.split("<section")

    always = {"Before", "After", "Removed", "Master dark", "Noise", "Defects", "Flux against S/N"}
    assert always <= set(re.findall('alt="(.*?)"', new))
    assert always | {"Hot pixels", "Training"} <= set(re.findall('alt="(.*?)"', old))
    assert "simulated sky" in new
    assert "m51.fits" in old
    assert "97.5%" in old
    assert "<script" not in page
    assert not re.search('(src|href)="(?!data:|#)', page)


def test_a_damaged_calibration_is_named_and_the_rest_is_shown(observatory, tmp_path):
    site = observatory()
    (epoch,) = site.ingest(site.darks(3)).epochs
    shutil.rmtree(site.workspace.store.root / "calibrations" / epoch.calibration)

    page = report(site.workspace, tmp_path / "a" / "b.html").read_text()

    assert epoch.calibration in page
    assert "Release history" in page


def test_an_empty_workspace_says_what_to_do(workspace):
    assert "plat ingest" in report(workspace).read_text()


@pytest.mark.parametrize("cfa", [BAYER, X_TRANS])
def test_a_mosaics_crop_is_centred_on_its_source_and_keeps_its_colour(cfa):
    image = np.random.default_rng(0).normal(0, 1, (300, 400))
    image[190:211, 91:112] += 50 * (colour_indices(cfa, image.shape) == 0)[190:211, 91:112]

    (picture,) = crops([image[busiest_area(image, 96, 6)]], cfa)

    red, green, blue = np.asarray(Image.open(BytesIO(picture.content)))[46:50, 46:50].mean((0, 1))
    assert red > 3 * max(green, blue)


@pytest.mark.parametrize("shape", [(2, 3), (40, 900)])
@pytest.mark.parametrize("value", [0.0, np.nan])
def test_any_frame_gives_a_before_and_after_picture(shape, value):
    image = np.full(shape, value, np.float32)

    assert Image.open(BytesIO(before_after(image, image))).format == "PNG"
