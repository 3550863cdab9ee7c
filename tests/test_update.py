import numpy as np
import pandas as pd
import pytest

import dcolbm
from bench import crashes
from bench.crashes import CONFIG
from bench.histories import histories
from dcolbm import InputError
from dcolbm.service.runs import open_runs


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


@pytest.mark.parametrize("mode", ["keep", "replace", "sum", "error"])
def test_a_random_history_ends_as_the_model_says(tmp_path, mode):
    kills, steps = histories(tmp_path, 5, [mode], seed=list(mode.encode())[0])
    assert kills.total() == 5 and len(steps) > 5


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
            "import dcolbm.store.groups as g; import obstore; g.backend = lambda _: obstore.store.MemoryStore()",
            {},
        )
        with pytest.raises(InputError, match="can't read the store"):
            dcolbm.fit(dcolbm.ingest(table_file.with_name("store"), table_file), scheduler=client)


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
