"""A result's course over time in words, for the terminal, the notebook and the report."""

from typing import Any

import pandas as pd

from dcolbm import tuning
from dcolbm.analysis.descriptions import short
from dcolbm.analysis.sentences import counted
from dcolbm.data.times import span
from dcolbm.results.dynamics import EVERYONE, DynamicsResult, of_everyone

Finding = tuple[str, list[str]]


def chronicle(found: DynamicsResult) -> list[Finding]:
    """Sentences, each with its details."""
    done = found.summary["dynamics"]
    said = [_of_visits(done), _of_transitions(found, done)]
    if not found.course:
        return [*said, ("This model is too old to have shares: fit again for a network", [])]
    return [*said, _of_network(found.edges, done), _of_forecasts(found.summary["forecast_error"])]


def _of_visits(done: dict[str, Any]) -> Finding:
    read = {done["time"]: done["time_read_as"]} | done["inputs_read_as"]
    details = [f"{name} was read as {how}" for name, how in read.items()]
    if column := done["subject_spans"]:
        details.append(
            f"An id in more than one {column} is taken as one subject. If it is not, name {column} "
            "in --study, or in the --subject of `dcolbm dynamics`"
        )
    if count := done["n_samples_left_out"]:
        details.append(f"Left out, for want of a subject or a time: {counted(count, 'sample')}")
    if count := done["n_repeated_visits"]:
        details.append(
            f"Samples that share a subject and a time are one visit ({count:,} such), with their "
            "mean shares and the deepest one's type"
        )
    if count := done["n_too_soon"]:
        details.append(
            f"Transitions pass over {counted(count, 'visit')} that came too soon after another. "
            "A shorter --step would show briefer stays"
        )
    pairs = f"Transitions come from {counted(done['n_pairs'], 'pair')} of visits"
    if count := done["n_bridged"]:
        pairs += f", {count:,} of them several steps apart and taken as such"
    if count := done["n_too_far"]:
        pairs += f". Pairs over {tuning.LONGEST_PAIR} steps apart are not used ({count:,} such)"
    named_by = ", ".join(done["subject"])
    subjects = counted(done["n_subjects"], "subject") + f" ({named_by})" * (named_by != "subject")
    step = span(done["step"], done["time_unit"])
    return f"{subjects} made {done['n_visits']:,} visits, and a step is {step}", [*details, pairs]


def _of_transitions(found: DynamicsResult, done: dict[str, Any]) -> Finding:
    level, unit = found.main_level, done["time_unit"]
    moves = found.transitions[found.transitions["level"] == level].rename(columns={"from": "state"})
    moves = moves.assign(moved=moves["count"] * (moves["state"] != moves["to"]))
    totals = moves.groupby("group", sort=False)[["moved", "count"]].sum()
    rates = totals["moved"] / totals["count"]
    likeliest = moves.sort_values("moved").groupby(["group", "state"]).last()
    stays = of_everyone(found.dwell_times, level)
    details = []
    for stay in stays.nlargest(tuning.EFFECTS_SHOWN, "n_pairs").sort_index().itertuples():
        name, move = f"{level.capitalize()} {stay.state}", likeliest.loc[EVERYONE, stay.state]
        if not stay.n_left:
            details.append(f"{name} was not seen to end, in {counted(stay.n_pairs, 'pair')}")
            continue
        interval = f"95%: {stay.low:.3g} to {stay.high:.3g}"
        if not stay.high < tuning.WIDEST_SAID * stay.low:
            interval = "too few subjects for an interval"
        details.append(
            f"{name} lasts {span(float(f'{stay.dwell_time:.3g}'), unit)} on average ({interval}), "
            f"and most often gives way to {level} {move['to']} ({move['moved']} of {stay.n_left})"
        )
    if len(rates) > 1:
        each = (
            f"{rate:.0%} for {group}" for group, rate in rates[1 : 1 + tuning.EFFECTS_SHOWN].items()
        )
        details.insert(0, f"By {done['grouped_by']}, that is {', '.join(each)}")
    if done["n_subjects"] == 1:
        details.append("The intervals are of this subject alone")
    return f"The {level} changes in {rates[EVERYONE]:.0%} of the pairs of visits", details


def _of_network(edges: pd.DataFrame, done: dict[str, Any]) -> Finding:
    kind = "taxon blocks" if done["nodes"] == "taxon_block" else f"clades ({done['nodes']})"
    nodes = f"the {done['n_nodes']} {kind}"
    if not done["edges_sought"]:
        needed, had = f"{tuning.FEWEST_NODES} {kind}", done["n_nodes"]
        if had >= tuning.FEWEST_NODES:
            needed = f"{tuning.FEWEST_STEPS} pairs of visits about a step apart"
            had = done["n_network_steps"]
        return f"No edge was sought: that takes {needed}, and not {had}", []
    sentence = f"No edge between {nodes} improves the forecast, so none is reported"
    if count := done["n_edges"]:
        sentence = (
            f"{counted(count, 'edge')} between {nodes} improve{'s' * (count == 1)} the forecast"
        )
    if done["inputs_read_as"]:
        sentence += f". The inputs have {counted(done['n_input_edges'], 'edge')}"
    details = list(map(_of_edge, edges[: tuning.EFFECTS_SHOWN].itertuples()))
    if len(edges) > len(details):
        details.append(f"edges.tsv has {len(edges) - len(details):,} more")
    return sentence, details + ["An edge is a prediction, not a proven cause"] * bool(details)


def _of_edge(edge: Any) -> str:
    def named(node: str, taxa: str) -> str:
        return f"taxon block {node} ({short(taxa)})" if node.isdigit() and taxa else node

    source, target = named(edge.source, edge.source_taxa), named(edge.target, edge.target_taxa)
    return (
        f"After {'' if edge.kind == 'input' and '=' in source else 'a rise in '}{source}, {target} "
        f"{'rises' if edge.weight > 0 else 'falls'} (weight {edge.weight:.2g}, stability "
        f"{edge.stability:.2f})"
    )


def _of_forecasts(errors: dict[str, float]) -> Finding:
    rival = min(errors["persistence"], errors["moving_average"])
    if not rival:
        return "The shares never change, so there is nothing to forecast", []
    ratio, plain = (f"{errors[name] / rival:.2f}" for name in ("network", "without_edges"))
    sentence = (
        f"On each subject's last {1 - tuning.SEEN_SHARE:.0%} of visits, unseen, the forecasts have "
        f"{ratio} of the error of the better of persistence and a moving average"
    )
    return sentence, [f"Without edges they have {plain}"] * (plain != ratio)
