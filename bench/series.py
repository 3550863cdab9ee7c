"""Planted series and their scores, which benchmarks and tests share."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import dcolbm
from bench import tables
from dcolbm.model import markov

STRONG = 0.5  # of a planted weight
CHAINS = (
    (3, 200, 0.1, False),
    (10, 30, 0, False),
    (30, 40, 0.4, False),
    (200, 4, 0.1, False),
    (8, 40, 0.1, True),
    (30, 40, 0.1, True),
)


def planted_map(seed, n_nodes, density, n_series, noise=0.0, steepness=1):
    """Weights from U(-1, 1), and series of ten steps from random states, measured with noise."""
    rng = np.random.default_rng(seed)
    weights = rng.uniform(-1, 1, (n_nodes, n_nodes)) * (rng.random((n_nodes, n_nodes)) < density)
    weights[np.abs(weights) < 0.05] = 0
    states = [rng.random((n_series, n_nodes))]
    for _ in range(10):
        states.append(expit(steepness * states[-1] @ weights))
    series = np.stack(states, axis=1)
    if noise:
        series = np.clip(series + rng.normal(0, noise, series.shape), 1e-6, 1 - 1e-6)
    return weights, list(series)


def ss_mean(planted, found):
    """The harmonic mean of sensitivity and specificity, with an edge wherever |w| >= 0.05."""
    planted, found = np.abs(planted) >= 0.05, np.abs(found) >= 0.05
    sensitivity, specificity = found[planted].mean(), 1 - found[~planted].mean()
    return 2 * sensitivity * specificity / (sensitivity + specificity)


def followed(store, truth, metadata=None, **options):
    """A fit of a simulated series, with no option but its two columns."""
    metadata = truth / "metadata.tsv" if metadata is None else metadata
    return dcolbm.fit(store, metadata=metadata, subject="subject", time="day", **options)


def planted_numbers(found, blocks, level="block"):
    """The planted block that most of each fitted group's members, or reads, are from."""
    rows = found.dropna(subset=level).set_index(found.columns[0])
    weights = rows["total"] if "total" in rows else pd.Series(1, rows.index)
    shares = weights.groupby([rows[level], blocks]).sum().unstack()
    return shares.idxmax(axis=1)


def covered(model, truth):
    """Whether each planted chance is in its interval. Nothing, if the types are not the planted."""
    planted = pd.read_csv(truth / "transitions.tsv", sep="\t", index_col=[0, 1])["probability"]
    numbers = planted_numbers(model.samples, tables.planted(truth, "samples"), "type")
    if sorted(numbers) != list(planted.index.levels[0]):
        return np.array([], bool)
    moves = model.dynamics.transitions.query("level == 'type'")
    chances = planted[list(zip(moves["from"].map(numbers), moves["to"].map(numbers), strict=True))]
    return (moves["low"].to_numpy() <= chances.to_numpy()) & (
        chances.to_numpy() <= moves["high"].to_numpy()
    )


def planted_edges(truth):
    """The weights by source and target, and each taxon's block."""
    edges = pd.read_csv(truth / "edges.tsv", sep="\t", index_col=[0, 1])
    return edges["weight"], tables.planted(truth, "taxa")


def edge_counts(model, planted, blocks):
    """Planted edges, and strong ones, and how many were found with their signs; and false ones."""
    numbers, edges = planted_numbers(model.taxa, blocks), model.dynamics.edges
    ends = (edges[end].astype(int).map(numbers) for end in ("source", "target"))
    found = set(zip(*ends, np.sign(edges["weight"]), strict=True))
    found = {edge for edge in found if edge[0] != edge[1]}  # between parts of one planted block
    right = np.array([(*pair, np.sign(weight)) in found for pair, weight in planted.items()], bool)
    strong = planted.abs().to_numpy() >= STRONG
    apart = planted.index.to_frame().isin(set(numbers)).all(axis=1).to_numpy()
    return pd.Series(
        {
            "planted": len(right),
            "found": right.sum(),
            "strong": strong.sum(),
            "strong found": right[strong].sum(),
            "strong, between blocks that the fit has": (strong & apart).sum(),
            "false": len(found) - right.sum(),
        }
    )


