"""Corrected and repeated tables, runs that number their own taxa, and versions of the metadata."""

import gzip

import numpy as np
import pandas as pd
import pytest

import dcolbm
from bench.crashes import counts_of
from bench.tables import CHAILLOU
from dcolbm import InputError
from tests.helpers import contents, frame_of

ORIGINAL = counts_of(1).add_prefix("s")


@pytest.fixture
def ingest(tmp_path):
    """Writes a table under a name, ingests it, and gives all that the store then holds."""

    def run(table, name, mode="error", **options):
        table.to_csv(tmp_path / name, sep="\t" if ".tsv" in name else ",")
        dcolbm.ingest(tmp_path / "store", tmp_path / name, repeated_ids=mode, **options)
        return frame_of(tmp_path / "store")

    return run


def assert_holds(held, table):
    pd.testing.assert_frame_equal(
        held, table, check_dtype=False, check_names=False, check_like=True
    )


CORRECTIONS = {
    "a cell": ORIGINAL.assign(s3=ORIGINAL["s3"] + np.eye(30, dtype=int)[0]),
    "fewer samples": ORIGINAL.drop(columns=["s2", "s5"]),
    "a swap": ORIGINAL.rename(columns={"s0": "s1", "s1": "s0"}),
    "a contaminant less": ORIGINAL.drop("OTU4"),
    "a common taxon at zero": ORIGINAL.mul(ORIGINAL.index != "OTU0", axis=0),
    "every count": 2 * ORIGINAL,
    "other ids": ORIGINAL.add_prefix("run1_"),
}


@pytest.mark.parametrize("mode", ["keep", "sum", "replace"])
@pytest.mark.parametrize("change", CORRECTIONS)
def test_a_correction_takes_the_place_of_its_batch_and_can_be_undone(
    ingest, tmp_path, mode, change
):
    ingest(ORIGINAL, "week.csv", mode)
    assert_holds(ingest(CORRECTIONS[change], "week.csv", mode), CORRECTIONS[change])
    assert list(dcolbm.info(tmp_path / "store")["batches"]) == ["week"]
    assert_holds(ingest(ORIGINAL, "week.csv", mode), ORIGINAL)


@pytest.mark.parametrize("mode", ["error", "keep", "sum", "replace"])
def test_the_same_table_in_another_file_changes_nothing(ingest, tmp_path, mode):
    ingest(ORIGINAL, "week.csv")
    before = contents(tmp_path / "store")
    (tmp_path / "packed.csv.gz").write_bytes(gzip.compress((tmp_path / "week.csv").read_bytes()))
    for again in (tmp_path / "packed.csv.gz", ORIGINAL.T):
        dcolbm.ingest(tmp_path / "store", again, repeated_ids=mode)
    ingest(ORIGINAL.iloc[::-1, ::-1], "turned.tsv", mode)
    assert contents(tmp_path / "store") == before


def test_more_reads_are_summed_once_even_under_the_same_name(ingest):
    more = counts_of(2).add_prefix("s")
    ingest(ORIGINAL, "table.csv")
    for table, name in ((more, "table.csv"), (more, "again.csv.gz"), (ORIGINAL, "first.tsv")):
        assert_holds(ingest(table, name, "sum"), ORIGINAL + more)


def test_a_name_that_is_used_for_every_run_loses_no_samples(ingest):
    for run in range(3):
        table = counts_of(run).add_prefix(f"run{run}_").rename(columns={f"run{run}_0": "blank"})
        assert ingest(table, "feature-table.csv", "keep").shape[1] == 12 * (run + 1)


@pytest.mark.parametrize(
    ("table", "name", "mode", "words"),
    [
        (counts_of(2).add_prefix("s"), "week.csv", "keep", "give the file another name"),
        (ORIGINAL.add_prefix("other", axis=0), "week.csv", "keep", "give the file another name"),
        (ORIGINAL[["s0", "s1"]], "week.csv", "keep", "2 of its 12 samples"),
        (CORRECTIONS["a cell"], "week_fixed.csv", "keep", "11 samples.*count twice"),
        (CORRECTIONS["fewer samples"], "week_fixed.csv", "sum", "10 samples.*count twice"),
        (CORRECTIONS["a cell"], "week.csv", "error", "--repeated-ids"),
    ],
)
def test_what_may_or_may_not_be_a_correction_is_held_back(
    ingest, tmp_path, table, name, mode, words
):
    ingest(ORIGINAL, "week.csv")
    with pytest.raises(InputError, match=words):
        ingest(table, name, mode)
    assert_holds(frame_of(tmp_path / "store"), ORIGINAL)


def test_samples_that_another_file_replaced_come_back_with_their_own(ingest):
    ingest(ORIGINAL, "week.csv")
    ingest(counts_of(2).add_prefix("s")[["s0", "s1"]], "patch.csv", "replace")
    assert_holds(ingest(ORIGINAL, "week.csv", "replace"), ORIGINAL)


@pytest.fixture(params=["simulated", "public"])
def community(request, tmp_path):
    """Taxa by samples, with ids in the order of the whole table's abundances."""
    if request.param == "public":
        request.getfixturevalue("data")
        table = frame_of(dcolbm.ingest(tmp_path / "whole", CHAILLOU).location).sample(
            frac=1, axis=1, random_state=0
        )
    else:
        dcolbm.simulate(tmp_path / "whole.zarr", samples=120)
        table = frame_of(tmp_path / "whole.zarr")
    return numbered(table)


def numbered(table):
    table = table.loc[table.sum(axis=1).sort_values(ascending=False).index]
    table = table[table.sum(axis=1) > 0]
    return table.set_axis([f"ASV{k + 1}" for k in range(len(table))])


