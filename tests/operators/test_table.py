import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from surestat import InputError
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
    assert fit(table).step is None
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
