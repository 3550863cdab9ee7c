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
    names = {number: f"block_{number}" for number in model.sample_axis.numbers.tolist()}
    blocks = samples["block"].astype(object).map(names).fillna("unassigned")
    return pd.DataFrame(
        {
            "sample-id": unique_ids(samples),
            "block": blocks,
            "block_probability": samples["probability"],
        }
    )


def annotate(model: Result, data: Any, key: str = "dcolbm") -> None:
    """Write the blocks into an AnnData, by id: KEY_block and KEY_probability in `obs` and `var`."""
    for frame, target in ((model.samples, data.obs), (model.taxa, data.var)):
        ids = frame.iloc[:, 0]
        found = positions(target.index, ids)
        if (found < 0).all() or (target.index.isin(ids) & (found < 0)).any():
            raise InputError(f"the model has not one row for each of {examples(target.index)}")
        rows = frame.reindex(found).set_axis(target.index)
        target[f"{key}_block"] = rows["block"].astype("string").astype(object).astype("category")
        target[f"{key}_probability"] = rows["probability"]
    record = model.record
    data.uns[key] = {
        "law": model.law.name,
        "bicl": record.bicl,
        "seed": record.provenance.seed,
        "alpha": model.alpha,
    }