def test_runs_that_number_their_own_taxa_are_held_back(community, ingest, tmp_path):
    first, second = community.iloc[:, ::2], community.iloc[:, 1::2]
    shuffled = second.set_axis(np.random.default_rng(0).permutation(second.index))
    ingest(numbered(first), "run1.csv")
    for run in (numbered(second), numbered(second).iloc[:, 8:], shuffled):
        with pytest.raises(InputError, match="held back: nothing shows that its 'ASV"):
            ingest(run, "run2.csv")
    with pytest.raises(InputError, match="held back"):
        dcolbm.ingest(tmp_path / "together", numbered(first), numbered(second))
    assert ingest(numbered(second), "run2.csv", check_taxa=False).shape[1] == community.shape[1]


def test_runs_of_one_numbering_are_joined(community, ingest):
    first, second, last = community.iloc[:, :30], community.iloc[:, 30:-5], community.iloc[:, -5:]
    ingest(first, "run1.csv")
    ingest(last, "run3.csv")
    assert_holds(ingest(second[second.sum(axis=1) > 0], "run2.csv"), community)


@pytest.fixture
def describe(ingest, tmp_path):
    """Ingests rows of metadata under a name, and gives each described sample's site."""
    ingest(ORIGINAL, "week.csv")

    def run(name, site, numbers, **more):
        sheet = pd.DataFrame({"id": [f"s{k}" for k in numbers], "site": site, **more})
        sheet.to_csv(tmp_path / name, index=False)
        sites = dcolbm.ingest(tmp_path / "store", metadata=tmp_path / name).metadata["site"]
        return "".join(sites.fillna("-"))

    return run


def test_a_new_version_of_the_metadata_replaces_the_old(describe):
    assert describe("sheet.csv", "a", range(12)) == "aaaaaaaaaaaa"
    assert describe("sheet.csv", "b", range(3), age="4") == "bbb---------"
    assert describe("sheet.csv", "c", range(10)) == "cccccccccc--"
    assert describe("sheet_v2.csv", "c", range(1, 10)) == "-ccccccccc--"
    assert describe("fixes.csv", "d", range(1, 8)) == "-dddddddcc--"


def test_sheets_of_other_samples_add_up_and_a_patch_overlays_them(describe, tmp_path):
    assert describe("sheet.csv", "a", range(6)) == "aaaaaa------"
    assert describe("sheet.csv", "b", range(6, 12)) == "aaaaaabbbbbb"
    assert describe("patch.csv", "c", [5, 6], age="4") == "aaaaaccbbbbb"
    assert describe("other patch.csv", "d", [6, 7]) == "aaaaacddbbbb"
    assert describe("sheet.csv", "e", [0, 1, 2]) == "eee--cddbbbb"
    assert len(dcolbm.open_store(tmp_path / "store").manifest.annotations) == 3


def test_each_run_s_sheet_may_use_the_same_ids(ingest, tmp_path):
    for run in range(3):
        sheet = pd.DataFrame({"id": ORIGINAL.columns, "run": f"run{run}", "site": str(run)})
        sheet.to_csv(tmp_path / "sheet.csv", index=False)
        ingest(
            counts_of(run).add_prefix("s"), f"run{run}.csv", "keep", metadata=tmp_path / "sheet.csv"
        )
    assert (
        "".join(dcolbm.open_store(tmp_path / "store").metadata["site"])
        == "0" * 12 + "1" * 12 + "2" * 12
    )


def test_a_correction_of_more_reads_is_not_summed_again(ingest):
    more = counts_of(2).add_prefix("s")
    for table, name in ((ORIGINAL, "run.csv"), (more, "more.csv")):
        ingest(table, name, "sum")
    more.loc["OTU0"] = 0
    assert_holds(ingest(more, "more.csv", "sum"), ORIGINAL + more)


def test_a_correction_brings_back_no_sample_that_was_replaced(ingest):
    rerun = counts_of(2).add_prefix("s")[["s1"]]
    for table, name in ((ORIGINAL, "run.csv"), (rerun, "rerun.csv")):
        ingest(table, name, "replace")
    corrected = ORIGINAL.drop(columns="s9")
    assert_holds(ingest(corrected, "run.csv", "replace"), corrected.assign(s1=rerun["s1"]))


def test_a_new_run_that_repeats_some_samples_drops_no_others(ingest):
    ingest(ORIGINAL, "table.csv")
    assert (
        ingest(
            counts_of(2, 45).rename(columns=lambda k: f"s{k + 5}"), "table.csv", "replace"
        ).shape[1]
        == 50
    )


def test_a_correction_of_the_lineages_alone_is_taken(ingest, tmp_path):
    for lineage in ("k__Bacteria;p__Wrong", "k__Bacteria;p__Right"):
        assert_holds(ingest(ORIGINAL.assign(taxonomy=lineage), "run.csv", "keep"), ORIGINAL)
    assert set(dcolbm.open_store(tmp_path / "store").lineages) == {lineage}


def test_one_taxonomy_for_all_runs_does_not_vouch_for_their_numbers(community, ingest):
    taxonomy = pd.Series([f"k__Bacteria;p__{id_}" for id_ in community.index], community.index)
    ingest(numbered(community.iloc[:, ::2]), "run1.csv", taxonomy=taxonomy)
    with pytest.raises(InputError, match="held back"):
        ingest(numbered(community.iloc[:, 1::2]), "run2.csv", taxonomy=taxonomy)


def test_a_deleted_row_goes_from_a_summed_sample_too(describe, ingest):
    describe("sheet.csv", "a", range(12))
    ingest(counts_of(2).add_prefix("s"), "more.csv", "sum")
    assert describe("sheet.csv", "a", range(11)) == "aaaaaaaaaaa-"
