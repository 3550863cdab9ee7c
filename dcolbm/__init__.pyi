# Written by `make stub`, from options.py and the docstrings. Don't edit it.

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pandas import DataFrame, Series

from dcolbm import figures as figures
from dcolbm.api.comparing import Comparison as Comparison
from dcolbm.api.dynamics import Dynamics as Dynamics
from dcolbm.api.dynamics import fit_cognitive_map as fit_cognitive_map
from dcolbm.api.model import Collection as Collection
from dcolbm.api.model import Model as Model
from dcolbm.api.model import load as load
from dcolbm.api.networks import Network as Network
from dcolbm.api.reporting import write_report as write_report
from dcolbm.api.tables import open_store as open_store
from dcolbm.errors import InputError as InputError
from dcolbm.estimator import LatentBlockModel as LatentBlockModel
from dcolbm.model.cognitive_map import CognitiveMap as CognitiveMap
from dcolbm.results.result import Result
from dcolbm.service.step import update as update
from dcolbm.service.tidying import tidy as tidy
from dcolbm.store.store import Store as Store
from dcolbm.store.upkeep import verify as verify
from dcolbm.store.upkeep import withdraw as withdraw
from dcolbm.version import __version__ as __version__

def fit(
    data: Any,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    earlier: Model | None = None,
    cold: bool = False,
    notes: dict[str, Any] | None = None,
    orientation: Literal["taxa-by-samples", "samples-by-taxa", None] = None,
    format: Literal[
        "biom1",
        "biom2",
        "anndata",
        "parquet",
        "barplot",
        "bracken",
        "coverm",
        "emu",
        "frogs",
        "humann",
        "kaiju",
        "kraken",
        "metaphlan",
        "microbiomeanalyst",
        "mothur",
        "picrust2",
        "psmelt",
        "sylph",
        "taxpasta",
        "usearch",
        "lefse",
        "edges",
        "long",
        "plain",
        None,
    ] = None,
    sheet: str | None = None,
    ignore_columns: str | Sequence[str] = (),
    value_column: str | Sequence[str] = (),
    ranks: str | Sequence[str] = (),
    taxonomy: str | Path | Series | DataFrame | dict[str, str] | None = None,
    tree: str | Path | Any = None,
    metadata: str | Path | Series | DataFrame | None = None,
    repeated_ids: Literal["error", "keep", "sum", "replace"] = "error",
    check_taxa: bool = True,
    seed: int = 0,
    keep_samples: str | Sequence[str] = (),
    drop_samples: str | Sequence[str] = (),
    exclude_taxa: str | Sequence[str] = (),
    min_depth: int = 0,
    rank: Literal["kingdom", "phylum", "class", "order", "family", "genus", "species", None] = None,
    min_prevalence: float = 0,
    hold_out: float = 0,
    hold_out_in: str | None = None,
    law: Literal["hellinger", "bernoulli", "poisson", "negative-binomial"] = "hellinger",
    margins: bool = True,
    dispersion: float | None = None,
    taxon_blocks: int | None = None,
    sample_blocks: int | None = None,
    max_blocks: int = 64,
    criterion: Literal["bicl", "icl"] = "bicl",
    restarts: int | None = None,
    resamples: int = 10,
    subject: str | None = None,
    unipartite: bool = False,
    directed: bool | None = None,
    init: Literal["auto", "tree", "spectral"] = "auto",
    method: Literal["auto", "exact", "stochastic"] = "auto",
    phylo_prior: bool = False,
    sample_covariates: str | Sequence[str] = (),
    taxon_covariates: str | Sequence[str] = (),
    taxon_metadata: str | Path | None = None,
    taxon_distances: str | Path | None = None,
    sample_distances: str | Path | None = None,
    coordinates: int = 3,
    workers: int | None = None,
    memory_limit: str | None = None,
    worker_wait: float | None = None,
    report: bool = True,
    scheduler: str | Any = None,
    scratch: str | Path | None = None,
    study: str | None = None,
    reference: str | Sequence[str] = (),
    categories: str | Sequence[str] = (),
    numbers: str | Sequence[str] = (),
    time: str | None = None,
    inputs: str | Sequence[str] = (),
    compare: str | Sequence[str] = (),
    adjust_for: str | None = None,
) -> Model:
    r"""Find groups of taxa and groups of samples, together, in a table.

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
    orientation : {'taxa-by-samples', 'samples-by-taxa'}, optional
        Rows by columns. By default the ids and headings show it.
    format : str, optional
        The table's format, which its content shows by default: biom1, biom2, anndata, parquet,
        barplot, bracken, coverm, emu, frogs, humann, kaiju, kraken, metaphlan,
        microbiomeanalyst, mothur, picrust2, psmelt, sylph, taxpasta, usearch, lefse, edges,
        long, plain. As NAME.
    sheet : str, optional
        The workbook's sheet, or the R file's object, to read. As NAME.
    ignore_columns : str | Sequence[str], optional
        Columns or rows of the table that hold no counts. As NAME,....
    value_column : str | Sequence[str], optional
        The values to read, of several kinds; or a doubtful column that holds counts. As NAME.
    ranks : str | Sequence[str], optional
        The rank at each position of a lineage. As RANK,....
    taxonomy : str | Path | Series | DataFrame | dict[str, str], optional
        Lineages of the taxa: QIIME 2, DADA2, mothur, SINTAX or RDP.
    tree : str | Path | Any, optional
        A phylogeny of the taxa, in Newick or NEXUS. Or an ete3 tree.
    metadata : str | Path | Series | DataFrame, optional
        A table that describes the samples.
    repeated_ids : {'error', 'keep', 'sum', 'replace'}, default 'error'
        What to do with a sample id that another batch has.
    check_taxa : bool, default True
        Hold back a table whose taxa are not the store's.
    seed : int, default 0
        The result depends on this, the input and the options alone.
    keep_samples : str | Sequence[str], optional
        Fit only the samples with one of these values. As COLUMN=A,B.
    drop_samples : str | Sequence[str], optional
        Leave out the samples with one of these values. As COLUMN=A,B.
    exclude_taxa : str | Sequence[str], optional
        Leave out these lineages, such as chloroplast,mitochondria. As NAMES.
    min_depth : int, default 0
        Leave out the samples with fewer reads.
    rank : {'kingdom', 'phylum', 'class', 'order', 'family', 'genus', 'species'}, optional
        Sum the taxa at this rank.
    min_prevalence : float, default 0
        Leave out the taxa seen in fewer samples. Below 1, it is a share of them.
    hold_out : float, default 0
        Hide this share of the cells, and score the fit on them.
    hold_out_in : str, optional
        Hide cells of these samples alone. As COLUMN=A,B.
    law : {'hellinger', 'bernoulli', 'poisson', 'negative-binomial'}, default 'hellinger'
        The law of a cell. For a network the default is bernoulli or poisson, by its weights.
    margins : bool, default True
        Give a law of counts an effect of each taxon and sample.
    dispersion : float, optional
        The hellinger law's φ, in place of its estimate.
    taxon_blocks : int, optional
        Fix the number of taxon blocks.
    sample_blocks : int, optional
        Fix the number of sample blocks.
    max_blocks : int, default 64
        Search up to this many blocks on each axis.
    criterion : {'bicl', 'icl'}, default 'bicl'
        What chooses the numbers of blocks.
    restarts : int, optional
        Independent searches. By default 2 to 9: until they agree.
    resamples : int, default 10
        Refits that measure stability. 0 skips them.
    subject : str, optional
        A metadata column: the samples of one subject count as one. As COLUMN.
    unipartite : bool, default False
        The input is a network: a square table or a list of edges, with one set of blocks.
    directed : bool, optional
        Whether its edges have a direction, from row to column. By default they show it.
    init : {'auto', 'tree', 'spectral'}, default 'auto'
        The start. With a tree or lineages, auto tries both.
    method : {'auto', 'exact', 'stochastic'}, default 'auto'
        The updates. auto goes by the table's size.
    phylo_prior : bool, default False
        Let relatives inform a taxon's block. For rare taxa.
    sample_covariates : str | Sequence[str], optional
        Metadata columns that inform a sample's block. As COLUMNS.
    taxon_covariates : str | Sequence[str], optional
        Ranks, columns of `taxon_metadata`, or `tree` for its coordinates. As COLUMNS.
    taxon_metadata : str | Path, optional
        A table that describes the taxa.
    taxon_distances : str | Path, optional
        Distances between the taxa, whose coordinates become covariates.
    sample_distances : str | Path, optional
        The same for the samples.
    coordinates : int, default 3
        How many axes of a tree or distances.
    workers : int, optional
        Start a local Dask cluster of this many workers. 0: one thread, no cluster.
    memory_limit : str, optional
        For each worker, such as 2GB. As SIZE.
    worker_wait : float, optional
        Stop after so long without a worker. By default 120, and 3600 for the first. As SECONDS.
    report : bool, default True
        Write report.html.
    scheduler : str | Any, optional
        Run on this Dask scheduler. Or a `distributed.Client`. As ADDRESS.
    scratch : str | Path, optional
        For temporary stores, which workers must see. By default, beside the result.
    study : str, optional
        A metadata column, or `batch`: compare within studies, and say which types recur. As
        COLUMN.
    reference : str | Sequence[str], optional
        Compare the other categories with this one, not with the rest. As VALUE.
    categories : str | Sequence[str], optional
        Compared columns whose numbers are codes. As COLUMNS.
    numbers : str | Sequence[str], optional
        Compared columns that are measurements. As COLUMNS.
    time : str, optional
        A metadata column of numbers, dates or labels such as D14: follow each subject over it.
        As COLUMN.
    inputs : str | Sequence[str], optional
        Columns of known drivers, such as an antibiotic or a diet. As COLUMNS.
    compare : str | Sequence[str], optional
        Metadata columns to compare the types, blocks and shares by. As COLUMNS.
    adjust_for : str, optional
        A metadata column of studies, or `batch`: each gets its own taxon levels. As COLUMN.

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

def collection(
    *data: Any,
    out: str | Path | None = None,
    overwrite: bool = False,
    orientation: Literal["taxa-by-samples", "samples-by-taxa", None] = None,
    format: Literal[
        "biom1",
        "biom2",
        "anndata",
        "parquet",
        "barplot",
        "bracken",
        "coverm",
        "emu",
        "frogs",
        "humann",
        "kaiju",
        "kraken",
        "metaphlan",
        "microbiomeanalyst",
        "mothur",
        "picrust2",
        "psmelt",
        "sylph",
        "taxpasta",
        "usearch",
        "lefse",
        "edges",
        "long",
        "plain",
        None,
    ] = None,
    sheet: str | None = None,
    ignore_columns: str | Sequence[str] = (),
    value_column: str | Sequence[str] = (),
    ranks: str | Sequence[str] = (),
    taxonomy: str | Path | Series | DataFrame | dict[str, str] | None = None,
    tree: str | Path | Any = None,
    metadata: str | Path | Series | DataFrame | None = None,
    seed: int = 0,
    keep_samples: str | Sequence[str] = (),
    drop_samples: str | Sequence[str] = (),
    exclude_taxa: str | Sequence[str] = (),
    min_depth: int = 0,
    rank: Literal["kingdom", "phylum", "class", "order", "family", "genus", "species", None] = None,
    min_prevalence: float = 0,
    hold_out: float = 0,
    hold_out_in: str | None = None,
    law: Literal["hellinger", "bernoulli", "poisson", "negative-binomial"] = "hellinger",
    margins: bool = True,
    dispersion: float | None = None,
    taxon_blocks: int | None = None,
    sample_blocks: int | None = None,
    max_blocks: int = 64,
    criterion: Literal["bicl", "icl"] = "bicl",
    restarts: int | None = None,
    resamples: int = 10,
    subject: str | None = None,
    unipartite: bool = False,
    directed: bool | None = None,
    workers: int | None = None,
    memory_limit: str | None = None,
    worker_wait: float | None = None,
    report: bool = True,
    scheduler: str | Any = None,
    scratch: str | Path | None = None,
    model: Literal["iid", "pi", "rho", "pirho", "auto"] = "auto",
    density: bool | None = None,
    partition: bool = False,
    by: str | None = None,
) -> Collection:
    r"""Fit several tables with shared blocks. They need have no taxon in common.

    Parameters
    ----------
    *data : paths or objects, as for `fit`
        The tables; or one store, whose batches are the tables; or one table to split with `by`.
    out : str | Path, optional
        A folder for the result's files and its report.
    overwrite : bool, default False
        Replace an earlier result in `out`.
    orientation : {'taxa-by-samples', 'samples-by-taxa'}, optional
        Rows by columns. By default the ids and headings show it.
    format : str, optional
        The table's format, which its content shows by default: biom1, biom2, anndata, parquet,
        barplot, bracken, coverm, emu, frogs, humann, kaiju, kraken, metaphlan,
        microbiomeanalyst, mothur, picrust2, psmelt, sylph, taxpasta, usearch, lefse, edges,
        long, plain. As NAME.
    sheet : str, optional
        The workbook's sheet, or the R file's object, to read. As NAME.
    ignore_columns : str | Sequence[str], optional
        Columns or rows of the table that hold no counts. As NAME,....
    value_column : str | Sequence[str], optional
        The values to read, of several kinds; or a doubtful column that holds counts. As NAME.
    ranks : str | Sequence[str], optional
        The rank at each position of a lineage. As RANK,....
    taxonomy : str | Path | Series | DataFrame | dict[str, str], optional
        Lineages of the taxa: QIIME 2, DADA2, mothur, SINTAX or RDP.
    tree : str | Path | Any, optional
        A phylogeny of the taxa, in Newick or NEXUS. Or an ete3 tree.
    metadata : str | Path | Series | DataFrame, optional
        A table that describes the samples.
    seed : int, default 0
        The result depends on this, the input and the options alone.
    keep_samples : str | Sequence[str], optional
        Fit only the samples with one of these values. As COLUMN=A,B.
    drop_samples : str | Sequence[str], optional
        Leave out the samples with one of these values. As COLUMN=A,B.
    exclude_taxa : str | Sequence[str], optional
        Leave out these lineages, such as chloroplast,mitochondria. As NAMES.
    min_depth : int, default 0
        Leave out the samples with fewer reads.
    rank : {'kingdom', 'phylum', 'class', 'order', 'family', 'genus', 'species'}, optional
        Sum the taxa at this rank.
    min_prevalence : float, default 0
        Leave out the taxa seen in fewer samples. Below 1, it is a share of them.
    hold_out : float, default 0
        Hide this share of the cells, and score the fit on them.
    hold_out_in : str, optional
        Hide cells of these samples alone. As COLUMN=A,B.
    law : {'hellinger', 'bernoulli', 'poisson', 'negative-binomial'}, default 'hellinger'
        The law of a cell. For a network the default is bernoulli or poisson, by its weights.
    margins : bool, default True
        Give a law of counts an effect of each taxon and sample.
    dispersion : float, optional
        The hellinger law's φ, in place of its estimate.
    taxon_blocks : int, optional
        Fix the number of taxon blocks.
    sample_blocks : int, optional
        Fix the number of sample blocks.
    max_blocks : int, default 64
        Search up to this many blocks on each axis.
    criterion : {'bicl', 'icl'}, default 'bicl'
        What chooses the numbers of blocks.
    restarts : int, optional
        Independent searches. By default 2 to 9: until they agree.
    resamples : int, default 10
        Refits that measure stability. 0 skips them.
    subject : str, optional
        A metadata column: the samples of one subject count as one. As COLUMN.
    unipartite : bool, default False
        The input is a network: a square table or a list of edges, with one set of blocks.
    directed : bool, optional
        Whether its edges have a direction, from row to column. By default they show it.
    workers : int, optional
        Start a local Dask cluster of this many workers. 0: one thread, no cluster.
    memory_limit : str, optional
        For each worker, such as 2GB. As SIZE.
    worker_wait : float, optional
        Stop after so long without a worker. By default 120, and 3600 for the first. As SECONDS.
    report : bool, default True
        Write report.html.
    scheduler : str | Any, optional
        Run on this Dask scheduler. Or a `distributed.Client`. As ADDRESS.
    scratch : str | Path, optional
        For temporary stores, which workers must see. By default, beside the result.
    model : {'iid', 'pi', 'rho', 'pirho', 'auto'}, default 'auto'
        Which block proportions are each table's own: none, the taxa's, the samples', or both.
    density : bool, optional
        Give each table a density factor. auto tries both.
    partition : bool, default False
        Find the groups of tables that share a structure.
    by : str, optional
        Split the input by this metadata column. As COLUMN.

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

