"""`report.html`. Jinja escapes every value, and the page runs only its own two scripts."""

import base64
import hashlib
import shlex
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from pathlib import PurePath
from typing import Any

import jinja2
import pandas as pd

from dcolbm import tuning
from dcolbm.analysis import abstract
from dcolbm.analysis.chronicle import chronicle
from dcolbm.analysis.descriptions import BlockDescriptions, short
from dcolbm.analysis.modules import findings
from dcolbm.analysis.sentences import counted, sentences
from dcolbm.data.variables import Variable, categories, variable
from dcolbm.io.metadata import find_column, has_column
from dcolbm.options import AssignOptions, CompareOptions, DynamicsOptions, flag
from dcolbm.report import listings, payloads
from dcolbm.report.charts import course, graphs, maps, structure, studies, taxa, trust
from dcolbm.results.collection import CollectionResult
from dcolbm.results.comparison import ComparisonResult
from dcolbm.results.dynamics import DynamicsResult
from dcolbm.results.network import NetworkResult
from dcolbm.results.result import Result


def fit_page(model: Result, comparison: ComparisonResult, dynamics: DynamicsResult | None) -> str:
    settings = model.record.provenance.settings
    compared = _compared(model, comparison, settings.study or settings.adjust_for)
    return _of_model("fit.html", model, dynamics=dynamics, **compared)


def collection_page(collection: CollectionResult) -> str:
    fits = list(map(BlockDescriptions, collection.models[: tuning.GROUPS_SHOWN]))
    return _of_model("collection.html", collection.models[0], collection=collection, fits=fits)


def comparison_page(model: Result, comparison: ComparisonResult, options: CompareOptions) -> str:
    compared = _compared(model, comparison, options.study)
    return _of_model("compare.html", model, asked=options.recorded(), **compared)


def assignment_page(model: Result, placed: pd.DataFrame, options: AssignOptions) -> str:
    return _of_model("assign.html", model, placed=placed, asked=options.recorded())


def dynamics_page(model: Result, dynamics: DynamicsResult, options: DynamicsOptions) -> str:
    return _of_model("dynamics.html", model, dynamics=dynamics, asked=options.recorded())


def network_page(network: NetworkResult, fit: str | None) -> str:
    asked = network.provenance.options | ({"fit": fit} if fit else {})
    facts = {"network": network, "said": findings(network), "asked": asked}
    return rendered("network.html", provenance=network.provenance, **facts)


def rendered(template: str, **facts: Any) -> str:
    return _templates().get_template(template).render(**facts)


def _of_model(template: str, model: Result, **more: Any) -> str:
    """The `model` gives the law and the provenance, which a collection's groups share."""
    shared = {"calibration": model.calibration, "record": model.record}
    fit = BlockDescriptions(model)
    return rendered(template, fit=fit, provenance=model.record.provenance, **shared, **more)


def _compared(model: Result, comparison: ComparisonResult, study: str | None) -> dict[str, Any]:
    """Each column as the comparison read it."""
    columns: list[Variable] = [
        variable(model.metadata[test.column], test.kind == "numbers")
        for test in comparison.tests.itertuples()
    ]
    studies = None
    if study and has_column(model.metadata, study):
        studies = categories(model.metadata[find_column(model.metadata, study)])
    return {
        "comparison": comparison,
        "said": sentences(comparison),
        "columns": columns,
        "study": studies,
    }


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dcolbm.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # A template is compiled for one use.
    )
    for module in (
        abstract,
        course,
        graphs,
        listings,
        maps,
        payloads,
        structure,
        studies,
        taxa,
        trust,
        tuning,
    ):
        environment.globals[module.__name__.rpartition(".")[2]] = module
    environment.globals.update(
        chronicle=chronicle, command=_command, scripts=_scripts, static=_static
    )
    environment.filters.update(
        short=short,
        known=pd.notna,
        file_name=lambda path: PurePath(path).name,
        number=lambda value: f"{value:,.0f}",
        percent=lambda value: (
            f"{value:.0%}" if value >= 0.095 else f"{value:.1%}" if value >= 0.001 else "<0.1%"
        ),
        counted=counted,
        moment=lambda text: (
            datetime.fromisoformat(text).astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC")
        ),
    )
    return environment


def _static(name: str) -> str:
    return (files("dcolbm.report") / "static" / name).read_text("utf-8")


@cache
def _scripts() -> dict[str, str]:
    """By the hashes under which the page's policy lets them run."""
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")
    return {
        f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'": script
        for script in (plotly, _static("report.js"))
    }


def _command(verb: str, arguments: list[str], options: dict[str, Any], out: str = "OUT") -> str:
    words = ["dcolbm", verb, *arguments, "-o", out]
    for name, value in options.items():
        if isinstance(value, bool):
            words.append(flag(name if value else f"no_{name}"))
        else:
            for each in value if isinstance(value, list) else [value]:
                words += [flag(name), str(each)]
    return shlex.join(words)
