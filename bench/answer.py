"""The default answer: types, the verdict, false blocks and stability. Name parts to run only those."""

import logging
import shutil
import sys
from itertools import combinations, permutations

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score, homogeneity_score

import dcolbm
from bench import tables
from bench.measure import heading, row, workspace
from bench.tables import DATA, ari, simulated
from dcolbm.model.agreement import matching

SEEDS = range(3)
PEERS = {
    "0.1.0": "ari_0_1_0",
    "PAM": "ari_pam_silhouette",
    "Leiden": "ari_leiden",
    "k-means, told k": "ari_kmeans_k_given",
}
BY_TAXON = {"orientation": "taxa-by-samples"}


def placed(model):
    return model.samples.dropna(subset="block").set_index("sample_id")


def span(values):
    return "-".join(map(str, sorted({min(values), max(values)})))


def stability_cost(table, **options):
    """The seconds that the refits add, over those of the search."""
    with_refits, without = (
        dcolbm.fit(table, **options, **more).summary["timings"] for more in ({}, {"resamples": 0})
    )
    added = with_refits["types_and_stability"] - without["types_and_stability"]
    return 2 * added / (with_refits["search"] + without["search"])


def stable_samples_kept(ours, theirs):
    """Of the samples with a block_stability of 0.9, whether each has its block under another seed."""
    own, other = (pd.factorize(each["block"])[0] for each in (ours, theirs))
    return (matching(own, other)[0][other] == own)[ours["block_stability"] >= 0.9]


def panel(_):
    heading(
        "table", "types", "blocks", "verdict", "ARI", *PEERS, "homogeneity", "types across seeds",
        "stable", "of those, kept", "refits / search",
    )  # fmt: skip
    scores = []
    for name, entry in tables.panel().iterrows():
        models = [dcolbm.fit(entry["table"], seed=seed) for seed in SEEDS]
        found = [placed(model) for model in models]
        agreement = np.mean(
            [adjusted_rand_score(a["type"], b["type"]) for a, b in combinations(found, 2)]
        )
        accuracy = [np.nan] * (len(PEERS) + 2)
        if entry["kind"] == "types":
            truth = tables.panel_labels(entry)[found[0].index]
            accuracy = [
                np.mean([adjusted_rand_score(truth, each["type"]) for each in found]),
                *entry[list(PEERS.values())],
                np.mean([homogeneity_score(truth, each["block"]) for each in found]),
            ]
        stable = np.mean([(each["block_stability"] >= 0.9).mean() for each in found])
        kept = np.concatenate([stable_samples_kept(*pair) for pair in permutations(found, 2)])
        scores.append([*accuracy, agreement, stable, kept.mean(), stability_cost(entry["table"])])
        counts = (span([m.summary[f"sample_{n}"] for m in models]) for n in ("types", "blocks"))
        verdicts = "/".join(sorted({model.summary["structure"] for model in models}))
        row(name, *counts, verdicts, *(f"{each:.2f}".replace("nan", "") for each in scores[-1]))
    row("mean", "", "", "", *(f"{each:.2f}" for each in np.nanmean(scores, axis=0)))


def noise(_):
    heading("simulation", "draws", "right")
    draws = list(zip(range(20), [100, 300, 1000, 3000] * 5, np.linspace(1, 2, 20), strict=True))

    def count(name, results):
        row(name, len(results), sum(results))

    def summary(table):
        return dcolbm.fit(table, **BY_TAXON).summary

    def finds(n_types, most_blocks, table, truth):
        model = dcolbm.fit(table, **BY_TAXON)
        counts = len(model.types) == n_types and model.summary["sample_blocks"] <= most_blocks
        return counts and ari(model.samples, truth, "type") > 0.9

    found = [summary(tables.log_normal(seed, np.zeros((n, 0)), sd)) for seed, n, sd in draws]
    count("noise: 1 x 1", [each["taxon_blocks"] * each["sample_blocks"] == 1 for each in found])
    count(
        "three types: found, in at most four blocks",
        [finds(3, 4, *tables.planted_types(seed, n, 3, sd)) for seed, n, sd in draws],
    )
    for sd in (1, 1.5, 2):
        pairs = [tables.planted_types(seed, 12, 2, sd) for seed in range(20)]
        count(f"two types of six, noise {sd}: found", [finds(2, 2, *pair) for pair in pairs])
    rng = np.random.default_rng(0)
    shapes = {
        "line": lambda n: rng.uniform(-2, 2, (n, 1)),
        "normal cloud on 2 axes": lambda n: rng.normal(size=(n, 2)),
        "normal cloud on 5 axes": lambda n: rng.normal(0, 0.7, (n, 5)),
    }
    for name, places in shapes.items():
        found = [summary(tables.log_normal(seed, places(n), sd / 2)) for seed, n, sd in draws[:12]]
        count(f"{name}: gradient", [each["structure"] == "gradient" for each in found])


