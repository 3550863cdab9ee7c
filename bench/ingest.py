"""Ingesting a gzipped CSV in the compendium's layout, against pyarrow merely parsing it."""

import gzip
import shutil
import sys

import dcolbm
from bench.measure import dcolbm_command, heading, row, run, workspace

PARSE = """
import sys, time, pyarrow.csv
start = time.perf_counter()
options = pyarrow.csv.ReadOptions(block_size=int(sys.argv[2]))
for batch in pyarrow.csv.open_csv(sys.argv[1], options): pass
print(time.perf_counter() - start)
"""


def as_published(folder, n_samples):
    """Row numbers, PROJECT_RUN, then a column for each lineage of six ranks joined by dots."""
    plain, published = (folder / f"{kind}{n_samples}.csv.gz" for kind in ("plain", "published"))
    if not published.exists():
        dcolbm.simulate(plain, preset="compendium", samples=n_samples)
        with gzip.open(plain, "rt") as rows, gzip.open(published, "wt", 6) as out:
            taxa = next(rows).strip().split(",")[1:]
            out.write('"","sample",' + ",".join(f'"Bacteria.P.C.O.F.{t}"' for t in taxa) + "\n")
            for k, line in enumerate(rows, 1):
                out.write(f'"{k}","PRJNA{k // 350}_SRR{k:07d}",{line.partition(",")[2]}')
    return published


def main():
    heading("samples", "pyarrow, 1 MB blocks", "pyarrow, 16 MB blocks", "ingest", "ratio", "memory")
    with workspace() as folder:
        for n_samples in (16_846, 168_464):
            table = as_published(folder, n_samples)
            parses = [
                float(run(sys.executable, "-c", PARSE, table, n << 20).output) for n in (1, 16)
            ]
            ours = dcolbm_command("ingest", folder / "ingested.zarr", table)
            shutil.rmtree(folder / "ingested.zarr")
            times = (f"{seconds:.1f} s" for seconds in (*parses, ours.seconds))
            row(n_samples, *times, f"{ours.seconds / min(parses):.2f}", f"{ours.peak_gib:.2f} GiB")


if __name__ == "__main__":
    main()
