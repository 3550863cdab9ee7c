"""The unit of a sweep: one or more shards, as features for the kernel."""

import uuid
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.arrays import balanced_runs, distinct, interned
from dcolbm.data.shard import Shard, widened
from dcolbm.data.table import CountTable
from dcolbm.inference.classes import Classes
from dcolbm.inference.features import Features
from dcolbm.inference.margins import sample_margins
from dcolbm.inference.spectral import spectral_labels
from dcolbm.model.calibration import Calibration
from dcolbm.model.depth import Depths
from dcolbm.parallel import cache


@dataclass(frozen=True, eq=False)
class Layout:
    """The features of a table's samples: x in each taxon, exposures, and their prior's terms.

    A sample has its margin v in the exposure feature of its study, and in that of each pair of
    taxon and study for which it has a missing cell: see `TaxonMargins`.
    """

    calibration: Calibration
    studies: NDArray  # of the samples
    design: csr_array  # of the samples' prior
    missing_pairs: NDArray  # as taxon * n_studies + study, in order
    missing_shares: NDArray  # their u_ig, as shares of their study's
    margins: NDArray | None  # v, unless it follows from each sample's cells
    classes: Classes  # of the samples

    @property
    def n_taxa(self) -> int:
        return len(self.calibration.taxon_weights)

    @cached_property
    def n_studies(self) -> int:
        return int(self.studies.max()) + 1

    @cached_property
    def n_exposures(self) -> int:
        return self.n_studies + len(self.missing_pairs)

    @cached_property
    def n_features(self) -> int:
        return self.n_taxa + self.n_exposures + self.design.shape[1]

    def chunks(self, table: CountTable) -> list["FeatureChunk"]:
        """The whole table, in chunks of about equal cost."""
        sizes = np.array([len(shard.rows) for shard in table.shards])
        costs = np.array([shard.n_nonzero for shard in table.shards]) + tuning.SAMPLE_COST * sizes
        size = np.clip(tuning.CHUNK_NONZERO_PER_TAXON * table.n_taxa, *tuning.CHUNK_NONZERO)
        firsts = np.append(0, np.cumsum(sizes))
        return [
            self.chunk(table.shards[a:b], np.arange(firsts[a], firsts[b]))
            for a, b in pairwise(balanced_runs(costs, int(np.ceil(costs.sum() / size))))
        ]

    def chunk(self, shards: list[Shard], samples: NDArray) -> "FeatureChunk":
        """The chunk of `shards`, whose samples are these of the table's."""
        taxa = distinct(np.concatenate([shard.taxa for shard in shards]))
        studies, local_studies = np.unique(self.studies[samples], return_inverse=True)
        pair_taxa, pair_studies = np.divmod(self.missing_pairs, self.n_studies)
        pairs = np.flatnonzero(np.isin(pair_taxa, taxa) & np.isin(pair_studies, studies))
        local_pairs = np.searchsorted(taxa, pair_taxa[pairs]) * len(studies)
        local_pairs += np.searchsorted(studies, pair_studies[pairs])
        exposures = self.n_taxa + np.append(studies, self.n_studies + pairs)
        terms = np.arange(self.n_taxa + self.n_exposures, self.n_features)
        columns = np.concatenate([taxa, exposures, terms]).astype(np.int32)
        layout = Layout(
            self.calibration.of_taxa(taxa),
            local_studies.astype(np.int32),
            self.design[samples],
            local_pairs,
            self.missing_shares[pairs],
            None if self.margins is None else self.margins[samples],
            self.classes[samples],
        )
        return FeatureChunk(shards, layout, taxa, interned(columns))


@dataclass(frozen=True, eq=False)
class FeatureChunk:
    """Samples that whoever needs them loads, with only the features that they hold."""

    shards: list[Shard]
    layout: Layout  # in the chunk's own numbering
    taxa: NDArray  # the table's number for each of its taxa
    columns: NDArray  # and for each of its features
    key: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def n_samples(self) -> int:
        return len(self.layout.studies)

    def features(self) -> Features:
        """(n_samples, len(columns)). Those of a store are kept only while there is room."""
        return self._held if self._in_memory else cache.chunks.get(self.key, self._load)

    def x(self, samples: NDArray | None = None) -> Features:
        """The features of the taxa alone, for all the samples or for these."""
        samples = np.arange(self.n_samples) if samples is None else samples
        return self.features().part(samples, len(self.taxa))

    def spectral_labels(
        self, n_blocks: int, rng: np.random.Generator, samples: NDArray | None = None
    ) -> NDArray:
        """At most `n_blocks` labels, for all the samples or for these."""
        law, x, studies = self.layout.calibration.law, self.x(samples), self.layout.studies
        x = x.with_values(law.evened(x.values))
        studies = studies if samples is None else studies[samples]
        return spectral_labels(x, law.margins, n_blocks, rng, studies)

    @cached_property
    def _in_memory(self) -> bool:
        return all(shard.is_held for shard in self.shards)

    @cached_property
    def _held(self) -> Features:
        return self._load()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_held"}

    def _load(self) -> Features:
        layout, samples = self.layout, np.arange(self.n_samples, dtype=np.int32)
        x, missing = calibrated_cells(self.shards, self.taxa, layout.calibration)
        rows, taxa = missing.tocoo().coords
        keys = taxa * np.int64(layout.n_studies) + layout.studies[rows]
        pairs = np.searchsorted(layout.missing_pairs, keys)
        margins = np.ones(self.n_samples) if layout.margins is None else layout.margins
        if layout.calibration.law.margins and layout.margins is None:
            unseen = np.bincount(rows, layout.missing_shares[pairs], self.n_samples)
            margins = sample_margins(x, unseen)
        rows = np.append(samples, rows)
        columns = np.append(layout.studies, layout.n_studies + pairs).astype(np.int32)
        shape = (self.n_samples, layout.n_exposures)
        exposures = Features.of(csr_array((margins[rows], (rows, columns)), shape))
        return Features.of(x).beside(exposures.beside(Features.of(layout.design)))


def calibrated_cells(
    shards: list[Shard], taxa: NDArray, calibration: Calibration
) -> tuple[csr_array, csr_array]:
    """x, and the missing cells, with a column for each of `taxa`, which the calibration is for."""
    xs, gaps = [], []
    for shard in shards:
        columns = np.searchsorted(taxa, shard.taxa)
        cells, missing = (widened(each, columns, len(taxa)) for each in shard.load_masked())
        xs.append(calibration.transformed(cells, Depths.of(cells, shard.counts)))
        gaps.append(missing)
    if len(shards) == 1:
        return xs[0], gaps[0]
    return sparse.vstack(xs, format="csr"), sparse.vstack(gaps, format="csr")