def assign(
    model: Result | str | Path,
    data: Any,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    orientation: Literal["taxa-by-samples", "samples-by-taxa", None] = None,
    format: Literal[
        "biom1",
        "biom2",
        "anndata",
        "parquet",
        "barplot",
        "bracken",
        "coverm",
        "emu",
        "frogs",
        "humann",
        "kaiju",
        "kraken",
        "metaphlan",
        "microbiomeanalyst",
        "mothur",
        "picrust2",
        "psmelt",
        "sylph",
        "taxpasta",
        "usearch",
        "lefse",
        "edges",
        "long",
        "plain",
        None,
    ] = None,
    sheet: str | None = None,
    ignore_columns: str | Sequence[str] = (),
    value_column: str | Sequence[str] = (),
    ranks: str | Sequence[str] = (),
    taxonomy: str | Path | Series | DataFrame | dict[str, str] | None = None,
    tree: str | Path | Any = None,
    metadata: str | Path | Series | DataFrame | None = None,
    sample_distances: str | Path | None = None,
    report: bool = True,
) -> DataFrame:
    r"""Place new samples in a model's blocks, without a refit.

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
    orientation : {'taxa-by-samples', 'samples-by-taxa'}, optional
        Rows by columns. By default the ids and headings show it.
    format : str, optional
        The table's format, which its content shows by default: biom1, biom2, anndata, parquet,
        barplot, bracken, coverm, emu, frogs, humann, kaiju, kraken, metaphlan,
        microbiomeanalyst, mothur, picrust2, psmelt, sylph, taxpasta, usearch, lefse, edges,
        long, plain. As NAME.
    sheet : str, optional
        The workbook's sheet, or the R file's object, to read. As NAME.
    ignore_columns : str | Sequence[str], optional
        Columns or rows of the table that hold no counts. As NAME,....
    value_column : str | Sequence[str], optional
        The values to read, of several kinds; or a doubtful column that holds counts. As NAME.
    ranks : str | Sequence[str], optional
        The rank at each position of a lineage. As RANK,....
    taxonomy : str | Path | Series | DataFrame | dict[str, str], optional
        Lineages of the taxa: QIIME 2, DADA2, mothur, SINTAX or RDP.
    tree : str | Path | Any, optional
        A phylogeny of the taxa, in Newick or NEXUS. Or an ete3 tree.
    metadata : str | Path | Series | DataFrame, optional
        A table that describes the samples.
    sample_distances : str | Path, optional
        If the fit had these: distances between its samples and the new ones.
    report : bool, default True
        Write report.html.

    Returns
    -------
    pandas.DataFrame
        Each sample's `block`, `probability` and `type`, and whether it `fits` any block at all.
        `unknown_share` is the share of its reads in taxa that the model has no block for. Then come
        its similarity to each type, from 0 to 1, and its place on the map.

    Examples
    --------
    >>> _ = dcolbm.simulate("table.tsv", samples=200, sample_blocks=3, seed=1)
    >>> table = pandas.read_csv("table.tsv", sep="\t", index_col=0)
    >>> placed = dcolbm.assign(dcolbm.fit(table[:190]), table[190:])
    >>> int(placed["block"].notna().sum())
    10
    """

