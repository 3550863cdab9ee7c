"""A store that grows, and new samples in an old model."""

import numpy as np
import pandas as pd
import pytest

import dcolbm
from bench import crashes
from bench.tables import CHAILLOU, ari, planted
from dcolbm import InputError
from tests.helpers import contents, frame_of


@pytest.fixture
def store(tmp_path):
    (tmp_path / "a.csv").write_text("taxon,x,y,taxonomy\nASV1,1,2,k__B;p__P\nASV2,3,0,k__B;p__Q\n")
    (tmp_path / "b.csv").write_text("taxon,z,x\nASV3,4,5\nASV1,7,6\n")
    dcolbm.ingest(tmp_path / "store", tmp_path / "a.csv")
    return tmp_path / "store"


def test_the_same_file_twice_changes_nothing(store, tmp_path):
    before = contents(store)
    (tmp_path / "a.csv").rename(tmp_path / "again.csv")
    dcolbm.ingest(store, tmp_path / "again.csv")
    assert contents(store) == before


@pytest.mark.parametrize(("mode", "x"), [("sum", [7, 3, 5]), ("replace", [6, 0, 5])])
def test_a_repeated_sample_is_summed_or_replaced_until_that_is_withdrawn(cli, store, mode, x):
    before, files = frame_of(store), contents(store)
    cli("ingest", store, "b.csv", "--repeated-ids", mode)
    assert frame_of(store).to_dict("list") == {"y": [2, 0, 0], "z": [7, 0, 4], "x": x}
    assert files.items() <= contents(store).items()
    if mode == "sum":
        assert "withdraw that first" in cli("withdraw", store, "a", status=1).output
    cli("withdraw", store, "b")
    pd.testing.assert_frame_equal(frame_of(store), before)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("taxon,w\nother,990\nASV1,10\n", "only 1.0% of its reads.*trimmed"),
        ("taxon,w,taxonomy\nASV1,5,k__B;p__Q\n", "'ASV1' is 'k__B;p__Q'"),
    ],
)
def test_a_batch_of_other_taxa_is_held_back(store, tmp_path, table, words):
    (tmp_path / "new.csv").write_text(table)
    with pytest.raises(InputError, match=f"new.csv: held back.*{words}"):
        dcolbm.ingest(store, tmp_path / "new.csv")
    assert len(dcolbm.ingest(store, tmp_path / "new.csv", check_taxa=False).batches) == 2


def test_verify_names_what_is_damaged(cli, store):
    assert "is sound" in cli("verify", store).output
    next(store.glob("batches/*/shards/0/indices/c/0")).unlink()
    assert "indices is missing or damaged" in cli("verify", store, status=1).output


def test_eight_writers_all_land(tmp_path):
    crashes.race(tmp_path, tmp_path / "store")
    assert len(dcolbm.open_store(tmp_path / "store").samples) == 7 * 12


@pytest.mark.parametrize("law", ["hellinger", "bernoulli", "poisson"])
def test_assigning_the_fitted_table_gives_the_fit(data, law):
    model = dcolbm.fit(
        CHAILLOU, law=law, restarts=1, init="spectral", max_blocks=10, exclude_taxa="Bacteroidetes"
    )
    placed = model.predict(CHAILLOU)
    pd.testing.assert_series_equal(placed["block"], model.samples["block"])
    np.testing.assert_allclose(placed["probability"], model.samples["probability"], atol=2e-3)
    assert placed["fits"].mean() > 0.95 and placed["unknown_share"].max() == 0


def test_samples_that_fit_no_block_are_flagged(cli, counts, table_file, tmp_path):
    dcolbm.fit(table_file, tmp_path / "out", restarts=1)
    typical = counts[:, 0]
    new = pd.DataFrame({"typical": typical, "blend": 4, "alien": typical, "lost": 0, "empty": 0})
    new = new.add_prefix("OTU", axis=0).drop("OTU7")
    new.loc["stranger"] = [0, 0, 3 * typical.sum(), 5, 0]
    new.T.to_csv(tmp_path / "new.csv")
    cli("assign", "out", "new.csv", "-o", "placed")
    placed = pd.read_csv(tmp_path / "placed/samples.tsv", sep="\t")
    assert list(placed["fits"]) == [True, False, False, False, False]
    assert placed["block"][0] == dcolbm.load(tmp_path / "out").samples["block"][0]
    assert list(placed["unknown_share"][:4]) == [0, 0, 0.75, 1]
    assert list(placed["reason"][3:]) == ["no reads in known taxa", "no reads"]


def test_a_study_left_out_is_placed_with_effects_of_its_own(tmp_path):
    truth = dcolbm.simulate(tmp_path / "all.csv", studies=6, study_effect=1.5, samples=1800)
    table = pd.read_csv(tmp_path / "all.csv", index_col=0)
    left_out = (pd.read_csv(truth / "metadata.tsv", sep="\t")["study"] == "study6").to_numpy()
    table[left_out].to_csv(tmp_path / "new.csv")
    table[~left_out].to_csv(tmp_path / "old.csv")
    model = dcolbm.fit(
        tmp_path / "old.csv", metadata=truth / "metadata.tsv", adjust_for="study", restarts=2
    )
    assert ari(model.predict(tmp_path / "new.csv"), planted(truth, "samples")) > 0.95
    pd.testing.assert_series_equal(
        model.predict(tmp_path / "old.csv")["block"], model.samples["block"]
    )


def test_a_store_outlives_the_batch_that_its_metadata_described(store, tmp_path):
    (tmp_path / "c.csv").write_text("taxon,w\nASV1,3\n")
    dcolbm.ingest(store, tmp_path / "c.csv", metadata=pd.DataFrame({"site": ["gut"]}, ["w"]))
    dcolbm.withdraw(store, "c")
    assert dcolbm.info(store)["n_samples"] == 2


def test_an_earlier_model_is_used_under_another_file_name(table_file, tmp_path):
    earlier = dcolbm.fit(table_file, restarts=1)
    later = dcolbm.fit(table_file.rename(tmp_path / "second.tsv"), earlier=earlier)
    assert later.summary["init"] == "warm"
    pd.testing.assert_series_equal(later.samples["block"], earlier.samples["block"])


@pytest.mark.parametrize("spelling", ["Genus_species_{}", "k__Bacteria|g__Genus|Genus_species_{}"])
def test_assign_knows_taxa_by_the_spellings_that_fit_does(counts, spelling):
    table = pd.DataFrame(counts).add_prefix("s")
    model = dcolbm.fit(table.rename(index="Genus species {}".format), restarts=1)
    placed = model.predict(table.rename(index=spelling.format))
    pd.testing.assert_series_equal(placed["block"], model.samples["block"])
    assert placed["unknown_share"].max() == 0


def test_a_namesake_in_another_genus_is_an_unknown_taxon(counts):
    table = pd.DataFrame(counts).add_prefix("s").rename(index="p__Old;g__Escherichia;s__n{}".format)
    model = dcolbm.fit(table, restarts=1)
    new = pd.DataFrame(
        {"x": [30, 10]}, ["p__Old;g__Campylobacter;s__n0", "p__New|g__Escherichia|s__n1"]
    )
    assert list(model.predict(new)["unknown_share"]) == [0.75]
