"""Figures of a result over time."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.analysis.colours import block_colours
from dcolbm.analysis.descriptions import short
from dcolbm.errors import InputError
from dcolbm.report.canvas import GREY, canvas, colour_key, literal
from dcolbm.results.dynamics import OTHER_TAXA, DynamicsResult, of_everyone

_RAISES, _LOWERS = "#0072B2", "#D55E00"


def timelines(dynamics: DynamicsResult, level: str | None = None) -> Figure:
    """Each subject's type at each visit."""
    level, (times, label) = _level(dynamics, level), _clock(dynamics)
    visits = dynamics.timeline.assign(time=times)
    traits = ["group", level] if "group" in visits else [level]
    subjects = (
        visits.groupby("subject")[traits].agg(lambda each: each.mode().max()).sort_values(traits)
    )
    shown = subjects.iloc[:: -(-len(subjects) // tuning.SUBJECTS_SHOWN)]
    if len(shown) < len(subjects):
        label += f"; {len(shown)} of {len(subjects):,} subjects"
    colours = _colours(dynamics, level)
    legend = len(colours) * (len(colours) <= tuning.STATES_SHOWN)
    figure, axes = canvas(
        (8.4, max(0.5, 0.13 * len(shown), 0.14 * legend) + 0.7), (1.3, 1.0, 0.55, 0.1)
    )
    visits["row"] = shown.index.get_indexer(visits["subject"])
    visits = visits[visits["row"] >= 0]
    width = np.clip(400 * dynamics.summary["dynamics"]["step"] / np.ptp(times), 1.2, 8)
    for state in visits[level].value_counts().index:  # The rarest are drawn last, and so seen.
        own = visits[visits[level] == state]
        axes.plot(own["time"], own["row"], "|", ms=7.5, mew=width, color=colours[state])
    names = shown.index + (" (" + shown["group"].fillna("?") + ")" if "group" in shown else "")
    axes.set_yticks(range(len(shown)), [literal(short(name, 24)) for name in names], fontsize=7)
    axes.set(xlabel=literal(label), ylim=(len(shown) - 0.3, -0.7))
    if legend:
        colour_key(axes, [f"{level} {state}" for state in colours], list(colours.values()))
    return figure


def flows(dynamics: DynamicsResult, level: str | None = None) -> Figure:
    """The chance of each move between types in one step, in percent."""
    level = _level(dynamics, level)
    moves = of_everyone(dynamics.transitions, level)
    stays = moves[moves["from"] == moves["to"]].set_index("from")["probability"]
    visited = dynamics.timeline[level].value_counts()[: tuning.STATES_SHOWN].sort_index()
    names = [
        f"{level} {state}" + (f"\nstays {stays[state]:.0%}" if state in stays else "")
        for state in visited.index
    ]
    colours = _colours(dynamics, level)
    figure, axes, places = _ring(
        names, visited / visited.max(), [colours[k] for k in visited.index]
    )
    moves = moves[
        moves[["from", "to"]].isin(visited.index).all(axis=1) & (moves["from"] != moves["to"])
    ]
    for _, move in moves[moves["count"] > 0].nlargest(tuning.ARROWS_SHOWN, "count").iterrows():
        start, end = places[visited.index.get_indexer(move[["from", "to"]])]
        x, y = _arrow(axes, start, end, move["probability"] ** 0.5, colours[move["from"]])
        percent = f"{100 * move['probability']:.2g}".replace("1e+02", "100")
        box = {"fc": "white", "ec": "none", "pad": 0.6}
        axes.text(x, y, percent, fontsize=7, ha="center", va="center", bbox=box)
    return figure


def network(dynamics: DynamicsResult) -> Figure:
    """The strongest edges: blue raises, orange lowers, and a dashed one is unstable."""
    _ = dynamics.known_course
    nodes, edges = dynamics.graph()
    edges = edges[: tuning.ARROWS_SHOWN]
    nodes = nodes[nodes["id"].isin([*edges["source"], *edges["target"]])].set_index("id")
    names = _node_names(dynamics).reindex(nodes.index).fillna(nodes.index.to_series())
    colours = np.where(nodes["kind"] == "input", "#000000", GREY)
    sizes = (nodes["share"] / nodes["share"].max()).fillna(0.2)
    figure, axes, places = _ring([short(name, 22) for name in names], sizes, list(colours))
    for edge in edges.itertuples():
        start, end = places[nodes.index.get_indexer([edge.source, edge.target])]
        colour, strength = _RAISES if edge.weight > 0 else _LOWERS, min(abs(edge.weight), 1)
        _arrow(axes, start, end, 0.6 * strength, colour, dashed=edge.stability < 0.5)
    if edges.empty:
        axes.text(0, 0, "no edges", ha="center")
    return figure


def front(dynamics: DynamicsResult) -> Figure:
    """The edges that each penalty proposes, against the error in forecasting later visits."""
    _ = dynamics.known_course
    if dynamics.front.empty:
        raise InputError("there were too few nodes or steps for a network")
    points, (figure, axes) = dynamics.front, canvas((5.4, 3.6))
    axes.axhline(1, color=GREY, linewidth=0.8)
    axes.errorbar(
        points["n_proposed"], points["error"], points["standard_error"], fmt="o-", ms=3, lw=0.8
    )
    chosen = points[points["chosen"]]
    axes.plot(chosen["n_proposed"], chosen["error"], "o", ms=11, mfc="none", color=_LOWERS)
    axes.set(xlabel="edges proposed by the lasso", ylabel="error, over that with no edges")
    axes.locator_params("x", integer=True)
    return figure


def shares_over_time(dynamics: DynamicsResult) -> Figure:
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
    figure = Figure((8.4, max(2.6, 1.05 * panels.nunique()) + 0.7))
    height = figure.get_figheight()
    margins = {"left": 0.08, "right": 0.74, "bottom": 0.5 / height, "top": 1 - 0.25 / height}
    grid = figure.subplots(
        panels.nunique(), 1, sharex=True, squeeze=False, gridspec_kw=margins | {"hspace": 0.3}
    )
    width = max(dynamics.summary["dynamics"]["step"], np.ptp(times) / tuning.TIMES_SHOWN)
    for axes, (name, own) in zip(grid[:, 0], shares[main].groupby(panels), strict=True):
        means = own.groupby(np.rint(times[own.index] / width)).mean()
        means = means.reindex(np.arange(means.index[0], means.index[-1] + 2))
        # A long gap stays white.
        means = means.ffill(limit=1).fillna(0)
        axes.stackplot((means.index - 0.5) * width, means.T, colors=colours, step="post", lw=0)
        axes.set_title(literal(short(str(name))), fontsize=8, loc="left", pad=2)
        axes.set(ylim=(0, 1), yticks=[0, 1], ylabel="share")
        axes.tick_params(labelsize=8)
    axes.set_xlabel(literal(label))
    colour_key(grid[0, 0], names[::-1], colours[::-1])
    return figure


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


def _colours(dynamics: DynamicsResult, level: str) -> dict[int, str]:
    states = np.unique(of_everyone(dynamics.transitions, level)["to"])
    return dict(zip(states.tolist(), block_colours(len(states)), strict=True))


def _node_names(dynamics: DynamicsResult) -> pd.Series:
    ids, taxa = dynamics.nodes["node"], dynamics.nodes["taxa"]
    of_blocks = dynamics.summary["dynamics"]["nodes"] == "taxon_block"
    return (ids + " " + taxa if of_blocks else ids).set_axis(ids)


def _ring(names: list[str], sizes: pd.Series, colours: list[str]) -> tuple[Figure, Axes, NDArray]:
    """Named discs on a circle, and their places."""
    figure, axes = canvas((6.4, 4.2), (0, 0, 0, 0))
    angles = np.pi / 2 - np.linspace(0, 2 * np.pi, len(names), endpoint=False) - 0.1
    places = np.column_stack([np.cos(angles), np.sin(angles)])
    axes.scatter(
        places[:, 0], places[:, 1], s=40 + 360 * sizes.to_numpy(float), c=colours, zorder=3
    )
    for name, (x, y) in zip(names, places, strict=True):
        side = "left" if x > 0 else "right"
        axes.text(1.16 * x, 1.16 * y, literal(name), ha=side, va="center", fontsize=8)
    axes.set(xlim=(-2.13, 2.13), ylim=(-1.4, 1.4))
    axes.set_axis_off()
    return figure, axes, places


def _arrow(
    axes: Axes, start: NDArray, end: NDArray, strength: float, colour: str, dashed: bool = False
) -> NDArray:
    """Bent, so that the one back can be seen too. Returns a place on it for a label."""
    bend, along = 0.12, 0.35
    arrow = FancyArrowPatch(tuple(start), tuple(end), shrinkA=12, shrinkB=13, mutation_scale=11)
    arrow.set(arrowstyle="-|>", connectionstyle=f"arc3,rad={bend}")
    arrow.set(color=colour, linewidth=0.3 + 6 * strength, linestyle="--" if dashed else "-")
    axes.add_patch(arrow)
    dx, dy = end - start
    return start + along * (end - start) + 2 * along * (1 - along) * bend * np.array([dy, -dx])