def chain_trial(seed, n_subjects, n_visits, missed, differing):
    """Whether each chance of a chain of four states is in its interval, and the intervals' widths.

    Each subject's chain is a mix of the mean one and another, with the same even long-run shares.
    """
    rng, rolls = np.random.default_rng(seed), [np.roll(np.eye(4), k, axis=1) for k in range(4)]
    mean = np.array([0.75, 0.15, 0.07, 0.03])
    own = rng.dirichlet(10 * mean, n_subjects) if differing else np.tile(mean, (n_subjects, 1))
    shifts = (rng.random((n_subjects, n_visits, 1)) > own.cumsum(axis=1)[:, None, :-1]).sum(axis=2)
    states = (rng.integers(4, size=(n_subjects, 1)) + shifts.cumsum(axis=1)) % 4
    subjects, days = np.nonzero(rng.random(states.shape) >= missed)
    firsts, seen = (
        np.flatnonzero((np.diff(subjects) == 0) & (np.diff(days) <= 6)),
        states[subjects, days],
    )
    moves = markov.Moves(subjects[firsts], np.diff(days)[firsts], seen[firsts], seen[firsts + 1])
    found = markov.transitions(moves, 4).dropna()
    chances = np.tensordot(mean, rolls, 1)[found["from"], found["to"]]
    return np.array(
        [(found["low"] <= chances) & (chances <= found["high"]), found["high"] - found["low"]]
    )


def shuffled_times(metadata, subject, time, seed):
    rng = np.random.default_rng(seed)
    return metadata.assign(**{time: metadata.groupby(subject)[time].transform(rng.permutation)})


def guild_series(seed, n_subjects, n_days, n_guilds, guild_size=1, drift=None, weights=None):
    """Counts (taxa, samples) and metadata, of independent guilds of taxa, each with its memory.

    One holds about half of the reads. Subjects differ along one axis, and in each guild alone.
    With `weights`, the guilds are independent no more.
    """
    rng, shape = np.random.default_rng(seed), (n_subjects, n_days, n_guilds)
    memories, sizes = rng.uniform(0, 0.85, n_guilds), rng.lognormal(np.log(0.5), 0.4, n_guilds)
    logs = rng.normal(size=shape) * sizes
    logs[:, 0] /= np.sqrt(1 - memories**2)
    for day in range(1, n_days):
        logs[:, day] += logs[:, day - 1] @ (np.diag(memories) if weights is None else weights)
    logs += rng.normal(size=(n_subjects, 1, 1)) * rng.normal(size=n_guilds)
    logs += rng.normal(0, 0.5, (n_subjects, 1, n_guilds)) + rng.normal(size=n_guilds)
    logs[..., 0] += np.log(n_guilds)
    age, ways = np.linspace(-1, 1, n_days)[:, None], rng.normal(size=n_guilds)
    if drift == "lines":
        logs += ways * age * rng.normal(2, 1, (n_subjects, 1, 1))
    elif drift == "succession":
        onsets = rng.uniform(-0.7, 0.7, n_guilds) + rng.normal(0, 0.2, (n_subjects, 1, 1))
        logs += 3 * ways * expit(6 * (age - onsets))
    elif drift == "walk":
        logs += ways * rng.normal(0, 0.15, (n_subjects, n_days, 1)).cumsum(axis=1)
    logs = np.repeat(logs.reshape(-1, n_guilds), guild_size, axis=1)
    if guild_size > 1:
        logs += rng.normal(size=logs.shape[1]) + rng.normal(0, 0.4, logs.shape)
    counts = rng.poisson(softmax(logs, axis=1) * rng.lognormal(9.5, 0.7, (len(logs), 1)))
    subjects, days = np.indices(shape[:2]).reshape(2, -1)
    samples = [f"s{k}" for k in range(len(counts))]
    metadata = pd.DataFrame({"sample_id": samples, "subject": subjects, "day": days})
    return pd.DataFrame(counts.T, [f"ASV{k}" for k in range(counts.shape[1])], samples), metadata
