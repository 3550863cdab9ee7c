"""Studies as translations: a sample lies at its block's centre, plus its study's shift."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import splu

from dcolbm import tuning
from dcolbm.arrays import indicator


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
