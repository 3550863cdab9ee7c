import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from scipy.stats import nbinom

import dcolbm
from bench import tables
from bench.planted import overdispersed
from dcolbm.data.table import CountTable
from dcolbm.inference.em import Stop, em, from_memberships, taxon_e_step, taxon_features
from dcolbm.inference.problem import Problem
from dcolbm.inference.shape import refitted
from dcolbm.inference.sweep import fitted_memberships
from dcolbm.model.calibration import Calibration
from dcolbm.model.laws import NegativeBinomial
from dcolbm.parallel.executor import SERIAL
from tests import oracle

LAW = {"law": "negative-binomial", "orientation": "taxa-by-samples"}
DEVIANCE_ERROR = 0.021  # as the manual states it


def accuracy(found, planted):
    return tables.ari(found, pd.Series(planted).rename(str))


@pytest.fixture(scope="module")
def fitted():
    counts, taxa, samples = overdispersed((300, 120), (5, 4), 2, seed=1)
    return counts, taxa, samples, dcolbm.fit(counts, **LAW)


@pytest.mark.parametrize("seed", range(12))
def test_the_likelihood_and_both_e_steps_agree_with_the_oracle(seed):
    rng = np.random.default_rng(seed)
    k, margins = 10 ** rng.uniform(-1, 1.5), seed % 4 > 0
    counts = overdispersed((25, 18), (3, 2), k, seed)[0].astype(float)
    counts[0] += 1
    counts[:, 0] += 1
    seen = rng.random(counts.shape) > 0.1 * (seed % 2)
    seen[0] = seen[:, 0] = True
    table = CountTable.of(np.where(seen, counts, np.nan).T)
    problem = Problem.of(table, Calibration.unweighted(NegativeBinomial(margins, shape=k), 0, 25))
    tau, eta = rng.dirichlet(np.full(3, 0.5), 25), rng.dirichlet(np.full(2, 0.5), 18)
    fit = from_memberships(problem, tau, eta)

    exposure = problem.effects.margins.by_study().toarray() * problem.sample_margins
    density = oracle.negative_binomial(counts, exposure, fit.alpha, k) * seen[..., None, None]
    exact = np.einsum("ijqr,iq,jr->", density, tau, eta)
    saturated = nbinom.logpmf(counts, k, k / (k + counts))[seen].sum()
    assert abs(fit.log_likelihood - exact) <= (DEVIANCE_ERROR if margins else 1e-5) * (
        saturated - exact
    )

    def loss(log_alpha):
        cells = oracle.negative_binomial(counts, exposure, np.exp([[log_alpha]]), k)[..., 0, 0]
        return -tau[:, 0] @ (cells * seen) @ eta[:, 0]

    assert np.log(fit.alpha[0, 0]) == pytest.approx(
        minimize_scalar(loss, bounds=(-9, 12)).x, abs=0.01
    )
    of_samples = softmax(np.log(eta.mean(axis=0)) + np.einsum("ijqr,iq->jr", density, tau), axis=1)
    of_taxa = softmax(np.log(tau.mean(axis=0)) + np.einsum("ijqr,jr->iq", density, eta), axis=1)
    features = taxon_features(problem, fit.effects, fit.samples)
    assert fitted_memberships(problem, fit).toarray() == pytest.approx(of_samples, abs=0.02)
    assert taxon_e_step(problem, fit, fit.samples, features)[1] == pytest.approx(of_taxa, abs=0.02)


def test_planted_blocks_and_shape_are_recovered(fitted):
    _, taxa, samples, model = fitted
    assert model.alpha.shape == (5, 4) and model.summary["shape"] == pytest.approx(2, rel=0.08)
    assert min(accuracy(model.taxa, taxa), accuracy(model.samples, samples)) > 0.95


