"""A model that follows an earlier one: its blocks keep their numbers, and it says what changed."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from dcolbm.results.axis import Axis
from dcolbm.results.model import Model


def succeeding(model: Model, earlier: Model) -> Model:
    axes, tables = [], dict(model.tables)
    highest: dict[str, int] = {}
    changes: dict[str, Any] = {}
    for name, plural, axis, before in (
        ("taxon", "taxa", model.taxon_axis, earlier.taxon_axis),
        ("sample", "samples", model.sample_axis, earlier.sample_axis),
    ):
        used = earlier.summary.get("highest_numbers", {}).get(name, int(before.numbers.max()))
        numbers = _numbers(axis, _paired(axis, before), used)
        highest[name] = max(used, int(numbers.max()))
        axes.append(replace(axis, numbers=numbers))
        pairs = _paired(axes[-1], before)
        tables[f"moved_{plural}"] = pairs[pairs["block"] != pairs["block_before"]].reset_index(
            drop=True
        )
        changes |= {
            f"{name}_blocks_born": np.setdiff1d(numbers, before.numbers).tolist(),
            f"{name}_blocks_gone": np.setdiff1d(before.numbers, numbers).tolist(),
            f"{plural}_new": int((axis.nodes >= 0).sum()) - len(pairs),
            f"{plural}_moved": len(tables[f"moved_{plural}"]),
        }
        if "coefficients" in tables:
            table = tables["coefficients"] = tables["coefficients"].copy()
            own, columns = table["axis"] == plural, ["block", "reference_block"]
            table.loc[own, columns] = numbers[table.loc[own, columns].to_numpy() - 1]
    now, then = ([each["batch"] for each in one.summary["inputs"]] for one in (model, earlier))
    batches = {
        "batches_added": [name for name in now if name not in then],
        "batches_withdrawn": [name for name in then if name not in now],
    }
    summary = model.summary | {"highest_numbers": highest, "changes": batches | changes}
    return replace(model, taxon_axis=axes[0], sample_axis=axes[1], summary=summary, tables=tables)


def _paired(axis: Axis, before: Axis) -> pd.DataFrame:
    """The ids that both have fitted, with their `block` and `block_before`."""
    earlier = before.matching(axis.ids)
    both = (axis.nodes >= 0) & (earlier >= 0)
    return axis.ids[both].assign(
        block_before=before.numbers[before.labels[earlier[both]]],
        block=axis.numbers[axis.labels[axis.nodes[both]]],
    )


def _numbers(axis: Axis, pairs: pd.DataFrame, used: int) -> NDArray:
    """A block takes the number of the one it shares most with, if that is half of either."""
    numbers = np.zeros(len(axis.numbers), int)
    if len(pairs):
        shared = pairs.groupby(["block", "block_before"]).size().unstack(fill_value=0)
        counts = shared.to_numpy()
        for new, old in zip(*linear_sum_assignment(counts, maximize=True), strict=True):
            if 2 * counts[new, old] >= min(counts[new].sum(), counts[:, old].sum()):
                numbers[axis.numbers == shared.index[new]] = shared.columns[old]
    born = numbers == 0
    numbers[born] = used + 1 + np.arange(born.sum())
    return numbers
