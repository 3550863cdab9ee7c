"""The tree with its blocks: Newick with NHX tags, and a colour strip for iTOL."""

import re
from pathlib import Path

import numpy as np

from dcolbm.analysis.colours import block_colours
from dcolbm.results.result import Result


def write_tree_files(model: Result, folder: Path) -> None:
    if model.ancestry is None:
        return
    tree, leaves = model.ancestry
    placed = model.fitted_taxa[leaves > 0]
    ids = [re.sub(r"[\t\r\n]", " ", id_) for id_ in placed["taxon_id"]]
    blocks = placed["block"].tolist()

    labels = [f":{length:.6g}" for length in tree.lengths.tolist()]
    for node, id_, block in zip(leaves[leaves > 0].tolist(), ids, blocks, strict=True):
        name = id_ if re.fullmatch(r"[\w.|-]+", id_) else "'" + id_.replace("'", "''") + "'"
        labels[node] = f"{name}{labels[node]}[&&NHX:block={block}]"
    (folder / "tree.nwk").write_text(_newick(tree.parents, labels), encoding="utf-8")

    numbers = model.taxon_axis.numbers.tolist()
    colours = dict(zip(numbers, block_colours(len(numbers)), strict=True))
    lines = [
        "DATASET_COLORSTRIP",
        "SEPARATOR TAB",
        "DATASET_LABEL\ttaxon block",
        "COLOR\t#000000",
        "LEGEND_TITLE\ttaxon block",
        "\t".join(["LEGEND_SHAPES", *["1"] * len(numbers)]),
        "\t".join(["LEGEND_COLORS", *colours.values()]),
        "\t".join(["LEGEND_LABELS", *map(str, numbers)]),
        "DATA",
        *(f"{id_}\t{colours[block]}\t{block}" for id_, block in zip(ids, blocks, strict=True)),
    ]
    (folder / "itol_blocks.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")


def _newick(parents: np.ndarray, labels: list[str]) -> str:
    children = np.argsort(parents, kind="stable").tolist()
    starts = np.searchsorted(np.sort(parents), np.arange(len(parents) + 1)).tolist()
    text: list[str] = []
    pending: list[int | str] = [0]
    while pending:
        item = pending.pop()
        if isinstance(item, str) or starts[item] == starts[item + 1]:
            text.append(item if isinstance(item, str) else labels[item])
            continue
        text.append("(")
        pending.append(f"){labels[item] if item else ''}")
        for child in reversed(children[starts[item] : starts[item + 1]]):
            pending += [child, ","]
        pending.pop()
    return "".join(text) + ";\n"
