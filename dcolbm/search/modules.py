"""The modules of a signed network: a degree-corrected SBM, with a layer for each sign."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.special import pdtr

from dcolbm import tuning
from dcolbm.arrays import indicator, with_values
from dcolbm.data.graph import Graph
from dcolbm.inference.problem import TAXA, Problem
from dcolbm.model.laws import Poisson
from dcolbm.parallel.executor import SERIAL, Executor
from dcolbm.search.config import SearchConfig
from dcolbm.search.search import search


def modules(
    ends: NDArray, signs: NDArray, linked: NDArray, seed: int, executor: Executor
) -> NDArray:
    """Each node's module or -1, from the two `ends` (2, edges) of each edge.

    Only the `linked` nodes get one.
    """
    shape = (len(linked),) * 2
    halves = (
        csr_array((np.ones(own.sum()), ends[:, own]), shape) for own in (signs > 0, signs < 0)
    )
    graph = Graph([each + each.T for each in halves], csr_array(shape), False)
    config = SearchConfig(seed=seed, effort=tuning.MODULE_EFFORT, quiet=True)
    labels = np.full(len(linked), -1)
    for module, nodes in enumerate(_parts(graph, np.flatnonzero(linked), config, executor)):
        labels[nodes] = module
    # A block may be a fringe, whose nodes have their edges with a module but none with each other.
    pulls = (
        graph.layers[0][:, labels >= 0] @ indicator(labels[labels >= 0], labels.max() + 2).T
    ).toarray()
    fringe = linked & (labels < 0) & pulls.any(axis=1)
    labels[fringe] = pulls[fringe].argmax(axis=1)
    return labels


def _parts(
    graph: Graph, nodes: NDArray, config: SearchConfig, executor: Executor
) -> Iterator[NDArray]:
    """The modules among these nodes: blocks that positive edges hold together.

    Beside many others, two small groups can't pay for a block each. So each is searched alone too.
    """
    among = graph.among(nodes)
    if len(nodes) < tuning.FEWEST_IN_MODULE or not among.layers[0].nnz:
        return
    among = replace(among, layers=[layer for layer in among.layers if layer.nnz])
    blocks = search(Problem.of_graphs([among], Poisson()), config, executor).solution.labels[TAXA]
    edges = among.layers[0].tocoo()
    inside = with_values(among.layers[0], blocks[edges.row] == blocks[edges.col]).copy()
    inside.eliminate_zeros()
    n_parts, parts = connected_components(inside, directed=False)
    if n_parts == 1:
        yield nodes
        return
    for part in np.flatnonzero(np.bincount(parts) >= tuning.FEWEST_IN_MODULE):
        yield from _parts(
            graph, nodes[parts == part], replace(config, restarts=1, effort=0), SERIAL
        )


def surely_linked(ends: NDArray, p_values: NDArray, n_nodes: int, fdr: float) -> NDArray:
    """Whether a node has more edges than the false ones would give it, or one beyond all doubt."""
    sure = np.bincount(
        ends[:, p_values * n_nodes * (n_nodes - 1) / 2 <= fdr].ravel(), minlength=n_nodes
    )
    degrees = np.bincount(ends.ravel(), minlength=n_nodes)
    false = p_values.max(initial=0) * (n_nodes - 1)
    return (sure > 0) | (pdtr(degrees - 1, false) >= tuning.LINKED_CONFIDENCE)
