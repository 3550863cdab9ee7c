"""The model as its formulas read: dense, in float64, and with nothing shared with the engine."""

import numpy as np
from scipy.special import entr, gammaln, softmax, xlog1py, xlogy
from scipy.stats import nbinom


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


def negative_binomial(counts, exposure, alpha, shape):
    """The log-density (n_taxa, n_samples, Q, R), with each cell's own exposure."""
    means = exposure[:, :, None, None] * alpha
    return nbinom.logpmf(counts[:, :, None, None], shape, shape / (shape + means))


def network_exposure(edges, seen, margins):
    """Degrees over the root of their total, raised for the share of the others that is missing."""
    if not margins:
        return np.ones(edges.shape)
    gaps, (into, out), total = (
        ~seen & ~np.eye(len(edges), dtype=bool),
        map(edges.sum, (0, 1)),
        edges.sum(),
    )
    return np.outer(out / (1 - gaps @ into / total), into / (1 - out @ gaps / total)) / total


def network_density(edges, seen, tau, law):
    """At the best α, (sources, targets, Q, Q), and 0 for the cells that are not `seen`."""
    exposure = network_exposure(edges, seen, law.margins) * seen
    alpha = np.clip((tau.T @ edges @ tau) / (tau.T @ exposure @ tau), 1e-9, None)
    alpha = np.minimum(alpha, 1 - 1e-9) if law.name == "bernoulli" else alpha
    return log_density(edges, exposure, alpha, law)


def network_criteria(edges, seen, tau, law, directed):
    """BIC-L and ICL. An undirected pair counts once."""
    (n_nodes, n_blocks), once = tau.shape, 1 if directed else 2
    cells = np.einsum("ijqr,iq,jr->", network_density(edges, seen, tau, law), tau, tau) / once
    n_means = n_blocks**2 if directed else n_blocks * (n_blocks + 1) / 2
    penalty = (n_blocks - 1) * np.log(n_nodes) + n_means * np.log(n_nodes * (n_nodes - 1) / once)
    icl = cells + xlogy(tau, tau.mean(axis=0)).sum() - penalty / 2
    return icl + entr(tau).sum(), icl


def network_step(edges, seen, tau, law, directed):
    density = network_density(edges, seen, tau, law)
    logits = np.einsum("ijqr,jr->iq", density, tau)
    logits += directed * np.einsum("jirq,jr->iq", density, tau)
    return softmax(np.log(tau.mean(axis=0)) + logits, axis=1)
