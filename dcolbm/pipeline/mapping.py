"""Making the map: its axes from the pilot, and then one pass that places every sample and taxon."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.arrays import indicator
from dcolbm.data.shard import Shard
from dcolbm.data.table import CountTable
from dcolbm.inference.chunks import calibrated_cells
from dcolbm.inference.embedding import learn_encoder
from dcolbm.inference.features import Features
from dcolbm.inference.problem import TAXA, Problem
from dcolbm.io.matching import positions
from dcolbm.model.calibration import Calibration
from dcolbm.model.depth import Depths
from dcolbm.model.encoder import Encoder
from dcolbm.model.hierarchy import Hierarchy
from dcolbm.model.laws.hellinger import Hellinger
from dcolbm.model.offsets import taxon_positions
from dcolbm.model.translations import Translations
from dcolbm.parallel.executor import Executor
from dcolbm.results.map import LatentMap
from dcolbm.results.result import Result


class _Sums(NamedTuple):
    positions: NDArray  # of the samples, before any translation
    sample_totals: NDArray  # Σ x
    by_taxon: NDArray  # Σ x times the sample's position, then Σ x, then Σ x²


def latent_map(
    problem: Problem,
    labels: tuple[NDArray, NDArray],
    depths: Depths,
    tree: Hierarchy | None,
    joint: bool,
    executor: Executor,
) -> LatentMap:
    """The tables of a `joint` fit share no taxa, so their samples meet only in the taxon blocks."""
    taxon_blocks, blocks = labels
    studies, depth = problem.layout.studies * (not joint), Hellinger().reference_depth(depths)

    def translations_among(samples: NDArray | slice) -> Translations:
        return Translations(studies[samples], studies.max() + 1, blocks[samples])

    pilot = problem.table.pilot
    sound = depths.sound()[pilot.samples]
    sound |= not sound.any()
    shards, every = pilot.table.with_samples(sound).shards, np.arange(problem.shape[TAXA])
    encoder, explained = learn_encoder(
        *calibrated_cells(shards, every, _roots(depth, every)),
        translations_among(pilot.samples[sound]),
        indicator(taxon_blocks, taxon_blocks.max() + 1) if joint else None,
    )

    sums = _table_sums(problem, encoder, depth, executor)
    translations = translations_among(slice(None)).of(sums.positions)
    samples = sums.positions - translations.astype(np.float32)[studies]
    weighted, totals, squares = sums.by_taxon[:, :-2], *sums.by_taxon[:, -2:].T
    by_study = problem.effects.totals
    shifts = (
        by_study @ translations / by_study.sum(axis=1)[:, None] if studies.any() else translations
    )
    centres = (weighted / totals[:, None] - shifts).astype(np.float32)
    spreads = np.maximum(samples.std(axis=0), 1e-30)
    taxa, tree_share = taxon_positions(centres / spreads, totals**2 / squares, tree)
    return LatentMap(
        samples,
        (taxa * spreads).astype(np.float32),
        sums.sample_totals,
        totals.astype(np.float32),
        translations,
        explained,
        depth,
        tree_share,
        encoder,
    )


def _roots(depth: float, taxa: NDArray) -> Calibration:
    """The map takes the roots of the abundances at a common depth, whatever the fit's law."""
    return Calibration.unweighted(Hellinger(), depth, len(taxa))


def _table_sums(problem: Problem, encoder: Encoder, depth: float, executor: Executor) -> _Sums:
    shards, calibration = problem.table.shards, problem.calibration
    tasks = (
        (shard, encoder.of_taxa(shard.taxa), depth, calibration.of_taxa(shard.taxa))
        for shard in shards
    )
    by_taxon = np.zeros((problem.shape[TAXA], encoder.loadings.shape[1] + 2))
    positions, totals = [], []
    for shard, part in zip(shards, executor.map(_shard_sums, tasks), strict=True):
        by_taxon[shard.taxa] += part.by_taxon
        positions.append(part.positions)
        totals.append(part.sample_totals)
    return _Sums(np.concatenate(positions), np.concatenate(totals), by_taxon)


def _shard_sums(shard: Shard, encoder: Encoder, depth: float, calibration: Calibration) -> _Sums:
    cells, missing = shard.load_masked()
    depths = Depths.of(cells, shard.counts)
    positions = encoder.positions(_roots(depth, shard.taxa).transformed(cells, depths), missing)
    x = Features.of(calibration.transformed(cells, depths))
    sums = x.summed_by(np.column_stack([positions, np.ones(len(positions), np.float32)]))
    squares = x.with_values(x.values**2).summed_by(np.ones((len(positions), 1)))
    return _Sums(positions, x.row_sums().astype(np.float32), np.hstack([sums, squares]))


def new_positions(
    model: Result, table: CountTable, studies: pd.Series | None, blocks: NDArray
) -> NDArray:
    """Of samples over the model's taxa, none of them empty, that were placed in these `blocks`.

    A study that the fit never saw is moved towards its blocks' centres, the more so the larger.
    """
    found, parts = model.positions, []
    for shard in table.shards:
        cells = calibrated_cells([shard], shard.taxa, _roots(found.reference_depth, shard.taxa))
        parts.append(found.encoder.of_taxa(shard.taxa).positions(*cells))
    places = np.concatenate(parts)
    if studies is None:
        return places - found.translations[0]
    (codes, names), axis = pd.factorize(studies), model.sample_axis
    usual = np.bincount(model.scales.studies) @ found.translations / len(axis.labels)
    centres = indicator(axis.labels, len(axis.numbers)) @ found.samples / axis.sizes[:, None]
    residuals = indicator(codes, len(names)) @ (places - usual - centres[blocks])
    shifts = usual + residuals / (np.bincount(codes) + tuning.NEW_STUDY_PRIOR_SAMPLES)[:, None]
    fitted = positions(names, model.record.studies or [])
    return places - np.where(fitted[:, None] < 0, shifts, found.translations[fitted])[codes]
