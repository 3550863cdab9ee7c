"""What a report says and draws, and the names that users give."""

import html
import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import dcolbm
from bench.tables import CHAILLOU
from dcolbm.analysis import abstract
from dcolbm.analysis.descriptions import BlockDescriptions
from dcolbm.analysis.telling import described_column
from dcolbm.arrays import thinned
from dcolbm.io.names import read_names
from dcolbm.model.stability import Stability
from dcolbm.report.charts import studies, taxa
from dcolbm.report.page import fit_page
from tests.helpers import contents

KINDS = np.arange(45) % 3


def page(model):
    """Without its scripts, its styles and their data."""
    text = fit_page(model, model.comparison, model.dynamics)
    return re.sub(r'data-packed="[^"]*"', "", text[text.index("<body>") : text.index("<script>")])


def words(text):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", text)).split())


def first_screen(model):
    return words(page(model).partition("<details")[0])


@pytest.fixture(scope="module")
def model(counts):
    sites = np.array(["gut", "skin", "mouth"])[KINDS]
    columns = {"site": sites, "code": KINDS + 1, "habitat": np.char.add("UBERON:", sites)}
    columns |= {"band": 1000.5 + 100 * KINDS + np.arange(45) / 50, "lab": np.arange(45) % 2}
    lineages = pd.Series([f"k__B;p__P{k % 3};c__C;o__O;f__F;g__G{k % 6}" for k in range(60)])
    return dcolbm.fit(
        pd.DataFrame(counts), metadata=pd.DataFrame(columns), taxonomy=lineages, compare="band"
    )


def test_the_first_screen_has_the_first_sentence_of_a_paper(model):
    said = first_screen(model)
    assert "The 44 samples fall into 3 types, with gaps between them all." in said
    assert "Every type came back reliably in 10 refits (stability 1.00 of 1)" in said
    assert re.search(r"The communities differ with band \(p [<=] .*?\)\. So do the types", said)
    assert re.search(
        r"Type \d: gut 15 samples, stability 1.00 Marked by G[03].*? band: median 1001", said
    )
    assert "e+03" not in words(page(model))


def test_chaillou_is_told_by_its_foods(data):
    text = words(page(dcolbm.fit(CHAILLOU, restarts=1, init="spectral")))
    assert "follow EnvType closely" in text and "BoeufHache in 100% of its samples" in text
    assert "Brochothrix" in text and "differ in sequencing depth" not in text


def test_columns_that_say_the_same_take_one_place(model):
    telling = BlockDescriptions(model).level("type").telling
    assert {each.column.name: each.alike for each in telling} == {
        "site": ["code", "habitat"],
        "band": [],
    }
    assert page(model).count("<dt>site</dt>") == 6 and "<dt>habitat</dt>" not in page(model)


@pytest.mark.parametrize(
    ("values", "label"),
    [
        (("FALSE", "TRUE", "TRUE"), r"Type \d: \d+"),
        (("I", "II", "IV-B"), r"Type \d: state [IV]"),
        (("7", "8", "9"), r"Type \d: state \d"),
    ],
)
def test_no_group_is_called_by_a_bare_code(counts, values, label):
    metadata = pd.DataFrame({"state": np.array(values)[KINDS]})
    fit = BlockDescriptions(dcolbm.fit(pd.DataFrame(counts), metadata=metadata, resamples=0))
    assert all(re.match(label, each) for each in fit.level("type").grouping.labels)


def test_words_about_trust_follow_from_the_numbers(model, counts):
    def with_stability(*jaccards):
        stability = Stability(model.typing.stability.stays, np.array(jaccards))
        return first_screen(replace(model, typing=replace(model.typing, stability=stability)))

    assert "rely" not in with_stability(0.96, 0.9, 0.8)
    assert "Don't rely on type 2 (stability 0.50 of 1)" in with_stability(0.96, 0.5, 0.8)
    assert "No type came back reliably" in with_stability(0.6, 0.5, 0.4)
    assert "Stability was not measured" in first_screen(dcolbm.fit(counts, resamples=0))
    assert "one choice among" not in abstract.starts(model.recording(restart_agreement=[0.96, 1]))
    assert "one choice among" in abstract.starts(model.recording(restart_agreement=[0.5, 1]))


@pytest.mark.parametrize("matrix", [[[1, 2, 3]], np.ones((6, 9))])
def test_a_table_with_no_structure_has_a_short_report_that_says_so(matrix):
    text = page(dcolbm.fit(np.array(matrix), restarts=1))
    assert "No grouping of the samples stands out" in text
    assert not re.search('id="(groups|taxa|compared)"|data-name="(markers|merges|criterion)', text)


