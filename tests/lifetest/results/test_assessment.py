import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

from surestat import NoEstimateError, lifetest
from tests.lifetest.cases import (
    IGNITERS,
    LINEAR,
    RECIPROCAL,
    ROOM,
    UNEQUAL,
    fit_published,
    grid,
)
from tests.support import check_result, rate_bounds


def glm(data, rows=slice(None)):
    counts = np.column_stack([data["failed"], data["tested"] - data["failed"]])
    x = np.column_stack([np.ones(9), np.log(data["time"]), data["x"]])
    return sm.GLM(counts[rows], x[rows], sm.families.Binomial()).fit()


def test_deviances_equal_a_glm():
    fit, whole = fit_published(UNEQUAL, stress=LINEAR), glm(UNEQUAL)
    test = fit.lack_of_fit(rng=0)
    assert (test.df, test.method) == (6, "bootstrap")
    assert_allclose([test.deviance, test.pearson], [whole.deviance, whole.pearson_chi2])
    sorted_rows = np.lexsort([UNEQUAL["time"], UNEQUAL["x"]])
    falls = [whole.deviance - glm(UNEQUAL, np.arange(9) != row).deviance for row in sorted_rows]
    assert_allclose(fit.bad_cell_test().statistics, falls, atol=1e-7)


def test_the_bootstrap_agrees_with_chi_square_in_well_filled_cells():
    fit = fit_published(grid([15, 20, 44, 30, 60, 92, 70, 110, 150], 200), stress=LINEAR)
    test = fit.lack_of_fit()
    assert (test.method, test.pvalue) == (
        "chi-square",
        pytest.approx(stats.chi2.sf(test.deviance, 6)),
    )
    low, high = rate_bounds(test.pvalue, 2000)
    assert low <= fit.lack_of_fit(n_resamples=2000, rng=0).pvalue <= high


def test_false_alarms_are_rare():
    rng, design = np.random.default_rng(0), grid(0)
    probability = stats.logistic.cdf(2 * np.log(design["time"]) + 1.5 * design["x"] - 2.5)
    fits = (
        fit_published(grid(n, 100), stress=LINEAR, gamma=0)
        for n in rng.binomial(100, probability, (400, 9))
    )
    alarms = [
        (f.bad_cell_test().flagged is not None, f.constant_shape_test().pvalue < 0.05) for f in fits
    ]
    low, high = rate_bounds(0.05, 400)
    assert all(low <= rate <= high for rate in np.mean(alarms, axis=0))


def test_the_answer_is_shown_with_and_without_a_wrong_cell():
    data = grid([8, 15, 27, 25, 41, 60, 57, 74, 30], 100)
    fit = fit_published(data, stress=LINEAR, use={"x": -0.5})
    assessment = fit.assess(mission=1)
    assert assessment.bad_cell_test.flagged == 8
    clean = fit_published({name: column[:8] for name, column in data.items()}, stress=LINEAR)
    expected = clean.quantile(0.1, {"x": -0.5})
    assert assessment.without_flagged_cell.life.low == pytest.approx(expected.low)
    answer = fit.summary().answer
    assert "time 4 and x = 1 (30 of 100 failed)" in answer
    assert f"{expected.value:.4g}" in answer
    assert f"{assessment.life.value:.4g}" in answer
    assert "fits these cells poorly" in str(fit)


def test_families_and_maximum_likelihood_stand_beside_the_answer():
    fit = fit_published(IGNITERS, stress=RECIPROCAL)
    assessment = fit.assess(ROOM)
    assert assessment.maximum_likelihood.life.value == pytest.approx(10.99178)
    assert assessment.families["weibull"].aic == pytest.approx(6 + 2 * 53.505888)
    assert (
        assessment.families["lognormal"].life.low
        == fit.refit(family="lognormal").quantile(0.1, ROOM).low
    )
    f, r = fit.cells.probability, 1 - fit.cells.probability
    assert_allclose(fit.cells.weight, 2**0.3 * (r * f**0.3 + f * r**0.3))
    assert "At kelvin = 308," in fit.summary().answer


def test_a_saturated_model_fits_and_has_no_test_of_fit():
    data = {"x": [0, 0, 1, 1], "time": [1, 2, 1, 2], "tested": [20] * 4, "failed": [2, 7, 8, 17]}
    fit = fit_published(data, stress=LINEAR, shape="varying")
    assert_allclose(fit.cells.probability, [0.1, 0.35, 0.4, 0.85])
    test = fit.lack_of_fit()
    assert (test.df, test.to_dict()["pvalue"], fit.bad_cell_test().flagged) == (0, None, None)
    assert "cannot be tested" in str(fit)


def test_a_constant_shape_cannot_be_tested_without_a_stress():
    with pytest.raises(NoEstimateError, match="only with a stress"):
        fit_published(UNEQUAL).constant_shape_test()


def test_every_result_keeps_the_common_promises():
    name = "<script>$x^$"
    fit = fit_published(
        IGNITERS | {name: IGNITERS["kelvin"]}, stress={name: "power"}, use={name: 298}
    )
    scenario = lifetest.assume(UNEQUAL, fit_published(UNEQUAL).params)
    tests = [fit.rao_test({"shape:intercept": 0}), fit.lack_of_fit(rng=0), fit.bad_cell_test()]
    for result in (fit.assess(mission=0.1, side="two-sided"), fit.mean(), scenario, *tests):
        check_result(result)


@pytest.mark.parametrize("stress", [None, {"x": "linear"}, {"lot": "category"}])
def test_single_devices_are_summarised_and_drawn(stress):
    rng = np.random.default_rng(0)
    data = {"x": rng.random(80), "lot": rng.choice(["a", "b"], 80), "time": rng.lognormal(size=80)}
    data["failed"] = rng.lognormal(-data["x"]) < data["time"]
    fit = fit_published(data, observed="one-shot", stress=stress)
    assert "most surprising of 80 cells" in str(fit)
    assert all(panel.has_data() for panel in fit.assess(method="wald").plot().axes)
