"""From what the user names to a store."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dcolbm.errors import InputError
from dcolbm.io.orientation import NO_EVIDENCE, Known
from dcolbm.io.read import read_table
from dcolbm.io.source import stem
from dcolbm.io.table import Table
from dcolbm.options import IngestOptions, InputOptions
from dcolbm.store.groups import is_url
from dcolbm.store.ingest import add_tables
from dcolbm.store.store import Store

_log = logging.getLogger(__name__)

Data = str | Path | Store


def open_store(location: str | Path) -> Store:
    """The store at a path or URL, as it stands now."""
    return Store(location)


def ingest(store: str | Path, *tables: str | Path, **options: Any) -> Store:
    """Create a store or append to it, with one batch for each table: all of them, or none."""
    settings = IngestOptions.of(options)
    if not tables:
        raise InputError("name at least one table to ingest")
    named = ((stem(path), _read(path, settings, Known())) for path in tables)
    return add_tables(store, named, settings.repeated_ids == "keep")


@contextmanager
def as_store(
    data: Data, options: InputOptions, scratch: str | Path | None = None
) -> Iterator[Store]:
    """The store that `data` names, or a temporary one that holds the table file."""
    if isinstance(data, Store) or is_url(data) or Path(data, "manifests").is_dir():
        if options.orientation:
            raise InputError("--orientation is for table files: a store's was settled on ingest")
        yield data if isinstance(data, Store) else Store(data)
        return
    table = _read(data, options, Known())
    with tempfile.TemporaryDirectory(prefix=".dcolbm-", dir=scratch) as folder:
        store = add_tables(folder, [(stem(data), table)])
        del table
        yield store


def _read(path: str | Path, options: InputOptions, known: Known) -> Table:
    _log.info("Reading %s", path)
    table = read_table(path, options.orientation, known)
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
    for name in source.get("totals_left_out", ()):
        _log.info("Left out %r, which only adds up the rest of %s", name, source["file"])
    return table