def test_one_cell_has_a_report():
    assert "There is only one sample." in first_screen(dcolbm.fit(np.array([[5]])))


def test_proportions_have_no_reads_and_no_depth(counts):
    text = words(page(dcolbm.fit(counts / np.maximum(counts.sum(axis=0), 1))))
    assert "of the abundance" in text and not re.search(
        "of the reads|(median|sequencing) depth", text
    )


def test_forced_blocks_of_noise_are_not_called_types_with_gaps():
    noise = np.random.default_rng(0).poisson(5, (80, 60))
    assert "gap" not in first_screen(dcolbm.fit(noise, sample_blocks=3))


def test_sparse_and_narrow_columns_are_told_as_they_are(counts):
    longitudes = 120.01 + 0.1 * KINDS + np.arange(45) / 1000
    few = np.where(np.arange(45) < 24, np.array(["IBD", "healthy", "healthy"])[KINDS], "")
    metadata = pd.DataFrame({"lon": longitudes, "disease": few, "tiny": 1e-310 * longitudes})
    model = dcolbm.fit(pd.DataFrame(counts), metadata=metadata, compare=["lon", "disease"])
    assert "lon: median 120.031" in first_screen(model)
    assert "disease: IBD in 100% of the 8 with a value" in first_screen(model)
    assert studies.types_by(BlockDescriptions(model), "lon").table["lon"].nunique() == 5


def test_the_map_reads_a_column_as_the_whole_of_it_shows(model):
    values = [f"{1 + k % 7},{125 + k}" for k in range(43)] + ["2,5"]
    described = replace(model, metadata=pd.DataFrame({"conc": values}, dtype=object))
    column = described_column(described, "conc", np.arange(10))
    assert column.values[column.codes[0]] == 1.125


def test_one_block_that_was_asked_for_is_no_verdict(counts):
    text = first_screen(dcolbm.fit(counts, sample_blocks=1))
    assert "one type" not in text and "44 samples are in 1 sample block" in text


def test_every_figure_of_an_adjusted_fit_says_whether_it_is_adjusted(counts):
    metadata = pd.DataFrame({"lab": np.array(["a", "b"])[np.arange(45) % 2]})
    model = dcolbm.fit(pd.DataFrame(counts), metadata=metadata, adjust_for="lab")
    captions = re.findall("<figcaption>(.*?)</figcaption>", page(model))
    assert len(captions) > 9 and all("adjusted for lab" in each for each in captions)
    assert "raw" in dcolbm.figures.composition(model).axes[0].get_title("right")
    assert dcolbm.figures.enrichment(model).axes[0].get_title("right") == "adjusted for lab"


def test_the_report_of_an_update_says_what_changed(counts):
    table = pd.DataFrame(counts)
    later = dcolbm.fit(table, earlier=dcolbm.fit(table.iloc[:, :30], restarts=1))
    assert "New: 15 samples and 0 taxa" in page(later)


def test_the_figures_have_the_tables_own_numbers(model, counts):
    fit = BlockDescriptions(model)
    shares = pd.DataFrame(counts).drop(columns=4).rename(index=str, columns=str)
    shares /= shares.sum()
    types = model.samples.set_index("sample_id")["type"].dropna()
    by_phylum = shares.groupby([f"P{k % 3}" for k in range(60)]).sum().T

    bars = taxa.sample_bars(fit, rank="phylum").table.set_index("sample_id")
    np.testing.assert_allclose(bars.loc[by_phylum.index, by_phylum.columns], by_phylum, atol=1e-6)
    for arguments, groups in (({"level": "type"}, types), ({"by": "lab"}, lambda k: int(k) % 2)):
        means = taxa.composition(fit, rank="phylum", **arguments).table[by_phylum.columns]
        np.testing.assert_allclose(means, by_phylum.groupby(groups).mean(), atol=1e-6)
    cells = taxa.heatmap(fit, by="site").table.set_index("sample_id")
    assert list(cells["site"]) == [["gut", "skin", "mouth"][int(k) % 3] for k in cells.index]
    np.testing.assert_allclose(
        cells.iloc[:, 2:], shares.T.loc[cells.index, cells.columns[2:]], atol=1e-6
    )
    for dot in taxa.markers(fit).table.itertuples():
        own = shares.loc[dot.taxon_id, types == int(dot.group[5])]
        assert (dot.mean_share, dot.prevalence) == pytest.approx(
            (own.mean(), (own > 0).mean()), abs=1e-6
        )
    crossed = studies.types_by(fit, "lab").table.iloc[:, 1:]
    np.testing.assert_array_equal(crossed, pd.crosstab(types.index.astype(int) % 2, types))


