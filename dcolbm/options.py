"""Every option, defined once for the command and for Python. This module imports nothing heavy."""

import difflib
import math
from collections.abc import Container, Iterable
from dataclasses import Field, dataclass, field, fields, replace
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from dcolbm.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

MOST_BLOCKS = 256
FORMAT_NAMES = (
    *("biom1", "biom2", "anndata", "parquet", "barplot", "bracken", "coverm", "emu", "frogs"),
    *("humann", "kaiju", "kraken", "metaphlan", "microbiomeanalyst", "mothur", "picrust2"),
    *("psmelt", "sylph", "taxpasta", "usearch", "lefse", "edges", "long", "plain"),
)


def option(default: Any, kind: Any, help: str, **more: Any) -> Any:
    """A field. `kind` is a type or a tuple of choices.

    `more` has `least`, `most`, `metavar`, or `python`: what the keyword takes and the flag can't.
    """
    return field(default=default, metadata={"kind": kind, "help": help, **more})


@dataclass(frozen=True)
class Options:
    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        """From keyword arguments or a config. None stands for the default."""
        names = [each.name for each in fields(cls)]
        for name in given.keys() - names:
            close = difflib.get_close_matches(name, names, 1)
            raise InputError(f"no option is named {name!r}" + "".join(f": {c!r}?" for c in close))
        return cls(**{name: value for name, value in given.items() if value is not None})

    def __post_init__(self) -> None:
        for each in fields(self):
            if (value := getattr(self, each.name)) is not None:
                object.__setattr__(self, each.name, _checked(each, value))

    def changed(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = {each.name: (getattr(self, each.name), each.default) for each in fields(self)}
        return {
            name: value
            for name, (value, default) in values.items()
            if value is not None and (default is None or value != default)
        }

    def recorded(self) -> dict[str, Any]:
        """The same, for JSON."""
        return {name: plain(value) for name, value in self.changed().items()}

    def files(self) -> dict[str, Path]:
        """The options that name a file to read."""
        paths = (
            each.name
            for each in fields(self)
            if each.metadata["kind"] is Path and each.name != "scratch"
        )
        return {
            name: Path(value)
            for name in paths
            if isinstance(value := getattr(self, name), str | Path)
        }


def plain(value: Any) -> Any:
    """For JSON. An object is named by its kind."""
    if isinstance(value, int | float | tuple):
        return list(value) if isinstance(value, tuple) else value
    return str(value) if isinstance(value, str | Path) else f"<{type(value).__name__}>"


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def one_count(taxon_blocks: int | None, sample_blocks: int | None) -> int | None:
    """Either option gives the number of a network's blocks."""
    if taxon_blocks and sample_blocks and taxon_blocks != sample_blocks:
        raise InputError("a network has one number of blocks: give --taxon-blocks alone")
    return taxon_blocks if sample_blocks is None else sample_blocks


def listed_names(given: Iterable[str], known: Container[str] = ()) -> list[str]:
    """From an option that is repeated, or lists names with commas. A `known` one stays whole."""
    lists = (
        [each] if each in known else filter(None, map(str.strip, each.split(","))) for each in given
    )
    return [name for each in lists for name in each]


def _checked(spec: Field[Any], value: Any) -> Any:
    kind, name = spec.metadata["kind"], flag(spec.name)
    if isinstance(kind, tuple):
        if str(value).lower() not in kind:
            raise InputError(f"{name} must be one of {', '.join(kind)}, not {value!r}")
        return str(value).lower()
    if kind is list:
        return tuple(map(str, value)) if isinstance(value, list | tuple) else (str(value),)
    if kind in (int, float):
        least, most = spec.metadata.get("least", 0), spec.metadata.get("most", math.inf)
        number = isinstance(value, Integral if kind is int else Real) and not isinstance(
            value, bool
        )
        if not (number and least <= value <= most and value != math.inf):
            span = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
            raise InputError(
                f"{name} must be a {'whole ' * (kind is int)}number {span}, not {value!r}"
            )
        return kind(value)
    if kind is dict and not isinstance(value, dict):
        raise InputError(f"{spec.name} must be a table of settings, not {value!r}")
    if kind is bool and not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}")
    return value


