"""Lineages, as the common databases spell them, read into one path of ranks."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

RANKS = ("kingdom", "phylum", "class", "order", "family", "genus", "species")
RANK_COLUMNS = {"domain": 0, "superkingdom": 0} | {rank: k for k, rank in enumerate(RANKS)}
LINEAGE_COLUMNS = ("taxonomy", "consensuslineage", "lineage", "taxon", "blasttaxonomy")

_LETTERS = {"d": 0, "sk": 0} | {rank[0]: k for k, rank in enumerate(RANKS)} | {"t": len(RANKS)}
_PREFIX = re.compile(r"(?:(sk|[dkpcofgst])(?:__|:)|D_(\d+)__)(.*)", re.IGNORECASE)
_PADDING = " \t\n\xa0\"'"
_CONFIDENCE = re.compile(r"\([\d.]+\)$")
_PLACEHOLDER = re.compile(
    r"|_+|-|n/?a|nan|none|null|other|incertae[ _]sedis|multi-affiliation|unassigned|unidentified"
    r"|ambiguous_taxa|unknown([ _].*)?|unclassified([ _].*)?|.*_unclassified",
    re.IGNORECASE,
)
_DOMAIN = r"(bacteria|archaea|eukaryota|eukarya|fungi|viruses)"
_LINEAGE = re.compile(rf"[\"']?((sk|[dkpcofgs]|D_0)__|({_DOMAIN}|root)(\(\d+\))?[;|.])", re.I)
# Where dots join the ranks, as in the Human Microbiome Compendium: SILVA's names that hold dots.
_DOTTED_NAME = (
    r"env\.OPS|ADurb\.Bin|SAG \d+\.\d+|ANT\.L\w+\.\d+|MN 122\.2a|Group 1\.1c|VC2\.1|"
    r"ODP1230B23\.02|H3\.93|CI75cm\.2\.12|P\.palmC41|t0\.6\.f"
)
_DOTTED_PART = re.compile(rf"(?:^|\.)((?:{_DOTTED_NAME}|[^.])*)")


def is_lineage(text: str) -> bool:
    return bool(_LINEAGE.match(text))


def mostly_lineages(texts: Sequence[str]) -> bool:
    return sum(map(is_lineage, texts[:1000])) > len(texts[:1000]) / 2


def join_ranks(names: Iterable[object]) -> str:
    """A lineage from one name for each rank."""
    return ";".join("" if name is None else str(name).strip() for name in names).rstrip(";")


def from_rank_columns(frame: pd.DataFrame, keys: Sequence[str]) -> list[str] | None:
    """Lineages from a column of whole lineages, or from one for each rank. `keys` names them."""
    for name in LINEAGE_COLUMNS:
        if name in keys:
            return [str(text) for text in frame.iloc[:, keys.index(name)]]
    at = {
        RANK_COLUMNS[name]: k for k, name in reversed(list(enumerate(keys))) if name in RANK_COLUMNS
    }
    at = at or dict(
        enumerate(k for k, name in enumerate(keys) if re.fullmatch(r"(rank|ta)\d", name))
    )
    if not at:
        return None
    columns = [frame.iloc[:, at[k]] if k in at else [""] * len(frame) for k in range(max(at) + 1)]
    return [join_ranks(names) for names in zip(*columns, strict=True)]


def parts(lineage: str) -> list[str]:
    """A lineage's names as written, prefixes and all."""
    if ";" in lineage or "|" in lineage:
        return re.split(r"[;|]", lineage)
    if _PREFIX.match(lineage):
        return re.split(r"[.,]\s*(?=[a-z]__|[a-z]:)", lineage)
    return (
        _DOTTED_PART.findall(lineage)
        if re.match(rf"({_DOMAIN}|NA)\.", lineage, re.I)
        else [lineage]
    )


def bare_name(part: str) -> str:
    """A name without its quotes, its rank's prefix and mothur's confidence."""
    name = _CONFIDENCE.sub("", part.strip(_PADDING))
    return prefixed[3].strip() if (prefixed := _PREFIX.fullmatch(name)) else name


def names_a_taxon(part: str) -> bool:
    """Whether a part of a lineage is a name, and not what stands in for one."""
    name = bare_name(part)
    return not (_PLACEHOLDER.fullmatch(name) or name.lower().startswith(("uncultured", "metageno")))


def parse(lineage: str) -> tuple[str, ...]:
    """The name at each of `RANKS`, or "" where there is none."""
    path, rank = [""] * len(RANKS), -1
    for part in parts(lineage):
        name = bare_name(part)
        if rank < 0 and name.casefold() in ("root", "r__root", "cellular organisms"):
            continue
        rank += 1
        if prefixed := _PREFIX.match(part.strip(_PADDING)):
            rank = _LETTERS[prefixed[1].lower()] if prefixed[1] else int(prefixed[2])
        if rank < len(RANKS) and not path[rank] and not _PLACEHOLDER.fullmatch(name):
            path[rank] = name
    return tuple(path)


def ranks_table(lineages: Sequence[str] | np.ndarray) -> pd.DataFrame:
    """One column for each rank, down to the last that any lineage reaches."""
    codes, distinct = pd.factorize(np.asarray(lineages, object))
    names = np.array([parse(lineage) for lineage in distinct], object).reshape(-1, len(RANKS))
    depth = max(np.flatnonzero((names != "").any(axis=0)), default=-1) + 1
    return pd.DataFrame(names[codes, :depth], columns=list(RANKS[:depth]), dtype=object)