def export_biom(
    model: Result | str | Path,
    data: Any,
    out: str | Path,
    *,
    orientation: Literal["taxa-by-samples", "samples-by-taxa", None] = None,
    format: Literal[
        "biom1",
        "biom2",
        "anndata",
        "parquet",
        "barplot",
        "bracken",
        "coverm",
        "emu",
        "frogs",
        "humann",
        "kaiju",
        "kraken",
        "metaphlan",
        "microbiomeanalyst",
        "mothur",
        "picrust2",
        "psmelt",
        "sylph",
        "taxpasta",
        "usearch",
        "lefse",
        "edges",
        "long",
        "plain",
        None,
    ] = None,
    sheet: str | None = None,
    ignore_columns: str | Sequence[str] = (),
    value_column: str | Sequence[str] = (),
    ranks: str | Sequence[str] = (),
    taxonomy: str | Path | Series | DataFrame | dict[str, str] | None = None,
    tree: str | Path | Any = None,
    metadata: str | Path | Series | DataFrame | None = None,
) -> None:
    r"""Write a table summed by a model's taxon blocks, in BIOM 1. Other taxa are `unassigned`.

    The samples carry their metadata, their block and their type.

    Parameters
    ----------
    model : Model | str | Path
        A model, or the folder of a result.
    data : path or object, as for `fit`
        The table.
    out : str | Path
        A new file.
    orientation : {'taxa-by-samples', 'samples-by-taxa'}, optional
        Rows by columns. By default the ids and headings show it.
    format : str, optional
        The table's format, which its content shows by default: biom1, biom2, anndata, parquet,
        barplot, bracken, coverm, emu, frogs, humann, kaiju, kraken, metaphlan,
        microbiomeanalyst, mothur, picrust2, psmelt, sylph, taxpasta, usearch, lefse, edges,
        long, plain. As NAME.
    sheet : str, optional
        The workbook's sheet, or the R file's object, to read. As NAME.
    ignore_columns : str | Sequence[str], optional
        Columns or rows of the table that hold no counts. As NAME,....
    value_column : str | Sequence[str], optional
        The values to read, of several kinds; or a doubtful column that holds counts. As NAME.
    ranks : str | Sequence[str], optional
        The rank at each position of a lineage. As RANK,....
    taxonomy : str | Path | Series | DataFrame | dict[str, str], optional
        Lineages of the taxa: QIIME 2, DADA2, mothur, SINTAX or RDP.
    tree : str | Path | Any, optional
        A phylogeny of the taxa, in Newick or NEXUS. Or an ete3 tree.
    metadata : str | Path | Series | DataFrame, optional
        A table that describes the samples.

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

def compare(
    model: Result | str | Path,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    by: str | Sequence[str] = (),
    subject: str | None = None,
    study: str | None = None,
    reference: str | Sequence[str] = (),
    categories: str | Sequence[str] = (),
    numbers: str | Sequence[str] = (),
    metadata: str | Path | Series | DataFrame | None = None,
    report: bool = True,
) -> Comparison:
    r"""Test how types, blocks and shares of reads differ with columns, and say which types recur.

    `subject` and `study` are by default those of the fit.

    Parameters
    ----------
    model : Model | str | Path
        A model, or the folder of a result.
    out : str | Path, optional
        A folder for the tables and a report.
    overwrite : bool, default False
        Replace an earlier result in `out`.
    by : str | Sequence[str], optional
        The metadata columns to compare: categories or numbers. As COLUMNS.
    subject : str, optional
        A metadata column: the samples of one subject count as one. As COLUMN.
    study : str, optional
        A metadata column, or `batch`: compare within studies, and say which types recur. As
        COLUMN.
    reference : str | Sequence[str], optional
        Compare the other categories with this one, not with the rest. As VALUE.
    categories : str | Sequence[str], optional
        Compared columns whose numbers are codes. As COLUMNS.
    numbers : str | Sequence[str], optional
        Compared columns that are measurements. As COLUMNS.
    metadata : str | Path | Series | DataFrame, optional
        More columns than the fit had, or newer ones.
    report : bool, default True
        Write report.html.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> truth = dcolbm.simulate("table.tsv", samples=200, studies=2, study_effect=1, seed=1)
    >>> model = dcolbm.fit("table.tsv", metadata=truth / "metadata.tsv")
    >>> bool(dcolbm.compare(model, by="study").tests["p_value"][0] < 0.001)
    True
    """

def dynamics(
    model: Result | str | Path,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    subject: str | Sequence[str] = (),
    time: str | None = None,
    inputs: str | Sequence[str] = (),
    seed: int = 0,
    by: str | None = None,
    step: float | None = None,
    rank: Literal["kingdom", "phylum", "class", "order", "family", "genus", "species", None] = None,
    table: str | Sequence[str] = (),
    start: str | Sequence[str] = (),
    horizon: int = 5,
    metadata: str | Path | Series | DataFrame | None = None,
    report: bool = True,
) -> Dynamics:
    r"""Follow subjects over time: transitions, a network of the taxon blocks, and forecasts.

    `subject` and `time` are by default those of the fit. An edge is a prediction, not a cause.

    Parameters
    ----------
    model : Model | str | Path
        A model, or the folder of a result.
    out : str | Path, optional
        A folder for the tables, the network and the report.
    overwrite : bool, default False
        Replace an earlier result in `out`.
    subject : str | Sequence[str], optional
        The metadata column, or columns, that name a series. As COLUMN.
    time : str, optional
        A metadata column of numbers, dates or labels such as D14: follow each subject over it.
        As COLUMN.
    inputs : str | Sequence[str], optional
        Columns of known drivers, such as an antibiotic or a diet. As COLUMNS.
    seed : int, default 0
        The result depends on this, the input and the options alone.
    by : str, optional
        Give the transitions in each category of this column too. As COLUMN.
    step : float, optional
        The time of one step. By default, the usual time between visits.
    rank : {'kingdom', 'phylum', 'class', 'order', 'family', 'genus', 'species'}, optional
        Take this rank's clades as the nodes.
    table : str | Sequence[str], optional
        For `rank`: the fitted table or store, if it has moved. As INPUT.
    start : str | Sequence[str], optional
        Forecast from this sample, not from each subject's last. As SAMPLE.
    horizon : int, default 5
        How many steps to forecast.
    metadata : str | Path | Series | DataFrame, optional
        More columns than the fit had, or newer ones.
    report : bool, default True
        Write report.html.

    Returns
    -------
    Dynamics

    Examples
    --------
    >>> truth = dcolbm.simulate("table.tsv", samples=200, subjects=10, seed=1)
    >>> model = dcolbm.fit("table.tsv", metadata=truth / "metadata.tsv")
    >>> dcolbm.dynamics(model, subject="subject", time="day").summary["dynamics"]["step"]
    1.0
    """

def network(
    data: Any,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    fit: Result | str | Path | None = None,
    orientation: Literal["taxa-by-samples", "samples-by-taxa", None] = None,
    format: Literal[
        "biom1",
        "biom2",
        "anndata",
        "parquet",
        "barplot",
        "bracken",
        "coverm",
        "emu",
        "frogs",
        "humann",
        "kaiju",
        "kraken",
        "metaphlan",
        "microbiomeanalyst",
        "mothur",
        "picrust2",
        "psmelt",
        "sylph",
        "taxpasta",
        "usearch",
        "lefse",
        "edges",
        "long",
        "plain",
        None,
    ] = None,
    sheet: str | None = None,
    ignore_columns: str | Sequence[str] = (),
    value_column: str | Sequence[str] = (),
    ranks: str | Sequence[str] = (),
    taxonomy: str | Path | Series | DataFrame | dict[str, str] | None = None,
    tree: str | Path | Any = None,
    metadata: str | Path | Series | DataFrame | None = None,
    repeated_ids: Literal["error", "keep", "sum", "replace"] = "error",
    check_taxa: bool = True,
    seed: int = 0,
    keep_samples: str | Sequence[str] = (),
    drop_samples: str | Sequence[str] = (),
    exclude_taxa: str | Sequence[str] = (),
    min_depth: int = 0,
    rank: Literal["kingdom", "phylum", "class", "order", "family", "genus", "species", None] = None,
    min_prevalence: float = 0,
    workers: int | None = None,
    memory_limit: str | None = None,
    worker_wait: float | None = None,
    report: bool = True,
    scheduler: str | Any = None,
    scratch: str | Path | None = None,
    max_taxa: int = 1000,
    fdr: float = 0.05,
    min_correlation: float = 0.1,
    adjust_for: str | None = None,
) -> Network:
    r"""Correlate the taxa of a table by SparCC, choose edges, and find their modules.

    Parameters
    ----------
    data : path or object, as for `dcolbm.fit`
        The table of read counts.
    out : str | Path, optional
        A folder for the matrix, the edges, GraphML and a report.
    overwrite : bool, default False
        Replace an earlier network in `out`.
    fit : Model, or the path of a result, optional
        A fit of the same table, whose taxon blocks the modules are compared with.
    orientation : {'taxa-by-samples', 'samples-by-taxa'}, optional
        Rows by columns. By default the ids and headings show it.
    format : str, optional
        The table's format, which its content shows by default: biom1, biom2, anndata, parquet,
        barplot, bracken, coverm, emu, frogs, humann, kaiju, kraken, metaphlan,
        microbiomeanalyst, mothur, picrust2, psmelt, sylph, taxpasta, usearch, lefse, edges,
        long, plain. As NAME.
    sheet : str, optional
        The workbook's sheet, or the R file's object, to read. As NAME.
    ignore_columns : str | Sequence[str], optional
        Columns or rows of the table that hold no counts. As NAME,....
    value_column : str | Sequence[str], optional
        The values to read, of several kinds; or a doubtful column that holds counts. As NAME.
    ranks : str | Sequence[str], optional
        The rank at each position of a lineage. As RANK,....
    taxonomy : str | Path | Series | DataFrame | dict[str, str], optional
        Lineages of the taxa: QIIME 2, DADA2, mothur, SINTAX or RDP.
    tree : str | Path | Any, optional
        A phylogeny of the taxa, in Newick or NEXUS. Or an ete3 tree.
    metadata : str | Path | Series | DataFrame, optional
        A table that describes the samples.
    repeated_ids : {'error', 'keep', 'sum', 'replace'}, default 'error'
        What to do with a sample id that another batch has.
    check_taxa : bool, default True
        Hold back a table whose taxa are not the store's.
    seed : int, default 0
        The result depends on this, the input and the options alone.
    keep_samples : str | Sequence[str], optional
        Fit only the samples with one of these values. As COLUMN=A,B.
    drop_samples : str | Sequence[str], optional
        Leave out the samples with one of these values. As COLUMN=A,B.
    exclude_taxa : str | Sequence[str], optional
        Leave out these lineages, such as chloroplast,mitochondria. As NAMES.
    min_depth : int, default 0
        Leave out the samples with fewer reads.
    rank : {'kingdom', 'phylum', 'class', 'order', 'family', 'genus', 'species'}, optional
        Sum the taxa at this rank.
    min_prevalence : float, default 0
        Leave out the taxa seen in fewer samples. Below 1, it is a share of them.
    workers : int, optional
        Start a local Dask cluster of this many workers. 0: one thread, no cluster.
    memory_limit : str, optional
        For each worker, such as 2GB. As SIZE.
    worker_wait : float, optional
        Stop after so long without a worker. By default 120, and 3600 for the first. As SECONDS.
    report : bool, default True
        Write report.html.
    scheduler : str | Any, optional
        Run on this Dask scheduler. Or a `distributed.Client`. As ADDRESS.
    scratch : str | Path, optional
        For temporary stores, which workers must see. By default, beside the result.
    max_taxa : int, default 1000
        Correlate the most prevalent taxa, up to so many.
    fdr : float, default 0.05
        The false discovery rate of the edges.
    min_correlation : float, default 0.1
        The least size of an edge's correlation.
    adjust_for : str, optional
        A metadata column of studies, or `batch`: correlate within each. As COLUMN.

    Returns
    -------
    Network

    Examples
    --------
    >>> _ = dcolbm.simulate("table.tsv", samples=200, seed=1)
    >>> dcolbm.network("table.tsv", max_taxa=50).correlations.shape
    (50, 50)
    """

def info(
    data: Any,
    *,
    orientation: Literal["taxa-by-samples", "samples-by-taxa", None] = None,
    format: Literal[
        "biom1",
        "biom2",
        "anndata",
        "parquet",
        "barplot",
        "bracken",
        "coverm",
        "emu",
        "frogs",
        "humann",
        "kaiju",
        "kraken",
        "metaphlan",
        "microbiomeanalyst",
        "mothur",
        "picrust2",
        "psmelt",
        "sylph",
        "taxpasta",
        "usearch",
        "lefse",
        "edges",
        "long",
        "plain",
        None,
    ] = None,
    sheet: str | None = None,
    ignore_columns: str | Sequence[str] = (),
    value_column: str | Sequence[str] = (),
    ranks: str | Sequence[str] = (),
    taxonomy: str | Path | Series | DataFrame | dict[str, str] | None = None,
    tree: str | Path | Any = None,
    metadata: str | Path | Series | DataFrame | None = None,
) -> dict[str, Any]:
    r"""Say what dcolbm understands of a table. Empty taxa and samples count.

    Parameters
    ----------
    data : path or object, as for `fit`
        The table.
    orientation : {'taxa-by-samples', 'samples-by-taxa'}, optional
        Rows by columns. By default the ids and headings show it.
    format : str, optional
        The table's format, which its content shows by default: biom1, biom2, anndata, parquet,
        barplot, bracken, coverm, emu, frogs, humann, kaiju, kraken, metaphlan,
        microbiomeanalyst, mothur, picrust2, psmelt, sylph, taxpasta, usearch, lefse, edges,
        long, plain. As NAME.
    sheet : str, optional
        The workbook's sheet, or the R file's object, to read. As NAME.
    ignore_columns : str | Sequence[str], optional
        Columns or rows of the table that hold no counts. As NAME,....
    value_column : str | Sequence[str], optional
        The values to read, of several kinds; or a doubtful column that holds counts. As NAME.
    ranks : str | Sequence[str], optional
        The rank at each position of a lineage. As RANK,....
    taxonomy : str | Path | Series | DataFrame | dict[str, str], optional
        Lineages of the taxa: QIIME 2, DADA2, mothur, SINTAX or RDP.
    tree : str | Path | Any, optional
        A phylogeny of the taxa, in Newick or NEXUS. Or an ete3 tree.
    metadata : str | Path | Series | DataFrame, optional
        A table that describes the samples.

    Returns
    -------
    dict
        Sizes, depths, the format, the orientation, what was left out, and how many ids the other
        files match.

    Examples
    --------
    >>> _ = dcolbm.simulate("table.tsv", taxa=50, samples=40, seed=1)
    >>> dcolbm.info("table.tsv")["orientation"]
    'samples-by-taxa'
    """

def ingest(
    store: str | Path,
    *tables: Any,
    orientation: Literal["taxa-by-samples", "samples-by-taxa", None] = None,
    format: Literal[
        "biom1",
        "biom2",
        "anndata",
        "parquet",
        "barplot",
        "bracken",
        "coverm",
        "emu",
        "frogs",
        "humann",
        "kaiju",
        "kraken",
        "metaphlan",
        "microbiomeanalyst",
        "mothur",
        "picrust2",
        "psmelt",
        "sylph",
        "taxpasta",
        "usearch",
        "lefse",
        "edges",
        "long",
        "plain",
        None,
    ] = None,
    sheet: str | None = None,
    ignore_columns: str | Sequence[str] = (),
    value_column: str | Sequence[str] = (),
    ranks: str | Sequence[str] = (),
    taxonomy: str | Path | Series | DataFrame | dict[str, str] | None = None,
    tree: str | Path | Any = None,
    metadata: str | Path | Series | DataFrame | None = None,
    repeated_ids: Literal["error", "keep", "sum", "replace"] = "error",
    check_taxa: bool = True,
) -> Store:
    r"""Create a store or append to it, with one batch for each table: all of them, or none.

    Parameters
    ----------
    store : str | Path
        A folder or URL.
    *tables : paths or objects, as for `fit`
        None are needed to add a taxonomy, a tree or metadata.
    orientation : {'taxa-by-samples', 'samples-by-taxa'}, optional
        Rows by columns. By default the ids and headings show it.
    format : str, optional
        The table's format, which its content shows by default: biom1, biom2, anndata, parquet,
        barplot, bracken, coverm, emu, frogs, humann, kaiju, kraken, metaphlan,
        microbiomeanalyst, mothur, picrust2, psmelt, sylph, taxpasta, usearch, lefse, edges,
        long, plain. As NAME.
    sheet : str, optional
        The workbook's sheet, or the R file's object, to read. As NAME.
    ignore_columns : str | Sequence[str], optional
        Columns or rows of the table that hold no counts. As NAME,....
    value_column : str | Sequence[str], optional
        The values to read, of several kinds; or a doubtful column that holds counts. As NAME.
    ranks : str | Sequence[str], optional
        The rank at each position of a lineage. As RANK,....
    taxonomy : str | Path | Series | DataFrame | dict[str, str], optional
        Lineages of the taxa: QIIME 2, DADA2, mothur, SINTAX or RDP.
    tree : str | Path | Any, optional
        A phylogeny of the taxa, in Newick or NEXUS. Or an ete3 tree.
    metadata : str | Path | Series | DataFrame, optional
        A table that describes the samples.
    repeated_ids : {'error', 'keep', 'sum', 'replace'}, default 'error'
        What to do with a sample id that another batch has.
    check_taxa : bool, default True
        Hold back a table whose taxa are not the store's.

    Returns
    -------
    Store

    Examples
    --------
    >>> _ = dcolbm.simulate("week1.tsv", taxa=50, samples=40, seed=1)
    >>> list(dcolbm.ingest("store.zarr", "week1.tsv").samples["batch"].unique())
    ['week1']
    """

def simulate(
    out: str | Path,
    *,
    seed: int = 0,
    preset: Literal["small", "compendium", "series", None] = None,
    subjects: int | None = None,
    taxa: int | None = None,
    samples: int | None = None,
    taxon_blocks: int | None = None,
    sample_blocks: int | None = None,
    richness: float | None = None,
    noise: float | None = None,
    abundance_sd: float | None = None,
    effect: float = 1.2,
    depth_sd: float = 0.9,
    studies: int = 1,
    study_effect: float = 0.0,
    fidelity: float = 0.9,
    stay: float = 0.8,
    edges: int | None = None,
    volatility: float = 0.35,
    missed: float = 0.1,
) -> Path:
    r"""Write a table with planted blocks.

    Parameters
    ----------
    out : str | Path
        A text file, if it ends in .tsv or .csv (.gz), and otherwise a store.
    seed : int, default 0
        The result depends on this, the input and the options alone.
    preset : {'small', 'compendium', 'series'}, optional
        The defaults of the next eight options. It is small, or series with `subjects`.
    subjects : int, optional
        Make daily series of this many subjects.
    taxa : int, optional
        How many taxa.
    samples : int, optional
        How many samples.
    taxon_blocks : int, optional
        Planted.
    sample_blocks : int, optional
        Planted.
    richness : float, optional
        Mean taxa in a sample.
    noise : float, optional
        The SD of the log noise on each count.
    abundance_sd : float, optional
        The SD of the taxa's log abundances.
    effect : float, default 1.2
        The SD of log α between block pairs.
    depth_sd : float, default 0.9
        The SD of the samples' log depths.
    studies : int, default 1
        How many studies the samples come from.
    study_effect : float, default 0.0
        The SD of a study's log effect on a taxon.
    fidelity : float, default 0.9
        The share of taxa in their family's block.
    stay : float, default 0.8
        A series' mean chance to stay in a block a day.
    edges : int, optional
        Of its network. By default, one for each taxon block.
    volatility : float, default 0.35
        The SD of a taxon block's daily log shock.
    missed : float, default 0.1
        The share of the days that have no sample.

    Returns
    -------
    Path
        The folder beside it that holds the planted blocks, a taxonomy, a tree and metadata; and
        with `subjects`, the planted transitions and edges.

    Examples
    --------
    >>> dcolbm.simulate("table.tsv", taxa=50, samples=40, seed=1).name
    'table.truth'
    """
