import socket
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime

import httpx
import numpy as np
import pandas as pd
import pytest
import tzlocal

import dcolbm
from bench.crashes import CONFIG, batch
from dcolbm.service.jobs import next_due
from tests.helpers import free_port, until
from tests.reader import Reader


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
            if (header := folder / "results/.work/authorization").exists():
                client.headers["Authorization"] = header.read_text().partition(": ")[2].strip()
            client.process = process
            yield client
        finally:
            process.terminate()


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
        fewer = client.post("/assign", params={"ignore_columns": "week1_0"}, content=table)
        assert fewer.json()["samples"] == placed[1:]
        assert client.post("/assign", content=b"nonsense").status_code == 422
        assert "dcolbm_latest_run 1.0" in client.get("/metrics").text
        assert "/batches/{name}" in client.get("/openapi.json").json()["paths"]

        for content in (bytes(200_000), iter([bytes(50_000)] * 4)):
            assert client.put("/batches/big.csv", content=content).status_code == 413
        for address in ("/batches/..%2Fproject.toml", "/batches/.hidden", "/batches/%2E%2E"):
            assert client.put(address, content=table).status_code in (404, 422)
        for address in ("/runs/1/..%2F..%2F..%2Fproject.toml", "/runs/%2E%2E/summary.json"):
            assert client.get(address).status_code == 404
        for headers in ({"Origin": "http://page.example"}, {"Sec-Fetch-Site": "cross-site"}):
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


def test_by_default_only_the_owner_gets_in(tmp_path):
    header = tmp_path / "results/.work/authorization"
    with server(tmp_path) as client:
        assert header.stat().st_mode & 0o077 == 0 and client.get("/runs").json() == []
        first = client.headers.pop("Authorization")
        for request in ("GET /runs", "GET /metrics", "POST /updates", "PUT /batches/a.csv"):
            assert client.request(*request.split()).status_code == 401
    with server(tmp_path) as client:
        assert client.headers["Authorization"] == first


def test_ordinary_names_and_annotations_are_delivered(tmp_path):
    table = batch(tmp_path / "table.csv", 1).read_text()
    corrected = "\n".join(line.rpartition(",")[0] for line in table.splitlines())
    with server(tmp_path, '[ingest]\nrepeated_ids = "keep"') as client:
        for address, content in (
            ("/metadata/a.csv", "id,site\nweek1_0,gut\nweek1_1,skin\n"),
            ("/taxonomy/a.csv", "id,Taxon\nOTU0,k__Bacteria;p__Firmicutes\n"),
            ("/batches/feature-table (1) é,&'.csv", table),
            ("/batches/feature-table (1) é,&'.csv", corrected),
            ("/tree/a.nwk", "((OTU0,OTU1),OTU2);"),
        ):
            client.put(address, content=content).raise_for_status()
        update(client)
        assert client.get("/batches").json() == {
            "stored": ["feature-table (1) é,&'"],
            "waiting": [],
            "rejected": [],
        }
    store = dcolbm.open_store(tmp_path / "store")
    assert len(store.samples) == 11 and list(store.metadata["site"][:2]) == ["gut", "skin"]
    assert store.ranks["phylum"][0] == "Firmicutes" and (store.tips >= 0).sum() == 3


def stalled(client, count):
    start = f"PUT /batches/slow.csv HTTP/1.1\r\nHost: localhost\r\nAuthorization: {client.headers['Authorization']}\r\nContent-Length: 999\r\n\r\nid,"
    connections = [
        socket.create_connection(("127.0.0.1", client.base_url.port), 60) for _ in range(count)
    ]
    for connection in connections:
        connection.sendall(start.encode())
    return connections


def test_stalled_uploads_shut_nobody_out_and_hold_up_no_shutdown(tmp_path):
    table = batch(tmp_path / "table.csv", 1).read_bytes()
    with server(tmp_path, serve="stall_seconds = 3600") as client:
        connections = stalled(client, 8)
        until(lambda: len(list(tmp_path.glob("results/.work/.dcolbm-uploads/*"))) == 8)
        client.put("/batches/week1.csv", content=table).raise_for_status()
        update(client)
        assert len(client.post("/assign", content=table).json()["samples"]) == 12
        client.process.terminate()
        assert client.process.wait(60) == 143 and b" 408 " in connections[0].recv(100)
    with server(tmp_path, serve="stall_seconds = 0.5") as client:
        connections += stalled(client, 1)
        assert b" 408 " in connections[-1].recv(100)
    assert not list(tmp_path.glob("inbox/*.csv")) + list(
        tmp_path.glob("results/.work/.dcolbm-uploads/*")
    )
    for connection in connections:
        connection.close()


