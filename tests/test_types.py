"""Types, the verdict and stability."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import dcolbm
from bench import tables
from bench.tables import ari, log_normal, numbered, planted_types
from dcolbm.model.separation import Points, separation
from dcolbm.model.types import choose_types
from dcolbm.search.refits import Refitter

seeds = st.integers(0, 10_000)


def fit(table, **options):
    return dcolbm.fit(table, orientation="taxa-by-samples", restarts=2, **options)


@pytest.fixture(scope="module")
def nested():
    """Three types of 100 samples, each of which is a gradient, and each sample's type."""
    types, rng = np.arange(300) % 3, np.random.default_rng(0)
    own = np.eye(3)[types]
    table = log_normal(0, np.hstack([2 * own, own * rng.uniform(-1, 1, (300, 1))]), 0.5)
    return table, numbered(types, "s")


@pytest.fixture(scope="module")
def model(nested):
    return fit(nested[0])


def test_types_are_unions_of_finer_blocks(model, nested):
    assert model.summary["structure"] == "types" and model.summary["sample_types"] == 3
    assert model.summary["sample_blocks"] > 5 and ari(model.samples, nested[1], "type") == 1
    blocks = model.samples.groupby("type")["block"].agg(lambda own: sorted(set(own)))
    assert [", ".join(map(str, each)) for each in blocks] == list(model.types["blocks"])
    assert sum(map(len, blocks)) == model.summary["sample_blocks"]
    assert (model.types["separation"] > 0.9).all() and (model.types["n_samples"] == 100).all()


def test_types_are_stable_where_the_slices_of_a_gradient_are_not(model):
    assert (model.samples["type_stability"] == 1).all() and (model.types["stability"] == 1).all()
    sure = model.samples[model.samples["probability"] >= 0.9]
    assert 0 < (sure["block_stability"] < 0.9).sum() < len(sure) / 2
    assert model.taxa["block_stability"].dropna().between(0, 1).all()


def test_every_cut_either_divides_the_types_or_joins_them(model):
    for count in range(1, model.summary["sample_blocks"] + 1):
        cut = model.cut(sample_blocks=count)
        pairs = pd.crosstab(model.samples["type"], cut.samples["block"]) > 0
        assert pairs.to_numpy().sum() == max(count, 3)
        assert len(cut.types) == min(count, 3)
        assert cut.summary["structure"] == ("types" if count > 1 else "none")
        assert count < 3 or cut.samples["type"].equals(model.samples["type"])


def test_the_files_have_types_and_stability(cli, nested, tmp_path):
    nested[0].to_csv(tmp_path / "t.tsv", sep="\t")
    assert "form 3 types" in cli("fit", "t.tsv", "-o", "out", "--no-report").output
    loaded = dcolbm.load(tmp_path / "out")
    for name in ("samples", "taxa", "types"):
        written = pd.read_csv(tmp_path / f"out/{name}.tsv", sep="\t")
        written = written.select_dtypes("number").dropna(axis=1, how="all")
        np.testing.assert_allclose(getattr(loaded, name)[list(written)].astype(float), written)
    assert list(loaded.samples)[-5:-2] == ["type", "type_stability", "block_stability"]
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (summary["structure"], summary["sample_types"], summary["resamples"]) == ("types", 3, 10)


def test_no_resamples_leave_the_types_and_no_stability(nested):
    model = fit(nested[0], resamples=0)
    assert ari(model.samples, nested[1], "type") == 1
    assert model.samples.filter(like="stability").isna().all(axis=None)


def test_new_samples_get_types(nested):
    table, truth = nested
    model = fit(table.iloc[:, :240])
    placed = pd.concat([model.samples, dcolbm.assign(model, table.iloc[:, 240:])])
    assert ari(placed, truth, "type") == 1


def test_an_update_keeps_the_numbers_of_its_types():
    table, truth = planted_types(0, 240, 4, 1)
    rank = truth.groupby(truth).cumcount()
    earlier = fit(table.loc[:, rank < truth.map({0: 50, 1: 40, 2: 30, 3: 0})])
    later = fit(table.loc[:, rank < truth.map({0: 50, 1: 40, 2: 60, 3: 55})], earlier=earlier)
    numbers = later.samples.set_index("sample_id")["type"].groupby(truth).agg(set)
    assert list(numbers) == [{1}, {2}, {3}, {4}]
    assert later.summary["changes"]["types_born"] == [4]


def test_a_collection_has_types(tmp_path):
    table, truth = planted_types(0, 120, 3, 1)
    labs = pd.DataFrame({"lab": np.repeat(["a", "b"], 60)}, table.columns)
    found = dcolbm.collection(table, out=tmp_path / "out", metadata=labs, by="lab", model="iid")
    assert found.summary["group_types"] == [3] and found.summary["group_structure"] == ["types"]
    assert len(pd.read_csv(tmp_path / "out/types.tsv", sep="\t")) == 3
    for _, own in found.samples.groupby("table"):
        assert ari(own, truth, "type") == 1


