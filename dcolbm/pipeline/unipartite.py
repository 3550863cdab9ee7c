"""The stochastic block model: from square tables or lists of edges to a result."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dcolbm import tuning
from dcolbm.analysis.held_out import held_out_scores
from dcolbm.arrays import holds_counts
from dcolbm.data.ancestry import Ancestry, ancestry_of
from dcolbm.data.covariates import sample_prior, taxon_prior
from dcolbm.data.dataset import Dataset
from dcolbm.data.holdout import Hidden
from dcolbm.data.nodes import Nodes, hidden_cells, joined, node_selection, nodes_of
from dcolbm.data.selection import Selection
from dcolbm.data.squares import Square
from dcolbm.errors import InputError
from dcolbm.inference.calibrate import weight_dispersion
from dcolbm.inference.problem import Problem
from dcolbm.model.depth import Depths
from dcolbm.model.laws import Bernoulli, Law, Poisson
from dcolbm.model.priors import Prior
from dcolbm.options import CollectionOptions, FitOptions, one_count
from dcolbm.parallel.choosing import computing
from dcolbm.parallel.executor import Executor
from dcolbm.pipeline.assemble import network_result
from dcolbm.pipeline.design import check_tree_options
from dcolbm.pipeline.fit import search_config, with_ancestry
from dcolbm.pipeline.provenance import provenance
from dcolbm.pipeline.settings import goal_of
from dcolbm.pipeline.workspace import Workspace
from dcolbm.results.record import Provenance
from dcolbm.results.result import Result
from dcolbm.search.appraisal import node_stability
from dcolbm.search.collections.groups import Group
from dcolbm.search.collections.joint import Member
from dcolbm.search.config import Goal
from dcolbm.search.search import Search, search
from dcolbm.store.opening import Data, open_dataset, several

_log = logging.getLogger(__name__)
_Options = FitOptions | CollectionOptions


def fit_nodes(data: Data, options: FitOptions, work: Workspace) -> Result:
    with (
        open_dataset(several(data), options, work.scratch) as dataset,
        computing(options, dataset.table.step_cost, dataset.probe) as executor,
    ):
        everything = np.arange(len(dataset.taxa)), np.arange(len(dataset.samples))
        square = Square.of(dataset.batches[0].name, dataset, *everything, options.directed)
        law, (nodes,), selection = _networks([square], dataset, options, executor)
        ancestry = ancestry_of(dataset, selection, None)
        prior = _prior(dataset, selection, ancestry, options)
        problem = Problem.of_graphs([nodes.graph], law, prior)
        config = search_config(_goal(options, nodes.graph.n_nodes), ancestry, options)
        found = search(
            problem, replace(config, checkpoints=work.checkpoints(problem, config)), executor
        )
        stability = node_stability(found.solution, options.resamples, executor)
        inputs = provenance(several(data), dataset, selection, options)
        metadata = dataset.described_samples.iloc[nodes.sample_rows]
        result = network_result(found, stability, (nodes.taxa, nodes.samples), metadata, inputs)
    result = with_ancestry(result, found, ancestry, options)
    if nodes.hidden:
        result = result.recording(
            held_out=held_out_scores([(result, nodes.hidden, _depths(result))])
        )
    for warning in result.record.warnings:
        _log.warning(warning)
    return result


@dataclass(frozen=True)
class Networks:
    """A dataset's batches, as the members of a collection."""

    dataset: Dataset
    selection: Selection
    names: list[str]
    nodes: list[Nodes]
    members: list[Member]
    goal: Goal

    @classmethod
    def of(cls, dataset: Dataset, options: CollectionOptions, executor: Executor) -> "Networks":
        if len(names := [batch.name for batch in dataset.batches]) < 2:
            raise InputError("a collection needs two networks or more")
        batches = dataset.samples["batch"]
        squares = [
            Square.of(name, dataset, taxa, np.flatnonzero(batches == name), options.directed)
            for name, taxa in zip(names, dataset.batch_taxa, strict=True)
        ]
        law, nodes, selection = _networks(squares, dataset, options, executor)
        members = [Member.of_graph(each.graph, law) for each in nodes]
        goal = _goal(options, sum(each.graph.n_nodes for each in nodes))
        return cls(dataset, selection, names, nodes, members, goal)

    def result(
        self,
        group: Group,
        found: Search,
        inputs: Provenance,
        facts: dict[str, Any],
        executor: Executor,
    ) -> tuple[Result, Hidden | None, Depths]:
        parts, names = [self.nodes[k] for k in group], [self.names[k] for k in group]
        taxa, samples = joined(parts, names)
        metadata = pd.concat([self.dataset.metadata.iloc[part.sample_rows] for part in parts])
        metadata = metadata.assign(table=samples.ids["table"].to_numpy())
        stability = node_stability(found.solution, inputs.settings.resamples, executor)
        result = network_result(found, stability, (taxa, samples), metadata, inputs)
        return result.recording(**facts), hidden_cells(self.nodes, group), _depths(result)


def _networks(
    squares: list[Square], dataset: Dataset, options: _Options, executor: Executor
) -> tuple[Law, list[Nodes], Selection]:
    """Under one law. If any is directed, the others' edges go both ways."""
    law, directed = _law(squares, options), any(square.graph.directed for square in squares)
    squares = [replace(each, graph=replace(each.graph, directed=directed)) for each in squares]
    nodes = nodes_of(squares, dataset, law, options)
    _log.info(
        "The edges are %s, and their law is %s", "directed" if directed else "undirected", law.name
    )
    return law, nodes, node_selection(nodes, dataset, executor)


def _law(squares: list[Square], options: _Options) -> Law:
    """By default the one that the weights call for, with a dispersion if they vary too much."""
    values = np.hstack([square.graph.layers[0].data for square in squares])
    if options.law == "bernoulli" or (options.law != "poisson" and (values == 1).all()):
        return Bernoulli()
    if not holds_counts(values):
        raise InputError(
            "the edges have weights that are not whole numbers. To take every weight above 0 as "
            "an edge, give --law bernoulli"
        )
    phi = (
        1.0 if options.law == "poisson" else max(weight_dispersion(each.graph) for each in squares)
    )
    return Poisson(options.margins, phi if phi >= tuning.LEAST_OVERDISPERSION else 1.0)


def _prior(
    dataset: Dataset, selection: Selection, ancestry: Ancestry | None, options: FitOptions
) -> Prior:
    """The nodes may be described as taxa or as samples."""
    both = (
        taxon_prior(dataset, selection, ancestry, options),
        sample_prior(dataset, selection, options)[0],
    )
    prior, *others = [each for each in both if type(each) is not Prior] or both[:1]
    if others:
        raise InputError("give the nodes' covariates as the taxa's or as the samples', not both")
    check_tree_options(ancestry, prior, options)
    return prior


def _goal(options: _Options, n_nodes: int) -> Goal:
    count = one_count(options.taxon_blocks, options.sample_blocks)
    return goal_of(replace(options, taxon_blocks=count, sample_blocks=count), (n_nodes, n_nodes))


def _depths(result: Result) -> Depths:
    """No law of a network looks at them."""
    ones = np.ones(len(result.sample_axis.labels))
    return Depths(ones, ones, ones < 0)
