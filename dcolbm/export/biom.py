"""The table summed by taxon block, as BIOM."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from numpy.typing import NDArray

from dcolbm.analysis.descriptions import BlockDescriptions
from dcolbm.arrays import indicator, lookup
from dcolbm.data.dataset import Dataset
from dcolbm.data.table import CountTable
from dcolbm.export.other_tools import unique_ids
from dcolbm.io.atomic import atomic
from dcolbm.results.result import Result
from dcolbm.version import __version__


def write_biom(model: Result, dataset: Dataset, nodes: NDArray, out: Path) -> None:
    """In BIOM 1. `nodes` has the model's node for each of the dataset's taxa, or -1."""
    described = BlockDescriptions(model).taxon_blocks
    names = [(f"block_{each['number']}", each["name"]) for each in described]
    blocks = lookup(model.taxon_axis.labels, nodes, absent=len(names))
    if (nodes < 0).any():
        names.append(("unassigned", "unassigned"))
    head = {
        "id": None,
        "format": "Biological Observation Matrix 1.0.0",
        "format_url": "http://biom-format.org",
        "type": "OTU table",
        "generated_by": f"dcolbm {__version__}",
        "date": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S"),
        "matrix_type": "sparse",
        "matrix_element_type": "float",
        "shape": [len(names), len(dataset.samples)],
        "rows": [{"id": id_, "metadata": {"taxonomy": [name]}} for id_, name in names],
        "columns": [{"id": id_, "metadata": None} for id_ in unique_ids(dataset.samples)],
    }
    with atomic(out) as staged, staged.open("w") as file:
        file.write(json.dumps(head)[:-1] + ', "data": [')
        for k, cells in enumerate(filter(None, _cells(dataset.table, blocks))):
            file.write("," * bool(k) + json.dumps(cells)[1:-1])
        file.write("]}\n")


def _cells(table: CountTable, blocks: NDArray) -> Iterator[list[tuple[int, int, float]]]:
    first = 0
    for shard in table.shards:
        # Loaded before it is summed, so that a missing cell takes no other with it.
        sums = (shard.load() @ indicator(blocks[shard.taxa], blocks.max() + 1).T).tocoo()
        columns = (sums.col, first + sums.row, sums.data)
        yield list(zip(*(each.tolist() for each in columns), strict=True))
        first += len(shard.rows)
