"""What the three estimators promise with nothing set by hand."""

import numpy as np
import pytest
from sklearn.base import clone

from surestat import InputError, SurestatWarning
from surestat.conformal import ConformalHuber, ConformalLasso, ConformalQuantile
from surestat.conformal._homotopy.tuning import shuffled, tuning_rows
from tests.conformal.homotopy.cases import linear, make
from tests.conformal.homotopy.oracles import holds
from tests.support import rate_bounds

RANKED = [ConformalLasso(), ConformalHuber(), ConformalHuber(smooth=True)]
DEFAULTS = [*RANKED, ConformalQuantile(random_state=0)]
each_default = pytest.mark.parametrize("model", DEFAULTS, ids=repr)


@pytest.mark.parametrize("model", RANKED, ids=repr)
@pytest.mark.parametrize("d", [4, 40])
def test_given_the_tuning_rows_holding_out_each_other_row_covers_k(model, d, monkeypatch):
    monkeypatch.setattr("surestat.conformal._estimators.encoded.salted_seed", lambda *_: 7)
    X, y, _ = linear(21, d, 0)
    order = shuffled(np.arange(20), np.arange(20), 7)[0]
    covered = 0
    for row in [*order[tuning_rows(20, 0.5) :], 20]:
        rows = np.where(np.arange(20) == row, 20, np.arange(20))
        covered += holds(clone(model).fit(X[rows], y[rows]).predict_set(X[[row]], 0.8)[0], y[row])
    assert covered == 8


@each_default
@pytest.mark.parametrize("d", [6, 90])
def test_units_and_origin_do_not_matter(model, d, monkeypatch):
    monkeypatch.setattr(
        "surestat.conformal._homotopy.quantile.solver.row_uniforms", lambda X, _: np.full(5, 0.7)
    )
    X, y, new = linear(60, d, 5)
    plain = clone(model).fit(X, y).predict_interval(new)
    for x_unit, y_unit, shift in [(1e-6, 1e6, 0), (1e6, 1e-6, 0), (1, 1, 1000)]:
        moved = clone(model).fit(X * x_unit, y * y_unit + shift).predict_interval(new * x_unit)
        np.testing.assert_allclose((moved - shift) / y_unit, plain, atol=1e-5)


@each_default
def test_a_set_outside_the_range_of_y_is_not_clipped(model):
    X, y, _ = linear(400, 2, 0)
    low, high = clone(model).fit(X, y).predict_interval([[8.0, 8.0]])[0]
    assert y.max() < low < 16 < high < 30


@each_default
def test_eight_rows_give_the_whole_line(model):
    X, y, new = linear(8, 2, 1)
    with pytest.warns(SurestatWarning, match="at least 9"):
        assert clone(model).fit(X, y).predict_interval(new).tolist() == [[-np.inf, np.inf]]


@each_default
def test_the_fewest_rows_give_finite_sets(model):
    fewest = 19 if isinstance(model, ConformalQuantile) else 9
    for n in (fewest, fewest + 5, 30):
        X, y, new = linear(n, 2, 20)
        assert np.isfinite(clone(model).fit(X, y).predict_interval(new)).all()


@each_default
@pytest.mark.parametrize("case", ["constant y", "wide binary", "duplicate rows", "categories"])
def test_degenerate_rows_are_tuned_on(model, case):
    X, y = make(case, 60)
    ends = clone(model).fit(X, y).predict_interval(X)
    assert np.isfinite(ends).all()
    assert np.mean((ends[:, 0] <= y) & (y <= ends[:, 1])) >= 0.7


