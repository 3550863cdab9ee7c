"""Consecutive batches as a few arrays, so that a thousand of them cost no more than one."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, compress
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.arrays import holds_counts
from dcolbm.data.shard import InMemory, Shard, compacted
from dcolbm.data.sharding import sample_runs
from dcolbm.io.table import Table


@dataclass(frozen=True)
class Batch:
    """One input table."""

    id: str  # A corrected batch keeps its name, and never its id.
    name: str
    counts: bool  # whether every value is a whole number
    source: dict[str, Any]  # what was understood of its file
    n_taxa: int
    n_samples: int
    n_missing: int
    metadata_columns: list[str]
    replaces: dict[str, list[int]] = field(default_factory=dict)  # rows of earlier batches, by id
    summed: bool = False  # whether it holds the reads of those too


class Run(Protocol):
    """The cells of consecutive samples: a part of one batch, or whole batches."""

    @property
    def n_samples(self) -> int: ...

    @property
    def n_nonzero(self) -> float: ...

    @property
    def shard(self) -> Shard:
        """Its columns are positions in `Catalog.listed`, counted from the run's first batch."""


@dataclass(frozen=True)
class HeldRun:
    shard: Shard

    @classmethod
    def of(cls, cells: csr_array, positions: NDArray, counts: bool) -> Self:
        return cls(Shard.whole(InMemory.of(cells), counts, positions))

    @property
    def n_samples(self) -> int:
        return len(self.shard.rows)

    @property
    def n_nonzero(self) -> float:
        return self.shard.n_nonzero


@dataclass(frozen=True, eq=False)
class Catalog:
    batches: list[Batch]
    runs: list[Run]
    taxa: NDArray  # With `lineages`, the distinct pairs of an id and what a batch said of it.
    lineages: NDArray
    listed: NDArray  # each batch's taxa, end to end, as positions among those pairs
    samples: NDArray  # each batch's ids, end to end
    digests: NDArray  # of each sample's values as they were given, or 0
    metadata: NDArray  # each batch's cells of text, row by row, end to end

    @classmethod
    def of(cls, name: str, table: Table, keep: Callable[[HeldRun], Run] = lambda run: run) -> Self:
        """Of one table. `keep` may take each run out of memory."""
        runs, counts, n_missing = [], True, 0
        for cells in sample_runs(table):
            run = HeldRun.of(*compacted(cells), holds_counts(cells.data))
            counts, n_missing = counts and run.shard.counts, n_missing + run.shard.source.n_missing
            runs.append(keep(run))
        frame = pd.DataFrame() if table.metadata is None else table.metadata
        sizes = len(table.taxa), len(table.samples), n_missing
        batch = Batch(uuid.uuid4().hex, name, counts, table.source, *sizes, list(frame))
        return cls.of_batch(batch, runs, table.labels() | {"metadata": frame.to_numpy(object)})

    @classmethod
    def of_batch(cls, batch: Batch, runs: list[Run], labels: dict[str, NDArray]) -> Self:
        return cls(
            [batch],
            runs,
            labels["taxa"],
            labels.get("lineages", np.full(batch.n_taxa, "", object)),
            np.arange(batch.n_taxa, dtype=np.int32),
            labels["samples"],
            np.zeros(batch.n_samples, np.uint64),
            labels.get("metadata", np.empty(0, object)).ravel(),
        )

    @classmethod
    def joined(cls, parts: Sequence["Catalog"]) -> "Catalog":
        if len(parts := [part for part in parts if part.batches]) == 1:
            return parts[0]

        def end_to_end(name: str, dtype: Any = object) -> NDArray:
            return np.concatenate([np.empty(0, dtype), *(getattr(part, name) for part in parts)])

        taxa, lineages = end_to_end("taxa"), end_to_end("lineages")
        pairs = pd.factorize(pd.factorize(taxa)[0] * len(taxa) + pd.factorize(lineages)[0])[0]
        firsts = np.unique(pairs, return_index=True)[1]
        own = np.split(pairs.astype(np.int32), np.cumsum([len(part.taxa) for part in parts]))
        listed = [pair[part.listed] for pair, part in zip(own, parts, strict=False)]
        return cls(
            list(chain.from_iterable(part.batches for part in parts)),
            list(chain.from_iterable(part.runs for part in parts)),
            taxa[firsts],
            lineages[firsts],
            np.concatenate([np.empty(0, np.int32), *listed]),
            end_to_end("samples"),
            end_to_end("digests", np.uint64),
            end_to_end("metadata"),
        )

    def subset(self, kept: NDArray, runs: list[Run]) -> "Catalog":
        """The batches that are `kept`, whose cells are in these runs."""
        listed, pairs = pd.factorize(self.listed[np.repeat(kept, np.diff(self.listed_bounds))])
        samples = np.repeat(kept, np.diff(self.sample_bounds))
        return Catalog(
            list(compress(self.batches, kept)),
            runs,
            self.taxa[pairs],
            self.lineages[pairs],
            listed.astype(np.int32),
            self.samples[samples],
            self.digests[samples],
            self.metadata[np.repeat(kept, np.diff(self._metadata_bounds))],
        )

    @cached_property
    def listed_bounds(self) -> NDArray:
        return np.cumsum([0, *(batch.n_taxa for batch in self.batches)])

    @cached_property
    def sample_bounds(self) -> NDArray:
        return np.cumsum([0, *(batch.n_samples for batch in self.batches)])

    @cached_property
    def _metadata_bounds(self) -> NDArray:
        sizes = (batch.n_samples * len(batch.metadata_columns) for batch in self.batches)
        return np.cumsum([0, *sizes])

    def spans(self) -> Iterator[tuple[Run, slice, slice]]:
        """Each run, with its samples and the batches that those are of."""
        bounds = np.cumsum([0, *(run.n_samples for run in self.runs)])
        firsts = np.searchsorted(self.sample_bounds, bounds[:-1], "right") - 1
        stops = np.searchsorted(self.sample_bounds, bounds[1:])
        for k, run in enumerate(self.runs):
            yield run, slice(bounds[k], bounds[k + 1]), slice(firsts[k], stops[k])

    def pairs_of(self, run: Run, batches: slice) -> NDArray:
        """For each of a run's columns, its position in `taxa`."""
        return self.listed[self.listed_bounds[batches.start] :][run.shard.columns]

    def metadata_of(self, kept: NDArray) -> pd.DataFrame:
        """A row for each sample, with the columns of the `kept` batches, and NaN elsewhere."""
        columns: dict[str, int] = {}
        for batch in compress(self.batches, kept):
            for name in batch.metadata_columns:
                columns.setdefault(name, len(columns))
        cells = np.full((len(self.samples), len(columns)), np.nan, object)
        for k in np.flatnonzero(kept & (np.diff(self._metadata_bounds) > 0)):
            own = [columns[name] for name in self.batches[k].metadata_columns]
            given = self.metadata[slice(*self._metadata_bounds[k : k + 2])]
            cells[slice(*self.sample_bounds[k : k + 2]), own] = given.reshape(-1, len(own))
        return pd.DataFrame(cells, columns=list(columns), dtype=object)
