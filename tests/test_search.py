"""What default settings find."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import xlogy

import dcolbm
from bench import tables
from bench.tables import CHAILLOU, FUNGI, RAVEL, ari, labels, numbered, store_of
from dcolbm.search.mixture import cross_memberships


@pytest.mark.parametrize("seed", range(2))
def test_chaillou_gives_the_foods(data, seed):
    assert ari(dcolbm.fit(CHAILLOU, seed=seed).samples, labels(CHAILLOU, "EnvType")) >= 0.95


def test_proportions_give_the_foods_too(data, tmp_path):
    table = tables.dense(CHAILLOU)
    model = dcolbm.fit(store_of(100 * table / table.sum(), tmp_path), restarts=4)
    assert ari(model.samples, labels(CHAILLOU, "EnvType")) >= 0.95


def test_ravel_gives_the_community_types(data):
    assert ari(dcolbm.fit(RAVEL).samples, labels(RAVEL, "CST")) >= 0.65


def test_thinning_half_the_samples_keeps_the_foods(data, tmp_path):
    model = dcolbm.fit(store_of(tables.thinned_chaillou(0), tmp_path), sample_blocks=8)
    assert ari(model.samples, labels(CHAILLOU, "EnvType")) >= 0.85


@pytest.mark.parametrize("shape", [(500, 3000, 500), (500, 100, 5000), (300, 20, 50)])
def test_depth_and_noise_make_no_blocks(tmp_path, shape):
    model = dcolbm.fit(store_of(tables.dirichlet_noise(0, *shape), tmp_path), restarts=2)
    assert model.sums.shape == (1, 1)


def test_bernoulli_searches_end_above_the_peers(data):
    assert dcolbm.fit(FUNGI, law="bernoulli", criterion="icl").summary["icl"] >= -1641.73
    assert dcolbm.fit(CHAILLOU, law="bernoulli", restarts=4).summary["bicl"] >= -15260.9


@pytest.mark.parametrize("law", ["hellinger", "bernoulli", "poisson"])
def test_every_law_finds_planted_blocks(table_file, law):
    model = dcolbm.fit(table_file, law=law, restarts=2)
    assert model.sums.shape == (3, 3)
    assert ari(model.samples, numbered(np.arange(45) % 3, "s")) == 1
    assert ari(model.taxa, numbered(np.arange(60) % 3, "OTU")) == 1


def test_the_dispersion_depends_on_the_table_alone(table_file):
    runs = [{}, {"seed": 5}, {"taxon_blocks": 2, "sample_blocks": 7}]
    assert (
        len({dcolbm.fit(table_file, restarts=1, **run).summary["dispersion"] for run in runs}) == 1
    )
    assert dcolbm.fit(table_file, restarts=1, dispersion=2.5).summary["dispersion"] == 2.5


@pytest.mark.parametrize("asked", [(1, 1), (2, 2), (1, 4), (9, 12), (59, 44)])
def test_fixed_counts_are_met_with_no_empty_block(table_file, asked):
    model = dcolbm.fit(table_file, taxon_blocks=asked[0], sample_blocks=asked[1], restarts=1)
    assert (model.taxa["block"].nunique(), model.samples["block"].nunique()) == asked


def test_blocks_that_only_the_user_wanted_are_said_to_be_so():
    model = dcolbm.fit(np.ones((8, 9)), sample_blocks=3, restarts=1)
    assert model.samples["block"].nunique() == 3 and model.samples["probability"].max() < 0.6
    assert "supports only 1 of the 3" in model.summary["warnings"][0]


def test_the_search_reaches_its_limit_and_says_so(tmp_path):
    rng = np.random.default_rng(0)
    blocks = np.arange(70 * 12) % 70
    matrix = rng.random((840, 840)) < rng.choice([0.05, 0.9], (70, 70))[blocks][:, blocks]
    model = dcolbm.fit(store_of(matrix, tmp_path), law="bernoulli", restarts=1)
    assert model.sums.shape == (64, 64) and model.summary["at_limit"]
    assert "--max-blocks" in model.summary["warnings"][0]


@pytest.mark.parametrize(
    "matrix", [[[5]], [[1, 2, 3]], [[1], [2], [3]], np.ones((6, 9)), np.eye(4)]
)
@pytest.mark.parametrize("law", ["hellinger", "bernoulli", "poisson"])
def test_degenerate_tables_give_one_block(tmp_path, matrix, law):
    model = dcolbm.fit(store_of(np.array(matrix), tmp_path), law=law, restarts=1)
    assert model.sums.shape == (1, 1) and np.isfinite(model.summary["bicl"])


def test_the_criterion_is_that_of_the_blocks_reported(table_file, counts):
    model = dcolbm.fit(table_file, law="bernoulli", restarts=1).cut(2, 2)
    taxa, samples = (frame["block"].dropna().to_numpy(int) for frame in (model.taxa, model.samples))
    present = np.delete(np.delete(counts > 0, 7, 0), 4, 1)
    bound = sum(xlogy(np.bincount(z), np.bincount(z) / len(z)).sum() for z in (taxa, samples))
    for q, r in np.ndindex(2, 2):
        cells = present[taxa == q + 1][:, samples == r + 1]
        bound += cells.size * (
            xlogy(cells.mean(), cells.mean()) + xlogy(1 - cells.mean(), 1 - cells.mean())
        )
    assert model.summary["bicl"] == pytest.approx(bound - 2.5 * np.log(59 * 44), abs=0.1)


def starts_of(model):
    return [stage for stage in model.path["stage"].unique() if stage.startswith("spectral")]


def test_restarts_stop_once_they_agree_unless_more_are_asked_for(table_file):
    assert starts_of(dcolbm.fit(table_file)) == ["spectral 1", "spectral 2", "spectral 3"]
    assert len(dcolbm.fit(table_file, restarts=7).summary["restart_agreement"]) == 6


def test_restarts_that_disagree_go_on_and_are_crossed_on_any_threads(data, monkeypatch):
    monkeypatch.setattr("dcolbm.tuning.AGREEMENT", 0)
    table = data / "panel/gajer_cst/table.biom"
    alone = dcolbm.fit(table)
    assert len(starts_of(alone)) > 4 and "spectral cross 1" in starts_of(alone)
    monkeypatch.setattr("dcolbm.tuning.THREADS_FROM_COST", 0)
    pd.testing.assert_frame_equal(dcolbm.fit(table).path, alone.path, check_exact=True)


@given(st.integers(0, 10_000), st.integers(3, 12))
def test_a_cross_only_divides_the_blocks_of_its_first_parent(seed, most):
    ours, theirs = np.eye(3, dtype=np.float32)[
        np.random.default_rng(seed).integers(3, size=(2, 200))
    ]
    child = cross_memberships(ours, theirs, most)
    assert child.shape[1] == min(most, 9) and (child.sum(axis=1) == 1).all()
    assert (np.count_nonzero(child.T @ ours, axis=1) == 1).all()
    assert (np.count_nonzero(child[:, 3:].T @ theirs, axis=1) == 1).all()
