"""The manifest: which batches make up a store. Creating the next one is the commit."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import obstore
from obstore.exceptions import AlreadyExistsError

from dcolbm.data.dataset import Batch
from dcolbm.errors import StoreError
from dcolbm.io.atomic import atomic, make_durable
from dcolbm.store.groups import Group, backend, is_url

FORMAT, VERSION = "dcolbm-store", 1


@dataclass(frozen=True)
class StoredShard:
    """A run of a batch's samples, as CSR with samples in rows.

    Its group holds `indptr` and `indices` (int32), `data` (the raw values, NaN where missing),
    and `taxa` (int32), which gives the batch's taxon for each of the shard's columns.
    """

    group: Group
    n_samples: int
    n_nonzero: int
    n_missing: int = 0


@dataclass(frozen=True)
class StoredBatch(Batch):
    """One ingested table.

    Its group holds `taxa` and `samples` (ids) and, where the table had them, `lineages`, and
    `metadata` (samples, columns) with `metadata_columns`.
    """

    group: Group
    shards: list[StoredShard]
    replaces: dict[str, list[int]] = field(default_factory=dict)  # rows of earlier batches
    summed: bool = False  # whether it holds the reads of those too


@dataclass(frozen=True)
class Manifest:
    """A snapshot of a store. Number 0 is the store that does not exist yet."""

    number: int = 0
    batches: list[StoredBatch] = field(default_factory=list)
    annotations: list[Group] = field(default_factory=list)  # see `annotations.py`


def latest(location: str) -> Manifest:
    """The newest manifest at a location."""
    if not is_url(location) and not Path(location, "manifests").is_dir():
        return Manifest()
    store = backend(location)
    listed = obstore.list(store, "manifests").collect()
    names = [entry["path"] for entry in listed if Path(entry["path"]).stem.isdigit()]
    if not names:
        return Manifest()
    try:
        record = json.loads(obstore.get(store, max(names)).bytes().to_bytes())
        if record["version"] > VERSION:
            raise StoreError(f"{location} was written by a newer dcolbm: upgrade to open it")
        batches = [_batch(entry) for entry in record["batches"]]
        return Manifest(
            record["number"], batches, [Group(**each) for each in record["annotations"]]
        )
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
        raise StoreError(f"{location}/{max(names)} is damaged: {error!r}") from error


def commit(location: str, manifest: Manifest) -> bool:
    """Publish a manifest, unless another writer has taken its number."""
    record = json.dumps({"format": FORMAT, "version": VERSION, **asdict(manifest)})
    name = f"manifests/{manifest.number:010d}.json"
    try:
        if is_url(location):
            obstore.put(backend(location), name, record.encode(), mode="create")
        else:
            _create(Path(location, name), record)
    except (AlreadyExistsError, FileExistsError):
        return False
    return True


def _create(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    with atomic(path, replace=False) as staged:
        staged.write_text(text)
    make_durable(path.parent.parent / "zarr.json")


def _batch(entry: dict[str, Any]) -> StoredBatch:
    shards = [
        StoredShard(**{**shard, "group": Group(**shard["group"])}) for shard in entry["shards"]
    ]
    return StoredBatch(**{**entry, "group": Group(**entry["group"]), "shards": shards})
