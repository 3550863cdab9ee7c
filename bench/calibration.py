"""Do `compare`'s p-values and intervals mean what they say? Words choose the designs.

Each trial draws new subjects, studies and samples from a pool that was fitted once, so the true
proportion of each type and the true mean log share of each taxon block are known.
"""

import logging
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import dcolbm
from bench import tables
from bench.measure import heading, row
from dcolbm.analysis.effects import outcomes
from dcolbm.model.stability import Stability

TRIALS = 1000
USUAL = np.array([0.5, 0.3, 0.15, 0.05])  # the types' proportions
SHIFT = np.array([-0.25, 0.0, 0.1, 0.15])  # an effect, where there is one


@cache
def pool():
    """A fit of four types, the samples of each, and each outcome's mean in each."""
    table, types = tables.planted_types(0, 2000, len(USUAL), 1.5)
    model = dcolbm.fit(table, orientation="taxa-by-samples", resamples=0)
    types = types[model.fitted_samples["sample_id"]].to_numpy()
    means = {
        (level.level, str(group)): pd.Series(values).groupby(types).mean().to_numpy()
        for level in outcomes(model)
        for group, values in zip(level.groups, level.scaled.T, strict=True)
    }
    return model, [np.flatnonzero(types == k) for k in range(len(USUAL))], means


def of_samples(model, nodes, metadata):
    """The model as if it had been fitted to these of its samples, as far as `compare` can tell."""
    axis, reads = model.sample_axis, model.abundances
    rows = axis.rows[nodes]
    axis = replace(
        axis,
        ids=axis.ids.iloc[rows].reset_index(drop=True),
        facts=axis.facts.iloc[rows].reset_index(drop=True),
        nodes=np.arange(len(nodes)),
        labels=axis.labels[nodes],
        stability=Stability.unknown(len(nodes), len(axis.numbers)),
        memberships=axis.memberships[nodes],
    )
    by_sample = {name: getattr(reads, name)[nodes] for name in ("shares", "richness", "shannon")}
    reads = replace(reads, **by_sample)
    types = replace(model.typing, stability=Stability.unknown(len(nodes), len(model.types)))
    metadata = metadata.astype(str)
    return replace(model, sample_axis=axis, abundances=reads, typing=types, metadata=metadata)


@dataclass(frozen=True)
class Design:
    """Subjects keep a type for a while, and studies have mixes of their own."""

    subjects: int  # in each study
    visits: tuple[int, int] = (1, 1)  # the least and the most, for each subject
    studies: int = 1
    varies: str = "subject"  # or "visit", or "study"
    cases: float = 0.5  # their share
    number: bool = False
    cases_once: bool = False  # whether a case gives a single sample
    dropout: float = (
        0  # the chance that a subject who is mostly of the first type gives no later sample
    )
    heterogeneous: bool = False  # whether each study has its own multiple of the effect

    def draw(self, rng, effect):
        """Each sample's type, and the metadata."""
        rows = []
        for study, of_study in enumerate(self._values(rng, self.studies, self.cases)):
            mix = rng.dirichlet(10 * USUAL) if self.studies > 1 else USUAL
            # Half of each mix is the usual one, so that half an effect keeps it positive.
            mix, shift = ((mix + USUAL) / 2, SHIFT / 2) if self.studies > 1 else (mix, SHIFT)
            shift = shift * effect * (rng.uniform(0, 2) if self.heterogeneous else 1)
            cases = rng.uniform(0.15, 0.85) if self.studies > 1 else self.cases
            size = max(4, rng.poisson(self.subjects * rng.lognormal(0, 0.7)))
            own = self._values(rng, size if self.studies > 1 else self.subjects, cases)
            for subject, value in enumerate(own):
                visits = rng.integers(*self.visits, endpoint=True)
                visits, luck = 1 if self.cases_once and value else visits, rng.random()
                later = np.arange(visits) >= rng.integers(1, max(visits, 2))
                x = {"subject": [value] * visits, "study": [of_study] * visits, "visit": later}
                # Who drops out goes by a lasting bent, so that their own change is still unbiased.
                bent = rng.choice([-1, 1]) * bool(self.dropout)
                stays = bent <= 0 or rng.random() > self.dropout
                own_mix = mix + bent * np.array([0.2, -0.2, 0, 0])
                for each in x[self.varies] if stays else [0] * visits:
                    luck = luck if rng.random() < 0.7 else rng.random()
                    kind = np.searchsorted(np.cumsum(own_mix + each * shift)[:-1], luck)
                    rows.append((kind, float(each), f"p{subject}", f"s{study}"))
        return pd.DataFrame(rows, columns=["type", "x", "subject", "study"])

    def _values(self, rng, count, cases):
        if self.number:
            return rng.beta(1, 3, count)
        return rng.permutation(count) < np.clip(round(cases * count), 2, count - 2)