_SUBJECT = "A metadata column: the samples of one subject count as one."
_MORE_METADATA = "More columns than the fit had, or newer ones."
_REPORT = "Write report.html."
_RANKS = ("kingdom", "phylum", "class", "order", "family", "genus", "species")
READING = ("format", "sheet", "ignore_columns", "value_column", "ranks")


@dataclass(frozen=True)
class InputOptions(Options):
    orientation: str | None = option(
        None,
        ("taxa-by-samples", "samples-by-taxa"),
        "Rows by columns. By default the ids and headings show it.",
    )
    format: str | None = option(
        None,
        FORMAT_NAMES,
        f"The table's format, which its content shows by default: {', '.join(FORMAT_NAMES)}.",
        metavar="NAME",
    )
    sheet: str | None = option(
        None, str, "The workbook's sheet, or the R file's object, to read.", metavar="NAME"
    )
    ignore_columns: tuple[str, ...] = option(
        (), list, "Columns or rows of the table that hold no counts.", metavar="NAME,..."
    )
    value_column: tuple[str, ...] = option(
        (),
        list,
        "The values to read, of several kinds; or a doubtful column that holds counts.",
        metavar="NAME",
    )
    ranks: tuple[str, ...] = option(
        (), list, "The rank at each position of a lineage.", metavar="RANK,..."
    )
    taxonomy: "str | Path | pd.Series | pd.DataFrame | dict[str, str] | None" = option(
        None, Path, "Lineages of the taxa: QIIME 2, DADA2, mothur, SINTAX or RDP."
    )
    tree: str | Path | Any = option(
        None, Path, "A phylogeny of the taxa, in Newick or NEXUS.", python="Or an ete3 tree."
    )
    metadata: "str | Path | pd.Series | pd.DataFrame | None" = option(
        None, Path, "A table that describes the samples."
    )

    @property
    def reads_network(self) -> bool:
        """Only then is a table taken for a list of edges, and every id for a node."""
        return self.format == "edges" or (isinstance(self, ModelOptions) and self.unipartite)

    def reading_flags(self) -> dict[str, Any]:
        """Those that were given to say how a table's file is read."""
        given = {name: self.__dict__[name] for name in READING if self.__dict__[name]}
        return {name: list(v) if isinstance(v, tuple) else v for name, v in given.items()}


@dataclass(frozen=True)
class IngestOptions(InputOptions):
    repeated_ids: str = option(
        "error",
        ("error", "keep", "sum", "replace"),
        "What to do with a sample id that another batch has.",
    )
    check_taxa: bool = option(True, bool, "Hold back a table whose taxa are not the store's.")


@dataclass(frozen=True)
class AssignOptions(InputOptions):
    sample_distances: str | Path | None = option(
        None, Path, "If the fit had these: distances between its samples and the new ones."
    )
    report: bool = option(True, bool, _REPORT)


@dataclass(frozen=True)
class SeedOptions(Options):
    seed: int = option(0, int, "The result depends on this, the input and the options alone.")


@dataclass(frozen=True)
class SieveOptions(SeedOptions):
    keep_samples: tuple[str, ...] = option(
        (), list, "Fit only the samples with one of these values.", metavar="COLUMN=A,B"
    )
    drop_samples: tuple[str, ...] = option(
        (), list, "Leave out the samples with one of these values.", metavar="COLUMN=A,B"
    )
    exclude_taxa: tuple[str, ...] = option(
        (), list, "Leave out these lineages, such as chloroplast,mitochondria.", metavar="NAMES"
    )
    min_depth: int = option(0, int, "Leave out the samples with fewer reads.")
    rank: str | None = option(None, _RANKS, "Sum the taxa at this rank.")
    min_prevalence: float = option(
        0, float, "Leave out the taxa seen in fewer samples. Below 1, it is a share of them."
    )


