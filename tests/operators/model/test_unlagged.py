import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from benchmarks.operators import field
from surestat import NoEstimateError
from surestat.operators import (
    Aggregation,
    Convolution,
    Noise,
    Nonlocal,
    RadialConvolution,
    learn_kernel,
    learn_kernel_from_table,
)
from surestat.operators._design.calendar_terms import Calendar
from surestat.operators._design.passes import Passes
from surestat.operators._design.sums import Sums
from surestat.operators._estimators.estimate import Estimate
from surestat.operators._input.signals import to_records
from surestat.operators._model.unlagged import Adjustment
from tests.operators.oracles import bump, coloured, design, simulate
from tests.support import data_file


@pytest.mark.parametrize("operator", [Convolution(5, dx=0.5), Nonlocal(4), Aggregation(3)])
@pytest.mark.parametrize(
    "noise", [Noise(), Noise("autoregressive", (0.6, -0.2)), Noise("continuous", (0.9,))]
)
def test_sums_with_covariates_equal_generalised_least_squares(operator, noise):
    rng = np.random.default_rng(0)
    u, f, a, b = coloured(rng, (4, 3, 90), 0.5) + 3
    f[rng.random(f.shape) < 0.1] = u[1, 40] = a[2, 30] = np.nan
    rows = []
    for record, *beside in zip(u, a, b, f, strict=True):
        z = np.column_stack([design(operator, record), *beside])
        if noise.kind == "continuous":
            t = np.flatnonzero(~np.isnan(z).any(axis=1))
            z = np.linalg.solve(np.linalg.cholesky(0.9 ** abs(t[:, None] - t)), z[t])
        elif noise.coefficients:
            z = z[2:] - 0.6 * z[1:-1] + 0.2 * z[:-2]
        rows.append(z[~np.isnan(z).any(axis=1)])
    z = np.vstack(rows)
    sums, _ = Passes(operator, to_records(u, f, 1, {"a": a, "b": b})).sums(noise)
    assert_allclose(sums.gram(intercept=False), z.T @ z, atol=1e-8)


def test_the_adjustment_equals_a_joint_ridge_regression():
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(60, 9)) @ (np.eye(9) + 0.3)
    x, z, f = rows[:, :5], rows[:, 5:8], rows[:, 8]
    sums = Sums(60, 60, np.zeros(9), rows.T @ rows, unlagged=3)

    def joint(chosen):
        both = np.hstack([x, z[:, chosen]])
        inverse = np.linalg.inv(both.T @ both + np.diag([7.0] * 5 + [0.0] * len(chosen)))
        return inverse @ both.T @ f, inverse

    adjustment = Adjustment.of(sums, False, [0, 2])
    equations = adjustment.equations()
    root = np.linalg.cholesky(np.linalg.inv(equations.normal + 7 * np.eye(5)))
    estimate, (weights, inverse) = Estimate.from_root(root, equations, 5), joint([0, 2])
    assert_allclose(estimate.kernel, weights[:5])
    assert_allclose(adjustment.coefficients(estimate.kernel), [weights[5], 0, weights[6]])
    errors = np.sqrt(estimate.noise_variance * np.diag(inverse)[5:])
    assert_allclose(adjustment.standard_errors(estimate)[[0, 2]], errors)
    assert_allclose(
        adjustment.shift(estimate, np.array([1])), joint([0, 1, 2])[0][:5] - weights[:5]
    )
    rest = rows[:, 5:]
    left = rest.T @ (rest - x @ np.linalg.solve(x.T @ x + 7 * np.eye(5), x.T @ rest))
    assert_allclose(adjustment.beside_kernel(estimate), left)


