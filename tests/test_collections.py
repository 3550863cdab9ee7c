import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_mutual_info_score

import dcolbm
from bench.collections import NETWORKS, UK, partition_ari, three_structures
from bench.tables import ari, dense, planted, problem_of
from dcolbm import InputError
from dcolbm.data.table import CountTable
from dcolbm.inference.calibrate import calibrate
from dcolbm.inference.effects import StudyEffects
from dcolbm.inference.em import Stop, em, from_memberships
from dcolbm.model.agreement import adjusted_information
from dcolbm.model.criteria import penalty
from dcolbm.model.laws import Bernoulli, Poisson
from dcolbm.model.priors.studies import StudyPrior
from dcolbm.search.collections.joint import Member, Variant, joint_problem


def members_of(matrices, law):
    tables = [CountTable.of(np.asarray(matrix).T) for matrix in matrices]
    return [Member(table, calibrate(table, law, 0)) for table in tables]


@pytest.mark.parametrize("name", ["colsbm_kenya_iid", "colsbm_uk4_iid", "colsbm_all5_pirho"])
def test_colsbm_criteria_are_reproduced(data, name):
    peer = json.loads((data / "peer_fits.json").read_text())[name]
    members = members_of([dense(data / path) for path in peer["tables"]], Bernoulli())
    problem = joint_problem(members, Variant(peer["model"]))
    fit = from_memberships(problem, np.vstack(peer["tau_row"]), np.vstack(peer["tau_col"]))
    # colSBM's criteria are at its stored parameters, which are not quite the M step's.
    gain, cost = problem.law.coefficients(np.array(peer["alpha"]))
    elbo = (fit.sums * gain - fit.exposure * cost).sum()
    for side, shares in ((fit.taxa, peer["pi"]), (fit.samples, peer["rho"])):
        elbo += (side.prior * np.log(shares)[: len(side.prior)]).sum() + side.entropy
    supports = [np.array(peer[f"support_{axis}"]).T for axis in ("row", "col")]
    own = problem.penalty(fit.blocks, supports)
    assert (elbo, own, elbo - own) == pytest.approx(
        (peer["elbo"], peer["penalty"], peer["bicl"]), abs=1e-6
    )


def test_the_penalty_of_partial_supports():
    priors = [StudyPrior(sum(sizes), np.repeat([0, 1], sizes), 2) for sizes in ((10, 30), (20, 40))]
    supports = np.array([[1, 1, 0], [0, 1, 1]], bool), np.array([[1, 0], [1, 1]], bool)
    assert 2 * penalty(priors, (3, 2), 1400, supports) == pytest.approx(58.5616, abs=1e-4)


@given(st.integers(0, 999), st.sampled_from(["pirho", "bernoulli δ", "poisson δ", "adjusted"]))
def test_the_bound_never_falls_with_studies_and_missing_cells(seed, kind):
    rng = np.random.default_rng(seed)
    matrices = [
        rng.poisson(scale * rng.gamma(2, 0.5, (20, 30))).astype(float) for scale in (0.5, 2)
    ]
    for matrix in matrices:
        matrix[rng.random(matrix.shape) < 0.05] = np.nan
        matrix[np.arange(30) % 20, np.arange(30)] = 1
    if kind == "adjusted":
        table = CountTable.of(np.hstack(matrices).T)
        problem = problem_of(table, Poisson(), studies=np.repeat([0, 1], 30), effects=StudyEffects)
    else:
        law = Poisson(margins=False) if "poisson" in kind else Bernoulli()
        problem = joint_problem(members_of(matrices, law), Variant("pirho", "δ" in kind))
    tau, eta = (rng.dirichlet(np.full(3, 0.3), n) for n in problem.shape)
    start = from_memberships(problem, tau, eta)
    assert (
        np.diff([start.elbo, *em(problem, start, Stop(start.elbo, 0, 20)).history]).min()
        > 1e-6 * start.elbo
    )


def test_kenya_is_set_apart_from_the_uk(data, cli, tmp_path):
    cli(
        "collection",
        data / "baldock/Kenya.tsv",
        *UK,
        "--law",
        "bernoulli",
        "--model",
        "iid",
        "--partition",
        "-o",
        "out",
    )
    result = dcolbm.load(tmp_path / "out")
    assert result.groups == [["Bristol", "Edinburgh", "Leeds", "Reading"], ["Kenya"]]
    assert result.summary["bicl"] > -9466.95
    assert result.dissimilarities.sum().idxmax() == "Kenya"
    assert len(result.taxa) == sum(len(dense(path)) for path in data.glob("baldock/*"))


def test_simulated_structures_are_told_apart(tmp_path):
    paths, kinds = three_structures(tmp_path, 5, n_tables=9)
    assert (
        partition_ari(dcolbm.collection(*paths, model="iid", partition=True, **NETWORKS), kinds)
        == 1
    )


