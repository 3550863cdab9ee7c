"""From the tables that a user names to a dataset, or into a store."""

import logging
import os
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from dcolbm import tuning
from dcolbm.data.annotations import Annotations
from dcolbm.data.dataset import Dataset, held_dataset
from dcolbm.errors import InputError, NoReads, StoreError, examples
from dcolbm.io import objects
from dcolbm.io.notes import METADATA, UNUSED
from dcolbm.io.orientation import NO_EVIDENCE, TAXA_IN_ROWS, Known
from dcolbm.io.read import read_table
from dcolbm.io.source import file_name, printable, stem
from dcolbm.io.sums import TOTAL
from dcolbm.io.table import Table
from dcolbm.options import IngestOptions, InputOptions, flag
from dcolbm.store import backend
from dcolbm.store.ingest import add_tables, drafting
from dcolbm.store.leases import leasing
from dcolbm.store.manifest import latest_number
from dcolbm.store.store import Store, not_a_store

_log = logging.getLogger(__name__)

Data = Any  # a path, a URL, a `Store`, or an object that `io.objects` reads


def several(data: Data) -> Sequence[Data]:
    return data if isinstance(data, list | tuple) else [data]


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
        _check_flags_of_store(options)
        with in_use(data[0]) as store:
            yield store.annotated(added)
        return
    if not data:
        raise InputError("name a table or a store")
    if len(data) > 1 and isinstance(options, IngestOptions):  # They must share their taxa.
        with tempfile.TemporaryDirectory(prefix=".dcolbm-", dir=scratch) as folder:
            yield _ingested(folder, data, options, added)
        return
    tables = _named_tables(data, options, added.known() | (known or Known()))
    first, all_small = _read_while_small(tables)
    if all_small:
        yield held_dataset(_drained(first), added)
        return
    with tempfile.TemporaryDirectory(prefix=".dcolbm-", dir=scratch) as folder:
        yield add_tables(folder, chain(_drained(first), tables)).annotated(added)


@contextmanager
def in_use(store: Store | str | Path) -> Iterator[Store]:
    """A store, of which `tidy` frees nothing meanwhile."""
    if isinstance(store, Store):
        with leasing(store.location, store.manifest.number):
            yield store
        return
    location = backend.absolute(store)
    if not (number := latest_number(location)):
        raise not_a_store(store)
    with leasing(location, number):
        yield Store(store)


def ingest_tables(location: str | Path, data: Sequence[Data], options: IngestOptions) -> Store:
    """Create a store or append to it, with one batch for each table: all of them, or none."""
    return _ingested(location, data, options, Annotations.named_by(options))


def _ingested(
    location: str | Path, data: Sequence[Data], options: IngestOptions, added: Annotations
) -> Store:
    if not data and added.is_empty:
        raise InputError("name a table to ingest, or a taxonomy, a tree or metadata")
    file = file_name(options.files().get("metadata", ""))
    with drafting(location) as draft:
        if not draft.dataset.batches:  # A taxonomy describes all of a store's first tables alike.
            draft.annotate(Annotations(added.taxonomies), "")
        for name, table in _named_tables(data, options, draft.known() | added.known()):
            with table.blamed():
                draft.admit(name, table, options, added)
        if not draft.dataset.batches:
            raise not_a_store(location)
        try:
            draft.dataset.annotated(added).check_annotations()
        except InputError as error:  # The fault may be the annotation's, so no table is blamed.
            raise StoreError(str(error)) from error
        draft.annotate(added, file)
        draft.commit()
        return draft.store()


def _named_tables(
    data: Sequence[Data], options: InputOptions, known: Known
) -> Iterator[tuple[str, Table]]:
    """Each table that is sure of its orientation helps to orient the next."""
    names, stems = set(), Counter(stem(each) for each in data if _is_path(each))
    for number, each in enumerate(data, 1):
        try:
            table = read_input(each, options, known)
        except NoReads as error:
            if len(data) == 1:
                raise
            _log.warning("Left out a sample without reads: %s", error)
            continue
        if table.source["evidence"] != NO_EVIDENCE:
            known |= Known(set(table.taxa))
        name = batch_name(table) if _is_path(each) else f"table{number}"
        if "sample" in table.source and stems[stem(each)] > 1:  # as in S1/report.txt
            name = table.source["sample"] = table.samples[0] = file_name(
                Path(each).absolute().parent
            )
        if name in names:
            raise InputError(f"two batches would be named {name!r}: rename one file")
        names.add(name)
        yield name, table
    if data and not names:
        raise InputError("no table has any reads")


