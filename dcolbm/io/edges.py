"""The columns of a list of edges, and its cells."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from dcolbm.errors import InputError, examples
from dcolbm.io.file import listed
from dcolbm.io.headings import UNTITLED
from dcolbm.io.keys import key
from dcolbm.io.notes import UNUSED
from dcolbm.io.table import CELL, Cells, Table
from dcolbm.options import InputOptions

LAYOUTS = (
    "A network is a table with the same nodes as rows and as columns, or a list of edges under the "
    "headings source, target and, if they have one, weight"
)
LOOSE_END = "has a row with no source or no target"
_ENDS = (("source", "target"), ("from", "to"), ("node1", "node2"), ("var1", "var2"))
_WEIGHTS = ("weight", "weights", "count", "counts", "n", "value", "freq", "frequency")


def lists_edges(header: Sequence[str], options: InputOptions) -> bool:
    """A square table may have nodes with such names, but hardly both among its first."""
    if options.format:
        return options.format == "edges"
    return options.reads_network and _ends_among(list(map(key, header[:8]))) is not None


def _ends_among(keys: list[str]) -> tuple[str, str] | None:
    return next((pair for pair in _ENDS if set(pair) <= set(keys)), None)


def columns_of(
    header: Sequence[str], is_numeric: Callable[[int], bool], options: InputOptions
) -> tuple[int, int, int | None]:
    """Those of the sources, the targets and any weights."""
    keys = list(map(key, header))
    if not (pair := _ends_among(keys)):
        raise InputError(f"needs columns named source and target: it has {examples(header, 6)}")
    wanted, unwanted = (
        set(map(key, listed(each))) for each in (options.value_column, options.ignore_columns)
    )
    others = [k for k, name in enumerate(keys) if name not in {*pair, *unwanted, *UNTITLED, "id"}]
    weights = [keys.index(name) for name in wanted or _WEIGHTS if name in keys]
    weights = [k for k in weights if k in others]
    if wanted and not weights:
        raise InputError(f"has no column {examples(options.value_column)}, for --value-column")
    if not weights and (numeric := [header[k] for k in others if is_numeric(k)]):
        raise InputError(
            f"has the numbers {examples(numeric)} beside its edges: name their weights with "
            "--value-column or, if each row is just an edge, these with --ignore-columns"
        )
    return keys.index(pair[0]), keys.index(pair[1]), weights[0] if weights else None


def network_of(ids: list[str], cells: Cells, source: dict[str, Any]) -> Table:
    """An edge that is listed again weighs more."""
    codes, nodes = pd.factorize(_spelt_alike(pd.Index(ids, object)))
    given, summed = np.concatenate([np.zeros(0, CELL), *cells]), Cells(cells.may_spill)
    ends = codes[given["taxon"]], codes[given["sample"]]
    edges = coo_array((given["value"], ends), (len(nodes),) * 2)
    edges.sum_duplicates()
    summed.add(edges.row, edges.col, edges.data)
    return Table(list(nodes), list(nodes), summed, source=source)


def _spelt_alike(ids: pd.Index) -> pd.Index:
    """One end may have been held as floats: `1.0` beside `1` is the same, unless there is `1.1`."""
    whole = ids.str.replace(r"^(-?\d+)[.,]0$", r"\1", regex=True)
    return (
        ids
        if whole.nunique() == ids.nunique() or whole.str.fullmatch(r"-?\d+[.,]\d+").any()
        else whole
    )


def edges_in(frame: pd.DataFrame, options: InputOptions) -> Table:
    header, numeric = list(map(str, frame.columns)), frame.dtypes.map(pd.api.types.is_numeric_dtype)
    source, target, weight = columns_of(header, lambda k: numeric.iloc[k], options)
    if weight is not None and not numeric.iloc[weight]:
        raise InputError(f"the column {header[weight]!r} holds no numbers")
    (sources, first), (targets, second) = (pd.factorize(frame.iloc[:, k]) for k in (source, target))
    if (sources < 0).any() or (targets < 0).any():
        raise InputError(LOOSE_END)
    values = (
        np.ones(len(frame))
        if weight is None
        else frame.iloc[:, weight].to_numpy(float, na_value=np.nan)
    )
    cells = Cells(may_spill=False)
    cells.add(sources, len(first) + targets, values)
    facts = {
        "file": "the DataFrame",
        "format": "list of edges",
        "orientation": "long",
        "evidence": "the format",
    }
    facts |= {} if weight is None else {"value_column": header[weight]}
    table = network_of(list(map(str, [*first, *second])), cells, facts)
    table.leave_out(
        UNUSED, [name for k, name in enumerate(header) if k not in (source, target, weight)]
    )
    return table