@pytest.mark.parametrize(
    "name", ["sample_map", "types_by", "composition", "sample_bars", "markers", "heatmap"]
)
def test_a_figure_takes_axes_a_level_and_a_grouping(model, name, tmp_path):
    odd = replace(
        model, metadata=model.metadata.assign(site=r"$\nosuch{$" + model.metadata["site"])
    )
    figure = Figure()
    for ax, (level, by) in zip(
        figure.subplots(2), (("type", "site"), ("block", "band")), strict=True
    ):
        assert getattr(dcolbm.figures, name)(odd, level=level, by=by, ax=ax) is figure
        assert ax.has_data()
    figure.savefig(tmp_path / "figure.svg")
    for wrong in ({"level": "genus", "by": "site"}, {"by": "absent"}):
        with pytest.raises(dcolbm.InputError, match=r"genus|absent"):
            getattr(dcolbm.figures, name)(model, **wrong)


@given(
    st.lists(st.integers(0, 300), min_size=1, max_size=8), st.integers(1, 200), st.integers(0, 20)
)
def test_thinning_keeps_every_group_in_proportion_or_more(sizes, count, least):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    kept = np.bincount(labels[thinned(labels, count, least)], minlength=len(sizes))
    wanted = np.minimum(np.maximum(count * np.array(sizes) / max(len(labels), 1), least), sizes)
    assert (kept >= wanted - 1e-9).all() and (kept < wanted + 1).all()


def test_names_reach_the_report_and_outlive_cuts_and_updates(cli, project, saved):
    dcolbm.update(project.config)
    latest = project.config.parent / "results/latest"
    names = saved("level\tnumber\tname\ntype\t1\t<b>healthy\ntaxon_block\t2\tfermenters\n")
    cli("report", latest, "--names", names)
    assert "Type 1: &lt;b&gt;healthy" in (latest / "report.html").read_text()
    assert "Taxon block 2: fermenters" in (latest / "report.html").read_text()
    before = dcolbm.load(latest)
    assert before.cut(taxon_blocks=1).names == {"type": {"1": "<b>healthy"}, "taxon_block": {}}

    project.deliver()
    assert dcolbm.update(project.config).run == 2
    assert dcolbm.load(latest).names == before.names
    cli("report", latest, "--names", saved("level,number,name\ntype,1,\ntype,2,ill\n"))
    assert dcolbm.load(latest).names == {"type": {"2": "ill"}, "taxon_block": {"2": "fermenters"}}


@pytest.mark.parametrize(
    "text",
    [
        "level,number,name\ntype,1,gut\ntaxon_block,2,lactic\n",
        "\ufeffName;Level;Number\r\ngut ;Type;1.0\r\n;;\r\nlactic;Taxon block;02\r\n",
        "Our names\n\nlevel\tnumber\tname\tnote\ntypes\t1\tgut\tx\ntaxon-block\t2\tlactic\t\n",
    ],
)
def test_names_are_read_however_they_are_saved(saved, text):
    assert read_names(saved(text)) == {"type": {"1": "gut"}, "taxon_block": {"2": "lactic"}}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("level,name\ntype,a", "need the columns level, number and name"),
        ("level,number,name\ngenus,1,a", "'genus' is not type, block or taxon_block"),
        ("level,number,name\ntype,one,a", "'one' is not the number of a type"),
        ("level,number,name\ntype,9,a", "no type 9: it has 1, 2, 3"),
        ("level,number,name\ntype,1,a\ntype,1,b", "type 1 has two names"),
    ],
)
def test_bad_names_change_nothing(cli, model, saved, tmp_path, rows, message):
    model.save(tmp_path / "out", report=False)
    before = contents(tmp_path / "out")
    assert message in cli("report", "out", "--names", saved(rows), status=1).output
    assert contents(tmp_path / "out") == before


def test_a_report_becomes_the_results_own_but_replaces_nobodys(cli, model, tmp_path):
    model.save(out := tmp_path / "out", report=False)
    (out / "report.html").write_text("mine")
    assert "not written by dcolbm" in cli("report", out, status=1).output
    (out / "report.html").unlink()
    cli("report", out)
    model.save(out, overwrite=True)
    assert [path.name for path in out.glob("*.html")] == ["report.html"]
    assert "names" not in json.loads((out / "summary.json").read_text())
