"""Making the map: its axes from the pilot, and then one pass that places every sample and taxon."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dcolbm import tuning
from dcolbm.arrays import indicator
from dcolbm.data.shard import Shard
from dcolbm.data.table import CountTable
from dcolbm.inference.embedding import learn_encoder
from dcolbm.inference.features import Features
from dcolbm.inference.placing import Placed
from dcolbm.inference.problem import Problem
from dcolbm.io.matching import positions
from dcolbm.model.calibration import Calibration
from dcolbm.model.depth import Depths
from dcolbm.model.encoder import Encoder
from dcolbm.model.hierarchy import Hierarchy
from dcolbm.model.laws.hellinger import Hellinger
from dcolbm.model.offsets import taxon_positions
from dcolbm.model.translations import StudyFactors, Translations
from dcolbm.parallel.executor import Executor
from dcolbm.results.map import LatentMap
from dcolbm.results.result import Result


class _Sums(NamedTuple):
    positions: NDArray  # of the samples, before any translation
    sample_totals: NDArray  # Σ x
    by_taxon: NDArray  # Σ x times the sample's position, then Σ x, then Σ x²


@dataclass(frozen=True)
class _Roots:
    """What the map sees under every law: roots at a common depth, without any study effect."""

    depth: float
    study_factors: StudyFactors | None

    def part(self, samples: NDArray, taxa: NDArray) -> "_Roots":
        return _Roots(self.depth, self.study_factors and self.study_factors.part(samples, taxa))

    def of(self, cells: csr_array, depths: Depths) -> csr_array:
        plain = Calibration.unweighted(Hellinger(), self.depth, cells.shape[1])
        roots = plain.transformed(cells, depths)
        return self.study_factors.applied(roots) if self.study_factors else roots

    def by_shard(self, table: CountTable) -> Iterator[tuple[Shard, "_Roots"]]:
        samples = table.per_shard(np.arange(table.n_samples))
        for shard, own in zip(table.shards, samples, strict=True):
            yield shard, self.part(own, shard.taxa)


def latent_map(
    result: Result, problem: Problem, depths: Depths, tree: Hierarchy | None, executor: Executor
) -> LatentMap:
    """The tables of a joint fit share no taxa, so their samples meet only in the taxon blocks."""
    scales, blocks, joint = result.scales, result.sample_axis.labels, result.record.is_joint
    studies, factors = scales.studies * (not joint), None
    if studies.any():
        factors = StudyFactors.of(scales.margins, scales.usual_margins(), result.law, studies)
    roots = _Roots(Hellinger().reference_depth(depths), factors)

    def translations_among(samples: NDArray | slice) -> Translations:
        return Translations(studies[samples], studies.max() + 1, blocks[samples])

    pilot = problem.table.pilot
    sound = depths.sound()[pilot.samples]
    sound |= not sound.any()
    shaping, taxa = pilot.samples[sound], result.taxon_axis
    cells, missing = pilot.table.with_samples(sound).as_one_shard().load_masked()
    encoder, explained = learn_encoder(
        roots.part(shaping, np.arange(len(taxa.labels))).of(cells, depths[shaping]),
        missing,
        translations_among(shaping),
        indicator(taxa.labels, len(taxa.numbers)) if joint else None,
    )

    sums = _table_sums(problem, roots, encoder, executor)
    samples, (totals, squares) = sums.positions, sums.by_taxon[:, -2:].T
    centres = sums.by_taxon[:, :-2] / totals[:, None]
    if studies.any():
        translations, by_study = translations_among(slice(None)).of(samples), problem.effects.totals
        samples -= translations[studies]
        centres -= by_study @ translations / by_study.sum(axis=1)[:, None]
    else:  # The same, without a design matrix over millions of samples.
        translations = samples.mean(axis=0, keepdims=True, dtype=float)
        samples -= translations
        centres -= translations
    spreads = np.maximum(samples.std(axis=0), 1e-30)
    places, tree_share = taxon_positions(centres / spreads, totals**2 / squares, tree)
    return LatentMap(
        samples,
        places * spreads,
        sums.sample_totals,
        totals.copy(),
        translations,
        explained,
        roots.depth,
        tree_share,
        encoder,
    )


def _table_sums(problem: Problem, roots: _Roots, encoder: Encoder, executor: Executor) -> _Sums:
    table, calibration = problem.table, problem.calibration
    tasks = (
        (shard, own, encoder.of_taxa(shard.taxa), calibration.of_taxa(shard.taxa))
        for shard, own in roots.by_shard(table)
    )
    by_taxon = np.zeros((table.n_taxa, encoder.loadings.shape[1] + 2), np.float32)
    places, totals = [], []
    for shard, part in zip(table.shards, executor.map(_shard_sums, tasks), strict=True):
        by_taxon[shard.taxa] += part.by_taxon
        places.append(part.positions)
        totals.append(part.sample_totals)
    return _Sums(np.concatenate(places), np.concatenate(totals), by_taxon)


def _shard_sums(shard: Shard, roots: _Roots, encoder: Encoder, calibration: Calibration) -> _Sums:
    cells, missing = shard.load_masked()
    depths = Depths.of(cells, shard.counts)
    places = encoder.positions(roots.of(cells, depths), missing)
    x = Features.of(calibration.transformed(cells, depths))
    sums = x.summed_by(np.column_stack([places, np.ones(len(places), np.float32)]))
    squares = x.with_values(x.values**2).column_sums()[:, None]
    return _Sums(
        places, x.row_sums().astype(np.float32), np.hstack([sums, squares], dtype=np.float32)
    )


def new_positions(
    model: Result, table: CountTable, studies: pd.Series | None, placed: Placed
) -> NDArray:
    """Of samples over the model's taxa, none of them empty, that have been `placed` in blocks."""
    found, factors, parts = model.positions, None, []
    if studies is not None:
        codes = pd.factorize(studies)[0]
        factors = StudyFactors.of(placed.margins, model.scales.usual_margins(), model.law, codes)
    for shard, roots in _Roots(found.reference_depth, factors).by_shard(table):
        cells, missing = shard.load_masked()
        x = roots.of(cells, Depths.of(cells, shard.counts))
        parts.append(found.encoder.of_taxa(shard.taxa).positions(x, missing))
    places = np.concatenate(parts)
    if studies is None:
        return places - found.translations[0]
    return places - _translations(model, places, studies, placed.memberships.argmax(axis=1))


def _translations(model: Result, places: NDArray, studies: pd.Series, blocks: NDArray) -> NDArray:
    """Of each sample. A new study is moved towards its blocks' centres, the more so the larger."""
    found, axis, (codes, names) = model.positions, model.sample_axis, pd.factorize(studies)
    usual = np.bincount(model.scales.studies) @ found.translations / len(axis.labels)
    centres = indicator(axis.labels, len(axis.numbers)) @ found.samples / axis.sizes[:, None]
    residuals = indicator(codes, len(names)) @ (places - usual - centres[blocks])
    shifts = usual + residuals / (np.bincount(codes) + tuning.NEW_STUDY_PRIOR_SAMPLES)[:, None]
    fitted = positions(names, model.record.studies or [])
    return np.where(fitted[:, None] < 0, shifts, found.translations[fitted])[codes]
