import itertools
import json
import tempfile
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import entr, softmax
from scipy.stats import binom

from bench.tables import dense, problem_of, store_of
from dcolbm.inference import kernels
from dcolbm.inference.em import (
    Stop,
    em,
    from_memberships,
    taxon_e_step,
    taxon_features,
    update_taxa,
)
from dcolbm.inference.features import Features
from dcolbm.inference.sweep import sample_memberships, sample_weights, sweep
from dcolbm.model.calibration import Calibration
from dcolbm.model.depth import Depths
from dcolbm.model.laws import Bernoulli, Hellinger, Poisson
from tests import oracle

LAWS = [Hellinger(), Bernoulli(), Poisson(), Poisson(margins=False)]
seeds = st.integers(0, 10_000)


def random_case(seed, law, folder, blocks=(3, 4)):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(
        rng.gamma(0.3, 2, (70, 1)) * rng.gamma(1, 1, (70, 200)) * rng.gamma(3, 1, 200)
    )
    counts[np.arange(200) % 70, np.arange(200)] += 1
    table = store_of(counts, tempfile.mkdtemp(dir=folder)).table
    problem = problem_of(table, law)
    tau, eta = (
        rng.dirichlet(np.full(k, 0.5), n) for k, n in zip(blocks, counts.shape, strict=True)
    )
    return counts, problem, tau, eta


@given(seeds, st.integers(1, 70), st.sampled_from([0.1, 3, 300]))
def test_kernel_agrees_with_scipy_whether_soft_or_settled(seed, n_blocks, sharpness):
    rng = np.random.default_rng(seed)
    features = sparse.random_array((50, 30), density=0.2, format="csr", rng=rng, dtype=np.float32)
    weights = (sharpness * rng.normal(size=(30, n_blocks))).astype(np.float32)
    expected = softmax(features.astype(float) @ weights.astype(float), axis=1)
    sums, entropy, memberships = kernels.e_step(Features.of(features), weights, keep=True)
    np.testing.assert_allclose(memberships, expected, atol=1e-4)
    np.testing.assert_allclose(sums, features.T @ expected, atol=1e-4)
    assert entropy == pytest.approx(entr(expected).sum(), abs=1e-3)


@pytest.mark.parametrize("law", LAWS, ids=repr)
def test_a_step_agrees_with_the_dense_oracle(law, tmp_path, small_shards):
    counts, problem, tau, eta = random_case(1, law, tmp_path)
    assert len(problem.chunks) > 1
    law = problem.law
    x = oracle.transformed(counts, law, problem.calibration.taxon_weights)
    exposure = oracle.exposures(x, law)

    fit = from_memberships(problem, tau, eta)
    np.testing.assert_allclose(fit.alpha, oracle.maximise(x, exposure, tau, eta)[0], rtol=1e-5)
    assert fit.elbo == pytest.approx(oracle.bound(x, exposure, tau, eta, law), rel=1e-6)

    tau, eta = oracle.step(x, exposure, tau, eta, law)
    weights = sample_weights(problem, fit)
    fit = update_taxa(problem, fit, sweep(problem, weights), 0, steps=1)
    np.testing.assert_allclose(sample_memberships(problem, weights).toarray(), eta, atol=1e-4)
    np.testing.assert_allclose(fit.tau, tau, atol=1e-4)
    assert fit.elbo == pytest.approx(oracle.bound(x, exposure, tau, eta, law), rel=1e-6)


@given(seeds, st.sampled_from(LAWS), st.tuples(st.integers(1, 6), st.integers(1, 6)))
def test_the_bound_never_falls(tmp_path, seed, law, blocks):
    _, problem, tau, eta = random_case(seed, law, tmp_path, blocks)
    start = from_memberships(problem, tau, eta)
    history = [start.elbo, *em(problem, start, Stop(start.elbo, 0, 25)).history]
    assert np.diff(history).min() > 1e-6 * start.elbo  # memberships are float32


@pytest.mark.parametrize("law", [Bernoulli(), Poisson(margins=False)], ids=repr)
def test_blockmodels_criteria_are_reproduced(data, tmp_path, law):
    peer = json.loads((data / "peer_fits.json").read_text())[f"blockmodels_fungus_{law.name}"]
    problem = problem_of(store_of(dense(data / peer["tables"][0]), tmp_path).table, law)
    tau, eta = np.array(peer["tau_row"][0]), np.array(peer["tau_col"][0])
    fit = from_memberships(problem, tau, eta)
    assert fit.elbo == pytest.approx(peer["elbo"], abs=1e-6)
    assert fit.icl == pytest.approx(peer["icl"], abs=1e-6)