@dataclass(frozen=True)
class FilterOptions(SieveOptions):
    hold_out: float = option(
        0, float, "Hide this share of the cells, and score the fit on them.", most=0.5
    )
    hold_out_in: str | None = option(
        None, str, "Hide cells of these samples alone.", metavar="COLUMN=A,B"
    )


@dataclass(frozen=True)
class WorkerOptions(Options):
    workers: int | None = option(
        None, int, "Start a local Dask cluster of this many workers. 0: one thread, no cluster."
    )
    memory_limit: str | None = option(None, str, "For each worker, such as 2GB.", metavar="SIZE")
    worker_wait: float | None = option(
        None,
        float,
        "Stop after so long without a worker. By default 120, and 3600 for the first.",
        metavar="SECONDS",
    )


@dataclass(frozen=True)
class ComputeOptions(WorkerOptions):
    report: bool = option(True, bool, _REPORT)
    scheduler: str | Any = option(
        None,
        str,
        "Run on this Dask scheduler.",
        metavar="ADDRESS",
        python="Or a `distributed.Client`.",
    )
    scratch: str | Path | None = option(
        None,
        Path,
        "For temporary stores, which workers must see. By default, beside the result.",
    )


@dataclass(frozen=True)
class ModelOptions(Options):
    law: str = option(
        "hellinger",
        ("hellinger", "bernoulli", "poisson", "negative-binomial"),
        "The law of a cell. For a network the default is bernoulli or poisson, by its weights.",
    )
    margins: bool = option(True, bool, "Give a law of counts an effect of each taxon and sample.")
    dispersion: float | None = option(
        None, float, "The hellinger law's φ, in place of its estimate.", least=1e-6, most=1e9
    )
    taxon_blocks: int | None = option(
        None, int, "Fix the number of taxon blocks.", least=1, most=MOST_BLOCKS
    )
    sample_blocks: int | None = option(
        None, int, "Fix the number of sample blocks.", least=1, most=MOST_BLOCKS
    )
    max_blocks: int = option(
        64, int, "Search up to this many blocks on each axis.", least=1, most=MOST_BLOCKS
    )
    criterion: str = option("bicl", ("bicl", "icl"), "What chooses the numbers of blocks.")
    restarts: int | None = option(
        None, int, "Independent searches. By default 2 to 9: until they agree.", least=1, most=1000
    )
    resamples: int = option(10, int, "Refits that measure stability. 0 skips them.", most=1000)
    subject: str | None = option(None, str, _SUBJECT, metavar="COLUMN")
    unipartite: bool = option(
        False,
        bool,
        "The input is a network: a square table or a list of edges, with one set of blocks.",
    )
    directed: bool | None = option(
        None,
        bool,
        "Whether its edges have a direction, from row to column. By default they show it.",
    )


@dataclass(frozen=True)
class SearchOptions(SeedOptions):
    init: str = option(
        "auto", ("auto", "tree", "spectral"), "The start. With a tree or lineages, auto tries both."
    )
    method: str = option(
        "auto", ("auto", "exact", "stochastic"), "The updates. auto goes by the table's size."
    )


@dataclass(frozen=True)
class PriorOptions(Options):
    phylo_prior: bool = option(False, bool, "Let relatives inform a taxon's block. For rare taxa.")
    sample_covariates: tuple[str, ...] = option(
        (), list, "Metadata columns that inform a sample's block.", metavar="COLUMNS"
    )
    taxon_covariates: tuple[str, ...] = option(
        (),
        list,
        "Ranks, columns of --taxon-metadata, or `tree` for its coordinates.",
        metavar="COLUMNS",
    )
    taxon_metadata: str | Path | None = option(None, Path, "A table that describes the taxa.")
    taxon_distances: str | Path | None = option(
        None, Path, "Distances between the taxa, whose coordinates become covariates."
    )
    sample_distances: str | Path | None = option(None, Path, "The same for the samples.")
    coordinates: int = option(3, int, "How many axes of a tree or distances.", least=1, most=50)


