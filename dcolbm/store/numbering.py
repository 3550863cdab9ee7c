"""Whether ids such as ASV1, ASV2... mean the same in a table as in a store."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import ndimage
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.data.dataset import Dataset
from dcolbm.io.matching import positions
from dcolbm.io.table import Table

_COUNTER = re.compile(r"(\D{0,12})(\d{1,9})")


def counters(taxa: Sequence[str]) -> NDArray | None:
    """Each id's number, if they are one word and a count. A database's ids skip most numbers."""
    if not all(map(_COUNTER.fullmatch, taxa[:10])):
        return None
    parts = pd.Series(taxa).str.extract(f"^{_COUNTER.pattern}$")
    if parts[0].nunique(dropna=False) > 1:
        return None
    numbers = parts[1].to_numpy(int)
    return numbers if np.median(numbers) <= len(numbers) else None


def is_numbered_by_abundance(numbers: NDArray, totals: NDArray) -> bool:
    """As a run is that numbered its own taxa. A part of a larger table is only roughly in order."""
    steps = np.diff(totals[np.argsort(numbers)])
    steps = steps[steps != 0]
    return len(steps) >= tuning.FEWEST_NUMBERED and (steps > 0).mean() <= tuning.OUT_OF_ORDER_SHARE


class Reference:
    """Some of a store's samples, from all along it."""

    def __init__(self, dataset: Dataset) -> None:
        table, self.taxa = dataset.table, dataset.taxa
        kept = np.zeros(table.n_samples, bool)
        parts = table.per_shard(kept)
        n_read = max(tuning.REFERENCE_SHARDS, len(parts) * table.is_held)
        for k in _spread(len(parts), n_read):
            parts[k][:] = True
        rows = np.flatnonzero(kept)
        kept[np.delete(rows, _spread(len(rows), tuning.REFERENCE_SAMPLES))] = False
        self._cells = table.with_samples(kept).matrix()

    def agrees_with(self, table: Table, numbers: NDArray) -> bool:
        """Whether the table's samples resemble these more than they do with shuffled ids.

        Runs that each number by abundance agree on that much. So an id is only shuffled with its
        neighbours, and only what it has beyond them counts.
        """
        places = positions(table.taxa, self.taxa)
        shared = np.flatnonzero(places >= 0)
        shared = shared[np.argsort(numbers[shared])][: tuning.NUMBERED_COMPARED]
        ours = _roots(table.rows(_spread(len(table.samples), tuning.COMPARED_SAMPLES))[:, shared])
        theirs = _roots(self._cells[:, places[shared]])
        if _resemblance(_beyond_neighbours(ours), _beyond_neighbours(theirs)) >= tuning.AGREEING_Z:
            return True
        # Two runs seldom find equally many taxa, so the same list will do unless it is belied.
        same_list = (places >= 0).all() and len(places) == len(self.taxa)
        return bool(same_list and not _abundances_differ(ours, theirs))


def _roots(cells: csr_array) -> NDArray:
    """Fourth roots of shares, so that the few commonest taxa don't decide."""
    values = np.nan_to_num(cells.toarray()).astype(np.float32)
    return (values / np.maximum(values.sum(axis=1, keepdims=True), 1e-30)) ** 0.25


def _abundances_differ(ours: NDArray, theirs: NDArray) -> bool:
    """Taxa that are all about as common, on either side, show no difference."""
    shares = [(roots**4).mean(axis=0) for roots in (ours, theirs)]
    if any(each.std() <= tuning.EVEN_ABUNDANCES * each.mean() for each in shares):
        return False
    return bool(np.corrcoef(ours.mean(axis=0), theirs.mean(axis=0))[0, 1] < tuning.LIKE_ABUNDANCES)


def _beyond_neighbours(roots: NDArray) -> NDArray:
    """Rows of length 1, in which each stretch of ids weighs the same."""
    around = tuning.NUMBERED_NEIGHBOURS
    excess = roots - ndimage.uniform_filter1d(roots, around, axis=1)
    spread = ndimage.uniform_filter1d((excess**2).mean(axis=0), 4 * around)
    excess /= np.sqrt(np.maximum(spread, 0) + 0.1 * spread.mean() + 1e-30)
    return excess / np.maximum(np.linalg.norm(excess, axis=1, keepdims=True), 1e-30)


def _resemblance(ours: NDArray, theirs: NDArray) -> float:
    """Of each of our samples with the nearest of theirs, in standard deviations of chance."""
    rng, n_taxa = np.random.default_rng(0), ours.shape[1]
    stretches = np.arange(n_taxa) // tuning.NUMBERED_NEIGHBOURS
    orders = [np.argsort(stretches + rng.random(n_taxa)) for _ in range(tuning.NUMBERED_SHUFFLES)]
    found, *chance = (
        (ours[:, order] @ theirs.T).max(axis=1).mean() for order in [np.arange(n_taxa), *orders]
    )
    return float((found - np.mean(chance)) / max(np.std(chance), 1e-9))


def _spread(count: int, most: int) -> NDArray:
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int))
