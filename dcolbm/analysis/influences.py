"""Which groups of taxa drive which, and what would follow from raising one?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

from dcolbm import tuning
from dcolbm.analysis.descriptions import BlockDescriptions
from dcolbm.model.activity import acting_on_changes
from dcolbm.model.influence import Network
from dcolbm.model.learner import Learner
from dcolbm.results.result import Result


@dataclass(frozen=True, eq=False)
class Nodes:
    """Groups of taxa: the taxon blocks, or the clades of a rank."""

    kind: str  # `taxon_block`, or the rank
    ids: list[str]
    taxa: list[str]  # what each holds, in words
    shares: NDArray  # (fitted samples, nodes)

    @classmethod
    def of_blocks(cls, model: Result) -> "Nodes":
        order, blocks = np.argsort(model.taxon_axis.numbers), BlockDescriptions(model).taxon_blocks
        ids, taxa = ([str(blocks[k][part]) for k in order] for part in ("number", "name"))
        return cls("taxon_block", ids, taxa, model.reads.shares[:, order])

    @property
    def headings(self) -> list[str]:
        return [f"{self.kind}_{each}" for each in self.ids]


def edges(learner: Learner, nodes: Nodes, inputs: list[str], seed: int) -> pd.DataFrame:
    """Strongest first. Stability is the share of resamples that have the edge, with its sign."""
    weights = _weights(learner.forecaster.network, len(nodes.ids), len(inputs))
    sources, targets = np.nonzero(weights)
    found, rng = weights[sources, targets], np.random.default_rng(seed)
    again = np.zeros(len(found))
    for _ in range(tuning.EDGE_RESAMPLES if len(found) else 0):
        resampled = _weights(learner.resampled(rng), len(nodes.ids), len(inputs))
        again += np.sign(resampled[sources, targets]) == np.sign(found)
    ids, taxa = (
        np.array(nodes.ids + inputs, object),
        np.array(nodes.taxa + [""] * len(inputs), object),
    )
    table = pd.DataFrame(
        {
            "source": ids[sources],
            "target": ids[targets],
            "weight": found,
            "stability": again / tuning.EDGE_RESAMPLES,
            "kind": np.where(sources < len(nodes.ids), nodes.kind, "input").astype(object),
            "source_taxa": taxa[sources],
            "target_taxa": taxa[targets],
        }
    )
    return table.iloc[np.argsort(-np.abs(found), kind="stable")].reset_index(drop=True)


def _weights(network: Network | None, n_nodes: int, n_inputs: int) -> NDArray:
    """An input's is the sum of its effects from the start of a step and from its end."""
    if network is None:
        return np.zeros((n_nodes + n_inputs, n_nodes))
    of_nodes, at_start, at_end = np.split(network.weights, [n_nodes, n_nodes + n_inputs])
    return np.vstack([of_nodes, at_start + at_end])


def responses(learner: Learner, nodes: Nodes, n_steps: int) -> pd.DataFrame:
    """What the map makes of doubling each node in turn, while the others are as usual."""
    size = len(nodes.ids)
    network = learner.forecaster.network
    weights = np.diag(learner.baseline.memory) + (network.weights[:size] if network else 0)
    doubled = expit(np.log(2) * np.eye(size))
    changes = logit(acting_on_changes(weights).forecast(doubled, n_steps)) / np.log(2)
    raised, steps, targets = np.nonzero(np.abs(changes.swapaxes(0, 1)) >= tuning.LEAST_RESPONSE)
    ids = np.array(nodes.ids, object)
    table = {"raised": ids[raised], "step": steps + 1, "target": ids[targets]}
    return pd.DataFrame(table | {"log2_fold_change": changes[steps, raised, targets]})
