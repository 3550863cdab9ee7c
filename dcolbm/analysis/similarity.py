"""How like each type is a new sample?"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm.arrays import with_values
from dcolbm.data.table import CountTable
from dcolbm.results.result import Result


def type_similarities(model: Result, table: CountTable, reads: NDArray) -> pd.DataFrame:
    """For each type, Bhattacharyya's Σ √(p q), with the mean shares of a type's nearest block.

    The `table` is over the model's taxa. Its samples have these `reads`, unknown taxa included.
    """
    centres = np.sqrt(model.heatmap.shares / model.sample_axis.sizes.astype(np.float32))
    parts = []
    for shard in table.shards:
        cells = shard.load()
        parts.append(with_values(cells, np.sqrt(cells.data)) @ centres[shard.taxa])
    to_blocks = np.minimum(np.concatenate(parts) / np.sqrt(reads)[:, None], 1)
    of_block, numbers = model.levels["type"]
    return pd.DataFrame(
        {
            f"similarity_type_{numbers[k]}": to_blocks[:, of_block == k].max(axis=1)
            for k in np.argsort(numbers)
        }
    )
