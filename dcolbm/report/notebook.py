"""What a notebook shows of a result. It draws nothing, so it needs no Matplotlib."""

from html import escape

import pandas as pd

from dcolbm.analysis.chronicle import chronicle
from dcolbm.analysis.descriptions import BlockDescriptions, short
from dcolbm.analysis.sentences import sentences, verdict
from dcolbm.results.collection import CollectionResult
from dcolbm.results.comparison import ComparisonResult
from dcolbm.results.dynamics import DynamicsResult
from dcolbm.results.result import Result


def model_html(model: Result, comparison: ComparisonResult, dynamics: DynamicsResult | None) -> str:
    sizes = (
        f"{len(model.taxon_axis.labels):,} taxa are in {model.sums.shape[0]} blocks, and "
        f"{len(model.sample_axis.labels):,} samples in {model.sums.shape[1]}"
    )
    if model.record.network:
        sizes = f"{len(model.taxon_axis.labels):,} nodes are in {len(model.sums)} blocks"
    html = _list(f"dcolbm.Model, {model.law.name}", [verdict(model), sizes, *model.record.warnings])
    if model.typing:
        leading = BlockDescriptions(model).leading_markers
        names = [
            ", ".join(short(name) for name, _ in leading.get(("type", number), []))
            for number in model.types["type"]
        ]
        html += _table(model.types.assign(markers=names))
    return html + comparison_html(comparison) + (dynamics_html(dynamics) if dynamics else "")


def collection_html(collection: CollectionResult) -> str:
    rows = [
        (k, ", ".join(names), *model.sums.shape, model.summary["sample_types"])
        for k, (names, model) in enumerate(
            zip(collection.groups, collection.models, strict=True), 1
        )
    ]
    columns = ["group", "tables", "taxon_blocks", "sample_blocks", "sample_types"]
    title = f"dcolbm.Collection, model {collection.models[0].record.model}"
    return _list(title, []) + _table(pd.DataFrame(rows, columns=columns))


def comparison_html(comparison: ComparisonResult) -> str:
    return findings_html(sentences(comparison))


def dynamics_html(dynamics: DynamicsResult) -> str:
    return findings_html(chronicle(dynamics))


def findings_html(findings: list[tuple[str, list[str]]]) -> str:
    return "".join(_list(*each) for each in findings)


def _list(title: str, items: list[str]) -> str:
    lines = "".join(f"<li>{escape(item)}</li>" for item in items if item)
    return f"<p><b>{escape(title)}</b></p><ul>{lines}</ul>"


def _table(table: pd.DataFrame) -> str:
    return table.astype(object).where(table.notna(), "").to_html(index=False, border=0)
