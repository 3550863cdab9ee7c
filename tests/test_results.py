import json

import pandas as pd
import pytest

import dcolbm


def read(path):
    return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)


@pytest.fixture
def out(cli, table_file, tmp_path):
    cli("fit", table_file, "-o", "out", "--restarts", 1)
    return tmp_path / "out"


def test_every_id_appears_once_with_a_block_or_a_reason(out):
    for name, prefix, n, empty in (("samples", "s", 45, 4), ("taxa", "OTU", 60, 7)):
        frame = read(out / f"{name}.tsv")
        assert list(frame.iloc[:, 0]) == [f"{prefix}{k}" for k in range(n)]
        assert list(frame.index[frame["block"] == ""]) == [empty]
        assert list(frame.index[frame["reason"] != ""]) == [empty]
        sizes = frame["block"].drop(empty).value_counts().sort_index()
        assert list(sizes.index) == ["1", "2", "3"] and sizes.is_monotonic_decreasing


def test_a_result_loads_as_it_was_fitted(out, table_file):
    loaded, fitted = dcolbm.load(out), dcolbm.fit(table_file, restarts=1)
    for name in ("samples", "taxa", "blocks", "merges", "path"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(fitted, name))
    assert loaded.summary == json.loads((out / "summary.json").read_text())
    assert loaded.law == fitted.law


def test_a_result_is_replaced_only_when_asked(cli, out, table_file):
    (out / "notes.txt").write_text("mine")
    assert "--overwrite" in cli("fit", table_file, "-o", out, status=1).output
    cli("fit", table_file, "-o", out, "--overwrite", "--sample-blocks", 2, "--restarts", 1)
    assert dcolbm.load(out).summary["sample_blocks"] == 2
    assert (out / "notes.txt").read_text() == "mine"


def test_another_folder_is_never_replaced(cli, table_file, tmp_path):
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis/samples.tsv").write_text("mine")
    assert (
        "not a dcolbm result"
        in cli("fit", table_file, "-o", "thesis", "--overwrite", status=1).output
    )


def test_a_failed_write_leaves_the_old_result_alone(out, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    before = sorted(out.parent.rglob("*"))
    monkeypatch.setattr("dcolbm.export.files.write_model", full)
    with pytest.raises(OSError, match="No space"):
        dcolbm.load(out).cut(sample_blocks=1).save(out, overwrite=True)
    assert sorted(out.parent.rglob("*")) == before
    assert read(out / "samples.tsv")["block"].nunique() == 4


def test_a_cut_joins_whole_blocks(cli, out, tmp_path):
    cli("cut", out, "-o", "coarse", "--sample-blocks", 2)
    fine, coarse = dcolbm.load(out), dcolbm.load(tmp_path / "coarse")
    pairs = pd.crosstab(fine.samples["block"], coarse.samples["block"])
    assert pairs.shape == (3, 2) and ((pairs > 0).sum(axis=1) == 1).all()
    pd.testing.assert_frame_equal(fine.taxa, coarse.taxa)
    assert coarse.summary["bicl"] < fine.summary["bicl"]
    assert fine.cut(3, 3).summary["bicl"] == pytest.approx(fine.summary["bicl"], abs=0.01)
    assert (
        "1 to 3 sample blocks" in cli("cut", out, "-o", "x", "--sample-blocks", 4, status=1).output
    )
