"""How far each sample's taxa, one by one, are from those of its nearest block."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from dcolbm.inference.chunks import FeatureChunk
from dcolbm.inference.problem import Problem
from dcolbm.parallel.executor import SERIAL, Executor


def divergences(
    problem: Problem,
    tau: NDArray,
    alpha: NDArray,
    levels: NDArray,
    executor: Executor = SERIAL,
) -> NDArray:
    """Kullback and Leibler's, of each sample's shares of x from a block's mean shares.

    The taxa are at these usual `levels`, so no study effect can explain a sample away.
    """
    means = levels.astype(np.float32)[:, None] * (tau @ alpha.astype(np.float32))
    log_shares = np.log(np.maximum(means / means.sum(axis=0), 1e-30))
    tasks = ((chunk, log_shares[chunk.taxa]) for chunk in problem.chunks)
    return np.concatenate(list(executor.map(_of_chunk, tasks)))


def _of_chunk(chunk: FeatureChunk, log_shares: NDArray) -> NDArray:
    x = chunk.x()
    totals, own = x.row_sums(), x.with_values(x.values * np.log(x.values + 1e-30)).row_sums()
    return (own - xlogy(totals, totals) - x.times(log_shares).max(axis=1)) / totals