@pytest.mark.parametrize("n_axes", [1, 3])
def test_a_continuum_is_a_gradient(n_axes):
    model = fit(log_normal(1, np.random.default_rng(0).normal(size=(400, n_axes)), 0.7))
    assert model.summary["structure"] == "gradient" and 2 <= len(model.types) <= 6


@pytest.mark.parametrize(
    ("name", "structure", "least_ari"),
    [
        ("chaillou", "types", 0.95),
        ("kraken_gut_hosts", "types", 0.9),
        ("hmp_metaphlan", "types", 0.85),
        ("soils88_ph", "gradient", None),
        ("silverman_replicates_v2", "none", None),
    ],
)
def test_the_verdict_on_public_tables(data, name, structure, least_ari):
    entry = tables.panel().loc[name]
    model = dcolbm.fit(entry["table"], seed=1)
    assert model.summary["structure"] == structure
    assert (len(model.types) == 1) == (model.sums.shape[1] == 1) == (structure == "none")
    assert not least_ari or ari(model.samples, tables.panel_labels(entry), "type") > least_ari


def test_resamples_keep_subjects_whole(nested, monkeypatch):
    refits, refit = [], Refitter.refit
    monkeypatch.setattr(
        Refitter, "refit", lambda *own: refits.append((own[0].rows, refit(*own))) or refits[-1][1]
    )
    people = pd.DataFrame({"Person": [f"p{k // 10}" for k in range(300)]}, nested[0].columns)
    model = fit(nested[0], metadata=people, subject="person", resamples=4)
    subjects = people["Person"][model.fitted_samples["sample_id"]].to_numpy()
    for rows, each in refits:
        shares = pd.Series(each.kept).groupby(subjects[rows]).mean()
        assert shares.value_counts().to_dict() == {1: 24, 0: 6}
    assert len({each.kept.tobytes() for _, each in refits}) == 4


def test_a_subject_with_nearly_all_the_samples_is_in_every_resample(nested):
    people = pd.DataFrame({"person": ["a", "b", *["c"] * 298]}, nested[0].columns)
    assert (fit(nested[0], metadata=people, subject="person").types["stability"] == 1).all()


def test_a_subject_column_must_exist_and_vary(cli, table_file, tmp_path):
    pd.DataFrame({"who": "me"}, [f"s{k}" for k in range(45)]).to_csv(tmp_path / "m.csv")
    command = ("fit", table_file, "-o", "out", "--metadata", "m.csv", "--subject")
    assert "two subjects" in cli(*command, "who", status=1).output
    assert "donor" in cli(*command, "donor", status=1).output


def test_workers_give_the_same_types_and_stability(model, nested):
    pd.testing.assert_frame_equal(fit(nested[0], workers=2).samples, model.samples, atol=1e-4)


def test_samples_beyond_the_pilot_get_a_stability(nested, small_shards):
    samples = fit(nested[0]).samples
    assert (samples["type_stability"] == 1).all()
    assert samples["block_stability"].between(0, 1).all() and samples["block_stability"].min() < 0.7


def test_blocks_that_only_the_whole_table_supports_are_stable(tmp_path, monkeypatch):
    monkeypatch.setattr("dcolbm.tuning.PILOT_SAMPLES", (300, 300))
    truth = dcolbm.simulate(tmp_path / "t.zarr", taxa=20_000, samples=6000, richness=150)
    model = dcolbm.fit(tmp_path / "t.zarr")
    assert ari(model.samples, tables.planted(truth, "samples")) > 0.95
    assert model.blocks["sample_block_stability"].min() > 0.9


@given(seeds, st.integers(1, 8))
def test_separation_tells_two_clouds_from_the_halves_of_one(seed, n_axes):
    cloud = Points(np.random.default_rng(seed).normal(size=(600, n_axes)), np.ones(600))
    left = cloud.coordinates[:, 0] < 0
    assert separation(cloud[left], cloud[~left]) < 0.3
    other = Points(cloud.coordinates + 12 * np.eye(n_axes)[0], cloud.weights)
    assert separation(cloud, other) == pytest.approx(separation(other, cloud), abs=0.01)
    assert separation(cloud, other) > 0.9


@given(seeds, st.integers(2, 6))
def test_clouds_are_types_however_blocks_divide_them_and_however_far_one_is(seed, n_types):
    rng, types = np.random.default_rng(seed), np.arange(80 * n_types) % n_types
    noise = rng.normal(size=(len(types), 6))
    centres = np.diag([100, 12, 12, 12, 12, 12])
    points, labels = (
        Points(centres[types] + noise, np.ones(len(types))),
        2 * types + (noise[:, 0] > 0),
    )
    found = choose_types(points, labels, points.distances() @ np.eye(2 * n_types)[labels])
    assert adjusted_rand_score(found[labels], types) == 1
