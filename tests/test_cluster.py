import itertools
import os
import signal
import threading

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster

import dcolbm
from bench.tables import planted, problem_of
from dcolbm.inference.em import Stop, em, from_memberships
from dcolbm.inference.stochastic import Stochastic, draw_samples
from dcolbm.inference.sweep import sweep
from dcolbm.model.laws import Bernoulli
from dcolbm.options import ComputeOptions
from dcolbm.parallel.cluster import DaskExecutor, connect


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
    monkeypatch.setattr("dcolbm.tuning.THREADS_FROM_COST", 0)
    assert_same(dcolbm.fit(sharded, **options), alone)
    assert_same(dcolbm.fit(sharded, workers=1, **options), alone)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **local) as cluster, Client(cluster) as client:
        assert_same(dcolbm.fit(sharded, scheduler=client, **options), alone)
        assert_same(dcolbm.fit(sharded, scheduler=cluster.scheduler_address, **options), alone)


def test_a_local_cluster_listens_on_loopback_only():
    with connect(ComputeOptions(workers=1), None, print) as executor:
        assert list(executor.map(divmod, [(7, 2)])) == [(3, 1)]
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [each for process in family for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_a_killed_worker_and_a_late_one_change_nothing(sharded, monkeypatch):
    options = {"restarts": 1, "method": "stochastic"}
    alone, calls = dcolbm.fit(sharded, workers=0, **options), itertools.count()
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **local) as cluster, Client(cluster) as client:
        reduce, victim = DaskExecutor.reduce, min(client.run(os.getpid).values())

        def disturbed(executor, *arguments):
            call = next(calls)
            if call == 3:
                threading.Timer(0.01, os.kill, (victim, signal.SIGKILL)).start()
            if call == 8:
                cluster.scale(5)
                client.wait_for_workers(5)
            return reduce(executor, *arguments)

        monkeypatch.setattr(DaskExecutor, "reduce", disturbed)
        assert_same(dcolbm.fit(sharded, scheduler=client, **options), alone)
        assert next(calls) > 9 and victim not in client.run(os.getpid).values()


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_fit_resumes(command, tmp_path, blow):
    dcolbm.simulate(tmp_path / "table.tsv", samples=300)
    arguments = ("fit", "table.tsv", "-o", "out", "--restarts", 8)
    process = command(*arguments)
    next(line for line in process.stderr if "'spectral 2' ended" in line)
    process.send_signal(blow)
    assert process.wait() != 0 and not (tmp_path / "out").exists()
    assert "Resuming" in command(*arguments).communicate()[1]
    assert_same(dcolbm.load(tmp_path / "out"), dcolbm.fit(tmp_path / "table.tsv", restarts=8))
    assert not list(tmp_path.glob(".*"))


def test_streaming_gives_what_caching_does(sharded, monkeypatch):
    options = {"restarts": 1, "sample_blocks": 2, "taxon_blocks": 2}
    cached = dcolbm.fit(sharded, **options)
    monkeypatch.setattr("dcolbm.tuning.CACHE_SHARE", 2e-4)
    assert_same(dcolbm.fit(sharded, memory_limit="500MB", **options), cached)


def test_stochastic_steps_are_unbiased_in_a_store_ordered_by_study(
    tmp_path, small_shards, monkeypatch
):
    monkeypatch.setattr("dcolbm.tuning.STEP_NONZERO", (15_000, 15_000))
    monkeypatch.setattr("dcolbm.tuning.HEAVY_TAXA", 40)
    dcolbm.simulate(
        tmp_path / "s.zarr", taxa=200, samples=2500, richness=40, studies=5, study_effect=1
    )
    problem = problem_of(dcolbm.open_store(tmp_path / "s.zarr").table, Bernoulli())
    rng, weights = np.random.default_rng(0), np.zeros((problem.layout.n_features, 1), np.float32)
    draws = [draw_samples(problem, rng) for _ in range(150)]
    assert len(draws[0].chunks) < len(problem.chunks) / 2
    mean = np.mean([sweep(problem, weights, draw=draw).x for draw in draws], axis=0)
    np.testing.assert_allclose(mean, sweep(problem, weights).x, rtol=0.1, atol=10)
    chances = np.zeros(200)
    for _ in range(400):
        for rows, weight in Stochastic(np.arange(200)).draw_taxa(problem, rng):
            chances[rows] += weight / 400
    np.testing.assert_allclose(chances, 1, atol=0.25)

    fixed = {"taxon_blocks": 6, "sample_blocks": 5, "restarts": 1}
    exact, quick = (
        dcolbm.fit(tmp_path / "s.zarr", method=m, **fixed).summary for m in ("exact", "stochastic")
    )
    assert quick["bicl"] > exact["bicl"] - 0.01 * (exact["bicl"] - exact["null_bicl"])


def test_stochastic_steps_do_most_of_the_work_of_em(tmp_path, small_shards, monkeypatch):
    monkeypatch.setattr("dcolbm.tuning.STEP_NONZERO", (15_000, 15_000))
    truth = dcolbm.simulate(tmp_path / "s.zarr", taxa=200, samples=2500, richness=40)
    problem = problem_of(dcolbm.open_store(tmp_path / "s.zarr").table, Bernoulli())
    blurred = (
        0.1 * dummies + 0.9 / dummies.shape[1]
        for dummies in (
            pd.get_dummies(planted(truth, axis)).to_numpy() for axis in ("taxa", "samples")
        )
    )
    start = from_memberships(problem, *blurred)

    def bound(fit, sweeps):
        return em(problem, fit, Stop(start.elbo, 1e-6, sweeps)).elbo

    warm = Stochastic(np.arange(200)).warm_up(problem, start, np.random.default_rng(0))
    best = bound(start, 200)
    assert best - bound(warm, 1) < 0.05 * (best - bound(start, 1))
