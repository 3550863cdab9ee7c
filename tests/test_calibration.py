"""What must not make blocks, or change them; and what must not be missed."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import dcolbm
from bench import tables
from bench.tables import CHAILLOU, ari, log_normal, numbered, planted_types
from dcolbm.data.table import CountTable
from dcolbm.model.depth import Depths


def fit(table, **options):
    return dcolbm.fit(table, orientation="taxa-by-samples", restarts=2, resamples=0, **options)


def blocks(model, name="samples"):
    frame = getattr(model, name)
    return frame.set_index(frame.columns[0])["block"]


@pytest.fixture(scope="module")
def gradient():
    """Its blocks are arbitrary, so they would show any change in the search."""
    return log_normal(0, np.random.default_rng(0).normal(size=(150, 3)), 1)


@pytest.mark.parametrize(("n_samples", "sd"), [(100, 2), (1000, 1), (1000, 2)])
def test_log_normal_noise_makes_no_blocks(n_samples, sd):
    model = fit(log_normal(0, np.zeros((n_samples, 0)), sd))
    assert model.sums.shape == (1, 1) and model.summary["structure"] == "none"


def test_blocks_that_were_asked_of_noise_are_one_type():
    model = fit(log_normal(0, np.zeros((300, 0)), 1.5), sample_blocks=4)
    assert model.sums.shape[1] == 4 and model.summary["structure"] == "none"


@pytest.mark.parametrize(("n_samples", "n_types", "sd"), [(1000, 3, 1.5), (12, 2, 1)])
def test_planted_types_get_one_block_each(n_samples, n_types, sd):
    table, truth = planted_types(0, n_samples, n_types, sd)
    model = fit(table)
    assert ari(model.samples, truth) == ari(model.samples, truth, "type") == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_bloom_of_one_taxon_is_a_type(seed):
    table, blooms = log_normal(seed, np.zeros((100, 0)), 1, n_taxa=80), np.arange(100) % 2
    table.iloc[0] += 2 * table.sum() * blooms
    assert ari(fit(table).samples, numbered(blooms, "s"), "type") == 1


@pytest.mark.parametrize("seed", range(3))
def test_no_order_of_samples_or_taxa_changes_a_block(gradient, seed):
    shuffled = gradient.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    models = fit(gradient), fit(shuffled)
    for name in ("samples", "taxa"):
        pd.testing.assert_series_equal(*(blocks(model, name).sort_index() for model in models))


def test_nearly_empty_samples_get_blocks_and_leave_the_others_alone(gradient):
    before, after = fit(gradient), fit(tables.with_nearly_empty(gradient, 0.4, 0))
    assert after.calibration.reference_depth == before.calibration.reference_depth
    assert after.law.dispersion == pytest.approx(before.law.dispersion)
    assert after.summary["n_nearly_empty"] == before.summary["n_nearly_empty"] + 60
    assert ari(before.samples, blocks(after)) > 0.97 and blocks(after).notna().all()


@pytest.mark.parametrize("n_types", [2, 3])
def test_types_that_are_all_nearly_empty_still_get_blocks(n_types):
    types = np.arange(50 * n_types) % n_types
    table = log_normal(0, 2 * np.eye(n_types)[types], 0.7)
    reads = np.where(types == 0, 50_000, 200)
    table[:] = np.random.default_rng(0).multinomial(reads, (table / table.sum()).T).T
    model = fit(table)
    assert model.summary["n_nearly_empty"] == 50 * (n_types - 1)
    assert ari(model.samples, numbered(types, "s"), "type") == 1


def test_nearly_empty_samples_make_no_block_of_noise():
    noise = log_normal(0, np.zeros((500, 0)), 2)
    assert fit(tables.with_nearly_empty(noise, 1, 0, reads=200)).sums.shape == (1, 1)


def test_nearly_empty_samples_and_refits_go_with_covariates():
    table, truth = planted_types(0, 90, 3, 0.7)
    table = tables.with_nearly_empty(table, 0.02, 0)
    ages = pd.DataFrame({"age": np.random.default_rng(0).normal(size=91)}, table.columns)
    model = dcolbm.fit(table, metadata=ages, sample_covariates="age", orientation="taxa-by-samples")
    assert (
        ari(model.samples[:90], truth) == 1 and (model.samples["block_stability"][:90] == 1).all()
    )


@given(st.integers(0, 10_000), st.floats(0.1, 2), st.integers(1, 300))
def test_failed_samples_never_change_which_others_are_sound(seed, spread, n_failed):
    reads = np.ceil(np.random.default_rng(seed).lognormal(9, spread, 200))
    alone, beside = (
        Depths(each, each, np.zeros(len(each), bool)).sound()
        for each in (reads, np.append(reads, np.full(n_failed, 20)))
    )
    assert list(beside) == [*alone, *[False] * n_failed]


def test_one_fractional_cell_leaves_the_dispersion(data):
    table = tables.dense(CHAILLOU).astype(float)
    before = fit(table).law.dispersion
    table.iloc[3, 5] += 0.5
    assert fit(table).law.dispersion == pytest.approx(before, rel=0.1)


def test_held_out_cells_are_not_taken_for_zeros():
    table = planted_types(0, 300, 3, 0.5)[0]
    whole = fit(table).law.dispersion
    assert fit(table, hold_out=0.3).law.dispersion == pytest.approx(whole, rel=0.15)


def test_held_out_deviance_ranks_models_whatever_their_dispersion():
    table = planted_types(0, 150, 3, 0.5)[0]
    good, useless = (
        fit(table, hold_out=0.1, **more).summary["held_out"] for more in ({}, {"dispersion": 1e6})
    )
    assert good["deviance"] < 0.8 * useless["deviance"]
    assert useless["null_deviance"] == pytest.approx(good["null_deviance"], rel=0.1)


def test_a_larger_table_never_has_a_smaller_pilot():
    sizes = [
        len(CountTable.of(sparse.csr_array(np.ones((n, 2)))).pilot.samples)
        for n in (11_999, 12_000, 12_001, 18_000, 18_001, 40_000)
    ]
    assert sizes == sorted(sizes)


def test_the_summary_says_what_was_maximised(gradient, monkeypatch):
    assert fit(gradient).summary["maximised"] == "bicl"
    monkeypatch.setattr("dcolbm.tuning.EXTRA_PENALTY_FROM", 50)
    summary = fit(gradient).summary
    assert summary["taxon_block_toll"] > 0
    assert eval(summary["maximised"], dict(summary)) == summary["objective"] < summary["bicl"]


def test_rare_types_get_blocks_and_keep_them_in_an_update(tmp_path):
    store, (table, truth) = tmp_path / "store.zarr", tables.rare_types(0, (10, 25, 80))
    dcolbm.simulate(store, samples=60_000, taxa=500, richness=40)
    dcolbm.ingest(store, table, check_taxa=False, orientation="taxa-by-samples")
    model = dcolbm.fit(store, resamples=0)
    for each in (model, dcolbm.fit(store, resamples=0, earlier=model)):
        found = blocks(each)
        own = found[found.isin(found[truth.index])]
        assert len(own) == len(truth) and ari(own.reset_index(), truth) == 1
    assert each.summary["changes"]["sample_blocks_born"] == []


@pytest.fixture(scope="module")
def labs():
    """Labs a and b each have two types, with a small bias. Lab c has a third type alone."""
    lab, types = np.arange(240) // 80, np.where(np.arange(240) < 160, np.arange(240) % 2, 2)
    table = log_normal(0, np.hstack([np.eye(3)[types] * [1, 1, 4], 0.7 * np.eye(3)[lab]]), 0.7)
    return table, pd.DataFrame({"lab": np.array(list("abc"))[lab], "planted": types}, table.columns)


def test_adjusting_removes_a_bias_but_not_a_community(labs):
    table, metadata = labs
    assert ari(fit(table, metadata=metadata).samples, metadata["planted"]) < 0.8
    model = fit(table, metadata=metadata, adjust_for="lab")
    assert ari(model.samples, metadata["planted"]) == 1


def test_a_new_study_of_another_community_fits_no_block(labs):
    table, metadata = labs
    model = fit(table.iloc[:, :140], metadata=metadata, adjust_for="lab")
    fits = dcolbm.assign(model, table.iloc[:, 140:], metadata=metadata)["fits"]
    assert fits[:20].mean() > 0.8 and fits[20:].mean() < 0.1


def test_study_effects_are_not_taken_for_noise():
    lab = np.arange(400) % 20
    plain, biased = (log_normal(0, size * np.eye(20)[lab], 0.5) for size in (0, 0.8))
    metadata = pd.DataFrame({"lab": [f"lab{k}" for k in lab]}, plain.columns)
    phi = fit(plain).law.dispersion
    assert fit(biased).law.dispersion > 1.5 * phi
    adjusted = fit(biased, metadata=metadata, adjust_for="lab")
    assert adjusted.law.dispersion == pytest.approx(phi, rel=0.25)
