from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter1d

from surestat import InputError, NoEstimateError
from surestat.operators import (
    Convolution,
    Nonlocal,
    Operator,
    RadialConvolution,
    learn_dynamics,
    learn_kernel,
    snapshots_from_table,
)
from surestat.operators._dynamics.continuum import FluxAggregation, SixthOrderAggregation
from surestat.operators._dynamics.scheme import Scheme
from surestat.operators._dynamics.windows import Window
from tests.operators.dynamics.trajectories import (
    EQUATIONS,
    KERNEL,
    LAGS,
    POINTS,
    noisy,
    solve,
    stepped,
)
from tests.operators.oracles import design
from tests.support import check_result

OPERATOR, _, _, DT = EQUATIONS["diffusion"]


@cache
def solutions(name):
    return np.array([solve(*EQUATIONS[name], seed=seed) for seed in range(3)])


def covered(fit, kernel):
    low, high = fit.band()
    return np.mean((low <= kernel) & (kernel <= high))


@pytest.mark.parametrize("name", EQUATIONS)
@pytest.mark.parametrize(("level", "error"), [(0, 1e-3), (1e-3, 0.02), (1e-2, 0.1), (5e-2, 0.25)])
def test_the_kernel_is_found_at_each_level_of_noise(name, level, error):
    operator, order, kernel, dt = EQUATIONS[name]
    fit = learn_dynamics(noisy(solutions(name), level), operator, dt=dt, order=order)
    assert fit.relative_error(kernel) < error
    assert fit.guarantee.kind == "credible"
    assert fit.noise_sd == pytest.approx(level * solutions(name).std(), rel=0.05, abs=1e-5)


@pytest.mark.parametrize("name", EQUATIONS)
def test_the_band_holds_its_level(name):
    operator, order, kernel, dt = EQUATIONS[name]
    records = (noisy(solutions(name)[seed % 3], 0.003, seed) for seed in range(12))
    assert np.mean([covered(learn_dynamics(u, operator, dt, order), kernel) for u in records]) > 0.9


@given(st.integers(3, 40), st.sampled_from([1, 2]), st.floats(0.05, 2))
def test_the_scheme_is_exact_for_polynomials_and_no_noise_meets_itself(count, order, rate):
    scheme, times = Scheme.of(count, order, rate), np.arange(count)
    path = np.polynomial.Polynomial(np.ones(min(count, 5 + order) + order), domain=[0, count])
    assert_allclose(
        scheme.difference @ path(times), scheme.integral @ path.deriv(order)(times), atol=1e-9
    )
    products = [scheme.instrumented_difference, scheme.instrumented_integral][: count - order]
    for product in products:
        diagonal = np.diag(product) if count >= 8 * order else np.trace(product)
        assert_allclose(diagonal, 0, atol=1e-6 * np.abs(product).max())


@pytest.mark.parametrize("name", EQUATIONS)
def test_the_estimating_equations_are_unbiased_with_the_stated_covariance(name):
    operator, order, kernel, dt = EQUATIONS[name]
    clean, scheme, sd = solutions(name)[0, :12], Scheme.of(12, order, 0.8), 0.02
    errors, stated = [], []
    for seed in range(150):
        snapshots = clean + np.random.default_rng(seed).normal(0, sd, clean.shape)
        window = Window(snapshots, operator, scheme, dt**order)
        sums = window.moment_sums()
        errors.append(sums.moments - sums.jacobian @ kernel)
        if seed < 10:
            noise = window.noise_sums(kernel, 20, np.random.default_rng(seed))
            stated.append(sd**2 * np.diag(noise.covariance))
    spread = np.std(errors, axis=0)
    assert (np.abs(np.mean(errors, axis=0)) < 4 * spread / np.sqrt(150)).all()
    assert_allclose(np.sqrt(np.mean(stated, axis=0)), spread, rtol=0.25)


@pytest.mark.parametrize("name", EQUATIONS)
@pytest.mark.parametrize(("steps", "level", "error"), [(1, 0, 1e-3), (1, 1e-3, 0.05), (3, 0, 0.02)])
def test_snapshots_from_a_simulators_steps_are_covered(name, steps, level, error):
    operator, order, kernel, dt = EQUATIONS[name]
    snapshots = noisy(stepped(operator, order, kernel, dt, steps), level)
    fit = learn_dynamics(snapshots, operator, dt, order)
    assert fit.relative_error(kernel) < error
    assert covered(fit, kernel) > 0.9
    if (steps, level) == (1, 0):
        assert "rather than continuous time" in " ".join(str(fit).split())


