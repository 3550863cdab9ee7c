"""The map, and what the findings cost. Name parts to run only those. `peer` needs scikit-bio."""

import logging
import shutil
import sys
import time
from contextlib import nullcontext
from functools import partial
from unittest import mock

import numpy as np
from scipy.spatial import KDTree

import dcolbm
from bench import tables
from bench.measure import fastest, heading, row, run, workspace
from bench.tables import simulated
from dcolbm.options import FitOptions
from dcolbm.parallel.executor import SERIAL
from dcolbm.pipeline.fit import prepare
from dcolbm.pipeline.mapping import latent_map
from dcolbm.store.opening import open_dataset

PEER_SAMPLES = 1500  # The most that the panel's PCoA saw.


def neighbours(positions, labels, n_axes=2):
    """The share of a point's five nearest (three, under 60 points) that have its label."""
    points = positions.filter(like="axis_").to_numpy()[:, :n_axes]
    own = labels[positions.iloc[:, 0]].to_numpy()
    nearest = KDTree(points).query(points, 1 + (5 if len(points) >= 60 else 3))[1][:, 1:]
    return (own[nearest] == own[:, None]).mean()


def panel(_):
    heading("table", "Bray-Curtis PCoA", "two axes", "of 1,500 samples at most", "ten axes")
    scores = []
    for name, entry in tables.panel().query("kind == 'types'").iterrows():
        found, labels = dcolbm.fit(entry["table"], resamples=0).map, tables.panel_labels(entry)
        fewer = found.sample(min(len(found), PEER_SAMPLES), random_state=0)
        ours = [neighbours(found, labels), neighbours(fewer, labels), neighbours(found, labels, 10)]
        scores.append([entry["neighbours_pcoa"], *ours])
        row(name, *(f"{each:.2f}" for each in scores[-1]))
    row("mean", *(f"{each:.3f}" for each in np.mean(scores, axis=0)))


def peer(_):
    from skbio.diversity import beta_diversity
    from skbio.stats.ordination import pcoa

    model, options = dcolbm.fit(tables.HMP, resamples=0), FitOptions()
    with open_dataset([tables.HMP], options) as dataset:
        prepared = prepare(dataset, options, SERIAL)
    depths = prepared.design.selection.totals.depths
    ours = fastest(lambda: latent_map(model, prepared.problem, depths, None, SERIAL), 3)

    counts = tables.dense(tables.HMP).T.to_numpy()
    shares, start = np.ascontiguousarray(counts / counts.sum(axis=1, keepdims=True)), time.time()
    pcoa(beta_diversity("braycurtis", shares), method="fsvd", dimensions=10)
    theirs = time.time() - start
    heading("HMP", "the map", "scikit-bio: distances, and ten axes by its fast method", "ratio")
    row("seconds", f"{ours:.2f}", f"{theirs:.1f}", f"{ours / theirs:.4f}")


def rare_taxa_placed(model, planted, most_samples=3):
    """The share of the rare taxa that lie nearest to the centre of their block's common taxa."""
    positions = model.taxon_map.set_index("taxon_id")
    seen = model.taxa.set_index("taxon_id")["prevalence"][positions.index]
    centres = positions[seen >= 20].groupby(planted).mean()
    rare = positions[seen <= most_samples]
    nearest = centres.index[KDTree(centres).query(rare)[1]]
    return (nearest == planted[rare.index]).mean()


def with_and_without_tree(store, truth, seed):
    """Fits with no tree, with the true one, and with its tips shuffled."""
    import ete3

    shuffled = ete3.Tree((truth / "tree.nwk").read_text(), format=1)
    tips = shuffled.get_leaves()
    names = np.random.default_rng(seed).permutation([tip.name for tip in tips])
    for tip, name in zip(tips, names, strict=True):
        tip.name = str(name)
    trees = (None, truth / "tree.nwk", shuffled)
    return [dcolbm.fit(store, tree=each, resamples=0, restarts=1) for each in trees]


def tree(folder):
    heading("taxa in their family's block", "no tree", "the tree", "shuffled tips", "their shares")
    for fidelity in (0.9, 0.6):
        scores, shares = [], []
        for seed in range(3):
            sizes = {"taxa": 3000, "samples": 200, "richness": 100, "seed": seed}
            store, truth = simulated(folder, f"map{fidelity}_{seed}", fidelity=fidelity, **sizes)
            models = with_and_without_tree(store, truth, seed)
            scores.append([rare_taxa_placed(m, tables.planted(truth, "taxa")) for m in models])
            shares.append([m.summary["map_tree_share"] for m in models[1:]])
        means = (f"{each:.3f}" for each in np.mean(scores, axis=0))
        row(f"{fidelity:.0%}", *means, np.mean(shares, axis=0).round(2))


# The command, with its findings or without: the first argument says which.
COMMAND = """
import sys
import dcolbm.pipeline.fit
from dcolbm.cli.main import main
if sys.argv.pop(1) == "False":
    dcolbm.pipeline.fit.with_findings = lambda result, *_: result
main()
"""


def cost(folder):
    """Whole fits by turns, with the findings and with that step switched off. Medians of seven."""
    store, out = simulated(folder, "compendium", preset="compendium")[0], folder / "costed"

    def command(findings):
        run(sys.executable, "-c", COMMAND, findings, "fit", store, "-o", out)

    def in_process(findings, out=None):
        bare = mock.patch("dcolbm.pipeline.fit.with_findings", lambda result, *_: result)
        with nullcontext() if findings else bare:
            model = dcolbm.fit(store, out)
        return model.markers if findings else None

    def seconds(fit, findings):
        shutil.rmtree(out, ignore_errors=True)
        start = time.perf_counter()
        fit(findings)
        return time.perf_counter() - start

    heading("a fit of the compendium preset", "without", "with markers, shares and the map", "adds")
    for name, fit in {
        "the whole command": command,
        "a warm process, with no files": in_process,
        "a warm process, with files and report": partial(in_process, out=out),
    }.items():
        runs = [[seconds(fit, findings) for findings in (False, True)] for _ in range(8)]
        without, whole = np.median(runs[1:], axis=0)
        row(name, f"{without:.2f} s", f"{whole:.2f} s", f"{whole / without - 1:.2f}")


PARTS = {each.__name__: each for each in (panel, tree, cost, peer)}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with workspace() as scratch:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](scratch)
