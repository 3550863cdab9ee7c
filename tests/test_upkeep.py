"""Packing, tidying and verifying a store; and what is never deleted."""

import errno
import fcntl
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dcolbm
from bench.crashes import PROCESSES, counts_of
from dcolbm import InputError, tuning
from dcolbm.io import atomic, locks
from dcolbm.store import ingest, manifest
from dcolbm.store.opening import in_use
from tests.helpers import contents, frame_of


def weekly(week):
    return counts_of(week).add_prefix(f"week{week}_")


def grown(store, weeks):
    for week in range(weeks):
        weekly(week).to_csv(store.with_name(f"week{week}.csv"))
        dcolbm.ingest(store, store.with_name(f"week{week}.csv"))
    return store


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def shards(store):
    return set(store.glob("batches/*/shards"))


@given(st.integers(0, 2**32))
def test_packing_and_tidying_change_nothing_that_a_store_shows(tmp_path, monkeypatch, seed):
    from dcolbm.data.annotations import Annotations
    from dcolbm.data.dataset import held_dataset
    from dcolbm.io.table import Cells, Table

    monkeypatch.setattr(tuning, "SHARD_NONZERO", 200)
    monkeypatch.setattr(tuning, "SEGMENTS_BEFORE_MERGING", 1)
    rng, store, tables = np.random.default_rng(seed), tempfile.mkdtemp(dir=tmp_path), {}

    def table(name):
        taxa, n_samples = rng.permutation(12)[: rng.integers(1, 9)], rng.choice([1, 2, 3, 30])
        values = rng.choice([0, 0, 1, 7, rng.choice([3, 3, 0.5, np.nan])], (len(taxa), n_samples))
        (cells := Cells()).add_dense(values)
        lineages = [f"k__{rng.integers(2)}" * rng.integers(2) for _ in taxa]
        sheet = pd.DataFrame(name, range(n_samples), rng.permutation(["a", "b"])[: rng.integers(3)])
        return Table(
            [f"t{k}" for k in taxa], [f"s{k}" for k in range(n_samples)], cells, lineages, sheet
        )

    for step in range(5):
        new = {name: table(name) for name in (f"{step}-{k}" for k in range(rng.integers(1, 4)))}
        ingest.add_tables(store, new.items())
        tables |= new
        if len(tables) > 1 and rng.random() < 0.5:
            dcolbm.withdraw(store, name := rng.choice(list(tables)))
            del tables[name]
        if rng.random() < 0.3:
            dcolbm.tidy(store)
    stored, held = dcolbm.open_store(store), held_dataset(tables.items(), Annotations())
    for name in ("taxa", "samples", "lineages", "n_missing"):
        np.testing.assert_array_equal(getattr(stored, name), getattr(held, name))
    pd.testing.assert_frame_equal(stored.metadata, held.metadata)
    np.testing.assert_array_equal(stored.table.matrix().toarray(), held.table.matrix().toarray())


def test_many_batches_and_sheets_are_read_from_few_groups(tmp_path):
    for week in range(60):
        sheet = pd.DataFrame({"week": week}, weekly(week).columns)
        store = dcolbm.ingest(tmp_path / "store", weekly(week), metadata=sheet)
    assert len(store.manifest.segments) <= 4 and len(store.table.shards) <= 4
    assert len(store.manifest.annotations) == 1 and store.metadata["week"].nunique() == 60
    assert max(path.stat().st_size for path in tmp_path.glob("store/manifests/*")) < 3000


def test_tidy_frees_a_withdrawn_batch_and_nothing_that_is_not_ours(tmp_path):
    store = grown(tmp_path / "store", 7)
    for mine in ("batches/notes/a.txt", "README.txt", "manifests/.mine"):
        (store / mine).parent.mkdir(exist_ok=True)
        (store / mine).write_text("mine")
    dcolbm.withdraw(store, "week1")
    before = frame_of(store)
    assert dcolbm.tidy(store) > 0 and dcolbm.tidy(store) == 0
    pd.testing.assert_frame_equal(frame_of(store), before)
    opened = dcolbm.open_store(store)
    assert len(shards(store)) == len(opened.table.shards) and len(opened.catalog.samples) == 72
    assert list(contents(store).values()).count(b"mine") == 3 and dcolbm.verify(store)


