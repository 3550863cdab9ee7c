"""Samples as points: the roots of their shares of x in the taxon blocks."""

import numpy as np
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.compiled import compiled
from dcolbm.inference.binning import Binned
from dcolbm.inference.params import Fit
from dcolbm.inference.problem import Problem
from dcolbm.inference.sweep import sample_profiles
from dcolbm.model.priors.constant import log_shares


def root_shares(part: Problem, fit: Fit) -> NDArray:
    """(samples, Q), for a problem in one chunk, without any study effect or missing cell.

    Under the negative binomial, x is the weighted counts.
    """
    sums, exposure, eta = sample_profiles(part, fit)
    if not isinstance(fit.effects, Binned):
        sums = _without_own_say(part, fit, eta)
    # A table of a collection may lack a taxon block. The sample's own block then speaks for it.
    trace = tuning.TRACE_SHARE * exposure.sum(axis=1, keepdims=True)
    levels = (sums + trace * (eta @ fit.alpha.T)) / (exposure + trace) * exposure.mean(axis=0)
    wholes = levels.sum(axis=1, keepdims=True)
    return np.sqrt(levels / (wholes if part.law.margins else wholes.mean()))


def _without_own_say(part: Problem, fit: Fit, eta: NDArray) -> NDArray:
    """A rare taxon goes to the block that suits the few samples that have it, which opens gaps
    between sample blocks where there are none.

    So here each cell counts in the blocks that its taxon would have without it.
    """
    (chunk,), law = part.chunks, part.law
    gain, totals = law.coefficients(fit.alpha)[0], fit.samples.x[chunk.taxa].astype(np.float32)
    costs = fit.effects.taxon_costs(law, fit.alpha, fit.samples.exposure)
    return _sums_without_own_say(
        *chunk.x().arrays(),
        totals @ gain.T.astype(np.float32) + log_shares(fit.tau.sum(axis=0, keepdims=True)),
        fit.effects.margins.features.part(chunk.taxa).times(costs),
        law.margins / np.maximum(totals.sum(axis=1), 1e-30),
        (eta @ gain.T).astype(np.float32),
    )


@compiled
def _sums_without_own_say(
    indptr: NDArray,
    indices: NDArray,
    values: NDArray,
    gains: NDArray,
    costs: NDArray,
    margin_per_x: NDArray,
    own_gains: NDArray,
) -> NDArray:
    """A taxon's log-memberships are its `gains` less its `costs`, which grow with its margin."""
    sums, odds = np.zeros(own_gains.shape), np.empty(own_gains.shape[1])
    for sample in range(len(sums)):
        for k in range(indptr[sample], indptr[sample + 1]):
            taxon, x, best, total = indices[k], values[k], -np.inf, 0.0
            rest = 1 - x * margin_per_x[taxon]
            for q in range(len(odds)):
                odds[q] = gains[taxon, q] - x * own_gains[sample, q] - rest * costs[taxon, q]
                best = max(best, odds[q])
            for q in range(len(odds)):
                odds[q] = np.exp(odds[q] - best) if odds[q] > best - tuning.NEGLIGIBLE_NATS else 0
                total += odds[q]
            for q in range(len(odds)):
                sums[sample, q] += x / total * odds[q]
    return sums
