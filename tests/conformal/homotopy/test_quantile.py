import numpy as np
import pytest
from sklearn.linear_model import QuantileRegressor

from surestat import NoEstimateError, SurestatWarning
from surestat.conformal import ConformalQuantile
from surestat.conformal._homotopy.engine import tableau
from surestat.conformal._homotopy.huber.solver import HuberFit
from surestat.conformal._homotopy.quantile import pivots, simplex, solver
from tests.conformal.homotopy import oracles
from tests.conformal.homotopy.cases import CASES, TIED, linear, make

UNIFORMS = (np.arange(40) + 0.5) / 40
FORMS = {"published": {"alpha": 0}, "smoothed": {"alpha": 1.0, "smoothing": 0.5}}
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
pytestmark = pytest.mark.filterwarnings("ignore:Some bounds are infinite")


@pytest.fixture
def even_uniforms(monkeypatch):
    monkeypatch.setattr(solver, "row_uniforms", lambda X, seed: UNIFORMS[:: 40 // len(X)])


@pytest.mark.parametrize("q", [0.1, 0.5, 0.9])
def test_the_unpenalised_fit_is_scikit_learns(q):
    X, y, _ = linear(201, 8, 0)
    ours = ConformalQuantile(0, quantile=q).fit(X + 3, y)
    theirs = QuantileRegressor(quantile=q, alpha=0).fit(X + 3, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    assert ours.intercept_ == pytest.approx(theirs.intercept_)


@each_form
@pytest.mark.parametrize("case", ["plain", "heavy tails", "integer y", "duplicate columns"])
def test_the_dual_of_a_refit_crosses_its_random_number_at_each_bound(even_uniforms, form, case):
    X, y = make(case, 81)
    ends = ConformalQuantile(**form).fit(X[:-1], y[:-1]).predict_interval(X[[-1] * 4], 0.7)

    def dual(candidate, q):
        joined = np.append(y[:-1], candidate)
        if not form["alpha"]:
            return oracles.pinball_dual(X, joined, q)[-1]
        return (oracles.clipped((q - 1) / 2, q / 2, 1.0)(X, joined)[-1] * 2).clip(q - 1, q)

    for uniform, bounds in zip(UNIFORMS[::10], ends, strict=True):
        for q, bound in zip([0.15, 0.85], bounds, strict=True):
            assert dual(bound - 1e-4, q) < q - 1 + uniform < dual(bound + 1e-4, q)


@each_form
@pytest.mark.parametrize("case", CASES)
def test_holding_out_each_row_covers_the_level_on_average(even_uniforms, form, case):
    X, y = make(case, 16)
    model, covered = ConformalQuantile(side="upper", **form), []
    for i in range(len(y)):
        model.fit(np.delete(X, i, axis=0), np.delete(y, i))
        covered.append(y[i] <= model.predict_interval(X[[i] * 40], 0.8)[:, 1])
    # Forty evenly spaced numbers give each row's chance to within 1/80.
    assert np.mean(covered) >= 0.8 - 1 / 80
    assert np.mean(covered) <= 0.8 + 1 / 80 or (case in TIED and not form["alpha"])


@each_form
def test_two_sides_are_two_one_sided_bounds(form):
    X, y, new = linear(150, 3, 10)
    both, upper, lower = (
        ConformalQuantile(side=side, random_state=0, **form).fit(X, y).predict_interval(new, level)
        for side, level in [("two-sided", 0.8), ("upper", 0.9), ("lower", 0.9)]
    )
    np.testing.assert_allclose(both, np.column_stack([lower[:, 0], upper[:, 1]]))
    assert np.all(upper[:, 0] == -np.inf)
    assert np.all(lower[:, 1] == np.inf)


def test_crossed_bounds_are_an_empty_set():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 2, size=(500, 1))
    model = ConformalQuantile(0, random_state=0).fit(x, (x[:, 0] - 1) * rng.normal(size=500))
    assert np.isnan(model.predict_interval([[0.0]])).all()
    assert model.predict_set([[0.0]])[0].shape == (0, 2)


def test_a_rows_random_number_depends_on_the_row_and_the_seed_alone():
    X, y, new = linear(100, 3, 6)
    model = ConformalQuantile(1.0, smoothing=1.0, random_state=0).fit(X, y)
    together = model.predict_interval(new)
    np.testing.assert_allclose(np.vstack([model.predict_interval([x]) for x in new]), together)
    assert np.all(model.set_params(random_state=1).fit(X, y).predict_interval(new) != together)


def test_the_published_form_can_be_infinite_where_the_default_is_not():
    X, y, new = linear(100, 50, 20)
    with pytest.warns(SurestatWarning, match="infinite"):
        assert np.isinf(ConformalQuantile(0, random_state=0).fit(X, y).predict_interval(new)).any()
    assert np.isfinite(ConformalQuantile(random_state=0).fit(X, y).predict_interval(new)).all()


@each_form
def test_screening_changes_nothing(monkeypatch, form):
    X, y, new = linear(3000, 5, 30)
    new[:3] *= 20
    model = ConformalQuantile(random_state=0, **form)
    screened = model.fit(X, y).predict_interval(new)
    monkeypatch.setattr(tableau, "_FEW_COORDINATES", np.inf)
    monkeypatch.setattr(simplex, "_FEWEST_ROWS", 10**6)
    np.testing.assert_allclose(model.fit(X, y).predict_interval(new), screened)


def test_past_the_step_limit_newtons_method_finds_the_same_bound(monkeypatch):
    X, y, new = linear(100, 20, 5)
    model = ConformalQuantile(1.0, smoothing=0.5, random_state=0).fit(X, y)
    followed = model.predict_interval(new)
    monkeypatch.setattr(HuberFit, "capacity", lambda *_: 1)
    np.testing.assert_allclose(model.predict_interval(new), followed)


def test_the_simplex_methods_step_limit_raises(monkeypatch):
    X, y, _ = linear(100, 10, 0)
    slide = pivots.slide
    monkeypatch.setattr(pivots, "slide", lambda *arguments: slide(*arguments[:-1], 2))
    with pytest.raises(NoEstimateError, match="pivots"):
        ConformalQuantile(0).fit(X, y)


@pytest.mark.parametrize("side", ["two-sided", "upper"])
def test_pvalues_agree_with_the_sets(side):
    X, y, _ = linear(400, 2, 0)
    model = ConformalQuantile(side=side, random_state=0).fit(X[:200], y[:200])
    X, y = X[200:], y[200:]
    # Values just beyond an end are the first to fall into a crossing set of another level.
    low, high = model.predict_interval(X, 0.9).T
    near = np.where(np.isfinite(high), high, low) + np.resize([-1e-4, 1e-4], len(y))
    assert np.all((model.predict_pvalue(X, near) > 1 - 0.9) == ((low <= near) & (near <= high)))
    pvalues = model.predict_pvalue(X, y)
    for level in (0.5, 0.8, 0.9, 0.95):
        low, high = model.predict_interval(X, level).T
        assert np.all((pvalues > 1 - level) == ((low <= y) & (y <= high)))
