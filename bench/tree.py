"""When a tree helps: the start, the prior, and held-out cells. Name parts to run only those."""

import re
import sys

import numpy as np

import dcolbm
from bench.measure import heading, row, workspace
from bench.tables import CHAILLOU, HMP, ari, labels, planted, simulated

SEEDS = range(5)


def shuffled(tree, folder, seed):
    """The same tree with its tips' names dealt out again."""
    tip, text = re.compile(r"(?<=[(,])[^(),:]+"), tree.read_text()
    names = iter(np.random.default_rng(seed).permutation(tip.findall(text)))
    (folder / "shuffled.nwk").write_text(tip.sub(lambda _: next(names), text))
    return folder / "shuffled.nwk"


def gain(model):
    return model.summary["bicl"] - model.summary["null_bicl"]


def span(values, form):
    return f"{min(values):{form}} to {max(values):{form}}"


def real(folder):
    heading("table", "tree", "auto over spectral, % of gain", "tree start won", "σ²", "ARI")
    for table, column in ((CHAILLOU, "EnvType"), (HMP, "body_habitat")):
        for kind in ("taxonomy", "phylogeny", "shuffled"):
            pairs = []
            for seed in SEEDS:
                tree = None if kind == "taxonomy" else table.with_name("tree.nwk")
                tree = shuffled(tree, folder, seed) if kind == "shuffled" else tree
                pairs.append(
                    [
                        dcolbm.fit(table, tree=tree, seed=seed, init=init, phylo_prior=True)
                        for init in ("auto", "spectral")
                    ]
                )
            autos = [auto for auto, _ in pairs]
            row(
                table.stem,
                kind,
                span([100 * (gain(auto) / gain(spectral) - 1) for auto, spectral in pairs], "+.2f"),
                sum(auto.summary["init"] == "tree" for auto in autos),
                span([auto.summary["phylo_strength"] for auto in autos], ".1f"),
                span([ari(auto.samples, labels(table, column)) for auto in autos], ".2f"),
            )


def wide(folder):
    heading(
        "seed", "taxa", "spectral", "tree", "ratio", "tree over spectral, % of gain",
        "ARI of rare taxa: no prior", "prior", "shuffled: no prior", "prior",
    )  # fmt: skip
    for seed in SEEDS:
        sizes = {"taxa": 400_000, "samples": 3000, "richness": 700, "fidelity": 0.95}
        store, truth = simulated(folder, f"clades{seed}", preset="compendium", seed=seed, **sizes)
        options = {"seed": seed, "workers": 0, "init": "tree", "taxonomy": truth / "taxonomy.tsv"}
        spectral = dcolbm.fit(store, seed=seed, workers=0)
        tree, prior = (dcolbm.fit(store, phylo_prior=on, **options) for on in (False, True))
        wrong_prior = dcolbm.fit(
            store, phylo_prior=True, tree=shuffled(truth / "tree.nwk", folder, seed), **options
        )
        # A prior that was dropped leaves the very fit that there would be without it.
        wrong = wrong_prior
        if wrong_prior.summary["phylo_strength"]:
            wrong = dcolbm.fit(store, tree=folder / "shuffled.nwk", **options)
        times = [model.summary["timings"]["search"] for model in (spectral, tree)]
        rare = (
            model.taxa[model.taxa["prevalence"] <= 3] for model in (tree, prior, wrong, wrong_prior)
        )
        row(
            seed,
            tree.summary["n_taxa_fitted"],
            *(f"{seconds:.1f} s" for seconds in times),
            f"{times[1] / times[0]:.2f}",
            f"{100 * (gain(tree) / gain(spectral) - 1):+.3f}",
            *(f"{ari(taxa, planted(truth, 'taxa')):.3f}" for taxa in rare),
        )


def held_out(folder):
    heading("table", "deviance without", "with the prior", "AUC without", "with", "seeds won")
    for table in (CHAILLOU, HMP):
        options = {"tree": table.with_name("tree.nwk"), "hold_out": 0.1, "init": "tree"}
        scores = [
            [
                dcolbm.fit(table, seed=seed, phylo_prior=on, **options).summary["held_out"]
                for on in (False, True)
            ]
            for seed in SEEDS
        ]
        means = [
            np.mean([pair[k][name] for pair in scores])
            for name in ("deviance", "auc")
            for k in (0, 1)
        ]
        won = sum(prior["deviance"] < plain["deviance"] for plain, prior in scores)
        row(table.stem, *(f"{mean:.5g}" for mean in means), won)


if __name__ == "__main__":
    with workspace() as scratch:
        for part in (real, wide, held_out):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(scratch)
