import subprocess

from observatory import PLAT
from plat.store.weights import decode


def pretrain(*arguments):
    command = [*PLAT, "pretrain", "--steps=2", "--batch=1", "--side-px=32", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_new_network_has_the_shape_asked_for_and_an_old_one_keeps_its_own(tmp_path):
    first = tmp_path / "first.safetensors"
    assert pretrain("--out", first, "--width=8", "--scales=2").returncode == 0
    assert decode(first.read_bytes()).config.widths == [8, 16]

    refused = pretrain("--out", tmp_path / "second", "--start", first, "--width=16")
    assert refused.returncode == 2 and "fix the network's shape" in refused.stderr
