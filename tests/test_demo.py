"""The demo runs every engine, so its system calls show whom plat talks to."""

import ipaddress
import os
import re
import shutil
import subprocess

import pytest

from observatory import PLAT

ADDRESS = re.compile(r'inet_addr\("([^"]+)"\)|inet_pton\(AF_INET6, "([^"]+)"')
TRACED = "bind,connect,sendto,sendmsg,sendmmsg"


def isolated(command):
    """Where the system allows it, a fault that this test finds still reaches nobody."""
    unshare = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    start = [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    allowed = shutil.which("unshare") and not subprocess.run([*start, "true"]).returncode
    return [*start, *command] if allowed else command


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_the_demo_denoises_and_uses_loopback_only(tmp_path):
    trace = tmp_path / "trace"
    strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-s0", f"-etrace={TRACED}", f"-o{trace}"]
    # MLflow and Ray go quiet when they see a test or CI, so nothing else is inherited.
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "OMP_NUM_THREADS": "1"}

    done = subprocess.run(
        isolated([*strace, *PLAT, "demo", "--budget", "20s"]),
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    gains_db = [float(gain) for gain in re.findall(r"gain (\S+) dB", done.stdout)]
    assert len(gains_db) == 2 and min(gains_db) > 5
    assert (tmp_path / "plat-demo/before-after.png").read_bytes().startswith(b"\x89PNG")
    calls = [(call, ADDRESS.search(call)) for call in trace.read_text().splitlines()]
    addressed = [(call, found[1] or found[2]) for call, found in calls if found]
    assert any(" bind(" in call for call, _ in addressed), "Ray's sockets were not seen"
    assert [call for call, address in addressed if not is_loopback(address) or "(53)" in call] == []
