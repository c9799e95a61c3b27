"""The examples of the guides run as they are written, except that training gets no time."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)")


@pytest.mark.parametrize("page", ["guide-laptop", "guide-survey", "guide-fleet", "python"])
def test_a_page_s_examples_run(observatory, page):
    site = observatory()
    site.darks(4), site.darks(3, 0.0), site.flats(2), site.light(), site.light()
    (site.folder / "light").rename(site.folder.parent / "lights")
    folder = site.folder.rename(site.folder.parent / "calibration").parent
    fits.writeto(folder / "stack.fits", np.random.default_rng(0).normal(9, 1, (96, 128)))
    examples = EXAMPLE.findall((ROOT / "docs" / f"{page}.md").read_text().replace("5m", "0"))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    for language, program in ("sh", ["sh", "-ec"]), ("python", [sys.executable, "-c"]):
        script = "\n".join(code for kind, code in examples if kind == language)
        options = {"cwd": folder, "env": os.environ | {"PATH": path}, "text": True}
        done = subprocess.run([*program, script], capture_output=True, **options)
        assert done.returncode == 0, done.stderr

    assert list(folder.glob("*/plat-manifest.json"))


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]

    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in LINK.findall(page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)
