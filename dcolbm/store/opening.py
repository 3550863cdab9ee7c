"""From the tables that a user names to a dataset, or into a store."""

import logging
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from dcolbm import tuning
from dcolbm.data.annotations import Annotations
from dcolbm.data.dataset import Dataset, HeldDataset
from dcolbm.errors import InputError
from dcolbm.io import objects
from dcolbm.io.orientation import NO_EVIDENCE, Known
from dcolbm.io.read import read_table
from dcolbm.io.source import stem
from dcolbm.io.table import Table
from dcolbm.options import IngestOptions, InputOptions
from dcolbm.store.groups import absolute, is_url
from dcolbm.store.ingest import add_tables
from dcolbm.store.manifest import latest
from dcolbm.store.store import Store

_log = logging.getLogger(__name__)

Data = Any  # a path, a URL, a `Store`, or an object that `io.objects` reads


@contextmanager
def open_dataset(
    data: Sequence[Data],
    options: InputOptions,
    scratch: str | Path | None = None,
    known: Known | None = None,
) -> Iterator[Dataset]:
    """The store that `data` names, or its tables: in memory, unless they are large files.

    Those go into a temporary store in `scratch`. `known` ids help to orient a table.
    """
    added = Annotations.named_by(options)
    if any(map(_is_store, data)):
        if len(data) > 1:
            raise InputError("name one store, or table files")
        if options.orientation:
            raise InputError("--orientation is for table files: a store's was settled on ingest")
        yield (data[0] if isinstance(data[0], Store) else Store(data[0])).annotated(added)
        return
    if not data:
        raise InputError("name a table or a store")
    tables = _named_tables(data, options, added.known() | (known or Known()))
    first, all_small = _read_while_small(tables)
    if all_small:
        yield HeldDataset(_drained(first), added)
        return
    with tempfile.TemporaryDirectory(prefix=".dcolbm-", dir=scratch) as folder:
        tables = chain(_drained(first), tables)
        yield add_tables(folder, tables, repeated_ids="keep", check_taxa=False).annotated(added)


def ingest_tables(location: str | Path, data: Sequence[Data], options: IngestOptions) -> Store:
    """Create a store or append to it, with one batch for each table: all of them, or none."""
    added = Annotations.named_by(options)
    if not (data or added.taxonomies or added.trees or added.metadata):
        raise InputError("name a table to ingest, or a taxonomy, a tree or metadata")
    known = added.known()
    if data and latest(absolute(location)).batches:
        store = Store(location)
        known |= store.annotations.known() | Known(set(store.taxa), set(store.samples["sample_id"]))
    tables = _named_tables(data, options, known)
    return add_tables(location, tables, added, options.repeated_ids, options.check_taxa)


def _named_tables(
    data: Iterable[Data], options: InputOptions, known: Known
) -> Iterator[tuple[str, Table]]:
    """Each table that is sure of its orientation helps to orient the next."""
    for number, each in enumerate(data, 1):
        table = _read(each, options, known)
        if table.source["evidence"] != NO_EVIDENCE:
            known |= Known(set(table.taxa))
        yield stem(each) if _is_path(each) else f"table{number}", table


def _read_while_small(tables: Iterator[tuple[str, Table]]) -> tuple[list[tuple[str, Table]], bool]:
    """The tables up to the first that makes them too large to hold, and whether none does."""
    read, n_nonzero = [], 0
    for name, table in tables:
        read.append((name, table))
        n_nonzero += table.cells.count if table.cells.may_spill else 0
        if n_nonzero > tuning.IN_MEMORY_NONZERO:
            return read, False
    return read, True


def _drained(tables: list[tuple[str, Table]]) -> Iterator[tuple[str, Table]]:
    """Each table once, so that its raw cells are freed as soon as it is in shards."""
    while tables:
        yield tables.pop(0)


def _is_path(data: Data) -> bool:
    return isinstance(data, str | os.PathLike)


def _is_store(data: Data) -> bool:
    return isinstance(data, Store) or (
        _is_path(data) and (is_url(data) or Path(data, "manifests").is_dir())
    )


def _read(path: Data, options: InputOptions, known: Known) -> Table:
    _log.info("Reading %s", path if _is_path(path) else type(path).__name__)
    table = (read_table if _is_path(path) else objects.table_of)(path, options.orientation, known)
    source = table.source
    size = f"{len(table.taxa):,} taxa x {len(table.samples):,} samples"
    _log.info("%s is %s: %s", source["file"], source["format"], size)
    if source["evidence"] == NO_EVIDENCE:
        _log.warning(
            "Nothing in %s shows its orientation, so rows are taken as taxa. If they are "
            "samples, give --orientation samples-by-taxa",
            source["file"],
        )
    if "level" in source:
        _log.info("Of the levels in %s, one is used: %s", source["file"], source["level"])
    if source.get("n_missing"):
        message = "%s cells of %s are empty or NA. They count as unknown, not as zeros"
        _log.warning(message, f"{source['n_missing']:,}", source["file"])
    if "text_left_out" in source:
        _log.warning(
            "Left out the columns of text in %s: %s", source["file"], source["text_left_out"]
        )
    for name in source.get("totals_left_out", ()):
        _log.info("Left out %r, which only adds up the rest of %s", name, source["file"])
    return table
