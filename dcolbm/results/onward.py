"""A model's blocks in the forms that other tools take."""

from typing import Any

import pandas as pd

from dcolbm.errors import InputError, examples
from dcolbm.results.model import Model


def unique_ids(samples: pd.DataFrame) -> pd.Series:
    """Other tools know no batches, so an id that two batches have becomes BATCH_ID."""
    ids = samples["sample_id"]
    return ids.mask(ids.duplicated(keep=False), samples["batch"] + "_" + ids)


def sample_metadata(model: Model) -> pd.DataFrame:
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


def annotate(model: Model, data: Any, key: str = "dcolbm") -> None:
    """Write the blocks into an AnnData, by id: KEY_block and KEY_probability in `obs` and `var`."""
    for frame, target in ((model.samples, data.obs), (model.taxa, data.var)):
        rows = frame.set_index(frame.columns[0])
        rows = rows[rows.index.isin(target.index)]
        if not len(rows) or rows.index.has_duplicates:
            raise InputError(f"the model has not one row for each of {examples(target.index)}")
        rows = rows.reindex(target.index)
        target[f"{key}_block"] = rows["block"].astype("string").astype(object).astype("category")
        target[f"{key}_probability"] = rows["probability"]
    data.uns[key] = {name: model.summary[name] for name in ("law", "bicl", "seed")} | {
        "alpha": model.alpha
    }
