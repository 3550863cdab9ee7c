"""A model's blocks in the forms that other tools take."""

from typing import Any

import pandas as pd

from dcolbm.arrays import lookup
from dcolbm.errors import InputError, examples
from dcolbm.io.matching import positions
from dcolbm.results.axis import Axis
from dcolbm.results.map import axis_columns
from dcolbm.results.result import Result


def unique_ids(samples: pd.DataFrame) -> pd.Series:
    """Other tools know no batches, so an id that two batches have becomes BATCH_ID."""
    ids = samples["sample_id"]
    return ids.mask(ids.duplicated(keep=False), samples["batch"] + "_" + ids)


def sample_metadata(samples: pd.DataFrame, typed: bool) -> pd.DataFrame:
    """For QIIME 2 and phyloseq. A block is a word, so that neither takes it for a number."""

    def words(level: str) -> pd.Series:
        return (f"{level}_" + samples[level].astype("string")).fillna("unassigned").astype(object)

    return pd.DataFrame(
        {
            "sample-id": unique_ids(samples),
            "block": words("block"),
            "block_probability": samples["probability"],
        }
        | ({"type": words("type")} if typed else {})
    )


def annotate(model: Result, data: Any, key: str = "dcolbm") -> None:
    """Write the blocks into an AnnData, by id: columns of `obs` and `var`, and their matrices."""
    sides = (
        (model.samples, model.sample_axis, data.obs, data.obsm),
        (model.taxa, model.taxon_axis, data.var, data.varm),
    )
    for frame, axis, target, matrices in sides:
        ids = frame.iloc[:, 0]
        found = positions(target.index, ids)
        if (found < 0).all() or (target.index.isin(ids) & (found < 0)).any():
            raise InputError(f"the model has not one row for each of {examples(target.index)}")
        rows = frame.reindex(found).set_axis(target.index)
        target[f"{key}_block"] = _categories(rows["block"])
        target[f"{key}_probability"] = rows["probability"]
        if model.typing and "type" in rows:
            target[f"{key}_type"] = _categories(rows["type"])
        nodes = lookup(axis.nodes, found)
        for name, by_node in _matrices(model, axis, key).items():
            values = by_node.reindex(nodes).set_axis(target.index)
            # Scanpy's plots take an embedding as a bare array.
            matrices[name] = values.to_numpy() if name == f"X_{key}" else values
    record = model.record
    data.uns[key] = {
        "law": model.law.name,
        "bicl": record.bicl,
        "seed": record.provenance.seed,
        "alpha": model.alpha,
    }


def _matrices(model: Result, axis: Axis, key: str) -> dict[str, pd.DataFrame]:
    """With a row for each node."""
    of_samples = axis is model.sample_axis
    name = "block" if of_samples else "taxon_block"
    matrices = {f"{key}_memberships": axis.block_columns(axis.memberships.toarray(), name)}
    if model.abundances and of_samples:
        matrices[f"{key}_shares"] = model.taxon_axis.block_columns(
            model.abundances.shares, "taxon_block"
        )
    if model.latent:
        matrices[f"X_{key}"] = axis_columns(
            model.latent.samples if of_samples else model.latent.taxa
        )
    return matrices


def _categories(numbers: pd.Series) -> pd.Series:
    return numbers.astype("string").astype(object).astype("category")