def batch_name(table: Table) -> str:
    """That of its file, with the sheet if one was chosen."""
    sheet = table.source.get("flags", {}).get("sheet") and table.source.get("sheet")
    return stem(table.source["file"]) + (f"-{sheet}" if sheet else "")


def _check_flags_of_store(options: InputOptions) -> None:
    given = options.reading_flags() | {"orientation": options.orientation}
    if options.taxonomy is not None or options.files():  # These two may be meant for those.
        given |= {"sheet": None, "ranks": None}
    if name := next(filter(given.get, given), None):
        raise InputError(f"{flag(name)} is for table files: a store's were read on ingest")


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
    if not _is_path(data):
        return isinstance(data, Store)
    location = backend.absolute(data)
    if not backend.is_url(location):
        return Path(location, "manifests").is_dir() or Path(location, "receipts").is_dir()
    # A web server lists no folders, so it holds no store.
    return not location.startswith("http") and bool(latest_number(location))


def _read_url(url: str, options: InputOptions, known: Known) -> Table:
    name = file_name(unquote(urlsplit(url).path))
    place = (url, "") if url.startswith("http") else url.rpartition("/")[::2]
    if not (name or url.startswith("http")):
        raise not_a_store(url)
    with tempfile.TemporaryDirectory(prefix="dcolbm-") as folder:
        try:
            return read_table(
                backend.download(*place, Path(folder, name or "table")), options, known
            )
        except (FileNotFoundError, IsADirectoryError) as error:
            raise InputError(f"{url} is neither a table nor a dcolbm store") from error
        except InputError as error:
            raise type(error)(str(error).replace(f"{folder}/", "")) from error


def read_input(data: Data, options: InputOptions, known: Known) -> Table:
    """One table, with what was understood of it in the log."""
    _log.info("Reading %s", printable(str(data)) if _is_path(data) else type(data).__name__)
    if options.reads_network:  # An edge goes from its row to its column, whatever the ids suggest.
        options = replace(options, orientation=options.orientation or TAXA_IN_ROWS)
    if not _is_path(data):
        table = objects.table_of(data, options, known)
    else:
        path = backend.absolute(data) if backend.is_url(data) else data  # file:// gives a path
        table = (_read_url if backend.is_url(path) else read_table)(path, options, known)
    _tell(table)
    return table


def _tell(table: Table) -> None:
    source, file = table.source, table.source["file"]
    facts = [f"{len(table.taxa):,} taxa x {len(table.samples):,} samples"]
    if "level" in source:
        facts.append(f"of its levels, one is used: {source['level']}")
    if share := source.get("unclassified_share"):
        facts.append(f"{share:.1%} is unclassified, and left out")
    _log.info("%s is %s: %s", file, source["format"], "; ".join(facts))
    if source["evidence"] == NO_EVIDENCE:
        _log.warning(
            "Nothing in %s shows its orientation, so rows are taken as taxa. If they are "
            "samples, give --orientation samples-by-taxa",
            file,
        )
    if source.get("n_missing"):
        message = "%s cells of %s are empty or NA. They count as unknown, not as zeros"
        _log.warning(message, f"{source['n_missing']:,}", file)
    for reason, names in source.get("left_out", {}).items():
        # What a tool's format says is no news, and `info` lists it. What evidence says may be.
        if reason == TOTAL or (table.mixed and reason in (METADATA, UNUSED)):
            level = logging.INFO if reason == TOTAL else logging.WARNING
            _log.log(level, "Not counted in %s (%s): %s", file, reason, examples(names, 12))