DESIGNS = {
    "40 people, once each": Design(40),
    "6 cases and 94 controls": Design(100, cases=0.06),
    "30 subjects, 1 to 12 samples each": Design(30, (1, 12)),
    "10 subjects, 20 samples each": Design(10, (20, 20)),
    "10 cases once, and 40 controls 10 times": Design(50, (10, 10), cases=0.2, cases_once=True),
    "20 subjects, before and after": Design(20, (2, 12), varies="visit"),
    "5 subjects, before and after": Design(5, (10, 20), varies="visit"),
    "30 subjects, before and after, and most of one type drop out": Design(30, (2, 6), varies="visit", dropout=0.8),
    "30 subjects, and a skewed number": Design(30, (1, 12), number=True),
    "3 mice against 3": Design(6),
    "3 studies, of uneven shares of cases": Design(60, studies=3, heterogeneous=True),
    "8 studies, with repeated samples": Design(20, (1, 6), studies=8, heterogeneous=True),
    "6 studies, and a skewed number": Design(40, studies=6, number=True),
    "12 studies, constant in each": Design(30, studies=12, varies="study"),
    "30 studies, constant in each, 5 of them cases": Design(20, studies=30, varies="study", cases=1 / 6),
}  # fmt: skip


def trial(design, seed, effect):
    """Whether the column is significant, and whether each interval covers the truth."""
    (model, members, means), rng = pool(), np.random.default_rng([seed, effect])
    drawn = design.draw(rng, effect)
    nodes = np.array([rng.choice(members[kind]) for kind in drawn.pop("type")])
    options = {"study": "study" if design.studies > 1 else None, "subject": "subject"}
    options |= {"numbers": "x"} if design.number else {"reference": "0.0"}
    with np.errstate(all="ignore"):  # Unlike a fit, a draw can leave a block empty.
        found = dcolbm.compare(of_samples(model, nodes, drawn), by="x", **options)
    rows = found.effects
    shift = SHIFT * effect / (2 if design.studies > 1 else 1)
    truth = [shift @ means[key] for key in zip(rows["level"], rows["group"], strict=True)]
    covered = ((rows["low"] <= truth) & (truth <= rows["high"])).astype(float)
    covered = covered.where(rows["low"].notna()).set_axis(rows["level"] + " " + rows["group"])
    return found.tests["p_value"][0] <= 0.05, covered


def rates(design, trials, effect):
    """The share of trials that are significant, and each outcome's coverage."""
    with threadpool_limits(1):
        significant, covered = zip(*(trial(design, k, effect) for k in range(trials)), strict=True)
    return np.mean(significant), pd.DataFrame(covered).mean()


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    chosen = {name: each for name, each in DESIGNS.items() if all(w in name for w in sys.argv[1:])}
    heading("design", "no effect: significant", "coverage", "worst", "an effect: significant", "coverage", "worst")  # fmt: skip
    with ProcessPoolExecutor(2) as processes:
        for name, design in chosen.items():
            both = processes.map(rates, [design] * 2, [TRIALS] * 2, (0, 1))
            figures = [(share, covered.mean(), covered.min()) for share, covered in both]
            row(name, *(f"{each:.1%}" for each in np.ravel(figures)))
