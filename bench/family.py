"""Co-occurrence networks, the stochastic block model, the negative binomial and the laws.

`python -m bench.family` runs every part. Name parts to run those. `graph_tool` needs the Python of
an environment with graph-tool in DCOLBM_GRAPH_TOOL, and gives it DCOLBM_PEER_SECONDS (3600).
"""

import logging
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score, homogeneity_score

import dcolbm
from bench import planted, scale, tables
from bench.measure import dcolbm_command, heading, row, run, workspace

ROWS = {"orientation": "taxa-by-samples"}
LAWS = ("negative-binomial", "hellinger", "poisson", "bernoulli")
NULLS = {
    "uneven depths": {},
    "one taxon has half the reads": {"dominant": True, "spread": 1, "depth_sd": 1.3},
    "the same, sparse and shallow": {"dominant": True, "depth": 300, "depth_sd": 1.5},
    "five studies, adjusted for": {"studies": 5, "depth": 500},
}
NULL_SIZES = {(10, 100): 200, (50, 30): 200, (300, 200): 100, (50, 5000): 50, (200, 30_000): 5}
MODULES = {(100, 300): (20,) * 5, (200, 300): (30, 20, 20, 10), (60, 100): (15,) * 4}


def planted_network(shape, seed, min_correlation=0.1, **design):
    """The share of the edges that are false, and the ARI of the modules, with none as one more."""
    counts, labels, studies = planted.co_occurring(shape, seed, **design)
    adjusting = {
        "metadata": pd.Series(studies, name="study").map("s{}".format),
        "adjust_for": "study",
    }
    found = dcolbm.network(
        counts, min_correlation=min_correlation, **ROWS, **(adjusting if studies.any() else {})
    )
    first, second = (labels[found.edges[end].astype(int)] for end in ("source", "target"))
    false = ((first != second) | (first < 0)).sum() / max(len(first), 1)
    return false, adjusted_rand_score(labels[found.nodes.index], found.nodes["module"].fillna(0))


def fastspar_difference():
    folder = tables.DATA / "sparcc"
    theirs = pd.read_csv(folder / "correlations.tsv", sep="\t", index_col=0).rename(index=str)
    return (dcolbm.network(folder / "counts.tsv").correlations - theirs).abs().to_numpy().max()


def network(_):
    print(f"\nThe largest difference from FastSpar: {fastspar_difference():.3f}")
    heading("independent taxa", *("{} x {:,}".format(*shape) for shape in NULL_SIZES))
    for name, design in NULLS.items():
        rates = (
            np.mean(
                [planted_network(shape, seed, 0, **design)[0] for seed in range(100, 100 + draws)]
            )
            for shape, draws in NULL_SIZES.items()
        )
        row(name, *(f"{rate:.1%}" for rate in rates))
    heading("table", "modules", "false edges", "ARI", "ARI with many rare taxa")
    for shape, sizes in MODULES.items():
        common, rare = (
            np.mean(
                [planted_network(shape, 100 + seed, modules=sizes, **more) for seed in range(10)],
                axis=0,
            )
            for more in ({"dominant": sum(sizes) < shape[0], "spread": 1, "depth": 20_000}, {})
        )
        row(
            "{} x {}".format(*shape),
            ", ".join(map(str, sizes)),
            f"{common[0]:.1%}",
            f"{common[1]:.2f}",
            f"{rare[1]:.2f}",
        )


def compendium(folder):
    store, out = scale.table(folder, "compendium")[0], folder / "family"
    heading("command", "workers", "time", "memory")
    for workers in ((), ("--workers", 2)):
        for name in ("fit", "network"):
            runs = [
                dcolbm_command(name, store, "-o", out / name, "--overwrite", *workers)
                for _ in range(2)
            ]
            best = min(runs, key=lambda each: each.seconds)
            row(
                name,
                "2" if workers else "threads",
                f"{best.seconds:.1f} s",
                f"{best.peak_gib:.2f} GiB",
            )


def shared_fungi():
    fungi = pd.read_csv(tables.DATA / "fungus_tree/fungus_tree.tsv", sep="\t", index_col=0)
    return fungi.T @ fungi


def trees(_):
    heading("law", "blocks", "ICL", "blockmodels")
    for law, theirs in (("bernoulli", -520.66), ("poisson", -1589.52)):
        model = dcolbm.fit(shared_fungi(), unipartite=True, law=law, margins=False)
        row(law, len(model.alpha), f"{model.record.icl:.2f}", theirs)


