"""Merging small batches' shards, and leaving withdrawn batches out."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dcolbm import tuning
from dcolbm.data.catalog import Catalog, HeldRun, Run
from dcolbm.data.shard import widened

_Span = tuple[Run, slice]  # a run, and its batches


def cost_of(run: Run) -> float:
    return run.n_nonzero + tuning.SAMPLE_COST * run.n_samples


def is_full(cost: float) -> bool:
    """Two shards below half the size fit in one."""
    return 2 * cost >= tuning.SHARD_NONZERO


def packed(catalog: Catalog, withdrawn: Collection[str], keep: Callable[[Run], Run]) -> Catalog:
    """The same batches but the withdrawn, in as few runs as is worth it. `keep` stores a run."""
    kept = np.array([batch.id not in withdrawn for batch in catalog.batches])
    runs = []
    for pack in _packs(catalog, kept):
        run, batches = pack[0]
        untouched = len(pack) == 1 and kept[batches].all()
        runs.append(keep(run if untouched else _merged(catalog, pack, kept)))
    return catalog.subset(kept, runs)


def _packs(catalog: Catalog, kept: NDArray) -> Iterator[list[_Span]]:
    """Small runs of whole batches go together, if all hold counts or none does."""
    pack: list[_Span] = []
    cost, counts = 0.0, True
    for run, _, batches in catalog.spans():
        if not kept[batches].any():
            continue
        first = catalog.batches[batches.start]
        alone = run.n_samples < first.n_samples or is_full(cost_of(run))
        if pack and (alone or is_full(cost) or first.counts != counts):
            yield pack
            pack, cost = [], 0.0
        pack.append((run, batches))
        cost, counts = np.inf if alone else cost + cost_of(run), first.counts
    if pack:
        yield pack


def _merged(catalog: Catalog, pack: list[_Span], kept: NDArray) -> HeldRun:
    def of_kept(bounds: NDArray, batches: slice) -> NDArray:
        return np.repeat(kept[batches], np.diff(bounds[batches.start : batches.stop + 1]))

    whole = slice(pack[0][1].start, pack[-1][1].stop)
    listed = catalog.listed[catalog.listed_bounds[whole.start] : catalog.listed_bounds[whole.stop]]
    listed = listed[of_kept(catalog.listed_bounds, whole)]
    positions = np.sort(np.unique(listed, return_index=True)[1]).astype(np.int32)
    column_of = np.full(len(catalog.taxa), -1, np.int32)
    column_of[listed[positions]] = np.arange(len(positions))
    parts = []
    for run, batches in pack:
        rows = np.flatnonzero(of_kept(catalog.sample_bounds, batches))
        shard = replace(run.shard, rows=rows, columns=column_of[catalog.pairs_of(run, batches)])
        parts.append(widened(shard.read(), shard.taxa, len(positions)))
    cells = sparse.vstack(parts, format="csr").sorted_indices()
    return HeldRun.of(cells, positions, pack[0][0].shard.counts)
