"""What dcolbm understands of an input."""

from typing import Any

import numpy as np

from dcolbm.api.filters import coverage
from dcolbm.api.inputs import Data, as_store
from dcolbm.api.workspace import workspace
from dcolbm.engine.executor import Executor
from dcolbm.engine.survey import survey
from dcolbm.options import InputOptions


def info(data: Data, **options: Any) -> dict[str, Any]:
    """Sizes, depths and formats. Empty taxa and samples count."""
    with (
        workspace(None, None) as folder,
        as_store([data], InputOptions.of(options), folder) as store,
    ):
        totals = survey(store.view, Executor())
        n_taxa, n_samples = len(totals.prevalence), len(totals.depths)
        n_nonzero, total = int(totals.prevalence.sum()), float(totals.sample_totals.sum())
        counts = all(batch.counts for batch in store.batches)
        depths = np.quantile(totals.sample_totals, [0, 0.25, 0.5, 0.75, 1]).tolist()

        def of_batches(name: str) -> str:
            values = (batch.source.get(name) for batch in store.batches)
            return "; ".join(dict.fromkeys(filter(None, values)))

        return {
            "n_taxa": n_taxa,
            "n_samples": n_samples,
            "n_nonzero": n_nonzero,
            "total_count": int(total) if counts else total,
            "n_missing": sum(shard.stored.n_missing for shard in store.view.shards),
            "values": "counts" if counts else "not whole numbers",
            "sparsity": 1 - n_nonzero / (n_taxa * n_samples),
            "empty_taxa": int((totals.prevalence == 0).sum()),
            "empty_samples": int((totals.depths == 0).sum()),
            "depth": dict(zip(("min", "q1", "median", "q3", "max"), depths, strict=True)),
            "format": of_batches("format"),
            "orientation": of_batches("orientation"),
            "orientation_evidence": of_batches("evidence"),
            "level": of_batches("level") or None,
            "ranks": list(store.ranks),
            "metadata_columns": list(store.metadata),
            **coverage(store, totals),
            "batches": {
                b.name: len(rows) for b, rows in zip(store.batches, store.batch_rows, strict=True)
            },
        }
