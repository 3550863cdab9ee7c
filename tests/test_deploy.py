"""The deployment files are validated here. Only the Kubernetes commands are run, on loopback."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import jsonschema
import pytest
import yaml

import dcolbm
from dcolbm.service.config import read_config
from tests.helpers import free_port

DEPLOY = Path(__file__).parents[1] / "deploy"
MANIFESTS = [
    each
    for path in sorted(DEPLOY.glob("kubernetes/*.yaml"))
    for each in yaml.safe_load_all(path.read_text())
]


def strict(schema):
    """Kubernetes drops the fields that a schema doesn't name, so a misspelt one must fail here."""
    if isinstance(schema, list):
        return list(map(strict, schema))
    if not isinstance(schema, dict):
        return schema
    closed = (
        schema.get("type") == "object"
        and "properties" in schema
        and not schema.get("x-kubernetes-preserve-unknown-fields")
    )
    return {name: strict(value) for name, value in schema.items()} | (
        {"additionalProperties": False} if closed else {}
    )


def pods(value):
    if isinstance(value, dict):
        yield from (
            [value]
            if "containers" in value
            else (pod for each in value.values() for pod in pods(each))
        )


def test_the_manifests_fit_the_operator_s_schemas():
    if not (
        wheels := list(Path(os.environ.get("DCOLBM_TOOLS", "absent")).glob("dask_kubernetes-*.whl"))
    ):
        pytest.skip("DCOLBM_TOOLS holds no dask-kubernetes wheel: see .ci/run")
    with zipfile.ZipFile(wheels[0]) as wheel:
        (name,) = (name for name in wheel.namelist() if name.endswith("crds/daskcluster.yaml"))
        versions = yaml.safe_load(wheel.read(name))["spec"]["versions"]
    schema = strict(versions[0]["schema"]["openAPIV3Schema"]["properties"]["spec"])
    (cluster,) = (each for each in MANIFESTS if each["kind"] == "DaskCluster")
    jsonschema.validate(cluster["spec"], schema)
    found = [pod for each in MANIFESTS for pod in pods(each)]
    assert len(found) == 4
    for pod in found:
        jsonschema.validate(pod, schema["properties"]["worker"]["properties"]["spec"])
        assert pod["securityContext"]["runAsNonRoot"]


def test_the_configs_are_read(tmp_path):
    (mapped,) = (each for each in MANIFESTS if each["kind"] == "ConfigMap")
    (tmp_path / "project.toml").write_text(mapped["data"]["project.toml"])
    assert read_config(tmp_path / "project.toml").cluster.kind == "scheduler"
    assert read_config(DEPLOY / "project.toml").serve.schedule


def test_the_compose_file():
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose is not on the PATH")
    line = ["docker-compose", "-f", DEPLOY / "compose.yaml", "config"]
    resolved = subprocess.check_output(line, env=os.environ | {"DCOLBM_TOKEN": "x"})
    assert yaml.safe_load(resolved)["services"]["dcolbm"]["ports"][0]["host_ip"] == "127.0.0.1"


def test_every_image_is_the_user_s_to_name_and_every_update_has_a_deadline():
    (kustomization,) = (each for each in MANIFESTS if each["kind"] == "Kustomization")
    found = [pod for each in MANIFESTS for pod in pods(each)]
    images = {
        c["image"] for pod in found for c in pod["containers"] + pod.get("initContainers", [])
    }
    assert images == {each["name"] for each in kustomization["images"]}
    for pod in found:
        mounts = (mount for each in pod["containers"] for mount in each["volumeMounts"])
        writes = any(mount["name"] == "data" and not mount.get("readOnly") for mount in mounts)
        assert writes == ("chown" in str(pod.get("initContainers")))
    (job,) = (each for each in MANIFESTS if each["kind"] == "CronJob")
    assert job["spec"]["jobTemplate"]["spec"]["activeDeadlineSeconds"] < 86_400
    assert "TimeoutStartSec=" in (DEPLOY / "systemd/dcolbm-update.service").read_text()


def test_the_kubernetes_commands_fit_over_tls(project, start, tmp_path):
    """With the script's own secrets, and paths and addresses of this machine."""
    (kubectl := tmp_path / "kubectl").write_text(
        '#!/bin/bash\nfor each in "$@"; do [[ $each != --from-file=* ]] || cp "${each#*=}" .; done'
    )
    kubectl.chmod(0o755)
    settings = os.environ | {
        "PATH": f"{tmp_path}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    }
    subprocess.run([DEPLOY / "kubernetes/make-secrets.sh"], cwd=tmp_path, env=settings, check=True)
    port, web = free_port(), free_port()

    def here(text):
        text = text.replace("/tls/", f"{tmp_path}/").replace("/data/", f"{tmp_path}/")
        return text.replace("dcolbm-scheduler:8786", f"127.0.0.1:{port}")

    (cluster,) = (each["spec"] for each in MANIFESTS if each["kind"] == "DaskCluster")
    assert "http-dashboard" in [each["name"] for each in cluster["scheduler"]["service"]["ports"]]
    for role, more in (
        ("scheduler", ["--port", port, "--dashboard-address", f"127.0.0.1:{web}"]),
        ("worker", []),
    ):
        (container,) = cluster[role]["spec"]["containers"]
        own = {each["name"]: here(each["value"]) for each in container["env"]}
        start(*map(here, container["args"]), "--host", "127.0.0.1", *more, env=settings | own)
    (mapped,) = (each for each in MANIFESTS if each["kind"] == "ConfigMap")
    project.config.write_text("settle_seconds = 0\n" + here(mapped["data"]["project.toml"]))
    assert dcolbm.update(project.config).published
    with httpx.Client(base_url=f"http://127.0.0.1:{web}", trust_env=False) as client:
        assert [
            client.get(path).status_code for path in ("/health", "/info/main/workers.html")
        ] == [200, 404]
