import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from surestat import InputError, NoEstimateError
from tests.lifetest.cases import (
    DISTRIBUTIONS,
    IGNITERS,
    LINEAR,
    RECIPROCAL,
    ROOM,
    UNEQUAL,
    Oracle,
    fit_published,
    grid,
    values,
)
from tests.support import rate_bounds

USE = {"x": -0.25}
LOG_MEANS = {
    "loglogistic": lambda beta: np.log(np.pi / beta / np.sin(np.pi / beta)),
    "weibull": lambda beta: special.gammaln(1 + 1 / beta),
    "lognormal": lambda beta: 0.5 / beta**2,
}


@pytest.mark.parametrize(
    ("gamma", "life", "wald", "profile", "rao"),
    [(0, 10.99178, 5.40118, 3.9605, 3.7007), (0.5, 11.61453, 5.78899, 4.4065, 3.8022)],
)
def test_b10_of_the_igniters(gamma, life, wald, profile, rao):
    fit = fit_published(IGNITERS, stress=RECIPROCAL, gamma=gamma)
    default = fit.quantile(0.1, at=ROOM)
    assert (default.method, default.high) == ("rao", np.inf)
    assert default.value == pytest.approx(life, abs=6e-6)
    for method, low in {"wald": wald, "profile": profile, "rao": rao}.items():
        assert fit.quantile(0.1, ROOM, method=method).low == pytest.approx(low, abs=6e-5)
    assert fit.refit(shape="varying").quantile(0.1, ROOM).low < 1e-3


@pytest.mark.parametrize("family", DISTRIBUTIONS)
@pytest.mark.parametrize(("shape", "gamma"), [("constant", 0), ("varying", 0.4)])
@pytest.mark.parametrize("quantity", ["quantile", "mean", "acceleration_factor"])
def test_the_oracle_rejects_just_at_each_bound(family, shape, gamma, quantity):
    data = UNEQUAL | {name: 4 * UNEQUAL[name] for name in ("tested", "failed")}
    fit = fit_published(data, stress=LINEAR, family=family, shape=shape, gamma=gamma, use=USE)
    oracle, theta, z = (
        Oracle(data, family, gamma),
        values(fit.params),
        DISTRIBUTIONS[family].ppf(0.1),
    )

    def psi(theta):
        a0, a1, b0, b1 = (*theta, 0)[:4]
        beta = np.exp(b0 - 0.25 * b1)
        if quantity == "acceleration_factor":
            return -1.25 * a1 + z / beta - z / np.exp(b0 + b1)
        return a0 - 0.25 * a1 + (LOG_MEANS[family](beta) if quantity == "mean" else z / beta)

    # Psi is linear in one coefficient, which the hypothesis therefore fixes.
    held, slope = (1, -1.25) if quantity == "acceleration_factor" else (0, 1)
    arguments = {"quantile": [0.1], "mean": [], "acceleration_factor": [{"x": 1}]}[quantity]
    estimate = getattr(fit, quantity)(*arguments, side="two-sided", confidence_level=0.9)
    assert estimate.low < estimate.value == pytest.approx(np.exp(psi(theta)))
    for bound in (estimate.low, estimate.high):

        def to_theta(free, bound=bound):
            return np.insert(free, held, (np.log(bound) - psi(np.insert(free, held, 0))) / slope)

        restricted = oracle.minimum(np.delete(theta, held), to_theta)
        assert oracle.rao(restricted, psi) == pytest.approx(stats.chi2.ppf(0.9, 1), rel=1e-4)


@pytest.mark.parametrize("method", ["rao", "profile"])
@pytest.mark.parametrize("shape", ["constant", "varying", 2.0])
def test_reliability_and_percentile_bounds_agree(method, shape):
    fit = fit_published(UNEQUAL, stress=LINEAR, family="weibull", shape=shape, gamma=0, use=USE)
    life = fit.quantile(0.1, side="two-sided", method=method)
    assert fit.reliability(life.value).value == pytest.approx(0.9)
    options = {"confidence_level": 0.975, "method": method}
    lower, upper = (
        fit.reliability(life.low, **options),
        fit.reliability(life.high, side="upper", **options),
    )
    assert_allclose([lower.low, lower.high, upper.low, upper.high], [0.9, 1, 0, 0.9], rtol=1e-6)


@pytest.mark.parametrize("family", DISTRIBUTIONS)
def test_the_mean_is_the_area_under_the_reliability(family):
    fit = fit_published(UNEQUAL, stress=LINEAR, family=family, use=USE)
    area, _ = integrate.quad(
        lambda t: fit.reliability(t, method="wald").value, 0, np.inf, epsrel=1e-5
    )
    assert fit.mean().value == pytest.approx(area, rel=1e-4)


