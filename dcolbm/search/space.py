"""Some of the reviewed samples as points, among which gaps and types are found."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.inference.params import Fit
from dcolbm.inference.profiles import root_shares
from dcolbm.model.merging import Sides
from dcolbm.model.separation import Points, separation_of_unions
from dcolbm.model.types import choose_types
from dcolbm.search.review import Review


@dataclass(frozen=True, eq=False)
class Space:
    """It costs nothing until it is asked."""

    review: Review
    fit: Fit

    @cached_property
    def rows(self) -> NDArray:
        """Its samples' positions in the review."""
        return self.review.thinned(tuning.TYPE_SAMPLES)

    @cached_property
    def labels(self) -> NDArray:
        return self.review.labels[self.rows]

    @cached_property
    def points(self) -> Points:
        part = self.review.part(self.rows)
        return Points(root_shares(part.problem, self.fit), part.weights)

    def separation(self, sides: Sides) -> float:
        return separation_of_unions(self.points, self.labels, *sides)

    @cached_property
    def _distances(self) -> NDArray:
        return self.points.distances()

    def types(self, labels: NDArray, kept: NDArray | None = None) -> NDArray:
        """For each block, from the `kept` samples. A block with none of those is a type apart."""
        used = np.arange(len(self.rows)) if kept is None else np.flatnonzero(kept[self.rows])
        seen, own = np.unique(labels[self.rows[used]], return_inverse=True)
        types = len(seen) + np.arange(labels.max() + 1)
        if len(seen):
            members = np.zeros((len(self.rows), len(seen)), np.float32)
            members[used, own] = self.points.weights[used]
            types[seen] = choose_types(self.points[used], own, (self._distances @ members)[used])
        return np.unique(types, return_inverse=True)[1]