@pytest.mark.parametrize(("order", "dt"), [(1, 0.05), (1, 0.5), (2, 0.25), (2, 1.0)])
def test_continuous_time_is_kept_where_steps_would_fit_as_well(order, dt):
    kernel = 4.0 * (np.arange(LAGS) < 2)  # the lags also span its effect over a whole step
    fit = learn_dynamics(solve(OPERATOR, order, kernel, dt, modes=45), OPERATOR, dt, order)
    assert fit.relative_error(kernel) < 0.02
    assert covered(fit, kernel) > 0.9


def test_a_simulation_that_differences_the_flux_is_recognised():
    operator, order, kernel, dt = EQUATIONS["aggregation"]
    u, flux = solutions("aggregation")[0, 0], FluxAggregation(LAGS, 1 / LAGS, "periodic")
    fluxes = np.array([(np.roll(u, s) - np.roll(u, -s)) * u for s in range(1, LAGS + 1)]).T
    slopes = (np.roll(fluxes, -1, axis=0) - np.roll(fluxes, 1, axis=0)) * LAGS / 2
    assert_allclose(flux.features(u), slopes, atol=1e-12)
    fit = learn_dynamics(noisy(stepped(flux, order, kernel, dt, 1), 1e-3), operator, dt)
    assert fit.relative_error(kernel) < 0.02
    assert "Differences of the flux" in " ".join(str(fit).split())


@pytest.mark.parametrize("name", ["diffusion", "aggregation"])
def test_learn_kernel_does_not_chase_the_error_of_a_forward_difference(name):
    operator, _, kernel, dt = EQUATIONS[name]
    snapshots = solve(*EQUATIONS[name], modes=10)
    fit = learn_kernel(snapshots[:-1], np.diff(snapshots, axis=0) / dt, operator)
    assert fit.relative_error(kernel) < 0.5
    assert fit.guarantee.kind == "none" or covered(fit, kernel) > 0.8


def test_units_only_rescale_the_answer():
    snapshots = noisy(solutions("waves")[0], 0.01)
    plain = learn_dynamics(snapshots, OPERATOR, 0.25, 2)
    scaled = learn_dynamics(1e6 * snapshots, Nonlocal(LAGS, 1e-3 / LAGS, "periodic"), 25, 2)
    assert_allclose(np.multiply(scaled.band(), 1e-3 * 100**2), plain.band(), atol=1e-4)


def test_gaps_open_ends_and_trajectories_of_different_sizes():
    first, second, third = noisy(solutions("diffusion"), 1e-3)
    first[20] = second[7, 40] = third[:, 5] = np.nan
    fit = learn_dynamics([first, second[:30, :80], third], Nonlocal(LAGS, 1 / LAGS), DT)
    assert (fit.trajectories, fit.snapshots) == (4, 111)
    assert fit.relative_error(KERNEL) < 0.05
    assert_allclose(fit.predict(first[0]), design(fit.operator, first[0]) @ fit.kernel)
    check_result(fit)


def test_a_long_run_is_cut_into_windows():
    snapshots = noisy(solve(OPERATOR, 2, KERNEL, 0.25, times=600), 0.05)
    assert learn_dynamics(snapshots, OPERATOR, 0.25, 2).relative_error(KERNEL) < 0.1


def test_an_operator_of_ones_own_and_one_on_images():
    class Plain(Operator):
        def features(self, u):
            return OPERATOR.features(u)

    snapshots = noisy(solutions("diffusion")[0], 1e-3)
    expected = learn_dynamics(snapshots, OPERATOR, DT).kernel
    assert_allclose(learn_dynamics(snapshots, Plain(dx=1 / LAGS), DT).kernel, expected, atol=1e-4)
    radial, kernel = RadialConvolution(2, boundary="periodic"), np.array([-1, 0.1, 0.03])
    symbol = np.fft.fft2((design(radial, np.eye(1, 256).reshape(16, 16)) @ kernel).reshape(16, 16))
    start = np.fft.fft2(np.random.default_rng(0).normal(size=(16, 16)))
    images = np.fft.ifft2(start * np.exp(0.1 * np.arange(15)[:, None, None] * symbol)).real
    assert_allclose(learn_dynamics(noisy(images, 1e-3), radial, 0.1).kernel, kernel, atol=2e-3)


