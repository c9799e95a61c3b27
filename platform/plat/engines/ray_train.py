"""Run one function on several workers that share a torch process group, through Ray Train."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import ray
import ray.train
import torch.distributed
from ray.train.torch import TorchConfig, TorchTrainer
from ray.train.torch.config import _TorchBackend
from ray.train.v2._internal.callbacks.datasets import DatasetsCallback
from ray.train.v2._internal.callbacks.placement_group_callback import PlacementGroupCleanerCallback

RESTARTS = 2
PEER_TIMEOUT_S = 300
SWITCHES = {  # set in the process that starts the workers, which may be on any node
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": str(PEER_TIMEOUT_S),
}


def run_on_workers(
    function: Callable[[], None], workers: int, resources: dict[str, float], storage: dict[str, Any]
) -> None:
    """Start `function` on every worker, and again on all of them if one dies."""
    os.environ.update(SWITCHES)
    trainer = _Trainer(
        lambda: function(),
        torch_config=_Config(timeout_s=PEER_TIMEOUT_S),
        scaling_config=ray.train.ScalingConfig(
            num_workers=workers, use_gpu="GPU" in resources, resources_per_worker=resources
        ),
        run_config=ray.train.RunConfig(
            failure_config=ray.train.FailureConfig(max_failures=RESTARTS), **storage
        ),
    )
    trainer.fit()


class _Trainer(TorchTrainer):
    def _create_default_callbacks(self) -> list[Any]:
        # The cleaner needs the dashboard. Trials end of their own accord, so they leave it no work.
        # Datasets would start an actor for nothing.
        unwanted = PlacementGroupCleanerCallback, DatasetsCallback
        callbacks = super()._create_default_callbacks()  # type: ignore[misc]
        return [each for each in callbacks if not isinstance(each, unwanted)]


class _Backend(_TorchBackend):
    """Workers on one node meet through a file: torch's TCP store listens on every interface."""

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        nodes = worker_group.execute(lambda: ray.get_runtime_context().get_node_id())
        if len(set(nodes)) > 1:
            super().on_start(worker_group, backend_config)
            return
        backend = "nccl" if worker_group.get_resources_per_worker().get("GPU") else "gloo"
        meeting = worker_group.execute_single(0, _meeting_place)
        joins = [
            worker_group.execute_single_async(rank, _join, backend, meeting, rank, len(nodes))
            for rank in range(len(nodes))
        ]
        ray.get(joins)


@dataclass
class _Config(TorchConfig):
    @property
    def backend_cls(self) -> type[_Backend]:
        return _Backend


def _meeting_place() -> str:
    session = ray._private.worker._global_node.get_session_dir_path()  # type: ignore[attr-defined]
    return Path(tempfile.mkdtemp(dir=session), "group").as_uri()


def _join(backend: str, meeting: str, rank: int, size: int) -> None:
    timeout = timedelta(seconds=PEER_TIMEOUT_S)
    torch.distributed.init_process_group(backend, meeting, timeout, size, rank)
