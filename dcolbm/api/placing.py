"""The memberships of samples under a fitted model, with its blocks held still."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array
from scipy.special import softmax

from dcolbm.model.misfit import misfit
from dcolbm.results.model import Model
from dcolbm.store.view import View

_PRIOR_SAMPLES = 10  # A new study's effects are shrunk as if by so many samples without any.
_STEPS = 20


@dataclass(frozen=True)
class _Samples:
    """All that placing needs of the new samples."""

    sums: NDArray  # Σ x in each taxon block
    missing: csr_array
    totals: csr_array  # Σ x, (studies, taxa)


def _measure(model: Model, view: View, studies: NDArray) -> _Samples:
    law, sums, missing = model.law, [], []
    totals = csr_array((studies.max() + 1, view.n_taxa))
    for shard, own in zip(view.shards, view.per_shard(studies), strict=True):
        table, absent = shard.load_masked()
        taxa, shape = shard.taxa[table.indices], (table.shape[0], view.n_taxa)
        values = law.transform(table, shard.counts) * model.scales.weights[taxa]
        x = csr_array((values.astype(float), taxa, table.indptr), shape)
        sums.append((x @ model.taxon_axis.memberships).toarray())
        missing.append(csr_array((absent.data, shard.taxa[absent.indices], absent.indptr), shape))
        totals += (
            csr_array((np.ones(len(own)), (own, np.arange(len(own)))), (totals.shape[0], len(own)))
            @ x
        )
    return _Samples(np.vstack(sums), sparse.vstack(missing, format="csr"), totals)


def memberships(model: Model, view: View, names: pd.Series | NDArray) -> tuple[NDArray, NDArray]:
    """Memberships and misfits. A study that the fit never saw gets taxon effects of its own."""
    law, scales, tau = model.law, model.scales, model.taxon_axis.memberships.astype(float)
    studies, distinct = pd.factorize(names)
    new = _measure(model, view, studies)
    gain, cost = law.coefficients(model.alpha)
    masses = np.bincount(scales.studies, scales.sample_margins)
    usual, prior = (
        scales.margins @ (masses / masses.sum()),
        _PRIOR_SAMPLES * scales.sample_margins.mean(),
    )
    fitted = model.summary.get("studies", [])
    eta, exposure = np.zeros((len(studies), gain.shape[1])), np.zeros_like(new.sums)
    for study, name in enumerate(distinct):
        rows = np.flatnonzero(studies == study)
        sums, missing, margins = new.sums[rows], new.missing[rows], usual
        if name in fitted:
            margins = scales.margins[:, [fitted.index(name)]].toarray()[:, 0]
            # Any taxon that the study had not shown takes its usual level.
            margins = np.where(
                (margins == 0) & (new.totals[[study]].toarray()[0] > 0), usual, margins
            )
        for _ in range(_STEPS if fitted and name not in fitted else 1):
            v = (
                sums.sum(axis=1) / np.maximum(1 - missing @ margins, 0.01)
                if law.margins
                else np.ones(len(rows))
            )
            exposure[rows] = v[:, None] * (
                margins @ tau - (missing @ (tau * margins[:, None])).toarray()
            )
            logits = sums @ gain - exposure[rows] @ cost + np.log(model.sample_axis.proportions)
            eta[rows] = softmax(logits, axis=1)
            expected = tau @ (model.alpha @ (v @ eta[rows]))
            margins = (new.totals[[study]].toarray()[0] + prior * usual) / (expected + prior)
    return eta, misfit(law, new.sums, exposure, model.alpha, eta.argmax(axis=1))
