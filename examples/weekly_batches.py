"""Weekly batches: place each one at once, then refit with the same block numbers."""

from pathlib import Path

import pandas as pd

import dcolbm

dcolbm.simulate("year.csv", samples=600)
year = pd.read_csv("year.csv", index_col=0)
Path("inbox").mkdir()
Path("project.toml").write_text(
    'store = "store"\ninbox = "inbox"\nresults = "results"\nsettle_seconds = 0\n'
)

for week, samples in enumerate([year[:500], year[500:]], 1):
    samples.to_csv(f"inbox/week{week}.csv")
    if week > 1:
        print(dcolbm.assign("results/latest", f"inbox/week{week}.csv").head())
    print(dcolbm.update("project.toml"))
print(dcolbm.load("results/latest").summary["changes"])
