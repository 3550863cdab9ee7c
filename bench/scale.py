"""Whole commands on large tables, on two workers, and the cost of a sweep."""

import time
from dataclasses import replace

import numpy as np

import dcolbm
from bench.measure import dcolbm_command, heading, plain_sweep_seconds, row
from bench.tables import ari, planted, simulated
from dcolbm import tuning
from dcolbm.inference.em import Stop, em, from_memberships, single_block
from dcolbm.inference.stochastic import Stochastic
from dcolbm.inference.sweep import sample_weights, sweep
from dcolbm.options import FitOptions
from dcolbm.parallel.choosing import computing
from dcolbm.pipeline.fit import prepare
from dcolbm.search.config import Goal
from dcolbm.search.moves import Moves
from dcolbm.search.starts import spectral_start

TABLES = {
    "compendium": ({}, ()),
    "tenfold": ({"samples": 1_684_640}, ()),
    "wide": ({"taxa": 2_000_000, "richness": 180}, ()),
    "billion": (
        {"taxa": 50_000, "samples": 2_000_000, "richness": 505},
        ("--taxon-blocks", 12, "--sample-blocks", 10, "--memory-limit", "1GB"),
    ),
}


def table(folder, name):
    return simulated(folder, name, preset="compendium", **TABLES[name][0])


def commands(folder, names):
    heading(
        "table", "non-zeros", "time", "plain sweeps", "memory", "blocks", "ARI: taxa", "samples"
    )
    for name in names:
        (store, truth), out = table(folder, name), folder / "result"
        run = dcolbm_command(
            "fit", store, "-o", out, "--overwrite", "--workers", 2, *TABLES[name][1]
        )
        model, opened = dcolbm.load(out), dcolbm.open_store(store)
        row(
            name,
            f"{opened.table.n_nonzero / 1e6:,.1f} M",
            f"{run.seconds:.0f} s",
            f"{run.seconds / plain_sweep_seconds(opened):.0f}",
            f"{run.peak_gib:.2f} GiB",
            "{} x {}".format(*model.sums.shape),
            f"{ari(model.taxa[model.taxa['prevalence'] >= 20], planted(truth, 'taxa')):.3f}",
            f"{ari(model.samples, planted(truth, 'samples')):.3f}",
        )


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def sweeps(folder):
    """On the tenfold table, once its shards are loaded."""
    store, seconds = dcolbm.open_store(table(folder, "tenfold")[0]), {}
    for workers in (1, 2):
        options = FitOptions(workers=workers, taxon_blocks=12, sample_blocks=10)
        with computing(options, store.table.step_cost) as executor:
            problem, rng = prepare(store, options, executor).problem, np.random.default_rng(0)
            null = single_block(problem, executor)
            spectral = spectral_start(
                Moves(problem.pilot, rng), Goal("bicl", (12, 10), (12, 10)), 10
            )
            for blocks in (spectral, _random(problem, (32, 32), rng)):
                weights = sample_weights(problem, blocks)
                times = [timed(sweep, problem, weights, executor)[1] for _ in range(9)]
                seconds[blocks.blocks, workers] = np.median(times), 3 * weights.nbytes * workers
            task = np.median([timed(lambda: list(executor.map(abs, [(1,)])))[1] for _ in range(20)])
            if workers == 2:
                _stochastic(
                    problem,
                    null,
                    executor,
                    {"spectral": spectral, "rough": _rough(problem, spectral, rng)},
                )
    heading("blocks", "one worker", "two workers", "speed-up", "moved by two", "an empty task")
    for blocks in ((12, 10), (32, 32)):
        (one, _), (two, moved) = seconds[blocks, 1], seconds[blocks, 2]
        cells = (f"{one:.3f} s", f"{two:.3f} s", f"{one / two:.2f}", f"{moved / 1e6:.1f} MB")
        row("{} x {}".format(*blocks), *cells, f"{1000 * task:.0f} ms")


def _random(problem, blocks, rng):
    tau, eta = (
        np.eye(k)[rng.integers(k, size=n)] for k, n in zip(blocks, problem.pilot.shape, strict=True)
    )
    return from_memberships(problem.pilot, tau, eta)


def _rough(problem, fit, rng):
    """A start whose α is mostly noise."""
    return replace(fit, alpha=fit.alpha**0.15 * rng.lognormal(0, 0.1, fit.blocks))


def _stochastic(problem, null, executor, starts):
    """Each method runs until it stops by itself, at the tolerance that a search uses."""
    heading("start", "exact EM", "stochastic", "ratio", "stochastic over exact, % of gain")
    steps = Stochastic(np.arange(problem.shape[0]))
    stop = Stop(null.elbo, tuning.CLIMB_TOLERANCE, 200)
    for name, start in starts.items():
        exact, exact_seconds = timed(em, problem, start, stop, executor)
        warm, seconds = timed(steps.warm_up, problem, start, np.random.default_rng(0), executor)
        final, more = timed(em, problem, warm, stop, executor)
        row(
            name,
            f"{exact_seconds:.2f} s, {len(exact.history)} sweeps",
            f"{seconds:.2f} s + {more:.2f} s, {len(final.history)} sweeps",
            f"{(seconds + more) / exact_seconds:.2f}",
            f"{100 * (final.elbo - exact.elbo) / (exact.elbo - null.elbo):+.4f}",
        )
