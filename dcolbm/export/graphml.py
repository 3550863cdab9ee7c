"""A network as GraphML, which Cytoscape, Gephi, igraph and NetworkX open."""

import re
from pathlib import Path
from xml.sax.saxutils import escape

import pandas as pd

from dcolbm import tuning

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_KINDS = {"f": "double", "i": "long"}
_ENDS = {"node": ["id"], "edge": ["source", "target"]}


def write_graphml(nodes: pd.DataFrame, edges: pd.DataFrame, path: Path, directed: bool) -> None:
    """The nodes have an `id`, and the edges a `source` and a `target`. The rest are attributes.

    It is written as text, so that a million edges need not be held as a tree of elements.
    """
    tables = {"node": nodes, "edge": edges}
    with path.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
        file.write('<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
        for tag, table in tables.items():
            for name, dtype in table.drop(columns=_ENDS[tag]).dtypes.items():
                kind = _KINDS.get(dtype.kind, "string")
                file.write(
                    f'<key id="{tag}_{name}" for="{tag}" attr.name="{name}" attr.type="{kind}"/>\n'
                )
        file.write(f'<graph edgedefault="{"directed" if directed else "undirected"}">\n')
        for tag, table in tables.items():
            for first in range(0, len(table), tuning.READ_ROWS):
                file.writelines(_elements(tag, table[first : first + tuning.READ_ROWS]))
        file.write("</graph>\n</graphml>\n")


def _elements(tag: str, table: pd.DataFrame) -> pd.Series:
    lines = pd.Series(f"<{tag}", table.index, object)
    for name in _ENDS[tag]:
        lines += f' {name}="' + _texts(table[name]) + '"'
    lines += ">"
    for name, column in table.drop(columns=_ENDS[tag]).items():
        data = f'<data key="{tag}_{name}">' + _texts(column) + "</data>"
        lines += data.where(column.notna(), "")
    return lines + f"</{tag}>\n"


def _texts(column: pd.Series) -> pd.Series:
    if column.dtype.kind in _KINDS:
        return pd.Series(map(str, column.tolist()), column.index, object)
    entities = {'"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}
    safe = {each: escape(_NOT_IN_XML.sub(" ", str(each)), entities) for each in column.unique()}
    return column.map(safe).astype(object)
