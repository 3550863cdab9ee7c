"""`dynamics`, and `fit --time`, from reads to files."""

import json
import shutil

import networkx
import numpy as np
import pandas as pd
import pytest

import dcolbm
from bench import series, tables
from dcolbm.report.charts.course import shares_over_time

COLUMNS = {"subject": "subject", "time": "day"}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("series")
    truth = dcolbm.simulate(folder / "table.tsv", subjects=20, samples=900, seed=6)
    options = {"taxonomy": truth / "taxonomy.tsv", "restarts": 1, "resamples": 0}
    return series.followed(folder / "table.tsv", truth, out=folder / "out", **options), truth


@pytest.fixture
def model(planted):
    return planted[0]


@pytest.fixture
def metadata(planted):
    return pd.read_csv(planted[1] / "metadata.tsv", sep="\t")


def test_the_planted_transitions_and_edges_are_found(planted):
    covered, counts = (
        series.covered(*planted),
        series.edge_counts(planted[0], *series.planted_edges(planted[1])),
    )
    assert len(covered) == 16 and covered.sum() >= 14
    assert counts["strong found"] == counts["strong"] > 2 and counts["false"] <= 1
    errors = planted[0].summary["forecast_error"]
    assert (
        errors["network"]
        < errors["without_edges"]
        < min(errors["persistence"], errors["moving_average"])
    )


def test_the_command_and_the_fit_write_the_same(cli, planted, tmp_path):
    model, out = planted[0], planted[1].parent / "out"
    said = cli("dynamics", out, "-o", "followed").output
    assert said.count("not a proven cause") == 1 and "20 subjects made 900 visits" in said
    for name in [*(f"{each}.tsv" for each in model.dynamics.tables), "network.graphml"]:
        assert (out / name).read_bytes() == (tmp_path / "followed" / name).read_bytes()
    for folder in (out, tmp_path / "followed"):
        summary = json.loads((folder / "summary.json").read_text())
        assert summary["forecast_error"] == model.summary["forecast_error"]
        assert (folder / "report.html").read_text().count("not a proven cause") == 1
    graph, edges = networkx.read_graphml(out / "network.graphml"), model.dynamics.edges
    assert graph.is_directed() and list(edges)[:4] == ["source", "target", "weight", "stability"]
    assert set(graph.edges(data="weight")) == set(
        edges[["source", "target", "weight"]].itertuples(index=False)
    )
    assert edges["stability"][0] >= 0.9


def test_counts_and_rivals_are_those_found_by_hand(model, metadata):
    rows = metadata.merge(model.samples).merge(model.shares).sort_values(["subject", "day"])
    earlier = rows.groupby("subject").shift()
    by_hand = rows.groupby([earlier["type"], rows["type"]]).size()
    moves = model.dynamics.transitions.query("level == 'type' and count > 0")
    assert moves.set_index(["from", "to"])["count"].to_dict() == by_hand.to_dict()
    stays = moves[moves["from"] == moves["to"]]["probability"].to_numpy()
    dwells = model.dynamics.dwell_times.query("level == 'type'")["dwell_time"]
    np.testing.assert_allclose(dwells, 1 / (1 - stays), rtol=1e-4)

    late = rows.groupby("subject")["day"].rank(pct=True) > 0.7
    errors = (
        rows.filter(like="taxon_block") ** 0.5 - earlier.filter(like="taxon_block") ** 0.5
    ) ** 2
    persistence = model.summary["forecast_error"]["persistence"]
    assert persistence == pytest.approx(errors[late].sum(axis=1).mean(), rel=1e-3)


@pytest.mark.parametrize("form", ["D{}", "{:%d/%m/%Y}", "{:%b %d, %Y}"])
def test_other_spellings_of_the_times_give_the_same(model, metadata, form):
    days = (
        metadata["day"]
        if form == "D{}"
        else pd.Timestamp("2021-02-20") + pd.to_timedelta(metadata["day"], "D")
    )
    found = dcolbm.dynamics(
        model, metadata=metadata.assign(When=days.map(form.format))[::-1], time="when"
    )
    for name in ("transitions", "edges"):
        pd.testing.assert_frame_equal(getattr(found, name), getattr(model.dynamics, name))


