"""The pages, in a browser."""

import numpy as np
import pandas as pd
import pytest

import dcolbm
from dcolbm import tuning
from tests.reader import Reader

MARKUP, LINK, FORMULA = "</script><b>x", '<a href="//x">y</a>&amp;%{x}', "=1+1"
SITES = np.array([MARKUP, LINK, FORMULA])


@pytest.fixture(scope="module")
def table(counts):
    taxa = [f"{SITES[k % 3]} t{k}" for k in range(60)]
    return pd.DataFrame(counts, taxa, [f"{SITES[k % 3]} s{k}" for k in range(45)])


@pytest.fixture(scope="module")
def result(table, tmp_path_factory):
    samples, out = np.arange(45), tmp_path_factory.mktemp("pages") / "out"
    columns = {f"{MARKUP} site": SITES[samples % 3], "ph": 4 + samples % 3 + samples / 100}
    columns |= {"who": [f"{MARKUP}{k // 9}" for k in samples], "day": samples % 9}
    lineages = [f"k__Bacteria;p__<b>P{k % 3};c__C;o__O;f__F;g__<b>G{k % 6}" for k in range(60)]
    dcolbm.fit(
        table,
        out,
        metadata=pd.DataFrame(columns, table.columns),
        taxonomy=pd.Series(lineages, table.index),
        compare=[f"{MARKUP} site", "ph"],
        subject="who",
        time="day",
        orientation="taxa-by-samples",
    )
    return out


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)


def test_the_map_is_recoloured_and_saved(chromium, result):
    reader, model = Reader(chromium, result / "report.html"), dcolbm.load(result)
    figure = reader.figure("map")
    expect(figure.locator(".legendtext")).to_have_count(3)
    assert " s" in reader.tip(figure.locator(".scatterlayer .point").first)

    figure.locator("select.colour").select_option(label=f"{MARKUP} site")
    expect(figure.locator(".legendtext")).to_have_text([MARKUP, LINK, FORMULA])
    saved = reader.table("map").set_index("sample_id")
    assert saved.loc[f"'{FORMULA} s2", f"{MARKUP} site"] == f"'{FORMULA}"
    places = model.map.set_index("sample_id")
    assert saved.loc[f"{MARKUP} s3", "axis_2"] == pytest.approx(
        places.loc[f"{MARKUP} s3", "axis_2"]
    )
    drawing = reader.drawing("map")
    assert {MARKUP, LINK} <= set(drawing.itertext())
    assert not [each for each in drawing.iter() if each.tag.endswith(("}a", "}b", "}script"))]

    for label, expected in (("ph", 4.03), ("sequencing depth", model.samples["depth"][3])):
        figure.locator("select.colour").select_option(label=label)
        expect(figure.locator(".cbtitle")).to_have_text(label)
        assert reader.table("map").set_index("sample_id")[label][f"{MARKUP} s3"] == expected
    figure.locator("select.colour").select_option(
        index=figure.locator("select.colour option").count() - 1
    )
    expect(figure.locator(".cbtitle")).to_contain_text("% of reads in")
    shares = reader.table("map").set_index("sample_id").iloc[:, -1]
    assert shares[f"{MARKUP} s3"] == pytest.approx(100 * model.shares.iloc[3, -1], abs=0.01)
    reader.assert_undisturbed()


def test_types_open_and_tables_are_searched_and_sorted(chromium, result):
    reader, model = Reader(chromium, result / "report.html"), dcolbm.load(result)
    tab = reader.tab
    assert not tab.locator("details[open]").count()
    tab.locator(".answer a[href='#type-2']").click()
    tab.locator("#type-2 details summary").first.click()
    members = model.samples.query("type == 2")["sample_id"]
    expect(tab.locator("#type-2 .listing td:first-child")).to_have_text(list(members))
    tab.locator("nav a[href='#taxa']").click()
    tab.locator("#taxa details summary").first.click()
    expect(tab.locator("#taxa .listing td:nth-child(3)").first).to_have_text("1")

    tab.locator("nav a[href='#find-in']").click()
    samples, taxa = (tab.locator(".searched").nth(k) for k in range(2))
    samples.get_by_role("button", name="depth").click(click_count=2)
    expect(samples.locator("td").first).to_have_text(
        model.samples.set_index("sample_id")["depth"].idxmax()
    )
    tab.fill("#find", f"{MARKUP.upper()} S33")
    expect(samples.locator("td:first-child")).to_have_text([f"{MARKUP} s33"])
    expect(taxa.locator("td")).to_have_count(0)
    expect(reader.figure("map").locator(".scatterlayer .point")).to_have_count(
        44 + 3 + 1
    )  # numbers, a ring
    tab.fill("#find", "type 2:")
    expect(samples.locator("td:first-child")).to_have_count(len(members))
    tab.fill("#find", "<b>G5")
    expect(taxa.locator("td:first-child")).to_have_count(10)
    reader.assert_undisturbed()


