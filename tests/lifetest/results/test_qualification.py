from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from surestat import InputError, NoEstimateError, lifetest
from tests.lifetest.cases import DISTRIBUTIONS, IGNITERS, ROOM
from tests.support import check_result

KELVIN = {"stress": {"kelvin": "arrhenius-K"}, "use": ROOM}
SURVIVORS = {"time": np.array([500, 800, 1000]), "failed": [0, 0, 0], "count": np.array([5, 5, 10])}


@pytest.mark.parametrize(
    ("law", "value", "factor"),
    [
        ("arrhenius-K", 0.7, np.exp(0.7 * 11604.518 * (1 / 298.15 - 1 / 308))),
        ("power", 3, (308 / 298.15) ** 3),
    ],
)
def test_a_known_effect_makes_one_level_enough(law, value, factor):
    oven = {name: column[:3] for name, column in IGNITERS.items()}
    fit = lifetest.fit(oven, stress={"kelvin": law}, fixed={"kelvin": value}, use=ROOM)
    life, there = fit.quantile(0.5), lifetest.fit(oven).quantile(0.5)
    assert_allclose([life.value, life.low], [factor * there.value, factor * there.low], rtol=1e-6)
    ratio = fit.acceleration_factor({"kelvin": 308})
    assert_allclose([ratio.value, ratio.low], factor)
    assert "mildest stress tested (kelvin = 308)" in life.extrapolation


def test_a_known_effect_is_the_restricted_estimate():
    free = lifetest.fit(IGNITERS, family="weibull", gamma=0, **KELVIN)
    known = lifetest.fit(IGNITERS, family="weibull", gamma=0, fixed={"kelvin": 0.7}, **KELVIN)
    restricted = free.rao_test({"scale:kelvin": 0.7}).params
    assert known.params == pytest.approx({name: restricted[name] for name in known.params})


@pytest.mark.parametrize("observed", ["exact", "one-shot"])
def test_weibayes(observed):
    fit = lifetest.fit(SURVIVORS, observed=observed, shape=2)
    eta = np.sqrt(SURVIVORS["count"] @ SURVIVORS["time"] ** 2 / -np.log(0.05))
    life = fit.quantile(0.1)
    assert (life.low, life.value) == (pytest.approx(eta * np.sqrt(-np.log(0.9))), np.inf)
    assert fit.reliability(300).low == pytest.approx(np.exp(-((300 / eta) ** 2)))
    assert life.guarantee.kind == "finite-sample"
    with pytest.raises(NoEstimateError, match="no tests"):
        fit.wald_test({"scale:intercept": 7})
    if observed == "exact":
        check_result(fit)


@pytest.mark.parametrize("family", DISTRIBUTIONS)
def test_survivors_alone_show_what_a_demonstration_does(family):
    fit = lifetest.fit({"time": [3], "failed": [0], "tested": [20]}, family=family, shape=1.5)
    shown = lifetest.demonstrate(devices=20, missions=3, shape=1.5, family=family)
    assert fit.reliability(1).low == pytest.approx(shown.reliability)


def test_lists_give_a_table():
    fit = lifetest.fit(IGNITERS, **KELVIN)
    table = fit.quantile(np.array([0.1, 0.5]), {"kelvin": [298, 308]})
    assert table.low.tolist() == [
        fit.quantile(p, {"kelvin": k}).low for k in (298, 308) for p in (0.1, 0.5)
    ]
    assert table.to_frame()["kelvin"].to_list() == [298, 298, 308, 308]
    assert fit.reliability([5], [ROOM, ROOM])[1].low == fit.reliability(5).low
    check_result(table)
    with pytest.raises(InputError, match="is empty"):
        fit.quantile([])


@pytest.mark.parametrize("gamma", [0, 0.3])
def test_the_tests_reject_just_at_the_bounds_of_the_physical_parameters(gamma):
    fit = lifetest.fit(IGNITERS, family="weibull", gamma=gamma, **KELVIN)
    energy, beta, eta = fit.physical_parameters()
    assert energy.value == pytest.approx(fit.params["scale:kelvin"])
    assert eta.low == pytest.approx(fit.quantile(stats.expon.cdf(1), side="two-sided").low)
    for name, bounds in {
        "scale:kelvin": [energy.low, energy.high],
        "shape:intercept": np.log([beta.low, beta.high]),
    }.items():
        assert_allclose([fit.rao_test({name: bound}).pvalue for bound in bounds], 0.05, rtol=1e-4)
    power = lifetest.fit(IGNITERS, stress={"kelvin": "power"})
    assert power.physical_parameters()[0].value == pytest.approx(-power.params["scale:kelvin"])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, lambda cells: cells.to_frame()])
def test_cells_convert_to_a_frame(frame):
    table = frame(lifetest.fit(IGNITERS, **KELVIN).cells)
    assert {name: list(table[name]) for name in IGNITERS} == {
        k: list(v) for k, v in IGNITERS.items()
    }


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_durations_keep_their_unit(frame):
    hours = frame(IGNITERS | {"time": [timedelta(hours=int(t)) for t in IGNITERS["time"]]})
    fit, plain = lifetest.fit(hours, **KELVIN), lifetest.fit(IGNITERS, **KELVIN)
    assert fit.quantile(0.1).low == timedelta(hours=plain.quantile(0.1).low)
    for five_hours in (timedelta(minutes=300), pd.Timedelta("5h"), np.timedelta64(5, "h")):
        assert fit.reliability(five_hours).low == plain.reliability(5).low
    assert "at least 1.79 hours" in fit.summary().answer
    with pytest.raises(InputError, match="give its unit"):
        fit.reliability(5)


def test_a_negative_activation_energy_is_in_the_first_sentence():
    for multiple, kind in ((1, "asymptotic"), (10, "none")):
        data = {name: multiple * IGNITERS[name] for name in ("tested", "failed")}
        fit = lifetest.fit(IGNITERS | data | {"kelvin": IGNITERS["kelvin"][::-1]}, **KELVIN)
        for result in (fit, fit.quantile(0.1)):
            assert "activation energy is negative" in result.summary().answer.split(". ")[0]
            assert result.guarantee.kind == kind


def test_many_cells_get_a_colour_for_each_condition_a_panel_for_each_stress_and_a_full_report():
    axes = np.meshgrid([85, 105, 125, 150], [3.3, 4, 5], np.geomspace(100, 3000, 8))
    data = dict(zip(("celsius", "volts", "time"), map(np.ravel, axes), strict=True))
    scale = np.exp(-6 + 5800 / (data["celsius"] + 273.15)) / data["volts"]
    failed = np.random.default_rng(0).binomial(20, stats.weibull_min.cdf(data["time"] / scale, 2))
    laws, use = {"celsius": "arrhenius-C", "volts": "power"}, {"celsius": 55, "volts": 3}
    fit = lifetest.fit(data | {"tested": [20] * 96, "failed": failed}, stress=laws, use=use)
    assessment = fit.assess(mission=10, method="wald")
    probability, *stresses, reliability = assessment.plot().axes
    assert [panel.get_xlabel() for panel in stresses] == list(laws)
    assert len({str(line.get_color()) for line in probability.lines}) == 13
    assert reliability.get_xlim()[0] < 10 < assessment.life.value < reliability.get_xlim()[1]
    assert len(assessment.summary().tables[-1].rows) == 96
