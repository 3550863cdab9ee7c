"""The deployment files are validated here, not run."""

import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import jsonschema
import pytest
import yaml

from dcolbm.service.config import read_config

DEPLOY = Path(__file__).parents[1] / "deploy"
MANIFESTS = [
    each
    for path in sorted(DEPLOY.glob("kubernetes/*"))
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