@given(st.integers(1, 500), st.floats(0.002, 1))
def test_hellinger_is_near_the_expected_root_after_thinning(count, kept):
    table = sparse.csr_array([[count, 1000.0 - count]])
    calibration = Calibration.unweighted(Hellinger(), 1000 * kept, 2)
    value = calibration.transformed(table, Depths.of(table, counts=True))[0, 0]
    thinned = np.arange(count + 1)
    assert value == pytest.approx(binom.pmf(thinned, count, kept) @ np.sqrt(thinned), rel=0.1)


@given(seeds, st.integers(1, 40))
def test_products_of_features_agree_with_scipy(seed, width):
    rng = np.random.default_rng(seed)
    matrix = sparse.random_array((20, 30), density=0.2, format="csr", rng=rng, dtype=np.float32)
    features, whole = Features.of(matrix), matrix.toarray()
    left, right, rows = (
        rng.normal(size=(20, width)),
        rng.normal(size=(30, width)),
        rng.choice(20, 9),
    )
    for found, expected in [
        (features.times(right), whole @ right),
        (features.times(right[5:12], 5), whole[:, 5:12] @ right[5:12]),
        (features.summed_by(left), whole.T @ left),
        (features.sampled_product(left, right), (left @ right.T)[whole > 0]),
        (features.part(rows, 11).matrix().toarray(), whole[rows, :11]),
        (
            features.after(left * (left > 0)).matrix().toarray(),
            np.hstack([left * (left > 0), whole]),
        ),
        (features.beside(features).matrix().toarray(), np.hstack([whole, whole])),
    ]:
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_kernel_reaches_cells_beyond_two_billion(tmp_path):
    """The files are holes, but for the cells of the one row that is read."""
    far = 2**31 + 5
    indices, values = (
        np.memmap(tmp_path / kind, kind, "w+", shape=far + 2) for kind in ("int32", "float32")
    )
    indices[far:], values[far:] = [0, 2], [1, 3]
    features = Features(np.array([far, far + 2]), np.asarray(indices), np.asarray(values), 3)
    sums, _, _ = kernels.e_step(features, np.zeros((3, 2)))
    assert sums.tolist() == [[0.5, 0.5], [0, 0], [1.5, 1.5]]
    assert features.part(np.array([0])).matrix().toarray().tolist() == [[1, 0, 3]]


def test_some_taxa_get_their_own_offsets(tmp_path):
    _, problem, tau, eta = random_case(0, Bernoulli(), tmp_path)
    fit, rng = from_memberships(problem, tau, eta), np.random.default_rng(0)
    pi = replace(fit.proportions[0], offsets=rng.normal(0, 3, tau.shape).astype(np.float32))
    step = partial(
        taxon_e_step,
        problem,
        replace(fit, proportions=(pi, fit.proportions[1])),
        fit.samples,
        taxon_features(problem, fit.effects, fit.samples),
    )
    rows = rng.permutation(70)[:20]
    np.testing.assert_array_equal(step(rows)[1], step()[1][rows])


def test_a_falling_bound_has_not_converged(tmp_path, monkeypatch):
    _, problem, tau, eta = random_case(0, Poisson(), tmp_path)
    start, losses = from_memberships(problem, tau, eta), itertools.count(0, 5)
    monkeypatch.setattr(
        "dcolbm.inference.em.update_taxa", lambda *_: replace(start, elbo=start.elbo - next(losses))
    )
    fit = em(problem, start, Stop(start.elbo, 1e-6, 6))
    assert not fit.converged and len(fit.history) == 6


def test_a_candidate_that_cannot_win_is_given_up(tmp_path):
    _, problem, tau, eta = random_case(0, Poisson(), tmp_path)
    start = from_memberships(problem, tau, eta)
    stop = Stop(start.elbo, 1e-6, 200, start=start.elbo)
    hopeless = em(problem, start, replace(stop, target=0))
    assert len(hopeless.history) == 1 < len(em(problem, start, stop).history)
    assert not hopeless.converged
