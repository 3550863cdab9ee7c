"""Results as users get them: with the means to save them, and to apply them to other data."""

from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from dcolbm.analysis.compare import own_comparison
from dcolbm.analysis.dynamics import own_dynamics
from dcolbm.analysis.markers import markers
from dcolbm.api.assigning import assign
from dcolbm.api.comparing import Comparison
from dcolbm.api.dynamics import Dynamics
from dcolbm.export.files import save_collection, save_model
from dcolbm.export.other_tools import annotate
from dcolbm.keywords import takes
from dcolbm.options import AssignOptions
from dcolbm.report.notebook import collection_html, model_html
from dcolbm.results.collection import CollectionResult
from dcolbm.results.result import Result
from dcolbm.results.stored import is_collection, read_collection, read_model
from dcolbm.store.opening import Data


class Model(Result):
    """A fitted latent block model.

    Attributes
    ----------
    samples, taxa : pandas.DataFrame
        Every input id, with its `block` and `probability`, or the `reason` for none, and its
        `block_stability`. A sample also has its `type`, `type_stability`, `richness` and `shannon`.
    types : pandas.DataFrame
        Every type, with its blocks, its stability and its separation from the nearest.
    blocks : pandas.DataFrame
        Every pair of blocks, with its mean, its enrichment, and its share and fold change in reads.
    markers, shares, map, taxon_map : pandas.DataFrame
        What marks each group; each sample's reads by taxon block; and places on ten axes.
    comparison : Comparison
        What the fit's `compare` and `study` asked for.
    dynamics : Dynamics or None
        What the fit's `time` asked for.
    merges, path, associations : pandas.DataFrame
        As in the files of those names. `tables` has any others.
    alpha : numpy.ndarray
        The law's mean in each pair of blocks.
    summary : dict
        What `summary.json` holds. `record` has the same as typed attributes.
    """

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls(**{each.name: getattr(result, each.name) for each in fields(result)})

    @cached_property
    def markers(self) -> pd.DataFrame:
        """The taxa that are raised or depleted in each type and each block."""
        return markers(self).reset_index(drop=True)

    @cached_property
    def comparison(self) -> Comparison:
        """What the fit's `compare` and `study` asked for."""
        return Comparison(**own_comparison(self).tables)

    @cached_property
    def dynamics(self) -> Dynamics | None:
        """What the fit's `time` asked for."""
        found = own_dynamics(self)
        return Dynamics(**vars(found)) if found else None

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `summary.json` holds."""
        return (
            self.own_summary()
            | (self.dynamics.summary if self.dynamics else {})
            | self.record.notes
        )

    def _repr_html_(self) -> str:
        return model_html(self, self.comparison, self.dynamics)

    @takes(AssignOptions)
    def predict(self, data: Data, **options: Any) -> pd.DataFrame:
        """Place new samples in these blocks, as `dcolbm.assign` does.

        Parameters
        ----------
        data : path or object, as for `dcolbm.fit`
            The new samples.
        {options}

        Returns
        -------
        pandas.DataFrame
            Each sample's `block`, `probability` and `type`, and whether it `fits` any block at all.

        Examples
        --------
        >>> _ = dcolbm.simulate("table.tsv", samples=200, sample_blocks=3, seed=1)
        >>> model = dcolbm.fit("table.tsv")
        >>> model.predict("table.tsv")["block"].equals(model.samples["block"])
        True
        """
        return assign(self, data, **options)

    def annotate(self, data: Any, key: str = "dcolbm") -> None:
        """Write the blocks, the shares and the map into an AnnData, by id.

        Parameters
        ----------
        data : anndata.AnnData
            Its `obs` and `var` get the columns KEY_block and KEY_probability, and `obs` KEY_type.
            `obsm` and `varm` get KEY_memberships and the map, X_KEY, and `obsm` KEY_shares.
        key : str, default "dcolbm"

        Returns
        -------
        None

        Examples
        --------
        >>> import anndata
        >>> _ = dcolbm.simulate("table.tsv", samples=200, seed=1)
        >>> data = anndata.AnnData(pandas.read_csv("table.tsv", sep="\\t", index_col=0))
        >>> dcolbm.fit(data).annotate(data)
        >>> list(data.obs)
        ['dcolbm_block', 'dcolbm_probability', 'dcolbm_type']
        """
        annotate(self, data, key)

    def save(self, out: str | Path, overwrite: bool = False, report: bool = True) -> None:
        """Write the result's files: all of them, or none.

        Parameters
        ----------
        out : str | Path
            A folder.
        overwrite : bool, default False
            Replace an earlier result there.
        report : bool, default True
            Write `report.html` too.

        Returns
        -------
        None

        Examples
        --------
        >>> _ = dcolbm.simulate("table.tsv", samples=200, sample_blocks=3, seed=1)
        >>> dcolbm.fit("table.tsv").save("result", report=False)
        >>> len(dcolbm.load("result").samples)
        200
        """
        save_model(self, self.comparison, self.dynamics, Path(out), overwrite, report)


class Collection(CollectionResult[Model]):
    """Tables that were fitted together.

    Attributes
    ----------
    groups : list of lists of str
        The names of the tables in each group.
    models : list of Model
        The joint fit of each group.
    samples, taxa, blocks, types : pandas.DataFrame
        Those of the models, stacked. Their numbers mean the same only within a `group`.
    proportions, dissimilarities : pandas.DataFrame
        Each table's share in each block, and how much the tables differ.
    summary : dict
        What `summary.json` holds.
    """

    @classmethod
    def of(cls, result: CollectionResult[Result]) -> Self:
        return cls([Model.of(model) for model in result.models], result.record)

    def _repr_html_(self) -> str:
        return collection_html(self)

    def save(self, out: str | Path, overwrite: bool = False, report: bool = True) -> None:
        """Write the collection's files, and a folder for each group: all of them, or none.

        Parameters
        ----------
        out : str | Path
            A folder.
        overwrite : bool, default False
            Replace an earlier result there.
        report : bool, default True
            Write `report.html` too.

        Returns
        -------
        None

        Examples
        --------
        >>> truth = dcolbm.simulate("studies.tsv", samples=200, studies=2, seed=1)
        >>> options = {"metadata": truth / "metadata.tsv", "by": "study", "model": "iid"}
        >>> dcolbm.collection("studies.tsv", **options).save("result", report=False)
        >>> dcolbm.load("result")
        <dcolbm.Collection: iid, groups of [2] tables>
        """
        save_collection(self, Path(out), overwrite, report)


def load(path: str | Path) -> Model | Collection:
    """Open a result that this or an earlier release wrote.

    Parameters
    ----------
    path : str | Path
        The result's folder.

    Returns
    -------
    Model or Collection

    Examples
    --------
    >>> _ = dcolbm.simulate("table.tsv", samples=200, sample_blocks=3, seed=1)
    >>> _ = dcolbm.fit("table.tsv", "result", report=False)
    >>> dcolbm.load("result").summary["sample_blocks"]
    3
    """
    return (
        Collection.of(read_collection(path)) if is_collection(path) else Model.of(read_model(path))
    )
