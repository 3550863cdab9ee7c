"""Fitting a table, or a collection of tables."""

from pathlib import Path
from typing import Any

from dcolbm.api.model import Collection, Model
from dcolbm.errors import InputError
from dcolbm.export.folder import check_free
from dcolbm.keywords import takes
from dcolbm.options import CollectionOptions, FitOptions
from dcolbm.parallel.choosing import memory_limit
from dcolbm.pipeline.collection import fit_collection
from dcolbm.pipeline.fit import fit_data
from dcolbm.pipeline.settings import check_network_options, law_of
from dcolbm.pipeline.unipartite import fit_nodes
from dcolbm.pipeline.workspace import workspace
from dcolbm.store.opening import Data


@takes(FitOptions)
def fit(
    data: Data,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    earlier: Model | None = None,
    cold: bool = False,
    notes: dict[str, Any] | None = None,
    **options: Any,
) -> Model:
    """Find groups of taxa and groups of samples, together, in a table.

    Parameters
    ----------
    data : path, URL, Store, DataFrame, biom.Table, AnnData or array; or a list of them
        The table. An array is taxa by samples, unless `orientation` says otherwise. Several
        tables, such as one profile for each sample, are joined as `ingest` joins them.
    out : str | Path, optional
        A folder for the result's files and its report.
    overwrite : bool, default False
        Replace an earlier result in `out`.
    earlier : Model, optional
        A model to start from, and to take the block numbers from.
    cold : bool, default False
        Take only the numbers from `earlier`: calibrate and search afresh.
    notes : dict, optional
        More entries for the summary.
    {options}

    Returns
    -------
    Model

    Examples
    --------
    >>> _ = dcolbm.simulate("table.tsv", samples=200, sample_blocks=3, seed=1)
    >>> model = dcolbm.fit("table.tsv", seed=0)
    >>> model.samples["block"].nunique()
    3
    """
    settings = FitOptions.of(options)
    if earlier and (settings.unipartite or earlier.record.network):
        raise InputError("a network is always fitted afresh, and starts no other fit")
    _refuse_early(settings, out, overwrite)
    with workspace(out, settings.scratch) as work:
        if settings.unipartite:
            result = fit_nodes(data, settings, work)
        else:
            result = fit_data(data, settings, work, earlier, cold)
        model = Model.of(result.recording(notes=dict(notes or {})))
        if out is not None:
            model.save(out, overwrite, settings.report)
    return model


@takes(CollectionOptions)
def collection(
    *data: Data, out: str | Path | None = None, overwrite: bool = False, **options: Any
) -> Collection:
    """Fit several tables with shared blocks. They need have no taxon in common.

    Parameters
    ----------
    *data : paths or objects, as for `fit`
        The tables; or one store, whose batches are the tables; or one table to split with `by`.
    out : str | Path, optional
        A folder for the result's files and its report.
    overwrite : bool, default False
        Replace an earlier result in `out`.
    {options}

    Returns
    -------
    Collection

    Examples
    --------
    >>> truth = dcolbm.simulate("studies.tsv", samples=200, studies=2, seed=1)
    >>> metadata = truth / "metadata.tsv"
    >>> dcolbm.collection("studies.tsv", metadata=metadata, by="study", model="iid").groups
    [['study1', 'study2']]
    """
    settings = CollectionOptions.of(options)
    _refuse_early(settings, out, overwrite)
    with workspace(out, settings.scratch) as work:
        result = Collection.of(fit_collection(data, settings, work))
        if out is not None:
            result.save(out, overwrite, settings.report)
    return result


def _refuse_early(
    options: FitOptions | CollectionOptions, out: str | Path | None, overwrite: bool
) -> None:
    """Bad options and a taken folder are found before a long read."""
    check_network_options(options)
    law_of(options)
    if isinstance(options, FitOptions):
        options.dynamics()
    memory_limit(options)
    if out is not None:
        check_free(out, overwrite)
