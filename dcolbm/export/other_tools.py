"""A model's blocks in the forms that other tools take."""

from typing import Any

import pandas as pd

from dcolbm.errors import InputError, examples
from dcolbm.io.matching import positions
from dcolbm.results.result import Result


def unique_ids(samples: pd.DataFrame) -> pd.Series:
    """Other tools know no batches, so an id that two batches have becomes BATCH_ID."""
    ids = samples["sample_id"]
    return ids.mask(ids.duplicated(keep=False), samples["batch"] + "_" + ids)


def sample_metadata(model: Result) -> pd.DataFrame:
    """For QIIME 2 and phyloseq. A block is a word, so that neither takes it for a number."""
    samples = model.samples

    def words(level: str) -> pd.Series:
        return (f"{level}_" + samples[level].astype("string")).fillna("unassigned").astype(object)

    return pd.DataFrame(
        {
            "sample-id": unique_ids(samples),
            "block": words("block"),
            "block_probability": samples["probability"],
        }
        | ({"type": words("type")} if model.typing else {})
    )


def annotate(model: Result, data: Any, key: str = "dcolbm") -> None:
    """Write the blocks into an AnnData, by id: KEY_block and KEY_probability, and KEY_type."""
    for frame, target in ((model.samples, data.obs), (model.taxa, data.var)):
        ids = frame.iloc[:, 0]
        found = positions(target.index, ids)
        if (found < 0).all() or (target.index.isin(ids) & (found < 0)).any():
            raise InputError(f"the model has not one row for each of {examples(target.index)}")
        rows = frame.reindex(found).set_axis(target.index)
        target[f"{key}_block"] = _categories(rows["block"])
        target[f"{key}_probability"] = rows["probability"]
        if model.typing and "type" in rows:
            target[f"{key}_type"] = _categories(rows["type"])
    record = model.record
    data.uns[key] = {
        "law": model.law.name,
        "bicl": record.bicl,
        "seed": record.provenance.seed,
        "alpha": model.alpha,
    }


def _categories(numbers: pd.Series) -> pd.Series:
    return numbers.astype("string").astype(object).astype("category")
