"""What can be said of infra/ without a container engine or a Kubernetes cluster."""

import json
import shutil
import subprocess
from importlib.metadata import metadata, version

import kubernetes_validate
import pytest
import yaml

from cluster.services import INFRA
from plat.workflows.config import load_config


def output(*words, **options):
    return subprocess.run(words, check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture(scope="module")
def infra(tmp_path_factory):
    copy = tmp_path_factory.mktemp("copy") / "infra"
    shutil.copytree(INFRA, copy, ignore=shutil.ignore_patterns("secrets"))
    output(copy / "make-secrets.sh")
    return copy


@pytest.fixture(scope="module")
def manifests(infra):
    return list(yaml.safe_load_all(output("kustomize", "build", infra / "kubernetes")))


def ray_pods(manifests):
    (cluster,) = (each["spec"] for each in manifests if each["kind"] == "RayCluster")
    return [group["template"] for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"])]


def test_compose_is_valid_and_publishes_on_loopback_only(infra):
    words = ["docker-compose", "--profile", "gpu", "config", "--format", "json"]
    services = json.loads(output(*words, cwd=infra))["services"]

    assert {port["host_ip"] for s in services.values() for port in s.get("ports", ())} == {
        "127.0.0.1"
    }
    assert services["ray-worker"]["environment"]["RAY_AUTH_TOKEN"]


def test_compose_does_not_start_without_fresh_secrets(infra, tmp_path):
    shutil.copy(INFRA / "compose.yaml", tmp_path)
    output(infra / "make-secrets.sh", tmp_path / "other")

    with pytest.raises(subprocess.CalledProcessError):
        output("docker-compose", "config", cwd=tmp_path)
    for file in (tmp_path / "other").iterdir():
        assert file.read_text() != (infra / "secrets" / file.name).read_text()


def test_the_manifests_fit_the_kubernetes_schema(manifests):
    """KubeRay's own schema is not at hand, so a RayCluster is checked by its pods."""
    pods = [{"apiVersion": "v1", "kind": "Pod", **pod} for pod in ray_pods(manifests)]
    for manifest in [each for each in manifests if each["kind"] != "RayCluster"] + pods:
        kubernetes_validate.validate(manifest, "1.33", strict=True)


def test_the_manifests_publish_nothing_and_hold_no_secret(manifests):
    assert not {"Ingress", "Secret"} & {each["kind"] for each in manifests}
    assert not any("type" in each["spec"] for each in manifests if each["kind"] == "Service")
    limits = [pod["spec"]["containers"][0]["resources"]["limits"] for pod in ray_pods(manifests)]
    assert any("nvidia.com/gpu" in limit for limit in limits)


def test_the_deployment_names_what_the_repository_has(manifests):
    (cluster,) = (each["spec"] for each in manifests if each["kind"] == "RayCluster")
    lines = (INFRA / "Dockerfile").read_text().splitlines()
    sources = [word for line in lines if line.startswith("COPY") for word in line.split()[1:-1]]

    assert cluster["rayVersion"] == version("ray")
    assert [source for source in sources if not (INFRA.parent / source).exists()] == []
    assert "cluster" in metadata("plat-astro").get_all("Provides-Extra")
    assert load_config(INFRA / "kubernetes").storage.startswith("s3://")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_the_systemd_units_are_valid():
    output("systemd-analyze", "verify", *(INFRA / "systemd").iterdir())
