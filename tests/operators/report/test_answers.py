import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import freqz, lfilter

from surestat import InputError, SurestatWarning
from surestat.operators import Convolution, Nonlocal, learn_kernel, learn_kernel_from_table
from tests.operators.oracles import bump, coloured, simulate
from tests.support import check_result, data_file, rate_bounds

OPERATOR = Convolution(20, dx=0.5)
U, F = simulate(OPERATOR, bump(20), shape=(3, 400), noise=0.5)


@pytest.fixture(scope="module")
def fit():
    return learn_kernel(U, F, OPERATOR, tail="none")


def text(result):
    return " ".join(str(result).split())


def test_gain_and_step_response_follow_from_the_covariance(fit):
    assert_allclose(np.diag(fit.covariance), fit.stderr**2)
    sums = 0.5 * np.tri(20)
    spread = 1.644853627 * np.sqrt(np.diag(sums @ fit.covariance @ sums.T))
    step, gain = fit.step_response(0.9), fit.gain(0.9)
    expected = sums @ fit.kernel + np.outer([0, -1, 1], spread)
    assert_allclose([step.value, step.low, step.high], expected)
    assert_allclose([gain.value, gain.low, gain.high], expected[:, -1])
    assert text(fit).startswith("The total effect on 'f' of a lasting unit rise in 'u' is 2.")
    assert fit.to_dict()["gain"]["u"]["value"] == gain.value


def test_the_gain_is_what_a_lasting_rise_does(fit):
    rise = fit.predict(np.ones(50))[-1] - fit.predict(np.zeros(50))[-1]
    assert fit.gain().value == pytest.approx(rise)


def test_frequency_response_agrees_with_scipy_and_with_posterior_draws(fit):
    found = fit.frequency_response()
    assert found.frequency[-1] == 1.0
    assert_allclose(found.response, freqz(0.5 * fit.kernel, worN=found.frequency, fs=2)[1])
    assert (found.low[-1], found.phase_high[-1] - found.phase_low[-1]) == (
        0,
        pytest.approx(2 * np.pi),
    )
    draws = np.random.default_rng(0).multivariate_normal(fit.kernel, fit.covariance, 20_000)
    drawn = 0.5 * draws @ np.exp(-2j * np.pi * 0.05 * 0.5 * np.arange(20))
    one = fit.frequency_response(0.05)
    assert_allclose([*one.low, *one.high], np.quantile(abs(drawn), [0.025, 0.975]), rtol=2e-3)
    ends = np.quantile(np.angle(drawn), [0.025, 0.975])
    assert_allclose([*one.phase_low, *one.phase_high], ends, atol=2e-3)


def test_delays_of_a_dead_time_and_a_decay():
    rng = np.random.default_rng(0)
    u, kernel = rng.normal(size=4000), np.append(np.zeros(6), -(0.8 ** np.arange(34)))
    fit = learn_kernel(u, lfilter(kernel, 1, u) + rng.normal(0, 0.2, 4000), Convolution(40))
    for kind, lag in [("onset", 6), ("peak", 6), ("half", 9)]:
        delay = fit.delay(kind=kind)
        assert lag - 1 <= delay.low <= lag <= delay.high <= lag + 1


@pytest.mark.slow
def test_the_intervals_hold_their_level():
    kernel, runs, covered = bump(20), 300, np.zeros(4)
    magnitude = abs(freqz(kernel, worN=[0.03], fs=1)[1][0])
    for seed in range(runs):
        u, f = simulate(Convolution(20), kernel, shape=(1, 600), noise=1, memory=0.6, seed=seed)
        fit = learn_kernel(u, f, Convolution(20))
        step, wave = fit.step_response(), fit.frequency_response(0.03)
        ends = [(own.low, own.high) for own in (fit.gain(), fit.delay())]
        ends += [(step.low[8], step.high[8]), (wave.low[0], wave.high[0])]
        truths = (kernel.sum(), 7, kernel[:9].sum(), magnitude)
        covered += [low <= truth <= high for (low, high), truth in zip(ends, truths, strict=True)]
    assert (covered / runs >= rate_bounds(0.95, runs)[0]).all(), covered / runs


