import json
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from surestat import NoEstimateError
from surestat.lifetest._input.reading import read_cells
from surestat.lifetest._input.roles import Roles
from surestat.lifetest._likelihood.families import FAMILIES
from surestat.lifetest._likelihood.linalg import solve
from surestat.lifetest._model.model import Model
from surestat.lifetest._optimize.newton import minimise
from surestat.lifetest._optimize.search import estimate
from tests.lifetest.cases import (
    DISTRIBUTIONS,
    IGNITERS,
    LINEAR,
    RECIPROCAL,
    ROOM,
    UNEQUAL,
    Oracle,
    derivative,
    fit_published,
    grid,
    values,
)
from tests.support import data_file

STRESSES = {"electro_explosive": RECIPROCAL, "mice_lung_tumour": {"germ_free": "linear"}}


@pytest.mark.parametrize("family", DISTRIBUTIONS)
@pytest.mark.parametrize("name", [*STRESSES, "turbine_wheels", "rocket_motors", "hepatitis_a"])
def test_maximum_likelihood_equals_survreg(name, family):
    reference = json.loads(data_file("lifetest/reference.json").read_text())["fits"][name][family]
    data = pd.read_csv(data_file(f"lifetest/{name}.csv"))
    fit = fit_published(data, stress=STRESSES.get(name), family=family, gamma=0)
    survreg = reference["survreg"]
    assert_allclose(values(fit.params), [*survreg["a"], survreg["b0"]], rtol=1e-6)
    assert_allclose(fit.loglik, survreg["loglik"], rtol=1e-9)
    assert_allclose(values(fit.stderr), reference["statsmodels_glm"]["se_expected"], rtol=1e-6)
    for gamma, robust in reference.get("prototype_dpd_not_independent", {}).items():
        assert_allclose(fit.refit(gamma=float(gamma)).divergence, robust["L"], rtol=1e-9)


@pytest.mark.parametrize(
    ("gamma", "params", "means"),
    [
        (0, (-11.064479, 4422.3467, 6.680556, -1959.9220), (81.7721, 33.6511, 17.4268)),
        (0.1, (-11.067724, 4422.5069, 6.310539, -1841.2093), (77.9724, 33.3852, 17.5172)),
        (0.3, (-11.062869, 4419.4112, 5.563535, -1601.2170), (71.1719, 32.8285, 17.7088)),
        (0.5, (-11.045211, 4412.4989, 4.819813, -1361.8878), (65.4088, 32.2571, 17.9101)),
        (1, (-10.976663, 4388.5600, 3.191559, -836.8180), (55.5620, 30.9919, 18.3784)),
    ],
)
def test_varying_shape_on_raw_reciprocal_kelvin(gamma, params, means):
    fit = fit_published(IGNITERS, stress=RECIPROCAL, shape="varying", gamma=gamma)
    assert list(fit.params) == [
        "scale:intercept",
        "scale:kelvin",
        "shape:intercept",
        "shape:kelvin",
    ]
    assert np.all(np.abs(values(fit.params) - params) < [6e-7, 6e-5, 6e-7, 6e-5])
    fitted = [fit.mean({"kelvin": k}, method="wald").value for k in (308, 318, 328)]
    assert_allclose(fitted, means, atol=6e-5, rtol=0)


@pytest.mark.parametrize("family", DISTRIBUTIONS)
@pytest.mark.parametrize("shape", ["constant", "varying"])
@pytest.mark.parametrize("gamma", [0, 0.4, 1])
def test_unequal_cells_equal_the_oracle(family, shape, gamma):
    fit = fit_published(UNEQUAL, stress=LINEAR, family=family, shape=shape, gamma=gamma)
    oracle = Oracle(UNEQUAL, family, gamma)
    theta = oracle.minimum([1, -1, 0, 0][: len(fit.params)])
    assert_allclose(values(fit.params), theta, atol=1e-6)
    assert_allclose(fit.covariance, oracle.covariance(theta), rtol=1e-4, atol=1e-8)


@pytest.mark.parametrize("family", FAMILIES.values())
@pytest.mark.parametrize("gamma", [0, 0.5])
def test_derivatives_equal_differences(family, gamma):
    model = Model(read_cells(UNEQUAL, Roles(), LINEAR), "weibull", "varying")
    model.family = family
    objective, theta = model.likelihood(gamma), np.array([0.1, 0.8, 1.5, 0.3])
    _, gradient, hessian = objective.derivatives(theta[:, None])
    for order, exact in enumerate([gradient, hessian]):
        numeric = derivative(lambda at, i=order: objective.derivatives(at[:, None])[i], theta)
        assert_allclose(exact, numeric, rtol=1e-6, atol=1e-7)


