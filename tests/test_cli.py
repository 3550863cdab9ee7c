import json
import subprocess
import sys
from dataclasses import fields

import pytest

import dcolbm
from bench.tables import ari, planted
from dcolbm.io.lineages import RANKS
from dcolbm.model.laws import LAWS
from dcolbm.options import CollectionOptions
from dcolbm.search.collections.joint import FREE_AXES


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--sample-blocks", 0], "--sample-blocks must be a whole number from 1"),
        (["--sample-blocks", 45], "only 44 can be fitted"),
        (["--seed", -1], "--seed must be"),
        (["--dispersion", "nan"], "--dispersion must be"),
        (["--law", "poisson", "--dispersion", 2], "for the hellinger law"),
        (["--memory-limit", "lots"], "a size such as 2GB"),
        (["--workers", 2, "--scheduler", "tcp://127.0.0.1:1"], "not both"),
    ],
)
def test_bad_options_are_named(cli, table_file, tmp_path, arguments, words):
    assert words in cli("fit", table_file, "-o", "out", *arguments, status=1).output
    assert list(tmp_path.iterdir()) == [table_file]


def test_a_misspelt_option_in_python_gets_a_suggestion(table_file):
    with pytest.raises(dcolbm.InputError, match="'sample_blocks'"):
        dcolbm.fit(table_file, samples_blocks=3)


def test_bad_input_ends_without_a_traceback(command):
    process = command("fit", "absent.tsv", "-o", "out")
    error = process.communicate()[1]
    assert process.returncode == 1 and "absent.tsv: No such file" in error
    assert "Traceback" not in error and "\x1b" not in error


def test_help_loads_no_heavy_library():
    code = "import sys, dcolbm.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "dask", "numba", "zarr", "ete3"} & set(loaded)


def test_a_simulated_table_is_the_same_as_a_store_and_as_text(cli, tmp_path):
    facts = []
    for name in ("a.zarr", "b.csv.gz"):
        cli("simulate", "-o", name, "--studies", 3)
        facts.append(json.loads(cli("info", name, "--json").stdout))
    for name in ("n_taxa", "n_samples", "n_nonzero", "total_count", "depth"):
        assert facts[0][name] == facts[1][name]
    assert facts[0]["n_nonzero"] == pytest.approx(800 * 80, rel=0.05)
    model = dcolbm.fit(tmp_path / "b.csv.gz", restarts=2)
    assert ari(model.samples, planted(tmp_path / "b.truth", "samples")) > 0.9
    assert "exists already" in cli("simulate", "-o", "a.zarr", status=1).output


def test_the_choices_of_the_options_are_those_of_the_code():
    """`options.py` can't import them and stay quick to load."""
    choices = {each.name: each.metadata["kind"] for each in fields(CollectionOptions)}
    assert (choices["law"], choices["rank"], choices["model"]) == (
        tuple(LAWS),
        RANKS,
        (*FREE_AXES, "auto"),
    )
