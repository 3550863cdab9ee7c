import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster

import dcolbm
from dcolbm.engine.cluster import connect


@pytest.fixture
def sharded(tmp_path, small_shards):
    dcolbm.simulate(tmp_path / "store.zarr", taxa=200, samples=500, richness=40)
    return tmp_path / "store.zarr"


def assert_same(model, other):
    assert model.summary["elbo"] == other.summary["elbo"]
    pd.testing.assert_frame_equal(model.samples, other.samples, check_exact=True)
    pd.testing.assert_frame_equal(model.taxa, other.taxa, check_exact=True)


def test_a_seed_gives_the_same_result_wherever_it_runs(sharded, monkeypatch):
    options = {"seed": 3, "restarts": 2}
    alone = dcolbm.fit(sharded, workers=0, **options)
    assert "all samples" in set(alone.path["stage"])
    monkeypatch.setattr("dcolbm.api.compute._THREADS_FROM", 0)
    assert_same(dcolbm.fit(sharded, **options), alone)
    assert_same(dcolbm.fit(sharded, workers=1, **options), alone)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **local) as cluster, Client(cluster) as client:
        assert_same(dcolbm.fit(sharded, scheduler=client, **options), alone)
        assert_same(dcolbm.fit(sharded, scheduler=cluster.scheduler_address, **options), alone)


def test_a_local_cluster_listens_on_loopback_only():
    with connect(None, 1, None) as executor:
        assert executor.call(divmod, 7, 2) == (3, 1)
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [each for process in family for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
