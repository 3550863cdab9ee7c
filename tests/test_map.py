"""The latent positions of samples and taxa, and the places of new samples."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import dcolbm
from bench import tables
from bench.findings import neighbours, rare_taxa_placed, with_and_without_tree
from dcolbm.model.brownian import log_evidence
from dcolbm.model.translations import Translations

QUICK = {"resamples": 0, "restarts": 1}
BY_TAXON = {"orientation": "taxa-by-samples", **QUICK}
AXES = [f"axis_{k}" for k in range(1, 11)]


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    path = tmp_path_factory.mktemp("studies") / "t.tsv"
    truth = dcolbm.simulate(path, samples=600, sample_blocks=3, studies=4, study_effect=1.2, seed=2)
    metadata = pd.read_csv(truth / "metadata.tsv", sep="\t", index_col=0)
    return pd.read_csv(path, sep="\t", index_col=0), metadata, tables.planted(truth, "samples")


def test_the_map_is_the_principal_axes_of_the_dense_profiles():
    """At one depth nothing is thinned, so the roots are plain ones."""
    rng, table = np.random.default_rng(0), tables.planted_types(0, 80, 4, 0.7)[0]
    table[:] = rng.multinomial(2000, (table / table.sum()).T).T
    model, roots = dcolbm.fit(table, **BY_TAXON), np.sqrt(table[table.any(axis=1)].T.to_numpy())
    totals = (roots / roots.sum(axis=1, keepdims=True)).sum(axis=0)
    rows = roots / np.sqrt(totals + totals.mean())
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    left, values, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    assert list(model.map) == ["sample_id", *AXES]
    np.testing.assert_allclose(abs(model.map[AXES[:3]]), abs(left * values)[:, :3], atol=1e-3)
    explained = values[:3] ** 2 / (values**2).sum()
    np.testing.assert_allclose(model.summary["map_explained"][:3], explained, atol=1e-3)


def test_the_map_keeps_neighbours_as_well_as_bray_curtis(data):
    panel = tables.panel().loc[["chaillou", "ravel", "kraken_gut_hosts", "tara_depth"]]
    ours = [
        neighbours(dcolbm.fit(entry["table"], **QUICK).map, tables.panel_labels(entry))
        for _, entry in panel.iterrows()
    ]
    assert np.mean(ours) > panel["neighbours_pcoa"].mean()


def test_the_tree_places_rare_taxa_and_shuffled_tips_cost_nothing(tmp_path):
    store, truth = tables.simulated(tmp_path, "clades", taxa=1500, samples=150, richness=60)
    models = with_and_without_tree(store, truth, 0)
    none, true, shuffled = (rare_taxa_placed(m, tables.planted(truth, "taxa")) for m in models)
    assert true > none + 0.15 and shuffled > none - 0.03
    assert models[1].summary["map_tree_share"] > 0.5 > models[2].summary["map_tree_share"]


def test_the_evidence_of_a_tree_is_the_dense_normal_s():
    parents, lengths = np.array([-1, 0, 0, 1, 1, 2, 2]), np.array([0, 1, 2, 0.5, 1, 1, 3])
    below = np.array([[1, 0, 1, 0, 0, 0], [1, 0, 0, 1, 0, 0], [0, 1, 0, 0, 1, 0], [0, 1, 0, 0, 0, 1]])  # fmt: skip
    seen, noise = np.array([1.0, 0.4, -2, 0.3]), np.array([0.5, 1, 2, 0.1])
    ours, dense = [], []
    for scale in (0.1, 2):
        evidence = (1 / noise[:, None], (seen / noise)[:, None])
        ours.append(log_evidence(parents, scale * lengths, np.arange(3, 7), *evidence))
        covariance = 1e6 + scale * below * lengths[1:] @ below.T + np.diag(noise)
        dense.append(multivariate_normal(cov=covariance).logpdf(seen))
    assert np.diff(ours) == pytest.approx(np.diff(dense), abs=1e-4)


def test_translations_leave_a_study_s_mix_of_blocks_alone():
    studies, blocks = np.repeat([0, 0, 1, 1], [900, 100, 100, 900]), np.repeat([0, 1, 0, 1], [900, 100, 100, 900])  # fmt: skip
    translations = Translations(studies, 2, blocks)
    moved = translations.removed((10.0 * blocks + 3 * studies)[:, None])
    np.testing.assert_allclose(moved[:, 0], 10 * blocks - 5, atol=0.02)
    a, b = np.random.default_rng(0).normal(size=(2, 2000, 1))
    assert np.vdot(translations.removed(a), b) == pytest.approx(np.vdot(a, translations.removed_transposed(b)))  # fmt: skip


def test_adjusting_brings_the_studies_together_and_a_new_one_too(studies):
    table, metadata, planted = studies
    old, options = (metadata["study"] != "study1").to_numpy(), {"metadata": metadata, **QUICK}
    raw, adjusted = (dcolbm.fit(table[old], adjust_for=c, **options) for c in (None, "study"))
    apart = [neighbours(each.map, metadata["study"]) for each in (raw, adjusted)]
    assert apart[0] > 0.85 and apart[1] < 0.5
    assert neighbours(adjusted.map, planted) > 0.95

    placed = dcolbm.assign(adjusted, table, metadata=metadata)
    np.testing.assert_allclose(placed[AXES][old], adjusted.map[AXES], atol=2e-5)
    assert neighbours(placed[["sample_id", *AXES]], planted) > 0.95
    assert neighbours(placed[["sample_id", *AXES]], metadata["study"]) < 0.5


@pytest.mark.parametrize("law", ["hellinger", "bernoulli", "poisson"])
def test_the_map_scores_held_out_cells(studies, law):
    scores = dcolbm.fit(studies[0], law=law, hold_out=0.1, max_blocks=6, **QUICK).summary[
        "held_out"
    ]
    assert scores["map_deviance"] < scores["null_deviance"] and scores["map_auc"] > 0.8


def test_assign_gives_the_type_the_similarities_and_the_place(cli, tmp_path, small_shards):
    table, _ = tables.planted_types(0, 240, 3, 1.0)
    model = dcolbm.fit(table, tmp_path / "out", report=False, **BY_TAXON)
    new = table.iloc[:, :30].assign(blank=0)
    new.loc["ASV_unknown"] = new.sum() * (new.columns == "s0") * 3
    new.to_csv(tmp_path / "new.tsv", sep="\t")
    cli("assign", "out", "new.tsv", "-o", "placed")
    placed, on_map = (
        pd.read_csv(tmp_path / f"placed/{n}.tsv", sep="\t") for n in ("samples", "map")
    )
    np.testing.assert_allclose(on_map[AXES], model.map[AXES][:30], atol=2e-5)

    shares, blocks = table / table.sum(), model.samples["block"].to_numpy(int)
    plain = np.sqrt(shares.T[:30]) @ np.sqrt(shares.T.groupby(blocks).mean().T)
    plain = plain.T.groupby(model.block_types.to_numpy(int)).max().T
    plain.iloc[0] /= 2  # Three quarters of its reads are unknown.
    similarities = placed.filter(like="similarity_type_")
    np.testing.assert_allclose(similarities[:30], plain, atol=1e-4)
    assert list(similarities[:30].to_numpy().argmax(axis=1) + 1) == list(placed["type"][:30])
    assert placed.iloc[30][[*similarities, *AXES]].isna().all()


def test_an_update_keeps_the_directions_of_the_axes(studies):
    first = dcolbm.fit(studies[0][:500], **QUICK)
    mirrored = replace(first, latent=first.latent.flipped(-np.ones(10, np.float32)))
    for earlier in (first, mirrored):
        later = dcolbm.fit(studies[0], earlier=earlier, **QUICK)
        assert later.map[AXES[:2]][:500].corrwith(earlier.map[AXES[:2]]).min() > 0.5
        np.testing.assert_allclose(later.predict(studies[0])[AXES], later.map[AXES], atol=2e-5)


def test_the_tables_of_a_collection_meet_on_its_map():
    table, types = tables.planted_types(0, 120, 3, 1.0)
    halves = table.iloc[:, :60], table.iloc[:, 60:].add_prefix("other", axis=0)
    (group,) = dcolbm.collection(*halves, model="iid", **BY_TAXON).models
    assert neighbours(group.map, types) > 0.95
    assert neighbours(group.map, group.samples.set_index("sample_id")["table"]) < 0.75


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "matrix", [[[5]], [[1, 2]], [[3], [4]], [[2, 4], [3, 6]], [[9, 0, 1], [0, 7, 2]]]
)
def test_a_tiny_table_has_a_map_of_mostly_zeros(matrix):
    model = dcolbm.fit(np.array(matrix))
    for frame in (model.map, model.taxon_map):
        assert np.isfinite(frame[AXES]).all().all() and not frame[AXES[2:]].any().any()
