import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.special import digamma, polygamma
from sklearn.metrics import adjusted_rand_score

import dcolbm
from bench import family, tables
from bench.planted import co_occurring
from dcolbm.data.table import CountTable
from dcolbm.inference.gram import moments
from dcolbm.parallel.executor import SERIAL
from tests.helpers import one_line

COMMON = {"spread": 1, "depth": 20_000}


def named(counts):
    return pd.DataFrame(counts).add_prefix("ASV", axis=0).add_prefix("S")


@pytest.fixture(scope="module")
def modular():
    counts, labels, _ = co_occurring((60, 200), 1, modules=(20, 15, 10), **COMMON)
    return named(counts), labels


def test_fastspar_is_matched_and_its_strong_pairs_are_edges(data):
    assert family.fastspar_difference() <= 0.05
    edges = dcolbm.network(data / "sparcc/counts.tsv").edges
    assert list(edges["source"] + "-" + edges["target"])[:3] == ["0-1", "10-11", "12-13"]


@pytest.mark.parametrize("seed", range(4))
def test_the_gram_product_gives_the_dense_covariance(seed):
    counts, _, studies = co_occurring((15, 80), seed, depth=100, studies=3)
    found = moments(CountTable.of(counts.T), np.ones(80), studies, SERIAL).covariance()
    logs = pd.DataFrame(digamma(counts.T + 1))
    logs -= logs.groupby(studies).transform("mean")
    expected = logs.T @ logs / 77 + np.diag(polygamma(1, counts + 1).mean(axis=1))
    assert found == pytest.approx(expected.to_numpy())


@pytest.mark.parametrize("design", family.NULLS.values(), ids=family.NULLS)
def test_independent_taxa_seldom_give_an_edge(design):
    sizes = [(60, 150)] * 30 + [(100, 8000)] * 2
    assert (
        sum(family.planted_network(size, seed, 0, **design)[0] for seed, size in enumerate(sizes))
        <= 2
    )


@pytest.mark.parametrize("seed", range(3))
def test_planted_modules_are_recovered(seed):
    false, ari = family.planted_network(
        (120, 300), seed, modules=(30, 20, 20, 10), dominant=True, **COMMON
    )
    assert false <= 0.05 and ari >= 0.95


def test_small_modules_stay_apart_and_a_large_one_is_not_turned_inside_out():
    counts, labels, _ = co_occurring((120, 300), 0, modules=(5,) * 20, strength=0.8, **COMMON)
    found = dcolbm.network(named(counts))
    assert (
        len(found.modules) == 20
        and adjusted_rand_score(labels, found.taxa["module"].fillna(0)) > 0.95
    )
    false, ari = family.planted_network((100, 300), 0, modules=(45,), **COMMON)
    assert false <= 0.05 and ari > 0.95


def test_a_pseudocount_is_refused():
    with pytest.raises(dcolbm.InputError, match="looks like a pseudocount"):
        dcolbm.network(named(co_occurring((60, 80), 3)[0] + 1))


def test_groups_that_exclude_each_other_are_two_modules():
    rng, signs = np.random.default_rng(0), np.repeat([1, -1, 0], [15, 15, 30])
    logs = signs[:, None] * rng.normal(size=300) + 0.8 * rng.normal(size=(60, 300))
    found = dcolbm.network(named(rng.poisson(200 * np.exp(logs))))
    assert adjusted_rand_score(signs, found.taxa["module"].fillna(0)) > 0.9
    assert list(found.modules["negative_outside"] > 200) == [True, True]


def test_studies_make_edges_unless_they_are_adjusted_for():
    counts, _, studies = co_occurring((40, 300), 2, studies=3, **COMMON)
    frame = named(counts)
    metadata = pd.Series(studies, frame.columns, name="study").map("study{}".format)
    assert len(dcolbm.network(frame).edges) > 100
    adjusted = dcolbm.network(frame, metadata=metadata, adjust_for="study")
    assert adjusted.edges.empty and (adjusted.correlations - np.eye(40)).abs().max().max() < 0.3


def test_the_order_of_the_file_has_no_say(modular):
    frame = modular[0]
    first = dcolbm.network(frame)
    second = dcolbm.network(
        frame.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=0).T
    )
    assert second.correlations.loc[frame.index, frame.index].to_numpy() == pytest.approx(
        first.correlations.to_numpy()
    )
    assert (
        second.taxa.set_index("taxon_id").loc[frame.index].equals(first.taxa.set_index("taxon_id"))
    )
    for edge in second.edges.itertuples():
        assert edge.correlation == first.correlations.loc[edge.source, edge.target]


