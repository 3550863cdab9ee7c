import json

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import adjusted_rand_score

import dcolbm
from bench import family, planted
from dcolbm import tuning
from dcolbm.data.graph import Graph
from dcolbm.inference.em import Stop, em, from_nodes, taxon_e_step, taxon_features
from dcolbm.inference.problem import Problem
from dcolbm.model.laws import Bernoulli, Poisson
from tests import oracle
from tests.helpers import one_line

LAWS = [Bernoulli(), Poisson(margins=False), Poisson()]
CYCLE = np.array([[0.05, 0.5, 0.05], [0.05, 0.05, 0.5], [0.5, 0.05, 0.05]])
APART = 0.05 + 0.4 * np.eye(3)


def network(alpha, n_nodes, seed, directed=False, counts=False, shares=None):
    """A square frame, and each node's block."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(len(alpha), n_nodes, p=shares)
    means = alpha[np.ix_(labels, labels)]
    edges = rng.poisson(4 * means) if counts else rng.binomial(1, means)
    edges = edges - np.diag(np.diag(edges)) if directed else np.triu(edges, 1) + np.triu(edges, 1).T
    names = [f"n{k}" for k in range(n_nodes)]
    return pd.DataFrame(edges, names, names), labels


def fit(data, *out, **options):
    return dcolbm.fit(data, *out, unipartite=True, **{"resamples": 0} | options)


def listed(frame):
    edges = frame.stack().rename_axis(["source", "target"]).rename("weight").reset_index()
    return edges[edges["weight"] > 0]


@pytest.mark.parametrize("law", LAWS, ids=str)
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("missing", [0, 0.15])
def test_criteria_and_the_e_step_agree_with_the_oracle(law, directed, missing):
    rng = np.random.default_rng(7)
    edges = network(APART + CYCLE * directed, 20, 1, directed, law.needs_counts)[0].to_numpy(float)
    gaps = np.triu(rng.random(edges.shape) < missing, 1)
    gaps |= np.tril(rng.random(edges.shape) < missing, -1) if directed else gaps.T
    edges, seen = edges * ~gaps, ~gaps & ~np.eye(20, dtype=bool)
    problem = Problem.of_graphs(
        [Graph([csr_array(edges)], csr_array(gaps.astype(float)), directed)], law
    )
    tau = rng.dirichlet(np.full(3, 0.4), 20)
    start = from_nodes(problem, tau)
    assert (start.bicl, start.icl) == pytest.approx(
        oracle.network_criteria(edges, seen, tau, law, directed), abs=1e-3
    )
    features = taxon_features(problem, start.effects, start.samples)
    step = taxon_e_step(problem, start, start.samples, features)[1]
    assert step == pytest.approx(oracle.network_step(edges, seen, tau, law, directed), abs=1e-4)
    history = em(problem, start, Stop(start.elbo, 1e-6, 100)).history
    assert np.diff([start.elbo, *history]).min() > -2e-3


@pytest.mark.parametrize(("law", "theirs"), [(LAWS[0], -520.66), (LAWS[1], -1589.52)], ids=str)
def test_the_trees_reach_the_icl_of_blockmodels(data, law, theirs):
    shared = family.shared_fungi()
    model = fit(shared, law=law.name, margins=False)
    seen, tau = (
        ~np.eye(51, dtype=bool),
        model.taxon_axis.memberships.toarray()[model.taxon_axis.nodes],
    )
    edges = (shared if law.needs_counts else shared > 0).to_numpy(float) * seen
    assert model.record.icl == pytest.approx(
        oracle.network_criteria(edges, seen, tau.astype(float), law, False)[1], abs=0.05
    )
    assert model.record.icl >= theirs


def test_a_large_sparse_network_is_recovered():
    edges, labels = planted.communities(4000, 120_000, 8, seed=1)
    model = dcolbm.fit(planted.adjacency(edges, 4000), unipartite=True, resamples=2)
    assert adjusted_rand_score(labels, model.taxa["block"]) > 0.99
    assert model.taxa["block_stability"].mean() > 0.95


@pytest.mark.parametrize("counts", [False, True])
def test_edges_go_from_rows_to_columns(counts):
    frame, labels = network(CYCLE, 90, 2, directed=True, counts=counts)
    model = fit(frame.rename_axis("sample"))
    assert (
        model.summary["network"] == "directed"
        and model.law.name == ("bernoulli", "poisson")[counts]
    )
    assert adjusted_rand_score(labels, model.taxa["block"]) == 1
    first, second = (frame.index[labels == k][0] for k in (0, 1))
    forth, back = model.expected(
        pd.DataFrame({"taxon_id": [first, second], "sample_id": [second, first]})
    )
    assert forth > 4 * back


@pytest.mark.parametrize("directed", [False, True])
def test_chance_edges_are_one_block(directed):
    assert len(fit(network(np.array([[0.1]]), 150, 3, directed)[0]).alpha) == 1


def test_a_network_is_the_same_however_it_is_saved(tmp_path):
    frame, labels = network(APART, 60, 4, counts=True)
    upper, above = frame * np.tri(60, dtype=int).T, np.tri(60, dtype=bool).T
    files = {
        "shuffled.csv": frame.sample(frac=1, random_state=0)
        .sample(frac=1, axis=1, random_state=1)
        .to_csv(),
        "loops.csv": (frame + 9 * np.eye(60, dtype=int)).to_csv(),
        "triangle.csv": upper.to_csv(),
        "blank.csv": frame.where(above).to_csv(),
        "both.tsv": listed(frame).iloc[:, ::-1].to_csv(sep="\t", index=False),
        "once.csv": listed(upper).set_axis(["From", "To", "Weight"], axis=1).to_csv(sep=";"),
    }
    expected = fit(frame)
    assert adjusted_rand_score(labels, expected.taxa["block"]) == 1
    for name, text in files.items():
        (tmp_path / name).write_text(text)
        model = fit(tmp_path / name)
        assert model.record.bicl == expected.record.bicl, name
        assert (
            model.taxa.set_index("taxon_id")["block"].to_dict()
            == expected.taxa.set_index("taxon_id")["block"].to_dict()
        )


def test_the_command_writes_a_result_that_cuts(cli, tmp_path):
    frame = network(APART, 70, 5)[0]
    listed(frame).drop(columns="weight").to_csv(tmp_path / "edges.csv", index=False)
    assert "Wrote 3 blocks of nodes" in cli("fit", "edges.csv", "--unipartite", "-o", "out").output
    assert "stochastic block model" in (tmp_path / "out/report.html").read_text()
    cli("cut", "out", "--taxon-blocks", 2, "-o", "two")
    two = dcolbm.load(tmp_path / "two")
    assert two.taxa["block"].equals(two.samples["block"]) and two.alpha == pytest.approx(
        two.alpha.T
    )
    order = two.fitted_taxa["taxon_id"]
    edges, tau = frame.loc[order, order].to_numpy(float), two.taxon_axis.memberships.toarray()
    expected = oracle.network_criteria(
        edges, ~np.eye(70, dtype=bool), tau.astype(float), Bernoulli(), False
    )
    assert (two.record.bicl, two.record.icl) == pytest.approx(expected, abs=0.05)
    assert "of a network" in one_line(
        cli("assign", "out", "edges.csv", "-o", "new", status=1).output
    )


@pytest.mark.parametrize("directed", [False, True])
def test_held_out_edges_are_never_seen(directed):
    scores = fit(network(APART, 90, 6, directed)[0], hold_out=0.2).summary["held_out"]
    assert scores["auc"] > 0.7 and scores["deviance"] < scores["null_deviance"]
    noise = network(np.array([[0.2]]), 90, 6, directed)[0]
    assert fit(noise, hold_out=0.2, taxon_blocks=6).summary["held_out"]["auc"] < 0.56


def test_covariates_and_relatives_place_the_nodes_that_say_little(tmp_path):
    frame, labels = network(APART, 150, 7)
    frame, unseen = frame.astype(float), np.arange(150) < 30
    frame.loc[unseen] = frame.loc[:, unseen] = np.nan
    lineages = {
        f"n{k}": f"k__Bacteria;p__P{block};c__C{block}{k % 5}" for k, block in enumerate(labels)
    }
    metadata = pd.Series(labels, frame.index, name="guild").map("g{}".format)
    assert adjusted_rand_score(labels, fit(frame).taxa["block"]) < 0.9
    for options in (
        {"taxonomy": lineages, "phylo_prior": True, "init": "tree"},
        {"taxonomy": lineages, "taxon_covariates": "phylum"},
        {"metadata": metadata, "sample_covariates": "guild"},
    ):
        model = fit(frame, **options)
        assert adjusted_rand_score(labels, model.taxa["block"]) == 1, options
        assert model.summary["init"] == "tree" or "coefficients" in model.tables


@pytest.mark.parametrize("directed", [False, True])
def test_a_collection_shares_blocks_and_finds_its_groups(directed, tmp_path):
    alpha = np.array([[0.6, 0.05, 0.2], [0.05, 0.35, 0.05], [0.2, 0.05, 0.05]])
    (first, a), (second, b) = (
        network(alpha, 100, 1, directed),
        network(alpha, 120, 2, directed, shares=[0.7, 0.15, 0.15]),
    )
    found = dcolbm.collection(first, second, unipartite=True, resamples=2, out=tmp_path / "out")
    assert json.loads((tmp_path / "out/summary.json").read_text())["model"] == "pi"
    assert adjusted_rand_score(np.append(a, b), found.taxa["block"]) > 0.93
    assert set(found.summary["compared"]) == {"iid", "pi", "separate"}
    other, again = network(0.8 - APART, 80, 3, directed)[0], network(alpha, 100, 4, directed)[0]
    found = dcolbm.collection(
        first, other, again, unipartite=True, model="iid", partition=True, resamples=0
    )
    assert found.groups == [["table1", "table3"], ["table2"]]


def test_lists_of_edges_may_be_frames_or_parquet_and_may_repeat(tmp_path):
    frame = network(CYCLE, 50, 10, directed=True, counts=True)[0]
    edges, expected = listed(frame), fit(frame).record.bicl
    edges.to_parquet(tmp_path / "edges.parquet")
    repeated = edges.loc[edges.index.repeat(edges["weight"]), ["target", "source"]]
    repeated.to_csv(tmp_path / "repeated.csv", index=False)
    for data in (edges, tmp_path / "edges.parquet", tmp_path / "repeated.csv"):
        assert fit(data).record.bicl == expected
    unnamed = edges.rename(columns={"weight": "visits"})
    assert fit(unnamed, value_column="visits").record.bicl == expected
    with pytest.raises(dcolbm.InputError, match="'visits' beside its edges"):
        fit(unnamed)


def test_numbered_nodes_are_the_same_as_whole_numbers_and_as_floats(tmp_path):
    edges = listed(network(APART, 45, 3)[0])
    ends = {end: edges[end].str[1:].astype(int) for end in ("source", "target")}
    clean, mixed = pd.DataFrame(ends), pd.DataFrame(ends).astype({"source": float})
    mixed.to_csv(tmp_path / "edges.csv", index=False)
    for given in (mixed, tmp_path / "edges.csv"):
        pd.testing.assert_frame_equal(fit(given).taxa, fit(clean).taxa)
    assert set(fit(clean.astype(float)).taxa["taxon_id"]) == {f"{k}.0" for k in range(45)}
    with_hub = pd.concat([mixed.astype(str), pd.DataFrame({"source": ["1.0"], "target": ["hub"]})])
    assert len(fit(with_hub).taxa) == 46
    assert len(fit(clean.astype(str).replace("2", "1,000")).taxa) == 45
    versions = pd.DataFrame({"source": ["1", "1", "1.1"], "target": ["1.0", "1.1", "1.10"]})
    assert set(fit(versions, directed=False).taxa["taxon_id"]) == {"1", "1.0", "1.1", "1.10"}


def test_a_hub_is_no_total_but_the_sums_of_a_square_are(tmp_path):
    pairs = [("Total", leaf) for leaf in "abcd"] + [("x", "a"), ("x", "b"), ("y", "c"), ("y", "d")]
    pd.DataFrame(pairs, columns=["source", "target"]).to_csv(tmp_path / "edges.csv", index=False)
    assert set(fit(tmp_path / "edges.csv", directed=True).taxa["taxon_id"]) == {"Total", *"abcdxy"}
    square = network(APART, 30, 0)[0]
    summed = square.assign(Total=square.sum(axis=1))
    pd.concat([summed, summed.sum().to_frame("Total").T]).to_csv(tmp_path / "square.csv")
    assert list(fit(tmp_path / "square.csv").taxa["taxon_id"]) == list(square.index)


def test_the_networks_of_a_collection_hide_cells_at_one_rate(monkeypatch):
    monkeypatch.setattr(tuning, "MOST_HIDDEN", 600)
    networks = network(0.8 - APART, 60, 1)[0], network(APART, 180, 2)[0]
    options = {"model": "iid", "partition": True, "hold_out": 0.2, "resamples": 0}
    found = dcolbm.collection(*networks, unipartite=True, **options)
    assert len(found.groups) == 2
    scores = found.summary["held_out"]
    assert scores["n_zeros"] + scores["n_nonzero"] == pytest.approx(600, rel=0.15)  # a pair once
    assert scores["deviance"] < scores["null_deviance"] and scores["n_nonzero_unscored"] == 0


def test_only_a_network_is_read_as_one(tmp_path):
    frame = network(CYCLE, 30, 10, directed=True, counts=True)[0]
    long = listed(frame).set_axis(["taxon", "sample", "count"], axis=1)
    long.insert(0, "target", "16S")
    long.insert(0, "source", "gut")
    long.to_csv(tmp_path / "long.csv", index=False)
    assert dcolbm.fit(tmp_path / "long.csv", resamples=0).summary["n_taxa"] == 30
    names = {"n3": "pH", "n4": "age", "n5": "temperature"}
    frame = frame.rename(index=names, columns=names)
    frame.to_csv(tmp_path / "square.csv")
    assert len(fit(tmp_path / "square.csv").taxa) == len(fit(frame).taxa) == 30


def test_a_store_keeps_the_direction_of_edges(tmp_path):
    frame = network(CYCLE, 40, 10, directed=True)[0]
    frame.rename_axis("sample").to_csv(tmp_path / "square.csv")
    listed(frame).to_csv(tmp_path / "edges.csv", index=False)
    for name, options in (("square", {}), ("edges", {"format": "edges"})):
        store = dcolbm.ingest(tmp_path / f"{name}.zarr", tmp_path / f"{name}.csv", **options)
        assert fit(store).alpha == pytest.approx(fit(frame).alpha)


def test_a_few_mutual_edges_leave_the_direction_open():
    edges = listed(network(APART, 80, 11)[0] * np.tri(80, dtype=int))
    repeat = edges[:1].rename(columns={"source": "target", "target": "source"})
    with pytest.raises(dcolbm.InputError, match="give --directed or --no-directed"):
        fit(pd.concat([edges, repeat]))
    assert len(fit(pd.concat([edges, repeat]), directed=False).alpha) == 3


def test_filters_see_an_edge_from_both_its_ends():
    frame, labels = network(APART, 60, 12)
    metadata = pd.Series(labels, frame.index, name="guild").map("g{}".format)
    model = fit(
        (frame * np.tri(60, dtype=int)).iloc[:, ::-1],
        metadata=metadata,
        min_prevalence=8,
        drop_samples="guild=g0",
    )
    assert list(model.taxa["prevalence"]) == list(frame.sum())
    assert list(model.taxa["block"].notna()) == list((frame.sum() >= 8) & (labels > 0))
    assert model.associations.set_index("column")["strength"]["guild"] == pytest.approx(1)


def test_weights_that_vary_much_make_no_blocks_and_hide_none():
    spread = np.triu(np.random.default_rng(0).geometric(0.1, (150, 150)))
    for alpha in (np.array([[0.1]]), APART):
        model = fit(network(alpha, 150, 13)[0] * (spread + spread.T))
        assert len(model.alpha) == len(alpha) and model.law.dispersion > 5
    assert fit(network(APART, 150, 13, counts=True)[0]).law.dispersion == 1


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("law", ["bernoulli", "poisson"])
def test_a_star_survives_resamples_without_its_hub(law, tmp_path):
    star = np.pad(np.ones((1, 9)), ((0, 9), (1, 0)))
    model = fit(star, tmp_path / "out", law=law, directed=True, resamples=10)
    assert model.taxa["block"][1:].nunique() == 1


def test_workers_give_the_same_blocks():
    frame = network(APART, 60, 8)[0]
    assert fit(frame, workers=2, resamples=2).taxa.equals(fit(frame, resamples=2).taxa)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda frame: frame.iloc[1:], {}, "'n0' only as columns"),
        (lambda frame: frame * 0.3, {}, "give --law bernoulli"),
        (lambda frame: frame * 0 + np.eye(20), {}, "no edge"),
        (lambda frame: frame, {"law": "negative-binomial"}, "bernoulli or poisson"),
        (lambda frame: frame, {"rank": "genus"}, "--rank is for tables"),
        (lambda frame: frame, {"taxon_blocks": 2, "sample_blocks": 3}, "one number of blocks"),
    ],
)
def test_refusals_name_their_cause(change, options, message):
    with pytest.raises(dcolbm.InputError, match=message):
        fit(change(network(APART, 20, 9)[0]), **options)
