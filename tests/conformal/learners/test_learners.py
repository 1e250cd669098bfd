"""Each learner against a plain version of itself, or scikit-learn's."""

import builtins

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import check_grad
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern
from sklearn.linear_model import GammaRegressor, RidgeCV

from surestat import SurestatWarning
from surestat.conformal import ConformalRegressor, ConformalRidge
from surestat.conformal._learners import additive
from surestat.conformal._learners.features import Features
from surestat.conformal._learners.gaussian_process import GaussianProcess, negative_log_posterior
from surestat.conformal._learners.regression import RegressionLearner
from surestat.conformal._learners.spread import GammaRegression
from surestat.conformal._learners.target_scale import candidate_scales


def curved(n, d=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    z = np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=n)
    return X, ((z - z.mean()) / z.std())[:, None]


@pytest.mark.parametrize("d", [5, 80])
def test_without_splines_the_additive_model_is_scikit_learns_ridge(d):
    X, z = curved(40, d)
    model, held_out = additive.Additive.fit(X, np.zeros(d, dtype=bool), z)
    peer = RidgeCV(40 * additive._PENALTIES, store_cv_results=True).fit(X, z[:, 0])
    assert_allclose(model(X + 1)[:, 0], peer.predict(X + 1), atol=1e-6)
    assert_allclose(np.mean((z - held_out) ** 2), -peer.best_score_, rtol=1e-5)


def test_the_gaussian_process_is_scikit_learns():
    X, z = curved(50)
    process, held_out, variances = GaussianProcess.fit(X, np.arange(3), z)
    kernel, new = process.kernel, curved(5, seed=1)[0]
    theirs = kernel.matern * Matern(np.sqrt(3) / kernel.relevance) + kernel.linear * DotProduct(
        1e-9
    )
    peer = GaussianProcessRegressor(theirs, alpha=1.0, optimizer=None)
    mean, posterior = process(new)
    expected, covariance = peer.fit(X, z).predict(new, return_cov=True)
    assert_allclose(mean[:, 0], expected, atol=1e-3)
    assert_allclose(posterior.covariance(posterior), covariance, atol=1e-2)
    assert_allclose(posterior.variance(), covariance.diagonal(), atol=1e-2)
    expected, deviation = peer.fit(X[1:], z[1:]).predict(X[:1], return_std=True)
    assert_allclose([held_out[0, 0], variances[0]], [expected[0], deviation[0] ** 2], atol=1e-2)


def test_the_gradient_of_the_marginal_likelihood():
    X, z = curved(30, 4)
    logs, target = np.random.default_rng(1).normal(size=6), np.hstack([z, z**2])
    rest = np.zeros(6), X, np.array([0, 1, 1, 2]), X @ X.T / 4, target
    value, gradient = (lambda t, k=k: negative_log_posterior(t, *rest)[k] for k in (0, 1))
    assert check_grad(value, gradient, logs) < 1e-4


def test_the_gamma_regression_is_scikit_learns():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(300, 2))
    sizes = np.exp(0.4 * X[:, 0]) * rng.uniform(0, 2, 300)
    sizes /= sizes.mean()
    model, _ = GammaRegression.fit(X, sizes, [np.full(2, 30.0)])
    peer = GammaRegressor(alpha=30 / 300, tol=1e-9).fit(X, sizes)
    assert_allclose(np.exp(model(X)), peer.predict(X), rtol=1e-3)


@pytest.mark.parametrize("shift", [-2.0, 0.0, 5.0])
def test_every_scale_is_increasing_and_maps_back(shift):
    y = np.append(np.random.default_rng(3).lognormal(size=50), 0) + shift
    grid = np.linspace(min(4 * shift, 0), 200, 1001)
    for scale, _ in candidate_scales(y):
        z = scale.forward(grid)
        assert (np.diff(z) > 0).all()
        assert_allclose(scale.inverse(z), grid, atol=1e-9)
        slopes = (scale.forward(grid + 1e-7) - z) / 1e-7
        assert_allclose(scale.log_slope(grid), np.log(slopes), atol=1e-4)


@pytest.mark.parametrize(
    ("link", "kind"), [(lambda z: z + 9, "identity"), (np.exp, "logarithm"), (np.sinh, "asinh")]
)
def test_the_scale_of_the_target_is_found(link, kind):
    X, z = curved(400)
    assert RegressionLearner(X, link(1.5 * z[:, 0]), {}, [], 1).scale.kind == kind


def test_no_rows_target_is_in_its_own_inputs():
    rng = np.random.default_rng(4)
    values, target = rng.integers(700, size=(2000, 1)).astype(float), rng.normal(size=(2000, 1))
    before = Features.learn(values, {0: 700}, [], target, 2000)[1].trees
    target[0] += 100
    after = Features.learn(values, {0: 700}, [], target, 2000)[1].trees
    assert_array_equal(before[0], after[0])
    assert (before != after).any()


def test_without_openmp_the_model_says_so_and_still_works(monkeypatch):
    def no_openmp(name, *args, real=builtins.__import__, **options):
        if name == "lightgbm":
            raise OSError("Library not loaded: @rpath/libomp.dylib")
        return real(name, *args, **options)

    monkeypatch.setattr(builtins, "__import__", no_openmp)
    X, z = curved(100)
    with pytest.warns(SurestatWarning, match="brew install libomp"):
        model = ConformalRegressor().fit(X, z[:, 0])
    assert np.isfinite(model.predict_interval(X)).all()
    assert np.isfinite(ConformalRidge().fit(X, z[:, 0]).predict_interval(X)).all()
