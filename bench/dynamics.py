"""Cognitive maps, transitions, edges and forecasts. Name parts to run only those.

`evolution` needs pymoo.
"""

import logging
import sys
import time
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from threadpoolctl import threadpool_limits

import dcolbm
from bench import series, tables
from bench.measure import dcolbm_command, fastest, heading, row, workspace
from bench.series import planted_map, ss_mean

MAPS = (
    (20, 0.2, 20),
    (20, 0.4, 20),
    (40, 0.2, 20),
    (40, 0.4, 40),
    (100, 0.05, 20),
    (100, 0.2, 40),
    (100, 0.4, 40),
    (100, 0.4, 100),
)


def steps_of(arrays):
    return np.vstack([each[:-1] for each in arrays]), np.vstack([each[1:] for each in arrays])


def timed(function, *arguments):
    with threadpool_limits(1):
        start = time.perf_counter()
        return function(*arguments), time.perf_counter() - start


def maps(_):
    """Means, and the worst, of ten maps."""
    heading(
        "nodes",
        "density",
        "series",
        "no noise",
        "noise of SD 0.01",
        "λ = 5, no noise",
        "λ = 5, noise",
    )
    for design in MAPS:
        cells = []
        for steepness, noise in ((1, 0), (1, 0.01), (5, 0), (5, 0.01)):
            planted = (planted_map(seed, *design, noise, steepness) for seed in range(1000, 1010))
            scores = [ss_mean(w, dcolbm.fit_cognitive_map(each).weights) for w, each in planted]
            cells.append(f"{np.mean(scores):.3f} ({min(scores):.3f})")
        row(*design, *cells)


def thousand(_):
    """scikit-learn is given the penalty that suits it best, in hindsight."""
    from sklearn.linear_model import Lasso

    def node_by_node(lasso, before, after):
        """With one Gram matrix for all, as ours has."""
        x, logits = np.asfortranarray(before - before.mean(axis=0)), logit(after)
        lasso.set_params(precompute=x.T @ x, fit_intercept=False)
        targets = np.ascontiguousarray((logits - logits.mean(axis=0)).T)
        return np.column_stack([lasso.fit(x, each).coef_.copy() for each in targets])

    dcolbm.fit_cognitive_map(planted_map(0, 10, 0.2, 10)[1])
    heading("1,000 nodes, 200 series", "noise", "SS mean", "seconds", "times ours")
    for noise in (0, 0.01):
        weights, arrays = planted_map(1000, 1000, 0.02, 200, noise)
        found, ours = timed(dcolbm.fit_cognitive_map, arrays)
        row("dcolbm", noise, f"{ss_mean(weights, found.weights):.3f}", f"{ours:.1f}", 1)
        before, after = steps_of(arrays)
        scores = {
            alpha: ss_mean(weights[:, :20], node_by_node(Lasso(alpha), before, after[:, :20]))
            for alpha in (1e-3, 5e-4, 3e-4, 2e-4, 1e-4, 3e-5)
        }
        found, seconds = timed(node_by_node, Lasso(max(scores, key=scores.get)), before, after)
        row(
            "`Lasso`",
            noise,
            f"{ss_mean(weights, found):.3f}",
            f"{seconds:.1f}",
            f"{seconds / ours:.1f}",
        )


def nsga2_front(before, after, seed):
    """Maps on the front of error against density, after 1,000 generations of 100."""
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.core.problem import Problem
    from pymoo.optimize import minimize

    size = before.shape[1]

    def weights(genes):
        return np.where(np.abs(genes) < 0.05, 0, genes).reshape(-1, size, size)

    class Maps(Problem):
        def _evaluate(self, genes, out, *_, **__):
            errors = ((expit(before @ weights(genes)) - after) ** 2).mean(axis=(1, 2))
            out["F"] = np.column_stack([errors, (weights(genes) != 0).mean(axis=(1, 2))])

    problem = Maps(n_var=size**2, n_obj=2, xl=-1, xu=1)
    return weights(minimize(problem, NSGA2(pop_size=100), ("n_gen", 1000), seed=seed).X)


def evolution(_):
    """The search is given the best map on its front, in hindsight. Means of three maps."""
    heading("20 nodes, noise", "SS mean", "NSGA-II's", "seconds", "NSGA-II's", "ratio")
    for noise in (0, 0.01):
        runs = []
        for seed in range(1000, 1003):
            weights, arrays = planted_map(seed, 20, 0.2, 20, noise)
            front, theirs = timed(nsga2_front, *steps_of(arrays), seed)
            score = ss_mean(weights, dcolbm.fit_cognitive_map(arrays).weights)
            ours = fastest(lambda arrays=arrays: dcolbm.fit_cognitive_map(arrays))
            runs.append([score, max(ss_mean(weights, each) for each in front), ours, theirs])
        means = np.mean(runs, axis=0)
        row(noise, *(f"{each:.3f}" for each in means), f"{means[2] / means[3]:.5f}")


