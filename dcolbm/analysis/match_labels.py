"""Which of an earlier model's blocks and types is each of these, and what has changed?"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from dcolbm import tuning
from dcolbm.arrays import lookup
from dcolbm.io.matching import match_samples, match_taxa
from dcolbm.results.axis import Axis
from dcolbm.results.record import Changes, HighestNumbers
from dcolbm.results.result import Result
from dcolbm.results.types import Types


@dataclass(frozen=True)
class _Matched:
    axis: Axis  # with the earlier numbers
    highest: int
    born: list[int]
    gone: list[int]
    n_new: int
    moved: pd.DataFrame


def match_labels(model: Result, earlier: Result) -> Result:
    """`model` with the numbers and names in `earlier`, and a record of the changes."""
    used = earlier.record.highest_numbers or HighestNumbers(taxon=0, sample=0)
    taxon_rows = match_taxa(model.taxa["taxon_id"], earlier.taxa["taxon_id"])
    sample_rows = match_samples(model.sample_axis.ids, earlier.sample_axis.ids)
    taxa = _matched(model.taxon_axis, earlier.taxon_axis, taxon_rows, used["taxon"])
    samples = _matched(model.sample_axis, earlier.sample_axis, sample_rows, used["sample"])

    tables = model.tables | {"moved_taxa": taxa.moved, "moved_samples": samples.moved}
    if "coefficients" in tables:
        table = tables["coefficients"] = tables["coefficients"].copy()
        for name, matched in (("taxa", taxa), ("samples", samples)):
            own, columns = table["axis"] == name, ["block", "reference_block"]
            table.loc[own, columns] = matched.axis.numbers[table.loc[own, columns].to_numpy() - 1]
    now, then = model.record.provenance.batches, earlier.record.provenance.batches
    changes = Changes(
        batches_added=[name for name in now if name not in then],
        batches_withdrawn=[name for name in then if name not in now],
        taxon_blocks_born=taxa.born,
        taxon_blocks_gone=taxa.gone,
        taxa_new=taxa.n_new,
        taxa_moved=len(taxa.moved),
        sample_blocks_born=samples.born,
        sample_blocks_gone=samples.gone,
        samples_new=samples.n_new,
        samples_moved=len(samples.moved),
    )
    highest = HighestNumbers(taxon=taxa.highest, sample=samples.highest)
    if model.typing:
        numbers, before = _type_numbers(
            model, model.typing, earlier, sample_rows, used.get("type", 0)
        )
        model = replace(model, typing=replace(model.typing, numbers=numbers))
        highest["type"] = max(used.get("type", 0), int(np.append(numbers, before).max()))
        changes["types_born"] = np.setdiff1d(numbers, before).tolist()
        changes["types_gone"] = np.setdiff1d(before, numbers).tolist()
    if model.latent and earlier.latent:
        model = replace(model, latent=model.latent.flipped(_signs(model, earlier, sample_rows)))
    record = replace(model.record, highest_numbers=highest, changes=changes)
    model = replace(
        model, taxon_axis=taxa.axis, sample_axis=samples.axis, record=record, tables=tables
    )
    names = {
        level: {number: name for number, name in own.items() if int(number) in model.numbers[level]}
        for level, own in earlier.names.items()
    }
    return replace(model, names=names)


def _signs(model: Result, earlier: Result, rows: NDArray) -> NDArray:
    """That make each axis of the map point as the earlier one did."""
    nodes, before = model.sample_axis.nodes, lookup(earlier.sample_axis.nodes, rows)
    both = (nodes >= 0) & (before >= 0)
    products = model.positions.samples[nodes[both]] * earlier.positions.samples[before[both]]
    return np.where(products.sum(axis=0) < 0, -1, 1).astype(np.float32)


def _type_numbers(
    model: Result, types: Types, earlier: Result, rows: NDArray, used: int
) -> tuple[NDArray, NDArray]:
    """Those of the present types, and those of the earlier ones."""
    if earlier.typing is None:
        return types.numbers, types.numbers[:0]
    axis, before = model.sample_axis, earlier.typing.numbers
    old_numbers = lookup(earlier.samples["type"].to_numpy(int, na_value=-1), rows)
    both = axis.fitted & (old_numbers >= 0)
    labels = types.of_block[axis.labels[axis.nodes[both]]]
    used = max(used, int(before.max()))
    return _numbers(len(types.numbers), labels, old_numbers[both], used), before


def _matched(axis: Axis, before: Axis, rows: NDArray, used: int) -> _Matched:
    """`rows` has the position among the earlier ids of each of the present ones, or -1."""
    earlier_nodes, used = lookup(before.nodes, rows), max(used, int(before.numbers.max()))
    both = axis.fitted & (earlier_nodes >= 0)
    labels, old_numbers = (
        axis.labels[axis.nodes[both]],
        before.numbers[before.labels][earlier_nodes[both]],
    )
    numbers = _numbers(len(axis.numbers), labels, old_numbers, used)
    pairs = axis.ids[both].assign(block_before=old_numbers, block=numbers[labels])
    return _Matched(
        replace(axis, numbers=numbers),
        highest=max(used, int(numbers.max())),
        born=np.setdiff1d(numbers, before.numbers).tolist(),
        gone=np.setdiff1d(before.numbers, numbers).tolist(),
        n_new=int(axis.fitted.sum() - both.sum()),
        moved=pairs[pairs["block"] != pairs["block_before"]].reset_index(drop=True),
    )


def _numbers(n_blocks: int, labels: NDArray, old_numbers: NDArray, used: int) -> NDArray:
    """A block takes the number of the one it shares most with, if that is enough of either."""
    numbers = np.zeros(n_blocks, int)
    blocks, rows = np.unique(labels, return_inverse=True)
    olds, columns = np.unique(old_numbers, return_inverse=True)
    shared = np.zeros((len(blocks), len(olds)), int)
    np.add.at(shared, (rows, columns), 1)
    for new, old in zip(*linear_sum_assignment(shared, maximize=True), strict=True):
        if shared[new, old] >= tuning.SAME_BLOCK_SHARE * min(
            shared[new].sum(), shared[:, old].sum()
        ):
            numbers[blocks[new]] = olds[old]
    born = numbers == 0
    numbers[born] = used + 1 + np.arange(born.sum())
    return numbers
