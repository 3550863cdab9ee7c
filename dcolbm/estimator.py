"""A scikit-learn estimator. As everywhere in scikit-learn, samples are in rows."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm.api.fitting import fit
from dcolbm.arrays import lookup
from dcolbm.data.table import CountTable
from dcolbm.data.totals import table_totals
from dcolbm.errors import needing
from dcolbm.io.orientation import SAMPLES_IN_ROWS
from dcolbm.options import ModelOptions
from dcolbm.pipeline.assign import place

with needing("sklearn"):
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data


class LatentBlockModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Co-clustering of a matrix (samples, taxa) of counts or proportions.

    Parameters
    ----------
    taxon_blocks, sample_blocks, law, max_blocks, restarts, resamples, workers
        As for `dcolbm.fit`.
    random_state : int, RandomState or None, default 0
        The seed.

    Attributes
    ----------
    labels_ : numpy.ndarray
        Each sample's block, counted from 0. An empty sample has the commonest.
    types_ : numpy.ndarray
        Each sample's type, counted from 0.
    taxon_labels_ : numpy.ndarray
        Each taxon's block, or -1 for an empty one.
    model_ : dcolbm.Model
        The whole result.

    Examples
    --------
    >>> _ = dcolbm.simulate("table.tsv", samples=200, sample_blocks=3, seed=1)
    >>> table = pandas.read_csv("table.tsv", sep="\\t", index_col=0)
    >>> dcolbm.LatentBlockModel().fit(table).predict_proba(table).shape
    (200, 3)
    """

    def __init__(
        self,
        taxon_blocks: int | None = None,
        sample_blocks: int | None = None,
        *,
        law: str = ModelOptions.law,
        max_blocks: int = ModelOptions.max_blocks,
        restarts: int | None = None,
        resamples: int = ModelOptions.resamples,
        workers: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.taxon_blocks = taxon_blocks
        self.sample_blocks = sample_blocks
        self.law = law
        self.max_blocks = max_blocks
        self.restarts = restarts
        self.resamples = resamples
        self.workers = workers
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        table, options = self._checked(X, reset=True), self.get_params()
        seed = options.pop("random_state")
        seed = seed if isinstance(seed, int) else int(check_random_state(seed).randint(2**31))
        self.model_ = fit(table, orientation=SAMPLES_IN_ROWS, seed=seed, **options)
        taxa, samples = self.model_.taxon_axis, self.model_.sample_axis
        self.taxon_labels_ = lookup(taxa.labels, taxa.nodes)
        self.labels_ = lookup(samples.labels, samples.nodes, absent=samples.proportions.argmax())
        self.types_ = self._types_of(self.labels_)
        self._n_features_out = len(taxa.numbers)
        return self

    def fit_predict(self, X: Any, y: Any = None) -> NDArray:
        return self.fit(X).labels_

    def predict(self, X: Any) -> NDArray:
        """Each sample's likeliest block."""
        return self.predict_proba(X).argmax(axis=1)

    def predict_type(self, X: Any) -> NDArray:
        """The type of each sample's likeliest block."""
        return self._types_of(self.predict(X))

    def predict_proba(self, X: Any) -> NDArray:
        """(samples, sample blocks). A sample with no reads gets the blocks' proportions."""
        return self._memberships(self._checked(X))

    def transform(self, X: Any) -> NDArray:
        """The table summed by taxon block, (samples, taxon blocks)."""
        table = self._checked(X)
        table.data = np.nan_to_num(table.data)
        return table @ np.eye(self._n_features_out + 1)[self.taxon_labels_, :-1]

    def _types_of(self, labels: NDArray) -> NDArray:
        return self.model_.block_types.to_numpy(int)[labels] - 1

    def _checked(self, X: Any, reset: bool = False) -> csr_array:
        if not reset:
            check_is_fitted(self)
        missing = np.ma.getmask(X) if np.ma.isMaskedArray(X) else False
        X = X.filled(0) if np.ma.isMaskedArray(X) else X
        X = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=np.float64)
        check_non_negative(X, type(self).__name__)
        table = csr_array(np.where(missing, np.nan, X) if np.any(missing) else X, copy=True)
        table.sum_duplicates()
        table.eliminate_zeros()
        return table

    def _memberships(self, table: csr_array) -> NDArray:
        model = self.model_
        known = CountTable.of(table).grouped(model.taxon_axis.nodes)
        shares, placed = model.sample_axis.proportions, table_totals(known).by_sample > 0
        eta = np.tile(shares / shares.sum(), (table.shape[0], 1))
        if placed.any():
            eta[placed] = place(model, known.with_samples(placed))[0]
        return eta

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags
