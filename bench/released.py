"""This checkout beside 0.1.0, with default settings. Name `panel`, `compendium` or `report`.

On the panel of labelled tables, each table gets a warm process for each version. The release needs
`charset-normalizer` installed.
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


def preset(source, folder):
    """The compendium preset, as the release stores it: it can't open a later store."""
    if not (store := folder / "released.zarr").exists():
        python(source, "-m", "dcolbm", "simulate", "--preset", "compendium", "-o", store)
    return store


def compendium(source, folder):
    """The whole command, by turns. The first run of each may have to compile, and is left out."""
    store = preset(source, folder)
    fit = ("-m", "dcolbm", "fit", store, "-o", folder / "result", "--overwrite")
    heading("compendium preset", "0.1.0", "now", "ratio", "memory: 0.1.0", "now")
    for name, options in (("two workers", ("--workers", 2)), ("no options", ())):
        runs = [[python(each, *fit, *options) for each in (source, CHECKOUT)] for _ in range(4)]
        measures = np.median([[(r.seconds, r.peak_gib) for r in pair] for pair in runs[1:]], axis=0)
        (before, now), peaks = measures.T
        times = (f"{before:.1f} s", f"{now:.1f} s", f"{now / before:.2f}")
        row(name, *times, *(f"{peak:.2f} GiB" for peak in peaks))


def report(source, folder):
    """What it adds to saving a result, in a fresh process: the median of five, by turns."""
    entries, real = (
        tables.panel().loc[["chaillou", "soils88_ph", "hmp"]],
        tables.DATA / "compendium",
    )
    inputs = {name: (each.table, "--metadata", each.metadata) for name, each in entries.iterrows()}
    inputs["the real compendium"] = (
        real / "phyla.csv.gz",
        "--metadata",
        real / "sample_metadata.tsv.gz",
    )
    inputs["compendium preset"] = [preset(source, folder)]
    script, versions = CHECKOUT / "bench/report_seconds.py", {"old": source, "new": CHECKOUT}
    heading("table", "0.1.0", "now", "ratio", "size")
    for name, arguments in inputs.items():
        for out, each in versions.items():
            python(each, "-m", "dcolbm", "fit", *arguments, "-o", folder / out, "--overwrite")
        runs = [
            [
                float(python(each, script, folder / out, folder / "saved").output)
                for out, each in versions.items()
            ]
            for _ in range(5)
        ]
        (before, now), size = np.median(runs, axis=0), (folder / "new/report.html").stat().st_size
        row(name, f"{before:.2f} s", f"{now:.2f} s", f"{now / before:.2f}", f"{size / 1e6:.1f} MB")


if __name__ == "__main__":
    with workspace() as folder:
        source, parts = released(folder), sys.argv[1:] or ["panel", "compendium", "report"]
        if "panel" in parts:
            panel(source, SEEDS)
        if "compendium" in parts:
            compendium(source, folder)
        if "report" in parts:
            report(source, folder)
