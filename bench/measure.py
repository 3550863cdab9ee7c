"""Clocks, a memory gauge and the plain sweep, which is the unit of cost."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from dcolbm.data.table import CountTable


@contextmanager
def workspace():
    """A temporary folder, or the one in DCOLBM_BENCH, which keeps simulated tables between runs."""
    if kept := os.environ.get("DCOLBM_BENCH"):
        Path(kept).mkdir(parents=True, exist_ok=True)
        yield Path(kept)
        return
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def fastest(function, repeats=5):
    """The least seconds that a call takes on one BLAS thread."""
    times = []
    with threadpool_limits(1):
        for _ in range(repeats):
            start = time.perf_counter()
            function()
            times.append(time.perf_counter() - start)
    return min(times)


@dataclass
class Run:
    seconds: float
    peak_gib: float  # resident memory, summed over the command's processes
    output: str | None  # None if the command was stopped at its cap


def run(*command, cap=None):
    """Run a command to its end, or for `cap` seconds."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=out, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            if cap and time.perf_counter() - start > cap:
                process.kill()
                process.wait()
                return Run(cap, peak / 2**30, None)
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                process.wait(0.1)
        seconds = time.perf_counter() - start
        log.seek(0)
        if process.returncode:
            raise RuntimeError(log.read()[-3000:])
        out.seek(0)
        return Run(seconds, peak / 2**30, out.read())


def dcolbm_command(*arguments):
    return run(sys.executable, "-m", "dcolbm", *arguments)


def in_memory(store, most_cells=np.inf):
    """A store's first shards as one CSR matrix (samples, taxa) in float64."""
    shards = store.table.shards
    count = np.searchsorted(np.cumsum([shard.n_nonzero for shard in shards]), most_cells) + 1
    return CountTable(shards[:count], store.table.n_taxa).matrix()


def plain_sweep(table, tau, theta):
    """SciPy in float64: the samples' memberships, and the table summed by them."""
    eta = (table @ tau) @ theta
    eta -= eta.max(axis=1, keepdims=True)
    np.exp(eta, out=eta)
    eta /= eta.sum(axis=1, keepdims=True)
    return table.T @ eta


def plain_sweep_seconds(store):
    """One plain sweep at 32 x 32, scaled by non-zeros from the first 30 million."""
    table, rng = in_memory(store, 3e7), np.random.default_rng(0)
    table.data = np.sign(table.data)
    tau, theta = rng.dirichlet(np.ones(32), table.shape[1]), rng.normal(size=(32, 32))
    return fastest(lambda: plain_sweep(table, tau, theta), 3) * store.table.n_nonzero / table.nnz


def row(*cells):
    """A row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*names):
    print()
    row(*names)
    row(*["---"] * len(names))
