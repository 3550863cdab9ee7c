"""Trees, covariates and missing cells."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.spatial.distance import pdist, squareform
from scipy.special import softmax

import dcolbm
from bench.tables import CHAILLOU, ari, labels, numbered, planted, problem_of, store_of
from bench.tree import shuffled
from dcolbm import InputError
from dcolbm.analysis.held_out import held_out_scores
from dcolbm.inference.em import from_memberships
from dcolbm.io.newick import parse_tree
from dcolbm.io.read import read_tree
from dcolbm.model import brownian
from dcolbm.model.hierarchy import Hierarchy, pruned
from dcolbm.model.laws import Bernoulli, Poisson
from dcolbm.model.priors import phylogenetic
from dcolbm.model.priors.covariates import CovariatePrior
from tests import oracle

seeds = st.integers(0, 10_000)


def random_hierarchy(seed, n_nodes=30):
    rng = np.random.default_rng(seed)
    parents = np.array([-1, *rng.integers(np.arange(1, n_nodes))], np.int32)
    tips = np.setdiff1d(np.arange(n_nodes), parents)
    tree = Hierarchy.of(*pruned(parents, rng.gamma(2, 1, n_nodes), tips))
    below = np.eye(len(tree.parents))
    for node in range(1, len(below)):
        below[node] += below[tree.parents[node]]
    paths = below[tree.leaves][:, 1:]
    return tree, paths * tree.lengths[1:] @ paths.T, rng


@given(seeds)
def test_passes_over_the_tree_agree_with_the_dense_covariance(seed):
    tree, shared, rng = random_hierarchy(seed)
    curvature = rng.uniform(0.1, 1, (len(shared), 1)).astype(np.float32)
    pull = rng.normal(size=curvature.shape).astype(np.float32)
    precision = np.linalg.inv(shared + 1e6) + np.diag(curvature[:, 0])  # The root is free.
    positions = brownian.smooth(tree.parents, tree.lengths, tree.leaves, curvature, pull)
    np.testing.assert_allclose(positions[tree.leaves], np.linalg.solve(precision, pull), atol=1e-3)
    log_det, freedom = phylogenetic._spread(tree.parents, tree.lengths, tree.leaves, curvature)
    assert log_det == pytest.approx(
        np.linalg.slogdet(np.eye(len(shared)) + shared * curvature)[1], abs=1e-3
    )
    assert freedom + 1 == pytest.approx(np.trace(np.linalg.inv(precision) * curvature), abs=1e-3)


@given(seeds)
def test_tree_coordinates_are_those_of_the_dense_matrix(seed):
    tree, shared, _ = random_hierarchy(seed)
    centring = np.eye(len(shared)) - 1 / len(shared)
    expected = np.linalg.eigvalsh(centring @ shared @ centring)[::-1][:3]
    np.testing.assert_allclose((tree.coordinates(3) ** 2).sum(axis=0), expected, rtol=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "(" * 2000 + "t" + "".join(f",t{k}:{k})" for k in range(2000)),
        "(" + ",".join(f"t{k}" for k in range(2000)) + ")",
    ],
    ids=["ladder", "star"],
)
def test_cuts_grow_geometrically_and_nest_in_any_tree(text):
    tree = parse_tree(text)
    cuts = Hierarchy.of(*pruned(tree.parents, tree.lengths, np.append(tree.tips, -1))).cuts()
    sizes = np.array([len(set(cut)) for cut in cuts])
    assert (
        len(cuts) >= 3
        and (sizes[1:] / sizes[:-1] > 2.5).all()
        and (sizes[1:] / sizes[:-1] < 6).all()
    )
    for coarse, fine in zip(cuts, cuts[1:], strict=False):
        assert len(set(zip(coarse, fine, strict=True))) == len(set(fine))


def test_a_tree_places_rare_taxa_and_a_wrong_one_does_no_harm(tmp_path):
    truth = dcolbm.simulate(
        tmp_path / "s.zarr", taxa=8000, samples=200, richness=150, fidelity=0.97
    )
    trees = (None, truth / "tree.nwk", shuffled(truth / "tree.nwk", tmp_path, 0))
    none, right, wrong = (
        dcolbm.fit(tmp_path / "s.zarr", tree=tree, restarts=1, phylo_prior=bool(tree))
        for tree in trees
    )
    rare = [
        ari(m.taxa[m.taxa["prevalence"] <= 3], planted(truth, "taxa")) for m in (none, right, wrong)
    ]
    assert rare[1] > rare[0] + 0.2 and rare[2] > rare[0] - 0.02
    assert right.summary["phylo_strength"] > 1 and wrong.summary["bicl"] >= none.summary["bicl"]

    right.save(tmp_path / "out")
    written = read_tree(tmp_path / "out/tree.nwk")
    assert set(written.names[written.tips]) == set(right.fitted_taxa["taxon_id"])
    strip = (tmp_path / "out/itol_blocks.txt").read_text().split("DATA\n")[1].splitlines()
    assert [int(line.split("\t")[2]) for line in strip] == list(right.fitted_taxa["block"])
    assert pd.read_csv(tmp_path / "out/levels.tsv", sep="\t")["size"].is_monotonic_increasing


def test_a_taxon_that_leaves_its_relatives_is_listed(table_file, tmp_path):
    genera = np.arange(60) % 3
    genera[0] = 1
    (tmp_path / "taxonomy").write_text(
        "".join(f"OTU{k}\tk__B;p__P{g}\n" for k, g in enumerate(genera))
    )
    dcolbm.fit(table_file, tmp_path / "out", taxonomy=tmp_path / "taxonomy", init="tree")
    assert list(pd.read_csv(tmp_path / "out/departures.tsv", sep="\t")["taxon_id"]) == ["OTU0"]
    clades = pd.read_csv(tmp_path / "out/clades.tsv", sep="\t", index_col="clade")
    assert (clades["purity"]["B;P1"], clades["purity"]["B;P2"]) == (0.95, 1)


def test_the_tree_start_alone_finds_the_foods(data):
    model = dcolbm.fit(CHAILLOU, tree=CHAILLOU.with_name("tree.nwk"), init="tree")
    assert ari(model.samples, labels(CHAILLOU, "EnvType")) >= 0.95


@given(seeds)
def test_the_covariate_gradient_matches_finite_differences(seed):
    rng = np.random.default_rng(seed)
    prior = CovariatePrior.of(rng.normal(size=(40, 2)), ["a", "b"])
    sums, at = prior.terms.T @ rng.dirichlet(np.ones(4), 40), rng.normal(size=(3, 4))
    numeric = approx_fprime(at.ravel(), lambda x: prior.objective(sums, x.reshape(3, 4))[0])
    np.testing.assert_allclose(prior.objective(sums, at)[1].ravel(), numeric, atol=1e-4)


def test_planted_coefficients_are_recovered(tmp_path):
    rng, n = np.random.default_rng(0), 12_000
    age, treated = rng.normal(40, 10, n), rng.random(n) < 0.4
    planted_values = np.array([[0, -4, 2], [0, 0.1, -0.05], [0, -1, 1.5]])
    shares = softmax(np.column_stack([np.ones(n), age, treated]) @ planted_values, axis=1)
    blocks = rng.multinomial(1, shares).argmax(axis=1)
    store = store_of(
        rng.random((45, n)) < (0.1 + 0.7 * np.eye(3))[np.arange(45) % 3][:, blocks], tmp_path / "s"
    )
    metadata = pd.DataFrame(
        {"age": age, "arm": np.where(treated, "drug", "placebo")}, numbered(blocks, "s").index
    )
    metadata.to_csv(tmp_path / "metadata.csv")
    options = {"metadata": tmp_path / "metadata.csv", "sample_covariates": "age,arm"}
    model = dcolbm.fit(store, law="bernoulli", restarts=1, **options)
    found = model.tables["coefficients"].pivot(index="term", columns="block", values="coefficient")
    ours = pd.crosstab(blocks, model.samples["block"]).idxmax(axis=1)
    values = found.loc[["intercept", "age", "arm: drug vs placebo"], ours].to_numpy()
    assert (np.abs(values - values[:, :1] - planted_values).max(axis=1) < [0.6, 0.015, 0.3]).all()
    penalty = 2 * np.log(45) + 3 * 2 * np.log(n) + 9 * np.log(45 * n)
    assert model.summary["elbo"] - model.summary["bicl"] == pytest.approx(penalty / 2)


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ("same", "constant"),
        ("gaps", "incomplete.*'s1'"),
        ("x,twice", "'twice' is collinear"),
        ("typo", "mixes numbers"),
    ],
)
def test_faulty_covariates(table_file, tmp_path, columns, words):
    x = np.arange(45)
    frame = pd.DataFrame(
        {"same": "a", "gaps": np.where(x == 1, "NA", "b"), "x": x, "twice": 2 * x + 1}
    )
    frame.assign(typo=np.where(x == 1, "1O", x.astype(str))).rename(index="s{}".format).to_csv(
        tmp_path / "m.csv"
    )
    with pytest.raises(InputError, match=words):
        dcolbm.fit(table_file, metadata=tmp_path / "m.csv", sample_covariates=columns)


def test_fungi_with_the_trees_genetic_distances(data):
    folder = data / "fungus_tree"
    options = {
        "law": "bernoulli",
        "orientation": "samples-by-taxa",
        "restarts": 2,
        "coordinates": 2,
    }
    model = dcolbm.fit(
        folder / "fungus_tree.tsv", taxon_distances=folder / "tree_genetic_distance.tsv", **options
    )
    assert set(model.tables["coefficients"]["term"]) == {
        "intercept",
        "distance axis 1",
        "distance axis 2",
    }


@pytest.mark.parametrize("law", [Bernoulli(), Poisson(), Poisson(margins=False)], ids=repr)
def test_missing_cells_leave_the_likelihood_and_the_margins(tmp_path, law, small_shards):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(2, 1, (40, 1)) * rng.gamma(4, 0.5, 300)).astype(float)
    seen = rng.random(counts.shape) > 0.15
    problem = problem_of(store_of(np.where(seen, counts, np.nan), tmp_path).table, law)
    tau, eta = rng.dirichlet(np.ones(3), 40), rng.dirichlet(np.ones(2), 300)
    fit = from_memberships(problem, tau, eta)

    x = oracle.transformed(counts, law, None) * seen
    exposure = np.outer(problem.effects.margins.by_study().toarray(), problem.sample_margins)
    if law.margins:
        for axis in (0, 1):
            np.testing.assert_allclose((exposure * seen).sum(axis), x.sum(axis), rtol=2e-3)
    assert fit.elbo == pytest.approx(
        oracle.bound(x, exposure * seen, tau, eta, law, seen), rel=1e-6
    )


def test_missing_cells_are_counted_aloud(cli, counts, tmp_path):
    frame = pd.DataFrame(counts).astype(object)
    frame.iloc[0, 1], frame.iloc[2, 3] = "NA", ""
    frame.to_csv(tmp_path / "t.csv")
    assert (
        "2 cells of t.csv are empty or NA"
        in cli("fit", "t.csv", "-o", "out", "--restarts", 1).output
    )
    assert dcolbm.load(tmp_path / "out").summary["n_missing"] == 2


@pytest.mark.parametrize("law", ["hellinger", "bernoulli", "poisson"])
def test_held_out_cells_favour_the_true_model(table_file, law):
    true, flat = (
        dcolbm.fit(
            table_file, law=law, hold_out=0.2, restarts=1, taxon_blocks=n, sample_blocks=n
        ).summary["held_out"]
        for n in (3, 1)
    )
    assert true["deviance"] < 0.8 * flat["deviance"] and true["auc"] > 0.75 > flat["auc"]
    assert true["null_deviance"] == pytest.approx(flat["deviance"], rel=1e-4)


def test_no_held_out_value_reaches_the_fit(tmp_path, counts, monkeypatch):
    hidden = []
    monkeypatch.setattr("dcolbm.tuning.IN_MEMORY_NONZERO", 0)  # The table then keeps its order.
    monkeypatch.setattr(
        "dcolbm.pipeline.fit.held_out_scores",
        lambda parts: hidden.append(parts[0][1]),
    )
    counts = np.delete(np.delete(counts, 7, 0), 4, 1)
    first = dcolbm.fit(store_of(counts, tmp_path / "a"), hold_out=0.2, restarts=1)
    counts[hidden[0].taxa, hidden[0].samples] *= 50
    second = dcolbm.fit(store_of(counts, tmp_path / "b"), hold_out=0.2, restarts=1)
    assert hidden[1].values.sum() == 50 * hidden[0].values.sum() > 0
    assert first.summary["elbo"] == second.summary["elbo"]


def terms_of(folder):
    table = pd.read_csv(folder / "coefficients.tsv", sep="\t")
    return table.pivot(index="term", columns="block", values="coefficient")


def test_a_trait_of_the_taxa_explains_their_blocks(cli, table_file, tmp_path):
    traits = pd.DataFrame({"spores": np.where(np.arange(60) % 3 == 1, "yes", "no")})
    traits.rename(index="OTU{}".format)[::-1].to_csv(tmp_path / "traits.csv")
    options = ("--taxon-metadata", "traits.csv", "--taxon-covariates", "Spores", "--restarts", 1)
    cli("fit", table_file, "-o", "out", "--no-report", *options)
    found = terms_of(tmp_path / "out").loc["spores: yes vs no"].sort_values()
    assert found.index[-1] == dcolbm.load(tmp_path / "out").taxa["block"][1]
    assert found.iloc[-1] > found.iloc[-2] + 3
    assert (
        "needs --taxon-metadata" in cli("fit", table_file, "-o", "x", *options[2:], status=1).output
    )


def test_the_tree_s_axes_explain_the_taxon_blocks(table_file, tmp_path):
    clades = ("(" + ",".join(f"OTU{k}:1" for k in range(g, 60, 3)) + "):5" for g in range(3))
    (tmp_path / "tree.nwk").write_text(f"({','.join(clades)});")
    plain, explained = (
        dcolbm.fit(table_file, tree=tmp_path / "tree.nwk", restarts=1, **options)
        for options in ({}, {"taxon_covariates": "tree", "coordinates": 2})
    )
    assert explained.summary["elbo"] > plain.summary["elbo"] + 0.8 * 59 * np.log(3)


@pytest.fixture
def undecided(counts, tmp_path):
    """Three new samples whose reads favour no block, each at the place of one block's samples."""
    ids = [f"s{k}" for k in range(48)]
    pd.DataFrame(1, [f"OTU{k}" for k in (0, 1, 2)], ids[45:]).to_csv(tmp_path / "new.csv")
    pd.DataFrame({"site": ["gut", "skin", "mouth"] * 16}, ids).to_csv(tmp_path / "sites.csv")
    places = np.eye(3)[np.arange(48) % 3] + np.random.default_rng(0).normal(0, 0.02, (48, 3))
    pd.DataFrame(squareform(pdist(places)), ids, ids).to_csv(tmp_path / "distances.csv")


