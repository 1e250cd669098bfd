"""Many batches of one table."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

from surestat import InputError, SurestatWarning
from surestat.twosample import compare_by
from tests.support import check_result, rate_bounds
from tests.twosample.tables import customers, series

MONTHS = ["Jan", "Feb", "Mar", "Apr"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def table(rng):
    rows = customers(rng, 800).assign(month=np.repeat(MONTHS, 200))
    rows.loc[rows.month == "Mar", "rate"] += 0.012
    return rows


def test_the_batch_and_its_column_are_named(table):
    result = compare_by(table, "month", rng=0)
    assert list(result.pvalues) == list(result.comparisons) == MONTHS[1:]
    assert result.changed_batches == ["Mar"]
    assert result.pvalues["Mar"] == pytest.approx(3 * result.comparisons["Mar"].pvalue)
    assert result.comparisons["Mar"].changed_columns[0].name == "rate"
    assert str(result).startswith("1 of 3 batches differs from month 'Jan': 'Mar'.")
    check_result(result)


def test_each_kind_of_reference(table, rng):
    assert compare_by(table, "month", "mar", rng=0).changed_batches == ["Jan", "Feb", "Apr"]
    assert compare_by(table, "month", "previous", rng=0).changed_batches == ["Mar", "Apr"]
    result = compare_by(table, "month", customers(rng, 300), rng=0)
    assert (list(result.pvalues), result.changed_batches) == (MONTHS, ["Mar"])


def test_every_kind_of_frame_gives_one_answer(table):
    rows = table[["month", "rate", "region"]]
    frames = rows, pl.from_pandas(rows), dd.from_pandas(rows, npartitions=3)
    first, *others = (compare_by(own, "month", n_resamples=99, rng=0).pvalues for own in frames)
    assert others == [first, first]


@pytest.mark.parametrize(
    ("period", "labels"),
    [("week", ["2024-01-29", "2024-02-05"]), ("month", ["2024-02"]), ("day", ["2024-02-05"])],
)
@pytest.mark.parametrize("convert", [pd.to_datetime, list], ids=["dates", "text"])
def test_dates_are_cut_into_periods(rng, period, labels, convert):
    days = rng.choice(["2024-01-28 23:00", "2024-02-04 23:59", "2024-02-05 00:00"], 60)
    result = compare_by({"at": convert(days), "a": rng.random(60)}, f"at:{period}", n_resamples=19)
    assert list(result.pvalues)[-len(labels) :] == labels


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda c: c * np.nan, "has no values"),
        (lambda c: c.astype(str), "holds text in place of numbers"),
        (lambda c: c.astype(object).mask(c > 90_000, "high"), "mixes values of several types"),
        (lambda c: c.mask(c == c.max(), np.inf), "holds 1 infinite value"),
    ],
)
def test_a_broken_batch_is_a_finding_and_the_others_go_on(table, spoil, problem):
    parts = [own for _, own in table[["month", "income", "rate"]].groupby("month", sort=False)]
    parts[1] = parts[1].assign(income=spoil(parts[1]["income"]))
    result = compare_by(pd.concat(parts), "month", rng=0)
    assert result.problems == {"Feb": {"income": problem}}
    assert (result.pvalues["Feb"], result.changed_batches) == (0, ["Feb", "Mar"])
    assert list(result.comparisons["Feb"].columns) == ["rate"]
    assert list(result.comparisons["Apr"].columns) == ["income", "rate"]
    assert f"income {problem}" in str(result)


def test_columns_that_the_reference_table_has_alone_or_lacks_are_findings(table):
    result = compare_by(table[["month", "rate", "score"]], "month", table[["rate", "visits"]][:99])
    assert result.problems["Apr"] == {"visits": "is missing", "score": "is new"}
    check_result(result)


def test_a_single_row_and_a_missing_label_are_reported(table):
    table.loc[0, "month"], table.loc[799, "month"] = None, "May"
    with pytest.warns(SurestatWarning, match="in no batch"):
        result = compare_by(table[["month", "rate"]], "month", rng=0)
    assert (result.pvalues["May"], list(result.skipped)) == (1, ["May"])
    assert "Not tested: 'May'" in str(result)


def test_arms_assigned_at_random_keep_the_test_on_rows(rng):
    arm = rng.choice(["control", "treatment"], 3000)
    rows = pd.DataFrame(series(rng, 3000, 0.97, 3)).assign(arm=arm)
    rows[0] += 0.25 * (arm == "treatment")
    result = compare_by(rows, "arm", rng=rng).comparisons["treatment"]
    assert (result.permuted, result.guarantee.kind) == ("rows", "finite-sample")
    assert [column.name for column in result.changed_columns] == [0]


def test_interleaved_sites_that_each_have_their_own_memory_get_blocks(rng):
    site = rng.integers(2, size=2000)
    value = series(rng, 2000, 0.9, 2)[np.arange(2000), site]
    result = compare_by({"site": site, "value": value}, "site", rng=rng)
    assert result.comparisons[1].permuted == "blocks"


def test_one_batch_among_very_many_can_be_found(rng):
    rows = {"day": np.arange(30).repeat(30), "a": rng.normal(size=900)}
    rows["a"][-30:] += 3
    result = compare_by(rows, "day", n_resamples=99, rng=rng)
    assert (result.changed_batches, result.pvalues[29] <= 0.03) == ([29], True)


def test_suspect_rows_are_positions_in_the_table(rng):
    rows = {"site": np.tile([1, 2], 1000), "a": rng.normal(size=2000), "b": rng.normal(size=2000)}
    wrong = 2 * rng.choice(1000, 30, replace=False) + 1
    rows["a"][wrong] = 999
    assert set(compare_by(rows, "site", rng=rng).comparisons[2].suspect_rows[1][:30]) == set(wrong)


@pytest.mark.parametrize("runs", [3, pytest.param(400, marks=pytest.mark.slow)])
def test_the_error_rate_holds_over_all_batches(rng, runs):
    tables = ({"by": np.arange(6).repeat(40), "a": rng.normal(size=240)} for _ in range(runs))
    found = [
        bool(compare_by(own, "by", n_resamples=199, rng=rng).changed_batches) for own in tables
    ]
    assert np.mean(found) <= rate_bounds(0.05, runs)[1]


@pytest.mark.parametrize(
    ("by", "reference", "message"),
    [
        ("mnoth", None, "Did you mean 'month'"),
        ("month", "May", "not a batch of 'month'"),
        ("rate:month", None, "does not hold dates"),
        ("one", None, "gives 1 batch,"),
    ],
)
def test_bad_input_is_named(table, by, reference, message):
    with pytest.raises(InputError, match=message):
        compare_by(table.assign(one=1), by, reference)


def test_too_many_batches_are_refused():
    with pytest.raises(InputError, match="1,001 batches"):
        compare_by({"id": np.arange(1001), "a": np.ones(1001)}, "id")


TOKYO = pd.to_datetime(["2020-01-01", "2020-02-01", "2020-03-01"]).tz_localize("Asia/Tokyo")


@pytest.mark.parametrize(
    ("labels", "by", "expected"),
    [
        (pd.Categorical([1, 2, 10]), "k", [1, 2, 10]),
        (pd.Categorical(MONTHS, MONTHS, ordered=True), "k", MONTHS),
        (["week 1", "week 2", "week 10"], "k", ["week 1", "week 2", "week 10"]),
        (10**18 + np.arange(3), "k", [10**18, 10**18 + 1, 10**18 + 2]),
        (pd.array([1, 2, 3, None], "Int64"), "k", [1, 2, 3]),
        (pd.period_range("2020-01", periods=3, freq="M"), "k", ["2020-01", "2020-02", "2020-03"]),
        (pd.period_range("2020-01", periods=3, freq="Y"), "k:year", ["2020", "2021", "2022"]),
        (TOKYO, "k:month", ["2020-01", "2020-02", "2020-03"]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*in no batch")
def test_batches_keep_the_values_and_the_order_of_their_labels(labels, by, expected):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"k": labels}).sample(90, replace=True, random_state=0)
    result = compare_by(table.assign(v=rng.random(90)), by, "previous", n_resamples=99, rng=rng)
    assert list(result.references.items()) == list(zip(expected[1:], expected, strict=False))
