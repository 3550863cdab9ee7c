"""Choosing taxa by lineage and samples by metadata."""

import re
from collections.abc import Iterator
from typing import TypedDict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm.data.dataset import Dataset
from dcolbm.data.totals import Totals
from dcolbm.errors import InputError, examples
from dcolbm.io import lineages
from dcolbm.io.metadata import find_column
from dcolbm.options import SieveOptions, listed_names

UNDESCRIBED = "not in the metadata"


def meets(metadata: pd.DataFrame, condition: str) -> NDArray:
    """The samples for which COLUMN=VALUE,VALUE... holds, in any letter case."""
    name, equals, listed = condition.partition("=")
    if not equals or name.endswith(("!", "<", ">")):
        raise InputError(f"write a condition on samples as COLUMN=VALUE,VALUE, not {condition!r}")
    column = metadata[find_column(metadata, name.strip())].fillna("")
    folded = column.str.casefold()
    held = set(folded)
    values = (
        [listed.strip()] if listed.strip().casefold() in held else listed_names([listed]) or [""]
    )
    if absent := [value for value in values if value.casefold() not in held]:
        raise InputError(
            f"no sample has {examples(absent)} as {name}: it holds {examples(column.unique(), 12)}"
        )
    return folded.isin([value.casefold() for value in values]).to_numpy()


def unwanted_samples(
    metadata: pd.DataFrame, options: SieveOptions
) -> Iterator[tuple[str, NDArray]]:
    """The reason and the samples of each condition, after those with no row where its column is.

    Any of those may be one that is to go. An empty cell is a value.
    """
    for word, conditions in (("keep", options.keep_samples), ("drop", options.drop_samples)):
        for condition in conditions:
            met = meets(metadata, condition)
            column = metadata[find_column(metadata, condition.partition("=")[0].strip())]
            yield UNDESCRIBED, column.isna().to_numpy() & ~met
            yield f"{word}-samples {condition}", met != (word == "keep")


def too_rare(prevalence: NDArray, least: float, n_samples: int) -> NDArray:
    """`least` is a number of samples or, below 1, a share of them."""
    return prevalence < (least * n_samples if least < 1 else least)


def within(dataset: Dataset, name: str) -> NDArray:
    """The taxa with this name at any rank of their lineage."""
    _need_ranks(dataset, 0, "--exclude-taxa")

    def plain(text: str) -> str:
        return re.sub(r"[\W_]+|(?<=[a-z]{3})s$", "", lineages.bare_name(text).casefold())

    codes, distinct = pd.factorize(dataset.lineages)
    wanted = plain(name)
    return np.array([wanted in map(plain, lineages.parts(each)) for each in distinct])[codes]


def collapsed(dataset: Dataset, rank: int) -> NDArray:
    """Each taxon's path down to a rank. The unassigned pool with those of the same path."""
    _need_ranks(dataset, rank, "--rank")
    paths = dataset.ranks.iloc[:, : rank + 1].replace("", "unassigned").to_numpy()
    return np.array([";".join(path) for path in paths], object)


def _need_ranks(dataset: Dataset, rank: int, flag: str) -> None:
    if dataset.ranks.shape[1] == 0:
        raise InputError(f"{flag} needs lineages, and the table has none: give --taxonomy")
    if dataset.ranks.shape[1] <= rank:
        raise InputError(f"{flag}: the lineages go no further than {dataset.ranks.columns[-1]}")


class Coverage(TypedDict):
    matched: int
    unmatched: int
    unmatched_reads: float  # their share


def coverage(dataset: Dataset, totals: Totals) -> dict[str, Coverage]:
    """For the taxonomy, tree and metadata that there are: the ids and reads that they miss."""
    matched = {
        "taxonomy": (dataset.lineages != "", totals.by_taxon),
        "tree": (dataset.tips >= 0, totals.by_taxon),
        "metadata": (dataset.described, totals.by_sample),
    }
    return {
        name: {
            "matched": int(found.sum()),
            "unmatched": int((~found).sum()),
            "unmatched_reads": float(reads[~found].sum() / reads.sum()),
        }
        for name, (found, reads) in matched.items()
        if found.any()
    }
