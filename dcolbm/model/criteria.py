"""BIC-L = bound − penalty, and ICL = BIC-L − entropy of the memberships."""

import math

from dcolbm.model.priors import Prior


def penalty(priors: tuple[Prior, Prior], blocks: tuple[int, ...]) -> float:
    """Half of: each axis's part, and the log of the number of cells for each block pair."""
    axes = sum(prior.penalty(n) for prior, n in zip(priors, blocks, strict=True))
    return (axes + math.prod(blocks) * math.log(priors[0].n_nodes * priors[1].n_nodes)) / 2
