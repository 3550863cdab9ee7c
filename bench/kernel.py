"""A sweep against the plain sweep, on the compendium preset at 32 x 32 and one core."""

from dataclasses import replace

import numpy as np

import dcolbm
from bench.measure import fastest, heading, in_memory, plain_sweep, row, workspace
from bench.tables import problem_of, simulated
from dcolbm.inference.em import from_memberships
from dcolbm.inference.sweep import sample_memberships, sample_weights, sweep
from dcolbm.model.laws import Bernoulli
from dcolbm.options import ComputeOptions
from dcolbm.parallel.choosing import computing


def main():
    with workspace() as folder, computing(ComputeOptions(workers=0), 0):
        store = dcolbm.open_store(simulated(folder, "compendium", preset="compendium")[0])
        table, rng = in_memory(store), np.random.default_rng(0)
        table.data = np.sign(table.data)
        problem = problem_of(store.table, Bernoulli())
        eta = rng.dirichlet(np.ones(32), table.shape[0])
        soft = rng.dirichlet(np.ones(32), table.shape[1])
        settled = np.eye(32)[rng.integers(32, size=table.shape[1])]
        theta = rng.normal(size=(32, 32))
        # The plain sweep is timed on soft memberships: underflow would slow it on settled ones.
        plain = fastest(lambda: plain_sweep(table, soft, theta))

        heading("memberships", "one-hot samples", "plain sweep", "ours", "ratio")
        for name, tau, sharpness in (("soft", soft, 1), ("settled", settled, 100)):
            fit = from_memberships(problem, tau, eta)
            fit = replace(fit, alpha=0.01 * np.exp(theta / 2))

            def ours(fit=fit, sharpness=sharpness):
                return sweep(problem, sharpness * sample_weights(problem, fit))

            held = np.diff(
                sample_memberships(problem, sharpness * sample_weights(problem, fit)).indptr
            )
            seconds = fastest(ours)
            times = (f"{1000 * each:.0f} ms" for each in (plain, seconds))
            row(name, f"{(held == 1).mean():.0%}", *times, f"{plain / seconds:.1f}")


if __name__ == "__main__":
    main()