def test_the_calendars_waves_are_the_harmonics():
    times = np.arange(0, 800 * 86_400, 3 * 3600.0)
    calendar = Calendar(times[0], times[-1], 3 * 3600, dated=True)
    columns, choices = calendar.columns(times), calendar.choices()
    assert list(choices) == ["season", "weekday", "time of day", "trend"]
    angles = np.outer(range(1, 7), 2 * np.pi * times / (365.2425 * 86_400))
    assert_allclose(columns[:12:2], np.cos(angles), atol=1e-9)
    assert_allclose(columns[1:12:2], np.sin(angles), atol=1e-9)
    assert_allclose(columns[-1], np.cos(16 * np.pi * times / times[-1]), atol=1e-9)


@pytest.mark.parametrize("method", ["evidence", "dartr"])
def test_a_covariate_that_drives_both_signals_is_taken_out(method):
    rng = np.random.default_rng(2)
    heat = coloured(rng, (3000,), 0.9)
    u = rng.normal(size=3000) + heat
    f = field.convolve(u, bump(16)) - 4 * heat + 0.2 * rng.normal(size=3000)
    fit = learn_kernel(u, f, Convolution(16), covariates={"heat": heat}, method=method)
    assert_allclose(fit.kernel, bump(16), atol=0.02)
    assert abs(fit.covariates["heat"].value + 4) < 3 * fit.covariates["heat"].stderr < 0.05
    assert np.nanstd(fit.predict(u, {"heat": heat}) - f) == pytest.approx(0.2, rel=0.05)


def test_covariates_of_an_image():
    rng = np.random.default_rng(3)
    operator, kernel = RadialConvolution(2), np.array([1.0, 0.5, 0.1])
    u, shade, noise = rng.normal(size=(3, 30, 40))
    f = (design(operator, u) @ kernel).reshape(u.shape) + 2 * shade + 0.01 * noise
    assert_allclose(learn_kernel(u, f, operator, covariates=shade).kernel, kernel, atol=0.005)


def test_covariates_that_repeat_one_another_leave_the_kernel_alone():
    u, f = simulate(Convolution(8), bump(8), shape=(1, 500))
    z = np.random.default_rng(4).normal(size=f.shape)
    once = learn_kernel(u, f + z, Convolution(8), covariates={"a": z})
    twice = learn_kernel(
        u, f + z, Convolution(8), covariates={"a": z, "b": 2 * z, "c": 0 * z + 0.1}
    )
    assert_allclose(twice.kernel, once.kernel, atol=1e-8)
    assert [term.stderr for term in twice.covariates.values()] == [np.inf] * 3


def test_an_input_that_the_covariates_span_is_refused():
    angle = np.arange(500) / 7
    waves = {"sin": np.sin(angle), "cos": np.cos(angle)}
    with pytest.raises(NoEstimateError, match="'u' is a combination of the covariates"):
        learn_kernel(np.sin(angle), np.sin(angle**2), Convolution(5), covariates=waves)


@pytest.mark.parametrize(
    ("case", "terms"),
    [("season", "season"), ("trend", "trend"), ("weekend", "weekday"), ("time of day",) * 2],
)
def test_only_the_calendar_terms_that_matter_come_in(case, terms):
    fit, _ = field.HANDLED[f"shared {case}"](np.random.default_rng(5))
    assert fit.calendar == (terms,)
    assert fit.residual_sd == pytest.approx(1, abs=0.05)


def test_months_come_round_exactly():
    rng = np.random.default_rng(6)
    december = 5.0 * (np.arange(240) % 12 == 11)
    u = rng.normal(size=240) + december
    f = field.convolve(u, bump(6)) + december + 0.01 * rng.normal(size=240)
    assert_allclose(field.fit_dated(u, f, 6, "M").kernel, bump(6), atol=0.003)
    assert field.fit_dated(u, f, 6, "M", calendar="none").calendar == ()


def test_ozone_in_chicago_is_not_protective():
    table = pl.read_csv(data_file("operators/chicago.csv")).with_columns(pl.col("death").log())
    fit = learn_kernel_from_table(table, Convolution(21), inputs="o3", target="death")
    assert 1000 * fit.gain().value == pytest.approx(2.4, abs=0.8)
    assert fit.gain().low > 0
    assert (fit.guarantee.kind, fit.left_out) == ("credible", ())
