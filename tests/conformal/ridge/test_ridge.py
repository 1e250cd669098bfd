import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV
from sklearn.metrics.pairwise import pairwise_kernels

from surestat import InputError, SurestatWarning
from surestat.conformal import ConformalKernelRidge, ConformalRidge, NaiveRidge
from tests.conformal.ridge.oracles import (
    POWERS,
    held_out_count,
    holds,
    linear_data,
    probes,
    refit_pvalue,
)
from tests.support import rate_bounds

LATTICE = 10.0 ** (np.arange(-8, 20) / 4)


def check_against_refits(model, X, y, new, level, kernel=lambda A: A @ A.T):
    model.fit(X, y)
    for x, pieces in zip(new, model.predict_set(new, level), strict=True):
        gram = kernel(np.vstack([X, x]))
        alphas = LATTICE if model.alpha == "auto" else [model.alpha]
        values = probes(pieces)
        pvalues = model.predict_pvalue(np.tile(x, (len(values), 1)), values)
        for value, pvalue in zip(values, pvalues, strict=True):
            options = alphas, model.conformity_score, model.fit_intercept
            expected = refit_pvalue(gram, np.append(y, value), *options)
            assert holds(pieces, value) == (expected > 1 - level + 1e-9)
            if model.alpha != "auto":
                assert pvalue == pytest.approx(expected)


@pytest.mark.parametrize("score", POWERS)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [(30, 3), (20, 19), (15, 40)])
def test_sets_and_pvalues_agree_with_refits(score, intercept, shape):
    X, y = linear_data(shape[0] + 4, shape[1])
    X[-1] *= 30
    model = ConformalRidge(0.7, fit_intercept=intercept, conformity_score=score)
    check_against_refits(model, X[:-4] + 1, y[:-4] + 5, X[-4:] + 1, 0.8)


@pytest.mark.parametrize("score", POWERS)
@pytest.mark.parametrize("intercept", [True, False])
def test_tuned_sets_agree_with_tuning_at_every_candidate(score, intercept):
    X, y = linear_data(31, 6, seed=1)
    model = ConformalRidge(fit_intercept=intercept, conformity_score=score)
    check_against_refits(model, X[:25], y[:25], X[25:], 0.8)


@pytest.mark.parametrize("score", POWERS)
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "cosine", "chi2", "linear"])
def test_kernel_sets_agree_with_refits(score, kernel):
    X, y = linear_data(23, 3)
    X = np.abs(X)
    model = ConformalKernelRidge(0.3, kernel=kernel, gamma=0.4, conformity_score=score)

    def gram(A):
        return pairwise_kernels(A, metric=kernel, filter_params=True, gamma=0.4)

    check_against_refits(model, X[:20], y[:20], X[20:], 0.8, gram)


@given(
    n=st.integers(4, 14),
    d=st.integers(1, 16),
    alpha=st.sampled_from([0.01, 1.0, 100.0]),
    score=st.sampled_from(list(POWERS)),
    level=st.sampled_from([0.1, 0.5, 0.75]),
)
def test_any_small_problem_agrees_with_refits(n, d, alpha, score, level):
    X, y = linear_data(n + 2, d, seed=n * d)
    X *= np.exp(np.random.default_rng(d).normal(size=(n + 2, 1)))
    check_against_refits(ConformalRidge(alpha, conformity_score=score), X[:n], y[:n], X[n:], level)


@pytest.mark.parametrize("score", POWERS)
@pytest.mark.parametrize("shape", [(9, 2), (19, 10), (19, 50), (60, 25), (80, 400)])
def test_tuned_sets_are_where_the_pvalue_is_large(score, shape):
    X, y = linear_data(shape[0] + 25, shape[1], seed=2)
    model = ConformalRidge(conformity_score=score).fit(X[25:], y[25:])
    sets = model.predict_set(X[:25], 0.8)
    values = [np.append(probes(pieces), np.linspace(-20, 20, 100)) for pieces in sets]
    rows = np.repeat(np.arange(25), [len(v) for v in values])
    pvalues = model.predict_pvalue(X[rows], np.concatenate(values))
    inside = [holds(sets[row], v) for row, v in zip(rows, np.concatenate(values), strict=True)]
    assert_array_equal(inside, pvalues > 0.2 + 1e-9)


def test_a_set_with_a_hole():
    X, y = np.array([[2.0], [1], [3], [0]]), [1, 4, 2, 1]

    def fit(score):
        return ConformalRidge(1, fit_intercept=False, conformity_score=score).fit(X, y)

    assert_allclose(fit("absolute").predict_set([[6]], 0.6)[0], [[-40 / 3, -2], [1.4, 15]])
    assert_allclose(fit("studentized").predict_set([[6]], 0.6)[0], [[2.956091, 7.673320]], 1e-6)
    assert_allclose(fit("loo").predict_interval([[6]], 0.6), [[3.8, 5.8]])


