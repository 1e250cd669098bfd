import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

from surestat import InputError, NoEstimateError, lifetest
from tests.lifetest.cases import (
    IGNITERS,
    LINEAR,
    RECIPROCAL,
    UNEQUAL,
    Oracle,
    derivative,
    fit_published,
    grid,
    values,
)
from tests.support import rate_bounds

DESIGN = grid(0, 100) | {"time": np.repeat([1, 1.5, 2.5], 3)}
TRUTH = {"scale:intercept": 1, "scale:x": -0.5, "shape:intercept": 0.8, "shape:x": 0.4}


@pytest.mark.parametrize(
    ("gamma", "name", "wald", "rao"),
    [
        (0, "shape:kelvin", 0.277677, 0.337066),
        (0.5, "shape:kelvin", 0.136730, 0.132907),
        (0, "scale:kelvin", 4.621262, 6.688750),
        (0.5, "scale:kelvin", 4.800860, 6.452545),
    ],
)
def test_statistics_of_the_igniters(gamma, name, wald, rao):
    fit = fit_published(IGNITERS, stress=RECIPROCAL, shape="varying", gamma=gamma)
    assert fit.wald_test({name: 0}).statistic == pytest.approx(wald, abs=6e-7)
    assert fit.rao_test({name: 0}).statistic == pytest.approx(rao, abs=6e-7)
    assert fit.rao_test({name: 0}).pvalue == pytest.approx(stats.chi2.sf(rao, 1), rel=1e-5)
    if name == "shape:kelvin":
        for tested in (fit, fit.refit(shape="constant")):
            assert tested.constant_shape_test().statistic == pytest.approx(rao, abs=6e-7)


@pytest.mark.parametrize("multiple", [1, 1000])
@pytest.mark.parametrize("tied", [False, True])
def test_the_rao_test_is_the_score_test_of_a_glm(multiple, tied):
    data = UNEQUAL | {name: multiple * UNEQUAL[name] for name in ("tested", "failed")}
    if tied:  # Harsher cells are inspected earlier: without the stress, failures fall with time.
        data["time"] = data["time"] / 100 ** data["x"]
    counts = np.column_stack([data["failed"], data["tested"] - data["failed"]])
    x = np.column_stack([np.ones(9), np.log(data["time"]), data["x"]])
    expected = sm.GLM(counts, x[:, :2], sm.families.Binomial()).fit().fittedvalues
    score = x.T @ (data["failed"] - data["tested"] * expected)
    information = (x.T * data["tested"] * expected * (1 - expected)) @ x
    test = fit_published(data, stress=LINEAR, gamma=0).rao_test({"scale:x": 0})
    assert test.statistic == pytest.approx(score @ np.linalg.solve(information, score), rel=1e-6)
    assert (test.params is None) == tied


@pytest.mark.parametrize("gamma", [0, 0.5])
def test_nonlinear_hypotheses_equal_the_oracle(gamma):
    def conditions(theta):
        return [theta[0] * np.exp(theta[2]) - 3.5, theta[1] ** 2 + theta[3] - 1.5]

    def to_theta(free):
        return [3.5 / np.exp(free[1]), free[0], free[1], 1.5 - free[0] ** 2]

    fit = fit_published(UNEQUAL, stress=LINEAR, shape="varying", gamma=gamma)
    oracle, theta = Oracle(UNEQUAL, "loglogistic", gamma), values(fit.params)
    gap, normals = np.array(conditions(theta)), derivative(conditions, theta)
    wald = gap @ np.linalg.solve(normals.T @ oracle.covariance(theta) @ normals, gap)
    assert fit.wald_test(lambda p: conditions(values(p))).statistic == pytest.approx(wald)

    test, restricted = (
        fit.rao_test(lambda p: conditions(values(p))),
        oracle.minimum(theta[1:3], to_theta),
    )
    assert test.df == 2
    assert test.statistic == pytest.approx(oracle.rao(restricted, conditions), rel=1e-5)
    assert_allclose(values(test.params), restricted, atol=1e-6)
    (j, c), normals = oracle.matrices(restricted), derivative(conditions, restricted)
    inverse = np.linalg.inv(j)
    p = inverse - inverse @ normals @ np.linalg.solve(
        normals.T @ inverse @ normals, normals.T @ inverse
    )
    assert_allclose(values(test.stderr), np.sqrt(np.diag(p @ c @ p.T)), rtol=1e-5)