def order(_):
    heading(
        "table",
        "ids whose block changes, reordered",
        "ARI, with 40% more samples of 20 reads",
        "more blocks",
    )
    for name, entry in tables.panel().iterrows():
        table = tables.dense(entry["table"])
        shuffled = table.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=1)
        models = [
            dcolbm.fit(each, resamples=0, **BY_TAXON)
            for each in (table, shuffled, tables.with_nearly_empty(table, 0.4, 0))
        ]
        changed = 0
        for axis, key in (("samples", "sample_id"), ("taxa", "taxon_id")):
            first, second = (getattr(m, axis).set_index(key)["block"].fillna(0) for m in models[:2])
            changed += (first != second[first.index]).sum()
        kept = ari(models[0].samples, placed(models[2])["block"])
        row(name, changed, f"{kept:.3f}", models[2].sums.shape[1] - models[0].sums.shape[1])


def rare(folder):
    heading(
        "draw", "blocks", "Jaccard of 25, 80, 250 with their blocks", "types", "refits / search"
    )
    store, _ = simulated(folder, "compendium", preset="compendium")
    for seed in SEEDS:
        table, truth = tables.rare_types(seed, (25, 80, 250))
        both = shutil.copytree(store, folder / "rare.zarr")
        dcolbm.ingest(both, table, check_taxa=False, **BY_TAXON)
        model = dcolbm.fit(both, seed=seed)
        found = placed(model)["block"]
        planted = truth.reindex(found.index, fill_value=3).to_numpy()
        jaccards = matching(planted, pd.factorize(found)[0])[1][:3].round(2)
        cost = f"{stability_cost(both):.2f}"
        row(seed, "{} x {}".format(*model.sums.shape), jaccards, len(model.types), cost)
        shutil.rmtree(both)


def studies(folder):
    files = sorted((DATA / "gut7").glob("*.tsv"))
    preterms = next(file for file in files if "PRETERMS" in file.name)
    seven, six = folder / "seven.zarr", folder / "six.zarr"
    if not seven.exists():
        dcolbm.ingest(seven, *files, repeated_ids="keep")
        dcolbm.ingest(six, *set(files) - {preterms}, repeated_ids="keep")
    heading("gut7", "AMI with the four studies", "preterms among them", "left out: flagged")
    for name, options in (("raw", {}), ("adjusted", {"adjust_for": "batch"})):
        figures = []
        for seed in SEEDS:
            found = placed(dcolbm.fit(seven, seed=seed, **options))
            four = found["batch"].str.contains("JACOBS|KANG|KIM|POYET")
            filled = four.groupby(found["block"]).transform("mean") > 0.25
            left_out = dcolbm.assign(dcolbm.fit(six, seed=seed, **options), preterms)
            figures.append(
                [
                    adjusted_mutual_info_score(found["batch"][four], found["block"][four]),
                    filled[found["batch"] == preterms.stem].mean(),
                    1 - left_out["fits"].mean(),
                ]
            )
        row(name, *(span(each) for each in np.round(figures, 2).T))
    heading("simulated study effects, SD", "ARI of blocks: raw", "adjusted")
    for effect in (0.5, 1, 1.5, 2):
        store, truth = simulated(
            folder, f"sd{effect}", studies=8, study_effect=effect, samples=2000
        )
        models = (
            dcolbm.fit(store, metadata=truth / "metadata.tsv", adjust_for=column)
            for column in (None, "study")
        )
        row(effect, *(f"{ari(m.samples, tables.planted(truth, 'samples')):.2f}" for m in models))


def cost(folder):
    heading("simulated taxa x samples", "refits / search")
    sizes = [(500, n) for n in (30, 200, 1000, 3000, 10_000, 30_000)]
    for n_taxa, n_samples in (*sizes, (4680, 168_464), (200_000, 5000)):
        store, _ = simulated(folder, f"{n_taxa}x{n_samples}", taxa=n_taxa, samples=n_samples)
        ratios = [stability_cost(store, seed=seed) for seed in SEEDS]
        row(f"{n_taxa:,} x {n_samples:,}", f"{np.median(ratios):.2f}")


PARTS = {each.__name__: each for each in (panel, noise, order, rare, studies, cost)}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with workspace() as scratch:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](scratch)
