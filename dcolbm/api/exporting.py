"""The table summed by taxon block, as BIOM."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm import __version__
from dcolbm.api.assigning import nodes_of, opened_for
from dcolbm.api.inputs import Data
from dcolbm.errors import InputError
from dcolbm.report.blocks import Reading
from dcolbm.results.model import Model
from dcolbm.results.onward import unique_ids
from dcolbm.results.stored import load_model
from dcolbm.store.view import View


def export_biom(model: Model | str | Path, data: Data, out: str | Path, **options: Any) -> None:
    """Write `data` summed by the model's taxon blocks, in BIOM 1. Other taxa are `unassigned`."""
    model, out = model if isinstance(model, Model) else load_model(model), Path(out)
    if out.exists():
        raise InputError(f"{out} exists already")
    names = [(f"block_{each['number']}", each["name"]) for each in Reading(model).taxon_blocks]
    with opened_for(model, data, options) as store:
        blocks = np.append(model.taxon_axis.labels, len(names))[nodes_of(model, store)[0]]
        names += [("unassigned", "unassigned")] * int(blocks.max() == len(names))
        head = {
            "id": None,
            "format": "Biological Observation Matrix 1.0.0",
            "format_url": "http://biom-format.org",
            "type": "OTU table",
            "generated_by": f"dcolbm {__version__}",
            "date": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S"),
            "matrix_type": "sparse",
            "matrix_element_type": "float",
            "shape": [len(names), len(store.samples)],
            "rows": [{"id": id_, "metadata": {"taxonomy": [name]}} for id_, name in names],
            "columns": [{"id": id_, "metadata": None} for id_ in unique_ids(store.samples)],
        }
        staged = out.with_name(f".{out.name}.new")
        try:
            with staged.open("w") as file:
                file.write(json.dumps(head)[:-1] + ', "data": [')
                for k, cells in enumerate(filter(None, _cells(store.view, blocks))):
                    file.write("," * bool(k) + json.dumps(cells)[1:-1])
                file.write("]}\n")
            staged.rename(out)
        finally:
            staged.unlink(missing_ok=True)


def _cells(view: View, blocks: NDArray) -> Iterator[list[tuple[int, int, float]]]:
    first = 0
    for shard in view.shards:
        # Loaded before it is summed, so that a missing cell takes no other with it.
        sums = (shard.load() @ csr_array(np.eye(blocks.max() + 1)[blocks[shard.taxa]])).tocoo()
        yield list(
            zip(
                sums.col.tolist(),
                (first + sums.row).tolist(),
                sums.data.tolist(),
                strict=True,
            )
        )
        first += len(shard.rows)
