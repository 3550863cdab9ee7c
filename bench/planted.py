"""Counts, networks and co-occurring taxa with a known truth, for the benchmarks and the tests."""

import numpy as np
from scipy import sparse


def overdispersed(shape, blocks, k, seed):
    """Negative binomial counts (taxa, samples) of shape `k`, and the blocks of both axes."""
    rng = np.random.default_rng(seed)
    taxa, samples = (
        rng.integers(count, size=size) for count, size in zip(blocks, shape, strict=True)
    )
    shares, depths = (
        np.exp(1.8 * rng.normal(size=shape[0])),
        np.exp(0.9 * rng.normal(size=shape[1])),
    )
    means = np.outer(shares / shares.sum(), 5000 * depths)
    means *= np.exp(rng.normal(size=blocks) * (max(blocks) > 1))[np.ix_(taxa, samples)]
    return rng.poisson(means * rng.gamma(k, 1 / k, shape)), taxa, samples


def communities(n_nodes, n_edges, n_blocks, seed=0, inside=0.5):
    """Undirected edges (n_edges, 2), of which about a share lies `inside` the nodes' blocks."""
    rng = np.random.default_rng(seed)
    labels = np.sort(rng.choice(n_blocks, n_nodes, p=rng.dirichlet(np.full(n_blocks, 8))))
    sizes = np.bincount(labels)
    sources = rng.integers(n_nodes, size=int(1.1 * n_edges))
    mates = (np.cumsum(sizes) - sizes)[labels[sources]] + rng.integers(sizes[labels[sources]])
    targets = np.where(
        rng.random(len(sources)) < inside, mates, rng.integers(n_nodes, size=len(sources))
    )
    pairs = np.unique(np.minimum(sources, targets) * n_nodes + np.maximum(sources, targets))
    edges = np.column_stack(np.divmod(rng.permutation(pairs), n_nodes))
    order = rng.permutation(n_nodes)
    return order[edges[edges[:, 0] != edges[:, 1]][:n_edges]], labels[np.argsort(order)]


def adjacency(edges, n_nodes):
    one_way = sparse.csr_array((np.ones(len(edges)), edges.T), (n_nodes, n_nodes))
    return one_way + one_way.T


def co_occurring(
    shape,
    seed,
    modules=(),
    strength=0.6,
    spread=2.0,
    depth=5000,
    depth_sd=1.0,
    dominant=False,
    studies=1,
):
    """Reads (taxa, samples) of log-normal abundances, each taxon's module or -1, and the studies.

    The taxa of a module have the correlation `strength`, and all others none. A `dominant` taxon
    holds half of the reads. Each study shifts each taxon.
    """
    rng, (n_taxa, n_samples) = np.random.default_rng(seed), shape
    labels = np.repeat([*range(len(modules)), -1], [*modules, n_taxa - sum(modules)])
    shared, factors = (
        strength * (labels >= 0)[:, None],
        rng.normal(size=(len(modules) + 1, n_samples)),
    )
    logs = np.sqrt(shared) * factors[labels] + np.sqrt(1 - shared) * rng.normal(size=shape)
    study = rng.integers(studies, size=n_samples)
    logs += (studies > 1) * 1.5 * rng.normal(size=(n_taxa, studies))[:, study]
    abundances = np.exp(logs + spread * rng.normal(size=(n_taxa, 1)))
    if dominant:
        abundances[-1] *= np.median(abundances[:-1].sum(axis=0) / abundances[-1])
    depths = np.ceil(depth * np.exp(depth_sd * rng.normal(size=n_samples))).astype(int)
    return rng.multinomial(depths, (abundances / abundances.sum(axis=0)).T).T, labels, study