@pytest.mark.parametrize("k", [0.1, 0.7, 20])
def test_its_own_noise_is_one_block(k):
    model = dcolbm.fit(overdispersed((150, 400), (1, 1), k, seed=2)[0], resamples=0, **LAW)
    assert model.alpha.shape == (1, 1) and model.law.shape == pytest.approx(k, rel=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_margins_fitted_to_false_blocks_do_not_keep_them(seed):
    noise = overdispersed((10, 1000), (1, 1), 0.3, seed)[0]
    assert dcolbm.fit(noise, resamples=0, **LAW).alpha.shape == (1, 1)


@pytest.mark.parametrize("seed", range(3))
def test_margins_gain_at_every_step_on_a_sparse_table_with_soft_blocks(seed):
    counts = overdispersed((600, 80), (3, 3), 0.02, seed)[0]
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    law, rng = (
        Calibration.unweighted(NegativeBinomial(), 0, len(counts)),
        np.random.default_rng(seed),
    )
    problem = Problem.of(CountTable.of(counts.T.astype(float)), law)
    fit = from_memberships(problem, *(rng.dirichlet(np.ones(4), n) for n in counts.shape))
    bounds = []
    for _ in range(8):
        problem, fit = refitted(problem, em(problem, fit, Stop(0, 0, 3)), SERIAL)
        bounds.append(fit.elbo)
    assert (np.diff(bounds) > 0).all()
    assert problem.law.shape == pytest.approx(0.02, rel=0.5)


def test_a_stored_model_cuts_to_the_best_means_and_assigns(fitted, tmp_path):
    counts, _, _, model = fitted
    model.save(tmp_path / "out")
    assert "negative binomial" in (tmp_path / "out/report.html").read_text()
    loaded = dcolbm.load(tmp_path / "out")
    placed = loaded.predict(counts, orientation="taxa-by-samples")
    assert placed["block"].equals(model.samples["block"]) and placed["fits"].mean() > 0.95

    cut, k = loaded.cut(1, 1), model.law.shape
    cells = counts[np.ix_(model.taxon_axis.rows, model.sample_axis.rows)]
    exposure = model.scales.margins.toarray() * model.scales.sample_margins
    best = minimize_scalar(
        lambda a: -nbinom.logpmf(cells, k, k / (k + exposure * a)).sum(), bounds=(0.1, 10)
    )
    assert cut.alpha[0, 0] == pytest.approx(best.x, rel=0.01)
    assert cut.record.log_likelihood == pytest.approx(-best.fun, rel=0.005)
    assert loaded.merges.query("axis == 'taxa'")["loss"].sum() == pytest.approx(
        model.record.log_likelihood - loaded.cut(taxon_blocks=1).record.log_likelihood
    )


def test_held_out_cells_are_predicted_better_than_with_no_blocks():
    counts = overdispersed((120, 60), (3, 3), 2, seed=3)[0]
    scores = dcolbm.fit(counts, hold_out=0.1, resamples=0, **LAW).summary["held_out"]
    assert scores["deviance"] < 0.9 * scores["null_deviance"]


def test_a_store_on_workers_gives_the_same_fit(tmp_path, small_shards):
    counts, _, samples = overdispersed((80, 400), (3, 3), 2, seed=4)
    store = tables.store_of(counts, tmp_path / "store.zarr")
    assert len(store.table.shards) > 3
    here, there = (
        dcolbm.fit(store, law="negative-binomial", resamples=2, workers=n) for n in (0, 2)
    )
    assert here.samples.equals(there.samples) and here.law == there.law
    assert tables.ari(here.samples, tables.numbered(samples, "s")) > 0.9
    noisy = dcolbm.fit(store, law="negative-binomial", resamples=0, method="stochastic")
    assert noisy.alpha.shape == here.alpha.shape == (3, 3)


def test_what_it_does_not_take_is_refused():
    counts = overdispersed((20, 12), (1, 1), 2, seed=5)[0]
    with pytest.raises(dcolbm.InputError, match="needs read counts"):
        dcolbm.fit(counts / counts.sum(axis=0), **LAW)
    with pytest.raises(dcolbm.InputError, match="--adjust-for needs"):
        dcolbm.fit(counts, adjust_for="batch", **LAW)
    with pytest.raises(dcolbm.InputError, match="for one table"):
        dcolbm.collection(counts, counts, **LAW)


def test_chaillou_is_ahead_of_cobiclust(data):
    model = dcolbm.fit(tables.CHAILLOU, law="negative-binomial", taxon_blocks=10, sample_blocks=8)
    assert tables.ari(model.samples, tables.labels(tables.CHAILLOU, "EnvType")) > 0.57
