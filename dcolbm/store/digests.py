"""A number for each sample's values, whatever the format and the order of its file."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.data.catalog import Catalog
from dcolbm.io.table import Table


def digests_of(table: Table) -> NDArray:
    cells = ((chunk["taxon"], chunk["sample"], chunk["value"]) for chunk in table.cells)
    return _digests(table.taxa, len(table.samples), cells)


def with_digests(catalog: Catalog) -> Catalog:
    def cells() -> Iterable[tuple[NDArray, NDArray, NDArray]]:
        for run, samples, batches in catalog.spans():
            own = run.shard.source.read().tocoo()
            yield catalog.pairs_of(run, batches)[own.col], samples.start + own.row, own.data

    return replace(catalog, digests=_digests(catalog.taxa, len(catalog.samples), cells()))


def is_telling(digests: NDArray) -> NDArray:
    """Whether a sample holds so much that no other has the same values by chance."""
    return digests & np.uint64(1) > 0


def _digests(
    taxa: Sequence[str] | NDArray,
    n_samples: int,
    cells: Iterable[tuple[NDArray, NDArray, NDArray]],
) -> NDArray:
    """The sum of a hash of each cell. Its last bit is whether it is telling."""
    of_taxon = pd.util.hash_array(np.asarray(taxa, object), categorize=False)
    sums, n_telling = np.zeros(n_samples, np.uint64), np.zeros(n_samples)
    for taxon, sample, value in cells:
        bits = np.nan_to_num(value.astype(float), nan=-1).view(np.uint64)
        np.add.at(sums, sample, pd.util.hash_array(of_taxon[taxon] ^ bits))
        n_telling += np.bincount(sample, value != 1, n_samples)
    return sums << np.uint64(1) | (n_telling >= tuning.TELLING_CELLS)
