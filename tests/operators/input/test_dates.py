import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from surestat import InputError
from surestat.operators import Convolution, learn_kernel, learn_kernel_from_table
from tests.operators.oracles import bump, simulate

OPERATOR = Convolution(8)
(U,), (F,) = simulate(OPERATOR, bump(8), shape=(1, 400))
DAYS = pd.date_range("2020-01-01", periods=400)
PLAIN = {"calendar": "none", "tail": "none"}
TABLE = pd.DataFrame({"date": DAYS, "u": U, "f": F})
RAIN, HEAD = pd.Series(U, DAYS), pd.Series(F, DAYS)


def fit(table, operator=OPERATOR, **options):
    return learn_kernel_from_table(table, operator, inputs="u", target="f", **PLAIN, **options)


def learn(u, f):
    return learn_kernel(u, f, OPERATOR, **PLAIN)


def by_position(fitted):
    return np.append(np.full(7, np.nan), np.convolve(U, fitted.kernel, "valid")) + fitted.intercept


@pytest.fixture(scope="module")
def expected():
    return fit(TABLE)


@pytest.mark.parametrize(
    "form",
    [
        lambda table: table,
        lambda table: table.set_index("date"),
        lambda table: table.set_index("date")["u"],
        lambda table: table.set_index(table["date"].astype(str).rename(None))[["u"]],
        lambda table: table.rename(columns={"date": "when"}).drop(columns="f"),
        lambda table: pl.from_pandas(table),
        lambda table: dd.from_pandas(table, 3, sort=False),
        lambda table: {name: table[name].to_numpy() for name in table},
    ],
)
def test_predictions_follow_the_dates_and_keep_the_order_of_the_rows(expected, form):
    for order in (np.arange(400)[::-1], np.random.default_rng(0).permutation(400)):
        assert_allclose(expected.predict(form(TABLE.iloc[order])), by_position(expected)[order])


def test_predictions_never_reach_across_a_missing_date_or_another_record(expected):
    assert np.isnan(expected.predict(TABLE.drop(100))).sum() == 7 + 7
    both = pd.concat([TABLE.assign(well="a"), TABLE.assign(well="b")]).sort_values("date")
    fitted = fit(both, record="well")
    assert_allclose(fitted.predict(both), np.repeat(by_position(fitted), 2))


def test_new_inputs_at_another_step_are_refused(expected):
    with pytest.raises(InputError, match=r"step of 7 days .* learned at 1 day"):
        expected.predict(TABLE[::7])


def test_rows_fitted_as_they_stand_are_predicted_so():
    table = TABLE.assign(date=pd.bdate_range("2020-01-01", periods=400))
    fitted = fit(table, time=None)
    assert_allclose(fitted.predict(table), by_position(fitted))


def test_series_are_matched_by_date():
    late = fit(TABLE[:397].assign(f=np.where(np.arange(397) < 20, np.nan, F[:397])))
    for u, f in [
        (RAIN[:397], HEAD[20:]),
        (RAIN[:397][::-1], HEAD[20:].sample(frac=1, random_state=0)),
        ({"u": RAIN[:397]}, HEAD[20:].to_frame("f")),
        (pl.from_pandas(TABLE[:397][["date", "u"]]), pl.from_pandas(TABLE[20:][["f", "date"]])),
        ([RAIN[:397]], [HEAD[20:]]),
        (RAIN[:397].to_period("D"), HEAD[20:]),
        (RAIN[:397].tz_localize("UTC"), HEAD[20:].tz_localize("UTC").tz_convert("Asia/Tokyo")),
    ]:
        assert_allclose(learn(u, f).kernel, late.kernel, atol=1e-9)


def test_an_array_beside_a_series_shares_its_dates(expected):
    assert_allclose(learn(RAIN[::-1], F[::-1]).kernel, expected.kernel, atol=1e-9)


