"""Which types recur from study to study?"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcolbm import tuning
from dcolbm.arrays import indicator, pair_codes
from dcolbm.data.variables import Variable
from dcolbm.results.result import Result


def recurrence(model: Result, studies: Variable, subjects: NDArray) -> dict[str, pd.DataFrame]:
    """`recurrence` has a row for each type, and `types_by_study` one for each type and study."""
    of_block, numbers = model.levels["type"]
    known = studies.codes >= 0
    blocks, codes = model.sample_axis.labels[known], studies.codes[known]
    shares, types = model.reads.shares[known].astype(float), of_block[blocks]
    subjects = np.unique(subjects[known], return_inverse=True)[1]
    weights = 1 / np.bincount(subjects)[subjects]
    recognised = of_block[_blocks_by_the_others(np.sqrt(shares), blocks, codes, weights)] == types

    shape = (len(numbers), len(studies.values))
    cells = types * shape[1] + codes
    members = indicator(cells, shape[0] * shape[1]) * weights
    mass = members.sum(axis=1)
    per_member = 1 / np.where(mass > 0, mass, np.nan)
    profiles = members @ shares * per_member[:, None]
    one_each = np.unique(pair_codes(cells, subjects), return_index=True)[1]
    table = pd.DataFrame(
        {
            "type": np.repeat(numbers, shape[1]),
            "study": np.tile(studies.values, shape[0]),
            "n_samples": np.bincount(cells, minlength=len(mass)),
            "n_subjects": np.bincount(cells[one_each], minlength=len(mass)),
            "share_of_study": (mass.reshape(shape) / mass.reshape(shape).sum(axis=0)).ravel(),
            "similarity": _similarity_to_the_others(profiles.reshape(*shape, -1)).ravel(),
            "recognised": members @ recognised * per_member,
        }
    )
    held = table["n_subjects"] >= tuning.RECURRING_UNITS
    learnt = held.groupby(table["type"]).transform("sum") - held > 0
    table["recognised"] = table["recognised"].where(learnt)
    table["recurs"] = held & (table["recognised"] >= tuning.RECOGNISED_SHARE)
    by_type = _by_type(table, held)
    table = table.join(model.taxon_axis.block_columns(profiles, "taxon_block"))
    return {
        "recurrence": by_type,
        "types_by_study": table.sort_values("type", kind="stable", ignore_index=True),
    }


def _blocks_by_the_others(
    points: NDArray, blocks: NDArray, studies: NDArray, weights: NDArray
) -> NDArray:
    """Each sample's likeliest block, by a linear discriminant of the other studies' samples."""
    members = indicator(blocks, blocks.max() + 1).multiply(weights).tocsc()
    totals = members.sum(axis=1), members @ points, (points.T * weights) @ points
    found = np.zeros(len(blocks), int)
    for own in pd.Series(studies).groupby(studies).indices.values():
        rows, inside = points[own], members[:, own]
        parts = inside.sum(axis=1), inside @ rows, (rows.T * weights[own]) @ rows
        sizes, sums, squares = (whole - part for whole, part in zip(totals, parts, strict=True))
        if len(left := np.flatnonzero(sizes > 1e-9)):
            centres = sums[left] / sizes[left, None]
            within = (squares - centres.T @ sums[left]) / sizes.sum()
            # As if a sample for each taxon block had shown equal variances and no correlation.
            ridge = np.trace(within) / sizes.sum() + 1e-12
            slopes = np.linalg.solve(within + ridge * np.eye(len(within)), centres.T)
            found[own] = left[(rows @ slopes - (centres.T * slopes).sum(axis=0) / 2).argmax(axis=1)]
    return found


def _similarity_to_the_others(profiles: NDArray) -> NDArray:
    """Of (types, studies, taxon blocks): 1 less Bray-Curtis, with the other studies' mean."""
    has = ~np.isnan(profiles[:, :, :1])
    n_others = has.sum(axis=1, keepdims=True) - has
    others = np.nansum(profiles, axis=1, keepdims=True) - profiles
    return np.minimum(profiles, others / np.where(n_others > 0, n_others, np.nan)).sum(axis=2)


def _by_type(table: pd.DataFrame, held: pd.Series) -> pd.DataFrame:
    every, types = table.groupby("type"), table["type"]
    n_recurring = every["recurs"].sum()
    columns = {
        "n_samples": every["n_samples"].sum(),
        "recurs": n_recurring > 1,
        "n_studies": held.groupby(types).sum(),
        "n_studies_recognised": n_recurring,
        "similarity": table["similarity"].where(held).groupby(types).mean(),
        "recognised": table["recognised"].where(held).groupby(types).mean(),
        "main_study": table["study"][every["n_samples"].idxmax()].to_numpy(),
        "main_study_share": every["n_samples"].max() / every["n_samples"].sum(),
    }
    return pd.DataFrame(columns).reset_index()
