"""A scikit-learn estimator. As everywhere in scikit-learn, samples are in rows."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.api.fitting import fit
from dcolbm.api.placing import memberships
from dcolbm.errors import needing
from dcolbm.io.orientation import SAMPLES_IN_ROWS
from dcolbm.options import ModelOptions
from dcolbm.store.view import View

with needing("sklearn"):
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data


class LatentBlockModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Co-clustering of a matrix (samples, taxa) of counts or proportions.

    The parameters are those of `dcolbm.fit`. After `fit`, `labels_` and `taxon_labels_` hold the
    blocks, counted from 0, and `model_` the whole `dcolbm.Model`. An empty taxon has the label -1.
    """

    def __init__(
        self,
        taxon_blocks: int | None = None,
        sample_blocks: int | None = None,
        *,
        law: str = ModelOptions.law,
        max_blocks: int = ModelOptions.max_blocks,
        restarts: int | None = None,
        workers: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.taxon_blocks = taxon_blocks
        self.sample_blocks = sample_blocks
        self.law = law
        self.max_blocks = max_blocks
        self.restarts = restarts
        self.workers = workers
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        table, options = self._checked(X, reset=True), self.get_params()
        seed = options.pop("random_state")
        seed = seed if isinstance(seed, int) else int(check_random_state(seed).randint(2**31))
        self.model_ = fit(table, orientation=SAMPLES_IN_ROWS, seed=seed, **options)
        taxa = self.model_.taxon_axis
        self.taxon_labels_ = np.append(taxa.labels, -1)[taxa.nodes]
        self.labels_ = self._memberships(table).argmax(axis=1)
        self._n_features_out = len(taxa.numbers)
        return self

    def fit_predict(self, X: Any, y: Any = None) -> NDArray:
        return self.fit(X).labels_

    def predict(self, X: Any) -> NDArray:
        """Each sample's likeliest block."""
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: Any) -> NDArray:
        """(samples, sample blocks). A sample with no reads gets the blocks' proportions."""
        return self._memberships(self._checked(X))

    def transform(self, X: Any) -> NDArray:
        """The table summed by taxon block, (samples, taxon blocks)."""
        return self._checked(X) @ np.eye(self._n_features_out + 1)[self.taxon_labels_, :-1]

    def _checked(self, X: Any, reset: bool = False) -> csr_array:
        if not reset:
            check_is_fitted(self)
        X = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=np.float64)
        check_non_negative(X, type(self).__name__)
        table = csr_array(X, copy=True)
        table.sum_duplicates()
        table.eliminate_zeros()
        return table

    def _memberships(self, table: csr_array) -> NDArray:
        model, table = self.model_, table[:, self.taxon_labels_ >= 0]
        shares = model.sample_axis.proportions
        eta, placed = np.tile(shares / shares.sum(), (table.shape[0], 1)), table.sum(axis=1) > 0
        if placed.any():
            view = View.of_matrix(table[placed], counts=not (table.data % 1).any())
            eta[placed] = memberships(model, view, np.zeros(placed.sum(), object))[0]
        return eta

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags
