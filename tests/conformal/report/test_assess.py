from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.stats import fisher_exact

from surestat import InputError
from surestat._core.data.partitions import Partitions
from surestat.conformal import ConformalRidge
from surestat.conformal._input.sample import Sample
from surestat.conformal._input.shift import _least_pvalue, find_shifts
from tests.support import check_result, rate_bounds


def shop(n, seed=0):
    rng = np.random.default_rng(seed)
    region = rng.choice(["north", "south", "<script>"], n)
    X = pd.DataFrame(
        {
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 200, n), "D"),
            "region": region,
            "size": rng.normal(size=n) + 2 * (region == "north"),
            "price": np.where(rng.random(n) < 0.1, np.nan, rng.integers(1, 6, n) / 10),
            "customer": rng.integers(n, size=n).astype(str),
        }
    )
    return X, X["size"].to_numpy() + rng.normal(size=n) * np.where(region == "north", 3, 0.5)


def shifted(training, new, by=None):
    sample = Sample.of(training)
    found = find_shifts(sample, Sample.of(new).aligned_with(sample).values, by=by, omissible=None)
    return [shift.column for shift in found]


@pytest.fixture(scope="module")
def fitted():
    X, y = shop(1200)
    return ConformalRidge(standardize=True).fit(X[:600], y[:600]), X[600:], y[600:]


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("when", lambda x: x + pd.Timedelta(days=300)),
        ("size", lambda x: x + 0.7),
        ("size", lambda x: x.mean() + (x - x.mean()) * 2),
        ("region", lambda x: x.replace("south", "east")),
        ("price", lambda x: x * np.nan),
        ("customer", lambda x: "new" + (x.astype(int) // 8).astype(str)),
    ],
)
def test_a_shift_withdraws_the_guarantee_in_the_first_sentence(fitted, column, change):
    model, X, _ = fitted
    result = model.assess(X.assign(**{column: change(X[column])}))
    assert (result.guarantee.kind, result.shifted_columns) == ("none", (column,))
    first = result.summary().answer.split(". ")[0]
    assert first.startswith("No coverage is guaranteed")
    assert repr(column) in first
    assert "finite-sample" not in str(result)


def test_three_rows_from_the_future_are_enough(fitted):
    model, X, _ = fitted
    check_result(result := model.assess(X[:3].assign(when=pd.Timestamp("2025-01-01"))))
    assert result.shifted_columns == ("when",)


def test_exchangeable_rows_keep_it_however_they_are_stored(fitted):
    model, X, y = fitted
    for new in (X, pl.from_pandas(X[X.columns[::-1]]), X.astype({"price": "float32"})):
        assert model.assess(new, y).guarantee == model.guarantee_
    assert model.assess(X.assign(size=np.nan)).guarantee == model.guarantee_


@pytest.mark.parametrize("runs", [60, pytest.param(3000, marks=pytest.mark.slow)])
def test_at_most_one_exchangeable_batch_in_a_hundred_is_flagged(runs):
    X, rng, alarms = pl.from_pandas(shop(2000)[0]), np.random.default_rng(0), []
    for run in range(runs):
        rows, n = rng.permutation(2000)[: rng.integers(310, 900)], rng.integers(10, 300)
        alarms.append(bool(shifted(X[rows[n:]], X[rows[:n]], by="region" if run % 2 else None)))
    assert np.mean(alarms) <= rate_bounds(0.01, runs)[1]


def test_a_shift_of_the_by_column_is_none_even_where_it_moves_others():
    X = shop(3000)[0]
    training, new = X[:1000], X[1000:].query("region == 'north'")
    assert set(shifted(training, new)) == {"region", "size"}
    assert shifted(training, new, by="Region") == []
    assert shifted(training, new.assign(size=new["size"] + 1), by="region") == ["size"]


