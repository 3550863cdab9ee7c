import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from bench import tables
from bench.crashes import Project
from dcolbm import tuning
from dcolbm.cli.main import commands

settings.register_profile(
    "quick",
    max_examples=25,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    if not tables.DATA.is_dir():
        pytest.skip(f"the public test data is not at {tables.DATA}; set DCOLBM_DATA")
    return tables.DATA


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command in this process, from the test's folder, and checks its exit status."""
    from click.testing import CliRunner

    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        result = CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def command(tmp_path):
    """Starts the command as a process of its own."""
    started = []

    def start(*arguments, before=(), **options):
        line = [*before, sys.executable, "-m", "dcolbm", *map(str, arguments)]
        pipe = subprocess.PIPE
        started.append(
            subprocess.Popen(line, cwd=tmp_path, stdout=pipe, stderr=pipe, text=True, **options)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def start():
    """Starts a process, and ends it and its children with the test."""
    started = []

    def run(*line, **options):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        started.append(
            subprocess.Popen(list(map(str, line)), start_new_session=True, **quiet, **options)
        )
        return started[-1]

    yield run
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="session")
def counts():
    """60 taxa x 45 samples in 3 x 3 clear blocks. Taxon 7 and sample 4 are empty."""
    rng = np.random.default_rng(0)
    alpha = np.array([[30, 1, 1], [1, 30, 1], [1, 1, 30]]) / 3
    table = rng.poisson(alpha[np.arange(60) % 3][:, np.arange(45) % 3])
    table[7], table[:, 4] = 0, 0
    return table


@pytest.fixture
def table_file(tmp_path, counts):
    import pandas as pd

    frame = pd.DataFrame(counts, [f"OTU{k}" for k in range(60)], [f"s{k}" for k in range(45)])
    frame.to_csv(tmp_path / "table.tsv", sep="\t")
    return tmp_path / "table.tsv"


@pytest.fixture
def project(tmp_path):
    """A config, and two files in its inbox."""
    project = Project(tmp_path)
    project.deliver()
    project.deliver()
    return project


@pytest.fixture
def small_shards(monkeypatch):
    """Cuts even a small table into many shards and chunks that stay on the disk, and a smaller pilot."""
    monkeypatch.setattr(tuning, "SHARD_NONZERO", 4000)
    monkeypatch.setattr(tuning, "CHUNK_NONZERO", (4000, 16_000))
    monkeypatch.setattr(tuning, "IN_MEMORY_NONZERO", 4000)
    monkeypatch.setattr(tuning, "PILOT_SAMPLES", (150, 150))


@pytest.fixture
def chromium():
    """A real browser, headless. It lasts one test, as its event loop would stop others' own."""
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)