@pytest.mark.parametrize(
    ("name", "every", "times", "order", "reason"),
    [
        ("waves", 1, 41, 1, "The equation does not describe"),
        ("aggregation", 1, 41, 1, "The equation does not describe"),
        ("waves", 8, 41, 2, "The snapshots are too far apart"),
        ("diffusion", 1, 2, 1, "Each trajectory has only"),
    ],
)
def test_the_guarantee_is_withdrawn(name, every, times, order, reason):
    snapshots = noisy(solutions(name)[:, :times:every], 1e-3)
    fit = learn_dynamics(snapshots, OPERATOR, every * EQUATIONS[name][3], order)
    assert (fit.guarantee.kind, str(fit)[: len(reason)]) == ("none", reason)


FIELD = np.random.default_rng(0).normal(size=(10, POINTS))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((FIELD[0], OPERATOR, 1), InputError, r"shape \(96,\); give one trajectory"),
        ((FIELD[:2], OPERATOR, 1, 2), InputError, "needs 3 consecutive snapshots"),
        ((FIELD, OPERATOR, 0), InputError, "dt is 0"),
        ((FIELD, OPERATOR, 1, 3), InputError, "order is 3"),
        ((FIELD, Convolution("auto"), 1), InputError, "a count or a range"),
        ((FIELD * np.inf, OPERATOR, 1), InputError, "inf at index"),
        ((FIELD, Nonlocal(60), 1), NoEstimateError, "Use fewer lags"),
        ((FIELD[[0] * 10], OPERATOR, 1), NoEstimateError, "do not change"),
    ],
)
def test_bad_input_is_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        learn_dynamics(*arguments)


def test_wide_and_long_tables_give_the_same_snapshots():
    wide = pd.DataFrame(FIELD, columns=np.arange(POINTS) / 4).assign(t=np.arange(10) / 10).drop(4)
    long = wide.melt("t", var_name="x", value_name="u").astype(float)
    expected = np.where(np.arange(10)[:, None] == 4, np.nan, FIELD)
    for table, options, dx in [(wide, {}, None), (long, {"position": "x"}, 0.25)]:
        found = snapshots_from_table(table.sample(frac=1, random_state=0), **options)
        assert_allclose(found.trajectories, [expected])
        assert (found.dt, found.dx) == (pytest.approx(0.1), dx)
    with pytest.raises(InputError, match="repeats a time"):
        snapshots_from_table(long)
    with pytest.raises(InputError, match="same 't' and 'x'"):
        snapshots_from_table(pd.concat([long, long]), position="x")


@pytest.mark.parametrize("name", EQUATIONS)
def test_a_stray_value_is_left_out_and_named(name):
    operator, order, kernel, dt = EQUATIONS[name]
    snapshots = noisy(solutions(name), 1e-3)
    assert learn_dynamics(snapshots, operator, dt, order).left_out == ()
    snapshots[1, 10, 20] = -999
    fit = learn_dynamics(snapshots, operator, dt, order)
    assert fit.left_out == ((1, 10, 20, -999),)
    assert fit.relative_error(kernel) < 0.02
    assert snapshots[1, 10, 20] == -999


def test_noise_that_is_correlated_between_neighbours_widens_the_band():
    operator, order, kernel, dt = EQUATIONS["aggregation"]
    clean = solutions("aggregation")[0]
    noises = (gaussian_filter1d(noisy(clean, 0.01, seed) - clean, 2) for seed in range(10))
    fits = (learn_dynamics(clean + noise, operator, dt, order) for noise in noises)
    assert np.mean([covered(fit, kernel) for fit in fits]) > 0.9


def test_sixth_order_slopes_are_those_of_the_continuum_and_are_chosen_for_it():
    x, lags = np.arange(POINTS)[:, None] / LAGS, np.arange(2, 6) / LAGS
    wave = 4 * np.pi * LAGS / POINTS
    u, slope = (lambda at: np.sin(wave * at)), (lambda at: wave * np.cos(wave * at))
    exact = (slope(x - lags) - slope(x + lags)) * u(x) + (u(x - lags) - u(x + lags)) * slope(x)
    some = SixthOrderAggregation(range(2, 6), 1 / LAGS, "periodic")
    assert_allclose(some.features(u(x).ravel()), exact, atol=1e-6)
    operator, order, kernel, dt = EQUATIONS["aggregation"]
    smooth = SixthOrderAggregation(LAGS, 1 / LAGS, "periodic")
    fit = learn_dynamics(noisy(solve(smooth, order, kernel, dt), 1e-3), operator, dt)
    assert fit.relative_error(kernel) < 0.01
    assert "Slopes of sixth order" in " ".join(str(fit).split())