def test_a_config_whose_link_moves_is_still_found(tmp_path):
    from dcolbm.service.config import read_config

    (tmp_path / "v1.toml").write_text(CONFIG)
    (link := tmp_path / "project.toml").symlink_to("v1.toml")
    assert read_config(link).path == link


def test_an_update_that_overruns_is_ended(tmp_path):
    batch(tmp_path / "inbox/week1.csv", 1)
    with server(tmp_path, serve="update_hours = 0.00001") as client:
        (tmp_path / "results/.work/updates/00000009.json").write_text("{")
        client.post("/updates")
        until(lambda: client.get("/updates/1").json()["state"] == "failed")
        assert "update_hours" in client.get("/updates/1").json()["log"][-1]


@pytest.mark.parametrize("schedule", ["0 3 31 4 *", "0 3 30 2 *", "nightly"])
def test_a_schedule_that_never_comes_is_refused(cli, tmp_path, schedule):
    (tmp_path / "project.toml").write_text(f'{CONFIG}[serve]\nschedule = "{schedule}"')
    assert "names no day that exists" in cli("serve", "project.toml", status=1).output


def test_a_schedule_keeps_the_local_hour_across_summer_time(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Europe/Paris")
        tzlocal.reload_localzone()
        due = [
            next_due("0 4 * * *", datetime(2027, *day, 12, tzinfo=UTC))
            for day in ((3, 26), (3, 27), (10, 30))
        ]
        repeated = next_due("30 2 * * *", datetime(2027, 10, 31, 0, 30, 1, tzinfo=UTC))
    tzlocal.reload_localzone()
    assert repeated == datetime(2027, 11, 1, 1, 30, tzinfo=UTC)
    assert [each.astimezone(UTC).hour for each in due] == [3, 2, 3]


def test_health_fails_once_updates_have_stopped(tmp_path):
    from fastapi.testclient import TestClient

    from dcolbm.service.config import read_config
    from dcolbm.service.server import create_app

    (tmp_path / "project.toml").write_text(CONFIG)
    with (client := TestClient(create_app(read_config(tmp_path / "project.toml")))):
        assert client.get("/health").status_code == 200
    assert client.get("/health").status_code == 503


def test_a_person_with_the_token_reads_the_front_page_in_a_browser(chromium, tmp_path, monkeypatch):
    monkeypatch.setattr("tests.test_server.CONFIG", CONFIG.replace("report = false", ""))
    with server(tmp_path) as client:
        assert "No run has been published" in client.get("/").text
        for number in (1, 2):
            table = batch(tmp_path / "table.csv", number, 30).read_bytes()
            client.put(f"/batches/week{number}.csv", content=table)
            client.put(f"/batches/<b>bad{number}.csv", content=b"id,a,b\n<i>x,1,2\n<i>x,1,2\n")
            update(client)
        client.put("/batches/<b>late.csv", content=table)
        token = client.headers["Authorization"].removeprefix("Bearer ")
        login = {"username": "anyone", "password": token}
        reader = Reader(chromium, str(client.base_url), width=380, http_credentials=login)
        text = reader.tab.inner_text("body")
        for words in (
            "Run 2: 60 samples",
            "Batches added: week2",
            "Earlier runs",
            "Update 2 is done",
        ):
            assert words in text
        assert all(typed in text for typed in ("<b>late.csv", "<b>bad1.csv", "'<i>x' is repeated"))
        reader.tab.get_by_text("Open its report").click()
        reader.figure("map").wait_for()
        reader.wait()
        assert len(reader.table("map")) == 60 and len(reader.drawing("map")) and not reader.messages
        assert reader.tab.evaluate("origin") == "null"

        client.post("/updates")
        until(lambda: "Update 3 is running" in client.get("/").text)
        del client.headers["Authorization"]
        assert client.get("/").headers["WWW-Authenticate"].startswith("Basic")
        assert client.get("/", auth=("anyone", "wrong")).status_code == 401
        assert client.post("/updates", auth=("anyone", token)).status_code == 401
        foreign = {"Sec-Fetch-Site": "cross-site"}
        assert client.get("/", auth=("anyone", token), headers=foreign).status_code == 403
