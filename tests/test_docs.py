"""The examples, and the commands and snippets of the docs, run as written."""

import ast
import doctest
import gzip
import inspect
import os
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest

import dcolbm
from dcolbm import options
from dcolbm.cli.main import commands
from dcolbm.service import config
from tools.write_stub import stub

ROOT = Path(__file__).parents[1]


def run(folder, *line):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        line, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("one_study", "cut 1"),
        ("several_studies", "groups of [3] tables"),
        ("weekly_batches", "'batches_added': ['week2']"),
    ],
)
def test_examples(tmp_path, name, words):
    assert words in run(tmp_path, sys.executable, ROOT / f"examples/{name}.py")


def test_the_covariates_example(data, tmp_path):
    files = (data / f"fungus_tree/{name}.tsv" for name in ("fungus_tree", "tree_genetic_distance"))
    assert "distance axis 2" in run(
        tmp_path, sys.executable, ROOT / "examples/covariates.py", *files
    )


def test_the_regions_example(data, tmp_path):
    files = (data / "compendium" / name for name in ("phyla.csv.gz", "sample_metadata.tsv.gz"))
    said = run(tmp_path, "sh", ROOT / "examples/regions.sh", *files)
    assert "differ with region" in said and "of 407 studies" in said and "Type 1: from" in said


def test_the_recurrence_example(data, tmp_path):
    said = run(tmp_path, "sh", ROOT / "examples/recurring_types.sh", *sorted(data.glob("gut7/*")))
    assert "Type 1 recurs" in said
    assert re.search("does not recur: .* from WANDRO_PRETERMS", said)


def test_the_compendium_example_on_a_small_file_in_its_layout(tmp_path, counts):
    (source := tmp_path / "source").mkdir()
    lines = ['"","sample",' + ",".join(f'"Bacteria.P{k % 3}.C.O.F.G{k}"' for k in range(60))]
    lines += [
        f'"{k}","PRJ{k % 2}_SRR{k}",' + ",".join(map(str, 10 * row))
        for k, row in enumerate(counts.T)
    ]
    (source / "taxonomic_table.csv.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    (source / "sample_metadata.tsv").write_text(
        "srs\tproject\tsrr\n" + "".join(f"x\tPRJ{k % 2}\tSRR{k}\n" for k in range(45))
    )
    run(tmp_path, sys.executable, ROOT / "examples/compendium.py", source.as_uri())
    assert dcolbm.load(tmp_path / "compendium_result").summary["studies"] == ["PRJ0", "PRJ1"]


@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/tutorial.md", "docs/dynamics.md", "docs/networks.md", "docs/report.md"],
)
def test_snippets(tmp_path, page):
    """But for those that install and test, which CI itself has just run."""
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    for language, code in blocks:
        if language == "python":
            run(tmp_path, sys.executable, "-c", code)
        elif not re.search(r"^(make|pip|python3) ", code, re.MULTILINE):
            run(tmp_path, "bash", "-ec", code)
    assert list(tmp_path.glob("*/report.html"))


def test_the_reference_names_every_command_and_option():
    text = (ROOT / "docs/reference.md").read_text()
    kinds = (
        options.FitOptions,
        options.CollectionOptions,
        options.IngestOptions,
        options.AssignOptions,
        options.CompareOptions,
        options.DynamicsOptions,
        options.NetworkOptions,
        options.SimulateOptions,
    )
    names = [f"dcolbm {name}" for name in commands.commands] + [
        f"dcolbm.{name}" for name in dcolbm.__all__
    ]
    names += [options.flag(each.name).replace("--", "-") for kind in kinds for each in fields(kind)]
    assert [name for name in names if name not in text] == []
    text = (ROOT / "docs/service.md").read_text()
    kinds = (config.Places, config.ClusterOptions, config.ServeOptions)
    assert [each.name for kind in kinds for each in fields(kind) if each.name not in text] == []


def public_objects():
    for name in [*dcolbm.__all__, "LatentBlockModel"]:
        value = getattr(dcolbm, name)
        yield name, value
        if name in ("Model", "Collection", "Store", "Dynamics"):
            for method in ("cut", "predict", "expected", "annotate", "save", "to_dask", "forecast"):
                if hasattr(value, method):
                    yield f"{name}.{method}", getattr(value, method)
    for name in dcolbm.figures.__all__:
        yield f"figures.{name}", getattr(dcolbm.figures, name)


PUBLIC = dict(public_objects())


@pytest.mark.parametrize(
    "name", [name for name in PUBLIC if not inspect.isclass(PUBLIC[name])] + ["LatentBlockModel"]
)
def test_a_public_docstring_is_whole_and_its_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(PUBLIC[name])
    assert re.search("^(Returns|Attributes)$", text, re.MULTILINE)
    assert "Parameters\n" in text or list(inspect.signature(PUBLIC[name]).parameters) == ["self"]
    example = doctest.DocTestParser().get_doctest(
        text, {"dcolbm": dcolbm, "pandas": pd}, name, None, 0
    )
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


def test_the_stub_for_editors_is_up_to_date():
    def functions(text):
        return [
            ast.dump(node) for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)
        ]

    assert functions((ROOT / "dcolbm/__init__.pyi").read_text()) == functions(stub()), "make stub"
