"""Times, visits and drivers, as people type them."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dcolbm import InputError
from dcolbm.data.drivers import Drivers
from dcolbm.data.times import times_of
from dcolbm.data.visits import Visits
from dcolbm.options import DynamicsOptions


def read(cells, name="when"):
    return times_of(pd.Series(cells.split("|") if isinstance(cells, str) else cells, name=name))


@pytest.mark.parametrize(
    ("cells", "expected", "unit"),
    [
        ("0|1.5|-3|1e1", [0, 1.5, -3, 10], ""),
        ("0|0,5|−2", [0, 0.5, -2], ""),
        ("1615680000|1615766400", [1615680000, 1615766400], ""),
        ("D0|D14|d2|D-3|D+1", [0, 14, 2, -3, 1], "day"),
        ("Day 1|day_2|DAY 10|Day -3", [1, 2, 10, -3], "day"),
        ("Day-1|Day-2|Day-14", [1, 2, 14], "day"),
        ("D-7|D-0|D+7", [-7, 0, 7], "day"),
        ("30m|2h|1d", [1 / 48, 1 / 12, 1], "day"),
        ("1st week|2nd week", [1, 2], "week"),
        ("marker1|marker2", [1, 2], ""),
        ("Day-0|Day-7|Day 3", [0, 7, 3], "day"),
        ("Day -14|Day -7|Day -1", [-14, -7, -1], "day"),
        ("Day - 1|Day\xa02|D３", [1, 2, 3], "day"),
        ("D-1|D1|D7", [-1, 1, 7], "day"),
        (".5h|1h|2 hours", [0.5, 1, 2], "hour"),
        ("0m|15m|30m", [0, 15, 30], ""),
        ("day 0|3 days after|1 week after", [0, 3, 7], "day"),
        ("7 days 00:00:00|-1 days +12:00:00|NaT", [7, -0.5, np.nan], "day"),
        ("3d|14 days|0", [3, 14, 0], "day"),
        ("week1|W2|wk 10|baseline", [1, 2, 10, 0], "week"),
        ("M0.5|M6|Month 12", [0.5, 6, 12], "month"),
        ("T1|T2|T10", [1, 2, 10], ""),
        ("Visit 1|visit 2", [1, 2], ""),
        ("12h|D1|W2|M1", [0.5, 1, 14, 30.4375], "day"),
        ("D1|NA||unknown|D3", [1, np.nan, np.nan, np.nan, 3], "day"),
    ],
)
def test_numbers_and_labels(cells, expected, unit):
    found = read(cells)
    np.testing.assert_allclose(found.values, expected)
    assert found.unit == unit and not found.are_dates


FORMS = "%Y-%m-%d|%Y/%m/%d|%Y%m%d|%d%m%Y|%Y%m%d0000|%Y-%m-%d 00:00 CET|%d/%m/%Y|%m/%d/%Y|%d.%m.%Y|%d-%m-%Y|%-m/%-d/%y|%d.%m.%y|%d %b %Y|%d-%b-%y|%B %-d, %Y|%d%b%Y|%A, %d %B %Y|%Y-%m-%d 00:00:00|%Y-%m-%dT00:00:00Z|%m/%d/%Y 12:00 AM"


@pytest.mark.parametrize("form", FORMS.split("|"))
@given(st.lists(st.dates(date(1990, 1, 1), date(2040, 1, 1)), max_size=5))
def test_every_spelling_of_dates_gives_the_same_days(form, days):
    days = [*days, date(1999, 3, 14)]
    found = read([day.strftime(form) for day in days])
    assert [date(1970, 1, 1) + timedelta(each) for each in found.values] == days
    assert list(found.shown(found.values)) == [str(day) for day in days]


def test_short_years_and_months():
    assert list(np.diff(read("14/03/21|15/03/21|28/04/21").values)) == [1, 44]
    assert list(np.diff(read("202112|202201").values)) == [31]


def test_times_of_day_and_zones():
    found = read("2021-03-14 06:00|14 March 2021 6pm|2021-03-15T02:00:00+02:00|1st Sept 2021")
    np.testing.assert_allclose(found.values - found.values[0], [0, 0.5, 0.75, 170.75])


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ("01/02/2021|03/02/2021", "ambiguous: '01/02/2021' could have the day first or the month"),
        ("21-03-14|21-03-15", "ambiguous"),
        ("21/03/14|21/03/15|21/03/30", "ambiguous"),
        ("210314|210315", "ambiguous"),
        ("20210314|20210315|20210316|20210317|2021042", "'2021042' can't be read"),
        ("20210314|20210231", "'20210231' can't be read"),
        ("Week-01|Week-02|Week_03", "a hyphen or a minus"),
        ("D-7|Day 0|Day 7", "a hyphen or a minus"),
        ("D-7|0|7", "a hyphen or a minus"),
        ("D-7|W1|W2", "a hyphen or a minus"),
        ("7 days before|day 0|3 days after", "order is not known"),
        ("W1|W2|FU W1", "order is not known"),
        ("Day 1 AM|Day 1 PM", "order is not known"),
        ("E18|P0", "order is not known"),
        ("15m|30m|1d", "order is not known"),
        ("13/03/2021|03/14/2021", "no one order of day and month fits"),
        ("2021-03-14|2021-02-30", "'2021-02-30' can't be read"),
        ("2021-03-14|44270", "'44270' can't be read"),
        ("14-Mar|15-Mar", "can't be read"),
        ("2021-03-14 25:00", "no valid time of day"),
        ("pre|post", "'post', 'pre' can't be read as times"),
        ("T1|V2", "labels whose order is not known"),
        ("1m|2m|1h", "order is not known"),
        ("Day - 7|Day 0|Day 7", "a hyphen or a minus"),
        ("D.1|D0|D1", "a hyphen or a minus"),
        ("Day-1|Day-2|Day3|Day4", "a hyphen or a minus"),
        ("21-Mar-14|21-Mar-15|21-Apr-02", "ambiguous"),
        ("2021-03|2021-03-14", "'2021-03' can't be read"),
        ("D1|W2|5", "order is not known"),
        ("baseline|D0|D7", "before, at or after 'D0'"),
        ("NA|", "no fitted sample has a value"),
    ],
)
def test_what_is_ambiguous_is_refused(cells, words):
    with pytest.raises(InputError, match=words):
        read(cells)


def visits_of(subjects, times, **options):
    frame = pd.DataFrame({"who": list(subjects), "day": list(map(str, times))})
    return Visits.of(frame, DynamicsOptions(subject=("who",), time="day", **options))


def test_a_subject_is_one_however_its_accent_or_case_was_typed():
    assert list(visits_of(["Zo\u00e9", "Zoe\u0301", "ZO\u00c9"], range(3)).subjects) == [0, 0, 0]


def test_repeats_gaps_and_short_steps():
    visits = visits_of([*"bbbbbbbbaa", ""], [14, 0, 7, 7, 28, 29, 100, "NA", 7, 0, 3])
    assert list(visits.of_sample) == [4, 2, 3, 3, 5, 6, 7, -1, 1, 0, -1]
    assert visits.step == 7
    assert np.transpose(visits.pairs).tolist() == [[0, 1, 1], [2, 3, 1], [3, 4, 1], [4, 5, 2]]
    weekly = visits_of("a" * 16 + "bb", [*range(15), 28, 0, 7], step=7).pairs
    assert np.transpose(weekly).tolist() == [[0, 7, 1], [7, 14, 1], [14, 15, 2], [16, 17, 1]]
    assert visits.leaders(np.array([1, 1, 9, 1, 1, 1, 1, 1, 1, 1, 1]))[3] == 2
    assert visits.means(np.arange(11.0)[:, None])[3] == 2.5


@pytest.mark.parametrize(
    ("lengths", "step"),
    [
        ([1, 1, 2, 1, 3], 1),
        ([3, 4, 3, 4, 14], 3.5),
        ([2, 2, 3] * 3, 2.333),
        ([0.01, 6.99] * 3 + [0.01], 7),
        ([1, 1, 1, 14, 14, 28], 14.75),
    ],
)
def test_the_usual_step(lengths, step):
    assert visits_of("a" * (len(lengths) + 1), np.cumsum([0, *lengths])).step == step


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("0|250|250|0", {"x": [0, 250, 250, 0]}),
        ("|500||", {"x": [0, 500, 0, 0]}),
        ("0|1||0", {"x": [0, 1, 0, 0]}),
        ("amox|vanc|vanc|", {"x=amox": [1, 0, 0, 0], "x=vanc": [0, 1, 1, 0]}),
        ("before|after|after|after", {"x=after": [0, 1, 1, 1]}),
        ("given|given|not given|given", {"x=given": [1, 1, 0, 1]}),
        ("yes|Yes|no|yes", {"x=yes": [1, 1, 0, 1]}),
        ("x|x||x", {"x=x": [1, 1, 0, 1]}),
        ("meat|meat|fibre|fat", {"x=fat": [0, 0, 0, 1], "x=fibre": [0, 0, 1, 0]}),
        ("none|vanco||none", {"x=vanco": [0, 1, 0, 0]}),
        (
            "normal|no gluten|no fibre|normal",
            {"x=no fibre": [0, 0, 1, 0], "x=no gluten": [0, 1, 0, 0]},
        ),
    ],
)
def test_drivers(cells, expected):
    found = Drivers.of(pd.DataFrame({"x": cells.split("|")}), ("X",), visits_of("aaaa", range(4)))
    assert found.values.to_dict("list") == expected
    assert ("an empty cell as" in found.read_as["x"]) == ("" in cells.split("|"))


def test_a_few_empty_cells_continue_and_many_among_numbers_are_refused():
    def values(cells):
        visits = visits_of("a" * len(cells), range(len(cells)))
        return Drivers.of(pd.DataFrame({"x": cells}), ("x",), visits).values

    assert list(values(["37"] * 10 + ["-", "38"])["x"][-3:]) == [37, 37, 38]
    with pytest.raises(InputError, match="could mean none or not measured"):
        values(["", "250", "500", ""])
    frame = pd.DataFrame({"diet": ["", *["milk"] * 9, *["formula"] * 10]})
    with pytest.raises(InputError, match="never changes within a subject"):
        Drivers.of(frame, ("diet",), visits_of("a" * 10 + "b" * 10, [*range(10)] * 2))


@pytest.mark.parametrize(
    ("name", "unit"), [("day_of_year", "day"), ("min_age_days", "day"), ("time_min", "minute")]
)
def test_a_heading_gives_the_unit(name, unit):
    assert read("1|2", name).unit == unit
