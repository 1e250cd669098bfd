import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

from benchmarks.lifetest.simulated import Design, Population, expecting, repeat
from surestat import lifetest
from surestat.lifetest._input.reading import read_cells
from surestat.lifetest._input.roles import Roles
from surestat.lifetest._model.model import Model
from tests.lifetest.cases import DISTRIBUTIONS, LINEAR, UNEQUAL, derivative, values
from tests.support import check_result, data_file, rate_bounds

CELSIUS = {"stress": {"celsius": "arrhenius-C"}}
PUBLIC = {
    "bearing_cage": {"observed": "exact", "count": "count"},
    "device_a": {"observed": "exact", "count": "count"} | CELSIUS,
    "ic_device": {"observed": "interval", "start": "start", "end": "end"} | CELSIUS,
    "cracks_cumulative": {"observed": "cumulative"},
}
KINDS = ["exact", "cumulative", "irregular"]


def sample(kind, lots=1, seed=0):
    design = Design(kind, (1, 2, 3, 4), 15, (0, 0.5, 1), lots)
    return design.run(
        Population(lot_sd=0.3 * (lots > 1)), np.random.default_rng(seed)
    ), design.options


def mixed():
    """Exact times, intervals, and censoring on both sides."""
    table, options = sample("irregular")
    table["start"][::4] = np.where(np.isinf(table["end"]), table["start"], table["end"])[::4]
    return table, options


def plain_loglik(table, family, theta, shift=0.0):
    a0, a1, b0, b1 = (*theta, 0)[:4]
    life, x, start, end = DISTRIBUTIONS[family], table["x"], table["start"], table["end"]
    beta = np.exp(b0 + b1 * x)
    with np.errstate(all="ignore"):
        first, last = (beta * (np.log(t) - a0 - a1 * x) + shift for t in (start, end))
        chance = np.where(start == end, life.pdf(last) * beta / end, life.sf(first) - life.sf(last))
        return np.log(chance).sum()


@pytest.mark.parametrize("family", DISTRIBUTIONS)
@pytest.mark.parametrize("name", PUBLIC)
def test_maximum_likelihood_equals_survreg(name, family):
    survreg = json.loads(data_file("lifetest/reference_censored.json").read_text())[name][family]
    data = pd.read_csv(data_file(f"lifetest/{name}.csv"))
    fit = lifetest.fit(data, family=family, gamma=0, **PUBLIC[name])
    expected = np.append(survreg["log_scale"], np.log(survreg["shape"]))
    assert_allclose([*values(fit.params), fit.loglik], [*expected, survreg["loglik"]], atol=1e-8)


@pytest.mark.parametrize("family", DISTRIBUTIONS)
@pytest.mark.parametrize("shape", ["constant", "varying"])
def test_mixed_censoring_equals_a_plain_likelihood(family, shape):
    table, options = mixed()
    fit = lifetest.fit(table, family=family, shape=shape, gamma=0.3, **options)
    assert (fit.gamma, "no robust estimator" in fit.gamma_reason) == (0, True)
    theta = values(fit.params)
    assert fit.loglik == pytest.approx(plain_loglik(table, family, theta))
    assert_allclose(derivative(lambda at: plain_loglik(table, family, at), theta), 0, atol=1e-5)


def test_errors_and_bounds_equal_a_plain_likelihood():
    table, options = mixed()
    fit = lifetest.fit(table, family="weibull", gamma=0, **options)
    theta, z = values(fit.params), stats.gumbel_l.ppf(0.1)

    def loss(at):
        return -plain_loglik(table, "weibull", at)

    def hessian(function, at):
        steps = 1e-4 * np.eye(len(at))
        return (
            np.array([derivative(function, at + h) - derivative(function, at - h) for h in steps])
            / 2e-4
        )

    assert_allclose(fit.covariance, np.linalg.inv(hessian(loss, theta)), rtol=1e-3)

    def roots(life):
        """r and r*, in the coordinates (log B10 at use, slope, log shape)."""

        def held(free, psi=np.log(life)):  # noqa: B008
            return loss([psi + 0.5 * free[0] - z / np.exp(free[1]), *free])

        best = optimize.minimize(held, theta[1:], jac="3-point", tol=1e-9)
        r = np.sqrt(2 * (best.fun + fit.loglik))
        slope = derivative(lambda psi: held(best.x, psi[0]), np.log([life]))[0]
        ratio = np.linalg.det(hessian(held, best.x)) / np.linalg.det(hessian(loss, theta))
        return r, r + np.log(abs(slope) * np.sqrt(ratio) / r) / r

    critical, failures = stats.norm.ppf(0.95), np.isfinite(table["end"]).sum()
    assert roots(fit.quantile(0.1, method="profile").low)[0] == pytest.approx(critical)
    life = fit.quantile(0.1, side="two-sided", confidence_level=0.9)
    for r, modified in map(roots, (life.low, life.high)):
        shrunk = r * np.sqrt(failures / (failures + 2))
        assert min(shrunk, modified) == pytest.approx(critical, abs=1e-3)


def test_the_adjusted_bound_is_near_the_exact_one_for_a_complete_lognormal_sample():
    logs = np.random.default_rng(0).normal(size=8)
    fit = lifetest.fit(
        {"time": np.exp(logs), "failed": [1] * 8}, observed="exact", family="lognormal"
    )
    factor = stats.nct.ppf(0.95, 7, stats.norm.ppf(0.9) * np.sqrt(8)) / np.sqrt(8)
    shown = (logs.mean() - np.log(fit.quantile(0.1).low)) / logs.std(ddof=1)
    assert shown == pytest.approx(factor, rel=0.02)
    plain = (logs.mean() - np.log(fit.quantile(0.1, method="profile").low)) / logs.std(ddof=1)
    assert plain < 0.9 * factor


@pytest.mark.parametrize("family", DISTRIBUTIONS)
@pytest.mark.parametrize(
    ("kind", "gamma", "extra"),
    [
        *((kind, 0, extra) for kind in KINDS for extra in ({}, {"duds": 0.02}, {"lot_sd": 0.7})),
        ("cumulative", 0.5, {}),
        ("one-shot", 0.5, {"duds": 0.02}),
        ("one-shot", 0, {"lot_sd": 0.7}),
    ],
)
def test_derivatives_equal_differences(family, kind, gamma, extra):
    table, options = sample(kind, lots=3)
    cells = read_cells(table, Roles(options["observed"], lot="lot"), LINEAR)
    likelihood = Model(cells, family, "varying").varied(**extra).likelihood(gamma)
    theta = np.array([-0.5, 1.2, 1.5, 0.2])
    _, gradient, hessian = likelihood.derivatives(theta[:, None])
    for order, exact in enumerate([gradient, hessian]):
        numeric = derivative(lambda at, i=order: likelihood.derivatives(at[:, None])[i], theta)
        assert_allclose(exact, numeric, rtol=1e-5, atol=1e-5)


def test_robust_readouts_minimise_the_divergence_of_each_inspection():
    data = {"time": np.arange(1.0, 7), "tested": [200] * 6, "failed": [9, 12, 34, 85, 150, 188]}
    at_risk = 200 - np.append(0, data["failed"][:-1])
    share = np.diff(data["failed"], prepend=0) / at_risk

    def divergence(theta):
        f = -np.expm1(-np.diff((data["time"] / np.exp(theta[0])) ** np.exp(theta[1]), prepend=0))
        return at_risk @ (
            f**1.5 + (1 - f) ** 1.5 - 3 * (share * f**0.5 + (1 - share) * (1 - f) ** 0.5)
        )

    fit = lifetest.fit(data, observed="cumulative", family="weibull", gamma=0.5)
    best = optimize.minimize(divergence, [1.5, 1], jac="3-point", tol=1e-9)
    assert_allclose(values(fit.params), best.x, atol=1e-6)
    assert fit.params["shape:intercept"] > fit.maximum_likelihood.params["shape:intercept"] + 0.1
    assert (fit.devices, fit.cells.tested.tolist()) == (200, at_risk.tolist())


def test_the_same_observations_written_as_intervals_give_the_same_fit():
    options = {"stress": LINEAR, "family": "weibull", "gamma": 0.3}
    readouts, intervals = sample("cumulative")[0], sample("interval")[0]
    exact, never = sample("exact")[0], np.full(9, np.nan)
    pairs = {
        "cumulative": (readouts, intervals),
        "exact": (
            exact,
            {
                "x": exact["x"],
                "start": exact["time"],
                "end": np.where(exact["failed"], exact["time"], np.nan),
            },
        ),
        "one-shot": (
            UNEQUAL,
            {
                "x": np.tile(UNEQUAL["x"], 2),
                "start": np.append(never, UNEQUAL["time"]),
                "end": np.append(UNEQUAL["time"], never),
                "count": np.append(UNEQUAL["failed"], UNEQUAL["tested"] - UNEQUAL["failed"]),
            },
        ),
    }
    for observed, (native, written) in pairs.items():
        options["gamma"] = 0 if observed == "cumulative" else 0.3
        first, second = (
            lifetest.fit(native, observed=observed, **options),
            lifetest.fit(written, **options),
        )
        assert (second.params, second.devices) == (pytest.approx(first.params), first.devices)


