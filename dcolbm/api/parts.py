"""The tables of a collection as parts of one store, and their ids in each group's model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm.api import holdout
from dcolbm.api.assemble import Inputs, model_of
from dcolbm.api.selection import Selection
from dcolbm.engine.executor import Executor
from dcolbm.engine.survey import survey
from dcolbm.errors import InputError
from dcolbm.joint.groups import Fitter, Group
from dcolbm.joint.tables import Variant
from dcolbm.results.model import Model
from dcolbm.store.store import Store
from dcolbm.store.view import View

_IN_MEMORY = 2_000_000  # non-zeros


@dataclass(frozen=True)
class Part:
    name: str
    taxa: NDArray  # which of the selection's taxa it has reads of
    samples: NDArray  # which of the store's samples are its own
    listed: NDArray  # the store's taxa that its result lists
    view: View


def split(
    store: Store, selection: Selection, names: pd.Series, batches: bool, executor: Executor
) -> list[Part]:
    fitted, tables = selection.sample_nodes >= 0, []
    codes, distinct = pd.factorize(names)
    for code in pd.unique(codes[fitted]):
        view = selection.view.with_samples(codes[fitted] == code)
        if selection.view.n_cells < _IN_MEMORY:
            view = view.in_memory(masks=True)
        present = (
            survey(view, Executor() if view.shards[0].held is not None else executor).prevalence > 0
        )
        # A table lists its file's taxa or, if it is part of a file, those that it has reads of.
        listed = np.flatnonzero(np.append(present, False)[selection.taxon_nodes])
        if batches:
            listed = store.batch_taxa[[batch.name for batch in store.batches].index(distinct[code])]
        tables.append(Part(distinct[code], present, codes == code, listed, view.with_taxa(present)))
    if len(tables) < 2:
        raise InputError(
            "a collection needs two tables or more: name several, or split one with --by"
        )
    # What is in no fitted table is still listed, with its reason, along with the first.
    orphans = ~np.isin(codes, codes[fitted])
    rest = np.setdiff1d(np.arange(len(store.taxa)), np.concatenate([t.listed for t in tables]))
    tables[0] = replace(
        tables[0], samples=tables[0].samples | orphans, listed=np.append(tables[0].listed, rest)
    )
    return tables


def _nodes(selection: Selection, tables: list[Part]) -> tuple[list[NDArray], NDArray]:
    """A group's node, or -1, for the selection's taxa in each table and the store's samples."""
    firsts = np.cumsum([0, *(table.view.n_taxa for table in tables)])
    taxa = [
        np.where(t.taxa, first + np.cumsum(t.taxa) - 1, -1)
        for t, first in zip(tables, firsts, strict=False)
    ]
    fitted = np.concatenate(
        [np.flatnonzero(t.samples & (selection.sample_nodes >= 0)) for t in tables]
    )
    samples = np.full(len(selection.sample_nodes), -1)
    samples[fitted] = np.arange(len(fitted))
    return taxa, samples


def group_model(
    store: Store,
    selection: Selection,
    sample_tables: pd.Series,
    fitter: Fitter,
    everything: list[Part],
    group: Group,
    variant: Variant,
    shared: dict[str, Any],
) -> Model:
    tables = [everything[k] for k in group]
    taxon_nodes, sample_nodes = _nodes(selection, tables)
    nodes = [np.append(each, -1)[selection.taxon_nodes] for each in taxon_nodes]
    rows = [table.listed for table in tables]
    placed = np.concatenate([own[listed] for own, listed in zip(nodes, rows, strict=True)])
    names = np.repeat(np.array([table.name for table in tables], object), list(map(len, rows)))
    facts = selection.taxon_facts.drop(columns=["total", "prevalence"])  # sums over all the tables
    taxa = _inputs(store.taxa.to_frame(index=False), facts, np.concatenate(rows), names, placed)
    members = np.concatenate([np.flatnonzero(table.samples) for table in tables])
    names = sample_tables.to_numpy(object)[members]
    samples = _inputs(store.samples, selection.sample_facts, members, names, sample_nodes[members])
    metadata = store.metadata.iloc[members].assign(table=names)
    found = fitter.fit(group, variant)
    goal = fitter.goal.within(*found.solution.problem.shape)
    summary = shared | {"studies": [table.name for table in tables]}
    return model_of(found, goal, taxa, samples, metadata, summary)


def _inputs(
    ids: pd.DataFrame, facts: pd.DataFrame, rows: NDArray, tables: NDArray, nodes: NDArray
) -> Inputs:
    ids, facts = (frame.iloc[rows].reset_index(drop=True) for frame in (ids, facts))
    facts["reason"] = facts["reason"].mask((nodes < 0) & (facts["reason"] == ""), "no reads")
    return Inputs(ids.assign(table=tables), facts, nodes)


def hidden_in(selection: Selection, tables: list[Part]) -> holdout.Hidden:
    """The held-out cells that lie in these tables, by the group's nodes."""
    assert selection.hidden is not None
    hidden, (taxon_nodes, sample_nodes) = selection.hidden, _nodes(selection, tables)
    in_store = np.append(np.flatnonzero(selection.sample_nodes >= 0), -1)[hidden.samples]
    taxa = np.full(len(in_store), -1)
    for table, nodes in zip(tables, taxon_nodes, strict=True):
        own = table.samples[in_store] & (in_store >= 0)
        taxa[own] = np.append(nodes, -1)[hidden.taxa[own]]
    return replace(hidden, taxa=taxa, samples=np.append(sample_nodes, -1)[in_store])
