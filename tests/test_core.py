"""The core on its own: no store, no disk, and nothing left behind."""

import ast
import os
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_info
from zarr.storage import ObjectStore

import dcolbm
from bench.tables import problem_of, store_of
from dcolbm import tuning
from dcolbm.inference.em import single_block
from dcolbm.io.atomic import atomic
from dcolbm.model.laws import Hellinger, Poisson
from dcolbm.options import ComputeOptions
from dcolbm.parallel import cache
from dcolbm.parallel.choosing import computing
from dcolbm.parallel.process import one_blas_thread
from dcolbm.search.config import SearchConfig
from dcolbm.search.search import search
from dcolbm.store.groups import Group


@pytest.fixture
def full(counts):
    return np.delete(np.delete(counts, 7, 0), 4, 1)


@pytest.fixture
def no_disk(monkeypatch):
    def refuse(*_, **__):
        raise AssertionError("something went to the disk")

    def start():
        monkeypatch.setattr(tempfile, "mkdtemp", refuse)
        monkeypatch.setattr("dcolbm.store.groups.Group.write", refuse)

    return start


def test_a_resample_of_full_length_is_the_table_that_it_draws(full, tmp_path, no_disk):
    times = np.random.default_rng(0).multinomial(44, np.full(44, 1 / 44))
    problem = problem_of(store_of(full, tmp_path / "a").table, Poisson())
    drawn = problem_of(store_of(np.repeat(full, times, axis=1), tmp_path / "b").table, Poisson())
    no_disk()
    resample, taxa = problem.resampled(times)
    assert resample.shape == problem.shape and len(taxa) == 59
    found, expected = (search(each, SearchConfig()).solution.fit for each in (resample, drawn))
    assert found.blocks == (3, 3) and found.bicl == pytest.approx(expected.bicl, rel=1e-6)
    assert single_block(resample).bicl != pytest.approx(single_block(problem).bicl, rel=1e-3)


def test_a_small_file_and_any_object_stay_off_the_disk(table_file, counts, no_disk, monkeypatch):
    no_disk()
    assert dcolbm.fit(table_file).predict(table_file)["block"].nunique() == 3
    monkeypatch.setattr(tuning, "IN_MEMORY_NONZERO", 100)
    assert dcolbm.fit(counts, hold_out=0.1).sums.shape == (3, 3)
    with pytest.raises(AssertionError, match="went to the disk"):
        dcolbm.fit(table_file)


def test_a_fit_leaves_the_process_as_it_was(table_file, monkeypatch):
    def state():
        threads = {each["filepath"]: each["num_threads"] for each in threadpool_info()}
        return dict(os.environ), repr(dask.config.config), threads, np.random.get_state()[1].sum()

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    dcolbm.fit(table_file, restarts=1)  # which loads the libraries
    before = state()
    dcolbm.fit(table_file, restarts=2, workers=1)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda seed: dcolbm.fit(table_file, seed=seed, restarts=1), range(3)))
    for now, then in zip(state(), before, strict=True):
        assert now == then


def test_blas_has_one_thread_until_the_last_of_two_fits_ends():
    def limits():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    first, second, before = one_blas_thread(), one_blas_thread(), limits()
    if before == {1}:
        pytest.skip("BLAS has one thread anyway")
    with ThreadPoolExecutor(1) as other:
        other.submit(first.__enter__).result()
        with second:
            other.submit(first.__exit__, None, None, None).result()
            assert limits() == {1}
        assert limits() == before


def cached_bytes():
    return cache.chunks.nbytes


def test_one_fit_s_end_spares_the_cache_of_another(tmp_path, small_shards):
    dcolbm.simulate(tmp_path / "s.zarr", taxa=200, samples=500, richness=40)
    table = dcolbm.open_store(tmp_path / "s.zarr").table
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **local) as cluster, Client(cluster) as client:
        with computing(ComputeOptions(scheduler=client), table.step_cost) as executor:
            single_block(problem_of(table, Hellinger(), executor=executor), executor)
            (held,) = client.run(cached_bytes).values()
            dcolbm.fit(tmp_path / "s.zarr", scheduler=client, restarts=1, max_blocks=2)
            assert list(client.run(cached_bytes).values()) == [held] and held > 0
        assert list(client.run(cached_bytes).values()) == [0]


def test_a_masked_cell_is_a_missing_one(counts):
    mask = np.random.default_rng(0).random(counts.shape) < 0.1
    masked = dcolbm.fit(np.ma.array(np.where(mask, 999, counts), mask=mask), restarts=1)
    gaps = dcolbm.fit(pd.DataFrame(np.where(mask, np.nan, counts)), restarts=1)
    assert masked.summary["n_missing"] == mask.sum()
    assert masked.summary["bicl"] == gaps.summary["bicl"]


@pytest.mark.parametrize("make", [Path.touch, lambda path: (path / "part").mkdir(parents=True)])
def test_what_is_written_appears_whole_or_not_at_all(tmp_path, make):
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "target") as staged:
        make(staged)
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
    with pytest.raises(FileExistsError), atomic(tmp_path / "target", replace=False) as staged:
        make(staged)
        make(tmp_path / "target")  # by a rival
    assert [path.name for path in tmp_path.iterdir()] == ["target"]


def test_every_tuning_constant_has_a_reason_and_a_use():
    source = Path(tuning.__file__).read_text()
    files = Path(dcolbm.__file__).parent.rglob("*")
    code = "".join(path.read_text() for path in files if path.suffix in (".py", ".html"))
    lines = [source.splitlines()[node.lineno - 1] for node in ast.parse(source).body[1:]]
    assert [line for line in lines if "  # " not in line] == []
    assert sorted(line.split()[0] for line in lines) == sorted(
        set(re.findall(r"tuning\.([A-Z_]+)", code))
    )


def test_no_parent_group_is_put_twice(tmp_path, monkeypatch):
    """A server may refuse the second put by dropping the connection."""
    keys, put = [], ObjectStore.set_if_not_exists
    monkeypatch.setattr(
        ObjectStore,
        "set_if_not_exists",
        lambda store, key, value: keys.append(key) or put(store, key, value),
    )
    for name in "ab":
        Group.write(str(tmp_path), f"batches/{name}", {"x": np.arange(3), "y": np.arange(3)})
    assert sorted(keys) == ["batches/zarr.json", "zarr.json"]