def test_an_output_read_now_and_then_belongs_to_the_step_that_it_falls_in():
    rng = np.random.default_rng(0)
    read = np.sort(rng.choice(400, 90, replace=False))
    times = DAYS[read] + pd.to_timedelta(rng.uniform(0, 20, 90), "h")
    readings = pd.DataFrame({"read at": times, "f": F[read]})
    blanked = fit(TABLE.assign(f=np.where(np.isin(np.arange(400), read), F, np.nan)))
    stacked = pd.concat([TABLE[["date", "u"]], readings.rename(columns={"read at": "date"})])
    for table in (stacked, [readings, TABLE[["date", "u"]]]):
        fitted = fit(table)
        assert_allclose(fitted.kernel, blanked.kernel, atol=1e-9)
    assert_allclose(fitted.predict(table), by_position(fitted)[read])


def test_readings_within_one_step_are_averaged(expected):
    twice = pd.concat([HEAD + 1, (HEAD - 1).shift(freq="6h")])
    assert_allclose(learn(RAIN, twice).kernel, expected.kernel, atol=1e-9)


@pytest.mark.parametrize("stamps", [("MS", "ME"), ("ME", "MS"), ("QS", "QE"), ("QE", "QS")])
def test_a_period_may_be_stamped_by_either_end(stamps):
    starts, ends = (pd.date_range("1920-01-01", periods=400, freq=own) for own in stamps)
    fitted = learn_kernel(pd.Series(U, starts), pd.Series(F, ends), OPERATOR)
    assert fitted.relative_error(bump(8)) < 0.05


def test_recordings_far_apart_take_no_memory_for_the_pause():
    ticks = pd.to_timedelta(np.arange(200) * 10, "ms")
    times = np.append(pd.Timestamp("2020") + ticks, pd.Timestamp("2021-01-01 00:00:00.004") + ticks)
    tracemalloc.start()
    fitted = fit(TABLE.assign(date=times))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert (fitted.records, fitted.rows) == (2, 2 * 193)
    assert fitted.relative_error(bump(8)) < 0.05


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: learn_kernel(RAIN.tz_localize("UTC"), HEAD, OPERATOR), "time zone"),
        (lambda: learn_kernel({"a": RAIN, "b": U}, HEAD[3:], OPERATOR), "has no dates"),
        (lambda: learn_kernel(RAIN, F[3:], OPERATOR), "does not have the records and lengths"),
        (lambda: learn_kernel({"a": RAIN, "b": RAIN[::7]}, HEAD, OPERATOR), "one of 7 days"),
        (lambda: learn_kernel(RAIN, HEAD.shift(freq="5000D"), OPERATOR), "do not overlap"),
        (lambda: fit([TABLE, TABLE[["date", "f"]]]), "More than one table has a column 'f'"),
        (lambda: fit([TABLE[["date", "u"]], TABLE[["f"]]]), "Table 2 has no time column"),
    ],
)
def test_what_cannot_be_matched_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_signal_of_one_column_is_one_record():
    fitted = learn_kernel(U[:, None], F[:, None], OPERATOR)
    assert_array_equal(fitted.kernel, learn_kernel(U, F, OPERATOR).kernel)
    assert_allclose(fitted.predict(U[:, None]), by_position(fitted)[:, None])
    trials = [[part[:, None] for part in np.split(signal, 2)] for signal in (U, F)]
    assert learn_kernel(*trials, OPERATOR).records == 2


def test_an_index_of_years_is_a_time_and_columns_may_be_numbered(expected):
    years = pd.Index(range(1600, 2000), name="year")
    u, f = pd.DataFrame(U, years), pd.Series(F, years)[3:]
    assert_allclose(learn(u, f).kernel, expected.kernel, atol=1e-9)


def test_working_days_count_as_steps_in_series_and_are_never_filled_in_silence():
    rng = np.random.default_rng(8)
    u, kernel = rng.normal(size=600), 0.8 ** np.arange(20)
    f = np.convolve(u, kernel)[:600] + 0.1 * rng.normal(size=600)
    table = pd.DataFrame({"u": u, "f": f}, pd.bdate_range("2020-01-01", periods=601).delete(70))
    fit = learn_kernel(table["u"], table["f"], Convolution(20))
    assert_allclose(fit.kernel, kernel, atol=0.02)
    assert_allclose(fit.predict(table), fit.predict(u))
    filled = learn_kernel_from_table(table, Convolution("auto"), inputs="u", target="f")
    assert filled.guarantee.kind == "none"
    assert "weekends" in filled.guarantee.statement
