"""A connection to Ray: to the user's cluster, or to a private one that lasts for one command.

Ray reads its switches on import, so other modules import it only inside `ray_cluster`.
"""

import logging
import math
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from plat.engines.ray_agent import bare_agent
from plat.errors import PlatError, UsageError
from plat.services import require_reachable

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run` it would upload the current folder
    "RAY_AIR_NEW_OUTPUT": "0",  # it prints to stdout however quiet it is told to be
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",  # trials keep their own state
}
LOOPBACK = {
    # Despite its name, this is what keeps Ray on 127.0.0.1, on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_worker_niceness": "0",  # its default would let any other program starve a timed job
    "GLOO_SOCKET_IFNAME": "lo" if Path("/proc").exists() else "lo0",
    "NCCL_SOCKET_IFNAME": "lo",
}
SHARERS_PER_GPU = 4  # one small network, or one reader of files, cannot keep a GPU busy
MOST_THREADS = {"cpu": 16, "cuda": 4}
LONGEST_TEMP_PATH = 24  # Ray's sockets lie deep below it, and their paths end at 107 bytes


@dataclass(frozen=True)
class Share:
    """What one trial gets."""

    workers: int
    cpus: float  # for each worker
    gpus: float

    @property
    def threads(self) -> int:
        return max(int(self.cpus), 1)

    @property
    def resources(self) -> dict[str, float]:
        return {"CPU": self.cpus} | ({"GPU": self.gpus} if self.gpus else {})


@dataclass(frozen=True)
class Cluster:
    node_cpus: tuple[int, ...]
    gpus: int
    private: bool

    @property
    def cpus(self) -> int:
        return sum(self.node_cpus)

    def room(self, device: str, workers: int) -> int:
        """Return how many trials can run at once. Those of one worker share a GPU."""
        places = self.cpus
        if device == "cuda":
            places = min(places, self.gpus * (SHARERS_PER_GPU if workers == 1 else 1))
        return max(places // workers, 1)

    def divide(self, device: str, workers: int, trials: int) -> tuple[Share, int]:
        """Return the largest share that lets the most of `trials` run at once, and their number."""
        at_once = min(trials, self.room(device, workers))
        if device == "cuda" and self.private and workers > self.gpus:
            raise UsageError(f"--workers {workers} needs a GPU each, and there are {self.gpus}.")
        fitting = (
            threads
            for threads in range(MOST_THREADS[device], 0, -1)
            if sum(cpus // threads for cpus in self.node_cpus) >= at_once * workers
        )
        # A cluster may grow to fit; on one machine, surplus workers take turns.
        cpus = next(fitting, 0.999 / math.ceil(workers / self.cpus) if self.private else 1)
        sharers = math.ceil(at_once / self.gpus) if self.gpus else 1
        return Share(workers, cpus, (device == "cuda") / sharers), at_once

    def device(self, wanted: str) -> str:
        """Resolve `auto`. A shared cluster may have no GPU until a job asks for one."""
        if wanted == "cuda" and self.private and not self.gpus:
            raise UsageError("--device cuda: this machine has no CUDA GPU. Use --device cpu.")
        return ("cuda" if self.gpus else "cpu") if wanted == "auto" else wanted


@contextmanager
def ray_cluster(address: str | None) -> Iterator[Cluster]:
    os.environ.update(QUIET)
    # Ray reports a dead worker on stdout, which belongs to --json.
    with redirect_stdout(sys.stderr), ExitStack() as stack:
        if address is None:
            _start(stack)
        else:
            _join(address, stack)
        import ray

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        cpus = tuple(int(node.get("CPU", 0)) for node in nodes)
        yield Cluster(cpus, int(sum(node.get("GPU", 0) for node in nodes)), address is None)


def _start(stack: ExitStack) -> None:
    os.environ.update(LOOPBACK)
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    import ray
    from ray._private.node import Node

    parent = None if len(tempfile.gettempdir()) <= LONGEST_TEMP_PATH else "/tmp"
    folder = tempfile.TemporaryDirectory(prefix="plat", dir=parent, ignore_cleanup_errors=True)
    stack.enter_context(folder)
    stack.callback(ray.shutdown)
    # Even with the dashboard and statistics off, this server asks cloud metadata addresses.
    no_api_server = patch.object(Node, "start_api_server", lambda *_, **__: None)
    try:
        with no_api_server, bare_agent():
            ray.init(
                "local",
                num_cpus=_usable_cpus(),
                resources={"TPU": 0},  # looking for one asks a metadata address too
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.ERROR,
                _temp_dir=folder.name,
            )
    except Exception as error:  # Ray raises the bare class when a part of it is slow to start
        cause = str(error).strip().partition("\n")[0][:200]
        remedy = "Free some memory or CPU, and rerun."
        raise PlatError(f"Ray did not start: {cause}\n{remedy}") from error


def _usable_cpus() -> int:
    from ray._private.utils import get_num_cpus

    # Ray heeds a container's quota, but not the cores that a batch system has pinned.
    pinned = os.process_cpu_count()
    return max(1, min(int(get_num_cpus(override_docker_cpu_warning=True)), pinned or 1))


def require_ray(address: str | None) -> None:
    """Check a cluster's address without importing anything slow."""
    if address and "://" in address:
        raise UsageError(
            '`ray` in plat.toml must be the head\'s host:port, or "auto". '
            "Run plat on a node of the cluster, or through `ray job submit`."
        )
    if address and address != "auto":
        require_reachable("Ray", address, "`ray` in plat.toml")


def _join(address: str, stack: ExitStack) -> None:
    require_ray(address)
    import ray

    stack.callback(ray.shutdown)
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise PlatError(
            f"Ray at {address}: {str(error).strip().splitlines()[0]}\n"
            "Run plat on a node of that cluster, with its RAY_AUTH_TOKEN set."
        ) from error