def test_shards_and_workers_have_no_say(modular, tmp_path, small_shards):
    store = tables.store_of(modular[0], tmp_path / "store.zarr")
    assert len(store.table.shards) > 2
    here, there = (dcolbm.network(store, workers=n) for n in (0, 2))
    assert here.edges.equals(there.edges) and here.taxa.equals(there.taxa)
    assert here.correlations.to_numpy() == pytest.approx(
        dcolbm.network(modular[0]).correlations.to_numpy(), abs=2e-4
    )


def test_the_command_writes_everything_and_compares_with_a_fit(modular, cli, tmp_path):
    frame, labels = modular
    frame = frame.rename(index={"ASV0": '<b>&"$x$'})
    frame.to_csv(tmp_path / "table.csv")
    cli("fit", "table.csv", "-o", "fit", "--no-report", "--resamples", 0)
    said = cli("network", "table.csv", "-o", "net", "--fit", "fit").output
    assert "45 taxa are in 3 modules" in said and "adjusted Rand index" in said
    read = {
        name: pd.read_csv(tmp_path / f"net/{name}.tsv", sep="\t")
        for name in ("correlations", "edges", "taxa", "agreement")
    }
    assert (
        list(read["correlations"]["taxon_id"])
        == list(read["correlations"])[1:]
        == list(frame.index)
    )
    assert adjusted_rand_score(labels, read["taxa"]["module"].fillna(0)) == 1
    both = read["taxa"].dropna(subset="module")
    assert both["taxon_block"].equals(
        dcolbm.load(tmp_path / "fit").taxa["block"][both.index].astype(int)
    )
    index = json.loads((tmp_path / "net/summary.json").read_text())["ari_with_taxon_blocks"]
    assert index == pytest.approx(
        adjusted_rand_score(both["module"], both["taxon_block"]), abs=1e-4
    )
    assert read["agreement"]["n_taxa"].sum() == 45
    graph = nx.read_graphml(tmp_path / "net/network.graphml")
    assert not graph.is_directed() and graph.number_of_edges() == len(read["edges"])
    assert dict(graph.degree) == dict(
        zip(read["taxa"]["taxon_id"], read["taxa"]["degree"], strict=True)
    )
    assert graph.nodes[frame.index[0]]["module"] == 1
    assert "<b>&" not in (tmp_path / "net/report.html").read_text()
    assert "holds a model" in one_line(
        cli("network", "table.csv", "-o", "fit", "--overwrite", status=1).output
    )


def test_the_most_prevalent_taxa_or_clades_are_taken_and_counted(tmp_path):
    frame = named(co_occurring((60, 80), 3, depth=300)[0])
    found = dcolbm.network(frame, tmp_path / "out", max_taxa=10)
    prevalence = (frame > 0).sum(axis=1)
    assert (
        prevalence[found.correlations.index].min()
        >= prevalence.drop(found.correlations.index).max()
    )
    assert "The 10 most prevalent of" in (tmp_path / "out/report.html").read_text()
    lineages = {name: f"k__Bacteria;p__P{k % 8}" for k, name in enumerate(frame.index)}
    by_phylum = dcolbm.network(frame, taxonomy=lineages, rank="phylum").correlations
    summed = dcolbm.network(
        frame.groupby(lambda name: "Bacteria;" + lineages[name][-2:]).sum()
    ).correlations
    assert by_phylum.loc[summed.index, summed.index].to_numpy() == pytest.approx(
        summed.to_numpy(), abs=2e-4
    )


def test_a_missing_cell_is_not_a_zero(modular):
    frame = modular[0].astype(float)
    frame.iloc[3, :5] = np.nan
    found = dcolbm.network(frame)
    assert found.summary["samples_left_out"] == {"with a missing cell": 5}
    assert found.correlations.to_numpy() == pytest.approx(
        dcolbm.network(frame.iloc[:, 5:]).correlations.to_numpy(), abs=2e-4
    )


def test_a_taxon_with_many_missing_cells_goes_in_place_of_its_samples(modular):
    frame = modular[0].astype(float)
    frame.iloc[3, :100] = np.nan
    found = dcolbm.network(frame)
    assert found.summary["n_samples"] == 200 and found.taxa["reason"][3] == "too many missing cells"


def test_too_small_a_table_is_refused(modular):
    for part, message in (
        (modular[0][:3], "needs 4 taxa"),
        (modular[0].iloc[:, :5], "needs 6 samples"),
    ):
        with pytest.raises(dcolbm.InputError, match=message):
            dcolbm.network(part)
