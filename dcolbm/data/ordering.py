"""An order of a table's samples and taxa that follows from its cells, and not from its file."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array


def standard_order(
    cells: csr_array, telling: NDArray, ids: tuple[NDArray, NDArray]
) -> tuple[NDArray, NDArray]:
    """The taxa and the samples of `cells` (samples, taxa), each in the order of a hash.

    A taxon's hash takes in its values and the hashes of their samples, and the reverse. Only the
    `telling` samples have a say in the taxa's. Where two hashes are equal, the `ids` decide.
    """
    samples, taxa = cells.tocoo().coords
    values = pd.util.hash_array(np.nan_to_num(cells.data, nan=-1))

    def summed(hashes: NDArray, nodes: NDArray, n_nodes: int) -> NDArray:
        sums = np.zeros(n_nodes, np.uint64)  # They wrap around, so no order of adding matters.
        np.add.at(sums, nodes, hashes)
        return sums

    of_samples = summed(values, samples, cells.shape[0])
    in_sample = pd.util.hash_array(values ^ of_samples[samples])
    of_taxa = summed(in_sample * telling[samples], taxa, cells.shape[1])
    of_samples = summed(pd.util.hash_array(values ^ of_taxa[taxa]), samples, cells.shape[0])
    taxon_ties, sample_ties = (pd.util.hash_array(each, categorize=False) for each in ids)
    return np.lexsort((taxon_ties, of_taxa)), np.lexsort((sample_ties, of_samples))
