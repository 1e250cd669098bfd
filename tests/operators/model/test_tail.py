import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.operators import field
from surestat import InputError
from surestat.operators import (
    Aggregation,
    Convolution,
    Nonlocal,
    learn_kernel,
    learn_kernel_from_table,
    normal_equations,
)
from tests.operators.oracles import bump, coloured, simulate
from tests.support import data_file

SLOW = np.exp(-np.arange(600) / 40)


def test_the_last_lag_is_not_bent_to_zero():
    fit, kernel = field.long_tail(
        np.exp(-np.arange(1500) / 100), 60, np.random.default_rng(0), 0, 0.3
    )
    assert_array_equal(fit.lags, range(60))
    assert fit.kernel[-1] == pytest.approx(0.554, abs=0.02)
    assert fit.gain().value == pytest.approx(kernel.sum(), rel=0.05)
    assert fit.guarantee.kind == "credible"


def test_predictions_include_the_tail_and_need_only_the_lags_that_were_asked_for():
    fit, _ = field.long_tail(SLOW, 20, np.random.default_rng(1), noise=0.1)
    u = np.random.default_rng(2).normal(size=1000)
    predicted = fit.predict(u)
    assert np.isnan(predicted).sum() == 19
    assert np.std((predicted - field.convolve(u, SLOW))[19:]) < 0.05 * predicted[19:].std()


def test_the_tail_can_be_turned_off():
    u = np.random.default_rng(3).normal(size=2000)
    fit = learn_kernel(u, field.convolve(u, SLOW) + u[::-1], Convolution(20), tail="none")
    assert fit.gain().value == pytest.approx(fit.kernel.sum())


@pytest.mark.parametrize(
    ("centre", "width", "method"), [(2, 2, "evidence"), (2, 2, "dartr"), (250, 8, "evidence")]
)
def test_auto_lags_span_the_kernel_and_little_more(centre, width, method):
    rng = np.random.default_rng(4)
    u, kernel = rng.normal(size=4000), np.exp(-(((np.arange(400) - centre) / width) ** 2))
    f = field.convolve(u, kernel) + 0.3 * rng.normal(size=4000)
    fit = learn_kernel(u, f, Convolution("auto"), method=method)
    assert centre + 2 * width <= len(fit.lags) <= 3 * (centre + 4 * width)
    assert fit.operator.lags == range(len(fit.lags))
    assert_allclose(fit.kernel[:400], kernel[: len(fit.lags)], atol=0.05)


@pytest.mark.parametrize(
    ("seed", "points", "lags"), [(5, 300, 20), (0, 700, "auto"), (1, 700, "auto")]
)
def test_an_output_that_accumulates_its_input_has_no_guarantee(seed, points, lags):
    rng = np.random.default_rng(seed)
    u = rng.normal(size=points)
    fit = learn_kernel(u, u.cumsum() + 0.1 * rng.normal(size=points), Convolution(lags))
    assert fit.guarantee.kind == "none"
    assert "has not died out" in fit.guarantee.statement


@pytest.mark.parametrize("kind", [Nonlocal, Aggregation])
def test_the_other_operators_follow_their_tails_too(kind):
    kernel = np.exp(-np.arange(40) / 7)
    u, f = simulate(kind(40, boundary="periodic"), kernel, noise=0.05)
    fit = learn_kernel(u, f, kind(10, boundary="periodic"))
    assert_allclose(fit.kernel, kernel[:10], atol=0.03)


def test_each_input_may_have_its_own_lags():
    rng = np.random.default_rng(6)
    a, b, c = coloured(rng, (3, 3000), 0.5)
    f = field.convolve(a, bump(50)) - np.roll(b, 3) + field.convolve(c, 0.5 ** np.arange(20))
    f += 0.1 * rng.normal(size=3000)
    b[1000] = np.nan
    lags = {"A": 50, "b": range(2, 5), "c": "auto"}
    fit = learn_kernel({"a": a, "b": b, "c": c}, f, Convolution(lags))
    expected = [bump(50), -1.0 * (np.arange(50) == 3), 0.5 ** np.arange(50)]
    assert_allclose(fit.kernel, expected, atol=0.02)
    assert not np.delete(fit.stderr[1], [2, 3, 4]).any()
    assert fit.rows == 3000 - 49 - 3


RECORD = np.random.default_rng(7).normal(size=100)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Convolution("all"), "lags holds 'all'"),
        (lambda: Convolution({"u": range(0, 9, 2)}), "in steps of 1"),
        (lambda: Nonlocal("auto"), "only Convolution can choose"),
        (lambda: Convolution("auto").features(RECORD), "Only a fit can choose"),
        (lambda: normal_equations(RECORD, RECORD, Convolution("auto")), "Only a fit can choose"),
        (lambda: learn_kernel(RECORD, RECORD, Convolution({"v": 3})), "'v'"),
        (
            lambda: learn_kernel({"a": RECORD, "b": RECORD}, RECORD, Convolution({"a": 3})),
            "no entry for 'b'",
        ),
    ],
)
def test_bad_lags_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.slow
@pytest.mark.parametrize("lags", [30, 60, 120, 365, "auto"])
def test_the_gain_of_a_well_does_not_depend_on_the_lags(lags):
    table = pl.read_csv(data_file("operators/groundwater_germany.csv"), infer_schema_length=None)
    fit = learn_kernel_from_table(table, Convolution(lags), inputs=["rr", "et"], target="head")
    assert fit.gain(input="rr").value == pytest.approx(0.41, abs=0.05)
    assert fit.gain(input="et").high < 0