def graph_tool(folder):
    edges, labels = planted.communities(100_000, 5_000_000, 20)
    matrix = planted.adjacency(edges, len(labels))
    heading("program", "blocks", "ARI", "seconds", "CPU seconds")
    start, clock = time.perf_counter(), time.process_time()
    found = dcolbm.fit(matrix, unipartite=True).taxa["block"]
    times = time.perf_counter() - start, time.process_time() - clock
    row(
        "dcolbm",
        found.nunique(),
        f"{adjusted_rand_score(labels, found):.3f}",
        *map("{:.0f}".format, times),
    )
    if python := os.environ.get("DCOLBM_GRAPH_TOOL"):
        np.save(folder / "edges.npy", edges)
        script, cap = (
            Path(__file__).with_name("graph_tool_fit.py"),
            float(os.environ.get("DCOLBM_PEER_SECONDS", 3600)),
        )
        if output := run(
            python, "-P", script, folder / "edges.npy", folder / "labels.npy", cap=cap
        ).output:
            found = np.load(folder / "labels.npy")
            row(
                "graph-tool",
                len(set(found)),
                f"{adjusted_rand_score(labels, found):.3f}",
                *(f"{float(each):.0f}" for each in output.split()),
            )
        else:
            row("graph-tool", "", "", f"stopped at {cap:.0f}", "")


def negative_binomial(folder):
    heading("planted shape", "found", "blocks", "ARI: taxa", "samples", "1 x 1 on noise")
    for k in (0.2, 0.5, 2, 10):
        scores, single = [], 0
        for seed in range(100, 110):
            counts, taxa, samples = planted.overdispersed((400, 200), (5, 4), k, seed)
            model = dcolbm.fit(counts, law="negative-binomial", resamples=0, **ROWS)
            accuracy = (
                tables.ari(model.taxa, pd.Series(taxa).rename(str)),
                tables.ari(model.samples, pd.Series(samples).rename(str)),
            )
            scores.append((model.law.shape, *model.alpha.shape, *accuracy))
            noise = planted.overdispersed((400, 200), (1, 1), k, seed)[0]
            single += (
                dcolbm.fit(noise, law="negative-binomial", resamples=0, **ROWS).alpha.size == 1
            )
        shape, q, r, of_taxa, of_samples = np.mean(scores, axis=0)
        row(
            k,
            f"{shape:.3g}",
            f"{q:.1f} x {r:.1f}",
            f"{of_taxa:.2f}",
            f"{of_samples:.2f}",
            f"{single} of 10",
        )
    heading("Chaillou at 10 x 8, seed", "ARI", "CPU seconds: dcolbm.fit", "the command")
    for seed in range(5):
        options, clock = (
            {"law": "negative-binomial", "taxon_blocks": 10, "sample_blocks": 8, "seed": seed},
            time.process_time(),
        )
        model, seconds = dcolbm.fit(tables.CHAILLOU, **options), time.process_time() - clock
        flags, before = (
            [f"--{name.replace('_', '-')}={value}" for name, value in options.items()],
            children_seconds(),
        )
        dcolbm_command("fit", tables.CHAILLOU, "-o", folder / "chaillou", "--overwrite", *flags)
        accuracy = tables.ari(model.samples, tables.labels(tables.CHAILLOU, "EnvType"))
        row(seed, f"{accuracy:.2f}", f"{seconds:.1f}", f"{children_seconds() - before:.1f}")


def children_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def law_scores(name, law):
    """The ARI of the types and of the blocks, their homogeneity and number, and the CPU seconds."""
    logging.disable(logging.WARNING)
    entry, start = tables.panel().loc[name], time.process_time()
    samples = dcolbm.fit(entry["table"], law=law, workers=0).samples.dropna(subset="block")
    labels, blocks = tables.panel_labels(entry)[samples["sample_id"]], samples["block"]
    accuracy = [adjusted_rand_score(labels, samples[level]) for level in ("type", "block")]
    return (
        *accuracy,
        homogeneity_score(labels, blocks),
        blocks.nunique(),
        time.process_time() - start,
    )


def laws(_):
    """On the panel's tables of counts, the smallest first."""
    paths, scores = tables.panel().query("kind == 'types'")["table"], []
    facts = pd.DataFrame(map(dcolbm.info, paths), paths.index).query("values == 'counts'")
    heading("table", *LAWS)
    with ProcessPoolExecutor(2) as pool:
        fits = {
            name: [pool.submit(law_scores, name, law) for law in LAWS]
            for name in facts.sort_values("n_taxa").index
        }
        for name, own in fits.items():
            scores.append([each.result() for each in own])
            row(
                name, *(f"{each[0]:.2f} ({each[3]} blocks, {each[4]:.0f} s)" for each in scores[-1])
            )
    measures = ("mean", "ARI of the blocks", "their homogeneity", "sample blocks", "CPU seconds")
    for measure, means in zip(measures, np.mean(scores, axis=0).T, strict=True):
        row(measure, *(f"{each:.2f}" for each in means))


PARTS = {
    each.__name__: each
    for each in (network, compendium, trees, graph_tool, negative_binomial, laws)
}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with workspace() as place:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](place)
