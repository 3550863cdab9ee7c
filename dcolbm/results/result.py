"""A fitted latent block model: its arrays, its ids and its record."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.arrays import IntegerArray
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.arrays import indicator, lookup
from dcolbm.data.associations import associations, describing
from dcolbm.errors import InputError
from dcolbm.io.lineages import RANKS
from dcolbm.io.names import Names
from dcolbm.io.tree import Tree
from dcolbm.model.binned import BinnedTotals
from dcolbm.model.calibration import Calibration
from dcolbm.model.criteria import network_penalty, penalty
from dcolbm.model.laws import Law
from dcolbm.model.merging import cut_tree, merge_tree, node_merge_tree
from dcolbm.model.priors import Prior
from dcolbm.options import one_count
from dcolbm.results.abundances import Abundances
from dcolbm.results.axis import Axis
from dcolbm.results.covariates import SampleCovariates
from dcolbm.results.heatmap import HeatmapSummary, Specimens
from dcolbm.results.map import LatentMap, axis_columns
from dcolbm.results.record import FitRecord
from dcolbm.results.types import Types

T = TypeVar("T")


def needed(part: T | None, name: str) -> T:
    if part is None:
        raise InputError(
            f"this model has no {name}, as it is of a network or was stored before there were "
            "any. For an old model, fit the table again"
        )
    return part


@dataclass(frozen=True, eq=False)
class Scales:
    """What scales a cell, whatever its blocks: its exposure is margins[i, studies[j]] v_j."""

    margins: csr_array  # u, (taxa, studies)
    sample_margins: NDArray  # v
    sample_weights: NDArray  # that the calibration gave the fitted samples
    studies: NDArray
    log_densities: NDArray  # of the tables of a collection

    def usual_margins(self) -> NDArray:
        """Each taxon's u, averaged over the studies."""
        masses = np.bincount(self.studies, self.sample_margins)
        return self.margins @ (masses / masses.sum())


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """All that is stored of a fit, and the tables that follow from it alone."""

    calibration: Calibration
    taxon_axis: Axis
    sample_axis: Axis
    sums: NDArray  # Σ x in each block pair, (Q, R)
    exposure: NDArray  # Σ u v, (Q, R)
    scales: Scales
    record: FitRecord
    tables: dict[str, pd.DataFrame]  # `path` and, where there are any, `levels` and `coefficients`
    metadata: pd.DataFrame  # text, for each fitted sample
    heatmap: HeatmapSummary
    ancestry: tuple[Tree, NDArray] | None = None  # a tree, and each fitted taxon's node or 0
    covariates: SampleCovariates | None = None
    binned: BinnedTotals | None = None  # of the negative binomial, whose `sums` are weighted
    # A model of version 1 has none of these.
    typing: Types | None = None
    abundances: Abundances | None = None
    latent: LatentMap | None = None
    specimens: Specimens | None = None
    names: Names = field(default_factory=dict)

    def __repr__(self) -> str:
        if kind := self.record.network:
            return f"<dcolbm.Model: {len(self.sums)}-block network, {kind}, {self.law.name}>"
        return "<dcolbm.Model: {} taxon blocks x {} sample blocks, {}>".format(
            *self.sums.shape, self.law.name
        )

    @property
    def law(self) -> Law:
        return self.calibration.law

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `summary.json` holds."""
        return self.own_summary() | self.record.notes

    def own_summary(self) -> dict[str, Any]:
        """The summary without the caller's notes."""
        return {
            **self.law_summary(),
            "taxon_blocks": self.sums.shape[0],
            "sample_blocks": self.sums.shape[1],
            "sample_types": len(self.typing.numbers) if self.typing else None,
            "n_taxa": len(self.taxon_axis.nodes),
            "n_samples": len(self.sample_axis.nodes),
            "n_taxa_fitted": len(self.taxon_axis.labels),
            "n_samples_fitted": len(self.sample_axis.labels),
            **self._objective(),
            **({"common_depth": self.abundances.common_depth} if self.abundances else {}),
            **(self.latent.summary() if self.latent else {}),
            **self.record.summary(),
        }

    def _objective(self) -> dict[str, Any]:
        """What the search maximises, in the summary's own words, and its value."""
        name, toll = self.record.criterion, self.record.taxon_block_toll
        return {
            "maximised": f"{name} - taxon_block_toll * taxon_blocks" if toll else name,
            "objective": getattr(self.record, name) - toll * self.sums.shape[0],
        }

    def law_summary(self) -> dict[str, Any]:
        depth = self.calibration.reference_depth
        return {"law": self.law.name, **asdict(self.law), "reference_depth": depth}

    def recording(self, **fields: Any) -> Self:
        """With these fields set in its record."""
        return replace(self, record=replace(self.record, **fields))

    @cached_property
    def samples(self) -> pd.DataFrame:
        """Every input sample, with its block and type or the reason for having none."""
        axis = self.sample_axis
        stays = self.typing.stability.stays if self.typing else np.full(len(axis.labels), np.nan)
        table = axis.table(
            type=self.block_types[axis.labels], type_stability=stays.astype(float).round(3)
        )
        for name in ("richness", "shannon") if self.abundances else ():
            values = getattr(self.abundances, name).astype(float).round(3)
            table[name] = lookup(values, axis.nodes, absent=np.nan)
        return table

    @property
    def block_types(self) -> IntegerArray:
        """The number of each sample block's type."""
        if self.typing is None:
            return pd.array([None] * self.sums.shape[1], "Int64")
        return pd.array(self.typing.numbers[self.typing.of_block], "Int64")

    @cached_property
    def types(self) -> pd.DataFrame:
        """Every type: its blocks, its size, its stability, and its separation from the nearest."""
        return needed(self.typing, "types").table(self.sample_axis)

    @property
    def levels(self) -> dict[str, tuple[NDArray, NDArray]]:
        """For the types and the sample blocks: each block's group, and the groups' numbers."""
        numbers = self.sample_axis.numbers
        types = {"type": (self.typing.of_block, self.typing.numbers)} if self.typing else {}
        return types | {"block": (np.arange(len(numbers)), numbers)}

    @property
    def reads(self) -> Abundances:
        return needed(self.abundances, "shares and markers")

    @property
    def positions(self) -> LatentMap:
        return needed(self.latent, "maps")

    @cached_property
    def shares(self) -> pd.DataFrame:
        """Each fitted sample's share of reads in each taxon block."""
        shares = self.taxon_axis.block_columns(self.reads.shares.round(6), "taxon_block")
        return self.sample_axis.beside_ids(shares)

    @cached_property
    def map(self) -> pd.DataFrame:
        """Each fitted sample's place on ten axes."""
        return self.sample_axis.beside_ids(axis_columns(self.positions.samples))

    @cached_property
    def taxon_map(self) -> pd.DataFrame:
        """Each fitted taxon's place on the same axes: among the samples that hold it."""
        positions = axis_columns(self.positions.taxa)
        return self.taxon_axis.beside_ids(positions, self.fitted_taxa["taxon_id"])

    @cached_property
    def taxa(self) -> pd.DataFrame:
        """Every input taxon, with its block or the reason for having none."""
        return self.taxon_axis.table()

    @cached_property
    def fitted_taxa(self) -> pd.DataFrame:
        """The rows of `taxa` that were fitted. With --rank, a row for each collapsed taxon."""
        rows = self.taxa.iloc[self.taxon_axis.rows].reset_index(drop=True)
        if "collapsed_into" not in rows:
            return rows
        names, depth = rows.pop("collapsed_into"), self.record.provenance.settings.rank
        pooled = {
            name: how for name, how in (("total", "sum"), ("prevalence", "max")) if name in rows
        }
        totals = self.taxa.groupby(self.taxon_axis.nodes).agg(pooled | {"reason": "first"})
        finer = list(RANKS[RANKS.index(depth) + 1 :])
        rows = rows.assign(taxon_id=names, lineage=names, **totals.loc[0:].reset_index(drop=True))
        return rows.drop(columns=finer, errors="ignore")

    @cached_property
    def fitted_samples(self) -> pd.DataFrame:
        """The rows of `samples` that were fitted, in the order of the model's arrays."""
        return self.samples.iloc[self.sample_axis.rows].reset_index(drop=True)

    @property
    def path(self) -> pd.DataFrame:
        """The models that the search explored."""
        return self.tables["path"]

    def node_means(self, taxa: NDArray, samples: NDArray) -> NDArray:
        """The expected x of cells, by the positions of fitted taxa and samples."""
        means, scales = np.zeros(len(taxa)), self.scales
        for shift in np.unique(scales.log_densities):
            alpha = self.law.shifted(self.alpha, shift)
            cells = np.flatnonzero(scales.log_densities[scales.studies[samples]] == shift)
            for first in range(0, len(cells), tuning.CELLS_AT_ONCE):
                chunk = cells[first : first + tuning.CELLS_AT_ONCE]
                i, j = taxa[chunk], samples[chunk]
                mixed = self.sample_axis.memberships[j] * (self.taxon_axis.memberships[i] @ alpha)
                exposure = scales.margins[i, scales.studies[j]] * scales.sample_margins[j]
                means[chunk] = exposure * mixed.sum(axis=1)
        return means

    def cell_weights(self, taxa: NDArray, samples: NDArray) -> NDArray:
        """What the calibration multiplied those cells by."""
        return self.calibration.taxon_weights[taxa] * self.scales.sample_weights[samples]

    def expected(self, cells: pd.DataFrame) -> NDArray:
        """The fitted mean of any cells, missing ones too.

        Parameters
        ----------
        cells : pandas.DataFrame
            With `taxon_id` and `sample_id`, and `batch` or `table` where ids repeat.

        Returns
        -------
        numpy.ndarray
            For each row, a probability (bernoulli), the root of a thinned count (hellinger) or a
            count. It is NaN if the taxon or the sample was not fitted.

        Examples
        --------
        >>> model = dcolbm.fit(pandas.DataFrame([[2, 4], [3, 6]]), law="poisson")
        >>> model.expected(pandas.DataFrame({"taxon_id": [1], "sample_id": [1]})).round(3)
        array([6.])
        """
        rows = self.sample_axis.rows_of(cells)
        if self.record.in_collection:
            cells = cells.assign(table=self.sample_axis.ids["table"].to_numpy()[rows])
        taxa, samples = (
            self.taxon_axis.nodes[self.taxon_axis.rows_of(cells)],
            self.sample_axis.nodes[rows],
        )
        fitted, values = (taxa >= 0) & (samples >= 0), np.full(len(cells), np.nan)
        taxa, samples = taxa[fitted], samples[fitted]
        values[fitted] = self.node_means(taxa, samples) / self.cell_weights(taxa, samples)
        return values

    @cached_property
    def associations(self) -> pd.DataFrame:
        """How strongly the sample blocks follow each metadata column, and the depth."""
        return associations(self.sample_axis.labels, self.descriptors.assign(**self.depth_column))

    @cached_property
    def descriptors(self) -> pd.DataFrame:
        """The columns of the metadata that could describe a group."""
        return describing(self.metadata)

    @property
    def depth_column(self) -> dict[str, NDArray]:
        """The fitted samples' depths, as one more column of the metadata."""
        depths = self.fitted_samples["depth"].round().astype(int).astype(str)
        return {"(depth)": depths.to_numpy(object)}

    @property
    def alpha(self) -> NDArray:
        """The law's mean in each block pair, (taxon blocks, sample blocks)."""
        return self.law.mean(self.sums, self.exposure)

    @cached_property
    def blocks(self) -> pd.DataFrame:
        """Every block pair: its size, and its mean and its share of reads, also over the usual."""
        q, r = np.indices(self.sums.shape).reshape(2, -1)
        totals = self.binned or self
        overall = totals.law.mean(totals.sums.sum(axis=1), totals.exposure.sum(axis=1))
        sizes = self.sample_axis.sizes
        summed = indicator(self.taxon_axis.labels, len(self.sums)) @ self.heatmap.shares
        shares, usual = summed / sizes, summed.sum(axis=1) / sizes.sum()
        pairs = pd.DataFrame(
            {
                "taxon_block": self.taxon_axis.numbers[q],
                "sample_block": self.sample_axis.numbers[r],
                "n_taxa": self.taxon_axis.sizes[q],
                "n_samples": self.sample_axis.sizes[r],
                "alpha": self.alpha[q, r],
                "enrichment": self.alpha[q, r] / overall[q],
                "type": self.block_types[r],
                "taxon_block_stability": self.taxon_axis.stability.jaccards[q].round(3),
                "sample_block_stability": self.sample_axis.stability.jaccards[r].round(3),
                "share": shares[q, r].round(6),
                "fold_change": (shares[q, r] / np.maximum(usual[q], 1e-30)).round(4),
            }
        )
        return (
            pairs.drop(columns=["type", "share", "fold_change"]) if self.record.network else pairs
        )

    @cached_property
    def merge_trees(self) -> tuple[NDArray, NDArray]:
        """For the taxa and for the samples, as `model.merging.merge_tree` gives them."""
        types = self.typing.of_block if self.typing else None
        totals = self.binned or self
        sums, exposure = totals.sums, totals.exposure
        if self.record.network:
            tree = node_merge_tree(self.law, sums, exposure, self.record.network == "directed")
            return tree, tree
        return (
            merge_tree(totals.law, sums, exposure),
            merge_tree(totals.law, sums.swapaxes(0, 1), exposure.swapaxes(0, 1), types),
        )

    @property
    def merges(self) -> pd.DataFrame:
        """The merge trees: which block joins which, at what loss of log-likelihood."""
        axes = {"taxa": self.taxon_axis, "samples": self.sample_axis}
        rows = [
            (name, len(tree) - step, axis.numbers[int(joins)], axis.numbers[int(stays)], loss)
            for (name, axis), tree in zip(axes.items(), self.merge_trees, strict=True)
            for step, (stays, joins, loss) in enumerate(tree)
        ]
        return pd.DataFrame(rows, columns=["axis", "blocks_left", "block", "joins", "loss"])

    def cut(self, taxon_blocks: int | None = None, sample_blocks: int | None = None) -> Self:
        """Merge blocks along the merge trees, without a refit.

        Parameters
        ----------
        taxon_blocks, sample_blocks : int, optional
            How many blocks to leave on each axis. Give one or both.

        Returns
        -------
        Model
            Its blocks are unions of these. A cut at the number of types gives the types.

        Examples
        --------
        >>> _ = dcolbm.simulate("table.tsv", samples=200, seed=1)
        >>> dcolbm.fit("table.tsv").cut(3, 2)
        <dcolbm.Model: 3 taxon blocks x 2 sample blocks, hellinger>
        """
        if taxon_blocks is None and sample_blocks is None:
            raise InputError("give --taxon-blocks, --sample-blocks or both")
        if self.record.network:
            taxon_blocks = sample_blocks = one_count(taxon_blocks, sample_blocks)
        groups = []
        wanted = {"taxon": taxon_blocks, "sample": sample_blocks}
        for (name, n), tree in zip(wanted.items(), self.merge_trees, strict=True):
            if n is not None and not 1 <= n <= len(tree) + 1:
                raise InputError(f"a cut has 1 to {len(tree) + 1} {name} blocks, as the fit does")
            groups.append(cut_tree(tree, n or len(tree) + 1))
        coarse = self.regrouped(*groups)

        axes = (
            [coarse.taxon_axis] if self.record.network else [coarse.taxon_axis, coarse.sample_axis]
        )
        entropy = sum(axis.entropy() for axis in axes)
        log_likelihood = self.record.log_likelihood - self._score() + coarse._score()
        elbo = log_likelihood + entropy + sum(axis.log_prior() for axis in axes)
        bicl = elbo - coarse._penalty()
        record = replace(
            self.record,
            elbo=elbo,
            bicl=bicl,
            icl=bicl - entropy,
            log_likelihood=log_likelihood,
            structure="none" if coarse.typing and len(coarse.types) == 1 else self.record.structure,
            cut_from=list(self.sums.shape),
            misfit_limit=None,
            divergence_limit=None,
            restart_agreement=[],
            at_limit=False,
            count_warnings=[],
            changes=None,
            highest_numbers=None,
            held_out=None,
        )
        tables = {name: table for name, table in self.tables.items() if name in ("path", "levels")}
        return replace(coarse, record=record, tables=tables, names=self._names_in(coarse))

    @property
    def numbers(self) -> dict[str, NDArray]:
        """Of the groups at each level that can be named."""
        of_samples = {level: numbers for level, (_, numbers) in self.levels.items()}
        return ({} if self.record.network else of_samples) | {
            "taxon_block": self.taxon_axis.numbers
        }

    def named(self, given: Names) -> Self:
        """With these names too. An empty one takes a name away."""
        names = dict(self.names)
        for level, own in given.items():
            level = "taxon_block" if self.record.network and level == "block" else level
            numbers = self.numbers.get(level, np.zeros(0, int))
            if unknown := [number for number in own if int(number) not in numbers]:
                has = ", ".join(map(str, sorted(numbers))) or "none"
                raise InputError(f"the model has no {level} {unknown[0]}: it has {has}")
            names[level] = {k: name for k, name in (names.get(level, {}) | own).items() if name}
        return replace(self, names=names)

    def _names_in(self, coarse: "Result") -> Names:
        """A group that a cut leaves whole keeps its name, under its new number."""
        names = {}
        for level, own in self.names.items():
            column = "type" if level == "type" else "block"
            frames = (m.taxa if level == "taxon_block" else m.samples for m in (self, coarse))
            pairs = pd.concat([each[column] for each in frames], axis=1, keys=["old", "new"])
            whole = pairs.dropna().drop_duplicates().drop_duplicates("new", keep=False).astype(str)
            names[level] = {new: own[old] for old, new in whole.to_numpy() if old in own}
        return names

    def regrouped(self, taxon_groups: NDArray, sample_groups: NDArray) -> Self:
        """Blocks pooled into these groups, which are numbered from 1, largest first."""
        taxa, rows = self.taxon_axis.regrouped(taxon_groups)
        samples, columns = self.sample_axis.regrouped(sample_groups)
        positions = columns.argmax(axis=1)
        sums, exposure = (rows.T @ totals @ columns for totals in (self.sums, self.exposure))
        if binned := self.binned and self.binned.regrouped(rows, columns):
            sums, exposure = binned.weighted()
        return replace(
            self,
            binned=binned,
            taxon_axis=taxa,
            sample_axis=samples,
            sums=sums,
            exposure=exposure,
            heatmap=self.heatmap.regrouped(rows, columns),
            covariates=self.covariates and self.covariates.regrouped(positions),
            typing=self.typing and self.typing.regrouped(self.sample_axis.labels, positions),
            abundances=self.abundances and self.abundances.regrouped(rows, positions),
        )

    def _score(self) -> float:
        totals = self.binned or self
        score = float(totals.law.score(totals.sums, totals.exposure).sum())
        return score / 2 if self.record.network == "undirected" else score

    def _penalty(self) -> float:
        priors = (Prior(len(self.taxon_axis.labels)), Prior(len(self.sample_axis.labels)))
        if kind := self.record.network:
            return network_penalty(
                priors[0], len(self.sums), self.record.n_cells, kind == "directed"
            )
        return penalty(priors, self.sums.shape, self.record.n_cells)
