"""Newick trees. Only this module sees ete3, whose nodes overflow the stack when copied."""

import re
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from dcolbm.errors import InputError, examples
from dcolbm.io import limits
from dcolbm.io.source import reading
from dcolbm.io.tree import Tree

_QUOTED = r"""'(?:[^']|'')*+'|"[^"]*+\""""
_COMMENT = re.compile(rf"({_QUOTED})|\[[^\]]*+\]")
# What a node says of itself: all between one piece of punctuation and a closing one.
_NODE = re.compile(rf"(?<=[(,)])\s*+({_QUOTED}|[^(),:;]*+)\s*+(?::([^(),;]*+))?(?=[,);])")


def read_tree(path: str | Path) -> Tree:
    with reading(path, ".nwk") as source, source.text() as stream:
        text = stream.read(limits.TREE_CHARACTERS + 1)
        limits.check(len(text), limits.TREE_CHARACTERS, "characters in a tree")
        return parse_tree(text)


def parse_tree(text: str) -> Tree:
    """ete3 stumbles on some labels and invents lengths, so it is given numbered nodes alone."""
    text = _COMMENT.sub(lambda match: match[1] or "", text).strip()
    if not text.startswith("("):
        raise InputError("is not a Newick tree, which begins with '('")
    limits.check(text.count(","), limits.TREE_TIPS, "tips")
    labels: list[tuple[str, str | None]] = []

    def number(match: re.Match[str]) -> str:
        labels.append((match[1].strip(), match[2]))
        return str(len(labels) - 1)

    shape = re.sub(r"\s+", "", _NODE.sub(number, text if text.endswith(";") else f"{text};"))
    _check_shape(shape)
    with warnings.catch_warnings():  # ete3's own source draws warnings from newer Pythons.
        warnings.simplefilter("ignore")
        import ete3
    parents, nodes = _flatten(ete3.Tree(shape, format=8))
    ordered = [labels[int(node.name)] for node in nodes]
    return _checked(parents, [_length(*label) for label in ordered], [_name(n) for n, _ in ordered])


def from_ete3(root: Any) -> Tree:
    parents, nodes = _flatten(root)
    return _checked(parents, [node.dist for node in nodes], [str(node.name) for node in nodes])


def _check_shape(shape: str) -> None:
    if shape.count(";") > 1:
        raise InputError("holds more than one tree, or a ';' in a name without quotes")
    marks = np.frombuffer(shape.encode(), np.uint8)
    depths = np.cumsum((marks == ord("(")).astype(np.int8) - (marks == ord(")")), dtype=np.int32)
    limits.check(depths.max(), limits.TREE_DEPTH, "levels in a tree")
    if depths[-1] or depths[: shape.rfind(")")].min() < 1:
        raise InputError("is cut off or damaged: its parentheses don't match")
    if stray := re.search(r"[^\d(),;].{0,30}|[\d)]\(.{0,30}", shape):
        raise InputError(f"is not valid Newick near {stray[0]!r}: a name may need quotes")


def _flatten(root: Any) -> tuple[list[int], list[Any]]:
    parents: list[int] = []
    nodes, pending = [], [(root, -1)]
    while pending:
        node, parent = pending.pop()
        pending += [(child, len(parents)) for child in reversed(node.children)]
        parents.append(parent)
        nodes.append(node)
    return parents, nodes


def _name(label: str) -> str:
    if len(label) > 1 and label[0] == label[-1] and label[0] in "'\"":
        return label[1:-1].replace("''", "'")
    return label


def _length(label: str, length: str | None) -> float:
    try:
        return float(length) if length and length.strip() else np.nan
    except ValueError:
        raise InputError(f"the branch length {length!r} of {label!r} is not a number") from None


def _checked(parents: list[int], lengths: list[float], names: list[str]) -> Tree:
    branches = np.array(lengths, float)
    known = np.isfinite(branches)
    # A missing length is a typical one. Neighbour joining's negative lengths are zero.
    branches[~known] = np.median(branches[1:][known[1:]]) if known[1:].any() else 1.0
    tree = Tree(np.array(parents, np.int32), np.maximum(branches, 0), np.array(names, object))
    if repeated := [name for name, n in Counter(tree.names[tree.tips]).items() if name and n > 1]:
        raise InputError(f"the tip {examples(repeated)} is repeated")
    return tree