def test_narrow_intervals_are_no_schedule_and_approach_exact_times():
    exact, options = sample("exact")
    rounded = {"x": exact["x"], "start": exact["time"] - 1e-4 * exact["failed"]}
    rounded["end"] = np.where(exact["failed"], exact["time"], np.inf)
    first, second = (
        lifetest.fit(exact, **options),
        lifetest.fit(rounded, **options | {"observed": "auto"}),
    )
    assert second.lack_of_fit().method == "link"
    assert second.quantile(0.1).low == pytest.approx(first.quantile(0.1).low, rel=1e-3)


def test_the_likelihood_of_lots_equals_a_plain_integral():
    table, options = sample("irregular", lots=4)
    fit = lifetest.fit(table, lot="lot", family="weibull", gamma=0, **options)
    theta = values(fit.params)
    sd, shifts = fit.lot_sd * np.exp(theta[2]), np.linspace(-6, 6, 241)
    total = 0.0
    for lot in range(4):
        own = {name: column[table["lot"] == lot] for name, column in table.items()}
        given = np.exp([plain_loglik(own, "weibull", theta, sd * shift) for shift in shifts])
        total += np.log(integrate.trapezoid(given * stats.norm.pdf(shifts), shifts))
    assert fit.loglik == pytest.approx(total, abs=1e-5)
    fitted = Population("weibull", *theta[:2], np.exp(theta[2]), lot_sd=fit.lot_sd)
    assert fit.quantile(0.1).value == pytest.approx(fitted.quantile(0.1, -0.5))
    assert fit.reliability(5).value == pytest.approx(1 - fitted.failed_by(5, -0.5))


def test_many_rows_give_the_same_fit_in_blocks():
    table, options = sample("irregular")
    rng = np.random.default_rng(0)
    many = {name: np.tile(column, 1000) for name, column in table.items()}
    many["x"] = many["x"] + 1e-9 * rng.random(45_000)
    few, fit = (lifetest.fit(t, family="weibull", gamma=0, **options) for t in (table, many))
    assert len(fit.cells.time) > 40_000
    assert fit.params == pytest.approx(few.params, rel=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_every_answer_works(kind):
    table, options = sample(kind, seed=1)
    fit = lifetest.fit(table, **options)
    lows = [
        fit.quantile(0.1, method=m, n_resamples=199, rng=0).low
        for m in ("auto", "rao", "bootstrap")
    ]
    assert_allclose(lows, lows[0], rtol=0.2)
    assert fit.rao_test({"scale:x": 0}).pvalue < 1e-4 < fit.wald_test({"scale:x": -1.5}).pvalue
    assert min(fit.constant_shape_test().pvalue, fit.lack_of_fit(rng=0).pvalue) > 0.01
    assert fit.influence()["scale:x"].shape == fit.cells.time.shape
    check_result(fit.assess(mission=3, method="wald"))


def test_an_absurdly_early_failure_is_flagged():
    table, options = sample("exact")
    table["time"][0], table["failed"][0] = 1e-3, True
    fit = lifetest.fit(table, family="weibull", **options)
    assert fit.cells.time[fit.bad_cell_test().flagged] == 1e-3


@pytest.mark.parametrize("runs", [100, pytest.param(3000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", KINDS)
def test_bounds_cover_from_five_expected_failures(kind, runs):
    population = Population()
    truth = population.quantile(0.1)

    def covers(fit):
        life = fit(family="weibull", gamma=0).quantile(0.1, side="two-sided", confidence_level=0.9)
        return life.low <= truth, truth <= life.high

    outcomes = repeat(expecting(kind, population, 5, 20), population, runs, covers)
    assert len(outcomes) > 0.9 * runs
    assert outcomes.mean(axis=0).min() >= rate_bounds(0.935, len(outcomes))[0]
