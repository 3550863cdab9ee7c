"""From what the user names to a store."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dcolbm.errors import InputError
from dcolbm.io import objects
from dcolbm.io.metadata import read_metadata
from dcolbm.io.newick import from_ete3, read_tree
from dcolbm.io.orientation import NO_EVIDENCE, Known
from dcolbm.io.read import read_table
from dcolbm.io.source import stem
from dcolbm.io.table import Table
from dcolbm.io.taxonomy import read_taxonomy
from dcolbm.options import IngestOptions, InputOptions
from dcolbm.store.annotations import Annotations
from dcolbm.store.groups import absolute, is_url
from dcolbm.store.ingest import add_tables
from dcolbm.store.manifest import latest
from dcolbm.store.store import Store

_log = logging.getLogger(__name__)

Data = Any  # a path, a URL, a `Store`, or an object that `io.objects` reads


def open_store(location: str | Path) -> Store:
    """The store at a path or URL, as it stands now."""
    return Store(location)


def ingest(store: str | Path, *tables: Data, **options: Any) -> Store:
    """Create a store or append to it, with one batch for each table: all of them, or none."""
    settings = IngestOptions.of(options)
    annotations = read_annotations(settings)
    if not (tables or annotations.taxonomies or annotations.trees or annotations.metadata):
        raise InputError("name a table to ingest, or a taxonomy, a tree or metadata")
    return add_tables(
        store,
        _batches(store, tables, settings, annotations.known()),
        annotations,
        settings.repeated_ids,
        settings.check_taxa,
    )


def _batches(
    location: str | Path, paths: Iterable[Data], options: InputOptions, known: Known
) -> Iterator[tuple[str, Table]]:
    """Tables by name. The store, and each table that is sure of itself, help to orient the next."""
    if latest(absolute(location)).batches:
        store = Store(location)
        known |= store.annotations.known() | Known(set(store.taxa), set(store.samples["sample_id"]))
    for number, path in enumerate(paths, 1):
        table = _read(path, options, known)
        if table.source["evidence"] != NO_EVIDENCE:
            known |= Known(set(table.taxa))
        yield stem(path) if _is_path(path) else f"table{number}", table


def read_annotations(options: InputOptions) -> Annotations:
    def read(
        given: Any, from_file: Callable[[Any], Any], from_object: Callable[[Any], Any]
    ) -> list[Any]:
        return [] if given is None else [(from_file if _is_path(given) else from_object)(given)]

    return Annotations(
        read(options.taxonomy, read_taxonomy, objects.lineages_of),
        read(options.tree, read_tree, from_ete3),
        read(options.metadata, read_metadata, objects.metadata_of),
    )


@contextmanager
def as_store(
    data: list[Data], options: InputOptions, folder: Path, known: Known | None = None
) -> Iterator[Store]:
    """The store that `data` names, or a temporary one in `folder` with a batch for each table."""
    added = read_annotations(options)
    if not any(map(_is_store, data)):
        batches = _batches(folder / "store", data, options, added.known() | (known or Known()))
        yield add_tables(
            folder / "store", batches, repeated_ids="keep", check_taxa=False
        ).annotated(added)
    elif len(data) > 1:
        raise InputError("name one store, or table files")
    elif options.orientation:
        raise InputError("--orientation is for table files: a store's was settled on ingest")
    else:
        yield (data[0] if isinstance(data[0], Store) else Store(data[0])).annotated(added)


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
