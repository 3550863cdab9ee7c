"""Markers, shares and diversity, against plain pandas and SciPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.sparse import csr_array
from scipy.special import entr

import dcolbm
from bench import tables
from dcolbm import tuning
from dcolbm.model.depth import Depths
from dcolbm.model.diversity import diversity

BY_TAXON = {"orientation": "taxa-by-samples", "resamples": 0, "restarts": 1}


@pytest.fixture(scope="module")
def table():
    return tables.log_normal(0, np.eye(3)[np.arange(90) % 3], 1.2, n_taxa=120)


@pytest.fixture(scope="module")
def model(table):
    return dcolbm.fit(table, **BY_TAXON)


def plain_markers(model, table):
    """Every figure of every listed marker, from the table."""
    shares, groups = table / table.sum(), model.samples.set_index("sample_id")
    rows = []
    for row in model.markers.itertuples():
        inside = (groups[row.level] == row.group).to_numpy(bool)
        own, rest = (
            shares.loc[row.taxon_id, inside].dropna(),
            shares.loc[row.taxon_id, ~inside].dropna(),
        )
        delta = 2 * stats.mannwhitneyu(own, rest).statistic / len(own) / len(rest) - 1
        rows.append(
            [
                (own > 0).mean(),
                (rest > 0).mean(),
                own.median(),
                rest.median(),
                own.mean(),
                rest.mean(),
                delta,
            ]
        )
    return pd.DataFrame(rows, columns=model.markers.columns[4:11])  # fmt: skip


def assert_markers_match(model, table):
    plain = plain_markers(model, table)
    assert set(model.markers["direction"]) == {"up", "down"}
    for name, column in plain.items():
        np.testing.assert_allclose(
            model.markers[name], column, 1e-5, 0 if "share" in name else 1e-3
        )


def test_markers_are_exact_also_after_a_cut_and_a_reload(model, table, tmp_path):
    assert set(model.markers["level"]) == {"type", "block"}
    model.cut(2, 2).save(tmp_path / "cut", report=False)
    for each in (model, dcolbm.load(tmp_path / "cut")):
        assert_markers_match(each, table)
    assert not any("p_" in name for name in model.markers)


def test_a_missing_cell_is_not_an_absence_and_a_held_out_one_is_seen(table):
    gaps = table.mask(np.random.default_rng(0).random(table.shape) < 0.05)
    assert_markers_match(dcolbm.fit(gaps, **BY_TAXON), gaps)
    assert_markers_match(dcolbm.fit(table, hold_out=0.2, **BY_TAXON), table)


def test_one_sample_makes_no_marker(table):
    bloom = table.copy()
    bloom.loc["bloom"], bloom.loc["steady"] = 0, np.where(np.arange(90) % 3, 0, 20)
    bloom.loc["bloom", "s0"] = table["s0"].sum() // 2
    found = dcolbm.fit(bloom, **BY_TAXON).markers.query("level == 'type'")
    raised = found[found["direction"] == "up"]
    assert "bloom" not in set(found["taxon_id"]) and "steady" in set(raised["taxon_id"])
    assert raised["prevalence_in"].min() >= 0.25


def test_a_large_table_s_markers_come_near_from_a_subsample(small_shards, monkeypatch):
    monkeypatch.setattr(tuning, "MARKER_CELLS", 30_000)
    table = tables.planted_types(1, 600, 2, 1.0)[0][:150]
    model = dcolbm.fit(table, **BY_TAXON)
    assert len(model.abundances.common.shares) < 0.6 * np.count_nonzero(table)
    plain, found = plain_markers(model, table), model.markers
    np.testing.assert_allclose(found["prevalence_in"], plain["prevalence_in"], atol=1e-4)
    np.testing.assert_allclose(found["mean_share_in"], plain["mean_share_in"], 1e-4)
    np.testing.assert_allclose(found["cliffs_delta"], plain["cliffs_delta"], atol=0.15)
    assert (found["median_share_in"] / plain["median_share_in"]).median() == pytest.approx(1, 0.05)


def test_a_collection_s_taxon_is_judged_within_its_own_table(table):
    halves = table.iloc[:, :45], table.iloc[:, 45:]
    options = BY_TAXON | {"model": "iid"}
    (group,) = dcolbm.collection(halves[0], halves[1].add_prefix("other", axis=0), **options).models
    first = group.markers[group.markers["table"] == group.record.studies[0]]
    types = group.samples.set_index("sample_id")["type"][halves[0].columns]
    for row in first.query("level == 'type'").itertuples():
        held = halves[0].loc[row.taxon_id, (types != row.group).to_numpy(bool)] > 0
        assert row.prevalence_out == pytest.approx(held.mean(), abs=1e-4)
    assert len(first) > 10


def test_shares_and_fold_changes_are_those_of_the_reads(model, table):
    shares = (table / table.sum()).groupby(model.taxa["block"].to_numpy(float)).sum().T
    assert list(model.shares["sample_id"]) == list(table.columns)
    np.testing.assert_allclose(model.shares.iloc[:, 1:], shares, atol=2e-6)
    in_blocks = shares.groupby(model.samples["block"].to_numpy(int)).mean()
    np.testing.assert_allclose(model.blocks["share"], in_blocks.T.stack(), atol=2e-6)
    np.testing.assert_allclose(
        model.blocks["fold_change"], (in_blocks / shares.mean()).T.stack(), atol=1e-3
    )


@given(st.lists(st.integers(1, 400), min_size=1, max_size=30), st.floats(0.01, 1))
def test_diversity_is_the_mean_over_all_rarefactions(counts, share):
    total, cells = sum(counts), csr_array([counts], dtype=float)
    depth = max(int(share * total), 1)
    drawn = np.arange(depth + 1)[:, None]
    chances = stats.hypergeom.pmf(drawn, total, counts, depth)
    richness, shannon = diversity(cells, Depths.of(cells, True), depth)
    assert richness[0] == pytest.approx((1 - chances[0]).sum(), abs=0.01)
    assert shannon[0] == pytest.approx((chances * entr(drawn / depth)).sum(), abs=0.005)


def test_diversity_does_not_follow_depth():
    table = pd.DataFrame(tables.dirichlet_noise(0, 300, 200))
    model = dcolbm.fit(table, **BY_TAXON)
    samples = model.samples.dropna(subset="richness")
    assert samples["depth"].min() == model.summary["common_depth"] and len(samples) > 150
    assert stats.spearmanr(table.sum(), (table > 0).sum()).statistic > 0.9
    assert samples[["richness", "shannon"]].corrwith(np.log(samples["depth"])).abs().max() < 0.2


def test_a_table_of_presence_is_not_rarefied(table):
    model = dcolbm.fit((table > 20).astype(int), law="bernoulli", **BY_TAXON)
    assert list(model.samples["richness"]) == list((table > 20).sum())
