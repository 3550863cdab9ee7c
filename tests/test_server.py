import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx
import numpy as np
import pandas as pd
import pytest

import dcolbm
from bench.crashes import CONFIG, batch
from tests.test_update import free_port


@contextmanager
def server(folder, more="", serve=""):
    port = free_port()
    (folder / "project.toml").write_text(f"{CONFIG}{more}\n[serve]\nport = {port}\n{serve}")
    line = [sys.executable, "-m", "dcolbm", "serve", folder / "project.toml"]
    with (
        subprocess.Popen(line) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
    ):
        try:
            until(lambda: client.get("/health").is_success)
            yield client
        finally:
            process.terminate()


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if condition():
                return
        time.sleep(0.2)
    pytest.fail("timed out")


def update(client):
    address = f"/updates/{client.post('/updates').json()['id']}"
    until(lambda: client.get(address).json()["state"] not in ("queued", "running"))
    record = client.get(address).json()
    assert record["state"] == "done", record["log"]
    return record


def test_seven_studies_one_by_one_equal_one_ingest(data, tmp_path):
    studies, metadata = sorted(data.glob("gut7/*.tsv")), data / "gut7_sample_metadata.tsv"
    more = f'metadata = "{metadata}"\nmax_blocks = 6\ninit = "spectral"\n[ingest]\nrepeated_ids = "keep"\n[cluster]\nworkers = 2'
    with server(tmp_path, more) as client:
        for k, path in enumerate(studies):
            if k == 3:
                client.put(
                    "/batches/corrupt.tsv", content=path.read_bytes()[:-900]
                ).raise_for_status()
            client.put(f"/batches/{path.name}", content=path.read_bytes()).raise_for_status()
            assert f"published run {k + 1}" in update(client)["log"][-1]
        assert client.get("/batches").json()["rejected"] == ["corrupt.tsv"]
    grown = dcolbm.open_store(tmp_path / "store")
    at_once = dcolbm.ingest(tmp_path / "at_once", *studies, repeated_ids="keep")
    pd.testing.assert_frame_equal(grown.samples, at_once.samples)
    pd.testing.assert_index_equal(grown.taxa, at_once.taxa)
    np.testing.assert_array_equal(
        *(store.to_dask().compute().todense() for store in (grown, at_once))
    )
    model = dcolbm.load(tmp_path / "results/latest")
    assert list(model.metadata["Dataset"]) == list(model.fitted_samples["batch"])


def test_the_api_and_its_guards(tmp_path):
    table = batch(tmp_path / "table.csv", 1, 30).read_bytes()
    with server(tmp_path, serve="max_upload_mb = 0.1") as client:
        assert client.post("/assign", content=table).status_code == 404
        client.put("/batches/week1.csv", content=table).raise_for_status()
        update(client)
        fitted = client.get("/runs/latest/samples.tsv").text.splitlines()[1:]
        placed = client.post("/assign", content=table).json()["samples"]
        assert [row["block"] for row in placed] == [int(line.split("\t")[2]) for line in fitted]
        assert client.post("/assign", content=b"nonsense").status_code == 422
        assert "dcolbm_latest_run 1.0" in client.get("/metrics").text
        assert "/batches/{name}" in client.get("/openapi.json").json()["paths"]

        for content in (bytes(200_000), iter([bytes(50_000)] * 4)):
            assert client.put("/batches/big.csv", content=content).status_code == 413
        for address in ("/batches/..%2Fproject.toml", "/batches/.hidden", "/batches/%2E%2E"):
            assert client.put(address, content=table).status_code in (404, 422)
        for address in ("/runs/1/..%2F..%2F..%2Fproject.toml", "/runs/%2E%2E/summary.json"):
            assert client.get(address).status_code == 404
        for headers in (
            {"Origin": "http://page.example"},
            {"Host": "page.example"},
            {"Sec-Fetch-Site": "cross-site"},
        ):
            assert client.post("/updates", headers=headers).status_code == 403
        assert client.get("/batches").json() == {"stored": ["week1"], "waiting": [], "rejected": []}

        batch(tmp_path / "inbox/week2.csv", 2)
        client.post("/updates")
        until(lambda: client.get("/updates/2").json()["state"] == "running")
    with server(tmp_path) as client:
        until(
            lambda: (
                [each["state"] for each in client.get("/updates").json()]
                == ["done", "interrupted", "done"]
            )
        )
        assert client.get("/runs").json() == [1, 2]


def test_a_token_and_a_schedule(tmp_path, monkeypatch, cli):
    (tmp_path / "open.toml").write_text(CONFIG + '[serve]\nhost = "0.0.0.0"')
    assert "set a token" in cli("serve", "open.toml", status=1).output
    monkeypatch.setenv("DCOLBM_TOKEN", "a-token-for-the-tests")
    batch(tmp_path / "inbox/week1.csv", 1)
    with server(tmp_path, serve='schedule = "* * * * * */2"') as client:
        assert client.get("/runs").status_code == 401
        client.headers["Authorization"] = "Bearer a-token-for-the-tests"
        until(lambda: client.get("/runs").json() == [1])
