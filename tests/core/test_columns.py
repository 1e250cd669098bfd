import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from surestat import InputError
from surestat._core.data.columns import refuse_infinite
from surestat._core.data.tables import as_table, to_columns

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
    assert [c.name for c in columns if c.duration] == ["wait"]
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
        (pd.DataFrame({"a": [np.ones(2), np.ones(2)]}), ["a"], "array.* at row index 0"),
        (pl.DataFrame({"a": [[1.0, 2.0], [1.0]]}), None, r"shape \(1,\) at row index 1"),
        (pl.DataFrame({"a": [["b"], ["c"]]}), None, "not of numbers"),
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


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        ([1, 10, 2], ("1", "10", "2")),
        ([1.0, 10.0, 2.0], ("1", "10", "2")),
        ([Decimal("0.10"), Decimal("1.00"), Decimal("2.50")], ("0.1", "1", "2.5")),
        (np.float32([0.1, 1, 2.5]), ("0.1", "1", "2.5")),
        (pd.date_range("2024-01-30", periods=3), ("2024-01-30", "2024-01-31", "2024-02-01")),
        ([False, True], ("False", "True")),
    ],
)
@pytest.mark.parametrize("copies", [1, 6000])
def test_a_level_is_spelled_by_its_value_and_not_by_its_storage(cells, levels, copies):
    plain = pd.DataFrame({"a": np.tile(cells, copies)})
    gapped = plain.reindex(range(len(plain) + 1)).astype("category")
    coded = [plain.astype("category"), gapped, pa.Table.from_pandas(gapped)]
    columns = [to_columns(table, "x")[0] for table in coded]
    for column in [*columns, to_columns(plain, "x")[0].as_category()]:
        assert column.levels == levels
        assert column.values[: len(cells)].tolist() == list(range(len(cells)))


@pytest.mark.parametrize(
    "convert", [pa.table, pl.from_arrow, lambda t: t.to_pandas(types_mapper=pd.ArrowDtype)]
)
def test_decimals_are_the_floats_that_their_digits_spell(convert):
    table = pa.table({"price": [None, *(Decimal(cents) / 100 for cents in range(1000))]})
    (column,) = to_columns(convert(table), "x")
    np.testing.assert_array_equal(column.values, [np.nan, *(np.arange(1000) / 100)])


@pytest.mark.parametrize("convert", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_long_ids_stay_apart_as_labels(convert):
    ids = [123456789012345678, 123456789012345679]
    (column,) = to_columns(convert({"id": ids}), "x", labels=["id"])
    assert (column.levels, column.values.tolist()) == (tuple(map(str, ids)), [0, 1])


@pytest.mark.parametrize(
    "convert",
    [
        dict,
        pd.DataFrame,
        pl.DataFrame,
        pa.table,
        lambda data: pl.DataFrame(data, schema_overrides={"e": pl.Array(pl.Float32, 2)}),
        lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_a_column_of_lists_is_a_block_of_numbers(convert):
    columns = to_columns(convert({"e": [None, [1.0, 2.0], [3.0, None]], "a": [7, 8, 9]}), "x")
    assert [(c.name, c.block) for c in columns] == [("e[0]", "e"), ("e[1]", "e"), ("a", None)]
    expected = [[np.nan, 1, 3], [np.nan, 2, np.nan], [7, 8, 9]]
    np.testing.assert_array_equal([c.values for c in columns], expected)


@pytest.mark.parametrize("row", [MIXED.iloc[2], MIXED.iloc[2].to_dict()])
def test_a_single_row_is_a_table_of_one_row(row):
    pairs = zip(to_columns(as_table(row, MIXED), "x"), to_columns(MIXED[2:], "x"), strict=True)
    for ours, expected in pairs:
        assert (ours.kind, ours.values, ours.levels) == (
            expected.kind,
            expected.values,
            expected.levels,
        )


def test_a_series_with_other_labels_stays_a_column():
    series = pd.Series({"Ely": 1.0, "Wells": 2.0})
    assert as_table(series, ["area"]) is series
