"""What is known of a fit besides its arrays. `summary.json` is written from it."""

from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, NotRequired, Self, TypedDict

from dcolbm.data.filters import UNDESCRIBED, Coverage
from dcolbm.data.selection import FilterStep
from dcolbm.errors import examples
from dcolbm.options import FitOptions


class HeldOut(TypedDict):
    n_zeros: int
    n_nonzero: int
    n_nonzero_unscored: int
    deviance: float
    null_deviance: float
    auc: float
    map_deviance: NotRequired[float]
    map_auc: NotRequired[float]


class Changes(TypedDict):
    """Since the earlier model."""

    batches_added: list[str]
    batches_withdrawn: list[str]
    taxon_blocks_born: list[int]
    taxon_blocks_gone: list[int]
    taxa_new: int
    taxa_moved: int
    sample_blocks_born: list[int]
    sample_blocks_gone: list[int]
    samples_new: int
    samples_moved: int
    types_born: NotRequired[list[int]]
    types_gone: NotRequired[list[int]]


class HighestNumbers(TypedDict):
    """That any block has had, so that a retired number is never used again."""

    taxon: int
    sample: int
    type: NotRequired[int]


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """What a reader needs to run it again."""

    filters: list[FilterStep]
    matches: dict[str, Coverage]
    n_missing: int
    data: list[str]
    counts: bool
    seed: int
    options: dict[str, Any]  # those that differ from their defaults
    inputs: list[dict[str, Any]]  # each batch's name, and what was understood of its file
    other_inputs: list[dict[str, str]]
    versions: dict[str, str]

    @cached_property
    def settings(self) -> FitOptions:
        """The options of the fit, with their defaults and types."""
        return FitOptions.of(_fields_of(FitOptions, self.options))

    @property
    def batches(self) -> list[str]:
        return [each["batch"] for each in self.inputs]

    @property
    def warnings(self) -> list[str]:
        warnings = [
            f"{match['unmatched']} {'samples' if name == 'metadata' else 'taxa'}, with "
            f"{match['unmatched_reads']:.2%} of the reads, are not in the {name}"
            for name, match in self.matches.items()
            if match["unmatched"]
        ]
        steps = (step for step in self.filters if step["filter"] == UNDESCRIBED)
        if lost := sum(
            step["samples_removed"] + step["taxa_removed"] for step in steps
        ):  # or nodes
            warnings.append(
                f"{lost} samples were left out, as the metadata that the filters go by has no row "
                "for them"
            )
        return warnings


@dataclass(frozen=True, kw_only=True)
class FitRecord:
    """A field that is None does not apply to this fit."""

    elbo: float
    bicl: float
    icl: float
    criterion: str
    null_bicl: float
    log_likelihood: float
    converged: bool
    at_limit: bool
    taxon_block_toll: float  # the extra penalty on each taxon block
    n_cells: float
    misfit_limit: float | None
    init: str
    restart_agreement: list[float]
    structure: str | None = None  # none, gradient or types. A model of version 1 has no verdict.
    resamples: int = 0
    # Of a fit of one table:
    calibrated_on: int | None = None  # samples
    n_nearly_empty: int | None = None  # samples that were set aside until the last run of EM
    method: str | None = None
    ancestry: str | None = None
    phylo_strength: float | None = None
    adjusted_for: str | None = None
    most_study_effect: float | None = None  # A model of version 1 has no such bound.
    divergence_limit: float | None = None  # from which a new sample fits no block, when adjusted
    confounded: list[str] | None = None
    # Of a group of a collection:
    model: str | None = None
    density: bool | None = None
    # Of either:
    network: str | None = None  # directed or undirected, if the taxa and samples are its nodes
    studies: list[str] | None = None  # the names of the columns of the margins
    held_out: HeldOut | None = None
    highest_numbers: HighestNumbers | None = None
    changes: Changes | None = None
    cut_from: list[int] | None = None
    timings: dict[str, float] | None = None
    elbo_history: list[float]
    provenance: Provenance
    count_warnings: list[str]  # about the numbers of blocks, which a cut changes
    notes: dict[str, Any] = field(default_factory=dict)  # the caller's own

    @property
    def in_collection(self) -> bool:
        return self.model is not None

    @property
    def is_joint(self) -> bool:
        """Whether it is of several tables of a collection."""
        return self.in_collection and len(self.studies or ()) > 1

    @property
    def warnings(self) -> list[str]:
        return self.count_warnings + self._other_warnings()

    def _other_warnings(self) -> list[str]:
        warnings = []
        if not self.converged:
            warnings.append("EM did not converge: try another --seed, or fewer blocks")
        if self.confounded:
            warnings.append(
                f"{examples(self.confounded, 20)}: confounded with {self.adjusted_for}. "
                "Differences in these went with the study effect, real ones too"
            )
        return warnings + self.provenance.warnings

    def summary(self) -> dict[str, Any]:
        """Flat, and without the notes."""
        values = asdict(self)
        provenance, _, _ = (values.pop(name) for name in ("provenance", "count_warnings", "notes"))
        may_be_null = ["misfit_limit", "structure"] + (
            [] if self.in_collection else ["ancestry", "phylo_strength"]
        )
        return _without_nulls(values, may_be_null) | provenance | {"warnings": self.warnings}

    @classmethod
    def of_summary(cls, summary: dict[str, Any], notes: dict[str, Any]) -> Self:
        """The reverse of `summary`."""
        count_warnings = list(summary["warnings"])
        given: dict[str, Any] = {
            "provenance": Provenance(**_fields_of(Provenance, summary)),
            "count_warnings": count_warnings,
            "notes": notes,
        }
        record = cls(**_fields_of(cls, summary) | given)
        count_warnings[:] = [w for w in count_warnings if w not in record._other_warnings()]
        return record


@dataclass(frozen=True, kw_only=True)
class CollectionRecord:
    """What a collection has beyond the records of its groups."""

    compared: dict[str, float]  # the criterion of each model that was tried
    tables: list[str]
    dissimilarities: list[list[float]]  # between those
    timings: dict[str, float]
    held_out: HeldOut | None = None

    def summary(self) -> dict[str, Any]:
        return _without_nulls(asdict(self), [])

    @classmethod
    def of_summary(cls, summary: dict[str, Any]) -> Self:
        return cls(**_fields_of(cls, summary))


def _fields_of(kind: type, values: dict[str, Any]) -> dict[str, Any]:
    return {each.name: values[each.name] for each in fields(kind) if each.name in values}


def _without_nulls(values: dict[str, Any], but: list[str]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None or name in but}
