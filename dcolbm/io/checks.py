"""From what a format found to a sound table, in which no read is counted twice."""

import logging
from collections import Counter
from dataclasses import replace

import numpy as np

from dcolbm.errors import InputError, NoReads, examples
from dcolbm.io import limits, stacks, strays, sums
from dcolbm.io.file import listed
from dcolbm.io.keys import key
from dcolbm.io.lineages import mostly_lineages, parts
from dcolbm.io.orientation import Known
from dcolbm.io.ranks import ranked
from dcolbm.io.table import AXES, IGNORED, Table
from dcolbm.options import InputOptions, listed_names

_log = logging.getLogger(__name__)


@np.errstate(over="ignore", invalid="ignore")  # An infinite value is refused after the sums.
def checked(table: Table, options: InputOptions, known: Known) -> Table:
    _check_ids(table)
    table = _without_ignored(table, options)
    counted, doubts = _named(table, options.value_column), list[strays.Doubt]()
    _warn_of_idle_flags(table, options, counted)
    if not options.reads_network:
        if table.mixed:
            table, doubts = strays.without_strays(table, counted, known)
        if "level" not in table.source:
            table = stacks.unstacked(table)
        table = sums.without_totals(table, counted, unnamed=table.mixed)
    elif table.source.get("orientation") != "long":  # A list of edges has no totals.
        table = sums.without_totals(table, counted, unnamed=False)
    strays.refuse(doubts, table)
    _check_values(table)
    lineages = _lineages(table, options)
    return replace(table, lineages=lineages and ranked(lineages, options, table.source["file"]))


def _lineages(table: Table, options: InputOptions) -> list[str] | None:
    """Its own, or else its ids if those are lineages, as any with separators are to `--ranks`."""
    if any(table.lineages or ()):
        return table.lineages
    joined = options.ranks and any(len(parts(id_)) > 1 for id_ in table.taxa[:1000])
    return table.taxa if joined or mostly_lineages(table.taxa) else None


def _named(table: Table, option: tuple[str, ...]) -> set[str]:
    """The taxa and samples that an option names, in any letter case."""
    wanted = {name.casefold() for name in listed(option)}
    ids = (*table.taxa, *table.samples) if wanted else ()
    return {id_ for id_ in ids if id_.casefold() in wanted}


def _without_ignored(table: Table, options: InputOptions) -> Table:
    if not options.ignore_columns:
        return table
    unwanted = _named(table, options.ignore_columns)
    masks = (np.array([id_ in unwanted for id_ in table.ids(axis)]) for axis in AXES)
    table = table.without(IGNORED, *masks)
    met = {key(name) for each in table.source.get("left_out", {}).values() for name in each}
    unmet = [each for each in options.ignore_columns if key(each) not in met]
    if absent := [name for name in listed_names(unmet) if key(name) not in met]:
        _log.warning("--ignore-columns: %s has no %s", table.source["file"], examples(absent))
    return table


def _warn_of_idle_flags(table: Table, options: InputOptions, counted: set[str]) -> None:
    """They are no errors, as they may be meant for another file of the same command."""
    file = table.source["file"]
    if options.value_column and not (counted or "value_column" in table.source):
        _log.warning("--value-column: %s has no %s", file, examples(options.value_column))
    sheet = table.source.get("sheet", "").casefold()
    if options.sheet and options.sheet.casefold() != sheet and not options.files():
        _log.warning("--sheet: %s has no %r", file, options.sheet)


def _check_ids(table: Table) -> None:
    for axis in AXES:
        ids = table.ids(axis)
        limits.check(len(ids), limits.IDS, f"{axis} ids")
        distinct = set(ids)
        if "" in distinct:
            raise InputError(f"{axis} number {ids.index('') + 1} has no id")
        if len(distinct) < len(ids):
            repeated = (id_ for id_, times in Counter(ids).items() if times > 1)
            raise InputError(f"the {axis} id {examples(repeated)} is repeated")
        if (n_indexed := table.cells.extent[axis]) > len(ids):
            plural = "taxa" if axis == "taxon" else "samples"
            raise InputError(f"names {len(ids)} of its {plural} but indexes {n_indexed}")


def _check_values(table: Table) -> None:
    n_cells = n_missing = 0
    for chunk in table.cells:
        values = chunk["value"]
        for faulty, fault in (
            (values < 0, "is negative: dcolbm needs counts or proportions, not logs or ratios"),
            (values > limits.VALUE, f"is above {limits.VALUE:.0f}, which is the limit"),
        ):
            if faulty.any():
                taxon, sample, _ = chunk[faulty.argmax()]
                where = f"taxon {table.taxa[taxon]!r} in sample {table.samples[sample]!r}"
                raise InputError(f"the cell of {where} {fault}")
        n_cells, n_missing = n_cells + len(chunk), n_missing + int(np.isnan(values).sum())
    if n_cells == n_missing:
        error = NoReads if "sample" in table.source else InputError
        raise error("has no data: no cell is above zero")
    no_zero = n_cells == len(table.taxa) * len(table.samples)
    if no_zero and n_missing > max(n_cells - n_missing, 10) / 10:
        raise InputError(
            f"has {n_missing:,} empty or NA cells and no zero, so they may stand for zeros or for "
            "missing values. Write 0 where a taxon was absent"
        )
    table.source["n_missing"] = n_missing
