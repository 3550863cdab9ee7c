"""`report.html`. Jinja escapes every value, and the page has no script and loads nothing."""

import base64
import io
import shlex
import warnings
from functools import cache
from pathlib import PurePath
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

from dcolbm.options import flag
from dcolbm.report import structure, studies, trust
from dcolbm.report.blocks import Reading, short
from dcolbm.results.clades import departures
from dcolbm.results.collection import Collection
from dcolbm.results.model import Model

_BROAD_FROM, _BROAD = 10, 6  # With so many sample blocks, the page begins with so few groups.
_GROUPS_SHOWN = 4


def page(result: Model | Collection) -> str:
    if isinstance(result, Collection):
        groups = [_facts(model) for model in result.models[:_GROUPS_SHOWN]]
        return (
            _templates()
            .get_template("collection.html")
            .render(collection=result, summary=result.summary, groups=groups)
        )
    return _templates().get_template("fit.html").render(summary=result.summary, fit=_facts(result))


def _facts(model: Model) -> dict[str, Any]:
    broad = None
    if model.sums.shape[1] >= _BROAD_FROM:
        coarse = model.cut(sample_blocks=_BROAD)
        pairs = np.unique(
            [coarse.sample_axis.labels, model.sample_axis.numbers[model.sample_axis.labels]], axis=1
        )
        broad = [
            facts | {"members": pairs[1][pairs[0] == k]}
            for k, facts in enumerate(Reading(coarse).sample_blocks)
        ]
    return {
        "model": model,
        "reading": Reading(model),
        "broad": broad,
        "departures": departures(model),
        "sure": {
            name: (getattr(model, name)["probability"].dropna() >= 0.9).mean()
            for name in ("samples", "taxa")
        },
        "follows": dict(
            zip(model.associations["column"], model.associations["strength"], strict=True)
        ),
    }


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dcolbm.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(structure=structure, studies=studies, trust=trust, command=_command)
    environment.filters.update(
        png=_png,
        short=short,
        file_name=lambda path: PurePath(path).name,
        number=lambda value: f"{value:,.0f}",
        percent=lambda value: (
            f"{value:.0%}" if value >= 0.095 else f"{value:.1%}" if value >= 0.001 else "<0.1%"
        ),
        counted=lambda count, one, many=None: (
            f"{count:,} {one if count == 1 else many or one + 's'}"
        ),
    )
    return environment


def _png(figure: Figure) -> str:
    buffer = io.BytesIO()
    with warnings.catch_warnings():  # An id in a script that the font lacks is still in the text.
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(buffer, format="png", dpi=150, pil_kwargs={"compress_level": 3})
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def _command(summary: dict[str, Any], verb: str) -> str:
    words = ["dcolbm", verb, *summary["data"], "-o", "OUT"]
    for name, value in summary["options"].items():
        if isinstance(value, bool):
            words.append(flag(name if value else f"no_{name}"))
        else:
            for each in value if isinstance(value, list) else [value]:
                words += [flag(name), str(each)]
    return shlex.join(words)
