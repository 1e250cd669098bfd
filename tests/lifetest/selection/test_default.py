import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from benchmarks.lifetest.simulated import Design, Population, repeat
from surestat import InputError, NoEstimateError, lifetest
from tests.lifetest.cases import DISTRIBUTIONS, IGNITERS, LINEAR, ROOM, grid, values
from tests.support import check_result, rate_bounds

KELVIN = {"stress": {"kelvin": "arrhenius-K"}, "use": ROOM}
YEARS = Design("one-shot", tuple(range(1, 16)), 100)
DUDS = Population("weibull", np.log(25), 0, 6, duds=0.01)
RUNS = [40, pytest.param(1000, marks=pytest.mark.slow)]


def expected(population, design):
    """The one-shot table whose counts are as near their expectation as can be."""
    table = design.run(population, np.random.default_rng(0))
    return table | {
        "failed": np.rint(design.devices * population.failed_by(table["time"], table["x"]))
    }


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.quantile(0.1, side="two-sided"),
        lambda fit: fit.reliability(5, side="two-sided"),
        lambda fit: fit.mean(side="two-sided"),
        lambda fit: fit.acceleration_factor({"kelvin": 328}, side="two-sided"),
    ],
)
def test_each_bound_is_the_most_cautious_of_the_families_and_estimators(ask):
    fit = lifetest.fit(IGNITERS, duds=0, **KELVIN)
    each = {(f, g): ask(fit.refit(family=f, gamma=g)) for f in DISTRIBUTIONS for g in (0, 0.3)}
    answer = ask(fit)
    assert (fit.family, answer.value) == ("weibull", each["weibull", 0.3].value)
    assert answer.low == min(other.low for other in each.values())
    assert answer.high == max(other.high for other in each.values())
    assert answer.set_by["low"] == min(each.values(), key=lambda other: other.low).set_by["low"]


def test_the_summary_gives_the_bounds_of_the_methods():
    fit = lifetest.fit(IGNITERS, **KELVIN)
    assert (
        fit.assess(side="two-sided").life.to_dict() == fit.quantile(0.1, side="two-sided").to_dict()
    )
    assert "a quarter of the share" in fit.quantile(0.1).guarantee.statement
    assert "duds" not in fit.refit(family="weibull", gamma=0.3).quantile(0.1).guarantee.statement


def test_a_family_is_dropped_only_when_the_data_plainly_reject_it():
    for devices, source in ((10, "Weibull"), (3000, "lognormal")):
        design = Design("one-shot", (1, 2, 4), devices, (0, 0.5, 1))
        fit = lifetest.fit(expected(Population("lognormal", shape=2), design), **design.options)
        assert fit.quantile(0.01).set_by["low"].startswith(source)
        assert ("weibull (rejected)" in str(fit)) == (devices == 3000)


def test_the_guarantee_is_withdrawn_where_nothing_fits():
    steps = {"time": np.arange(1, 7), "tested": [300] * 6, "failed": [3, 120, 125, 130, 135, 295]}
    rng = np.random.default_rng(0)
    two_modes = {"time": rng.lognormal(np.repeat([0, 3], 100), 0.2), "failed": np.ones(200)}
    for fit in (lifetest.fit(steps), lifetest.fit(two_modes, observed="exact")):
        assert fit.guarantee.kind == fit.quantile(0.1).guarantee.kind == "none"
        assert "no family fits" in fit.summary().answer.split(". ")[0]


@pytest.mark.parametrize("family", ["auto", *DISTRIBUTIONS])
def test_robustness_does_not_hide_early_failures(family):
    data = {"time": [5, 10, 15, 20, 25], "tested": [200] * 5, "failed": [4, 3, 25, 110, 185]}
    fit = lifetest.fit(data, family=family)
    low = fit.reliability(5).low
    assert low <= fit.refit(gamma=0).reliability(5).low
    assert low < 196 / 200


def test_duds_are_estimated_and_bounded_as_by_a_plain_profile():
    table = expected(DUDS, Design("one-shot", YEARS.times, 1000))
    fit = lifetest.fit(table, family="weibull", gamma=0, duds="estimate")

    def loss(log_life, log_shape, duds):
        wear_out = -np.log((1 - 0.1) / (1 - duds)) * (table["time"] / np.exp(log_life)) ** np.exp(
            log_shape
        )
        return -stats.binom.logpmf(table["failed"], 1000, 1 - (1 - duds) * np.exp(-wear_out)).sum()

    def least(function, start):
        return optimize.minimize(function, start, method="Nelder-Mead", tol=1e-10)

    best = least(lambda at: loss(*at), [2.8, 1.8, 0.01])
    life = fit.quantile(0.1, method="profile")
    assert_allclose([life.value, fit.duds], [np.exp(best.x[0]), best.x[2]], rtol=1e-4)
    rise = least(lambda at: loss(np.log(life.low), *at), best.x[1:]).fun - best.fun
    assert np.sqrt(2 * rise) == pytest.approx(1.645, abs=0.04)
    assert fit.stderr["shape:intercept"] > 1.1 * fit.refit(duds=fit.duds).stderr["shape:intercept"]

    default = lifetest.fit(table)
    assert default.quantile(0.1).low < DUDS.quantile(0.1) < default.refit(duds=0).quantile(0.1).low
    assert default.quantile(0.005).low == 0
    assert "oldest age tested (15)" in default.summary().answer
    check_result(default.assess(method="wald"))