def test_each_input_has_its_own_answers():
    rng = np.random.default_rng(1)
    a, b = coloured(rng, (2, 2000), 0.5)
    f = lfilter(bump(20), 1, a) - 2 * np.roll(b, 1) + rng.normal(0, 0.1, 2000)
    fit = learn_kernel({"a": a, "b": b}, f, Convolution({"a": 20, "b": 3}))
    assert fit.gain(input="a").value == pytest.approx(bump(20).sum(), rel=0.01)
    assert (fit.gain(input="B").value, fit.delay(input="b").value) == (pytest.approx(-2, 0.01), 1)
    assert fit.covariance.shape == (40, 40)
    assert "of the 23 unknowns, and the inputs excite every direction" in text(fit)
    with pytest.raises(InputError, match="name one as input"):
        fit.gain()
    check_result(fit)


def test_the_tail_counts_in_the_gain_and_is_mentioned():
    rng = np.random.default_rng(2)
    u, kernel = rng.normal(size=6000), np.exp(-np.arange(300) / 30)
    fit = learn_kernel(u, lfilter(kernel, 1, u) + rng.normal(0, 0.3, 6000), Convolution(20))
    assert fit.gain().low < kernel.sum() < fit.gain().high
    assert fit.step_response(tail=True).value[-1] == pytest.approx(fit.gain().value)
    assert len(fit.step_response().value) == len(fit.identifiability.exploration) == 20
    assert "The response goes on beyond lag 19" in text(fit)
    check_result(fit)


def test_a_spatial_kernel_has_no_gain():
    fit = learn_kernel(*simulate(Nonlocal(6), bump(6)), Nonlocal(6))
    with pytest.raises(InputError, match="no impulse response"):
        fit.gain()
    check_result(fit)


@pytest.mark.parametrize("period", [7.3, 20, 50])
def test_a_sine_shows_a_response_but_no_kernel(period):
    u = np.sin(2 * np.pi * np.arange(2000) / period)
    f = lfilter(bump(30), 1, u)
    f += np.random.default_rng(3).normal(0, 0.02 * f[30:].std(), 2000)
    fit = learn_kernel(u, f, Convolution(30))
    assert "no clear response" not in text(fit)
    assert "too few frequencies" in text(fit)
    found, true = fit.frequency_response(1 / period), freqz(bump(30), worN=[1 / period], fs=1)[1]
    assert_allclose(found.response, true, rtol=0.01)


def test_the_cost_of_gaps_is_counted():
    u = U[0].copy()
    u[[0, 100, 105, 300]] = np.nan
    fit = learn_kernel(u, F[0], OPERATOR)
    assert (fit.missing, fit.rows_lost, fit.rows) == (3, 45, 380 - 45)
    assert "3 missing input values cost 45 of the 380 rows (12%)" in text(fit)
    assert learn_kernel(U, F, OPERATOR).rows_lost == 0


def test_missing_days_of_rain_cost_most_of_a_well():
    table = pd.read_csv(data_file("operators/groundwater_germany.csv"))
    options = {"inputs": ["rr", "et"], "target": "head", "method": "ridge"}
    whole = learn_kernel_from_table(table, Convolution(365), **options)
    table.loc[table.sample(54, random_state=0).index, "rr"] = np.nan
    fit = learn_kernel_from_table(table, Convolution(365), **options)
    assert fit.rows_lost == whole.rows - fit.rows > whole.rows / 2