def test_tidy_is_safe_beside_a_fit(tmp_path, small_shards, monkeypatch):
    from dcolbm.pipeline import fit

    monkeypatch.setattr(tuning, "IN_MEMORY_NONZERO", 100)
    store, prepare = grown(tmp_path / "store", 3), fit.prepare

    def disturbed(*arguments):
        dcolbm.withdraw(store, "week1")
        assert dcolbm.tidy(store) == 0
        return prepare(*arguments)

    monkeypatch.setattr(fit, "prepare", disturbed)
    assert len(dcolbm.fit(store, restarts=1).samples) == 36
    assert dcolbm.tidy(store) > 0


def _killed_before_its_commit(store):
    manifest.commit = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    dcolbm.ingest(store, weekly(9))


def test_tidy_frees_what_a_killed_ingest_left(tmp_path):
    before = shards(store := grown(tmp_path / "store", 2))
    (process := PROCESSES.Process(target=_killed_before_its_commit, args=(store,))).start()
    process.join()
    assert shards(store) > before and dcolbm.tidy(store) > 0 and shards(store) == before


@pytest.mark.parametrize("seems_dead", [False, True])
def test_tidy_beside_an_ingest(tmp_path, monkeypatch, seems_dead):
    store, commit = grown(tmp_path / "store", 2), manifest.commit

    def late(*arguments):
        monkeypatch.setattr(manifest, "commit", commit)
        for lease in store.glob(".leases/*") if seems_dead else ():
            os.utime(lease, (0, 0))
        assert (dcolbm.tidy(store) > 0) == seems_dead
        return commit(*arguments)

    monkeypatch.setattr(manifest, "commit", late)
    if seems_dead:
        with pytest.raises(InputError, match="tidied while this writer seemed dead"):
            dcolbm.ingest(store, weekly(9))
    assert len(dcolbm.ingest(store, weekly(9)).samples) == 36 and dcolbm.verify(store)


def test_what_was_dropped_a_week_ago_goes_by_itself_unless_it_is_in_use(tmp_path):
    store = grown(tmp_path / "store", 2)
    with in_use(store):
        dcolbm.withdraw(store, "week0")
        for path in store.glob("manifests/*"):
            os.utime(path, (time.time() - 8 * 86_400,) * 2)
        dcolbm.ingest(store, weekly(2))
        assert len(shards(store)) == 3
    dcolbm.ingest(store, weekly(3))
    assert len(shards(store)) == 3 and dcolbm.verify(store)


def test_tidy_deletes_old_runs_only_if_told_to(project, cli, tmp_path):
    for _ in range(4):
        project.deliver()
        dcolbm.update(project.config)
    (tmp_path / "results/runs/000002/figure.pdf").write_text("mine")
    atomic.staging_path(tmp_path / "results/runs/000005").mkdir()
    cli("tidy", project.config)
    assert len(list(tmp_path.glob("results/runs/*"))) == 4
    assert "at least 1" in cli("tidy", project.config, "--keep-runs", 0, status=1).output
    cli("tidy", project.config, "--keep-runs", 2)
    assert names_in(tmp_path / "results/runs") == ["000002-kept", "000003", "000004"]
    assert names_in(tmp_path / "results/runs/000002-kept") == ["figure.pdf"]
    assert not dcolbm.update(project.config).published


@pytest.mark.parametrize("lost", ["manifests/0000000003.json", "manifests/*"])
def test_a_lost_manifest_is_missed_and_can_be_put_back(cli, tmp_path, lost):
    store = grown(tmp_path / "store", 3)
    for path in store.glob(lost):
        path.unlink()
    for command in (["verify"], ["info"], ["tidy"], ["ingest", "week0.csv"]):
        assert (
            "Copy receipts/0000000003.json" in cli(command[0], store, *command[1:], status=1).output
        )
    for path in store.glob("receipts/*"):
        (store / "manifests" / path.name).write_bytes(path.read_bytes())
    assert dcolbm.verify(store) and dcolbm.info(store)["n_samples"] == 36


def test_a_damaged_batch_can_be_withdrawn(cli, tmp_path):
    store = grown(tmp_path / "store", 3)
    (next(iter(shards(store))) / "0/data/c/0").unlink()
    name = cli("verify", store, status=1).output.rpartition("(batch '")[2][:5]
    dcolbm.withdraw(store, name)
    assert dcolbm.verify(store) and dcolbm.info(store)["n_samples"] == 24


