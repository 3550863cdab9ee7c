"""Against a real S3 server on loopback, behind a proxy that can fail."""

import http.client
import json
import os
import shutil
import subprocess
import threading
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import dcolbm
from bench.crashes import batch, counts_of
from dcolbm import InputError
from dcolbm.service.inbox import Inbox
from dcolbm.service.runs import open_runs
from dcolbm.store.backend import backend
from tests.helpers import free_port, one_line

PLACES = "".join(f'{name} = "s3://lab/{name}"\n' for name in ("store", "inbox", "results"))
CONFIG = PLACES + 'work = "work"\n[fit]\nrestarts = 1\nreport = false\n'


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    """A client of a real S3 server on loopback, which has the bucket `lab`."""
    if not shutil.which("minio"):
        pytest.skip("minio is not on the PATH; conda-forge has it as minio-server")
    import boto3

    backend.cache_clear()
    address = f"127.0.0.1:{free_port()}"
    settings = {
        "AWS_ENDPOINT_URL": f"http://{address}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    own = {
        "MINIO_ROOT_USER": "dummy",
        "MINIO_ROOT_PASSWORD": "dummy-secret",
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }
    line = ["minio", "server", "--quiet", "--address", address, tmp_path / "minio"]
    with subprocess.Popen(line, env=os.environ | own) as server:
        try:
            client = boto3.client("s3", endpoint_url=settings["AWS_ENDPOINT_URL"])
            for _ in range(60):
                try:
                    client.create_bucket(Bucket="lab")
                    break
                except Exception:
                    time.sleep(0.5)
            yield client
        finally:
            server.kill()
            backend.cache_clear()