def test_a_half_that_mixes_two_structures_does_not_hide_all_three(tmp_path):
    paths, kinds = three_structures(tmp_path, 1)
    found = dcolbm.collection(*paths, model="pirho", partition=True, **NETWORKS)
    assert partition_ari(found, kinds) > 0.8


def save_tables(folder, means, law):
    rng, paths = np.random.default_rng(0), [folder / f"table{k}.csv" for k in range(len(means))]
    for k, (path, mean) in enumerate(zip(paths, means, strict=True)):
        table = rng.binomial(1, mean) if law == "bernoulli" else rng.poisson(mean)
        pd.DataFrame(table).add_prefix(f"OTU{k}", axis=0).add_prefix("s").to_csv(path)
    return paths


ALPHA = np.array([[0.8, 0.1, 0.3], [0.1, 0.6, 0.1], [0.4, 0.1, 0.9]])


@pytest.mark.parametrize("law", ["hellinger", "bernoulli", "poisson"])
def test_tables_with_no_taxon_in_common_share_their_blocks(tmp_path, law):
    blocks = np.arange(90) % 3
    mean = ALPHA[blocks][:, blocks] * (1 if law == "bernoulli" else 8)
    result = dcolbm.collection(
        *save_tables(tmp_path, [mean] * 3, law), law=law, model="iid", hold_out=0.1
    )
    assert pd.crosstab(np.tile(blocks, 3), result.samples["block"]).max().min() == 90
    assert (
        result.summary["held_out"]["deviance"] < 0.9 * result.summary["held_out"]["null_deviance"]
    )


def test_auto_finds_that_a_table_lacks_a_block(tmp_path):
    blocks = np.arange(90) % 3
    means = [ALPHA[blocks][:, columns] for columns in (blocks, blocks % 2, 1 + blocks % 2)]
    result = dcolbm.collection(
        *save_tables(tmp_path, means, "bernoulli"), law="bernoulli", density=False
    )
    assert result.summary["model"] == "rho" and len(result.summary["compared"]) == 5
    assert list(result.samples.groupby("table")["block"].nunique()) == [3, 2, 2]


def test_a_density_factor_lets_sparse_and_dense_tables_share_blocks(tmp_path):
    blocks = np.arange(150) % 3
    odds = (ALPHA / (1 - ALPHA))[blocks][:, blocks]
    means = [odds / (1 + odds), odds / (8 + odds)]
    paths = save_tables(tmp_path, means, "bernoulli")
    plain, scaled = (
        dcolbm.collection(*paths, law="bernoulli", model="iid", density=on) for on in (False, True)
    )
    (model,) = scaled.models
    assert scaled.summary["bicl"] > plain.summary["bicl"] and model.sums.shape == (3, 3)
    assert np.ptp(model.scales.log_densities) == pytest.approx(np.log(8), abs=0.1)
    cells = pd.DataFrame(
        {"taxon_id": ["OTU00", "OTU10"], "sample_id": "s0", "table": ["table0", "table1"]}
    )
    np.testing.assert_allclose(model.expected(cells), [0.8, 1 / 3], atol=0.03)
    with pytest.raises(InputError, match="needs its batch"):
        model.expected(cells.drop(columns="table"))


def test_adjusting_for_studies_recovers_the_planted_blocks(tmp_path):
    truth = dcolbm.simulate(tmp_path / "s.zarr", studies=4, study_effect=1.5, samples=1000)
    metadata = pd.read_csv(truth / "metadata.tsv", sep="\t")
    metadata.assign(age=metadata["study"] == "study1", coin=np.arange(1000) % 2).to_csv(
        tmp_path / "m.csv"
    )
    options = {"metadata": tmp_path / "m.csv", "restarts": 2}
    plain, adjusted = (
        dcolbm.fit(tmp_path / "s.zarr", adjust_for=by, **options) for by in (None, "study")
    )
    assert (
        ari(adjusted.samples, planted(truth, "samples"))
        > 0.9
        > ari(plain.samples, planted(truth, "samples"))
    )
    assert adjusted.summary["confounded"] == ["age"]
    strengths = [model.associations.set_index("column")["strength"] for model in (plain, adjusted)]
    assert strengths[0]["study"] > 0.3 and strengths[1][["study", "(depth)"]].max() < 0.05
    split = dcolbm.collection(tmp_path / "s.zarr", by="study", model="iid", **options)
    assert split.groups == [[f"study{k}" for k in (1, 2, 3, 4)]] and len(split.samples) == 1000


@given(st.integers(0, 999))
def test_the_shuffled_ami_is_near_the_exact_one(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(6, size=120)
    values = np.where(rng.random(120) < rng.random(), labels // 2, rng.integers(4, size=120))
    assert adjusted_information(labels, values)[0] == pytest.approx(
        adjusted_mutual_info_score(labels, values), abs=0.02
    )
