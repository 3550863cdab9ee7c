"""Richness and Shannon diversity at a common depth: their means over all rarefactions."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.compiled import compiled
from dcolbm.model.depth import Depths


def common_depth(depths: Depths) -> int:
    """The lowest depth but for outliers, which would cost every other sample most of its reads."""
    reads = depths.reads[depths.sound()]
    low = np.quantile(reads, tuning.COMMON_DEPTH_QUANTILE)
    return max(int(reads[reads >= low / 2].min()), 1)


def diversity(cells: csr_array, depths: Depths, depth: int) -> tuple[NDArray, NDArray]:
    """Of the rows of `cells` (samples, taxa), in nats, and NaN for one of less than that depth.

    With a `depth` of 0, nothing is rarefied.
    """
    reads = np.maximum(depths.reads, depth * depths.lower_bound)
    drawn = np.full(len(reads), float(depth)) if depth else reads
    return _rarefied(cells.indptr, cells.data, reads / depths.totals, reads, drawn)


@compiled
def _rarefied(
    indptr: NDArray, values: NDArray, reads_per_value: NDArray, reads: NDArray, drawn: NDArray
) -> tuple[NDArray, NDArray]:
    richness, shannon = np.full(len(reads), np.nan), np.full(len(reads), np.nan)
    logs = np.log(np.arange(1.0, 6 * tuning.SERIES_READS))
    for sample in np.flatnonzero(reads >= drawn):
        n, total, found, mean_log = drawn[sample], reads[sample], 0.0, 0.0
        log_ways = math.lgamma(total - n + 1) - math.lgamma(total + 1)
        for k in range(indptr[sample], indptr[sample + 1]):
            y = values[k] * reads_per_value[sample]
            present, y_log = _of_taxon(y, total, n, log_ways, logs)
            found, mean_log = found + present, mean_log + y_log
        richness[sample], shannon[sample] = found, max(math.log(n) - mean_log / n, 0)
    return richness, shannon


@compiled
def _of_taxon(
    y: float, total: float, n: float, log_ways: float, logs: NDArray
) -> tuple[float, float]:
    """P(K > 0) and E K log K, where K of a taxon's y reads are among n drawn from the total."""
    mean, spare = y * n / total, total - n - y
    if mean > tuning.SERIES_READS or spare < 0:
        variance = mean * (1 - y / total) * (total - n) / max(total - 1, 1)
        return 1.0, mean * math.log(mean) + variance / (2 * mean)
    absent = math.exp(log_ways + math.lgamma(total - y + 1) - math.lgamma(spare + 1))
    chance, y_log = absent, 0.0
    for k in range(len(logs)):
        chance *= (y - k) * (n - k) / ((k + 1) * (spare + k + 1))
        if chance <= 0 or (chance < 1e-7 and k > mean):
            break
        y_log += chance * (k + 1) * logs[k]
    return 1 - absent, y_log
