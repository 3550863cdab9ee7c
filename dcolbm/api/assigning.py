"""Applying a fitted model to a table."""

from pathlib import Path
from typing import Any

import pandas as pd

from dcolbm.errors import InputError
from dcolbm.export.biom import write_biom
from dcolbm.export.files import save_assignment
from dcolbm.export.folder import check_free
from dcolbm.keywords import takes
from dcolbm.options import AssignOptions, InputOptions
from dcolbm.pipeline.assign import assign_data, fitted_or_placed, open_for, taxon_nodes
from dcolbm.results.result import Result
from dcolbm.results.stored import opened
from dcolbm.store.opening import Data


@takes(AssignOptions)
def assign(
    model: Result | str | Path,
    data: Data,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Place new samples in a model's blocks, without a refit.

    Parameters
    ----------
    model : Model | str | Path
        A model, or the folder of a result.
    data : path or object, as for `fit`
        The new samples.
    out : str | Path, optional
        A folder for `samples.tsv`, `map.tsv` and a report.
    overwrite : bool, default False
        Replace an earlier result in `out`.
    {options}

    Returns
    -------
    pandas.DataFrame
        Each sample's `block`, `probability` and `type`, and whether it `fits` any block at all.
        `unknown_share` is the share of its reads in taxa that the model has no block for. Then come
        its similarity to each type, from 0 to 1, and its place on the map.

    Examples
    --------
    >>> _ = dcolbm.simulate("table.tsv", samples=200, sample_blocks=3, seed=1)
    >>> table = pandas.read_csv("table.tsv", sep="\\t", index_col=0)
    >>> placed = dcolbm.assign(dcolbm.fit(table[:190]), table[190:])
    >>> int(placed["block"].notna().sum())
    10
    """
    model, settings = opened(model), AssignOptions.of(options)
    if out is not None:
        check_free(out, overwrite, for_model=False)
    samples = assign_data(model, data, settings)
    if out is not None:
        save_assignment(model, samples, settings, Path(out), overwrite)
    return samples


@takes(InputOptions)
def export_biom(model: Result | str | Path, data: Data, out: str | Path, **options: Any) -> None:
    """Write a table summed by a model's taxon blocks, in BIOM 1. Other taxa are `unassigned`.

    The samples carry their metadata, their block and their type.

    Parameters
    ----------
    model : Model | str | Path
        A model, or the folder of a result.
    data : path or object, as for `fit`
        The table.
    out : str | Path
        A new file.
    {options}

    Returns
    -------
    None

    Examples
    --------
    >>> _ = dcolbm.simulate("table.tsv", samples=200, seed=1)
    >>> dcolbm.export_biom(dcolbm.fit("table.tsv"), "table.tsv", "blocks.biom")
    >>> dcolbm.info("blocks.biom")["n_samples"]
    200
    """
    model = opened(model)
    if Path(out).exists():
        raise InputError(f"{out} exists already")
    with open_for(model, data, InputOptions.of(options)) as dataset:
        nodes, filtered = taxon_nodes(model, dataset)
        samples = fitted_or_placed(model, dataset, nodes, filtered)
        write_biom(model, dataset, nodes, samples, Path(out))