@dataclass(frozen=True)
class QuestionOptions(Options):
    study: str | None = option(
        None,
        str,
        "A metadata column, or `batch`: compare within studies, and say which types recur.",
        metavar="COLUMN",
    )
    reference: tuple[str, ...] = option(
        (), list, "Compare the other categories with this one, not with the rest.", metavar="VALUE"
    )
    categories: tuple[str, ...] = option(
        (), list, "Compared columns whose numbers are codes.", metavar="COLUMNS"
    )
    numbers: tuple[str, ...] = option(
        (), list, "Compared columns that are measurements.", metavar="COLUMNS"
    )


@dataclass(frozen=True)
class _ByOptions(Options):
    by: tuple[str, ...] = option(
        (), list, "The metadata columns to compare: categories or numbers.", metavar="COLUMNS"
    )
    subject: str | None = option(None, str, _SUBJECT, metavar="COLUMN")


@dataclass(frozen=True)
class CompareOptions(QuestionOptions, _ByOptions):
    metadata: "str | Path | pd.Series | pd.DataFrame | None" = option(None, Path, _MORE_METADATA)
    report: bool = option(True, bool, _REPORT)


@dataclass(frozen=True)
class TimeOptions(Options):
    time: str | None = option(
        None,
        str,
        "A metadata column of numbers, dates or labels such as D14: follow each subject over it.",
        metavar="COLUMN",
    )
    inputs: tuple[str, ...] = option(
        (), list, "Columns of known drivers, such as an antibiotic or a diet.", metavar="COLUMNS"
    )


@dataclass(frozen=True)
class _SeriesOptions(Options):
    subject: tuple[str, ...] = option(
        (), list, "The metadata column, or columns, that name a series.", metavar="COLUMN"
    )


@dataclass(frozen=True)
class DynamicsOptions(SeedOptions, TimeOptions, _SeriesOptions):
    by: str | None = option(
        None, str, "Give the transitions in each category of this column too.", metavar="COLUMN"
    )
    step: float | None = option(
        None, float, "The time of one step. By default, the usual time between visits.", least=1e-9
    )
    rank: str | None = option(None, _RANKS, "Take this rank's clades as the nodes.")
    table: tuple[str, ...] = option(
        (), list, "For --rank: the fitted table or store, if it has moved.", metavar="INPUT"
    )
    start: tuple[str, ...] = option(
        (), list, "Forecast from this sample, not from each subject's last.", metavar="SAMPLE"
    )
    horizon: int = option(5, int, "How many steps to forecast.", least=1, most=100)
    metadata: "str | Path | pd.Series | pd.DataFrame | None" = option(None, Path, _MORE_METADATA)
    report: bool = option(True, bool, _REPORT)


