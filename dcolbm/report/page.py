"""`report.html`. Jinja escapes every value, and the page has no script and loads nothing."""

import base64
import io
import shlex
import warnings
from dataclasses import replace
from functools import cache
from pathlib import PurePath
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from dcolbm import tuning
from dcolbm.analysis.chronicle import chronicle
from dcolbm.analysis.clades import departures
from dcolbm.analysis.descriptions import BlockDescriptions, short
from dcolbm.analysis.modules import findings
from dcolbm.analysis.sentences import counted, sentences
from dcolbm.options import DynamicsOptions, flag
from dcolbm.report import course, graphs, structure, studies, trust
from dcolbm.results.collection import CollectionResult
from dcolbm.results.comparison import ComparisonResult
from dcolbm.results.dynamics import DynamicsResult
from dcolbm.results.network import NetworkResult
from dcolbm.results.result import Result


def fit_page(model: Result, comparison: ComparisonResult, dynamics: DynamicsResult | None) -> str:
    compared = sentences(comparison)
    return _rendered("fit.html", model, fit=_facts(model), compared=compared, dynamics=dynamics)


def collection_page(collection: CollectionResult) -> str:
    groups = [_facts(model) for model in collection.models[: tuning.GROUPS_SHOWN]]
    return _rendered("collection.html", collection.models[0], collection=collection, groups=groups)


def dynamics_page(model: Result, dynamics: DynamicsResult, options: DynamicsOptions) -> str:
    return _rendered("dynamics.html", model, dynamics=dynamics, asked=options.recorded())


def network_page(network: NetworkResult, fit: str | None) -> str:
    asked = network.provenance.options | ({"fit": fit} if fit else {})
    template = _templates().get_template("network.html")
    return template.render(
        network=network, provenance=network.provenance, said=findings(network), asked=asked
    )


def _rendered(template: str, model: Result, **more: Any) -> str:
    """The `model` gives the law and the provenance, which a collection's groups share."""
    shared = {"calibration": model.calibration, "record": model.record}
    return (
        _templates()
        .get_template(template)
        .render(provenance=model.record.provenance, **shared, **more)
    )


def _facts(model: Result) -> dict[str, Any]:
    samples, taxa = model.fitted_samples, model.fitted_taxa
    scores = {
        "samples": samples["probability"],
        "taxa": taxa["probability"],
        "in_type": samples["type_stability"],
        "in_block": samples["block_stability"],
        "taxa_in_block": taxa["block_stability"],
    }
    return {
        "model": model,
        "described": BlockDescriptions(model),
        "types": _types(model),
        "departures": departures(model),
        "sure": {
            name: (values >= tuning.SURE_PROBABILITY).mean()
            for name, values in scores.items()
            if values.notna().all()
        },
        "follows": _follows(model),
    }


def _types(model: Result) -> dict[str, Any] | None:
    """Two or more, described as the blocks of the cut that gives them."""
    if not model.typing or len(model.types) == 1:
        return None
    # The cut need not sift the ids out of the metadata again, or pool each sample's shares.
    lean = replace(model, metadata=model.descriptors, abundances=None)
    coarse, rows = lean.cut(sample_blocks=len(model.types)), model.types.set_index("type")
    described = BlockDescriptions(coarse)
    cards = [facts | rows.loc[facts["type"]].to_dict() for facts in described.sample_blocks]
    return {"cards": cards, "telling": described.telling, "follows": _follows(coarse)}


def _follows(model: Result) -> dict[str, float]:
    return dict(zip(model.associations["column"], model.associations["strength"], strict=True))


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dcolbm.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        chronicle=chronicle,
        course=course,
        graphs=graphs,
        structure=structure,
        studies=studies,
        trust=trust,
        tuning=tuning,
        command=_command,
    )
    environment.filters.update(
        png=_png,
        short=short,
        known=pd.notna,
        file_name=lambda path: PurePath(path).name,
        number=lambda value: f"{value:,.0f}",
        percent=lambda value: (
            f"{value:.0%}" if value >= 0.095 else f"{value:.1%}" if value >= 0.001 else "<0.1%"
        ),
        counted=counted,
    )
    return environment


def _png(figure: Figure) -> str:
    buffer = io.BytesIO()
    with warnings.catch_warnings():  # An id in a script that the font lacks is still in the text.
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(buffer, format="png", dpi=150, pil_kwargs={"compress_level": 3})
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def _command(verb: str, arguments: list[str], options: dict[str, Any], out: str = "OUT") -> str:
    words = ["dcolbm", verb, *arguments, "-o", out]
    for name, value in options.items():
        if isinstance(value, bool):
            words.append(flag(name if value else f"no_{name}"))
        else:
            for each in value if isinstance(value, list) else [value]:
                words += [flag(name), str(each)]
    return shlex.join(words)
