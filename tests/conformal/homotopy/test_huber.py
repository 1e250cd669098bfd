import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surestat import NoEstimateError, SurestatWarning
from surestat.conformal import ConformalHuber, ConformalRidge
from surestat.conformal._homotopy.engine import tableau
from surestat.conformal._homotopy.huber import smooth
from surestat.conformal._homotopy.huber.solver import HuberFit
from tests.conformal.homotopy import oracles
from tests.conformal.homotopy.cases import CASES, TIED, linear, make

LOG_COSH = np.tanh, lambda r: 1 - np.tanh(r) ** 2


@pytest.mark.parametrize("case", [case for case in CASES if case != "constant y"])
@pytest.mark.parametrize(("alpha", "delta", "intercept"), [(1.0, 0.8, True), (3.0, 3.0, False)])
def test_sets_agree_with_refits(case, alpha, delta, intercept):
    X, y = make(case, 20)
    model = ConformalHuber(alpha, delta, fit_intercept=intercept)
    refit = oracles.clipped(-delta, delta, alpha, intercept)
    oracles.check_against_refits(model, refit, X[:-1], y[:-1], X[-1:], nudge=1e-4)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("smooth", [False, True])
def test_holding_out_each_row_covers_k(case, smooth):
    oracles.check_held_out(ConformalHuber(1.0, 0.5, smooth), *make(case, 15), tied=case in TIED)


@pytest.mark.parametrize("n", [15, 20])
@pytest.mark.parametrize("seed", range(3))
def test_without_an_inlier_the_middle_intercept_keeps_the_rows_symmetric(n, seed):
    X, y = make("plain", n, seed)
    model = ConformalHuber(10.0, 1e-3)
    assert np.count_nonzero(np.abs(y - model.fit(X, y).predict(X)) < 0.999e-3) == n % 2
    # With the middle intercept the two central rows tie, but they have the smallest scores.
    oracles.check_held_out(model, X, y, tied=False)


@given(st.integers(0, 10**6), st.integers(1, 15), st.sampled_from([0.01, 0.5, 1.0]))
@settings(max_examples=15, deadline=None, derandomize=True)
def test_small_integers_are_covered(seed, d, delta):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(-1, 2, size=(10, d)), rng.integers(4, size=10)
    oracles.check_held_out(ConformalHuber(1.0, delta), X, y, tied=True)


@pytest.mark.parametrize("d", [5, 60])
def test_a_huge_delta_is_ridge(d):
    X, y, new = linear(30, d, 20)
    ridge = ConformalRidge(2.0, conformity_score="absolute").fit(X, y)
    ours = ConformalHuber(2.0, 1e6).fit(X, y)
    np.testing.assert_allclose(ours.coef_, ridge.coef_, atol=1e-9)
    oracles.assert_same_sets(ours.predict_set(new), ridge.predict_set(new))


@pytest.mark.parametrize("delta", [0.01, 1.0, 2.5])
def test_screening_changes_nothing(monkeypatch, delta):
    X, y, new = linear(3000, 8, 40)
    X[0] *= 20
    new[:3] *= 10
    model = ConformalHuber(1.0, delta).fit(X, y)
    screened = model.predict_set(new)
    monkeypatch.setattr(tableau, "_FEW_COORDINATES", np.inf)
    oracles.assert_same_sets(screened, model.predict_set(new))


def test_a_step_limit_widens_to_the_end_of_the_path(monkeypatch):
    X, y, new = linear(99, 20, 5)
    model = ConformalHuber(1.0, 0.5).fit(X, y)
    whole, pvalues = model.predict_interval(5 * new), model.predict_pvalue(5 * new, y[:5])
    monkeypatch.setattr(HuberFit, "capacity", lambda *_: 2)
    with pytest.warns(SurestatWarning, match="widened"):
        np.testing.assert_allclose(model.predict_interval(5 * new), whole)
    np.testing.assert_array_equal(model.predict_pvalue(5 * new, y[:5]), pvalues)


def test_a_penalty_lost_in_rounding_is_refused():
    X, y, _ = linear(20, 2, 0)
    with pytest.raises(NoEstimateError, match="too small"):
        ConformalHuber(1e-20, 1.0).fit(X[:, [0, 0, 1]], y)


@pytest.mark.parametrize("case", ["plain", "wide", "heavy tails", "categories", "far row"])
@pytest.mark.parametrize(
    ("option", "loss", "slope"),
    [
        (True, lambda r: np.hypot(1, r), lambda r: r / np.hypot(1, r)),
        (LOG_COSH, lambda r: np.logaddexp(r, -r), np.tanh),
    ],
    ids=["pseudo-Huber", "log cosh"],
)
def test_smooth_ends_agree_with_refits(case, option, loss, slope):
    X, y = make(case, 20)
    refit = oracles.convex(lambda r: 0.64 * loss(r / 0.8), lambda r: 0.8 * slope(r / 0.8), 1.0)
    model = ConformalHuber(1.0, 0.8, option)
    oracles.check_against_refits(model, refit, X[:-1], y[:-1], X[-1:], nudge=1e-4)
    assert "one boundary" in model.guarantee_.statement


def test_the_safe_search_finds_the_same_ends(monkeypatch):
    X, y, new = linear(50, 5, 3)
    model = ConformalHuber(1.0, 1.0, smooth=True).fit(X, y)
    ends, pvalues = model.predict_interval(new), model.predict_pvalue(new, y[:3])
    monkeypatch.setattr(smooth, "_MOST_ROUNDS", 1)
    np.testing.assert_allclose(model.predict_interval(new), ends, atol=1e-8)
    np.testing.assert_array_equal(model.predict_pvalue(new, y[:3]), pvalues)


def test_large_smooth_fits_are_close_and_err_outward(monkeypatch):
    X, y, new = linear(600, 100, 30)
    model = ConformalHuber(5.0, 1.0, smooth=True)
    exact = model.fit(X, y).predict_interval(new)
    monkeypatch.setattr(smooth, "_LARGE", 1)
    outward = (model.fit(X, y).predict_interval(new) - exact) * [-1, 1]
    assert 0 <= outward.min() < outward.max() < 1e-5
