"""The model as its formulas read: dense, in float64, and with nothing shared with the engine."""

import numpy as np
from scipy.special import entr, gammaln, softmax, xlog1py, xlogy


def transformed(counts, law, weights):
    """The reference depth is worked out here. φ and the taxa's weights are any that are given."""
    if law.name == "bernoulli":
        return (counts > 0).astype(float)
    if law.name == "poisson":
        return counts.astype(float)
    p = np.minimum(np.quantile(counts.sum(axis=0), 0.25) / counts.sum(axis=0), 1)
    thinned = counts * p
    roots = thinned / np.sqrt(np.where(counts > 0, thinned + 1 - p, 1))
    return roots * weights[:, None] * np.minimum(law.dispersion / p, 1)


def exposures(x, law):
    return np.outer(x.sum(axis=1), x.sum(axis=0)) / x.sum() if law.margins else np.ones(x.shape)


def log_density(x, exposure, alpha, law):
    """(n_taxa, n_samples, Q, R)"""
    x, mean = x[:, :, None, None], exposure[:, :, None, None] * alpha
    if law.name == "bernoulli":
        return xlogy(x, mean) + xlog1py(1 - x, -mean)
    if law.name == "poisson":
        return xlogy(x, mean) - mean - gammaln(x + 1)
    return -(xlogy(x, x / mean) - x + mean) / law.dispersion


def maximise(x, exposure, tau, eta):
    return (tau.T @ x @ eta) / (tau.T @ exposure @ eta), tau.mean(axis=0), eta.mean(axis=0)


def bound(x, exposure, tau, eta, law, seen=True):
    alpha, pi, rho = maximise(x, exposure, tau, eta)
    cells = (
        np.einsum("ijqr,iq,jr->ij", log_density(x, exposure, alpha, law), tau, eta) * seen
    ).sum()
    return cells + xlogy(tau, pi).sum() + xlogy(eta, rho).sum() + entr(tau).sum() + entr(eta).sum()


def step(x, exposure, tau, eta, law):
    """The samples' E step, then the taxa's."""
    alpha, pi, rho = maximise(x, exposure, tau, eta)
    density = log_density(x, exposure, alpha, law)
    eta = softmax(np.log(rho) + np.einsum("ijqr,iq->jr", density, tau), axis=1)
    return softmax(np.log(pi) + np.einsum("ijqr,jr->iq", density, eta), axis=1), eta
