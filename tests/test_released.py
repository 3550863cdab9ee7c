"""What earlier releases stored still opens, and what they found is still found."""

import json
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest

import dcolbm
from bench.tables import DATA
from tests import pinned
from tests.helpers import frame_of

HERE = Path(__file__).parent
ARCHIVES = {"own": HERE / "written-by-0.1.0.tar.xz", "public": DATA / "../released/0.1.0.tar.gz"}
PINS = json.loads((HERE / "pinned.json").read_text())


@pytest.fixture(params=ARCHIVES)
def archive(request):
    return request.param


@pytest.fixture
def released(archive, tmp_path):
    if not ARCHIVES[archive].exists():
        pytest.skip(f"{ARCHIVES[archive]} is absent; set DCOLBM_DATA")
    with tarfile.open(ARCHIVES[archive]) as files:
        files.extractall(tmp_path / "released", filter="data")
    return tmp_path / "released"


def assert_as_written(frame, path):
    written = pd.read_csv(path, sep="\t", dtype={"block": "Int64"})
    written = written.fillna(dict.fromkeys(frame.select_dtypes(object), ""))
    pd.testing.assert_frame_equal(frame[list(written)], written, check_dtype=False, atol=1e-4)


def test_the_store_has_its_counts_and_verifies(cli, released):
    store, counts = (
        released / "project/store",
        json.loads((released / "store_counts.json").read_text()),
    )
    facts = dcolbm.info(store)
    assert {name: facts[name] for name in counts} == counts
    assert dcolbm.open_store(store).to_dask().sum().compute() == counts["total_count"]
    assert "is sound" in cli("verify", store).output


def test_every_model_opens_whole_and_can_be_saved_again(released, tmp_path):
    folders = [*released.glob("models/*"), *released.glob("project/results/runs/*")]
    assert len(folders) > 6
    for folder in folders:
        dcolbm.load(folder).save(tmp_path / folder.name, report=folder.name == "hellinger")
        for model in map(dcolbm.load, (folder, tmp_path / folder.name)):
            assert (
                json.loads((folder / "summary.json").read_text()).items() <= model.summary.items()
            )
            for name in ("samples", "taxa", "blocks"):
                assert_as_written(getattr(model, name), folder / f"{name}.tsv")


def test_a_model_from_before_types_says_that_it_has_none(released):
    model = dcolbm.load(released / "models/hellinger")
    assert model.summary["structure"] is None and model.samples["type"].isna().all()
    with pytest.raises(dcolbm.InputError, match="fit the table again"):
        _ = model.types


def test_a_model_from_before_shares_gives_the_transitions_of_its_blocks(released, tmp_path):
    model = dcolbm.load(released / "models/hellinger")
    ids = model.fitted_samples["sample_id"]
    metadata = pd.DataFrame({"sample_id": ids, "who": ids.index % 4, "when": ids.index // 4})
    found = dcolbm.dynamics(model, tmp_path / "out", metadata=metadata, subject="who", time="when")
    assert set(found.transitions["level"]) == {"block"} and found.edges.empty
    assert found.transitions["count"].sum() == len(ids) - 4
    with pytest.raises(dcolbm.InputError, match="fit the table again"):
        found.forecast(ids[0])


def test_a_model_cuts_as_recorded(released):
    recorded = dcolbm.load(released / "models/cut")
    cut = dcolbm.load(released / "models/hellinger").cut(*recorded.sums.shape)
    assert cut.summary["bicl"] == pytest.approx(recorded.summary["bicl"])
    for name in ("samples", "taxa", "blocks"):
        assert_as_written(getattr(cut, name), released / f"models/cut/{name}.tsv")


def test_models_assign_as_recorded(released):
    files = list(released.glob("assigned/*.tsv"))
    assert len(files) >= 4
    for file in files:
        options = {"metadata": released / "truth/metadata.tsv"} if file.stem == "adjusted" else {}
        placed = dcolbm.assign(
            released / "models" / file.stem, released / "tables/new.tsv", **options
        )
        assert_as_written(placed, file)


def test_the_project_takes_a_new_batch_and_keeps_its_block_numbers(released, archive):
    project = released / "project"
    before = dcolbm.load(project / "results/latest")
    shutil.copy(released / "tables/new.tsv", project / "inbox")
    assert dcolbm.update(project / "project.toml").ingested == ["new.tsv"]
    after = dcolbm.load(project / "results/latest")
    changes = after.summary["changes"]
    assert changes["batches_added"] == ["new"]
    # In our own project, 0.1.0 had cut one planted block into blocks 2 and 4.
    assert changes["sample_blocks_gone"] == ([4] if archive == "own" else [])
    assert changes["types_born"] == list(after.types["type"])
    for axis, name in (("sample", "samples"), ("taxon", "taxa")):
        both = getattr(before, name).merge(getattr(after, name), on=f"{axis}_id")
        numbers = both.groupby("block_x")["block_y"].agg(lambda blocks: blocks.mode()[0])
        numbers = numbers.drop(changes[f"{axis}_blocks_gone"])
        assert len(numbers) > 2 or (archive, axis, len(numbers)) == ("own", "sample", 2)
        assert list(numbers) == list(numbers.index)


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    return tmp_path_factory.mktemp("pinned")


@pytest.mark.parametrize("case", PINS)
def test_a_fit_is_no_worse_than_that_of_0_1_0(simulated, case):
    pin, found = PINS[case], pinned.record(simulated, case)
    options = pinned.CASES[case]
    if pin["dispersion"] == 1:  # a true likelihood, which no calibration changes
        assert found["null_bicl"] == pytest.approx(pin["null_bicl"], rel=1e-6)
    if not options.keys() & {"hold_out", "adjust_for"}:  # φ leaves out missing cells and studies.
        assert found["dispersion"] == pytest.approx(pin["dispersion"], rel=0.003)
    # The poisson law fits the noise of these reads, so 0.1.0's own seeds span 1% of its gain.
    lost_gain, lost_ari = (0.01, 0.06) if case == "poisson" else (0.002, 0.02)
    gains = [(each["bicl"] - each["null_bicl"]) * each["dispersion"] for each in (found, pin)]
    assert gains[0] > (1 - lost_gain) * gains[1] and found["ari"] > pin["ari"] - lost_ari


def test_a_store_is_repacked_by_its_next_batch_and_stays_whole(released):
    store = released / "project/store"
    before, old = dcolbm.open_store(store), frame_of(store)
    after = dcolbm.ingest(store, released / "tables/new.tsv")
    assert dcolbm.tidy(store) > 0 and dcolbm.verify(store) and len(after.manifest.segments) == 1
    pd.testing.assert_frame_equal(frame_of(store).iloc[: len(old), : old.shape[1]], old)
    pd.testing.assert_frame_equal(after.metadata[: len(before.samples)], before.metadata)
    assert list(after.lineages[: len(old)]) == list(before.lineages)
    first = old.loc[:, list(before.samples["batch"] == before.batches[0].name)]
    with pytest.raises(dcolbm.InputError, match=f"{first.shape[1]} samples.*the very same values"):
        dcolbm.ingest(store, first, repeated_ids="keep")


def test_a_batch_that_replaced_samples_can_be_withdrawn(released):
    store = released / "project/store"
    before = dcolbm.open_store(store)
    (last,) = (batch for batch in before.batches if batch.replaces)
    after = dcolbm.withdraw(store, last.name)
    assert sorted(after.samples["sample_id"]) == sorted(before.samples["sample_id"])
    assert last.name not in set(after.samples["batch"]) and dcolbm.verify(store)
