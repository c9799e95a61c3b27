"""CPU time and peak memory of `plat denoise --method` on one simulated 26 MP colour frame.

    python tests/benchmarks/other_methods.py

BM3D gets a frame of 0.6 MP, and its time excludes the start of the command.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from observatory import PLAT, Observatory
from plat import Workspace
from plat.simulate.sky import scene

DARKS = 16
LARGE, SMALL = (4176, 6248), (768, 768)
CASES = ["df-map", "df-map --power 1.4", "df-map --power 2", "mrf", "mrf --coupling"]


def prepare(folder: Path, name: str, shape: tuple[int, int], cfa: str | None) -> Path:
    place = Observatory(Workspace(folder / "workspace"), folder, name, shape, cfa=cfa)
    place.ingest(place.darks(DARKS))
    sky = 20 + 5 * scene((512, 512), np.random.default_rng(0), cfa=cfa)
    return place.light(np.tile(sky, (9, 13))[: shape[0], : shape[1]])


def run(folder: Path, name: str, light: Path, method: str) -> tuple[float, float]:
    """Return CPU seconds and gigabytes."""
    options = ["-c", name, "--out", f"{name}-out", "-w", "workspace", "--method", *method.split()]
    process = subprocess.Popen([*PLAT, "denoise", light, *options], cwd=folder, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{method} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    from concurrent.futures import ProcessPoolExecutor

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        # In a process of its own, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            small = pool.submit(prepare, folder, "small", SMALL, None).result()
            large = pool.submit(prepare, folder, "large", LARGE, "RGGB").result()
        start, _ = run(folder, "small", small, "df-map --lambda 0")
        bm3d = (run(folder, "small", small, "bm3d")[0] - start) / np.prod(SMALL) * 1e6
        print(f"{'bm3d':20}{bm3d:6.2f} s/MP", flush=True)
        for method in CASES:
            seconds, gigabytes = run(folder, "large", large, method)
            each = seconds / np.prod(LARGE) * 1e6
            print(
                f"{method:20}{each:6.2f} s/MP {bm3d / each:5.0f}x {gigabytes:5.2f} GB", flush=True
            )


if __name__ == "__main__":
    main()
