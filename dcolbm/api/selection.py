"""The part of a store that is fitted, and why the rest is not."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm.api import filters
from dcolbm.api.holdout import Hidden, hide
from dcolbm.engine.executor import Executor
from dcolbm.engine.survey import Survey, survey
from dcolbm.errors import InputError
from dcolbm.io.lineages import RANKS
from dcolbm.options import FilterOptions
from dcolbm.store.store import Store
from dcolbm.store.view import View

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Selection:
    view: View  # with no empty taxon or sample
    totals: Survey  # of the view
    taxon_nodes: NDArray  # for each of the store's taxa, the view's, or -1
    sample_nodes: NDArray
    taxon_facts: pd.DataFrame
    sample_facts: pd.DataFrame
    summary: dict[str, Any]  # what each filter removed, and what the other files cover
    hidden: Hidden | None  # the held-out cells, by the view's taxa and samples, or -1

    def leading_taxa(self) -> NDArray:
        """For each of the view's taxa, the store's. Of a collapsed one, its most abundant."""
        order = np.lexsort((-self.taxon_facts["total"], self.taxon_nodes))
        nodes, firsts = np.unique(self.taxon_nodes[order], return_index=True)
        return order[firsts[nodes >= 0]]


def select(store: Store, options: FilterOptions, executor: Executor, folder: Path) -> Selection:
    """Apply the filters, each to what the ones before it left."""
    sieve = _Sieve(store, executor)
    whole, taxon_facts = sieve.totals, {"lineage": store.lineages, **store.ranks}
    sieve.drop_empty("no reads")
    for conditions, keep in ((options.keep_samples, True), (options.drop_samples, False)):
        for condition in conditions:
            met = filters.meets(store.described_samples, condition)[sieve.sample_nodes >= 0]
            sieve.drop(f"--{'keep' if keep else 'drop'}-samples {condition}", samples=met != keep)
    for name in filters.names(options.exclude_taxa):
        sieve.drop(
            f"--exclude-taxa {name}", taxa=filters.within(store, name)[sieve.taxon_nodes >= 0]
        )
    if options.min_depth:
        if not all(batch.counts for batch in store.batches):
            raise InputError("--min-depth needs read counts, and the table holds proportions")
        sieve.drop(
            f"--min-depth {options.min_depth}", samples=sieve.totals.depths < options.min_depth
        )
    if options.rank:
        names = filters.collapsed(store, RANKS.index(options.rank))
        taxon_facts["collapsed_into"] = names
        sieve.collapse(f"--rank {options.rank}", names)
    if least := options.min_prevalence:
        rare = sieve.totals.prevalence < (least * sieve.view.n_samples if least < 1 else least)
        sieve.drop(f"--min-prevalence {least:g}", taxa=rare)
    sieve.drop_empty("no reads after the filters")
    hidden = None
    if options.hold_out_in and not options.hold_out:
        raise InputError("--hold-out-in needs --hold-out")
    if options.hold_out:
        eligible = np.ones(len(store.samples), bool)
        if options.hold_out_in:
            eligible = filters.meets(store.described_samples, options.hold_out_in)
        hidden = sieve.hide(options.hold_out, options.seed, folder / "held-in", eligible)

    taxon_facts |= {"total": whole.taxon_totals, "prevalence": whole.prevalence}
    matches = filters.coverage(store, whole)
    for name, match in matches.items():
        if match["unmatched"]:
            what = "samples" if name == "metadata" else "taxa"
            message = "%d %s, with %.2f%% of the reads, are not in the %s. They stay in the fit"
            _log.warning(message, match["unmatched"], what, 100 * match["unmatched_reads"], name)
    return Selection(
        sieve.view,
        sieve.totals,
        sieve.taxon_nodes,
        sieve.sample_nodes,
        pd.DataFrame(taxon_facts | {"reason": sieve.taxon_reasons}),
        pd.DataFrame({"depth": whole.sample_totals, "reason": sieve.sample_reasons}),
        {
            "filters": sieve.steps,
            "matches": matches,
            "n_missing": sum(s.stored.n_missing for s in store.view.shards),
        },
        hidden,
    )


class _Sieve:
    """A view that shrinks, and remembers why."""

    def __init__(self, store: Store, executor: Executor) -> None:
        self._executor, self.view = executor, store.view
        self.totals = survey(self.view, executor)
        self.taxon_nodes = np.arange(self.view.n_taxa)
        self.sample_nodes = np.arange(self.view.n_samples)
        self.taxon_reasons = np.full(self.view.n_taxa, "", object)
        self.sample_reasons = np.full(self.view.n_samples, "", object)
        self.steps: list[dict[str, Any]] = []

    def drop(
        self, reason: str, taxa: NDArray | None = None, samples: NDArray | None = None
    ) -> None:
        """Leave out the view's taxa and samples that are true in these masks."""
        taxa = np.zeros(self.view.n_taxa, bool) if taxa is None else taxa
        samples = np.zeros(self.view.n_samples, bool) if samples is None else samples
        if taxa.all() or samples.all():
            raise InputError(f"nothing is left to fit after the filter: {reason}")
        reads = self.totals.taxon_totals[taxa].sum() + self.totals.sample_totals[samples].sum()
        self._record(reason, int(taxa.sum()), int(samples.sum()), float(reads))
        for dropped, nodes, reasons in (
            (taxa, self.taxon_nodes, self.taxon_reasons),
            (samples, self.sample_nodes, self.sample_reasons),
        ):
            after = np.append(np.where(dropped, -1, np.cumsum(~dropped) - 1), -1)[nodes]
            reasons[(nodes >= 0) & (after < 0)] = reason.removeprefix("--")
            nodes[:] = after
        self.view = self.view.with_samples(~samples).with_taxa(~taxa)
        self.totals = (
            survey(self.view, self._executor) if reads else self.totals.subset(~taxa, ~samples)
        )

    def drop_empty(self, reason: str) -> None:
        taxa, samples = self.totals.prevalence == 0, self.totals.depths == 0
        if taxa.any() or samples.any():
            self.drop(reason, taxa, samples)

    def collapse(self, reason: str, names: NDArray) -> None:
        kept = self.taxon_nodes >= 0
        self.taxon_nodes[kept] = groups = pd.factorize(names[kept])[0]
        self._record(reason, self.view.n_taxa - int(groups.max()) - 1, 0, 0.0)
        self.view = self.view.grouped(groups)
        self.totals = survey(self.view, self._executor)

    def hide(self, share: float, seed: int, folder: Path, eligible: NDArray) -> Hidden:
        n_nonzero = int(self.totals.prevalence.sum())
        self.view, hidden = hide(
            self.view, n_nonzero, share, seed, folder, eligible[self.sample_nodes >= 0]
        )
        self.totals = survey(self.view, self._executor)
        hidden = replace(
            hidden,
            totals=self.totals.sample_totals[hidden.samples],
            depths=self.totals.depths[hidden.samples],
        )
        taxa, samples = (
            np.where(each > 0, np.cumsum(each > 0) - 1, -1)
            for each in (self.totals.prevalence, self.totals.depths)
        )
        self.drop_empty("no reads outside the held-out cells")
        return replace(hidden, taxa=taxa[hidden.taxa], samples=samples[hidden.samples])

    def _record(self, reason: str, taxa: int, samples: int, reads: float) -> None:
        step = {"taxa_removed": taxa, "samples_removed": samples, "reads_removed": reads}
        self.steps.append({"filter": reason.removeprefix("--"), **step})
        _log.info("%s: %d fewer taxa and %d fewer samples", reason, taxa, samples)