def test_several_stresses_and_a_category_equal_a_glm():
    rng = np.random.default_rng(0)
    rows = 110_000  # Enough for blocks, and for a start from a sample.
    data = {
        "celsius": rng.uniform(40, 120, rows),
        "volts": rng.choice([3.0, 5.0, 9.0], rows),
        "lot": rng.choice(["a", "b", "c"], rows),
        "time": rng.lognormal(3, 1, rows),
    }
    x = np.column_stack(
        [
            np.ones(rows),
            11604.518 / (data["celsius"] + 273.15),
            np.log(data["volts"]),
            data["lot"] == "b",
            data["lot"] == "c",
            np.log(data["time"]),
        ]
    )
    data["failed"] = rng.logistic(size=rows) < x @ [8, -0.5, 1, 0.3, -0.2, 2]
    glm = sm.GLM(data["failed"].astype(float), x, sm.families.Binomial()).fit()
    laws = {"celsius": "arrhenius-C", "volts": "power", "lot": "category"}
    fit, threaded = (
        fit_published(data, observed="one-shot", stress=laws, gamma=0, workers=w) for w in (1, 2)
    )
    assert list(fit.params)[3:5] == ["scale:lot=b", "scale:lot=c"]
    assert_allclose(
        values(fit.params),
        [*(-glm.params[:-1] / glm.params[-1]), np.log(glm.params[-1])],
        rtol=1e-7,
    )
    assert threaded.params == fit.params


@pytest.mark.parametrize(("family", "shape"), [("exponential", "constant"), ("weibull", 2.5)])
def test_a_fixed_shape_needs_only_one_time(family, shape):
    data = {"time": [50], "tested": [40], "failed": [10]}
    beta = 1 if shape == "constant" else shape
    fit = fit_published(data, family=family, shape=shape)
    assert fit.params == pytest.approx(
        {"scale:intercept": np.log(50 / (-np.log(0.75)) ** (1 / beta))}
    )
    # With one cell, inverting the Rao test gives Wilson's interval.
    bound = fit.reliability(50, side="two-sided")
    assert_allclose(
        (bound.low, bound.high), sm.stats.proportion_confint(30, 40, method="wilson"), rtol=1e-6
    )


def test_times_that_span_many_decades():
    time = np.geomspace(1e-6, 1e9, 46)
    tested = np.full(46, 10**9)
    failed = np.rint(tested * -np.expm1(-((time / 3e4) ** 4)))
    for gamma in (0, 0.3):
        fit = fit_published(
            {"time": time, "tested": tested, "failed": failed}, family="weibull", gamma=gamma
        )
        assert_allclose(np.exp(values(fit.params)), [3e4, 4], rtol=1e-6)


def test_the_fit_is_continuous_at_gamma_zero():
    zero, tiny = (fit_published(UNEQUAL, stress=LINEAR, gamma=gamma) for gamma in (0, 1e-10))
    assert_allclose(values(tiny.params), values(zero.params), rtol=1e-8)


@given(
    unit=st.floats(1e-9, 1e9),
    order=st.permutations(range(18)),
    law=st.sampled_from(["arrhenius-C", "arrhenius-F", "reciprocal"]),
    family=st.sampled_from(list(FAMILIES)),
)
def test_units_order_and_splitting_change_nothing(unit, order, law, family):
    convert = {"arrhenius-C": lambda k: k - 273.15, "arrhenius-F": lambda k: 1.8 * k - 459.67}.get(
        law, lambda k: k
    )
    half = IGNITERS["failed"] // 2
    data = {
        "heat": np.tile(convert(IGNITERS["kelvin"]), 2),
        "time": np.tile(IGNITERS["time"] * unit, 2),
        "tested": np.full(18, 5),
        "failed": np.concatenate([half, IGNITERS["failed"] - half]),
    }
    other = fit_published(
        {k: v[order] for k, v in data.items()}, stress={"heat": law}, family=family
    )
    first = fit_published(IGNITERS, stress={"kelvin": "arrhenius-K"}, family=family)
    expected, life = first.quantile(0.1, ROOM), other.quantile(0.1, {"heat": convert(298.15)})
    assert_allclose([life.value / unit, life.low / unit], [expected.value, expected.low], rtol=1e-6)
    if law != "reciprocal":
        assert other.params["scale:heat"] == pytest.approx(first.params["scale:kelvin"])