@dataclass(frozen=True)
class FitOptions(
    TimeOptions,
    QuestionOptions,
    ComputeOptions,
    PriorOptions,
    SearchOptions,
    ModelOptions,
    FilterOptions,
    IngestOptions,
):
    compare: tuple[str, ...] = option(
        (), list, "Metadata columns to compare the types, blocks and shares by.", metavar="COLUMNS"
    )
    adjust_for: str | None = option(
        None,
        str,
        "A metadata column of studies, or `batch`: each gets its own taxon levels.",
        metavar="COLUMN",
    )

    def comparison(self) -> CompareOptions:
        """What the fit itself was asked to compare."""
        shared = {each.name: getattr(self, each.name) for each in fields(QuestionOptions)}
        return self.completing(CompareOptions(by=self.compare, **shared))

    def completing(self, asked: CompareOptions) -> CompareOptions:
        """With the fit's subjects and studies where it names none, unless they are compared."""
        known = {"subject": self.subject, "study": self.study or self.adjust_for}
        compared = [name.casefold() for name in listed_names(asked.by)]
        inherited: dict[str, Any] = {
            role: column
            for role, column in known.items()
            if column and getattr(asked, role) is None and column.casefold() not in compared
        }
        return replace(asked, **inherited)

    def dynamics(self) -> DynamicsOptions | None:
        """What the fit itself was asked to follow over time."""
        asked = DynamicsOptions(seed=self.seed)
        return self.following(asked) if self.time or self.inputs else None

    def following(self, asked: DynamicsOptions) -> DynamicsOptions:
        """With the fit's columns where it names none. A subject's id counts within its study."""
        subject, time = asked.subject or (self.subject,), asked.time or self.time
        if not (all(subject) and time):
            raise InputError("to follow samples over time takes both --subject and --time")
        columns = tuple(dict.fromkeys(filter(None, (self.study, *subject))))
        return replace(asked, subject=columns, time=time, inputs=asked.inputs or self.inputs)


@dataclass(frozen=True)
class CollectionOptions(ComputeOptions, ModelOptions, FilterOptions, InputOptions):
    model: str = option(
        "auto",
        ("iid", "pi", "rho", "pirho", "auto"),
        "Which block proportions are each table's own: none, the taxa's, the samples', or both.",
    )
    density: bool | None = option(None, bool, "Give each table a density factor. auto tries both.")
    partition: bool = option(False, bool, "Find the groups of tables that share a structure.")
    by: str | None = option(None, str, "Split the input by this metadata column.", metavar="COLUMN")


@dataclass(frozen=True)
class NetworkOptions(ComputeOptions, SieveOptions, IngestOptions):
    max_taxa: int = option(
        1000, int, "Correlate the most prevalent taxa, up to so many.", least=4, most=5000
    )
    fdr: float = option(
        0.05, float, "The false discovery rate of the edges.", least=1e-12, most=0.5
    )
    min_correlation: float = option(0.1, float, "The least size of an edge's correlation.", most=1)
    adjust_for: str | None = option(
        None,
        str,
        "A metadata column of studies, or `batch`: correlate within each.",
        metavar="COLUMN",
    )


@dataclass(frozen=True)
class SimulateOptions(SeedOptions):
    preset: str | None = option(
        None,
        ("small", "compendium", "series"),
        "The defaults of the next eight options. It is small, or series with --subjects.",
    )
    subjects: int | None = option(None, int, "Make daily series of this many subjects.", least=1)
    taxa: int | None = option(None, int, "How many taxa.", least=2, most=20_000_000)
    samples: int | None = option(None, int, "How many samples.", least=2, most=20_000_000)
    taxon_blocks: int | None = option(None, int, "Planted.", least=1, most=MOST_BLOCKS)
    sample_blocks: int | None = option(None, int, "Planted.", least=1, most=MOST_BLOCKS)
    richness: float | None = option(None, float, "Mean taxa in a sample.", least=1)
    noise: float | None = option(None, float, "The SD of the log noise on each count.", most=5)
    abundance_sd: float | None = option(
        None, float, "The SD of the taxa's log abundances.", most=10
    )
    effect: float = option(1.2, float, "The SD of log α between block pairs.", most=10)
    depth_sd: float = option(0.9, float, "The SD of the samples' log depths.", most=3)
    studies: int = option(1, int, "How many studies the samples come from.", least=1)
    study_effect: float = option(0.0, float, "The SD of a study's log effect on a taxon.", most=10)
    fidelity: float = option(0.9, float, "The share of taxa in their family's block.", most=1)
    stay: float = option(0.8, float, "A series' mean chance to stay in a block a day.", most=1)
    edges: int | None = option(None, int, "Of its network. By default, one for each taxon block.")
    volatility: float = option(0.35, float, "The SD of a taxon block's daily log shock.", most=3)
    missed: float = option(0.1, float, "The share of the days that have no sample.", most=0.9)
