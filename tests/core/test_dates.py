"""The one parser of dates, on columns of text and of digits."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from surestat._core.data.columns import to_column
from surestat._core.data.dates import (
    AmbiguousDateError,
    _first_year,
    as_dates,
    looks_like_dates,
    parse_dates,
)


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-04-01", "20240401", "1 Apr 2024", "01APR2024", "2024-W14-1", "2024W14"),
        *("2024-04", "2024/4", "202404", "04-2024", "04.2024", "2024M04", "Apr 2024", "2024-Apr"),
        *("April-2024", "2024Q2", "2024-q2", "Q2 2024"),
    ],
)
def test_days_and_periods(cell):
    assert parse_dates(pl.Series([cell, None])).to_list() == [date(2024, 4, 1), None]


@pytest.mark.parametrize(
    "cell", ["20240401T100000", "20240401T1000", "2024-04-01T10", "2024-04-01 12+02:00"]
)
def test_compact_times(cell):
    assert parse_dates(pl.Series([cell])).item() == datetime(2024, 4, 1, 10)


@pytest.mark.parametrize("cells", [["31 Jan 2024", None, "1 Feb 2024"], [20240131, None, 20240201]])
def test_a_column_becomes_seconds(cells):
    expected = to_column([date(2024, 1, 31), None, date(2024, 2, 1)], "t", "x")
    found = as_dates(to_column(cells, "t", "x"))
    assert found.kind == "date"
    np.testing.assert_array_equal(found.values, expected.values)


@pytest.mark.parametrize(
    "cells", [["01/02/2024"], ["2024-01-31", "soon"], [1, 2], [1704067200], [202401, 202413]]
)
def test_any_other_column_is_left_as_it_is(cells):
    column = to_column(cells, "t", "x")
    assert as_dates(column) is column
    assert looks_like_dates(column) == (cells == ["01/02/2024"])


@pytest.mark.parametrize(
    "years",
    [(1955, 1969), (1999, 2024), (1930, 1985, 2010), range(1921, 1991), range(2020, 2035)],
)
def test_two_digit_years_keep_their_distances(years):
    assert _first_year(np.array(years) % 100, 2026) == years[0]


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
def test_times_that_run_past_midnight_show_the_order(form):
    hours = pl.datetime_range(date(2024, 3, 1), date(2024, 3, 4), "1h", eager=True)
    assert parse_dates(hours.dt.strftime(form)).to_list() == hours.to_list()
    with pytest.raises(AmbiguousDateError):
        parse_dates(hours[::24].dt.strftime(form))