def test_the_restricted_estimator_with_a_known_shape_and_with_nothing_free():
    fit = fit_published(UNEQUAL, stress=LINEAR, gamma=0.3)
    for beta in (0.3, 2, 8):
        test, known = fit.rao_test({"shape:intercept": np.log(beta)}), fit.refit(shape=beta)
        assert_allclose(values(test.params)[:2], values(known.params), rtol=1e-6)
        assert_allclose(values(test.stderr), [*values(known.stderr), 0], rtol=1e-6)
    theta = np.array([1.5, -1.2, 0.7])
    statistic = Oracle(UNEQUAL, "loglogistic", 0.3).rao(theta, lambda theta: theta)
    assert fit.rao_test(dict(zip(fit.params, theta, strict=True))).statistic == pytest.approx(
        statistic
    )


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        ({"shape:x": 0}, "shape='varying'"),
        ({}, "give values"),
        ({"scale:x": np.nan}, "finite number"),
        (lambda p: p["slope"], "no parameter 'slope'"),
        (lambda p: [p["scale:x"], 2 * p["scale:x"]], "repeats a condition"),
    ],
)
def test_bad_hypotheses(hypothesis, message):
    with pytest.raises(InputError, match=message):
        fit_published(UNEQUAL, stress=LINEAR).wald_test(hypothesis)


def test_a_hypothesis_far_from_the_data_is_refused_with_a_reason():
    data = {
        "time": [607, 716, 845, 997, 1176],
        "tested": [81, 68, 24, 78, 47],
        "failed": [1, 6, 6, 32, 30],
    }
    fit = fit_published(data, family="lognormal", gamma=0)
    with pytest.raises(NoEstimateError, match="Use the Wald test"):
        fit.rao_test({"scale:intercept": 0})


@pytest.mark.parametrize("failed", [True, False])
def test_influence_is_the_move_of_a_refit(failed):
    scenario = lifetest.assume(DESIGN, TRUTH, stress=LINEAR, shape="varying", gamma=0.5)
    assert_allclose(values(scenario.stderr), [0.076290, 0.093467, 0.151753, 0.202652], atol=6e-7)
    cells, eps = scenario.cells, 1e-5
    share = cells.probability + eps * (failed - cells.probability) * (np.arange(9) == 4)
    data = cells.stress | {
        "time": cells.time,
        "tested": [1e13] * 9,
        "failed": np.rint(1e13 * share),
    }
    fit = fit_published(data, stress=LINEAR, shape="varying", gamma=0.5)
    move = (values(fit.params) - values(TRUTH)) / eps
    assert_allclose(move, values(scenario.influence(failed=failed))[:, 4], atol=2e-4)


def test_power_and_sample_size():
    scenario = lifetest.assume(DESIGN, TRUTH, stress=LINEAR, shape="varying", gamma=0.4)
    false, true = {"shape:intercept": 0.35}, {"shape:intercept": 0.8}
    shift = (0.45 / scenario.stderr["shape:intercept"]) ** 2
    assert scenario.power(false) == pytest.approx(stats.ncx2.sf(stats.chi2.ppf(0.95, 1), 1, shift))
    devices = scenario.sample_size(false, power=0.9)
    assert (
        scenario.power(false, devices=devices - 1) < 0.9 <= scenario.power(false, devices=devices)
    )
    for hypothesis, devices, rate in ((false, None, 0.815), (true, 9000, 0.05)):
        low, high = rate_bounds(rate, 2000)
        assert low <= scenario.power(hypothesis, devices=devices, n_resamples=2000, rng=0) <= high
    with pytest.raises(NoEstimateError, match="hypothesis holds"):
        scenario.sample_size(true)