@each_default
def test_a_column_of_zeros_changes_nothing(model, monkeypatch):
    monkeypatch.setattr(
        "surestat.conformal._homotopy.quantile.solver.row_uniforms", lambda X, _: np.full(5, 0.7)
    )
    X, y, new = linear(60, 6, 5)
    padded = clone(model).fit(np.pad(X, ((0, 0), (0, 70))), y)
    np.testing.assert_allclose(
        padded.predict_interval(np.pad(new, ((0, 0), (0, 70)))),
        clone(model).fit(X, y).predict_interval(new),
    )


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        *((model, "finite-sample") for model in DEFAULTS),
        (ConformalQuantile(0), "finite-sample"),
        (ConformalHuber("cv", smooth=True), "asymptotic"),
        (ConformalLasso("cv"), "none"),
        (ConformalHuber("cv"), "none"),
        (ConformalQuantile("cv"), "none"),
        (ConformalQuantile(fit_intercept=False), "none"),
    ],
    ids=repr,
)
def test_the_guarantee_describes_the_options(model, kind):
    X, y, new = linear(80, 4, 3)
    model = clone(model).fit(X, y)
    assert model.guarantee_.kind == kind
    assert model.predict_interval(new, 0.5).shape == (3, 2)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ConformalLasso("best"), "alpha is 'best'"),
        (ConformalLasso(-1), "alpha is -1"),
        (ConformalLasso(l1_ratio=2), "l1_ratio is 2"),
        (ConformalHuber(0), "alpha is 0"),
        (ConformalHuber(delta="cv"), "delta is 'cv'"),
        (ConformalHuber(smooth="yes"), "smooth is 'yes'"),
        (ConformalHuber(smooth=(np.sin, np.cos)), "convex"),
        (ConformalHuber(smooth=(np.tanh, np.cosh)), "derivative"),
        (ConformalQuantile(side="left"), "side is 'left'"),
        (ConformalQuantile(0, smoothing=1), "needs an alpha"),
        (ConformalQuantile(quantile=50), "quantile is 50"),
    ],
)
def test_bad_options_are_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*linear(30, 2, 0)[:2])


@pytest.mark.slow
@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
@pytest.mark.parametrize("d", [5, 60])
def test_coverage_on_skewed_rows(model, d):
    rng, covered = np.random.default_rng(d), []
    for seed in range(800):
        X = rng.exponential(size=(41, d))
        y = X[:, 0] + X[:, 1] * rng.standard_t(3, size=41)
        fitted = clone(model).set_params(random_state=seed).fit(X[:40], y[:40])
        covered.append(holds(fitted.predict_set(X[40:])[0], y[40]))
    low, high = rate_bounds(0.9, len(covered))
    assert low <= np.mean(covered) <= high


@pytest.mark.parametrize("model", RANKED, ids=repr)
def test_a_column_in_large_units_does_not_hide_the_others(model):
    X, y, new = linear(300, 6, 20)
    units = np.array([1e5, 1, 1, 1, 1, 1e3])
    even = np.diff(clone(model).fit(X, y).predict_interval(new)).mean()
    assert np.diff(clone(model).fit(X * units, y).predict_interval(new * units)).mean() < 1.1 * even


@pytest.mark.parametrize("n", [30, 40])
def test_few_rows_and_a_strong_signal_give_usable_quantiles(n):
    rng, widths = np.random.default_rng(0), []
    for seed in range(10):
        X = rng.normal(size=(n + 50, 3))
        y = 10 * X[:n].sum(axis=1) + rng.normal(size=n)
        model = ConformalQuantile(random_state=seed).fit(X[:n], y)
        widths.append(np.diff(model.predict_interval(X[n:])))
        assert model.coef_ == pytest.approx([10, 10, 10], abs=3)
    # Knowing the slopes gives 3.3, and ignoring the columns gives 57.
    assert np.nanmean(widths) < 15


@pytest.mark.parametrize("model", DEFAULTS[1:], ids=repr)
def test_a_column_in_two_units_does_not_make_the_fit_singular(model):
    for seed in range(4):
        X, _, _ = linear(400, 2, 0, seed)
        X = np.column_stack([X, (X[:, 0] / 3).astype("float32")])
        y = 1e7 * (3 * X[:, 2] - X[:, 0]) + X[:, 1]  # The rounding even predicts the target.
        assert np.isfinite(clone(model).fit(X, y).predict_interval(X[:5])).all()