def test_users_text_stays_text_in_every_view_on_a_phone(chromium, result):
    reader = Reader(chromium, result / "report.html", width=380)
    reader.unfold_all()
    tab = reader.tab
    names = tab.locator("figure").evaluate_all("figures => figures.map(each => each.dataset.name)")
    assert {"types_by_column", "sample_bars", "markers", "heatmap", "timelines"} <= set(names)
    assert tab.locator("figure .main-svg .cartesianlayer").count() == len(names)
    assert tab.locator("script").count() == 2
    assert not tab.locator("a:not([href^='#']), tspan[style*=bold], td b, dd b").count()
    assert f"{MARKUP} s" in reader.tip(
        reader.figure("sample_bars").locator(".bars .point path").first
    )
    assert MARKUP in reader.tip(reader.figure("timelines").locator(".bars .point path").first)
    assert "<b>G" in reader.tip(reader.figure("heatmap").locator(".hm image"))
    for name in ("heatmap", "sample_bars", "markers", "types_by_column", "timelines", "variance"):
        cells = [
            cell for line in reader.saved(name, "tsv").splitlines() for cell in line.split("\t")
        ]
        assert any(cell.startswith(f"'{FORMULA}") for cell in cells)
        assert not any(cell.startswith("=") for cell in cells)
    reader.figure("sample_bars").locator("select").select_option("phylum")
    expect(reader.figure("sample_bars").locator(".legendtext")).to_have_count(3)
    reader.assert_undisturbed()


def test_the_other_commands_have_pages(chromium, result, table, tmp_path):
    strange = table.assign(**{f"{MARKUP} odd": 500 * (np.arange(60) < 3)}).iloc[:, -8:]
    dcolbm.assign(result, strange, tmp_path / "assign", orientation="taxa-by-samples")
    dcolbm.compare(result, tmp_path / "compare", by=f"{MARKUP} site")
    dcolbm.dynamics(result, tmp_path / "dynamics")
    found = dcolbm.network(table, tmp_path / "network", orientation="taxa-by-samples")
    dcolbm.fit(
        found.edges[["source", "target"]], tmp_path / "nodes", unipartite=True, directed=False
    )
    halves = table.iloc[:, :24], table.iloc[:, 24:]
    dcolbm.collection(
        *halves, out=tmp_path / "collection", model="iid", orientation="taxa-by-samples"
    )
    for name, words, figure in (
        (
            "assign",
            f"1 sample fits nowhere: {MARKUP} odd",
            "new_samples",
        ),
        ("compare", f"The communities differ with {MARKUP} site.", "map"),
        ("dynamics", "5 subjects (who) made 44 visits", "flows"),
        ("network", "edges at a false discovery rate of 5%", "co_occurrence"),
        ("nodes", "of this undirected network", "adjacency"),
        ("collection", "The 2 tables form 1 group", "dissimilarities"),
    ):
        reader = Reader(chromium, tmp_path / name / "report.html", width=380)
        assert words in reader.tab.locator(".answer").first.inner_text()
        assert len(reader.table(figure))
        reader.unfold_all()
        assert not reader.tab.locator("a:not([href^='#']), tspan[style*=bold], td b").count()
        reader.assert_undisturbed()
        if name == "assign":
            assert list(reader.table(figure)["fits"]) == [True] * 7 + [False]


def test_a_large_table_is_thinned_but_keeps_a_rare_type_and_every_id(
    chromium, tmp_path, monkeypatch
):
    monkeypatch.setattr(tuning, "MAP_SAMPLES_SHOWN", 100)
    kinds = np.repeat([0, 1, 2], [600, 580, 20])
    means = 1 + 30 * (np.arange(30)[:, None] % 3 == kinds)
    table = pd.DataFrame(np.random.default_rng(0).poisson(means)).add_prefix("s")
    dcolbm.fit(table, tmp_path / "out", resamples=0, orientation="taxa-by-samples")
    reader = Reader(chromium, tmp_path / "out/report.html")
    assert list(reader.table("map")["type"].value_counts()) == [50, 49, 20]
    assert "119 of 1,200 samples" in reader.figure("map").inner_text()
    reader.tab.locator("nav a[href='#find-in']").click()
    reader.tab.fill("#find", "s11")
    expect(reader.tab.locator(".searched").first).to_contain_text("15 of 111")
    reader.assert_undisturbed()
