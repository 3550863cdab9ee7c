"""From what a user asked for to a law and a goal."""

from dcolbm.data.dataset import Dataset
from dcolbm.errors import InputError, examples
from dcolbm.model.laws import LAWS, Law, NegativeBinomial
from dcolbm.options import ModelOptions, flag, one_count
from dcolbm.search.config import Goal

_OF_TABLES = (
    *("rank", "adjust_for", "dispersion", "hold_out_in", "method", "by", "density"),
    *("subject", "compare", "study", "time", "inputs"),
)


def law_of(options: ModelOptions) -> Law:
    kind = LAWS[options.law]
    if options.dispersion is not None and not kind.quasi:
        raise InputError(f"--dispersion is for the hellinger law, not {kind.name}")
    if not options.margins and kind.quasi and not options.unipartite:
        raise InputError("--no-margins is for the poisson law: hellinger always has margins")
    return kind() if options.margins else kind(margins=False)


def check_network_options(options: ModelOptions) -> None:
    if not options.unipartite:
        if options.directed is not None:
            raise InputError("--directed is for a network: give --unipartite too")
        return
    if options.law == NegativeBinomial.name:
        raise InputError(f"the law of a network is bernoulli or poisson, not {options.law}")
    given = options.changed()
    if unfit := [name for name in _OF_TABLES if given.get(name) not in (None, False, "exact")]:
        raise InputError(f"{flag(unfit[0])} is for tables of samples, not for --unipartite")
    one_count(options.taxon_blocks, options.sample_blocks)


def check_counts(dataset: Dataset, law: Law) -> None:
    others = [batch.name for batch in dataset.batches if not batch.counts]
    if law.needs_counts and others:
        raise InputError(
            f"the {law.name} law needs read counts, and {examples(others)} holds proportions or "
            "other values that are not whole numbers. Use --law hellinger or bernoulli"
        )


def goal_of(options: ModelOptions, shape: tuple[int, int]) -> Goal:
    fixed = options.taxon_blocks, options.sample_blocks
    for name, count, n_nodes in zip(("taxon", "sample"), fixed, shape, strict=True):
        if count and count > n_nodes:
            raise InputError(f"--{name}-blocks is {count}, but only {n_nodes} can be fitted")
    least, most = ((fixed[0] or n, fixed[1] or n) for n in (1, options.max_blocks))
    return Goal(options.criterion, least, most)
