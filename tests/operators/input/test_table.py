import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from surestat import InputError, NoEstimateError
from surestat.operators import Convolution, learn_kernel, learn_kernel_from_table
from tests.operators.oracles import bump, simulate

OPERATOR = Convolution(8)
U, F = simulate(OPERATOR, bump(8), shape=(6, 120), memory=0.5)


def long_table(times):
    labels = np.repeat(list("abcdef"), 120)
    return pd.DataFrame({"Run": labels, "when": np.tile(times, 6), "u": U.ravel(), "f": F.ravel()})


def fit(table, **options):
    return learn_kernel_from_table(table, OPERATOR, inputs="u", target="f", record="run", **options)


@pytest.mark.parametrize(
    ("frequency", "step"),
    [("D", "1 day"), ("ME", "1 month"), ("QS", "3 months"), ("90s", "90 seconds")],
)
def test_rows_are_put_in_order_and_missing_steps_are_gaps(frequency, step):
    table = long_table(pd.date_range("2001-01-01", periods=120, freq=frequency))
    u = U.copy()
    u[0, 40:55] = np.nan
    result = fit(table.drop(range(40, 55)).sample(frac=1, random_state=0))
    assert_allclose(result.kernel, learn_kernel(u, F, OPERATOR).kernel, atol=1e-9)
    assert result.step == f"{step} of 'when'"


def test_numbers_are_a_time_only_by_name():
    table = long_table(np.arange(120)[::-1] / 3)
    assert fit(table).step == "1 row"
    assert "No time column was used" in " ".join(str(fit(table)).split())
    assert fit(table.rename(columns={"when": "time_sec"})).step == "0.3333 of 'time_sec'"
    seconds = long_table(np.arange(120) + 1701010100).rename(columns={"when": "timestamp"})
    assert fit(seconds).step == "1 of 'timestamp'"
    assert fit(table.rename(columns={"when": "Time (s)"})).step == "0.3333 of 'Time (s)'"
    assert_allclose(fit(table[::-1], time="when").kernel, fit(table, time="when").kernel)


@pytest.mark.parametrize(
    ("time", "message"),
    [
        (30.5, "'when' has an irregular step: from 29 to 30.5"),
        (29, "repeats 29"),
        (np.nan, "index 30"),
    ],
)
def test_bad_times_are_refused_by_name(time, message):
    times = np.arange(120.0)
    times[30] = time
    with pytest.raises(InputError, match=message):
        fit(long_table(times), time="when")


@pytest.mark.parametrize(
    ("frequency", "spell"),
    [
        ("D", lambda dates: dates.strftime("%Y-%m-%d")),
        ("h", lambda dates: dates.tz_localize("UTC").astype(str)),
        ("MS", lambda dates: dates.strftime("%Y-%m")),
        ("MS", lambda dates: dates.strftime("%b %Y")),
        ("QS", lambda dates: dates.to_period().astype(str)),
    ],
)
def test_dates_may_be_text(frequency, spell):
    dates = pd.date_range("2001-01-01", periods=120, freq=frequency)
    result = fit(long_table(spell(dates)).sample(frac=1, random_state=0))
    assert result.step == fit(long_table(dates)).step
    assert_allclose(result.kernel, learn_kernel(U, F, OPERATOR).kernel, atol=1e-9)


@pytest.mark.parametrize(("frequency", "form"), [("D", "%Y%m%d"), ("MS", "%Y%m")])
def test_dates_in_digits_have_no_gap_at_the_turn_of_the_year(frequency, form):
    digits = pd.date_range("2001-11-01", periods=120, freq=frequency).strftime(form).astype(int)
    assert fit(long_table(digits), time="when").rows == np.isfinite(F).sum()


def test_dates_that_could_be_misread_are_refused():
    with pytest.raises(InputError, match="time column 'when' holds '01/01/2001'"):
        fit(long_table(pd.date_range("2001-01-01", periods=120, freq="MS").strftime("%d/%m/%Y")))


def test_a_pandas_index_of_dates_is_the_time():
    table = long_table(pd.date_range("2001-01-01", periods=120, freq="MS"))
    expected, shuffled = fit(table).kernel, table.sample(frac=1, random_state=0)
    dated = shuffled.set_index("when").rename_axis(None)
    for indexed in (dated, dated.to_period("M"), shuffled.set_index(["Run", "when"])):
        assert_allclose(fit(indexed).kernel, expected, atol=1e-9)
    even = table.set_index("when")[:120]
    assert learn_kernel(even["u"], even["f"], OPERATOR).rows == 113


def test_weekends_are_named_as_the_cause_of_too_few_rows():
    with pytest.raises(NoEstimateError, match=r"missing step of 1 day of 'when'.*time=None"):
        fit(long_table(pd.bdate_range("2001-01-01", periods=120)))


def test_two_date_columns_are_ambiguous():
    table = long_table(pd.date_range("2001-01-01", periods=120))
    with pytest.raises(InputError, match="'when' and 'entered' could each be the time"):
        fit(table.assign(entered=table["when"]))


@pytest.mark.parametrize("partitions", [1, 3, 4, 13])
def test_records_may_span_the_partitions_of_a_dask_frame(partitions):
    table = long_table(pd.date_range("2001-01-01", periods=120))
    assert_allclose(fit(dd.from_pandas(table, partitions)).kernel, fit(table).kernel, atol=1e-9)


def test_dask_arrays_on_a_cluster(client):
    u, f = da.from_array(U, chunks=(2, 50)), da.from_array(F, chunks=(4, 120))
    expected, result = learn_kernel(U, F, OPERATOR), learn_kernel(u, f, OPERATOR)
    assert result.noise.kind == "autoregressive"
    assert_allclose(result.band(), expected.band(), atol=1e-9)
    assert_allclose(result.predict(u).compute(), expected.predict(U), atol=1e-9)
    assert_allclose(
        learn_kernel(u[0], F[0], OPERATOR).kernel, learn_kernel(U[0], F[0], OPERATOR).kernel
    )
    with pytest.raises(InputError, match="same shape"):
        learn_kernel(u, f[:5], OPERATOR)