def test_a_held_out_end_is_not_fitted_and_its_error_is_reported():
    table = pd.DataFrame({"date": pd.date_range("2020", periods=400), "u": U[0], "f": F[0]})
    options = {"inputs": "u", "target": "f"}
    early = learn_kernel_from_table(table[:324], OPERATOR, **options)
    errors = (F[0] - early.predict(table))[324:], F[0, 324:] - F[0, 19:324].mean()
    for hold_out in (0.2, "2020-11-20", pd.Timestamp("2020-11-20")):
        fit = learn_kernel_from_table(table[::-1], OPERATOR, hold_out=hold_out, **options)
        assert_allclose(fit.kernel, early.kernel, atol=1e-6)
        assert fit.hold_out.rows == 76
        found = fit.hold_out.rmse, fit.hold_out.baseline_rmse
        assert_allclose(found, np.sqrt(np.mean(np.square(errors), axis=1)), rtol=1e-5)
    assert "On 76 held-out points" in text(fit)
    check_result(fit)


@pytest.mark.parametrize("hold_out", [0, 1, 50, "soon", "2020-01-01"])
def test_a_bad_hold_out_is_refused(hold_out):
    with pytest.raises(InputError, match="hold_out is"):
        learn_kernel(U, F, OPERATOR, hold_out=hold_out)


def test_covariates_are_reported_and_predicted_in_every_form():
    rng = np.random.default_rng(4)
    z, shift = rng.normal(size=400), rng.choice(["day", "night"], 400)
    f = F[0] + 3 * z + 5 * (shift == "night")
    table = pd.DataFrame({"u": U[0], "z": z, "shift": shift, "f": f})
    fit = learn_kernel_from_table(
        table, OPERATOR, inputs="u", target="f", covariates=["z", "shift"]
    )
    assert_allclose([term.value for term in fit.covariates.values()], [3, 5], atol=0.3)
    assert list(fit.covariates) == ["z", "shift=night"]
    matrix = np.column_stack([z, shift == "night"])
    for covariates in (table[["z", "shift"]], {"z": z, "shift": shift}, matrix):
        other = learn_kernel(U[0], f, OPERATOR, covariates=covariates)
        assert_allclose(other.predict(U[0], covariates), fit.predict(table))
    assert np.isnan(fit.predict(table.assign(shift="evening"))).all()
    with pytest.raises(InputError, match="covariates 'z' and 'shift'; give them too"):
        fit.predict(U[0])
    check_result(fit)


def test_the_plot_shows_the_fit_and_identifiability_has_its_own(fit):
    titles = [panel.get_title() for panel in fit.plot().axes]
    assert titles == ["Kernel: u → f", "Step response to u", "Observed and fitted", "Residuals"]
    assert len(fit.identifiability.plot().axes) == 3


def test_a_bad_cell_spoils_neither_the_baseline_nor_the_plot():
    f = F.copy()
    f[0, 100] = -999
    fit, clean = (learn_kernel(U, own, OPERATOR, hold_out=0.2) for own in (f, F))
    assert fit.hold_out.baseline_rmse == pytest.approx(clean.hold_out.baseline_rmse, rel=0.01)
    assert "'f' = -999 at index 100 of record 0" in text(fit)
    assert fit.plot().axes[2].get_ylim()[0] > -50


def test_a_calendar_without_dates_draws_a_warning():
    dates = pd.date_range("2020", periods=400)
    f = pd.Series(F[0] + 3 * (dates.day_of_week == 6), dates)
    fit = learn_kernel(pd.Series(U[0], dates), f, OPERATOR)
    assert "the output's own weekday" in text(fit)
    with pytest.warns(SurestatWarning, match="new inputs have no times"):
        fit.predict(U[0])


def test_fewer_readings_than_lags_still_give_the_gain():
    rng = np.random.default_rng(5)
    u, kernel = rng.exponential(size=3000), np.exp(-np.arange(200) / 30)
    f = np.where(np.arange(3000) % 40, np.nan, lfilter(kernel, 1, u) + rng.normal(0, 0.3, 3000))
    fit = learn_kernel(u, f, Convolution(200))
    assert fit.identifiability.null_dimension > 100
    assert text(fit).startswith("The total effect")
    assert fit.gain().low < kernel.sum() < fit.gain().high
