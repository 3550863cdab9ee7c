"""The modules of a signed network: a degree-corrected SBM, with a layer for each sign."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import pdtr

from dcolbm import tuning
from dcolbm.data.graph import Graph
from dcolbm.inference.problem import TAXA, Problem
from dcolbm.model.laws import Poisson
from dcolbm.parallel.executor import Executor
from dcolbm.search.config import SearchConfig
from dcolbm.search.search import search


def modules(
    ends: NDArray, signs: NDArray, linked: NDArray, seed: int, executor: Executor
) -> tuple[NDArray, NDArray]:
    """Each node's module or -1, and its probability, from the two `ends` (2, edges) of each edge.

    Only the `linked` nodes get one.
    """
    shape, among = (len(linked),) * 2, linked[ends].all(axis=0)
    halves = (
        csr_array((np.ones(own.sum()), ends[:, own]), shape)
        for own in (among & (signs > 0), among & (signs < 0))
    )
    graph = Graph([each + each.T for each in halves if each.nnz], csr_array(shape), False)
    labels, chances = np.full(len(linked), -1), np.full(len(linked), np.nan)
    if graph.layers and len(nodes := np.flatnonzero(graph.degrees)) >= tuning.FEWEST_NETWORK_NODES:
        problem = Problem.of_graphs([graph.among(nodes)], Poisson())
        found = search(
            problem, SearchConfig(seed=seed, effort=tuning.MODULE_EFFORT, quiet=True), executor
        )
        labels[nodes], chances[nodes] = (
            found.solution.labels[TAXA],
            found.solution.fit.tau.max(axis=1),
        )
    return labels, chances


def surely_linked(ends: NDArray, p_values: NDArray, n_nodes: int, fdr: float) -> NDArray:
    """Whether a node has more edges than the false ones would give it, or one beyond all doubt."""
    sure = np.bincount(
        ends[:, p_values * n_nodes * (n_nodes - 1) / 2 <= fdr].ravel(), minlength=n_nodes
    )
    degrees, false = (
        np.bincount(ends.ravel(), minlength=n_nodes),
        p_values.max(initial=0) * (n_nodes - 1),
    )
    return (sure > 0) | (pdtr(degrees - 1, false) >= tuning.LINKED_CONFIDENCE)
