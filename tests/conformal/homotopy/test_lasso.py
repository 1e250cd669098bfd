import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import ElasticNet

from surestat import SurestatWarning
from surestat.conformal import ConformalLasso
from surestat.conformal._homotopy.engine import tableau
from surestat.conformal._homotopy.lasso import tableau as lasso_tableau
from surestat.conformal._homotopy.lasso.certificates import Certificates
from tests.conformal.homotopy import oracles
from tests.conformal.homotopy.cases import CASES, TIED, linear, make


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
@pytest.mark.parametrize("d", [8, 80])
def test_the_fit_is_scikit_learns(d, l1_ratio):
    X, y, new = linear(40, d, 5)
    ours = ConformalLasso(0.1, l1_ratio).fit(X + 3, y)
    theirs = ElasticNet(0.1, l1_ratio=l1_ratio, tol=1e-13, max_iter=10**5).fit(X + 3, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)
    np.testing.assert_allclose(ours.predict(new), theirs.predict(new), atol=1e-8)


@pytest.mark.parametrize("case", [case for case in CASES if case != "constant y"])
@pytest.mark.parametrize(("alpha", "l1_ratio", "intercept"), [(0.03, 1, True), (0.1, 0.5, False)])
def test_sets_agree_with_refits(case, alpha, l1_ratio, intercept):
    X, y = make(case, 21)
    X[-1] /= 50 if case == "far row" else 1  # or coordinate descent cannot serve as the oracle
    model = ConformalLasso(alpha, l1_ratio, fit_intercept=intercept)
    refit = oracles.elastic_net(alpha, l1_ratio, intercept)
    oracles.check_against_refits(model, refit, X[:-2], y[:-2], X[-2:])


@pytest.mark.parametrize("case", ["wide", "heavy tails"])
def test_sets_with_delta_agree_with_refits(case):
    X, y = make(case, 22)
    model, refit = ConformalLasso(0.1, delta=0.7), oracles.huber_lasso(0.1, 0.7)
    oracles.check_against_refits(model, refit, X[:-3], y[:-3], X[-3:])


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    "model",
    [ConformalLasso(1e-4), ConformalLasso(0.1, 0.5), ConformalLasso(0.05, delta=1.0)],
    ids=["saturated", "elastic net", "delta"],
)
def test_holding_out_each_row_covers_k(model, case):
    oracles.check_held_out(model, *make(case, 15), tied=case in TIED)


@given(st.integers(0, 10**6), st.integers(1, 25), st.sampled_from([1e-3, 0.03, 0.3]))
@settings(max_examples=15, deadline=None, derandomize=True)
def test_small_integers_are_covered(seed, d, alpha):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(-1, 2, size=(10, d)), rng.integers(3, size=10)
    oracles.check_held_out(ConformalLasso(alpha), X, y, tied=True)


def test_a_set_that_resumes_is_found_whole():
    X, y, new = linear(19, 30, 60, seed=1)
    new *= 3
    sets = ConformalLasso(0.1).fit(X, y).predict_set(new, 0.8)
    broken = new[[len(pieces) > 1 for pieces in sets]][:3]
    assert len(broken) == 3
    oracles.check_against_refits(ConformalLasso(0.1), oracles.elastic_net(0.1), X, y, broken)


@pytest.mark.parametrize(
    ("n", "d", "l1_ratio", "level"),
    [
        (30, 20, 1, 0.7),
        (60, 200, 1, 0.5),
        (60, 200, 1, 0.7),
        (40, 100, 0.9, 0.5),
        (30, 9, 0.3, 0.8),
    ],
)
def test_certificates_lose_no_member(monkeypatch, n, d, l1_ratio, level):
    X, y, new = linear(n, d, 40)
    new *= np.geomspace(0.3, 10, 40)[:, None]
    model = ConformalLasso(0.3, l1_ratio).fit(X, y)
    certified = model.predict_set(new, level)
    monkeypatch.setattr(
        Certificates, "stops", lambda _, x, *__: (-np.ones(len(x)), np.full((len(x), 2), np.inf))
    )
    oracles.assert_same_sets(certified, model.predict_set(new, level))


@pytest.mark.parametrize(("n", "d", "alpha"), [(3000, 12, 0.02), (150, 700, 0.35)])
def test_screening_changes_nothing(monkeypatch, n, d, alpha):
    X, y, new = linear(n, d, 30)
    X[0] *= 20 if n > d else 1
    new[:3] *= 4
    model = ConformalLasso(alpha).fit(X, y)
    screened = model.predict_set(new, 0.7), model.predict_pvalue(new, y[:30])
    monkeypatch.setattr(tableau, "_FEW_COORDINATES", np.inf)
    oracles.assert_same_sets(screened[0], model.predict_set(new, 0.7))
    np.testing.assert_array_equal(screened[1], model.predict_pvalue(new, y[:30]))


def test_a_full_store_of_columns_changes_nothing(monkeypatch):
    X, y, new = linear(19, 300, 20)
    model = ConformalLasso(0.2).fit(X, y)
    roomy = model.predict_set(new)
    monkeypatch.setattr(tableau, "_STORE_CELLS", 1)
    oracles.assert_same_sets(roomy, model.predict_set(new))


def test_a_step_limit_widens(monkeypatch):
    X, y, new = linear(19, 60, 10)
    model = ConformalLasso(0.05).fit(X, y)
    whole, pvalues = model.predict_interval(new), model.predict_pvalue(new, y[:10])
    monkeypatch.setattr(lasso_tableau, "_MOST_FLIPS", 2)
    with pytest.warns(SurestatWarning, match="widened"):
        widened, raised = model.predict_interval(new), model.predict_pvalue(new, y[:10])
    assert np.all((widened[:, 0] <= whole[:, 0] + 1e-9) & (whole[:, 1] <= widened[:, 1] + 1e-9))
    assert np.all(raised >= pvalues)


def test_only_the_default_on_wide_rows_gets_a_delta():
    X, y, _ = linear(60, 100, 0)
    assert ConformalLasso().fit(X, y).delta_ < np.inf
    for model in (ConformalLasso(0.1), ConformalLasso("cv"), ConformalLasso(delta=None)):
        assert model.fit(X, y).delta_ == np.inf
    assert ConformalLasso().fit(X[:, :20], y).delta_ == np.inf


@pytest.mark.parametrize("seed", range(4))
def test_delta_without_an_inlier_stays_exact(seed):
    oracles.check_held_out(ConformalLasso(1.0, delta=0.003), *make("plain", 20, seed), tied=False)


@pytest.mark.parametrize("seed", range(6))
def test_the_default_on_wide_rows_has_short_paths(monkeypatch, seed):
    # On a flat cross-validation curve, a fit that interpolates would take thousands of steps a row.
    X, y, new = linear(100, 1000, 5, seed, active=10)
    monkeypatch.setattr("surestat.conformal._homotopy.lasso.solver._STEPS_PER_COLUMN", 0.2)
    assert np.isfinite(ConformalLasso().fit(X, y).predict_interval(new)).all()
