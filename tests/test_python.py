"""The API with other tools' objects."""

import inspect
import pydoc
from dataclasses import fields

import anndata
import biom
import dask.array
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

import dcolbm
from dcolbm import LatentBlockModel
from dcolbm.options import FitOptions

pytestmark = pytest.mark.filterwarnings("ignore::anndata.ImplicitModificationWarning")
TAXA, SAMPLES = [f"OTU{k}" for k in range(60)], [f"s{k}" for k in range(45)]
KINDS = {
    "DataFrame": lambda x: pd.DataFrame(x, TAXA, SAMPLES),
    "DataFrame with samples in rows": lambda x: pd.DataFrame(x.T, SAMPLES, TAXA).convert_dtypes(),
    "SciPy": scipy.sparse.csc_matrix,
    "sparse": sparse.COO,
    "Dask": lambda x: dask.array.from_array(x, (25, 20)).map_blocks(sparse.COO),
    "biom": lambda x: biom.Table(x, TAXA, SAMPLES, [{"taxonomy": ["k__B"]}] * 60),
    "AnnData": lambda x: anndata.AnnData(pd.DataFrame(x.T, SAMPLES, TAXA)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_an_object_gives_what_its_file_does(table_file, counts, kind):
    expected, found = (
        dcolbm.fit(data, restarts=1, init="spectral") for data in (table_file, KINDS[kind](counts))
    )
    assert found.summary["bicl"] == expected.summary["bicl"]
    pd.testing.assert_series_equal(found.samples["block"], expected.samples["block"])


@pytest.mark.filterwarnings("ignore")
def test_trees_taxonomies_and_metadata_as_objects(table_file):
    import ete3

    facts = dcolbm.info(
        table_file,
        tree=ete3.Tree("((OTU1,OTU2),OTU3);"),
        taxonomy=pd.DataFrame({"Kingdom": "B", "Phylum": ["P", None]}, TAXA[:2]),
        metadata=pd.DataFrame({"sample_id": SAMPLES[:4], "age": [1.5, None, 3, 4]}),
    )
    assert [facts[name]["matched"] for name in ("tree", "taxonomy", "metadata")] == [3, 2, 4]
    assert facts["metadata_columns"] == ["age"]


def test_results_go_onward(cli, counts, table_file, tmp_path):
    model = dcolbm.fit(table_file, tmp_path / "out", restarts=1, report=False)
    data = KINDS["AnnData"](counts)[::-1].copy()
    model.annotate(data)
    data.write_h5ad(tmp_path / "annotated.h5ad")
    for level in ("block", "type"):
        assert data.obs[f"dcolbm_{level}"]["s0"] == str(model.samples[level][0])

    lines = (tmp_path / "out/sample_metadata.tsv").read_text().splitlines()
    assert lines[0] == "sample-id\tblock\tblock_probability\ttype"
    assert lines[1].endswith(f"\ttype_{model.samples['type'][0]}")
    assert lines[5] == "s4\tunassigned\t\tunassigned"

    counts = np.where(np.eye(60, 45), np.nan, counts)
    KINDS["DataFrame"](counts).to_csv(tmp_path / "gaps.csv")
    cli("export", "out", "gaps.csv", "-o", "blocks.biom")
    summed = biom.load_table(tmp_path / "blocks.biom").to_dataframe(dense=True)
    expected = pd.DataFrame(counts).groupby(model.taxa["block"], dropna=False).sum()
    np.testing.assert_array_equal(summed, expected)
    assert list(summed.index) == ["block_1", "block_2", "block_3", "unassigned"]


def test_the_estimator(counts):
    estimator = LatentBlockModel(restarts=1).fit(counts.T)
    for labels, level in ((estimator.labels_, "block"), (estimator.types_, "type")):
        assert list(np.delete(labels, 4) + 1) == list(estimator.model_.samples[level].dropna())
    assert list(estimator.predict_type(counts.T)) == list(estimator.types_)
    np.testing.assert_allclose(
        estimator.predict_proba(scipy.sparse.coo_array(counts.T)).sum(axis=1), 1
    )
    np.testing.assert_array_equal(estimator.transform(counts.T).sum(axis=1), counts.sum(axis=0))


CLASSIFIERS_ONLY = {
    f"check_estimator_sparse_{kind}": "it takes whatever has predict_proba for a classifier"
    for kind in ("array", "matrix")
}


@parametrize_with_checks(
    [LatentBlockModel(restarts=1, max_blocks=3)], expected_failed_checks=lambda _: CLASSIFIERS_ONLY
)
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)


def test_the_estimator_s_labels_are_its_model_s_when_blocks_are_forced(counts):
    estimator = LatentBlockModel(5, 20, restarts=1).fit(np.delete(counts.T, 4, 0))
    assert "supports only" in estimator.model_.summary["warnings"][0]
    assert list(estimator.labels_ + 1) == list(estimator.model_.samples["block"])
    assert len(set(estimator.labels_)) == 20


@pytest.mark.parametrize("dispersion", [0.2, 1, 3])
def test_expected_values_add_up_to_the_roots_that_they_stand_for(dispersion):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(2, 1, (30, 1)) * rng.lognormal(3, 1.5, 80)) + 1
    model = dcolbm.fit(pd.DataFrame(counts), dispersion=dispersion, restarts=1)
    taxa, samples = np.indices(counts.shape).reshape(2, -1)
    expected = model.expected(pd.DataFrame({"taxon_id": taxa, "sample_id": samples}))
    kept = np.minimum(model.summary["reference_depth"] / counts.sum(axis=0), 1)
    roots = kept * counts / np.sqrt(kept * counts + 1 - kept)
    np.testing.assert_allclose(expected.reshape(counts.shape).sum(0), roots.sum(0), rtol=0.1)


def test_help_shows_every_keyword_with_its_type():
    parameters, text = inspect.signature(dcolbm.fit).parameters, pydoc.render_doc(dcolbm.fit)
    for option in fields(FitOptions):
        assert parameters[option.name].annotation is not inspect.Parameter.empty
        assert f"{option.name} : " in text
    assert "options" not in parameters