def test_shuffled_times_give_no_edge_and_it_says_so(model, metadata):
    for seed in range(3):
        found = dcolbm.dynamics(
            model, metadata=series.shuffled_times(metadata, "subject", "day", seed)
        )
        assert found.edges.empty and "No edge between" in found._repr_html_()
        assert (found.responses["raised"] == found.responses["target"]).all()


def test_groups_add_up_and_users_text_stays_text(model, metadata, tmp_path):
    arms = np.where(metadata["subject"] < "subject2", "=1+1", "<b>$x{$\x01")
    raised = model.shares["taxon_block_1"] > model.shares["taxon_block_1"].median()
    given = metadata.assign(arm=arms, **{"<i>drug": np.where(raised, "</data>&\x01", "no")})
    found = dcolbm.dynamics(model, tmp_path / "out", metadata=given, by="arm", inputs="<i>drug")
    counts = found.transitions.groupby("group")["count"].sum()
    assert len(counts) == 3 and counts.sum() == 2 * counts["(all)"]
    assert "\t'=1+1\t" in (tmp_path / "out/transitions.tsv").read_text()
    page = (tmp_path / "out/report.html").read_text()
    assert "<b>$x" not in page and "&lt;b&gt;$x" in page and "<i>drug" not in page
    assert (
        networkx.read_graphml(tmp_path / "out/network.graphml")["<i>drug=</data>& "]["1"]["weight"]
        > 0
    )


def test_forecasts_and_responses_follow_the_edges(model):
    found, edge = model.dynamics, model.dynamics.edges.iloc[0]
    np.testing.assert_allclose(found.forecasts.filter(like="taxon_block").sum(axis=1), 1, rtol=1e-4)
    np.testing.assert_allclose(found.forecasts.filter(like="type_").sum(axis=1), 1, rtol=1e-4)
    first = found.responses.set_index(["raised", "step", "target"])["log2_fold_change"]
    assert first[edge["source"], 1, edge["target"]] == pytest.approx(edge["weight"], rel=0.05)

    usual = found.nodes.set_index("node")["share"]
    plain, raised = (found.forecast({edge["source"]: k * usual[edge["source"]]}, 1) for k in (1, 2))
    changes = np.log(raised / plain).iloc[0]
    assert (changes[f"taxon_block_{edge['target']}"] - changes.median()) * edge["weight"] > 0.1

    started = dcolbm.dynamics(model, start="S10", horizon=2).forecasts
    assert list(started["sample_id"]) == ["S10"] * 2
    np.testing.assert_allclose(
        started.filter(like="taxon_block"), found.forecast("S10", 2), rtol=1e-5
    )


def test_a_longer_step_holds_for_the_network_too(model):
    found = dcolbm.dynamics(model, step=3, start="S1,S856")
    done = found.summary["dynamics"]
    assert (
        done["step"] == pytest.approx(3, abs=0.1)
        and done["n_network_steps"] >= 0.95 * done["n_pairs"]
    )
    assert list(found.forecasts["subject"].unique()) == ["subject1", "subject20"]
    # The figure has the visits that were kept, at their own times.
    kept = found.timeline["time"][found.course.rows]
    drawn = shares_over_time(found).table
    largest = found.course.series.shares[:, found.nodes["share"].argmax()]
    assert np.isclose(drawn.query("time == 0").iloc[:, 2], largest[kept == 0].mean()).any()


def test_clades_are_summed_from_the_table(planted, tmp_path):
    model, table = planted[0], planted[1].parent / "table.tsv"
    found, counts = dcolbm.dynamics(model, rank="phylum"), pd.read_csv(table, sep="\t", index_col=0)
    phyla = model.taxa.set_index("taxon_id")["phylum"]
    shares = (counts.T / counts.sum(axis=1)).groupby(phyla).sum().mean(axis=1)
    np.testing.assert_allclose(found.nodes["share"], shares[found.nodes["node"]], rtol=1e-5)
    assert list(dcolbm.dynamics(model, rank="genus").nodes["node"][40:]) == ["(other)"]

    shutil.copy(table, tmp_path / "moved.tsv")
    assert dcolbm.dynamics(model, rank="phylum", table=tmp_path / "moved.tsv").nodes.equals(
        found.nodes
    )
    counts[5:].to_csv(tmp_path / "fewer.csv")
    with pytest.raises(dcolbm.InputError, match="not the one that was fitted: it lacks 5 samples"):
        dcolbm.dynamics(model, rank="phylum", table=tmp_path / "fewer.csv")


