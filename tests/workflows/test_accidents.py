"""Kills, full disks, rivals and bit rot lose nothing that was committed."""

import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

import plat
from observatory import PLAT, run_plat
from plat.workflows.ingest.camera import ingest
from plat.workflows.verify import verify

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits")


def start(site, *arguments):
    command = [*PLAT, *map(str, arguments), "-c", site.name, "-w", str(site.workspace.path)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def kill_after_writing(process, folder, files):
    """Kill at a point of the work, not of the clock, so that a slow machine tests the same."""
    while process.poll() is None and sum(1 for _ in folder.rglob("*")) < files:
        time.sleep(0.002)
    process.kill()
    process.wait()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".json"}


def test_a_killed_ingest_loses_nothing_and_a_rerun_finishes_it(observatory):
    site = observatory()
    site.ingest(site.darks(3))
    committed = set(site.library.epochs)
    site.darks(6, 30), site.darks(6, 120)
    store = site.workspace.store.root
    existing = sum(1 for _ in store.rglob("*"))

    for written in np.sort(np.random.default_rng(0).integers(1, 70, 4)):
        kill_after_writing(start(site, "ingest", site.folder), store, existing + written)
        assert committed <= set(site.library.epochs)
        assert verify(site.workspace).faults == []
    plat.ingest(site.workspace, site.folder, "cam")

    plat.ingest(site.workspace, site.folder, "undisturbed")
    assert site.library.epochs == site.workspace.library("undisturbed").epochs
    assert len(site.workspace.registry.releases("cam")) == 3


def test_a_killed_denoise_resumes_to_the_undisturbed_result(observatory, tmp_path):
    site = observatory()
    site.ingest(site.darks(3))
    lights = [site.light() for _ in range(12)].pop().parent
    plat.denoise(site.workspace, lights, "cam", tmp_path / "undisturbed")
    expected = contents(tmp_path / "undisturbed")

    for written in 1, 6:
        kill_after_writing(start(site, "denoise", lights, "-o", site.out), site.out, written)
        assert all(path.read_bytes() == expected[path.name] for path in site.out.glob("*.fits"))
    outcomes = site.run(lights, method="mlp")

    assert contents(site.out) == expected
    assert "unchanged" in [outcome.status for outcome in outcomes]


@posix_only
def test_a_disk_that_takes_no_more_leaves_no_partial_file(observatory):
    import resource

    site = observatory()
    site.ingest(site.darks(3))
    before, light, more = site.library, site.light(), site.darks(3)[0].parent

    def full():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    for command in ["ingest", more], ["calibrate", light, "-o", site.out]:
        done = run_plat(*command, "-c", "cam", workspace=site.workspace, preexec_fn=full)
        assert done.returncode == 1
        assert "File too large" in done.stderr and "Traceback" not in done.stderr

    assert site.library == before
    assert contents(site.out) == {}
    assert len(site.ingest([more]).epochs[0].darks) == 6


def test_two_ingests_at_once_into_a_new_workspace_both_count(observatory, tmp_path):
    site = observatory()
    site.workspace = plat.Workspace(tmp_path / "new")
    halves = site.darks(3), site.darks(3)

    processes = [start(site, "ingest", *half) for half in halves]

    assert [process.wait() for process in processes] == [0, 0]
    assert [len(epoch.darks) for epoch in site.library.epochs] == [6]


def flip_a_bit(shard):
    content = bytearray(shard.read_bytes())
    content[len(content) // 2] ^= 4
    shard.write_bytes(content)


def swap_byte_order(shard):
    metadata = shard.with_name("zarr.json")
    metadata.write_text(metadata.read_text().replace('"little"', '"big"', 1))


@pytest.mark.parametrize(
    "spoil", [flip_a_bit, swap_byte_order, lambda s: s.unlink(), lambda s: shutil.rmtree(s.parent)]
)
@pytest.mark.parametrize("victim", ["frames/*/c.0.0", "calibrations/*/master_adu/c.0.0"])
def test_damage_is_found_never_read_as_pixels_and_can_be_mended(observatory, spoil, victim):
    site = observatory()
    darks, light = site.darks(3), site.light()
    site.ingest(darks)

    spoil(next(site.workspace.store.root.glob(victim)))

    assert len(verify(site.workspace).faults) == 1
    assert "damaged" in site.refusal(light, dark="mean")
    ingest(site.workspace, darks, "cam", rebuild=True)
    assert verify(site.workspace).faults == []