def planted(folder):
    """From the reads of `simulate --preset series`, through a fit with no option but the columns."""
    covered, counts = [], []
    for seed in range(1000, 1030):
        store, truth = tables.simulated(folder, f"series{seed}", preset="series", seed=seed)
        model = series.followed(store, truth)
        covered.append(series.covered(model, truth))
        counts.append(series.edge_counts(model, *series.planted_edges(truth)))
    heading("draws", "with the planted types", "their chances", "covered")
    chances = np.concatenate(covered)
    row(len(covered), sum(map(any, covered)), len(chances), f"{chances.mean():.1%}")
    heading("edges", *counts[0].index)
    row("the preset", *sum(counts))
    row("guilds", *sum(map(guild_edge_counts, range(1000, 1030))))


def guild_edge_counts(seed):
    """Eight guilds of 15 common taxa, in 30 subjects on 40 days, with eight edges and no types."""
    rng, weights = np.random.default_rng(seed), 0.4 * np.eye(8)
    sources, targets = rng.permutation(np.argwhere(np.tri(8, k=-1)))[:8].T
    weights[sources, targets] = rng.choice([-1, 1], 8) * rng.uniform(0.2, 0.8, 8)
    table, metadata = series.guild_series(seed, 30, 40, 8, 15, weights=weights)
    planted = pd.Series(weights[sources, targets], [sources, targets])
    guilds = pd.Series(np.arange(len(table)) // 15, table.index)
    return series.edge_counts(series.followed(table, None, metadata), planted, guilds)


def intervals(_):
    heading("subjects", "visits", "missed", "subjects differ", "covered", "mean width")
    for design in series.CHAINS:
        covered, widths = np.hstack([series.chain_trial(seed, *design) for seed in range(500)])
        row(*design, f"{covered.mean():.1%}", f"{widths.mean():.2f}")


def real_series():
    for name, entry in tables.panel().dropna(subset="time").iterrows():
        metadata = pd.read_csv(entry["metadata"], sep="\t", dtype=str)
        yield (
            name,
            dcolbm.fit(entry["table"], metadata=metadata),
            metadata,
            entry[["subject", "time"]],
        )


def real(_):
    heading(
        "series",
        "nodes",
        "edges",
        "moving average over persistence",
        "forecast over the better",
        "without edges",
        "shuffles with no edge, of 10",
    )
    for name, model, metadata, columns in real_series():
        found = dcolbm.dynamics(model, **columns)
        errors = pd.Series(found.summary["forecast_error"])
        rival = errors[["persistence", "moving_average"]].min()
        ratios = (
            errors["moving_average"] / errors["persistence"],
            *errors[["network", "without_edges"]] / rival,
        )
        shuffles = (series.shuffled_times(metadata, *columns, seed) for seed in range(10))
        clean = sum(
            dcolbm.dynamics(model, metadata=each, **columns).edges.empty for each in shuffles
        )
        row(name, len(found.nodes), len(found.edges), *(f"{each:.3f}" for each in ratios), clean)


def nulls(_):
    """Through a fit. Guilds are independent groups of 15 taxa that move together."""
    heading("20 subjects, 30 days", "draws with no edge, of 20", "those in which edges were sought")
    for name, design in {
        "150 independent taxa": (150, 1),
        "8 independent guilds": (8, 15),
        "and straight drift": (8, 15, "lines"),
        "and a succession": (8, 15, "succession"),
        "and a common random walk": (8, 15, "walk"),
    }.items():
        found = []
        for seed in range(1000, 1020):
            table, metadata = series.guild_series(seed, 20, 30, *design)
            found.append(series.followed(table, None, metadata, resamples=0).dynamics)
        sought = sum(each.summary["dynamics"]["edges_sought"] for each in found)
        row(name, sum(each.edges.empty for each in found), sought)


def cost(folder):
    heading("visits", "nodes", "edges", "`fit`, s", "`dynamics`, s", "GiB")
    for samples, blocks in ((1200, 8), (12_000, 24), (60_000, 24)):
        sizes = {"samples": samples, "subjects": samples // 40, "taxon_blocks": blocks}
        store, truth = tables.simulated(folder, f"series{samples}x{blocks}", **sizes)
        out, given = folder / "followed", ["--metadata", truth / "metadata.tsv", "--overwrite"]
        fit = dcolbm_command("fit", store, "-o", out / "fit", *given)
        columns = ["--subject", "subject", "--time", "day", "--overwrite"]
        run = dcolbm_command("dynamics", out / "fit", "-o", out / "dynamics", *columns)
        sizes = (
            len(pd.read_csv(out / f"dynamics/{each}.tsv", sep="\t")) for each in ("nodes", "edges")
        )
        row(samples, *sizes, f"{fit.seconds:.1f}", f"{run.seconds:.1f}", f"{run.peak_gib:.2f}")


PARTS = {
    each.__name__: each
    for each in (maps, thousand, evolution, planted, intervals, real, nulls, cost)
}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    warnings.filterwarnings("ignore", module="sklearn")
    with workspace() as scratch:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](scratch)
