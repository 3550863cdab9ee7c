"""Adding 1% more samples to the compendium preset, against a cold fit of them all."""

import shutil

import numpy as np

import dcolbm
from bench.measure import dcolbm_command, heading, in_memory, row, workspace
from bench.tables import simulated
from dcolbm.io.table import Cells, Table
from dcolbm.store.ingest import add_tables

CONFIG = 'store = "store"\ninbox = "inbox"\nresults = "results"\nsettle_seconds = 0\n'


def main():
    with workspace() as folder:
        whole = dcolbm.open_store(
            simulated(folder, "grown", preset="compendium", samples=170_149)[0]
        )
        matrix, ids, project = (
            in_memory(whole),
            list(whole.samples["sample_id"]),
            folder / "project",
        )
        shutil.rmtree(project, ignore_errors=True)
        (project / "inbox").mkdir(parents=True)
        (project / "project.toml").write_text(CONFIG)
        old, cells = matrix[:168_464].tocoo(), Cells()
        cells.add(old.col, old.row, old.data)
        add_tables(project / "store", [("old", Table(list(whole.taxa), ids[:168_464], cells))])
        dcolbm.update(project / "project.toml")
        lines = (
            ",".join([id_, *map(str, counts)])
            for id_, counts in zip(
                ids[168_464:], matrix[168_464:].toarray().astype(int), strict=True
            )
        )
        (project / "inbox/new.csv").write_text(
            "\n".join([",".join(["sample", *whole.taxa]), *lines])
        )

        warm_run = dcolbm_command("update", project / "project.toml")
        warm = dcolbm.load(project / "results/latest")
        dispersion = ("--dispersion", warm.summary["dispersion"])  # so that the criteria compare
        cold_run = dcolbm_command("fit", project / "store", "-o", project / "cold", *dispersion)
        cold = dcolbm.load(project / "cold")
        gains = [model.summary["bicl"] - model.summary["null_bicl"] for model in (warm, cold)]
        searches = [model.summary["timings"]["search"] for model in (warm, cold)]
        heading("", "update", "cold fit", "ratio")
        for name, (ours, theirs) in (
            ("whole command", (warm_run.seconds, cold_run.seconds)),
            ("search", searches),
        ):
            row(name, f"{ours:.1f} s", f"{theirs:.1f} s", f"{ours / theirs:.2f}")
        row("gain over 1 x 1", *np.round(gains), f"{gains[0] / gains[1]:.5f}")
        print(
            f"\nOld samples in the block of the same number: {1 - warm.summary['changes']['samples_moved'] / 168_464:.2%}"
        )


if __name__ == "__main__":
    main()
