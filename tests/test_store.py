import json
import tempfile

import numpy as np
import pytest
import sparse
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import dcolbm
from bench.tables import store_of
from dcolbm import InputError


@given(
    arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, max_side=9),
        elements=st.sampled_from([0, 0, 1, 0.1, 2**40]),
    )
)
def test_values_come_back_exactly(tmp_path, matrix):
    store = store_of(matrix, tempfile.mkdtemp(dir=tmp_path))
    np.testing.assert_array_equal(store.to_dask().compute().todense(), matrix)


def test_shards_are_balanced_and_lazy(tmp_path, small_shards):
    rng = np.random.default_rng(0)
    matrix = rng.random((200, 400)) < np.linspace(0.02, 0.9, 400)
    store = store_of(matrix, tmp_path)
    costs = [shard.n_nonzero + 8 * len(shard.rows) for shard in store.table.shards]
    assert len(costs) > 5 and max(costs) < 1.15 * min(costs)
    array = dcolbm.open_store(tmp_path.as_uri()).to_dask()
    assert array.numblocks == (1, len(costs))
    assert isinstance(array.blocks[0, 1].compute(), sparse.COO)
    np.testing.assert_array_equal(array.sum(axis=0).compute().todense(), matrix.sum(axis=0))


@pytest.fixture
def two(tmp_path):
    (tmp_path / "a.csv").write_text("taxon,x,y\nt1,1,2\nt2,3,0\n")
    (tmp_path / "b.csv").write_text("taxon,z,x\nt3,4,5\nt1,0,6\n")
    return tmp_path / "a.csv", tmp_path / "b.csv"


def test_repeated_ids_are_refused_and_nothing_is_left(cli, two, tmp_path):
    message = cli("ingest", "store", *two, status=1).output
    assert "'x'" in message and "--repeated-ids keep" in message
    assert not (tmp_path / "store").exists()


def test_batches_share_an_index_of_taxa_that_only_grows(cli, two, tmp_path):
    before = dcolbm.ingest(tmp_path / "store", two[0])
    cli("ingest", "store", two[1], "--repeated-ids", "keep")
    store = dcolbm.open_store(tmp_path / "store")
    assert list(store.taxa) == ["t1", "t2", "t3"]
    assert store.samples.to_numpy().tolist() == [["x", "a"], ["y", "a"], ["z", "b"], ["x", "b"]]
    assert store.to_dask().compute().todense().tolist() == [
        [1, 2, 0, 6],
        [3, 0, 0, 0],
        [0, 0, 4, 5],
    ]
    assert before.to_dask().shape == (2, 2)


def test_a_failed_append_changes_nothing(two, tmp_path):
    dcolbm.ingest(tmp_path / "store", two[0])
    files = sorted(path for path in (tmp_path / "store").rglob("*") if path.is_file())
    with pytest.raises(InputError, match="No such file"):
        dcolbm.ingest(tmp_path / "store", two[1], tmp_path / "absent.csv", repeated_ids="keep")
    assert sorted(path for path in (tmp_path / "store").rglob("*") if path.is_file()) == files


def test_a_table_is_never_taken_for_the_store(cli, two):
    assert "the store comes first" in cli("ingest", *two, status=1).output
    assert two[0].read_text().startswith("taxon")


@pytest.mark.parametrize(
    "harm", [lambda path: path.unlink(), lambda path: path.write_bytes(b"x" * 40)]
)
def test_a_lost_chunk_is_named_and_never_read_as_zeros(tmp_path, counts, harm):
    store = store_of(counts, tmp_path)
    harm(next(tmp_path.glob("batches/*/shards/0/data/c/0")))
    with pytest.raises(InputError, match="shards/0/data is missing or damaged"):
        dcolbm.fit(store)


def test_a_newer_format_is_refused(tmp_path, counts):
    store_of(counts, tmp_path)
    (manifest,) = tmp_path.glob("manifests/*.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 99}))
    with pytest.raises(InputError, match="newer dcolbm"):
        dcolbm.open_store(tmp_path)
