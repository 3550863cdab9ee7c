"""Studies on the map: a sample lies at its block's centre, plus its study's shift."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array
from scipy.sparse.linalg import splu

from dcolbm import tuning
from dcolbm.arrays import indicator, with_values
from dcolbm.model.laws import Law


@dataclass(frozen=True, eq=False)
class StudyFactors:
    """What takes a study's effect on each taxon out of the roots of its samples' abundances.

    That effect is a translation of the logs. On roots it would move each block another way.
    """

    factors: csr_array  # (studies, taxa)
    studies: NDArray  # of the samples

    @classmethod
    def of(cls, margins: csr_array, usual: NDArray, law: Law, studies: NDArray) -> Self:
        """From the `margins` (taxa, studies) of a law that is of roots, or else of counts."""
        by_study = margins.T.tocsr()
        factors = usual[by_study.indices] / np.maximum(by_study.data, 1e-30)
        factors = factors if law.quasi else np.sqrt(factors)
        return cls(with_values(by_study, factors.astype(np.float32)), studies)

    def part(self, samples: NDArray, taxa: NDArray) -> "StudyFactors":
        studies, own = np.unique(self.studies[samples], return_inverse=True)
        return StudyFactors(self.factors[studies][:, taxa].sorted_indices(), own)

    def applied(self, roots: csr_array) -> csr_array:
        studies = np.repeat(self.studies, np.diff(roots.indptr))
        return with_values(roots, roots.data * self.factors[studies, roots.indices])


class Translations:
    """Least squares for the shifts. The blocks are in it, or a study's mix of types would be too.

    With one study, its shift is the mean, so that taking it off only centres the samples.
    """

    def __init__(self, studies: NDArray, n_studies: int, blocks: NDArray) -> None:
        blocks = np.unique(blocks, return_inverse=True)[1]
        self._studies = indicator(studies, n_studies)
        self._design = sparse.vstack([self._studies, indicator(blocks, blocks.max() + 1)]).tocsr()
        ridge = np.zeros(self._design.shape[0])
        ridge[:n_studies] = tuning.TRANSLATION_PRIOR_SAMPLES
        normal = self._design @ self._design.T + sparse.diags_array(ridge)
        self._solve = splu(sparse.csc_array(normal), permc_spec="NATURAL").solve
        self._shares = self._studies.sum(axis=1) / len(studies)

    def of(self, positions: NDArray) -> NDArray:
        """Each study's shift. Less those, the samples have a mean of zero."""
        shifts = self._solve(self._design @ positions)[: len(self._shares)]
        return shifts + positions.mean(axis=0, dtype=float) - self._shares @ shifts

    def removed(self, positions: NDArray) -> NDArray:
        return positions - self._studies.T @ self.of(positions)

    def removed_transposed(self, values: NDArray) -> NDArray:
        """`removed` is linear, and this is its transpose."""
        values = values - values.mean(axis=0)
        sums = np.zeros((self._design.shape[0], values.shape[1]))
        sums[: len(self._shares)] = self._studies @ values
        return values - self._design.T @ self._solve(sums)
