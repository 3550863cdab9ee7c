"""Results in other tools, and the files that carry them there."""

import re
import shutil
import subprocess
from pathlib import Path

import anndata
import biom
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

import dcolbm
from bench import tables
from dcolbm.io.spreadsheet import escape, write_tsv

BY_TAXON = {"orientation": "taxa-by-samples", "resamples": 0, "restarts": 1}
IDS = {
    "like numbers": [f"10317.{k:09}" for k in range(0, 430, 10)] + ["001", "1"],
    "like formulas": [f"-80C_{k}" for k in range(43)] + ["=x", "-80C b"],
}


def exported(counts, ids, folder):
    table = pd.DataFrame(counts, [f"OTU{k}" for k in range(60)], ids)
    metadata = pd.DataFrame({"id": ids, "lot": ["007", "Müller", ""] * 15, "type": "stool"})
    model = dcolbm.fit(table, folder / "result", metadata=metadata, report=False, **BY_TAXON)
    dcolbm.export_biom(model, table, folder / "blocks.biom")
    return model, table


@pytest.mark.parametrize("kind", IDS)
def test_the_manual_s_way_into_phyloseq_keeps_every_sample(counts, tmp_path, kind):
    if not shutil.which("Rscript") or subprocess.run(["Rscript", "-e", "stopifnot(nzchar(system.file(package='phyloseq')))"]).returncode:  # fmt: skip
        pytest.skip("phyloseq is not installed; Debian has it as r-bioc-phyloseq")
    model, table = exported(counts, IDS[kind], tmp_path)
    table.to_csv(tmp_path / "table.csv")
    manual = (Path(__file__).parents[1] / "docs/findings.md").read_text()
    (tmp_path / "load.R").write_text(
        'counts <- as.matrix(read.csv("table.csv", row.names = 1, check.names = FALSE))\n'
        "study <- phyloseq::phyloseq(phyloseq::otu_table(counts, TRUE), phyloseq::tax_table(matrix(rownames(counts), dimnames = list(rownames(counts), 'id'))))\n"
        + re.search(r"```r\n(.*?)```", manual, re.DOTALL)[1]
        + 'for (name in c("study", "blocks")) write.csv(data.frame(sample_data(get(name)), reads = sample_sums(get(name))), paste0(name, ".csv"))\n'
    )
    done = subprocess.run(["Rscript", "load.R"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    types = [f"type_{k}" if pd.notna(k) else "unassigned" for k in model.samples["type"]]
    for name in ("study", "blocks"):
        read = pd.read_csv(tmp_path / f"{name}.csv", dtype=str, keep_default_na=False)
        assert list(read.iloc[:, 0]) == IDS[kind] and list(read["type"]) == types
        assert list(read["reads"].astype(float)) == list(table.sum())
    assert read["lot"][0] == "007"


def test_biom_has_the_metadata_and_places_new_samples(counts, tmp_path):
    model, table = exported(counts, IDS["like formulas"], tmp_path)
    first = biom.load_table(tmp_path / "blocks.biom").metadata("-80C_1")
    block, kind = model.samples.loc[1, ["block", "type"]]
    expected = {"block": f"block_{block}", "type": f"type_{kind}", "lot": "Müller"}
    assert expected.items() <= first.items() and first["metadata_type"] == "stool"
    dcolbm.export_biom(model, table.add_prefix("new"), tmp_path / "new.biom")
    assert biom.load_table(tmp_path / "new.biom").metadata("new-80C_1")["type"] == f"type_{kind}"


def test_only_a_signed_word_goes_unescaped_and_only_for_other_tools(counts, tmp_path):
    ids = ["-80C_a", "=1+1", "-2+3", "+cmd|' /C calc'!A0", "@SUM(1)", *map(str, range(40))]
    exported(counts, ids, tmp_path)
    for name, first in (("sample_metadata", "-80C_a"), ("samples", "'-80C_a"), ("map", "'-80C_a")):
        written = pd.read_csv(tmp_path / f"result/{name}.tsv", sep="\t").iloc[:4, 0]
        assert list(written) == [first, *(f"'{id_}" for id_ in ids[1:4])]


@given(st.lists(st.tuples(st.text(st.characters(codec="utf-8", exclude_characters="\0\r")), st.floats(), st.booleans(), st.none() | st.integers(-9, 9)), max_size=8))  # fmt: skip
def test_tables_are_written_as_pandas_would(tmp_path, rows):
    frame = pd.DataFrame(rows, columns=["text", "float", "flag", 'a "count"'])
    frame = frame.astype({"float": float, "flag": bool, 'a "count"': "Int64"})
    frame["float"] += 0.0  # There is one zero.
    write_tsv(frame, tmp_path / "t.tsv")
    plain = frame.assign(text=frame["text"].map(escape))
    expected = plain.to_csv(sep="\t", index=False, lineterminator="\n", float_format="%.12g")
    assert (tmp_path / "t.tsv").read_bytes().decode() == expected


def test_annotate_fills_the_matrices_by_id(counts, tmp_path):
    model, table = exported(counts, [f"s{k}" for k in range(45)], tmp_path)
    data = anndata.AnnData(table.T[::-1].astype(float))
    model.annotate(data)
    data.write_h5ad(tmp_path / "a.h5ad")
    data = anndata.read_h5ad(tmp_path / "a.h5ad")
    for frame, matrix in (
        (model.map, data.obsm["X_dcolbm"]),
        (model.shares, data.obsm["dcolbm_shares"]),
    ):
        np.testing.assert_allclose(
            matrix, frame.set_index("sample_id").reindex(data.obs_names), atol=1e-6
        )
    np.testing.assert_allclose(
        data.varm["X_dcolbm"], model.taxon_map.set_index("taxon_id").reindex(data.var_names)
    )
    for side, matrices, name in (
        (data.obs, data.obsm, "block_"),
        (data.var, data.varm, "taxon_block_"),
    ):
        likeliest = matrices["dcolbm_memberships"].dropna().idxmax(axis=1)
        assert list(likeliest) == [name + block for block in side["dcolbm_block"].dropna()]


def test_standard_errors_are_a_multinomial_logit_s_when_the_blocks_are_sure():
    table, types = tables.planted_types(0, 300, 3, 0.7)
    age = 40 + 5 * np.random.default_rng(0).normal(size=300) + 2 * types
    model = dcolbm.fit(table, metadata=age.rename("age"), sample_covariates="age", **BY_TAXON)
    theirs = sm.MNLogit(model.samples["block"].to_numpy(int), sm.add_constant(age.to_numpy())).fit(
        disp=0
    )
    ours = model.tables["coefficients"].query("block > 1")
    np.testing.assert_allclose(ours["standard_error"], theirs.bse.ravel(), 0.02)


def test_results_show_in_a_notebook_with_ids_as_text():
    table = tables.planted_types(0, 60, 3, 1.0)[0].add_prefix("<i>", axis=0)
    html = dcolbm.fit(table, **BY_TAXON)._repr_html_()
    assert "form 3 types" in html and "&lt;i&gt;ASV" in html and "<i>" not in html
    joint = dcolbm.collection(table.iloc[:, :30], table.iloc[:, 30:], model="iid", **BY_TAXON)
    assert "model iid" in joint._repr_html_() and "sample_types" in joint._repr_html_()


def test_another_study_s_sample_of_the_same_id_is_new(counts, tmp_path):
    model, table = exported(counts, [f"s{k}" for k in range(45)], tmp_path)
    others = pd.DataFrame(2 * np.roll(counts, 1, axis=1), table.index, table.columns)
    dcolbm.export_biom(model, others, tmp_path / "others.biom")
    second = biom.load_table(tmp_path / "others.biom").metadata("s1")
    assert (second["block"], second["lot"]) == (f"block_{model.samples['block'][0]}", "")