def test_a_log_logistic_mean_is_infinite_where_it_must_be():
    uncertain = fit_published(IGNITERS, stress=RECIPROCAL).mean(ROOM, side="two-sided")
    assert 0 < uncertain.low < uncertain.value < uncertain.high == np.inf
    shallow = fit_published({"time": [1, 10, 100], "tested": [50] * 3, "failed": [10, 25, 40]})
    mean = shallow.mean()
    assert (mean.value, mean.high, mean.low) == (np.inf, np.inf, shallow.quantile(0.5).low)
    assert "median" in str(mean)


@pytest.mark.parametrize("method", ["rao", "profile", "bootstrap"])
def test_a_weak_trend_in_time_supports_no_bound(method):
    fit = fit_published({"time": [10, 20], "tested": [20, 20], "failed": [9, 11]})
    life = fit.quantile(0.1, method=method, rng=0)
    assert (life.low, life.high) == (0, np.inf)
    assert "no lower bound" in str(life)


@pytest.mark.parametrize("method", ["rao", "profile", "wald", "bootstrap"])
def test_reliability_at_the_ends_of_time(method):
    fit = fit_published(IGNITERS, stress=RECIPROCAL, family="weibull", use=ROOM)
    for time, expected in ((0, 1), (np.inf, 0)):
        estimate = fit.reliability(time, side="two-sided", method=method)
        assert (estimate.value, estimate.low, estimate.high) == (expected,) * 3
    for time in (1e-30, 1e30):
        estimate = fit.reliability(time, side="two-sided", method=method, rng=0)
        assert 0 <= estimate.low <= estimate.value <= estimate.high <= 1


def test_all_methods_agree_in_a_large_test():
    data = UNEQUAL | {name: 300 * UNEQUAL[name] for name in ("tested", "failed")}
    fit = fit_published(data, stress=LINEAR, use=USE)
    wald = fit.quantile(0.1, side="two-sided", method="wald")
    for method in ("rao", "profile", "bootstrap"):
        other = fit.quantile(0.1, side="two-sided", method=method, rng=0)
        assert_allclose(
            [other.low, other.high], [wald.low, wald.high], atol=0.06 * (wald.high - wald.low)
        )


def test_the_search_does_not_leap_over_the_bound_of_a_varying_shape():
    fit = fit_published(IGNITERS, stress=RECIPROCAL, shape="varying", use=ROOM)
    lows = [fit.reliability(time).low for time in np.geomspace(1, 30, 30)]
    assert lows == sorted(lows, reverse=True)


def test_levels_at_and_below_one_half():
    fit = fit_published(UNEQUAL, stress=LINEAR, use=USE)
    assert fit.quantile(0.1, confidence_level=0.5).low == fit.quantile(0.1).value
    assert fit.quantile(0.1, confidence_level=0.05).low == pytest.approx(
        fit.quantile(0.1, side="upper").high
    )


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((10, USE), {}, "between 0 and 1"),
        ((0.1,), {}, "lacks 'x'"),
        ((0.1, {"y": 1}), {}, "no column 'y'"),
        ((0.1, {"x": np.nan}), {}, "finite number"),
        ((0.1, USE), {"side": "left"}, "side is 'left'"),
        ((0.1, USE), {"confidence_level": 95}, "confidence_level is 95"),
        ((0.1, USE), {"method": "bootstrap", "n_resamples": 10}, "at least 19"),
    ],
)
def test_bad_requests(arguments, options, message):
    with pytest.raises(InputError, match=message):
        fit_published(UNEQUAL, stress=LINEAR).quantile(*arguments, **options)


@pytest.mark.parametrize("runs", [300, pytest.param(4000, marks=pytest.mark.slow)])
def test_the_default_bound_covers_at_ten_devices_a_cell(runs):
    rng, design = np.random.default_rng(0), grid(0)
    probability = special.expit(3 * (np.log(design["time"]) - 1.6 + 1.5 * design["x"]))
    truth, covered = np.exp(1.6 + 0.75 + special.logit(0.1) / 3), []
    for failed in rng.binomial(10, probability, (runs, 9)):
        try:
            covered.append(
                fit_published(grid(failed), stress=LINEAR).quantile(0.1, {"x": -0.5}).low <= truth
            )
        except NoEstimateError:
            continue
    assert len(covered) > 0.95 * runs
    assert rate_bounds(0.935, runs)[0] <= np.mean(covered) <= rate_bounds(0.95, runs)[1]
