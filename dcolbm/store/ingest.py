"""Adding tables to a store, all of them or none."""

import logging
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from dcolbm.data.annotations import Annotations
from dcolbm.data.dataset import check_new_name
from dcolbm.errors import InputError, StoreError, examples
from dcolbm.io.atomic import make_durable
from dcolbm.io.matching import match_taxa
from dcolbm.io.table import Table
from dcolbm.store.admission import Ledger
from dcolbm.store.annotations import write_annotations
from dcolbm.store.batches import write_batch
from dcolbm.store.groups import Group, absolute, discard, is_url
from dcolbm.store.manifest import Manifest, StoredBatch, commit, latest
from dcolbm.store.store import Store
from dcolbm.store.summing import with_earlier_reads

_log = logging.getLogger(__name__)


def add_tables(
    location: str | Path,
    tables: Iterable[tuple[str, Table]],
    annotations: Annotations | None = None,
    repeated_ids: str = "error",
    check_taxa: bool = True,
) -> Store:
    """Create a store or append to it, with one batch for each named table."""
    location = absolute(location)
    created = _prepare(location)
    change = _Change(location, latest(location), annotations or Annotations(), repeated_ids)
    try:
        change.write(tables, check_taxa)
    except BaseException:
        change.discard(created)
        raise
    base = change.base
    while True:  # A writer that loses the race tries again on top of the winner.
        try:
            manifest = change.on_top_of(base)
            _check_joins(Store(location, manifest, change.annotations))
        except InputError:
            change.discard(created)
            raise
        if manifest is base or commit(location, manifest):
            change.discard_unlisted(manifest)
            return Store(location, manifest)
        base = latest(location)


def _check_joins(store: Store) -> None:
    try:
        _ = store.lineages, store.tips, store.metadata
    except InputError as error:  # The fault may be the annotation's, so no table is blamed.
        raise StoreError(str(error)) from error


@dataclass
class _Change:
    """Groups that are written, and no part of the store until a manifest lists them."""

    location: str
    base: Manifest
    annotations: Annotations
    repeated_ids: str
    batches: list[StoredBatch] = field(default_factory=list)
    notes: list[Group] = field(default_factory=list)

    def write(self, tables: Iterable[tuple[str, Table]], check_taxa: bool) -> None:
        ledger = Ledger.of(Store(self.location, self.base) if self.base.batches else None)
        for name, table in tables:
            if twin := _twin(
                table.source, self.base.batches + self.batches * (self.repeated_ids == "sum")
            ):
                _log.info(
                    "%s is in the store already, as batch %r", table.source["file"], twin.name
                )
                continue
            try:
                self._write_table(self._free_name(name, table), table, ledger, check_taxa)
            except InputError as error:
                raise type(error)(f"{table.source.get('file', name)}: {error}") from error
        self.notes = write_annotations(self.location, self.annotations)
        if not is_url(self.location):
            for group in self._groups():
                make_durable(Path(self.location, group.path))

    def _free_name(self, name: str, table: Table) -> str:
        check_new_name(name, self.batches)
        taken = any(batch.name == name for batch in self.base.batches)
        return (
            f"{name}-{table.source.get('sha256', str(self.base.number + 1))[:8]}" if taken else name
        )

    def _write_table(self, name: str, table: Table, ledger: Ledger, check_taxa: bool) -> None:
        lineages = table.lineages or [""] * len(table.taxa)
        for taxonomy in self.annotations.taxonomies if ledger.appending else ():
            rows = match_taxa(table.taxa, taxonomy.index)
            lineages = list(np.where(rows >= 0, taxonomy.to_numpy()[rows], lineages))
        if check_taxa:
            ledger.check_taxa(table, lineages)
        replaced = ledger.replaced_by(table, self.repeated_ids)
        ledger.add(name, table, lineages, replaced)
        summed = bool(replaced) and self.repeated_ids == "sum"
        if summed:
            table = with_earlier_reads(table, Store(self.location, self._added_to(self.base)))
        replaces: dict[str, list[int]] = {}
        for batch, row in replaced.values():
            replaces.setdefault(batch, []).append(row)
        self.batches.append(
            replace(write_batch(self.location, name, table), replaces=replaces, summed=summed)
        )

    def on_top_of(self, base: Manifest) -> Manifest:
        """The next manifest, or `base` if nothing is new. Others may have committed meanwhile."""
        theirs = [batch for batch in base.batches if batch not in self.base.batches]
        ours = [batch for batch in self.batches if not _twin(batch.source, theirs)]
        gone = {batch.name for batch in self.base.batches if batch not in base.batches}

        def ids(batches: list[StoredBatch]) -> set[str]:
            return {id_ for batch in batches for id_ in batch.group.read(self.location, "samples")}

        clash = {batch.name for batch in ours} & {batch.name for batch in theirs}
        clash |= gone & {name for batch in ours for name in batch.replaces}
        if theirs and self.repeated_ids != "keep":
            clash |= ids(ours) & ids(theirs)
        if clash:
            raise StoreError(
                f"another writer changed {examples(sorted(clash))} meanwhile: run this again"
            )
        return replace(self, batches=ours)._added_to(base)

    def _added_to(self, base: Manifest) -> Manifest:
        # Of each kind of annotation, the last is in force: giving it again changes nothing.
        last = {_kind(group): group.checksums for group in base.annotations}
        notes = [group for group in self.notes if last.get(_kind(group)) != group.checksums]
        if not (self.batches or notes):
            return base
        return replace(
            base,
            number=base.number + 1,
            batches=base.batches + self.batches,
            annotations=base.annotations + notes,
        )

    def _groups(self) -> list[Group]:
        return [*self.notes, *(batch.group for batch in self.batches)]

    def discard_unlisted(self, manifest: Manifest) -> None:
        listed = [*manifest.annotations, *(batch.group for batch in manifest.batches)]
        for group in self._groups():
            if group not in listed:
                discard(self.location, group.path)

    def discard(self, created: bool) -> None:
        for group in self._groups():
            discard(self.location, group.path)
        folder = Path(self.location)
        if created and not any(path.name != "zarr.json" for path in folder.glob("*/*")):
            shutil.rmtree(folder, ignore_errors=True)


def _kind(group: Group) -> str:
    return group.path.rpartition("-")[0]


def _twin(source: dict, batches: list[StoredBatch]) -> StoredBatch | None:
    """The batch that was made from the same bytes."""
    same = (batch for batch in batches if batch.source.get("sha256") == source.get("sha256", ""))
    return next(same, None)


def _prepare(location: str) -> bool:
    """Make sure that a local store has a folder of its own. Returns whether that is new."""
    if is_url(location):
        return False
    folder = Path(location)
    ours = ("annotations", "batches", "manifests", "zarr.json", ".")
    if folder.is_file() or (
        folder.exists() and not all(p.name.startswith(ours) for p in folder.iterdir())
    ):
        raise StoreError(f"{location} exists and is not a dcolbm store: the store comes first")
    created = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    return created