@pytest.mark.parametrize(
    ("observed", "table"),
    [
        (
            "exact",
            {"time": [0, 3, 5, 6, 8, 9], "failed": [1] * 5 + [0], "count": [4, 1, 2, 3, 5, 85]},
        ),
        ("cumulative", {"time": [0, 3, 6, 9], "failed": [4, 5, 10, 20], "tested": [100] * 4}),
        (
            "interval",
            {"start": [0, 0, 2, 5, 9], "end": [0, 3, 6, 9, None], "count": [4, 1, 5, 10, 80]},
        ),
    ],
)
def test_duds_that_are_counted_at_time_zero_leave_the_wear_out_of_the_others(observed, table):
    fit = lifetest.fit(table, observed=observed, family="weibull", gamma=0)
    others = {name: column[1:] for name, column in table.items()}
    if observed == "cumulative":
        others |= {name: np.subtract(others[name], 4) for name in ("failed", "tested")}
    plain = lifetest.fit(others, observed=observed, family="weibull", gamma=0)
    assert (fit.devices, fit.duds) == (100, pytest.approx(0.04, rel=1e-3))
    assert_allclose(values(fit.params), values(plain.params), rtol=1e-6)
    assert fit.loglik == pytest.approx(plain.loglik + 4 * np.log(0.04) + 96 * np.log(0.96))
    at_start = fit.reliability(0)
    assert at_start.value == 1 - fit.duds
    assert 0.9 < at_start.low < 0.93
    with pytest.raises(InputError, match="only duds"):
        fit.refit(duds=0)


def test_a_row_at_time_zero_without_failures_is_harmless():
    row = {"kelvin": 308, "time": 0, "tested": 10, "failed": 0}
    padded = {name: np.append(IGNITERS[name], row[name]) for name in row}
    first, second = (lifetest.fit(table, **KELVIN) for table in (IGNITERS, padded))
    assert (first.params, first.quantile(0.1).low) == (second.params, second.quantile(0.1).low)


@pytest.mark.parametrize("runs", RUNS)
@pytest.mark.parametrize("family", DISTRIBUTIONS)
def test_the_default_covers_under_each_family(family, runs):
    population, design = Population(family), Design("one-shot", (1, 2, 4), 100, (0, 0.5, 1))
    b1, b10 = (population.quantile(p, -0.5) for p in (0.01, 0.1))

    def covers(fit):
        default = fit()
        return *(default.quantile([0.01, 0.1]).low <= [b1, b10]), default.reliability(
            b1
        ).low <= 0.99

    assert (
        repeat(design, population, runs, covers).mean(axis=0).min() >= rate_bounds(0.935, runs)[0]
    )


@pytest.mark.parametrize("runs", RUNS)
def test_the_default_covers_with_duds(runs):
    truth = DUDS.quantile(0.1)
    covered = repeat(YEARS, DUDS, runs, lambda fit: fit().quantile(0.1).low <= truth)
    assert covered.mean() >= rate_bounds(0.9, len(covered))[0]


@pytest.mark.parametrize("runs", RUNS)
def test_bounds_cover_a_device_from_a_new_lot(runs):
    population = Population(shape=2, lot_sd=0.3)
    design, truth = (
        Design("one-shot", (1, 2, 4), 100, (0, 0.5, 1), 5),
        population.quantile(0.1, -0.5),
    )

    def covers(fit):
        return [
            fit(family="weibull", gamma=0, lot=lot).quantile(0.1).low <= truth
            for lot in ("lot", None)
        ]

    with_lots, pooled = repeat(design, population, runs, covers).mean(axis=0)
    assert pooled < rate_bounds(0.92, runs)[0] <= with_lots


def test_a_few_large_lots_give_students_bound_on_the_median():
    centres = np.array([0.0, 0.3, -0.4, 0.1, 0.55])
    noise = 0.2 * stats.norm.ppf((np.arange(100) + 0.5) / 100)
    data = {"time": np.exp(centres[:, None] + noise).ravel(), "lot": np.repeat(list("abcde"), 100)}
    fit = lifetest.fit(
        data | {"failed": np.ones(500)}, observed="exact", lot="lot", family="lognormal"
    )
    margin = stats.t.ppf(0.95, 4) * stats.sem(centres)
    assert centres.mean() - np.log(fit.quantile(0.5).low) == pytest.approx(margin, rel=0.03)
    assert fit.lot_sd == pytest.approx(centres.std(ddof=1), rel=0.01)
    assert "new lot" in str(fit)


def test_lots_that_cannot_show_their_spread_are_refused():
    table = grid([1, 2, 4, 2, 5, 7, 5, 7, 9])
    for lot in (["a"] * 9, table["x"] > 0):
        with pytest.raises(NoEstimateError, match="too few to show how lots differ"):
            lifetest.fit(table | {"lot": lot, "x": table["x"] > 0}, stress=LINEAR, lot="lot")
