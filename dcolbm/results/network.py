"""A co-occurrence network and its modules."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from dcolbm.options import NetworkOptions
from dcolbm.results.record import Provenance


@dataclass(frozen=True, eq=False, repr=False)
class NetworkResult:
    correlations: pd.DataFrame  # with the taxon ids on both sides
    edges: pd.DataFrame
    taxa: pd.DataFrame  # every input taxon or, with a rank, every clade
    modules: pd.DataFrame
    agreement: pd.DataFrame | None  # with a fit's taxon blocks
    facts: dict[str, Any]
    options: NetworkOptions
    provenance: Provenance

    def __repr__(self) -> str:
        sizes = "{n_taxa_correlated} taxa, {n_edges} edges, {n_modules} modules"
        return f"<dcolbm.Network: {sizes.format_map(self.summary)}>"

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `summary.json` holds."""
        return {
            "n_taxa": len(self.taxa),
            "n_taxa_correlated": len(self.correlations),
            "n_edges": len(self.edges),
            "n_negative_edges": int((self.edges["correlation"] < 0).sum()),
            "n_modules": len(self.modules),
            "fdr": self.options.fdr,
            "min_correlation": self.options.min_correlation,
            **self.facts,
            **asdict(self.provenance),
            "warnings": self.warnings,
        }

    @property
    def warnings(self) -> list[str]:
        own = []
        if not self.provenance.counts:
            own.append("SparCC needs reads, so each sample's smallest value was taken as one read")
        if self.provenance.n_missing:
            own.append(
                "SparCC takes no missing cell, so the taxa with many, and then the samples with "
                "any, were left out"
            )
        return own + self.provenance.warnings

    @property
    def nodes(self) -> pd.DataFrame:
        """The rows of `taxa` that were correlated, in the order of `correlations`."""
        return self.taxa[self.taxa["reason"] == ""].drop(columns="reason")

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """By the names of their files."""
        square = self.correlations.reset_index(allow_duplicates=True)
        tables = {
            "correlations": square,
            "edges": self.edges,
            "taxa": self.taxa,
            "modules": self.modules,
        }
        return tables | ({} if self.agreement is None else {"agreement": self.agreement})
