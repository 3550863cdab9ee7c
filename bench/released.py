"""The search of this checkout beside that of 0.1.0, on the labelled tables, with default settings.

`python -m bench.released [SEED ...]`. Each table gets a warm process for each version.
"""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
from scipy.stats import gmean

from bench.measure import heading, row, run, workspace
from bench.tables import DATA

CHECKOUT, RELEASE = Path(__file__).resolve().parents[1], "96991ed"
SMALL = 1000  # samples


def released(folder):
    """The source of the release, from git."""
    source = folder / RELEASE
    source.mkdir(exist_ok=True)
    archive = subprocess.check_output(["git", "archive", RELEASE, "dcolbm"], cwd=CHECKOUT)
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    return source


def searches(source, table, seeds):
    python = ("env", f"PYTHONPATH={source}", sys.executable, "-P")
    output = run(*python, CHECKOUT / "bench/searches.py", table, *seeds).output
    return pd.DataFrame(map(json.loads, output.splitlines()))


def compare(source, seeds):
    panel = pd.read_csv(DATA / "panel/index.tsv", sep="\t").query("kind == 'types'")
    heading("table", "taxa x samples", "0.1.0", "now", "ratio", "criterion: mean", "worst seed")
    small = []
    for name, table in zip(panel["name"], panel["table"], strict=True):
        old, new = (searches(each, DATA / table, seeds) for each in (source, CHECKOUT))
        change = 100 * (new["bicl"] - old["bicl"]) / (old["bicl"] - old["null_bicl"])
        before, now = old["seconds"].mean(), new["seconds"].mean()
        size = f"{old['taxa'][0]:,} x {old['samples'][0]:,}"
        times = (f"{before:.2f} s", f"{now:.2f} s", f"{now / before:.2f}")
        row(name, size, *times, f"{change.mean():+.2f}%", f"{change.min():+.2f}%")
        if old["samples"][0] < SMALL:
            small.append(now / before)
    print(f"\nGeometric mean of the ratios under {SMALL:,} samples: {gmean(small):.3f}")


if __name__ == "__main__":
    with workspace() as folder:
        compare(released(folder), sys.argv[1:] or range(3))
