"""A result over time."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.analysis.colours import BLUE, GREY, RED, block_colours, numbered_colours
from dcolbm.analysis.descriptions import short
from dcolbm.errors import InputError
from dcolbm.report.chart import (
    Bars,
    Chart,
    Image,
    Labels,
    Lines,
    Mark,
    Points,
    Scale,
    Shapes,
    strokes,
    whole_ticks,
)
from dcolbm.results.dynamics import EVERYONE, OTHER_TAXA, DynamicsResult

_PANEL = 1.2  # from one panel of shares to the next


def timelines(dynamics: DynamicsResult, level: str | None = None) -> Chart:
    """Each subject's type at each visit."""
    level, (times, label) = _level(dynamics, level), _clock(dynamics)
    visits = dynamics.timeline.assign(at=times)
    traits = ["group", level] if "group" in visits else [level]
    subjects = (
        visits.groupby("subject")[traits].agg(lambda each: each.mode().max()).sort_values(traits)
    )
    shown = subjects.iloc[:: -(-len(subjects) // tuning.SUBJECTS_SHOWN)]
    visits["row"] = shown.index.get_indexer(visits["subject"])
    visits = visits[visits["row"] >= 0]
    width = max(0.9 * dynamics.summary["dynamics"]["step"], np.ptp(times) / tuning.TIMES_SHOWN)
    marks: list[Mark | Image] = []
    states = visits[level].value_counts().index  # The rarest are drawn last, and so seen.
    for state, colour in zip(states, numbered_colours(states), strict=True):
        own, name = visits[visits[level] == state], dynamics.label(level, state)
        tips = [f"{row.sample_id}\n{row.subject} at {row.time}\n{name}" for row in own.itertuples()]
        starts, lengths = own["row"].to_numpy() - 0.4, np.full(len(own), 0.8)
        marks.append(
            Bars(
                own["at"], lengths, starts=starts, width=width, colour=colour, name=name, tips=tips
            )
        )
    names = shown.index + (" (" + shown["group"].fillna("?") + ")" if "group" in shown else "")
    rows = Scale.of_rows(short(name, 24) for name in names)
    size = (800, max(13 * len(shown), 60) + 70)
    chart = Chart("timelines", visits.drop(columns=["at", "row"]), marks, Scale(label), rows, size)
    return chart.noting(
        f"{len(shown)} of {len(subjects):,} subjects" * (len(shown) < len(subjects))
    )


def flows(dynamics: DynamicsResult, level: str | None = None, group: str = EVERYONE) -> Chart:
    """The chance of each move between types in one step, in percent."""
    level, moves = _level(dynamics, level), dynamics.transitions
    if group not in set(moves["group"]):
        raise InputError(
            f"group must be one of {', '.join(moves['group'].unique())}, not {group!r}"
        )
    moves = table = moves[(moves["level"] == level) & (moves["group"] == group)]
    stays = moves[moves["from"] == moves["to"]].set_index("from")["probability"]
    visited = dynamics.timeline[level].value_counts()[: tuning.STATES_SHOWN].sort_index()
    names = [
        short(dynamics.label(level, state), 24)
        + (f"\nstays {stays[state]:.0%}" if state in stays else "")
        for state in visited.index
    ]
    colours = dict(zip(visited.index, numbered_colours(visited.index), strict=True))
    places, marks, labels = _ring(len(names)), list[Mark | Image](), list[Mark]()
    moves = moves[
        moves[["from", "to"]].isin(visited.index).all(axis=1) & (moves["from"] != moves["to"])
    ]
    for _, move in moves[moves["count"] > 0].nlargest(tuning.MOVES_SHOWN, "count").iterrows():
        start, end = places[visited.index.get_indexer(move[["from", "to"]])]
        shaft, head = _arrow(start, end, move["probability"] ** 0.5, colours[move["from"]])
        percent = f"{100 * move['probability']:.2g}".replace("1e+02", "100")
        marks += [shaft, head]
        labels.append(Labels(shaft.x[6:7], shaft.y[6:7], texts=[percent]))
    marks += _discs(names, visited / visited.max(), list(colours.values()))
    return _on_ring("flows", table, [*marks, *labels]).noting(group * (group != EVERYONE))


def network(dynamics: DynamicsResult) -> Chart:
    """The strongest edges: blue raises, orange lowers, and a dashed one is unstable."""
    _ = dynamics.known_course
    nodes, edges = dynamics.graph()
    edges = edges[: tuning.ARROWS_SHOWN]
    nodes = nodes[nodes["id"].isin([*edges["source"], *edges["target"]])].set_index("id")
    names = _node_names(dynamics).reindex(nodes.index).fillna(nodes.index.to_series())
    places, marks = _ring(len(names)), list[Mark | Image]()
    for edge in edges.itertuples():
        start, end = places[nodes.index.get_indexer([edge.source, edge.target])]
        colour, strength = BLUE if edge.weight > 0 else RED, min(abs(edge.weight), 1)
        marks += _arrow(start, end, 0.6 * strength, colour, dashed=edge.stability < 0.5)
    colours = list(np.where(nodes["kind"] == "input", "#000000", GREY))
    sizes = (nodes["share"] / nodes["share"].max()).fillna(0.2)
    marks += _discs([short(name, 22) for name in names], sizes, colours)
    return _on_ring("network", edges, marks or [Labels([0], [0], texts=["no edges"])])


def front(dynamics: DynamicsResult) -> Chart:
    """The edges that each penalty proposes, against the error in forecasting later visits."""
    _ = dynamics.known_course
    if (points := dynamics.front).empty:
        raise InputError("there were too few nodes or steps for a network")
    x, y, errors = points[["n_proposed", "error", "standard_error"]].to_numpy(float).T
    bars = strokes(
        [(k, mean - error), (k, mean + error)] for k, mean, error in zip(x, y, errors, strict=True)
    )
    marks: list[Mark | Image] = [
        Lines([0, x.max()], [1, 1], colour=GREY),
        Lines(*bars, width=1),
        Lines(x, y),
        Points(x, y, size=5),
        Points(x[points["chosen"]], y[points["chosen"]], size=16, hollow=True, colour=RED),
    ]
    edges = Scale("edges proposed by the lasso", ticks=whole_ticks(x.max()))
    return Chart("front", points, marks, edges, Scale("error, over that with no edges"), (500, 340))


def shares_over_time(dynamics: DynamicsResult) -> Chart:
    """The nodes' mean shares over time: in each group, in each of a few subjects, or in all."""
    course, (times, label) = dynamics.known_course, _clock(dynamics)
    shares = pd.DataFrame(course.series.shares, course.rows)
    main = shares.mean()[dynamics.nodes["node"] != OTHER_TAXA].nlargest(tuning.NODES_SHOWN).index
    names = [short(name, 30) for name in _node_names(dynamics).iloc[main]]
    colours = block_colours(len(main))
    if len(main) < shares.shape[1]:
        shares["the rest"] = shares.drop(columns=main).sum(axis=1)
        main, names, colours = [*main, "the rest"], [*names, "the rest"], [*colours, GREY]
    splits = (
        dynamics.timeline[name][course.rows]
        for name in ("group", "subject")
        if name in dynamics.timeline
    )
    everyone = pd.Series("all subjects", shares.index)
    panels = next((each for each in splits if each.nunique() <= tuning.PANELS_SHOWN), everyone)
    width = max(dynamics.summary["dynamics"]["step"], np.ptp(times) / tuning.TIMES_SHOWN)
    steps = pd.Series(np.rint(times[shares.index] / width), shares.index)
    at_once = shares[main].groupby([panels.rename("panel"), steps.rename("time")])
    counts = at_once.size()
    counts = counts[counts >= tuning.FEW_VISITS * counts.groupby("panel").transform("median")]
    means = at_once.mean().loc[counts.index]

    outlines: list[list[NDArray]] = [[] for _ in names]
    ticks = {}
    for k, (panel, own) in enumerate(means.groupby("panel")):
        own = own.droplevel("panel")
        own = own.reindex(np.arange(own.index[0], own.index[-1] + 1))
        parts = own.ffill(limit=1).fillna(0).to_numpy()  # A long gap stays white.
        x = np.add.outer(own.index.to_numpy(), (-0.5, 0.5)).ravel() * width
        levels = np.cumsum(np.pad(parts, ((0, 0), (1, 0))), axis=1).repeat(2, axis=0) - k * _PANEL
        for node, each in enumerate(outlines):
            y = np.append(levels[:, node], levels[::-1, node + 1])
            each.append(np.column_stack([np.append(x, x[::-1]), y.round(3)]))
        ticks[0.5 - k * _PANEL] = short(str(panel), 24)
    marks: list[Mark | Image] = [
        Shapes(*strokes(each), name=name, colour=colour)
        for each, name, colour in zip(outlines, names, colours, strict=True)
    ]
    table = means.set_axis(names, axis=1).astype(np.float32).reset_index(allow_duplicates=True)
    table.iloc[:, 1] *= width
    table.insert(table.shape[1], "n_visits", counts.to_numpy(), allow_duplicates=True)
    ends = (steps.min() - 0.5) * width, (steps.max() + 0.5) * width
    y_scale = Scale("share of reads, from 0 to 100%", ((1 - len(ticks)) * _PANEL, 1), ticks)
    y_scale = Scale.of_shares("share of reads") if panels is everyone else y_scale
    return Chart(
        "shares_over_time",
        table,
        marks,
        Scale(label, ends),
        y_scale,
        (800, max(100 * len(ticks), 240) + 70),
    )


def _level(dynamics: DynamicsResult, level: str | None) -> str:
    if level is not None and level not in set(dynamics.transitions["level"]):
        raise InputError(f"level must be 'type' or 'block', not {level!r}")
    return level or dynamics.main_level


def _clock(dynamics: DynamicsResult) -> tuple[NDArray, str]:
    """Each visit's place on an axis, and the axis's name. Subjects seldom begin on one date."""
    times, subjects = dynamics.timeline["time"], dynamics.timeline["subject"]
    if pd.api.types.is_numeric_dtype(times):
        return times.to_numpy(), dynamics.summary["dynamics"]["time"]
    dates = pd.to_datetime(times)
    since = dates - dates.groupby(subjects).transform("min")
    return (since / pd.Timedelta(days=1)).to_numpy(), "days since the subject's first visit"


def _node_names(dynamics: DynamicsResult) -> pd.Series:
    ids, taxa = dynamics.nodes["node"], dynamics.nodes["taxa"]
    of_blocks = dynamics.summary["dynamics"]["nodes"] == "taxon_block"
    return (ids + " " + taxa if of_blocks else ids).set_axis(ids)


def _ring(count: int) -> NDArray:
    """Places on a circle, as complex numbers."""
    return np.exp(1j * (np.pi / 2 - 0.1 - np.linspace(0, 2 * np.pi, count, endpoint=False)))


def _discs(names: list[str], sizes: pd.Series, colours: list[str]) -> list[Mark]:
    marks: list[Mark] = []
    for name, size, colour, at in zip(names, sizes, colours, _ring(len(names)), strict=True):
        side = "right" if at.real > 0 else "left"
        marks.append(Points([at.real], [at.imag], colour=colour, size=np.sqrt(70 + 600 * size)))
        marks.append(Labels([1.16 * at.real], [1.24 * at.imag], texts=[name], side=side))
    return marks


def _on_ring(name: str, table: pd.DataFrame, marks: list[Mark | Image]) -> Chart:
    x, y = Scale(limits=(-2.1, 2.1), hidden=True), Scale(limits=(-1.4, 1.4), hidden=True)
    return Chart(name, table, marks, x, y, (560, 380), square=True)


def _arrow(
    start: complex, end: complex, strength: float, colour: str, dashed: bool = False
) -> tuple[Lines, Shapes]:
    """Bent, so that the one back can be seen too."""
    head, margin = 0.06 + 0.08 * strength, 0.12 / abs(end - start)
    along = np.linspace(margin, 1 - margin - head / abs(end - start), 20)
    path = start + (end - start) * (along - 0.24j * along * (1 - along))
    heading = (path[-1] - path[-2]) / abs(path[-1] - path[-2])
    tip = path[-1] + head * heading * np.array([1, 0.5j, -0.5j])
    return (
        Lines(path.real, path.imag, colour=colour, width=0.5 + 8 * strength, dashed=dashed),
        Shapes(*strokes([np.column_stack([tip.real, tip.imag])]), colour=colour),
    )
