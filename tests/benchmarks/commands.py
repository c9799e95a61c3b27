"""Time every command, through the command line and Python, beside its peers.

    python tests/benchmarks/commands.py [CASE...]

Times are of whole processes, with inputs in the page cache. Python's are of the call alone, in a
process that has already imported the library. Needs Siril, and 30 GB under $TMPDIR.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir, suppress
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
import peers
import psutil
from frames import SHAPES, Folder

from observatory import PLAT
from processes import started

INGEST, CALIBRATE = "ingest darks -c cam", "calibrate lights -c cam -o out"
DENOISE, STACK = "denoise lights -c cam -o out", "denoise lights --calibrated -o out"
ROUNDS = 3
CALLS = {
    INGEST: "plat.ingest(workspace, 'darks', 'cam')",
    CALIBRATE: "plat.calibrate(workspace, 'lights', 'cam', 'out')",
    DENOISE: "plat.denoise(workspace, 'lights', 'cam', 'out')",
    STACK: "plat.denoise(workspace, 'lights', None, 'out')",
}
TIMED_CALL = """
import time, plat, torch
workspace, _ = plat.Workspace("python-workspace"), plat.ingest
start = time.perf_counter(); {}; print(time.perf_counter() - start)
"""
TIMED_ARRAY = """
import time, plat
from astropy.io import fits
model = plat.load(plat.Workspace(), "cam")
light = fits.getdata("lights/light_0000.fits", header=True)
model.denoise(*light)
start = time.perf_counter(); model.denoise(*light); print(time.perf_counter() - start)
"""


def run(label: str, command: list[str], *, prints_seconds: bool = False) -> float:
    os.sync()  # so that no command pays for the writes of the one before
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        text = output.read()
    if status:
        sys.exit(f"{label} failed:\n{text[-2000:]}")
    seconds = float(text.split()[-1]) if prints_seconds else seconds
    cpu_s, peak_gb = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
    print(f"  {label:44}{seconds:8.2f} s {cpu_s:8.2f} CPU s {peak_gb:6.2f} GB", flush=True)
    return seconds


def plat(arguments: str, *, fresh: bool = True) -> float:
    if fresh:
        shutil.rmtree("out", ignore_errors=True)
    return run(f"plat {arguments}", [*PLAT, *arguments.split()])


def through_both(*commands: str) -> list[float]:
    seconds = [plat(command) for command in commands]
    for command in commands:
        shutil.rmtree("out", ignore_errors=True)
        code = TIMED_CALL.format(CALLS[command])
        run(f"Python {command.split()[0]}", [sys.executable, "-c", code], prints_seconds=True)
    return seconds


def medians(one_round: Callable[[], tuple[float, ...]]) -> list[float]:
    """Programs take turns, so that a slow minute of the machine slows them alike."""
    return [median(times) for times in zip(*(one_round() for _ in range(ROUNDS)), strict=True)]


def ratio(label: str, value: float) -> None:
    print(f"  = {label}: {value:.3g}")


def start(folder: Folder, more_darks: int = 0) -> None:
    for path in Path().iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    print(f"{folder}: {folder.darks} darks, {folder.lights} lights", flush=True)
    # Made elsewhere, since a child's peak memory starts at its parent's.
    code = f"from frames import *; {folder!r}.write(Path(), {more_darks})"
    paths = os.pathsep.join(map(str, Path(__file__).parents[:2]))
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | {"PYTHONPATH": paths})


def ingest() -> None:
    start(Folder(26, 40, 0))

    def one_round() -> tuple[float, ...]:
        for made in "plat-workspace", "siril":
            shutil.rmtree(made, ignore_errors=True)
        Path("master.fits").unlink(missing_ok=True)
        ours, siril = plat(INGEST), run("Siril stack", peers.siril("stack", Path.cwd()))
        return ours, siril, run("ccdproc combine", peers.python("ccdproc_combine"))

    ours, siril, ccdproc = medians(one_round)
    ratio("ingest against Siril", siril / ours)
    ratio("against ccdproc", ccdproc / ours)


def calibrate() -> None:
    start(Folder(8.5, 10, 40))
    _, ours = through_both(INGEST, CALIBRATE)
    run("Siril stack", peers.siril("stack", Path.cwd()))
    run("ccdproc combine", peers.python("ccdproc_combine"))
    ratio("calibrate against Siril", run("Siril", peers.siril("calibrate", Path.cwd())) / ours)
    ratio("against ccdproc", run("ccdproc", peers.python("ccdproc_calibrate")) / ours)


def denoise() -> None:
    command = peers.python("bm3d_seconds_per_megapixel")
    for cfa in None, "RGGB":
        start(Folder(8.5, 10, 12, cfa=cfa))
        through_both(INGEST, DENOISE)
        ours, theirs = medians(
            lambda: (plat(DENOISE), run("BM3D, a megapixel", command, prints_seconds=True))
        )
        ratio("denoise against BM3D", theirs * 12 * np.prod(SHAPES[8.5]) / 1e6 / ours)


def single() -> None:
    start(Folder(26, 10, 1))
    through_both(INGEST, DENOISE, STACK)
    run("Python, an array", [sys.executable, "-c", TIMED_ARRAY], prints_seconds=True)


def growth() -> None:
    start(Folder(8.5, 400, 0), more_darks=10)
    first = plat(INGEST)
    ratio("10 more darks, over the first 400", plat("ingest darks more-darks -c cam") / first)


def memory() -> None:
    start(Folder(61, 10, 3, cfa="RGGB", flats=5))
    for command in "ingest darks flats -c cam", CALIBRATE, DENOISE:
        plat(command)
    peak = 0
    with started([*PLAT, "train", "-c", "cam", "--budget", "40s"]) as training:
        while training.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_full_info().pss for each in training.family()))
            time.sleep(0.5)
    ratio("GB of train, with all of Ray's processes", peak / 1e9)


def small() -> None:
    start(Folder(0.3, 10, 10))
    through_both(INGEST, CALIBRATE, DENOISE)
    others = "--help", "inspect lights/light_0000.fits", "status", "models list", "verify"
    for command in *others, "export -c cam -o maps", "report":
        plat(command, fresh=False)


def formats() -> None:
    for suffix, cfa in ("fits", "RGGB"), ("fits.fz", None), ("dng", "RGGB"):
        start(Folder(8.5, 10, 4, suffix, cfa))
        for command in INGEST, CALIBRATE, DENOISE:
            plat(command)


def many() -> None:
    for count in 1000, 10_000:
        start(Folder(0.004, 10, count))
        plat(INGEST)
        plat(CALIBRATE)
        plat(CALIBRATE, fresh=False)


CASES = [denoise, single, ingest, calibrate, growth, memory, small, formats, many]

if __name__ == "__main__":
    os.environ.pop("PLAT_WORKSPACE", None)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for case in CASES:
            if case.__name__ in sys.argv or len(sys.argv) == 1:
                case()
