"""How a store keeps a catalog, and the runs of samples that it lists."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.arrays import interned
from dcolbm.data.catalog import Batch, Catalog, HeldRun, Run
from dcolbm.data.shard import Shard, Source
from dcolbm.store.groups import Group
from dcolbm.store.manifest import Segment

# From a path, in which `{}` stands for a new name, and arrays, to their group.
Write = Callable[[str, dict[str, NDArray]], Group]

_LABELS = ("taxa", "lineages", "listed", "samples", "digests", "metadata")


@dataclass(frozen=True, eq=False)
class _InStore(Source):
    location: str
    group: Group
    n_columns: int

    def read(self) -> csr_array:
        parts = self.group.read_all(self.location, ("data", "indices", "indptr"))
        return csr_array(tuple(parts.values()), (self.n_samples, self.n_columns))

    def checksums(self) -> list[int]:
        return list(self.group.checksums.values())


@dataclass(frozen=True, eq=False)
class StoredRun:
    """CSR with samples in rows.

    Its group holds `indptr` and `indices` (int32), `data` (the raw values, NaN where missing),
    and `taxa` (int32), which has the position of each column as `Run.shard` does.
    """

    location: str
    group: Group
    n_samples: int
    n_nonzero: int
    n_missing: int
    counts: bool

    @cached_property
    def shard(self) -> Shard:
        positions = interned(self.group.read(self.location, "taxa"))
        sizes = (self.n_samples, self.n_nonzero, self.n_missing)
        source = _InStore(*sizes, self.location, self.group, len(positions))
        return Shard.whole(source, self.counts, positions)


def write_run(location: str, run: Run, write: Write) -> Run:
    """If it is not in the store yet."""
    if not isinstance(run, HeldRun):
        return run
    source, counts = run.shard.source, run.shard.counts
    cells = source.read()
    small = counts and not source.n_missing and cells.data.max(initial=0) < 2**32
    arrays = {
        "indptr": cells.indptr.astype(np.int32, copy=False),
        "indices": cells.indices.astype(np.int32, copy=False),
        "data": cells.data.astype(np.uint32 if small else np.float64, copy=False),
        "taxa": run.shard.columns,
    }
    group = write("batches/{}/shards/0", arrays)
    return StoredRun(location, group, source.n_samples, source.n_nonzero, source.n_missing, counts)


def write_segment(catalog: Catalog, write: Write) -> Segment:
    """Of a catalog whose runs are in the store."""
    runs = [asdict(run) for run in catalog.runs if isinstance(run, StoredRun)]
    for run in runs:
        del run["location"]
    arrays = {name: getattr(catalog, name) for name in _LABELS}
    arrays["batches"] = _as_json([vars(batch) for batch in catalog.batches])
    arrays["shards"] = _as_json(runs)
    for name in ("lineages", "metadata"):  # Each array costs a request.
        if not any(arrays[name]):
            del arrays[name]
    return Segment(write("catalogs/{}", arrays), size_of(catalog))


def size_of(catalog: Catalog) -> int:
    return len(catalog.listed) + len(catalog.samples)


def read_catalog(location: str, segment: Segment) -> Catalog:
    if segment.version_1:
        return _from_version_1(location, segment, segment.version_1)
    arrays = segment.group.read_all(location)
    batches = _batches(arrays.pop("batches"))
    runs = _runs(location, json.loads(arrays.pop("shards").tobytes()))
    n_cells = sum(batch.n_samples * len(batch.metadata_columns) for batch in batches)
    arrays.setdefault("lineages", np.full(len(arrays["taxa"]), "", object))
    arrays.setdefault("metadata", np.full(n_cells, "", object))
    return Catalog(batches, runs, **arrays)


def groups_of(location: str, segment: Segment) -> list[Group]:
    """Its own, and those of its runs."""
    if segment.version_1:
        records = segment.version_1["shards"]
    else:
        records = json.loads(segment.group.read(location, "shards").tobytes())
    return [segment.group, *(Group(**each["group"]) for each in records)]


def batches_of(location: str, segment: Segment) -> list[Batch]:
    """Without reading their ids, so that one of version 1 lists no taxa."""
    if (entry := segment.version_1) is None:
        return _batches(segment.group.read(location, "batches"))
    n_samples, n_missing = (
        sum(shard[size] for shard in entry["shards"]) for size in ("n_samples", "n_missing")
    )
    given = {name: value for name, value in entry.items() if name != "shards"}
    given |= {"n_taxa": 0, "n_samples": n_samples, "n_missing": n_missing, "metadata_columns": []}
    return [Batch(segment.group.path, **given)]


def _from_version_1(location: str, segment: Segment, entry: dict[str, Any]) -> Catalog:
    (batch,), labels = batches_of(location, segment), segment.group.read_all(location)
    columns = list(labels.get("metadata_columns", ()))
    batch = replace(batch, n_taxa=len(labels["taxa"]), metadata_columns=columns)
    runs = _runs(location, [shard | {"counts": batch.counts} for shard in entry["shards"]])
    return Catalog.of_batch(batch, runs, labels)


def _batches(records: NDArray) -> list[Batch]:
    return [Batch(**each) for each in json.loads(records.tobytes())]


def _runs(location: str, records: list[dict[str, Any]]) -> list[Run]:
    return [StoredRun(location, Group(**each.pop("group")), **each) for each in records]


def _as_json(value: Any) -> NDArray:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)
