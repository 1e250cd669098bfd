from contextlib import suppress

import numpy as np
import pytest
from scipy import optimize, stats

from surestat import InputError, NoEstimateError, lifetest
from tests.lifetest.cases import (
    DISTRIBUTIONS,
    LINEAR,
    Oracle,
    derivative,
    fit_published,
    grid,
)
from tests.support import check_result, rate_bounds

# Log scale 1.6 - 1.5 x, and shape 3.
SETTING = {
    "times": [1, 2, 4],
    "stress": LINEAR,
    "levels": {"x": [0, 0.5, 1]},
    "use": {"x": -0.5},
    "shape": 3,
    "lives": [(0.5, np.exp(1.6), {"x": 0}), (0.1, np.exp(0.1) / 9 ** (1 / 3), {"x": 1})],
    "n_resamples": 20,
    "rng": 0,
}
THETA = np.array([1.6, -1.5, np.log(3)])


def log_b10(theta):
    return theta[0] - 0.5 * theta[1] - np.log(9) / np.exp(theta[2])


def as_table(plan):
    rows = [(cell.stress["x"], cell.time, cell.devices, cell.probability) for cell in plan.cells]
    return dict(zip(("x", "time", "tested", "probability"), np.transpose(rows), strict=True))


def test_the_allocation_reaches_the_optimum_of_elfvings_linear_program():
    plan = lifetest.plan(**SETTING, devices=1000)
    assert plan.life == pytest.approx(np.exp(log_b10(THETA)))
    assert as_table(plan)["tested"].sum() == 1000
    gradient = derivative(log_b10, THETA)
    variance = gradient @ Oracle(as_table(plan), "loglogistic", 0).covariance(THETA) @ gradient
    assert 1 < np.log(plan.precision) / (stats.norm.ppf(0.95) * np.sqrt(variance)) < 1.1

    oracle = Oracle(grid(0), "loglogistic", 0)
    f = oracle.probability(THETA)
    scores = derivative(oracle.probability, THETA) / np.sqrt(f * (1 - f))
    least = optimize.linprog(np.ones(18), A_eq=np.hstack([scores, -scores]), b_eq=gradient).fun ** 2
    assert least <= 1000 * variance <= 1.025 * least


@pytest.mark.parametrize("least_per_cell", [0, 5])
def test_the_devices_for_a_precision_are_just_enough(least_per_cell):
    setting = SETTING | {"least_per_cell": least_per_cell}
    plan = lifetest.plan(**setting, precision=1.2)
    assert plan.precision <= 1.2 < lifetest.plan(**setting, devices=plan.devices - 1).precision
    if least_per_cell:
        assert len(plan.cells) == 9
        assert as_table(plan)["tested"].min() == least_per_cell


def test_the_precision_is_the_median_of_real_tests():
    """With so weak a trend in time, the Wald precision would ask for far too few devices."""
    setting = SETTING | {
        "times": [2, 4],
        "shape": 1.75,
        "lives": [(0.5, 5, {"x": 0}), (0.5, 2.2, {"x": 1})],
    }
    plan, ratios = lifetest.plan(**setting, precision=2), []
    table = as_table(plan)
    draws = np.random.default_rng(0).binomial(
        table["tested"].astype(int), table["probability"], (200, len(plan.cells))
    )
    for failed in draws:
        with suppress(NoEstimateError):
            life = fit_published(table | {"failed": failed}, stress=LINEAR).quantile(
                0.1, {"x": -0.5}
            )
            ratios.append(life.low / life.value)
    low, high = rate_bounds(0.5, len(ratios))
    assert low <= np.mean(np.array(ratios) > 1 / 2) <= high

    small = lifetest.plan(**setting, devices=20)
    assert small.precision == np.inf
    assert "too small" in str(small)
    check_result(small)


def test_the_chance_of_no_estimate_is_that_of_the_public_fit():
    plan = lifetest.plan(**SETTING | {"n_resamples": 5000}, devices=25)
    table, rng, refused = as_table(plan), np.random.default_rng(1), 0
    for failed in rng.binomial(
        table["tested"].astype(int), table["probability"], (200, len(plan.cells))
    ):
        try:
            fit_published(table | {"failed": failed}, stress=LINEAR, gamma=0)
        except NoEstimateError:
            refused += 1
    low, high = rate_bounds(plan.no_estimate, 200)
    assert 0 < low <= refused / 200 <= high
    check_result(plan)


def test_a_plan_stays_identified_when_one_cell_would_serve_the_target():
    plan = lifetest.plan(times=[10, 30, 90], lives=[(0.1, 10)], shape=2, devices=200, rng=0)
    assert len(plan.cells) > 1
    assert plan.no_estimate < 0.05
    known = lifetest.plan(
        times=[10, 30, 90], lives=[(0.1, 10)], shape=2, devices=200, known_shape=True
    )
    assert [(cell.time, cell.devices) for cell in known.cells] == [(30, 200)]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"precision": 2}, InputError, "either"),
        ({"shape": None}, InputError, "guess of the shape"),
        ({"devices": 2}, InputError, "devices is 2"),
        ({"devices": None, "precision": 1.000001}, InputError, "more than 1,000,000,000"),
        ({"lives": SETTING["lives"][:1]}, InputError, "give 2"),
        ({"levels": {}}, InputError, "no candidates for 'x'"),
        ({"times": range(1, 5000)}, InputError, "limit is 10,000"),
        ({"times": [2]}, NoEstimateError, "does not identify"),
    ],
)
def test_bad_plans(change, error, message):
    with pytest.raises(error, match=message):
        lifetest.plan(**SETTING | {"devices": 100} | change)


def test_the_zero_failure_bound_is_the_exact_binomial_one():
    shown = lifetest.demonstrate(devices=59)
    assert shown.reliability == pytest.approx(
        stats.binomtest(59, 59, alternative="greater").proportion_ci().low
    )
    assert shown.guarantee.kind == "finite-sample"
    assert lifetest.demonstrate(reliability=0.95).devices == 59
    assert lifetest.demonstrate(reliability=shown.reliability).devices == 59
    check_result(shown)


def test_a_longer_demonstration_needs_fewer_devices_and_a_shape():
    shown = lifetest.demonstrate(reliability=0.95, missions=2, shape=2)
    assert shown.devices == 15
    life = stats.weibull_min(2, scale=(-np.log(shown.reliability)) ** -0.5)
    assert life.sf(2) ** 15 == pytest.approx(0.05)
    with pytest.raises(InputError, match="Weibull shape"):
        lifetest.demonstrate(devices=10, missions=2)


@pytest.mark.parametrize("failures", [0, 3])
@pytest.mark.parametrize("family", DISTRIBUTIONS)
def test_a_demonstration_with_failures_is_exact_in_each_family(family, failures):
    options = {"failures": failures, "missions": 1.5, "shape": 2, "family": family}
    shown = lifetest.demonstrate(reliability=0.97, **options)
    life = DISTRIBUTIONS[family]

    def chance_to_pass(devices, reliability):
        return stats.binom.cdf(failures, devices, life.cdf(life.isf(reliability) + 2 * np.log(1.5)))

    assert chance_to_pass(shown.devices, shown.reliability) == pytest.approx(0.05)
    assert chance_to_pass(shown.devices, 0.97) <= 0.05 < chance_to_pass(shown.devices - 1, 0.97)
    check_result(shown)