@pytest.mark.parametrize(
    ("given", "more"),
    [
        (("--metadata", "sites.csv"), ("--sample-covariates", "site")),
        (("--sample-distances", "distances.csv"), ("--coordinates", 2)),
    ],
)
def test_covariates_place_new_samples_whose_reads_do_not(cli, table_file, undecided, given, more):
    cli("fit", table_file, "-o", "out", "--no-report", "--law", "poisson", *given, *more)
    cli("assign", "out", "new.csv", "-o", "placed", *given)
    placed = pd.read_csv("placed/samples.tsv", sep="\t")
    assert list(placed["block"]) == list(dcolbm.load("out").samples["block"][:3])
    assert placed["probability"].min() > 0.9
    assert "by their reads alone" in cli("assign", "out", "new.csv", "-o", "blind").output
    assert pd.read_csv("blind/samples.tsv", sep="\t")["block"].nunique() == 1


def test_cells_are_held_out_in_the_samples_named(cli, counts, tmp_path, monkeypatch):
    hidden = []
    monkeypatch.setattr(
        "dcolbm.pipeline.fit.held_out_scores",
        lambda parts: hidden.append(parts[0][1]) or held_out_scores(parts),
    )
    frame = pd.DataFrame(np.delete(np.delete(counts, 7, 0), 4, 1)).add_prefix("s")
    frame.add_prefix("OTU", axis=0).to_csv(tmp_path / "t.csv")
    pd.DataFrame({"site": ["gut", "skin"] * 22}, frame.columns).to_csv(tmp_path / "m.csv")
    options = ("--metadata", "m.csv", "--hold-out", 0.2, "--no-report", "--hold-out-in")
    cli("fit", "t.csv", "-o", "out", *options, "site=skin")
    rows = dcolbm.load(tmp_path / "out").sample_axis.rows
    assert set(rows[hidden[0].samples]) == set(range(1, 44, 2))
    assert len(hidden[0].samples) == pytest.approx(0.2 * 59 * 22, rel=0.2)
    assert "nose" in cli("fit", "t.csv", "-o", "x", *options, "site=nose", status=1).output
