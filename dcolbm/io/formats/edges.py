"""A network with an edge in each row, as Cytoscape, Gephi, igraph and NetworkX take one."""

import re

from dcolbm.errors import InputError, examples
from dcolbm.io import long
from dcolbm.io.file import TableFile
from dcolbm.io.headings import UNTITLED
from dcolbm.io.table import Table

_ENDS = (("source", "target"), ("from", "to"), ("node1", "node2"))
_WEIGHT = re.compile(r"weights?|counts?|n|value|freq(uency)?")


def recognises(file: TableFile) -> bool:
    """A wide table has its ids first, so it may have samples with such names."""
    titled = [name for name in file.grid.keys if name not in UNTITLED]
    return tuple(titled[:2]) in _ENDS or (len(titled) > 2 and (titled[0], titled[2]) in _ENDS)


def read(file: TableFile) -> Table:
    keys = list(file.grid.keys)
    if not (ends := next((pair for pair in _ENDS if set(pair) <= set(keys)), None)):
        raise InputError(
            f"needs columns named source and target: it has {examples(file.grid.header, 6)}"
        )
    weights = [k for k, name in enumerate(keys) if name in file.wanted] or [
        k for k, name in enumerate(keys) if _WEIGHT.fullmatch(name) and name not in file.unwanted
    ]
    source, target = map(keys.index, ends)
    weight = weights[0] if weights else None
    return long.read(file, long.Layout("list of edges", source, target, weight, square=True))
