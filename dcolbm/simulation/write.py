"""Streaming a simulated table to a store or a text file, with the truth beside it."""

import gzip
import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dcolbm.errors import InputError
from dcolbm.io.atomic import atomic
from dcolbm.io.source import stem
from dcolbm.io.spreadsheet import write_tsv
from dcolbm.io.table import Cells, Table
from dcolbm.keywords import takes
from dcolbm.options import SimulateOptions
from dcolbm.simulation.community import Community
from dcolbm.store.ingest import add_tables

_log = logging.getLogger(__name__)
_SEPARATORS = {".tsv": "\t", ".txt": "\t", ".csv": ","}


@takes(SimulateOptions)
def simulate(out: str | Path, **options: Any) -> Path:
    """Write a table with planted blocks.

    Parameters
    ----------
    out : str | Path
        A text file, if it ends in .tsv or .csv (.gz), and otherwise a store.
    {options}

    Returns
    -------
    Path
        The folder beside it that holds the planted blocks, a taxonomy, a tree and metadata; and
        with `subjects`, the planted transitions and edges.

    Examples
    --------
    >>> dcolbm.simulate("table.tsv", taxa=50, samples=40, seed=1).name
    'table.truth'
    """
    out = Path(out)
    truth = out.with_name(f"{stem(out)}.truth")
    suffix = Path(out.name.removesuffix(".gz")).suffix.lower()
    if suffix not in (*_SEPARATORS, ".zarr", ""):
        raise InputError(f"{out}: name a store (.zarr), or a .tsv or .csv table, gzipped or not")
    for path in (out, truth):
        if path.exists():
            raise InputError(f"{path} exists already")
    community = Community.plant(SimulateOptions.of(options))
    taxa = [f"ASV{k + 1}" for k in range(len(community.taxon_blocks))]
    samples = [f"S{k + 1}" for k in range(len(community.sample_blocks))]
    _log.info("Simulating %s taxa x %s samples", f"{len(taxa):,}", f"{len(samples):,}")

    out.parent.mkdir(parents=True, exist_ok=True)
    with atomic(out) as staged, atomic(truth) as staged_truth:
        if suffix in _SEPARATORS:
            _write_text(community, taxa, samples, staged, _SEPARATORS[suffix], out.suffix == ".gz")
        else:
            table = Table(
                taxa, samples, Cells(), source={"format": "simulated"}, runs=community.counts()
            )
            add_tables(staged, [(stem(out), table)])
        staged_truth.mkdir()
        for name, columns in _truth(community, taxa, samples).items():
            write_tsv(pd.DataFrame(columns), staged_truth / f"{name}.tsv")
        (staged_truth / "tree.nwk").write_text(community.clades.newick(taxa))
    return truth


def _truth(community: Community, taxa: list[str], samples: list[str]) -> dict[str, dict[str, Any]]:
    """Columns, by the names of their files."""
    files: dict[str, dict[str, Any]] = {
        "taxa": {"taxon_id": taxa, "block": community.taxon_blocks + 1},
        "samples": {"sample_id": samples, "block": community.sample_blocks + 1},
        "taxonomy": {"Feature ID": taxa, "Taxon": community.clades.lineages()},
        "metadata": {"sample_id": samples, "study": [f"study{k + 1}" for k in community.studies]},
    }
    if course := community.course:
        subjects = [f"subject{k + 1}" for k in course.subjects]
        files["metadata"] |= {"subject": subjects, "day": course.days}
        files |= course.truth()
    return files


def _write_text(
    community: Community,
    taxa: list[str],
    samples: list[str],
    path: Path,
    separator: str,
    gzipped: bool,
) -> None:
    """Samples go in rows, which is the order that they are drawn in."""
    ids, zero = iter(samples), f"{separator}0"
    with gzip.open(path, "wt", 3) if gzipped else path.open("w") as file:
        file.write(separator.join(["sample_id", *taxa]) + "\n")
        for run in community.counts():
            for first, stop in zip(run.indptr[:-1], run.indptr[1:], strict=True):
                gaps = (np.diff([-1, *run.indices[first:stop], len(taxa)]) - 1).tolist()
                cells = zip(gaps, run.data[first:stop].tolist(), strict=False)
                row = "".join(f"{zero * gap}{separator}{count}" for gap, count in cells)
                file.write(f"{next(ids)}{row}{zero * gaps[-1]}\n")