def awkward(name):
    X, y = linear_data(20, 4, seed=3)
    lone_levels = np.eye(20)[:, :3]
    return {
        "plain": (X, y),
        "wide": linear_data(20, 60),
        "square": linear_data(20, 19),
        "duplicate columns": (np.hstack([X, X, np.ones((20, 1))]), y),
        "levels with one row": (np.hstack([X, lone_levels]), y),
        "far row": (X * np.r_[1e5, np.ones(19)][:, None], y),
        "unscaled": (X * [1e-2, 1, 1e2, 1e5] + 1e6, y),
        "integers": (X.round(), y.round()),
        "constant target": (X, np.full(20, 0.1)),
        "no noise": (X, X @ [1, 2, 3, 4.0]),
        "constant columns": (np.full((20, 2), 0.3), y.round()),
        "duplicate rows": (np.tile(X[:5], (4, 1)), np.tile(y[:5], 4)),
        "wide duplicate rows": tuple(np.concatenate([a, a]) for a in linear_data(10, 30)),
    }[name]


UNTIED = [
    "plain",
    "wide",
    "square",
    "duplicate columns",
    "levels with one row",
    "far row",
    "unscaled",
]
TIED = [
    "integers",
    "constant target",
    "no noise",
    "constant columns",
    "duplicate rows",
    "wide duplicate rows",
]
MODELS = [
    *(ConformalRidge(0.5, conformity_score=score) for score in POWERS),
    ConformalRidge(),
    ConformalKernelRidge(),
    *(
        pytest.param(model, marks=pytest.mark.slow)
        for model in (
            ConformalRidge(conformity_score="loo"),
            ConformalRidge(conformity_score="absolute"),
            ConformalRidge(standardize=True),
            ConformalRidge(fit_intercept=False),
            ConformalKernelRidge(kernel="laplacian", conformity_score="loo", fit_intercept=False),
        )
    ),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("name", UNTIED + TIED)
def test_holding_out_each_row_covers_k_of_them(model, name):
    count = held_out_count(model, *awkward(name), 0.75)
    assert count == 15 if name in UNTIED else count >= 15


@pytest.mark.parametrize("score", POWERS)
@pytest.mark.parametrize("alpha", [2.0, "auto"])
def test_the_row_window_changes_nothing(score, alpha):
    X, y = linear_data(1560, 5)
    X *= np.exp(np.random.default_rng(0).normal(size=(1560, 1)))
    X[[0, -1]] *= 300
    model = ConformalRidge(alpha, conformity_score=score).fit(X[:1500], y[:1500].round(1))
    # One row is too little work for a window.
    singly = np.vstack([model.predict_interval(x[None], [0.5, 0.99]) for x in X[1500:]])
    assert_allclose(model.predict_interval(X[1500:], [0.5, 0.99]), singly, rtol=1e-9)


@pytest.mark.parametrize("score", POWERS)
@pytest.mark.parametrize("columns", [50, 90, 300])
@pytest.mark.parametrize("levels", [0.9, [0.3, 0.95]])
def test_screening_by_the_hat_entries_changes_nothing(score, columns, levels):
    X, y = linear_data(400, columns)
    X[-1] *= 3
    model = ConformalRidge(300.0, conformity_score=score).fit(X[:120], y[:120].round(1))
    singly = np.vstack([model.predict_interval(x[None], levels) for x in X[120:]])
    assert_allclose(model.predict_interval(X[120:], levels), singly, rtol=1e-9)


@pytest.mark.parametrize("shape", [(40, 5), (10, 30)])
@pytest.mark.parametrize("intercept", [True, False])
def test_the_fit_is_scikit_learns(shape, intercept):
    X, y = linear_data(*shape)
    ours, theirs = (M(3.0, fit_intercept=intercept).fit(X + 2, y) for M in (ConformalRidge, Ridge))
    assert_allclose(ours.coef_, theirs.coef_)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-12)
    assert_allclose(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("kernel", ["rbf", "poly", lambda a, b: np.exp(a @ b / 9)])
def test_the_kernel_fit_is_scikit_learns(kernel):
    X, y = linear_data(25, 3)
    ours = ConformalKernelRidge(0.5, kernel=kernel, fit_intercept=False).fit(X[:20], y[:20])
    assert_allclose(ours.predict(X), KernelRidge(0.5, kernel=kernel).fit(X[:20], y[:20]).predict(X))
    assert np.isfinite(ours.predict_interval(X[20:], 0.8)).all()


def test_no_penalty_is_least_squares_or_refused():
    X, y = linear_data(30, 4)
    model = ConformalRidge(0).fit(X, y)
    assert_allclose(model.coef_, LinearRegression().fit(X, y).coef_)
    assert held_out_count(model, X, y, 0.9) == 27
    for column in (X[:, :1], np.eye(30)[:, :1]):
        with pytest.raises(InputError, match="alpha is 0"):
            model.fit(np.hstack([X, column]), y)


def test_cross_validation_is_leave_one_out_and_says_so():
    X, y = linear_data(50, 20)
    expected = RidgeCV(LATTICE).fit(X, y).alpha_
    for alpha in ("cv", LATTICE):
        model = ConformalRidge(alpha).fit(X, y)
        assert model.alpha_ == pytest.approx(expected)
        assert model.guarantee_.kind == "asymptotic"
    assert ConformalKernelRidge("cv").fit(X, y).guarantee_.kind == "none"
    assert ConformalRidge().fit(X, y).guarantee_.kind == "finite-sample"


@pytest.mark.parametrize("model", [ConformalRidge(), ConformalKernelRidge()], ids=repr)
def test_the_default_follows_the_units(model):
    X, y = linear_data(70, 8)
    expected = model.fit(X[:60], y[:60]).predict_interval(X[60:])
    assert_allclose(
        model.fit(X[:60], y[:60] + 1000).predict_interval(X[60:]) - 1000, expected, 1e-8
    )
    for unit in (1e-6, 1e6):
        found = model.fit(X[:60] * unit, y[:60] / unit).predict_interval(X[60:] * unit)
        assert_allclose(found * unit, expected, rtol=1e-7)


def test_columns_of_very_different_scales_are_all_used():
    X, y = linear_data(300, 3, signal=10)
    widths = [
        np.diff(ConformalRidge().fit(Z[:250], y[:250]).predict_interval(Z[250:])).mean()
        for Z in (X, X * [1e-2, 1, 1e5])
    ]
    assert widths[1] < 1.05 * widths[0]


def test_a_set_may_lie_outside_the_range_of_the_target():
    x = np.linspace(0, 1, 50)[:, None]
    y = 10 * x[:, 0] + np.random.default_rng(0).normal(0, 0.1, 50)
    [(low, high)] = ConformalRidge().fit(x, y).predict_interval([[100.0]])
    assert y.max() < 950 < low < high < 1050


def test_eight_rows_give_the_whole_line_and_nine_do_not():
    X, y = linear_data(10, 2)
    with pytest.warns(SurestatWarning, match="at least 9 training rows"):
        ends = ConformalRidge().fit(X[:8], y[:8]).predict_interval(X[9:], [0.9, 0.5])
    assert_array_equal(ends[0, :, 0], [-np.inf, np.inf])
    assert np.isfinite(ends[0, :, 1]).all()
    assert np.isfinite(ConformalRidge().fit(X[:9], y[:9]).predict_interval(X[9:])).all()


def test_the_rank_is_exact():
    X, y = linear_data(100, 3)
    assert held_out_count(ConformalRidge(1.0), X, y, 0.55) == 55


def test_the_naive_interval_is_a_quantile_of_the_residuals():
    X, y = linear_data(60, 20)
    model = NaiveRidge(2.0).fit(X[:50], y[:50])
    ridge = Ridge(2.0).fit(X[:50], y[:50])
    radius = np.quantile(np.abs(y[:50] - ridge.predict(X[:50])), 0.9, method="inverted_cdf")
    ends = model.predict_interval(X[50:])
    assert_allclose(ends, ridge.predict(X[50:])[:, None] + [-radius, radius])
    inside = (ends[:, 0] <= y[50:]) & (y[50:] <= ends[:, 1])
    assert_array_equal(model.predict_pvalue(X[50:], y[50:]) > 0.1, inside)
    assert model.guarantee_.kind == "none"


@pytest.mark.slow
def test_the_default_covers_at_its_level():
    def covers(seed):
        X, y = linear_data(20, 10, seed)
        return holds(ConformalRidge().fit(X[1:], y[1:] ** 3).predict_set(X[:1])[0], y[0] ** 3)

    low, high = rate_bounds(0.9, 1500)
    assert low <= np.mean([covers(seed) for seed in range(1500)]) <= high


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ConformalRidge(-1), "alpha is -1"),
        (ConformalRidge("best"), "'auto', 'cv'"),
        (ConformalRidge([1, 0]), "entry of alpha"),
        (ConformalRidge(conformity_score="squared"), "conformity_score is 'squared'"),
        (ConformalKernelRidge(kernel="sigmoid"), "kernel is 'sigmoid'"),
        (ConformalKernelRidge(1.0, kernel="poly", gamma=1e9), "lost in the rounding"),
        (ConformalKernelRidge(kernel="chi2"), "cannot take X"),
        (ConformalKernelRidge(kernel=lambda a, b: -a @ b), "not positive semidefinite"),
    ],
)
def test_bad_options_are_refused(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*linear_data(12, 2))


def test_kernel_ridge_refuses_a_million_rows():
    with pytest.raises(InputError, match="Use ConformalRidge"):
        ConformalKernelRidge().fit(*linear_data(10**6, 1))
