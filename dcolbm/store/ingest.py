"""Adding tables to a store, all of them or none."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import obstore

from dcolbm.errors import InputError, examples
from dcolbm.io.table import Table
from dcolbm.store.annotations import Annotations
from dcolbm.store.batches import write_batch
from dcolbm.store.groups import Group, absolute, backend, is_url, make_durable
from dcolbm.store.manifest import Batch, Manifest, commit, latest
from dcolbm.store.store import Store


def add_tables(
    location: str | Path,
    tables: Iterable[tuple[str, Table]],
    annotations: Annotations | None = None,
    keep_repeated_ids: bool = False,
) -> Store:
    """Create a store or append to it, with one batch for each named table."""
    location = absolute(location)
    created = _prepare(location)
    batches: list[Batch] = []
    notes: list[Group] = []
    try:
        for name, table in tables:
            batches.append(write_batch(location, name, table))
        notes = (annotations or Annotations()).write(location)
        if not is_url(location):
            for group in [*notes, *(batch.group for batch in batches)]:
                make_durable(Path(location, group.path))
        while True:  # A writer that loses the race checks again, against the winner's batches.
            base = latest(location)
            manifest = Manifest(base.number + 1, base.batches + batches, base.annotations + notes)
            store = Store(location, manifest)
            _check(store, base, keep_repeated_ids)
            if commit(location, manifest):
                return store
    except InputError:
        _discard(location, [*notes, *(batch.group for batch in batches)], created)
        raise


def _prepare(location: str) -> bool:
    """Make sure that a local store has a folder of its own. Returns whether that is new."""
    if is_url(location):
        return False
    folder = Path(location)
    ours = {"annotations", "batches", "manifests", "zarr.json"}
    if folder.is_file() or (folder.exists() and {p.name for p in folder.iterdir()} - ours):
        raise InputError(f"{location} exists and is not a dcolbm store: the store comes first")
    created = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    return created


def _check(store: Store, base: Manifest, keep_repeated_ids: bool) -> None:
    names = [batch.name for batch in store.batches]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"two batches would be named {examples(repeated)}: rename one file")
    samples = store.samples
    new = samples["batch"].isin(names[len(base.batches) :])
    again = samples["sample_id"][samples["sample_id"].duplicated() & new]
    if len(again) and not keep_repeated_ids:
        holders = samples["batch"][samples["sample_id"].isin(again)].unique()
        raise InputError(
            f"{again.nunique()} sample ids ({examples(again.unique())}) are in more than one "
            f"batch ({examples(holders)}). If they are different samples, give "
            "`--repeated-ids keep`"
        )
    _ = store.lineages, store.tips, store.metadata  # Annotations that don't join are an error.


def _discard(location: str, groups: list[Group], created: bool) -> None:
    if created and not latest(location).batches:
        shutil.rmtree(location)
        return
    store = backend(location)
    for group in groups:
        files = obstore.list(store, group.path).collect()
        obstore.delete(store, [entry["path"] for entry in files])