@pytest.fixture
def serving():
    servers = []

    def start(handler):
        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=servers[-1].serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def proxy(bucket, serving, monkeypatch):
    """Every request lands. `answer` may then send another status, or with 0 hang up."""
    server = os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")

    class Proxy(BaseHTTPRequestHandler):
        answer = staticmethod(lambda method, path, size: None)

        def forward(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            connection = http.client.HTTPConnection(server)
            connection.request(self.command, self.path, body, dict(self.headers))
            response = connection.getresponse()
            content = response.read()
            connection.close()
            status = self.answer(self.command, self.path, max(len(body), len(content)))
            if status is not None:
                return status and self.send_error(status)
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            self.send_header("Connection", "close")
            self.end_headers()
            return self.wfile.write(content)

        do_GET = do_PUT = do_HEAD = do_POST = do_DELETE = forward

        def log_message(self, *_):
            pass

    monkeypatch.setenv("AWS_ENDPOINT_URL", serving(Proxy))
    return Proxy


def keys(bucket, prefix):
    return {
        each["Key"]
        for each in bucket.list_objects_v2(Bucket="lab", Prefix=prefix).get("Contents", ())
    }


def test_store_inbox_and_results_in_a_bucket(bucket, command, tmp_path):
    (tmp_path / "project.toml").write_text(
        PLACES + 'work = "work"\n[fit]\nrestarts = 1\n[cluster]\nworkers = 1\n'
    )
    bucket.put_object(Bucket="lab", Key="inbox/bad.csv", Body=b"nonsense")
    for week in (1, 2):
        bucket.upload_file(batch(tmp_path / "table.csv", week, 30), "lab", f"inbox/week{week}.csv")
        assert dcolbm.update(tmp_path / "project.toml").run == week
    runs = open_runs("s3://lab/results")
    assert len(runs.model(2).samples) == 60 and runs.summary(2)["changes"]["batches_added"] == [
        "week2"
    ]
    assert json.load(bucket.get_object(Bucket="lab", Key="results/latest.json")["Body"])[
        "folder"
    ].startswith("runs/000002")
    assert keys(bucket, "inbox") == {
        f"inbox/{name}"
        for name in (
            "ingested/week1.csv",
            "ingested/week2.csv",
            "rejected/bad.csv",
            "rejected/bad.csv.reason.txt",
        )
    }

    writers = [
        command("ingest", "s3://lab/store", batch(tmp_path / f"week{k}.csv", k)) for k in (3, 4, 5)
    ]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert dcolbm.verify("s3://lab/store") and len(dcolbm.open_store("s3://lab/store").batches) == 5
    error = command("info", "s3://absent/store").communicate()[1]
    assert error.startswith("Error") and "Traceback" not in error


@pytest.mark.parametrize("status", [500, 0])
def test_a_commit_that_landed_but_was_answered_with_an_error(proxy, tmp_path, status):
    failed = set()

    def answer(method, path, _):
        if method == "PUT" and path.endswith(("1.json", "2.json")) and path not in failed:
            failed.add(path)
            return status
        return None

    proxy.answer = staticmethod(answer)
    for k in (1, 2):
        dcolbm.ingest("s3://lab/store", counts_of(k).add_prefix(f"run{k}_"))
    assert dcolbm.verify("s3://lab/store") and dcolbm.info("s3://lab/store")["n_samples"] == 24
    (tmp_path / "project.toml").write_text(CONFIG)
    done = dcolbm.update(tmp_path / "project.toml")
    assert (done.run, done.published) == (1, True)
    assert {path.split("/")[-2] for path in failed} == {"manifests", "receipts", "runs"}


def test_a_commit_that_stays_in_doubt_deletes_nothing(proxy):
    landed = []

    def answer(method, path, _):
        if method == "PUT" and "/manifests/" in path:
            landed.append(path)
        return 403 if landed and "/manifests/" in path else None

    proxy.answer = staticmethod(answer)
    with pytest.raises(Exception, match="403"):
        dcolbm.ingest("s3://lab/store", counts_of(1).add_prefix("s"))
    proxy.answer = staticmethod(lambda *_: None)
    assert dcolbm.verify("s3://lab/store")
    assert len(dcolbm.ingest("s3://lab/store", counts_of(1).add_prefix("s")).samples) == 12


def test_a_file_may_take_longer_than_a_request(proxy, tmp_path, monkeypatch):
    monkeypatch.setattr("dcolbm.tuning.REQUEST_SECONDS", 2)
    proxy.answer = staticmethod(lambda _, path, size: time.sleep(min(size, 30e6) / 10e6))
    (tmp_path / "large").write_bytes(content := np.random.default_rng(0).bytes(26_000_000))
    inbox = Inbox("s3://lab/inbox", 0)
    assert inbox.deliver(tmp_path / "large", "large.biom") == "large.biom"
    with inbox.fetched(*inbox.complete(), tmp_path) as path:
        assert path.read_bytes() == content


def test_folder_markers_odd_names_and_tidying_in_a_bucket(bucket, tmp_path):
    (config := tmp_path / "project.toml").write_text(CONFIG)
    for key in (
        "inbox/",
        "inbox/ingested/",
        "inbox/metadata/",
        "inbox/a folder/",
        "store/",
        "results/runs/",
    ):
        bucket.put_object(Bucket="lab", Key=key)
    names = ["run #1 (50%) é.csv", "x" * 245 + ".csv"]
    for k, name in enumerate(names, 1):
        bucket.upload_file(batch(tmp_path / "table.csv", k), "lab", f"inbox/{name}")
        done = dcolbm.update(config)
        assert (done.ingested, done.rejected, done.run) == ([name], {}, k)
    bucket.put_object(Bucket="lab", Key="results/runs/000002-0123abcd/samples.tsv", Body=b"killed")
    dcolbm.withdraw("s3://lab/store", "run #1 (50%) é")
    before = keys(bucket, "store/batches")
    assert dcolbm.tidy(config, keep_runs=1) > 0
    assert keys(bucket, "store/batches") < before and dcolbm.verify("s3://lab/store")
    assert len({key.split("/")[2] for key in keys(bucket, "results/runs/0")}) == 2
    assert dcolbm.update(config).run == 3


def test_an_aws_profile(bucket, command, tmp_path):
    (tmp_path / "credentials").write_text(
        "[lab]\naws_access_key_id = dummy\naws_secret_access_key = dummy-secret\n"
    )
    (tmp_path / "config").write_text(
        f"[profile lab]\nregion = us-east-1\nendpoint_url = {os.environ['AWS_ENDPOINT_URL']}\n"
    )
    # Should the profile be ignored, these keys keep the client from asking an instance for any.
    settings = os.environ | {"AWS_SECRET_ACCESS_KEY": "wrong-secret", "AWS_PROFILE": "lab"}
    settings |= {"AWS_SHARED_CREDENTIALS_FILE": "credentials", "AWS_CONFIG_FILE": "config"}
    process = command("ingest", "s3://lab/store", batch(tmp_path / "a.csv", 1), env=settings)
    assert "12 samples" in process.communicate()[0]
    process = command("info", "s3://lab/store", env=settings | {"AWS_PROFILE": "absent"})
    assert "(absent) could not be found" in one_line(process.communicate()[1])


def test_a_table_at_a_url(bucket, serving, tmp_path):
    path = batch(tmp_path / "web/my table.csv", 1)
    bucket.upload_file(path, "lab", "tables/my table.csv")
    web = serving(partial(SimpleHTTPRequestHandler, directory=path.parent))
    for url in ("s3://lab/tables/my table.csv", f"{web}/my%20table.csv?key=1", path.as_uri()):
        assert dcolbm.info(url) == dcolbm.info(path)
    assert (
        list(dcolbm.ingest(tmp_path / "store", f"{web}/my%20table.csv").samples["batch"])[0]
        == "my table"
    )
    for url in ("s3://lab/tables/absent.csv", f"{web}/absent.csv", "s3://lab"):
        with pytest.raises(InputError, match="(neither a table nor|not) a dcolbm store"):
            dcolbm.info(url)
