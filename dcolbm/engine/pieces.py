"""A piece: the unit of a sweep, one or more shards as features for the kernel."""

import hashlib
import pickle
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array

from dcolbm.engine import kernels, resources
from dcolbm.model.laws import Law
from dcolbm.store.view import Shard, View, distinct, interned


@dataclass(frozen=True, eq=False)
class Layout:
    """The features of a table's samples: its taxa, its exposures, and the terms of their prior.

    Cell (i, j) has the exposure u_ig v_j, where g is the sample's study. So there is an exposure
    feature for each study, with the value v_j. A missing cell takes its exposure back through one
    more, for its pair of taxon and study, whose margin is −u_ig.
    """

    law: Law
    weights: NDArray  # of the taxa: a factor on x
    studies: NDArray  # of the samples
    design: csr_array  # of the samples' prior
    masked: NDArray  # the pairs with a missing cell, as taxon * n_studies + study, in order
    masked_margins: NDArray  # their u_ig, as shares of their study's

    @cached_property
    def n_studies(self) -> int:
        return int(self.studies.max()) + 1

    @property
    def n_features(self) -> int:
        return len(self.weights) + self.n_studies + len(self.masked) + self.design.shape[1]

    def piece(self, view: View, samples: NDArray) -> "Piece":
        """The piece that holds `view`, whose samples are these of the table's."""
        taxa = distinct(np.concatenate([shard.taxa for shard in view.shards]))
        studies, local_studies = np.unique(self.studies[samples], return_inverse=True)
        pair_taxa, pair_studies = np.divmod(self.masked, self.n_studies)
        pairs = np.flatnonzero(np.isin(pair_taxa, taxa) & np.isin(pair_studies, studies))
        local_pairs = np.searchsorted(taxa, pair_taxa[pairs]) * len(studies)
        local_pairs += np.searchsorted(studies, pair_studies[pairs])
        n_taxa, n_terms = len(self.weights), self.design.shape[1]
        terms = np.arange(self.n_features - n_terms, self.n_features)
        columns = np.concatenate([taxa, n_taxa + studies, n_taxa + self.n_studies + pairs, terms])
        layout = Layout(
            self.law,
            interned(self.weights[taxa]),
            local_studies.astype(np.int32),
            self.design[samples],
            local_pairs,
            self.masked_margins[pairs],
        )
        return Piece(view.shards, layout, taxa, interned(columns.astype(np.int32)))


@dataclass(frozen=True, eq=False)
class Piece:
    """Samples that whoever needs them loads from the store, with only the features they hold."""

    shards: list[Shard]
    layout: Layout  # in the piece's own numbering
    taxa: NDArray  # the table's number for each of its taxa
    columns: NDArray  # and for each of its features

    @cached_property
    def key(self) -> str:
        layout, design = self.layout, self.layout.design
        digest = hashlib.sha1(pickle.dumps((repr(layout.law), [s.key for s in self.shards])))
        for array in (layout.weights, layout.studies, layout.masked, layout.masked_margins):
            digest.update(array.tobytes())
        digest.update(
            repr(design.shape).encode() + design.indices.tobytes() + design.data.tobytes()
        )
        return digest.hexdigest()

    @property
    def n_samples(self) -> int:
        return len(self.layout.studies)

    def features(self) -> csr_array:
        """(n_samples, len(columns)), in float32."""
        return resources.shards.get(self.key, self._load)

    def values(self) -> csr_array:
        """The features of the taxa alone: x, (n_samples, len(taxa))."""
        return self.features()[:, : len(self.taxa)]

    def _load(self) -> csr_array:
        layout, samples = self.layout, np.arange(self.n_samples, dtype=np.int32)
        parts = [self._transformed(shard) for shard in self.shards]
        values, missing = (
            sparse.vstack(each, format="csr") if len(parts) > 1 else each[0]
            for each in zip(*parts, strict=True)
        )
        rows, taxa = missing.tocoo().coords
        pairs = np.searchsorted(
            layout.masked, taxa * np.int64(layout.n_studies) + layout.studies[rows]
        )
        margins = np.ones(self.n_samples)
        if layout.law.margins:
            unseen = np.bincount(rows, layout.masked_margins[pairs], self.n_samples)
            totals = np.add.reduceat(values.data, values.indptr[:-1], dtype=float)
            margins = totals / np.maximum(1 - unseen, 0.01)
        rows = np.append(samples, rows)
        columns = np.append(layout.studies, layout.n_studies + pairs).astype(np.int32)
        shape = (self.n_samples, layout.n_studies + len(layout.masked))
        exposures = csr_array((margins[rows].astype(np.float32), (rows, columns)), shape)
        return kernels.beside(values, sparse.hstack([exposures, layout.design], format="csr"))

    def _transformed(self, shard: Shard) -> tuple[csr_array, csr_array]:
        """x, and the missing cells, with a column for each of the piece's taxa."""
        law, (table, missing) = self.layout.law, shard.load_masked()
        values = law.transform(table, shard.counts)

        def widened(data: NDArray, like: csr_array) -> csr_array:
            indices = like.indices
            if len(shard.taxa) < len(self.taxa):
                indices = np.searchsorted(self.taxa, shard.taxa).astype(np.int32).take(indices)
            return csr_array((data, indices, like.indptr), (like.shape[0], len(self.taxa)))

        x = widened(values, table)
        x.data *= self.layout.weights.take(x.indices)
        return x, widened(missing.data, missing)