def test_the_pvalue_of_an_event_is_fishers():
    event, is_new = np.arange(60) < 20, np.r_[np.arange(20) < 15, np.arange(40) < 8]
    pvalue, excess = _least_pvalue(event[None], is_new, np.zeros(60, dtype=int))
    assert excess
    assert pvalue == pytest.approx(fisher_exact([[15, 5], [8, 32]], "greater").pvalue)


@pytest.mark.parametrize(
    "convert",
    [pd.DataFrame, pl.DataFrame, pa.table, dict, lambda t: np.column_stack([*t.values()])],
)
def test_any_large_table_is_sampled(convert):
    a, b = np.random.default_rng(0).normal(size=(2, 5000))
    assert len(Sample.of(convert({"a": a, "b": b})).values) == 2000
    assert shifted(convert({"a": a, "b": b}), convert({"a": b, "b": a + 1})) in (["b"], [1])


def test_partitions_of_one_level_each_are_no_shift():
    X = np.random.default_rng(0).normal(size=(23_000, 1))
    model, new = ConformalRidge().fit(X[:3000], X[:3000, 0] + X[2999::-1, 0]), np.sort(X[3000:], 0)
    parts = np.split(new, [0, 100, 200, 1500])
    for shift, kind in [(0, "finite-sample"), (0.5, "none")]:
        pieces = Partitions([partial(np.add, part, shift) for part in parts])
        assert model.assess(pieces).guarantee.kind == kind


def test_what_cannot_be_read_is_not_compared():
    def table(start):
        return pd.DataFrame({"x": np.arange(50) + start, "tags": [{"a": 1}] * 50})

    assert shifted(table(0), table(100)) == ["x"]
    assert shifted(np.zeros((9, 4, 4)), np.ones((9, 4, 4))) == []
    assert shifted(["some words"] * 9, ["other words"] * 9) == []


def test_true_values_that_are_far_off_withdraw_it_too(fitted):
    model, X, y = fitted
    result = model.assess(X, y + 8)
    assert (result.guarantee.kind, result.shifted_columns) == ("none", ())
    assert result.summary().answer.startswith("No coverage is guaranteed")


def test_coverage_by_level_and_by_band(fitted):
    model, X, y = fitted
    result = model.assess(X, y, by="REGION")
    north = (X["region"] == "north").to_numpy()
    assert list(result.groups) == ["<script>", "north", "south"]
    assert result.groups["north"].rows == north.sum()
    assert result.groups["north"].coverage == result.covered[north].mean() < 0.8
    notes = " ".join(result.summary().notes)
    assert "too low where 'region' is 'north':" in notes
    assert "of 5 bands" in notes
    assert result.guarantee.kind == "finite-sample"
    check_result(result)


def test_even_errors_draw_no_such_note():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    y = X[:, 0] + X[::-1, 1]
    result = ConformalRidge().fit(X[:400], y[:400]).assess(X[400:], y[400:], by=X[400:, 1] > 0)
    assert list(result.groups) == ["False", "True"]
    assert "too low" not in str(result)


def test_by_may_be_another_column_or_labels_and_the_rows_may_be_partitioned(fitted):
    import dask.dataframe as dd

    model, X, y = fitted
    store = pd.Series(np.arange(600) % 12, X.index, name="store").where(X.index != 700)
    expected = model.assess(X, y, by=store).groups
    assert list(expected) == [*map(str, range(12)), "(missing)"]
    table = X.assign(store=store)
    for new in (table, pl.from_pandas(table), dict(table), dd.from_pandas(table, 3)):
        found = model.assess(new, y, by="store")
        assert found.by == "store"
        assert [g.covered for g in found.groups.values()] == [g.covered for g in expected.values()]


@pytest.mark.parametrize(("by", "message"), [("regoin", "Did you mean"), ([1, 2], "2 labels")])
def test_a_bad_by_is_refused(fitted, by, message):
    with pytest.raises(InputError, match=message):
        fitted[0].assess(fitted[1], by=by)
