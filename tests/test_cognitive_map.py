"""The learners, on arrays."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.linear_model import lars_path

import dcolbm
from bench.series import CHAINS, chain_trial, guild_series, planted_map, ss_mean
from dcolbm.model import markov
from dcolbm.model.lasso import lasso_path
from dcolbm.model.learner import Learner
from dcolbm.model.series import Series
from dcolbm.model.stepwise import stepwise

SEEDS = st.integers(0, 10**6)


@given(SEEDS)
def test_the_path_is_scikit_learn_s_with_each_set_refitted(seed):
    rng = np.random.default_rng(seed)
    x = (rng.normal(size=(40, 12)) + 2 * rng.normal(size=(40, 1))) * rng.lognormal(size=12)
    y = rng.normal(size=40)
    penalties, _, shrunk = lars_path(x / np.linalg.norm(x, axis=0), y, method="lasso")
    path = lasso_path(x.T @ x, x.T @ y, 12)
    np.testing.assert_allclose(path.penalties[1:], 40 * penalties[:-1], rtol=1e-6)
    for weights, before, after in zip(path.weights[1:], shrunk.T, shrunk.T[1:], strict=False):
        taken = np.abs(before + after) > 1e-12
        np.testing.assert_allclose(weights[taken], np.linalg.lstsq(x[:, taken], y)[0], atol=1e-7)
        assert not weights[~taken].any()


def log_posterior(x, y, taken):
    """With a slope's variance at 0.7, and its log odds at -1."""
    covariance = np.eye(len(y)) + 0.7 * x[:, taken] @ x[:, taken].T
    return (
        -(np.linalg.slogdet(covariance)[1] + y @ np.linalg.solve(covariance, y)) / 2 - taken.sum()
    )


@given(SEEDS)
def test_stepwise_ends_where_no_one_change_raises_the_posterior(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(15, 6)) + rng.normal(size=(15, 1))
    y = x[:, :2].sum(axis=1) + rng.normal(size=15)

    both = np.column_stack([x, y])
    taken = stepwise(both.T @ both, rng.random(6) < 0.5, 0.7, -1.0, np.zeros((0, 6))) != 0
    assert log_posterior(x, y, taken) >= max(
        log_posterior(x, y, taken ^ flip) for flip in np.eye(6, dtype=bool)
    )


def test_gibbs_passes_keep_the_predictors_that_are_more_likely_than_not():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(12, 5)) + rng.normal(size=(12, 1))
    y = x @ [1, 0.6, 0, 0, 0] + rng.normal(size=12)
    sets = np.array(list(product([False, True], repeat=5)))
    chances = softmax([log_posterior(x, y, taken) for taken in sets]) @ sets
    both, draws = np.column_stack([x, y]), rng.logistic(size=(5000, 5))
    slopes = stepwise(both.T @ both, sets[0], 0.7, -1.0, draws)
    assert list(slopes != 0) == list(chances > 0.5) and 0 < np.count_nonzero(slopes) < 5


@pytest.mark.parametrize(("steepness", "given"), [(1, None), (3, 3)])
def test_a_map_without_noise_is_recovered_exactly(steepness, given):
    weights, series = planted_map(1, 30, 0.2, 20, steepness=steepness)
    found = dcolbm.fit_cognitive_map(series, given)
    np.testing.assert_allclose(found.weights, weights, atol=1e-5)
    np.testing.assert_allclose(found.forecast(series[0][0], 10), series[0][1:], atol=1e-5)
    assert found.front["density"].iloc[0] == 0 and found.front["error"].iloc[-1] < 1e-6


def test_a_map_with_noise_and_one_with_a_bias():
    weights, series = planted_map(2, 40, 0.2, 30, noise=0.01)
    assert ss_mean(weights, dcolbm.fit_cognitive_map(series).weights) > 0.92
    starts = np.random.default_rng(0).random((200, 40))
    found = dcolbm.fit_cognitive_map(np.stack([starts, expit(starts @ weights - 0.5)], axis=1))
    np.testing.assert_allclose(found.bias, -0.5, atol=1e-5)


def test_data_frames_are_matched_by_name():
    weights, series = planted_map(4, 10, 0.2, 10)
    frames = [pd.DataFrame(each).iloc[:, :: (-1) ** k] for k, each in enumerate(series)]
    np.testing.assert_allclose(dcolbm.fit_cognitive_map(frames).weights, weights, atol=1e-5)


def test_clipped_values_and_constant_nodes():
    weights, series = planted_map(3, 30, 0.2, 20, steepness=5)
    series = np.clip(series, 1e-4, 1 - 1e-4)
    assert ss_mean(weights, dcolbm.fit_cognitive_map(series).weights) > 0.95
    series = np.insert(planted_map(3, 10, 0.2, 20)[1], [0, 0], [0.01, 1], axis=2)
    forecast = dcolbm.fit_cognitive_map(series).forecast(series[0, 0])
    np.testing.assert_allclose(forecast[0], series[0, 1], atol=1e-3)


@pytest.mark.parametrize(
    "series",
    [
        [],
        np.full((5, 3), 0.5),
        [np.full((5, 3), 2)],
        [np.full((5, 3), np.nan)],
        [[[0.5]]],
        3,
        [np.full((5, 3), 0.5), np.full((5, 2), 0.5)],
    ],
)
def test_what_are_no_series_are_refused(series):
    with pytest.raises(dcolbm.InputError, match="series"):
        dcolbm.fit_cognitive_map(series)