def test_body_sites_are_not_pooled(counts):
    table, places = pd.DataFrame(counts), np.arange(45)
    metadata = pd.DataFrame({"subject": places // 15, "day": places // 3, "site": places % 3})
    model = dcolbm.fit(table, metadata=metadata, **COLUMNS)
    assert model.dynamics is None
    with pytest.raises(dcolbm.InputError, match="--subject person,site"):
        dcolbm.dynamics(model)
    found = dcolbm.dynamics(model, subject="subject,site")
    assert found.summary["dynamics"]["n_subjects"] == 9
    assert found.dwell_times["dwell_time"].isna().all()


@pytest.mark.parametrize(
    ("role", "namesakes", "n_subjects"),
    [("study", True, 6), ("adjust_for", True, 6), ("adjust_for", False, 3)],
)
def test_a_subject_s_id_counts_within_its_study_but_not_its_run(
    counts, role, namesakes, n_subjects
):
    places = np.arange(45)
    metadata = pd.DataFrame(
        {"subject": places % 3, "lab": places // 3 % 2, "day": places // (6 if namesakes else 3)}
    )
    model = dcolbm.fit(pd.DataFrame(counts), metadata=metadata, resamples=0, **{role: "lab"})
    assert dcolbm.dynamics(model, **COLUMNS).summary["dynamics"]["n_subjects"] == n_subjects


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("visits", [2, 45])
@pytest.mark.parametrize(
    "options",
    [{}, {"taxon_blocks": 1, "sample_blocks": 1}, {"taxon_blocks": 5, "law": "bernoulli"}],
)
def test_small_and_plain_studies(counts, tmp_path, visits, options):
    metadata = pd.DataFrame({"subject": np.arange(45) // visits, "day": np.arange(45) % visits})
    dcolbm.fit(pd.DataFrame(counts), tmp_path / "out", metadata=metadata, **COLUMNS, **options)
    summary = json.loads((tmp_path / "out/summary.json").read_text(), parse_constant=pytest.fail)
    assert summary["dynamics"]["n_visits"] == 44


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--time", "nosuch"], "no column 'nosuch'"),
        (["--time", "subject"], "can't be both"),
        (["--time", "study"], "so nothing can be followed"),
        (["--step", "500"], "The usual time between them is 1 day"),
        (["--inputs", "study"], "never changes within a subject"),
        (["--by", "day"], "--by takes 1 to 50 categories"),
        (["--start", "nosuch"], "'nosuch' is not the id"),
        (["--table", "x.tsv"], "only for the clades of a --rank"),
        (["--rank", "species"], "have no species"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(cli, planted, tmp_path, arguments, words):
    assert (
        words in cli("dynamics", planted[1].parent / "out", "-o", "x", *arguments, status=1).output
    )
    assert not list(tmp_path.iterdir())


def test_a_fit_refuses_bad_times_before_its_search(cli, table_file, saved, caplog):
    assert (
        "both --subject and --time"
        in cli("fit", table_file, "-o", "x", "--time", "d", status=1).output
    )
    rows = "".join(f"s{k},p{k // 9},{k % 9 + 1}/2/2021\n" for k in range(45))
    given = ["--metadata", saved("id,who,date\n" + rows, "m.csv"), "--subject", "who"]
    said = cli("fit", table_file, "-o", "x", *given, "--time", "date", status=1).output
    assert "are ambiguous" in said and "Searching" not in said + caplog.text


@pytest.mark.parametrize(
    ("name", "most"), [("gajer_cst", 0.95), ("ecam_infants", 0.95), ("bucci_cdiff", 1.02)]
)
def test_real_series_are_forecast_better_than_by_the_rivals(data, name, most):
    entry = tables.panel().loc[name]
    model = dcolbm.fit(entry["table"], resamples=0, **entry[["metadata", "subject", "time"]])
    errors = model.summary["forecast_error"]
    assert errors["network"] <= most * min(errors["persistence"], errors["moving_average"])