def test_the_default_keeps_rare_failures():
    rockets = pd.read_csv(data_file("lifetest/rocket_motors.csv"))
    fit = fit_published(rockets, family="weibull")
    assert fit.gamma == 0
    assert "weight" in fit.gamma_reason
    assert 1 - fit.reliability(10).value == pytest.approx(2.2e-3, rel=0.01)
    assert 1 - fit.refit(gamma=0.2).reliability(10).value == pytest.approx(3.6e-4, rel=0.02)
    assert fit.refit(gamma=0.27).gamma == 0.27
    for family in DISTRIBUTIONS:
        for gamma in (0.3, 0.5, 1):
            with pytest.raises(NoEstimateError, match="step"):
                fit.refit(family=family, gamma=gamma)


def test_robust_fits_resist_stray_early_failures():
    clean = grid([1, 7, 43, 6, 38, 86, 34, 83, 98], 100)
    stray = clean | {"failed": clean["failed"] + 30 * (np.arange(9) == 0)}

    def log_life(data, gamma):
        return np.log(
            fit_published(data, stress=LINEAR, gamma=gamma).quantile(0.1, {"x": -0.5}).value
        )

    errors = {g: abs(log_life(stray, g) - log_life(clean, 0)) for g in (0, "auto", "tuned")}
    assert errors["tuned"] < 0.5 * errors["auto"] < 0.4 * errors[0]
    assert fit_published(clean, stress=LINEAR).gamma == 0.3
    tuned = fit_published(clean, stress=LINEAR, gamma="tuned")
    assert tuned.gamma <= 0.2
    assert tuned.guarantee.kind == tuned.mean({"x": 0}).guarantee.kind == "none"


@pytest.mark.parametrize("gamma", [0.3, 1])
def test_no_random_start_beats_the_search_and_batches_equal_single_fits(gamma):
    rng = np.random.default_rng(1)
    probability = np.tile([0.01, 0.07, 0.43, 0.06, 0.38, 0.86, 0.34, 0.83, 0.98], (30, 1))
    probability[np.arange(30), rng.integers(9, size=30)] = rng.random(30)
    failed = rng.binomial(10, probability).T
    counts = np.array([failed, 10 - failed], dtype=float)
    model = Model(read_cells(grid(failed[:, 0]), Roles(), LINEAR), "weibull", "constant")
    counts = counts[:, np.arange(9).reshape(3, 3).T.ravel()]  # Cells are sorted by stress.
    batch = estimate(model, gamma, counts)
    assert batch.found.sum() > 15
    for member in range(30):
        own = counts[:, :, [member]]
        single = estimate(model, gamma, own)
        assert single.found[0] == batch.found[member]
        if single.found[0]:
            assert_allclose(single.theta[:, 0], batch.theta[:, member], atol=1e-6)
            others = minimise(model.likelihood(gamma, own), rng.normal(0, 5, (3, 30)))
            assert single.value[0] <= others.value[model.rises(others.theta)].min() + 1e-6


@pytest.mark.parametrize(("size", "batch"), [(3, 1), (3, 5), (30, 5)])
def test_each_way_to_solve_equals_numpy(size, batch):
    rng = np.random.default_rng(0)
    roots, vectors = rng.normal(size=(batch, size, 2 * size)), rng.normal(size=(batch, size, 1))
    matrices = roots @ roots.mT
    matrices[1:2, -1, -1] = -1
    solutions, definite = solve(matrices.T, vectors[..., 0].T, 1e-10)
    assert definite.tolist() == [member != 1 for member in range(batch)]
    assert_allclose(solutions.T[definite], np.linalg.solve(matrices, vectors)[definite, :, 0])


def test_inputs_stay_as_they_were_and_fits_pickle():
    data = {name: column.astype(float) for name, column in IGNITERS.items()}
    for column in data.values():
        column.flags.writeable = False
    for law in ("arrhenius-K", "linear"):
        fit = fit_published(data, stress={"kelvin": law}, use=ROOM)
        assert pickle.loads(pickle.dumps(fit)).quantile(0.1).low == fit.quantile(0.1, ROOM).low