@given(SEEDS)
def test_the_chain_is_the_most_likely_one(seed):
    rng = np.random.default_rng(seed)
    before, n_steps = rng.integers(3, size=300), rng.choice([1, 1, 2, 3], 300)
    after = np.where(rng.random(300) < 0.7**n_steps, before, rng.integers(3, size=300))

    def loss(chances):
        powers = np.array([np.linalg.matrix_power(chances.reshape(3, 3), k) for k in range(4)])
        return -np.log(powers[n_steps, before, after]).sum()

    found = markov.transitions(markov.Moves(np.arange(300) % 7, n_steps, before, after), 3)
    best = minimize(lambda logs: loss(softmax(logs.reshape(3, 3), axis=1)), np.eye(3).ravel())
    assert loss(found["probability"].to_numpy()) <= best.fun + 1e-4


def test_the_chain_is_found_from_distant_visits_alone():
    chances = np.full((4, 4), 0.2 / 3) + (0.8 - 0.2 / 3) * np.eye(4)
    counts = np.rint(1000 * np.linalg.matrix_power(chances, 6)).astype(int).ravel()
    before, after = np.repeat(np.indices((4, 4)).reshape(2, -1), counts, axis=1)
    moves = markov.Moves(0 * before, np.full(len(before), 6), before, after)
    np.testing.assert_allclose(
        markov.transitions(moves, 4)["probability"], chances.ravel(), atol=0.01
    )


@pytest.mark.parametrize("design", [CHAINS[1], CHAINS[2], CHAINS[5]])
def test_intervals_cover_at_about_their_rate(design):
    covered, _ = np.hstack([chain_trial(seed, *design) for seed in range(60)])
    assert 0.92 <= covered.mean() <= 0.99


def series_of(shares, n_days, inputs=None, regimes=None):
    visits = np.arange(len(shares))
    inputs = np.zeros((len(shares), 0)) if inputs is None else inputs
    regimes = np.ones((len(shares), 1)) if regimes is None else regimes
    return Series(visits // n_days, visits % n_days * 1.0, shares, inputs, regimes)


@pytest.mark.parametrize("drift", [None, "lines", "succession", "walk"])
def test_closure_subjects_and_drift_make_no_edges(drift):
    tables = (guild_series(seed, 20, 30, 8, drift=drift)[0] for seed in range(10))
    learners = [Learner(series_of((each / each.sum()).to_numpy().T, 30), 1e-4) for each in tables]
    assert sum(learner.forecaster.network is None for learner in learners) >= 9


def driven(seed, weights, pushes=0, n_subjects=20, n_days=40):
    rng, logs = np.random.default_rng(seed), np.zeros((n_subjects, n_days, len(weights)))
    logs += rng.normal(0, 0.4, logs.shape) + pushes
    for day in range(1, n_days):
        logs[:, day] += logs[:, day - 1] @ weights
    return logs.reshape(-1, len(weights)) + np.log([8, *[1] * (len(weights) - 1)])


def test_an_edge_into_the_largest_node_is_not_taken_for_edges_into_the_rest():
    weights = 0.4 * np.eye(8)
    weights[1, 0], weights[2, 3] = 0.8, -0.6
    found = Learner(series_of(softmax(driven(0, weights), axis=1), 40), 1e-4).forecaster.network
    np.testing.assert_allclose(found.weights, weights - 0.4 * np.eye(8), atol=0.12)


@pytest.mark.parametrize("delay", [0, 1])
@pytest.mark.parametrize("days", [range(5, 9), range(20, 40)])
def test_an_input_that_everyone_gets_is_found_early_or_late(delay, days):
    dosed = np.isin(np.arange(40), days) * 1.0
    pushes = np.append(np.zeros(delay), dosed)[:40, None] * -1.5 * np.eye(8)[0]
    shares = softmax(driven(1, 0.4 * np.eye(8), pushes), axis=1)
    found = Learner(series_of(shares, 40, np.tile(dosed, 20)[:, None]), 1e-4).forecaster.network
    np.testing.assert_allclose(found.weights[8:].sum(axis=0), -1.5 * np.eye(8)[0], atol=0.4)


def test_what_all_subjects_share_makes_no_edges():
    """A weekly rhythm, and shocks on the days of an input that does nothing."""
    dosed, found = np.tile(np.isin(np.arange(40), range(15, 20)), 20)[:, None] * 1.0, 0
    for seed in range(10):
        rng = np.random.default_rng(seed + 100)
        rhythm = np.sin(2 * np.pi * np.arange(40)[:, None] / 7 + rng.uniform(0, 7, 8))
        shares = softmax(
            driven(seed, 0.4 * np.eye(8), rhythm + rng.normal(0, 0.3, (40, 8))), axis=1
        )
        found += Learner(series_of(shares, 40, dosed), 1e-4).forecaster.network is not None
    assert found <= 1


def test_jumps_between_regimes_make_no_edges():
    rng = np.random.default_rng(0)
    regimes = np.eye(3)[(rng.random(1600) < 0.2).cumsum() % 3]
    logs = driven(0, 0.4 * np.eye(8), n_subjects=40) + regimes @ rng.normal(0, 1.5, (3, 8))
    shares = softmax(logs, axis=1)
    assert Learner(series_of(shares, 40), 1e-4).forecaster.network
    assert not Learner(series_of(shares, 40, regimes=regimes), 1e-4).forecaster.network


def test_a_forecast_knows_nothing_of_later_visits():
    weights = 0.4 * np.eye(6) + 0.6 * np.eye(6, k=1)
    series = series_of(softmax(driven(0, weights), axis=1), 40)
    series.times[:] += np.random.default_rng(0).uniform(-0.25, 0.25, len(series.times))
    forecaster, early = Learner(series, 1e-4).forecaster, series.times < 25
    assert forecaster.network
    followed = series[early].followed
    followed = followed[series[early].times[followed] < 24.5]
    np.testing.assert_allclose(
        forecaster(series)[early][followed], forecaster(series[early])[followed]
    )
