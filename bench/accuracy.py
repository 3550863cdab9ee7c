"""The blocks that default settings find, on public tables and on simulated ones."""

import tempfile

import numpy as np

import dcolbm
from bench import tables
from bench.measure import heading, row
from bench.tables import CHAILLOU, FUNGI, RAVEL, ari, labels, store_of


def report(name, models, measure):
    blocks = sorted({"{} x {}".format(*model.sums.shape) for model in models})
    row(name, ", ".join(blocks), ", ".join(measure(model) for model in models))


def main():
    heading("table", "blocks", "result, by seed or draw")
    foods, types = labels(CHAILLOU, "EnvType"), labels(RAVEL, "CST")
    with tempfile.TemporaryDirectory() as folder:

        def fit(matrix, **options):
            return dcolbm.fit(store_of(matrix, tempfile.mkdtemp(dir=folder)), **options)

        def seeds(table, **options):
            return [dcolbm.fit(table, seed=seed, **options) for seed in range(5)]

        def agreement(truth):
            return lambda model: f"{ari(model.samples, truth):.2f}"

        def criterion(name):
            return lambda model: f"{model.summary[name]:.1f}"

        report("Chaillou: ARI", seeds(CHAILLOU), agreement(foods))
        report("Ravel: ARI", seeds(RAVEL), agreement(types))
        thinned = [fit(tables.thinned_chaillou(draw), sample_blocks=8) for draw in range(10)]
        report("Chaillou, half thinned to 5%: ARI", thinned, agreement(foods))
        noise = [fit(tables.dirichlet_noise(draw)) for draw in range(3)]
        report(
            "Dirichlet-multinomial noise", noise, lambda model: "{} x {}".format(*model.sums.shape)
        )
        fungi = seeds(FUNGI, law="bernoulli", criterion="icl", orientation="taxa-by-samples")
        report("fungus-tree, Bernoulli: ICL", fungi, criterion("icl"))
        report("Chaillou, Bernoulli: BIC-L", seeds(CHAILLOU, law="bernoulli"), criterion("bicl"))
        matrix, taxa, samples = tables.planted_binary(0)
        report(
            "planted binary: ARI of taxa, samples",
            [fit(matrix, law="bernoulli")],
            lambda model: str(np.round([ari(model.taxa, taxa), ari(model.samples, samples)], 4)),
        )


if __name__ == "__main__":
    main()
