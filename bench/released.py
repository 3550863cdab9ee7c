"""This checkout beside 0.1.0, with default settings. Name `panel` or `compendium` to run one.

On the panel of labelled tables, each table gets a warm process for each version.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

from bench import tables
from bench.measure import heading, row, run, workspace
from bench.tables import simulated

CHECKOUT, RELEASE = Path(__file__).resolve().parents[1], "96991ed"
SMALL = 1000  # samples
SEEDS = range(3)


def released(folder):
    """The source of the release, from git."""
    source = folder / RELEASE
    source.mkdir(exist_ok=True)
    archive = subprocess.check_output(["git", "archive", RELEASE, "dcolbm"], cwd=CHECKOUT)
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    return source


def python(source, *arguments):
    return run("env", f"PYTHONPATH={source}", sys.executable, "-P", *arguments)


def searches(source, table, seeds):
    output = python(source, CHECKOUT / "bench/searches.py", table, *seeds).output
    return pd.DataFrame(map(json.loads, output.splitlines()))


def panel(source, seeds):
    heading("table", "taxa x samples", "0.1.0", "now", "ratio", "now, with types and stability")
    small = []
    for name, table in tables.panel().query("kind == 'types'")["table"].items():
        old, new = (searches(each, table, seeds) for each in (source, CHECKOUT))
        before, now = old["seconds"].mean(), new["seconds"].mean()
        size = f"{old['taxa'][0]:,} x {old['samples'][0]:,}"
        times = (f"{before:.2f} s", f"{now:.2f} s", f"{now / before:.2f}")
        row(name, size, *times, f"{now + new['appraisal'].mean():.2f} s")
        if old["samples"][0] < SMALL:
            small.append(now / before)
    print(f"\nGeometric mean of the ratios under {SMALL:,} samples: {gmean(small):.3f}")


def compendium(source, folder):
    """The whole command, by turns. The first run of each may have to compile, and is left out."""
    store, _ = simulated(folder, "compendium", preset="compendium")
    fit = ("-m", "dcolbm", "fit", store, "-o", folder / "result", "--overwrite")
    heading("compendium preset", "0.1.0", "now", "ratio", "memory: 0.1.0", "now")
    for name, options in (("two workers", ("--workers", 2)), ("no options", ())):
        runs = [[python(each, *fit, *options) for each in (source, CHECKOUT)] for _ in range(4)]
        measures = np.median([[(r.seconds, r.peak_gib) for r in pair] for pair in runs[1:]], axis=0)
        (before, now), peaks = measures.T
        times = (f"{before:.1f} s", f"{now:.1f} s", f"{now / before:.2f}")
        row(name, *times, *(f"{peak:.2f} GiB" for peak in peaks))


if __name__ == "__main__":
    with workspace() as folder:
        source, parts = released(folder), sys.argv[1:] or ["panel", "compendium"]
        if "panel" in parts:
            panel(source, SEEDS)
        if "compendium" in parts:
            compendium(source, folder)
