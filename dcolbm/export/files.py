"""The files of a result."""

import json
import logging
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from dcolbm.analysis.clades import clades, departures
from dcolbm.analysis.markers import markers
from dcolbm.export.folder import publishing
from dcolbm.export.graphml import write_graphml
from dcolbm.export.other_tools import sample_metadata
from dcolbm.export.tree_files import write_tree_files
from dcolbm.io.spreadsheet import write_tsv
from dcolbm.options import AssignOptions, CompareOptions, DynamicsOptions
from dcolbm.report import page
from dcolbm.results.collection import CollectionResult
from dcolbm.results.comparison import ComparisonResult
from dcolbm.results.dynamics import DynamicsResult
from dcolbm.results.network import NetworkResult
from dcolbm.results.result import Result
from dcolbm.results.stored import write_model
from dcolbm.version import __version__

_log = logging.getLogger(__name__)


def save_model(
    model: Result,
    comparison: ComparisonResult,
    dynamics: DynamicsResult | None,
    out: Path,
    overwrite: bool,
    report: bool,
) -> None:
    with publishing(out, overwrite) as folder, _writing() as writer:
        writer.result(model, folder)
        writer.tables(comparison.tables, folder)
        if dynamics:
            writer.dynamics(dynamics, folder)
        if report:
            _write_report(folder, page.fit_page(model, comparison, dynamics))


def save_collection(collection: CollectionResult, out: Path, overwrite: bool, report: bool) -> None:
    tables = {
        name: getattr(collection, name) for name in ("samples", "taxa", "blocks", "proportions")
    }
    if all(model.typing for model in collection.models):
        tables["types"] = collection.types
    tables["dissimilarities"] = collection.dissimilarities.reset_index(allow_duplicates=True)
    tables["groups"] = pd.DataFrame(
        [(name, k) for k, names in enumerate(collection.groups, 1) for name in names],
        columns=["table", "group"],
    )
    with publishing(out, overwrite) as folder, _writing() as writer:
        for k, model in enumerate(collection.models, 1):
            (folder / f"group_{k}").mkdir()
            writer.result(model, folder / f"group_{k}")
        writer.tables(tables, folder)
        _write_summary(collection.summary, folder)
        if report:
            _write_report(folder, page.collection_page(collection))


def save_assignment(
    model: Result, samples: pd.DataFrame, options: AssignOptions, out: Path, overwrite: bool
) -> None:
    summary = {
        "n_samples": len(samples),
        "n_assigned": int(samples["block"].notna().sum()),
        "n_fitting_no_block": int((samples["block"].notna() & ~samples["fits"]).sum()),
    }
    tables, placed = {"samples": samples}, samples[samples["block"].notna()]
    if axes := list(samples.filter(like="axis_")):
        batch = [] if placed["sample_id"].is_unique else ["batch"]
        tables["map"] = placed[["sample_id", *axes, *batch]]
    with publishing(out, overwrite, for_model=False) as folder, _writing() as writer:
        writer.tables(tables, folder)
        _write_summary(summary, folder)
        if options.report:
            _write_report(folder, page.assignment_page(model, samples, options))


def save_comparison(
    model: Result, comparison: ComparisonResult, options: CompareOptions, out: Path, overwrite: bool
) -> None:
    with publishing(out, overwrite, for_model=False) as folder, _writing() as writer:
        writer.tables(comparison.tables, folder)
        _write_summary({"options": options.recorded(), "dcolbm": __version__}, folder)
        if options.report:
            _write_report(folder, page.comparison_page(model, comparison, options))


def save_dynamics(
    model: Result, dynamics: DynamicsResult, options: DynamicsOptions, out: Path, overwrite: bool
) -> None:
    with publishing(out, overwrite, for_model=False) as folder, _writing() as writer:
        writer.dynamics(dynamics, folder)
        _write_summary(
            dynamics.summary | {"options": options.recorded(), "dcolbm": __version__}, folder
        )
        if options.report:
            _write_report(folder, page.dynamics_page(model, dynamics, options))


def save_network(network: NetworkResult, fit: str | None, out: Path, overwrite: bool) -> None:
    """`fit` names the result that the modules were compared with."""
    with publishing(out, overwrite, for_model=False) as folder, _writing() as writer:
        writer.tables(network.tables, folder)
        _write_summary(network.summary, folder)
        nodes = network.nodes.rename(columns={"taxon_id": "id"})
        write_graphml(nodes, network.edges, folder / "network.graphml", directed=False)
        if network.options.report:
            _write_report(folder, page.network_page(network, fit))


@dataclass(frozen=True)
class _Writer:
    """Zarr and Arrow release the interpreter's lock, so they write while the report is drawn."""

    thread: ThreadPoolExecutor
    jobs: list[Future[Any]] = field(default_factory=list)

    def result(self, model: Result, folder: Path) -> None:
        _write_summary(model.summary, folder)
        self.jobs.append(self.thread.submit(write_model, model, folder / "model.zarr"))
        names = ["samples", "taxa", "blocks", "merges", "associations"]
        names += ["types"] if model.typing else []
        names += ["shares"] if model.abundances else []
        names += ["map", "taxon_map"] if model.latent else []
        for name in names:
            self.tables({name: getattr(model, name)}, folder)
        self.tables(
            model.tables | ({"markers": markers(model)} if model.abundances else {}), folder
        )
        if len(by_clade := clades(model)):
            self.tables({"clades": by_clade, "departures": departures(model)}, folder)
        for_others = {"sample_metadata": sample_metadata(model.samples, bool(model.typing))}
        self.tables(for_others, folder, keep_words=True)
        write_tree_files(model, folder)

    def dynamics(self, dynamics: DynamicsResult, folder: Path) -> None:
        self.tables(dynamics.tables, folder)
        if dynamics.course:
            write_graphml(*dynamics.graph(), folder / "network.graphml", directed=True)

    def tables(
        self, tables: dict[str, pd.DataFrame], folder: Path, keep_words: bool = False
    ) -> None:
        for name, table in tables.items():  # A frame is not to be shared between threads.
            path = folder / f"{name}.tsv"
            self.jobs.append(
                self.thread.submit(write_tsv, table.copy(deep=False), path, keep_words)
            )


@contextmanager
def _writing() -> Iterator[_Writer]:
    """When it ends, everything has been written, or nothing is being written any more."""
    writer = _Writer(ThreadPoolExecutor(1))
    try:
        yield writer
        escaped = sum(job.result() or 0 for job in writer.jobs)
    finally:
        writer.thread.shutdown(cancel_futures=True)
    if escaped:
        _log.warning(
            "%d cells begin like a spreadsheet formula. In the TSV files they have a leading ', "
            "which dcolbm takes off when it reads them, and other programs do not",
            escaped,
        )


def _write_summary(summary: dict[str, Any], folder: Path) -> None:
    (folder / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")


def _write_report(folder: Path, html: str) -> None:
    (folder / "report.html").write_text(html, encoding="utf-8")
