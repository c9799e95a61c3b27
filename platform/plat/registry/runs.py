"""Trainings as MLflow runs: one experiment for each camera, one child run for each trial."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plat.registry.client import explained
from plat.registry.registry import Registry

METRICS_PER_REQUEST = 1000
PARENT_TAG = "mlflow.parentRunId"


@dataclass(frozen=True)
class Reading:
    name: str
    value: float
    step: int
    at: float  # seconds since 1970


@dataclass(frozen=True)
class Runs:
    """Every call is safe to repeat, so a resumed search logs nothing twice."""

    registry: Registry
    camera: str

    def open(self, key: str, name: str, parameters: Mapping[str, Any], parent: str = "") -> str:
        """Return the id of the run known by `key`, starting one if there is none."""
        from mlflow.entities import Param

        client = self.registry.client
        with explained(self.registry.uri):
            experiment = self._experiment()
            if found := client.search_runs([experiment], f"tags.`plat.key` = '{key}'"):
                run = found[0]
            else:
                tags = {"plat.key": key} | ({PARENT_TAG: parent} if parent else {})
                run = client.create_run(experiment, tags=tags, run_name=name)
            new = [Param(k, str(v)) for k, v in parameters.items() if k not in run.data.params]
            client.log_batch(run.info.run_id, params=new)
        return run.info.run_id

    def log(self, run: str, readings: Iterable[Reading]) -> None:
        """MLflow keeps one copy of a reading whose name, value, step and time are all the same."""
        from mlflow.entities import Metric

        metrics = [Metric(r.name, r.value, int(r.at * 1000), r.step) for r in readings]
        with explained(self.registry.uri):
            for start in range(0, len(metrics), METRICS_PER_REQUEST):
                self.registry.client.log_batch(run, metrics[start : start + METRICS_PER_REQUEST])

    def close(self, run: str, status: str, outcome: str) -> None:
        """End a run as FINISHED, FAILED or KILLED."""
        with explained(self.registry.uri):
            self.registry.client.set_tag(run, "outcome", outcome[:1000])
            self.registry.client.set_terminated(run, status)

    def attach(self, run: str, folder: Path) -> None:
        """Copy a folder's files into a run's artifacts."""
        with explained(self.registry.uri):
            self.registry.client.log_artifacts(run, str(folder))

    def abandon(self, key: str) -> None:
        """End what an interrupted training left open, once it will never be resumed."""
        wanted = f"tags.`plat.key` LIKE '{key}%' and attributes.status = 'RUNNING'"
        with explained(self.registry.uri):
            runs = self.registry.client.search_runs([self._experiment()], wanted)
        for run in runs:
            self.close(run.info.run_id, "KILLED", "interrupted")

    def curve(self, run: str, name: str = "loss") -> list[tuple[int, float]]:
        """Return the steps and values of a metric; none for a run of another workspace."""
        client = self.registry.client
        with explained(self.registry.uri):
            experiment = client.get_experiment_by_name(self.camera)
            wanted = f"attributes.run_id = '{run}'"
            if not experiment or not client.search_runs([experiment.experiment_id], wanted):
                return []
            return sorted((m.step, m.value) for m in client.get_metric_history(run, name))

    def _experiment(self) -> str:
        client = self.registry.client
        experiment = client.get_experiment_by_name(self.camera)
        if experiment is None:
            # MLflow's default is an absolute path below the current folder.
            return client.create_experiment(self.camera, None if self.registry.server else "plat:/")
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id
