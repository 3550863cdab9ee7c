"""A result over time: its transitions, its network and its forecasts."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from dcolbm.analysis import influences, transitions
from dcolbm.analysis.influences import Nodes
from dcolbm.data.drivers import Drivers
from dcolbm.data.visits import Visits
from dcolbm.errors import InputError
from dcolbm.io.spreadsheet import rounded
from dcolbm.model.learner import Learner
from dcolbm.model.series import Series
from dcolbm.options import DynamicsOptions, listed_names
from dcolbm.results.dynamics import Course, DynamicsResult
from dcolbm.results.result import Result, needed

_log = logging.getLogger(__name__)


def own_dynamics(model: Result) -> DynamicsResult | None:
    """What the fit's `time` asked for, if anything. No fit is lost for a column's sake."""
    if not (options := model.record.provenance.settings.dynamics()):
        return None
    try:
        return dynamics(model, model.metadata, options)
    except InputError as error:
        _log.warning("The samples were not followed over time: %s", error)
        return None


def dynamics(
    model: Result, metadata: pd.DataFrame, options: DynamicsOptions, nodes: Nodes | None = None
) -> DynamicsResult:
    """`metadata` has a row for each fitted sample. The `nodes` are by default the taxon blocks."""
    visits = Visits.of(metadata, options, model.record.adjusted_for)
    inputs = Drivers.of(metadata, options.inputs, visits)
    groups = transitions.grouping(metadata, options.by) if options.by else None
    timeline = transitions.timeline(model, visits, groups)
    with threadpool_limits(1):  # So that the result does not depend on the cores.
        moves = transitions.transitions(model, visits, timeline)
        found = DynamicsResult(
            names=model.names,
            timeline=timeline,
            transitions=moves,
            dwell_times=transitions.dwell_times(moves, visits.step),
            summary={"dynamics": _what_was_done(visits, inputs, groups.name if groups else None)},
        )
        if model.abundances:
            nodes = nodes or Nodes.of_blocks(model)
            found = _with_network(found, model, visits, nodes, inputs.values, options)
    if options.start or found.course:
        found = replace(found, forecasts=_forecasts(found, visits, options))
    return replace(
        found, **{name: rounded(each, but=["time"]) for name, each in found.tables.items()}
    )


def _with_network(
    found: DynamicsResult,
    model: Result,
    visits: Visits,
    nodes: Nodes,
    inputs: pd.DataFrame,
    options: DynamicsOptions,
) -> DynamicsResult:
    learner = _learner(model, visits, nodes, inputs, found.timeline)
    edges = influences.edges(learner, nodes, list(inputs), options.seed)
    errors = pd.DataFrame(learner.backtest())
    facts = {"node": nodes.ids, "taxa": nodes.taxa, "share": learner.series.shares.mean(axis=0)}
    rows = visits.forecast_from
    by_id = pd.Series(
        pd.Index(rows).get_indexer(visits.of_sample), model.fitted_samples["sample_id"]
    )
    return replace(
        found,
        nodes=pd.DataFrame(facts | {"memory": learner.baseline.memory}).join(
            errors.add_prefix("error_")
        ),
        edges=edges,
        front=learner.front() if learner.can_find_edges else pd.DataFrame(),
        responses=influences.responses(learner, nodes, options.horizon),
        course=Course(learner.series, learner.forecaster, nodes.headings, rows, by_id),
        summary={
            "forecast_error": rounded(errors.agg(["sum"])).loc["sum"].to_dict(),
            "dynamics": found.summary["dynamics"] | _of_network(learner, nodes, edges),
        },
    )


def _learner(
    model: Result, visits: Visits, nodes: Nodes, inputs: pd.DataFrame, timeline: pd.DataFrame
) -> Learner:
    types = needed(model.typing, "types")
    regimes = types.regimes()[pd.Index(types.numbers).get_indexer(timeline["type"])]
    series = Series(
        visits.subjects,
        (visits.times - visits.times.min()) / visits.step,
        visits.means(nodes.shares),
        inputs.to_numpy(),
        np.eye(regimes.max() + 1)[regimes],
    )
    one_read = 1 / (model.reads.common_depth or np.median(model.reads.richness))
    return Learner(series[visits.forecast_from], one_read)


def _what_was_done(visits: Visits, inputs: Drivers, grouped_by: str | None) -> dict[str, Any]:
    n_subjects, n_pairs = int(visits.subjects.max()) + 1, len(visits.pairs.firsts)
    return {
        "subject": visits.columns,
        "subject_spans": visits.spanning,
        "time": visits.clock.name,
        "time_read_as": visits.clock.read_as,
        "time_unit": visits.clock.unit,
        "step": visits.step,
        "inputs_read_as": inputs.read_as,
        "grouped_by": grouped_by,
        "n_subjects": n_subjects,
        "n_visits": len(visits.times),
        "n_pairs": n_pairs,
        "n_bridged": int((visits.pairs.n_steps > 1).sum()),
        "n_too_far": len(visits.spaced) - n_subjects - n_pairs,
        "n_too_soon": len(visits.times) - len(visits.spaced),
        "n_repeated_visits": int((visits.sizes > 1).sum()),
        "n_samples_left_out": int((visits.of_sample < 0).sum()),
    }


def _of_network(learner: Learner, nodes: Nodes, edges: pd.DataFrame) -> dict[str, Any]:
    return {
        "nodes": nodes.kind,
        "n_nodes": len(nodes.ids),
        "n_network_steps": len(learner.series.steps),
        "edges_sought": learner.can_find_edges,
        "n_edges": int((edges["kind"] != "input").sum()),
        "n_input_edges": int((edges["kind"] == "input").sum()),
    }


def _forecasts(found: DynamicsResult, visits: Visits, options: DynamicsOptions) -> pd.DataFrame:
    """A row for each later step of each start: by default, each subject's last visit."""
    course, timeline = found.known_course, found.timeline
    if options.start:
        starts = np.array(
            [course.visit_of(name) for name in listed_names(options.start, course.visits)]
        )
        shares = np.array([course.after(visit, options.horizon) for visit in starts])
    else:
        starts, shares = course.series.last, course.forecaster.ahead(course.series, options.horizon)
    starts = course.rows[starts]
    rows = np.repeat(starts, options.horizon)
    steps = np.tile(np.arange(options.horizon) + 1, len(starts))
    table = timeline.loc[rows, ["subject", "sample_id"]].reset_index(drop=True).assign(step=steps)
    table["time"] = visits.clock.shown(visits.times[rows] + steps * visits.step)
    types = timeline["type"].to_numpy(int)[starts]
    chances = transitions.type_chances(found.transitions, types, options.horizon)
    shares = pd.DataFrame(shares.reshape(len(rows), -1), columns=course.headings)
    return pd.concat([table, chances, shares], axis=1)
