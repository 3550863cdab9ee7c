"""From a square table to a network: which row goes with which column, and its directions."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.arrays import renumbered, with_values
from dcolbm.data.dataset import Dataset
from dcolbm.data.graph import Graph, without_diagonal
from dcolbm.errors import InputError, examples
from dcolbm.io.edges import LAYOUTS
from dcolbm.io.matching import match_taxa
from dcolbm.io.orientation import SAMPLES_IN_ROWS

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Square:
    """Its nodes are in the order of their ids, so that the file's has no say."""

    name: str
    taxa: NDArray  # each node's position among the dataset's taxa
    samples: NDArray  # and among its samples
    graph: Graph

    @classmethod
    def of(
        cls, name: str, dataset: Dataset, taxa: NDArray, samples: NDArray, directed: bool | None
    ) -> "Square":
        """Of these of the dataset's taxa and samples, which must be the same nodes."""
        taxa = taxa[np.argsort(dataset.taxa[taxa])]
        columns = pd.Index(dataset.samples["sample_id"].iloc[samples])
        samples = samples[_columns_of(name, dataset.taxa[taxa], columns)]
        own = np.isin(np.arange(dataset.table.n_samples), samples)
        cells, missing = (
            without_diagonal(each[renumbered(own)[samples]][:, taxa].T.astype(float))
            for each in dataset.table.with_samples(own).as_one_shard().load_masked()
        )
        if _was_turned(dataset, name):
            cells, missing = cells.T.tocsr(), missing.T.tocsr()
        if not cells.nnz:
            raise InputError(f"{name} has no edge between two different nodes")
        return cls(name, taxa, samples, _graph(name, cells, missing, directed))


def _was_turned(dataset: Dataset, name: str) -> bool:
    """Whether an ingest took this batch's rows, which are the sources, for samples."""
    source = next(batch.source for batch in dataset.batches if batch.name == name)
    return source.get("orientation") == SAMPLES_IN_ROWS and source["evidence"] != "--orientation"


def _columns_of(name: str, rows: pd.Index, columns: pd.Index) -> NDArray:
    """The position of each row's id among the columns'."""
    found = match_taxa(rows, columns) if columns.is_unique else np.full(len(rows), -1)
    if len(rows) != len(columns) or len(set(found) - {-1}) < len(rows):
        alone = {"rows": rows[found < 0], "columns": columns.delete(found[found >= 0])}
        sides = " and ".join(
            f"{examples(ids)} only as {side}" for side, ids in alone.items() if len(ids)
        )
        raise InputError(f"{name} has {sides or 'repeated ids'}. {LAYOUTS}")
    return found


def _graph(name: str, cells: csr_array, missing: csr_array, directed: bool | None) -> Graph:
    differing, either = cells != cells.T, missing.maximum(missing.T)
    symmetric = differing.nnz == (differing * either).count_nonzero()  # where both cells are known
    if directed or (directed is None and not symmetric and _shows_directions(name, cells)):
        return Graph([cells], missing, True)
    if (differing * cells * cells.T).count_nonzero():
        _log.warning("Some edges of %s have another weight each way, and get the larger", name)
    cells, gaps = cells.maximum(cells.T), missing.minimum(missing.T) if symmetric else either
    return Graph([cells], gaps - gaps * with_values(cells, np.sign(cells.data)), False)


def _shows_directions(name: str, cells: csr_array) -> bool:
    """An undirected network is often saved with each edge once, or nearly."""
    mutual, edges = (cells * cells.T).nnz, cells > 0
    by_chance = (float(edges.sum(axis=0) @ edges.sum(axis=1)) / edges.nnz) ** 2
    if not mutual:
        _log.warning(
            "No edge of %s is given in both directions, so it is taken as undirected. If each "
            "goes from its row, or its source, to the other node, give --directed",
            name,
        )
    elif mutual < tuning.LEAST_MUTUAL * by_chance:
        raise InputError(
            f"only {mutual:,} of the {edges.nnz:,} edges of {name} are given in both directions, "
            "so they may be repeats: give --directed or --no-directed"
        )
    return bool(mutual)