@pytest.fixture
def result(table_file, tmp_path):
    (tmp_path / "tree.nwk").write_text("(" + ",".join(f"OTU{k}" for k in range(60)) + ");")
    model = dcolbm.fit(table_file, tmp_path / "out", restarts=1, report=False)
    (tmp_path / "out/plots").mkdir()
    for name in ("tree.nwk", "earlier-tree.nwk", "plots/a.pdf"):
        (tmp_path / "out" / name).write_text(f"my {name}")
    return model


def mine(folder):
    return sorted(text for text in contents(folder).values() if text.startswith(b"my "))


def test_assign_never_replaces_a_model(result, cli, table_file):
    assert (
        "holds a model"
        in cli("assign", "out", table_file, "-o", "out", "--overwrite", status=1).output
    )
    assert len(dcolbm.load("out").samples) == 45
    for _ in range(2):
        cli("assign", "out", table_file, "-o", "placed", "--overwrite")


def test_overwriting_keeps_every_file_of_the_user_s(result, table_file, tmp_path):
    before = mine(tmp_path / "out")
    dcolbm.fit(
        table_file,
        tmp_path / "out",
        overwrite=True,
        tree=tmp_path / "tree.nwk",
        restarts=1,
        report=False,
    )
    assert mine(tmp_path / "out") == before and "OTU1" in (tmp_path / "out/tree.nwk").read_text()
    assert (tmp_path / "out/earlier-tree.nwk").read_text() == "my earlier-tree.nwk"


def _killed_at_the_swap(out, in_one_step):
    def fatal(first, second, swap=atomic._exchanged if in_one_step else os.rename):
        swap(first, second)
        os.kill(os.getpid(), signal.SIGKILL)

    atomic._exchanged, Path.rename = fatal if in_one_step else lambda *_: False, fatal
    dcolbm.load(out).save(out, overwrite=True, report=False)


@pytest.mark.parametrize("in_one_step", [True, False])
def test_a_kill_while_overwriting_strands_nothing(result, tmp_path, in_one_step):
    before = mine(out := tmp_path / "out")
    (process := PROCESSES.Process(target=_killed_at_the_swap, args=(out, in_one_step))).start()
    process.join()
    assert process.exitcode == -signal.SIGKILL and out.exists() == in_one_step
    with pytest.raises(InputError, match="holds a result already"):
        result.save(out)
    assert mine(out) == before and len(dcolbm.load(out).samples) == 45


def test_a_commit_that_nfs_retried_is_no_rival_s(tmp_path, monkeypatch):
    link = os.link
    monkeypatch.setattr(os, "link", lambda *paths: link(*paths) or link(*paths))
    for week in (1, 2):
        store = dcolbm.ingest(tmp_path / "store", weekly(week))
    assert len(store.samples) == 24 and dcolbm.verify(store.location)


def test_no_folder_is_opened_on_windows(tmp_path, monkeypatch):
    opened, open_ = [], os.open
    (tmp_path / "file").touch()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        patch.setattr(os, "open", lambda *given: opened.append(given) or open_(*given))
        atomic.make_durable(tmp_path)
    assert opened == [(tmp_path / "file", os.O_RDWR)]


def _no_flock(*_):
    raise OSError(errno.ENOSYS, "no flock on this file system")


def _killed_on_another_host(path):
    import socket

    fcntl.flock, socket.gethostname, tuning.LOCK_LEASE_SECONDS = _no_flock, lambda: "node7", 1
    with locks.locked(path, wait=True):
        os.kill(os.getpid(), signal.SIGKILL)


def test_without_flock_a_lock_still_excludes_and_ends_with_its_holder(
    project, tmp_path, monkeypatch
):
    (work := tmp_path / "results/.work").mkdir(0o700, parents=True)
    (
        process := PROCESSES.Process(target=_killed_on_another_host, args=(work / "update.lock",))
    ).start()
    process.join()
    assert "node7" in (work / "update.lease").read_text()
    monkeypatch.setattr(fcntl, "flock", _no_flock)
    monkeypatch.setattr(tuning, "LOCK_LEASE_SECONDS", 1)
    project.check_finishes()
    with locks.locked(work / "update.lock", wait=False):
        assert locks.locked(work / "update.lock", wait=False) is None
