"""The table summed by taxon block, as BIOM."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array

from dcolbm.analysis.descriptions import BlockDescriptions
from dcolbm.arrays import lookup
from dcolbm.data.dataset import Dataset
from dcolbm.data.table import CountTable
from dcolbm.export.other_tools import sample_metadata
from dcolbm.io.atomic import atomic
from dcolbm.results.result import Result
from dcolbm.version import __version__


def write_biom(
    model: Result, dataset: Dataset, nodes: NDArray, samples: pd.DataFrame, out: Path
) -> None:
    """In BIOM 1. The dataset's taxa have these `nodes` or -1, and its `samples` their blocks."""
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
        "columns": _columns(model, dataset, samples),
    }
    with atomic(out) as staged, staged.open("w") as file:
        file.write(json.dumps(head)[:-1] + ', "data": [')
        for k, cells in enumerate(filter(None, _cells(dataset.table, blocks))):
            file.write("," * bool(k) + json.dumps(cells)[1:-1])
        file.write("]}\n")


def _columns(model: Result, dataset: Dataset, samples: pd.DataFrame) -> list[dict[str, object]]:
    """Every sample has every key, as text: phyloseq would otherwise shift or drop values."""
    ours = sample_metadata(samples, bool(model.typing)).drop(columns="block_probability")
    stored = model.metadata.reindex(samples["node"]).reset_index(drop=True)
    given = dataset.described_samples
    theirs = given.combine_first(stored)[list(dict.fromkeys([*stored, *given]))].fillna("")
    theirs = theirs.rename(columns=lambda name: f"metadata_{name}" if name in ours else name)
    ids, records = ours.pop("sample-id"), ours.join(theirs).to_dict("records")
    return [{"id": id_, "metadata": record} for id_, record in zip(ids, records, strict=True)]


def _cells(table: CountTable, blocks: NDArray) -> Iterator[list[tuple[int, int, float]]]:
    first = 0
    for sums in map(coo_array, table.summed(blocks, blocks.max() + 1)):
        columns = (sums.col, first + sums.row, sums.data)
        yield list(zip(*(each.tolist() for each in columns), strict=True))
        first += sums.shape[0]
