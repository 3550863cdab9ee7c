"""The part of a store that is fitted, and why the rest is not."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm.engine.executor import Executor
from dcolbm.engine.survey import survey
from dcolbm.store.store import Store
from dcolbm.store.view import View


@dataclass(frozen=True)
class Selection:
    view: View  # with no empty taxon or sample
    depths: NDArray  # of the view's samples
    taxon_nodes: NDArray  # for each of the store's taxa, the view's, or -1
    sample_nodes: NDArray
    taxon_facts: pd.DataFrame
    sample_facts: pd.DataFrame


def select(store: Store, executor: Executor) -> Selection:
    totals = survey(store.view, executor)
    taxa, samples = totals.prevalence > 0, totals.depths > 0
    taxon_facts = {
        "lineage": store.lineages,
        "total": totals.taxon_totals,
        "prevalence": totals.prevalence,
        "reason": np.where(taxa, "", "no reads").astype(object),
    }
    sample_facts = {
        "depth": totals.sample_totals,
        "reason": np.where(samples, "", "no reads").astype(object),
    }
    return Selection(
        store.view.with_samples(samples).with_taxa(taxa),
        totals.depths[samples],
        np.where(taxa, np.cumsum(taxa) - 1, -1),
        np.where(samples, np.cumsum(samples) - 1, -1),
        pd.DataFrame(taxon_facts),
        pd.DataFrame(sample_facts),
    )
