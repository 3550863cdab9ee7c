"""A store of a thousand batches, against one of the same data in one batch."""

import logging
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import dcolbm
from bench.measure import dcolbm_command, heading, row
from bench.update import CONFIG

N_BATCHES, SIZE, ROUNDS, BACKLOG = 1000, 10, 7, 290


def timed(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def main():
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as name:
        folder, n_later = Path(name), 4 * ROUNDS + BACKLOG
        dcolbm.simulate(folder / "all.csv", samples=SIZE * (N_BATCHES + n_later))
        table = pd.read_csv(folder / "all.csv", index_col=0)
        sheet = pd.DataFrame({"site": np.resize(["gut", "skin", "mouth"], len(table))}, table.index)
        parts = (slice(first, first + SIZE) for first in range(0, len(table), SIZE))

        def next_file():
            part = next(parts)
            table[part].to_csv(path := folder / f"run{part.start // SIZE}.csv")
            return path, sheet[part]

        many, one = projects = folder / "many", folder / "one"
        for project in projects:
            (project / "inbox").mkdir(parents=True)
            (project / "project.toml").write_text(CONFIG)
        files = (next_file() for _ in range(N_BATCHES))
        each = [timed(dcolbm.ingest, many / "store", path, metadata=own) for path, own in files]
        whole = slice(SIZE * N_BATCHES)
        dcolbm.ingest(one / "store", table[whole], metadata=sheet[whole])
        for project in projects:
            dcolbm.update(project / "project.toml")
        shutil.copytree(one, folder / "kept", symlinks=True)

        fronts = {
            "command": lambda *line: dcolbm_command(*line).seconds,
            "Python": lambda job, *given: timed(getattr(dcolbm, job), *given),
        }
        heading("median", f"{N_BATCHES} batches", "one batch", "ratio")
        for front, run in fronts.items():
            seconds = {job: ([], []) for job in ("info", "ingest", "update")}
            for _ in range(ROUNDS):
                ingested, delivered = next_file()[0], next_file()[0]
                for k, project in enumerate(projects):
                    if k:  # so that it stays one batch
                        shutil.rmtree(one)
                        shutil.copytree(folder / "kept", one, symlinks=True)
                    seconds["info"][k].append(run("info", project / "store"))
                    seconds["ingest"][k].append(run("ingest", project / "store", ingested))
                    shutil.copy(delivered, project / "inbox")
                    seconds["update"][k].append(run("update", project / "project.toml"))
            for job, pair in seconds.items():
                ours, theirs = map(np.median, pair)
                row(f"{job}, {front}", f"{ours:.3f} s", f"{theirs:.3f} s", f"{ours / theirs:.2f}")

        early, late = np.mean(each[20:120]), np.mean(each[-100:])
        print(f"\nAn ingest with its metadata: {early:.3f} s early on, {late:.3f} s at the end")
        sizes = [megabytes(many / "store")]
        dcolbm.tidy(many / "store")
        sizes += [megabytes(many / "store"), megabytes(one / "store")]
        print("The store: {:.1f} MB, {:.1f} MB when tidied, {:.1f} MB as one batch".format(*sizes))
        for _ in range(BACKLOG):
            shutil.move(next_file()[0], many / "inbox")
        backlog = dcolbm_command("update", many / "project.toml").seconds
        print(f"An update with a backlog of {BACKLOG} files: {backlog:.1f} s")


if __name__ == "__main__":
    main()
