"""A directed network as GraphML, which Cytoscape, Gephi, igraph and NetworkX open."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import pandas as pd

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_graphml(nodes: pd.DataFrame, edges: pd.DataFrame, path: Path) -> None:
    """The nodes have an `id`, and the edges a `source` and a `target`. The rest are attributes."""
    root = Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    graph = Element("graph", edgedefault="directed")
    for tag, table, own in (("node", nodes, ["id"]), ("edge", edges, ["source", "target"])):
        attributes = table.drop(columns=own)
        for name, column in attributes.items():
            kind = "double" if pd.api.types.is_float_dtype(column) else "string"
            key = {"id": f"{tag}_{name}", "for": tag, "attr.name": name, "attr.type": kind}
            SubElement(root, "key", key)
        for row in table.to_dict("records"):
            element = SubElement(graph, tag, {name: _text(row[name]) for name in own})
            for name in (name for name in attributes if pd.notna(row[name])):
                SubElement(element, "data", key=f"{tag}_{name}").text = _text(row[name])
    root.append(graph)
    indent(root)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _text(value: object) -> str:
    return _NOT_IN_XML.sub(" ", str(value))
