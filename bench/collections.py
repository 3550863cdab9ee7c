"""Collections, against published results. Name parts to run only those."""

import resource
import sys
import time

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import dcolbm
from bench.measure import dcolbm_command, heading, row, workspace
from bench.tables import DATA, PHYLA

UK = [DATA / f"baldock/{city}.tsv" for city in ("Bristol", "Edinburgh", "Leeds", "Reading")]
PUBLISHED = {"iid": -9466.9, "pi": -9477.6, "rho": -9486.0, "pirho": -9497.92}
NETWORKS = {"law": "bernoulli", "orientation": "taxa-by-samples"}


def three_structures(folder, seed, n_tables=30):
    """Binary tables of three kinds (nested, modular, core and periphery), and each one's kind."""
    rng = np.random.default_rng(seed)
    kinds = [
        [[0.7, 0.5, 0.3], [0.5, 0.3, 0.05], [0.3, 0.05, 0.05]],
        [[0.6, 0.1, 0.1], [0.1, 0.5, 0.1], [0.1, 0.1, 0.4]],
        [[0.8, 0.15, 0.4], [0.15, 0.15, 0.15], [0.4, 0.15, 0.6]],
    ]
    paths = [folder / f"network{k}.csv" for k in range(n_tables)]
    for k, path in enumerate(paths):
        taxa, samples = (rng.choice(3, rng.integers(60, 100), p=[0.2, 0.3, 0.5]) for _ in range(2))
        table = rng.binomial(1, np.array(kinds[k % 3])[taxa][:, samples])
        pd.DataFrame(table).add_prefix(f"n{k}t", axis=0).add_prefix("s").to_csv(path)
    return paths, {path.stem: k % 3 for k, path in enumerate(paths)}


def partition_ari(result, kinds):
    found = {name: k for k, group in enumerate(result.groups) for name in group}
    return adjusted_rand_score(list(kinds.values()), [found[name] for name in kinds])


def networks(folder):
    heading("tables", "model", "groups", "BIC-L", "published", "wall", "CPU")
    runs = [(UK, "iid", (), -8649.34)]
    runs += [
        ([DATA / "baldock/Kenya.tsv", *UK], model, ("--partition",), bicl)
        for model, bicl in PUBLISHED.items()
    ]
    for paths, model, flags, published in runs:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        options = (
            "--law",
            "bernoulli",
            "--model",
            model,
            *flags,
            "-o",
            folder / "networks",
            "--overwrite",
        )
        run = dcolbm_command("collection", *paths, *options)
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        summary = dcolbm.load(folder / "networks").summary
        groups = "; ".join(" ".join(group) for group in summary["groups"])
        row(
            len(paths),
            model,
            groups,
            f"{summary['bicl']:.2f}",
            published,
            f"{run.seconds:.1f} s",
            f"{cpu:.1f} s",
        )


def links(folder):
    heading("city", "AUC in the collection", "alone")
    for path in UK:
        together, alone = [], []
        for seed in range(3):
            options = {"hold_out": 0.1, "seed": seed, **NETWORKS}
            joint = dcolbm.collection(*UK, model="iid", hold_out_in=f"batch={path.stem}", **options)
            together.append(joint.summary["held_out"]["auc"])
            alone.append(dcolbm.fit(path, restarts=2, **options).summary["held_out"]["auc"])
        row(path.stem, f"{np.mean(together):.3f}", f"{np.mean(alone):.3f}")


def structures(folder):
    heading("thirty tables, model", "groups", "ARI", "time")
    for seed, model in enumerate(("iid", "pirho")):
        (paths, kinds), start = three_structures(folder, seed), time.perf_counter()
        result = dcolbm.collection(*paths, model=model, partition=True, **NETWORKS)
        row(
            model,
            len(result.groups),
            f"{partition_ari(result, kinds):.2f}",
            f"{time.perf_counter() - start:.0f} s",
        )


def compendium(folder):
    heading("the real compendium", "time", "memory", "result")
    common = (
        PHYLA,
        "--metadata",
        PHYLA.with_name("sample_metadata.tsv.gz"),
        "-o",
        folder / "phyla",
        "--overwrite",
        "--no-report",
    )
    for command in (
        ("fit",),
        ("fit", "--adjust-for", "project"),
        ("collection", "--by", "project", "--model", "iid"),
    ):
        run = dcolbm_command(*command, *common)
        row(
            " ".join(command),
            f"{run.seconds:.0f} s",
            f"{run.peak_gib:.2f} GiB",
            run.output.splitlines()[0].split(" to ")[0],
        )


if __name__ == "__main__":
    with workspace() as scratch:
        for part in (networks, links, structures, compendium):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(scratch)
