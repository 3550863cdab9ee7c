import json
import os
import shutil
import socket
import subprocess
import time

import numpy as np
import pandas as pd
import pytest

import dcolbm
from bench import crashes
from bench.crashes import CONFIG, Project, batch
from dcolbm import InputError
from dcolbm.service.runs import open_runs


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.deliver()
    project.deliver()
    return project


def test_an_update_is_idempotent_and_sets_bad_files_aside(project, tmp_path):
    (tmp_path / "inbox/bad.csv").write_text("id,a\nx,-1\n")
    (tmp_path / "inbox/next.csv.part").write_text("id,")
    first, second = dcolbm.update(project.config), dcolbm.update(project.config)
    assert (first.ingested, first.run, first.published) == (["week1.csv", "week2.csv"], 1, True)
    assert (second.ingested, second.rejected, second.run, second.published) == ([], {}, 1, False)
    assert "negative" in (tmp_path / "inbox/rejected/bad.csv.reason.txt").read_text()
    assert (tmp_path / "inbox/next.csv.part").exists()


def test_a_file_being_written_waits(project, tmp_path):
    with (tmp_path / "inbox/week2.csv").open("a"):
        assert dcolbm.update(project.config).ingested == ["week1.csv"]
    assert dcolbm.update(project.config).ingested == ["week2.csv"]


def test_blocks_keep_their_numbers_and_a_retired_one_is_never_reused(project, tmp_path):
    def run(novel=None):
        if novel:
            means = np.where(np.arange(30) < 15, 1, 12)[:, None].repeat(30, 1)
            table = pd.DataFrame(np.random.default_rng(0).poisson(means))
            table.add_prefix("OTU", axis=0).add_prefix(novel).to_csv(
                tmp_path / f"inbox/{novel}.csv"
            )
        dcolbm.update(project.config)
        model = dcolbm.load(tmp_path / "results/latest")
        return model.samples["block"], model.summary

    project.deliver()
    old, _ = run()
    blocks, summary = run("soil")
    assert list(blocks) == [*old, *[4] * 30] and summary["init"] == "warm"
    assert (summary["changes"]["batches_added"], summary["changes"]["sample_blocks_born"]) == (
        ["soil"],
        [4],
    )
    dcolbm.withdraw(tmp_path / "store", "soil")
    blocks, summary = run()
    assert list(blocks) == list(old) and summary["changes"]["sample_blocks_gone"] == [4]
    assert list(run("sand")[0]) == [*old, *[5] * 30]
    assert list(dcolbm.load(tmp_path / "results/runs/000001").samples["block"]) == list(old)


def test_overlapping_updates_publish_one_run(project, tmp_path):
    processes = [project.start() for _ in range(3)]
    assert [process.join() or process.exitcode for process in processes] == [0, 0, 0]
    assert open_runs(str(tmp_path / "results")).numbers() == [1]


def test_kills_lose_nothing(tmp_path):
    assert sum(crashes.kills(tmp_path, 4)) == 4


def test_a_full_disk_loses_nothing():
    with crashes.small_disk() as disk:
        if disk is None:
            pytest.skip("this user can't mount a small file system")
        assert crashes.full_disks(disk, [8, 60, 300]) == 3


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CONFIG + "sample_block = 3", r"in \[fit\].*'sample_blocks'"),
        (CONFIG + "seed = 'one'", "must be a whole number"),
        (CONFIG + "workers = 2", r"belongs in \[cluster\]"),
        (CONFIG.replace('"inbox"', "7"), "inbox must be text"),
        ("store = 'a'", "needs a store, an inbox and results"),
        ("store = a", "not valid TOML"),
    ],
)
def test_a_faulty_config(tmp_path, text, words):
    (tmp_path / "project.toml").write_text(text)
    with pytest.raises(InputError, match=words):
        dcolbm.update(tmp_path / "project.toml")


def test_a_scheduler_with_tls(project, tmp_path):
    from distributed import LocalCluster, Security

    security = Security.temporary()
    settings = ["[cluster]", 'kind = "scheduler"']
    for name, content in (
        ("ca", security.tls_ca_file),
        ("cert", security.tls_client_cert),
        ("key", security.tls_client_key),
    ):
        (tmp_path / name).write_text(content)
        settings.append(f'tls_{name} = "{name}"')
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "n_workers": 1}
    with LocalCluster(security=security, protocol="tls://", **local) as cluster:
        project.config.write_text(
            CONFIG + "\n".join([*settings, f'address = "{cluster.scheduler_address}"'])
        )
        assert dcolbm.update(project.config).published


def test_an_unfit_worker_is_reported_before_the_fit(table_file, monkeypatch):
    from distributed import Client, LocalCluster

    with (
        LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0", n_workers=1) as cluster,
        Client(cluster) as client,
    ):
        with monkeypatch.context() as patch, pytest.raises(InputError, match="this is dcolbm 9.9"):
            patch.setattr("dcolbm.parallel.cluster.__version__", "9.9")
            dcolbm.fit(table_file, scheduler=client)
        client.run(
            exec,
            "import dcolbm.store.groups as g; g.backend = lambda _: g.obstore.store.MemoryStore()",
            {},
        )
        with pytest.raises(InputError, match="can't read the store"):
            dcolbm.fit(dcolbm.ingest(table_file.with_name("store"), table_file), scheduler=client)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    """A client of a real S3 server on loopback, which has the bucket `lab`."""
    if not shutil.which("minio"):
        pytest.skip("minio is not on the PATH; conda-forge has it as minio-server")
    import boto3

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


def test_store_inbox_and_results_in_a_bucket(bucket, command, tmp_path):
    places = "".join(f'{name} = "s3://lab/{name}"\n' for name in ("store", "inbox", "results"))
    (tmp_path / "project.toml").write_text(
        places + 'work = "work"\n[fit]\nrestarts = 1\n[cluster]\nworkers = 1\n'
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
    keys = {
        entry["Key"] for entry in bucket.list_objects_v2(Bucket="lab", Prefix="inbox")["Contents"]
    }
    assert keys == {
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


def test_mended_metadata_is_taken_up_without_a_new_table(project, tmp_path):
    project.config.write_text(CONFIG + '[ingest]\nmetadata = "sites.csv"')
    for run, site in enumerate(("gut", "skin"), 1):
        (tmp_path / "sites.csv").write_text(f"id,site\nweek1_0,{site}\n")
        assert dcolbm.update(project.config).run == run
        assert dcolbm.open_store(tmp_path / "store").metadata["site"][0] == site
    assert len(list(tmp_path.glob("store/annotations/metadata-*"))) == 2


def test_a_missing_batch_system_is_reported_at_once(project):
    project.config.write_text(
        CONFIG + '[cluster]\nkind = "pbs"\njobs = { scheduler_options = { host = "127.0.0.1" } }'
    )
    with (
        pytest.MonkeyPatch.context() as patch,
        pytest.raises(InputError, match="qsub is not on the PATH"),
    ):
        patch.setenv("PATH", "")
        dcolbm.update(project.config)
