import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from surestat import InputError
from surestat._core.data.columns import refuse_infinite, to_columns

DAY = 86400.0
MIXED = pd.DataFrame(
    {
        "count": pd.array([1, None, 3]),
        "word": ["b", None, "a"],
        "flag": [True, None, False],
        "day": [dt.date(1970, 1, 2), None, dt.date(1970, 1, 3)],
        "moment": pd.to_datetime(["1970-01-01 01:00", None, "1970-01-02 01:00"]).tz_localize("CET"),
        "wait": pd.to_timedelta([1, None, 2], "s"),
    }
)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_every_library_gives_the_same_columns(convert):
    columns = to_columns(convert(MIXED), "x")
    assert [c.kind for c in columns] == ["number", "category", "boolean", "date", "date", "number"]
    assert columns[1].levels == ("a", "b")
    ends = [(1, 3), (1, 0), (1, 0), (DAY, 2 * DAY), (0, DAY), (1, 2)]
    np.testing.assert_array_equal([c.values for c in columns], [[a, np.nan, b] for a, b in ends])


def test_an_array_of_floats_is_not_copied():
    array = np.ones((4, 2))
    assert all(np.shares_memory(c.values, array) for c in to_columns(array, "x"))


def test_masked_entries_are_gaps():
    (column,) = to_columns(np.ma.array([1, 2], mask=[False, True]), "x")
    np.testing.assert_array_equal(column.values, [1, np.nan])


def test_codes_follow_other_levels():
    (column,) = to_columns({"word": ["b", None, "z"]}, "x")
    np.testing.assert_array_equal(column.codes_in(["a", "b"], other=2), [1, np.nan, 2])


def test_names_match_in_any_case():
    assert [c.name for c in to_columns(MIXED, "x", [" WORD"])] == ["word"]


@pytest.mark.parametrize(
    ("data", "names", "message"),
    [
        (MIXED, ["wrod"], "Did you mean 'word'"),
        ({"a": [1, 2, "oops"]}, None, "'oops' at row index 2"),
        (pd.DataFrame({"a": ["x"] * 200 + [3]}), None, "3 at row index 200"),
        (pd.DataFrame({"a": [np.ones(2), np.ones(2)]}), None, "array.* at row index 0"),
        ({"a": [1, 2], "b": [1]}, None, "one length"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), None, "repeats a column name"),
        (np.ones((2, 2, 2)), None, r"shape \(2, 2, 2\)"),
        (np.ones(2, complex), None, "complex"),
    ],
)
def test_refusals_name_the_cause(data, names, message):
    with pytest.raises(InputError, match=message):
        to_columns(data, "x", names)


def test_a_name_that_looks_like_a_pattern_is_a_name():
    (column,) = to_columns(pl.DataFrame({"^a.*$": ["b", None, "a"]}), "x")
    assert (column.name, column.levels) == ("^a.*$", ("a", "b"))
    np.testing.assert_array_equal(column.values, [1, np.nan, 0])


def test_an_infinite_value_is_named():
    with pytest.raises(InputError, match=r"'a' of x holds -inf at row index 1"):
        refuse_infinite(to_columns({"a": [0, -np.inf]}, "x")[0], "x")
