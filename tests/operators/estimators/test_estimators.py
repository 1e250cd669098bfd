import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from sklearn.linear_model import Ridge

from surestat import InputError, SurestatWarning
from surestat.operators import (
    Convolution,
    Equations,
    Spectrum,
    TamedLeastSquares,
    learn_kernel,
    normal_spectrum,
    tamed_least_squares,
    theory,
)
from surestat.operators._estimators.evidence.banded import BandedPosterior
from surestat.operators._estimators.evidence.breaks import Break, Scanner
from surestat.operators._estimators.evidence.posterior import SIGNAL_TO_NOISE, Factor, Posterior
from surestat.operators._noise.autoregression import LaggedProducts
from tests.operators.oracles import bump, coloured, observed_rows, simulate

OPERATOR = Convolution(16, dx=0.5)
U, F = simulate(OPERATOR, bump(16), noise=0.5)
X, Y = observed_rows(OPERATOR, [U], F)
SPECTRUM = normal_spectrum(coloured(np.random.default_rng(1), (200, 400), 0.8), OPERATOR)


def fit(method, u=U, f=F):
    return learn_kernel(u, f, OPERATOR, method=method, intercept=False)


def least_squares_on(modes):
    return modes @ np.linalg.lstsq(X @ modes, Y)[0]


def small_posterior():
    x, y = X[:40], Y[:40]
    factor = np.random.default_rng(2).normal(size=(16, 5))
    equations = Equations(x.T @ x, x.T @ y, y @ y, 40)
    return x, y, factor, Posterior(equations, [Factor(factor, equations.normal @ factor)], 0.0)


def test_posterior_equals_the_dense_gaussian_process():
    x, y, factor, posterior = small_posterior()
    gram = x @ factor @ factor.T @ x.T
    scores, means = [], []
    for t in SIGNAL_TO_NOISE[:45] / np.linalg.norm(gram, 2):
        covariance = np.eye(40) + t * gram
        weights = np.linalg.solve(covariance, y)
        scores.append(np.linalg.slogdet(covariance)[1] + 40 * np.log(y @ weights / (y @ y)))
        means.append(t * factor @ factor.T @ x.T @ weights)
    evidence = logsumexp(-np.array(scores) / 2)
    assert posterior.score == pytest.approx(-2 * evidence)
    mean = np.exp(-np.array(scores) / 2 - evidence) @ means
    assert_allclose(posterior.estimate().kernel, mean, atol=1e-4)


def test_the_products_of_residuals_equal_their_explicit_pasts():
    residuals = np.random.default_rng(4).normal(size=60)
    pasts = np.array([residuals[t - np.arange(9)] for t in [*range(8, 25), *range(37, 60)]])
    products = LaggedProducts.of(residuals, np.array([0, 25, 29]))
    assert products.rows == len(pasts)
    assert_allclose(products.gram, pasts.T @ pasts, atol=1e-12)


def test_the_scan_equals_trying_each_break():
    x, y, _, posterior = small_posterior()
    normal, estimate = x.T @ x, posterior.estimate()
    left = normal - normal @ estimate.root @ estimate.root.T @ normal

    def strength(where):
        e = where.column(1, 16)
        return (e @ x.T @ (y - x @ estimate.kernel)) ** 2 / (e @ left @ e) / estimate.noise_variance

    best = max((Break(order, 0, at) for order in range(3) for at in range(16)), key=strength)
    assert Scanner(normal, 1).strongest(posterior) == (best, pytest.approx(strength(best)))


@pytest.mark.parametrize("method", ["ridge", "dartr"])
def test_penalised_fits_are_at_the_minimum_of_explicit_gcv(method):
    root = np.eye(16)
    if method == "dartr":
        spectrum = Spectrum.of(X.T @ X)
        root = spectrum.eigenvectors * np.sqrt(spectrum.eigenvalues)
    z = X @ root
    singular = np.linalg.svd(z, compute_uv=False) ** 2

    def refit(alpha):
        return Ridge(alpha, fit_intercept=False, solver="svd").fit(z, Y).coef_

    def gcv(alpha):
        dof = (singular / (singular + alpha)).sum()
        return ((Y - z @ refit(alpha)) ** 2).sum() / (len(Y) - dof) ** 2

    alpha = min(singular[0] * np.geomspace(1e-7, 1, 80), key=gcv)
    assert_allclose(fit(method).kernel, root @ refit(alpha), atol=0.01)


def test_cross_validation_at_the_end_of_its_range_warns():
    with pytest.warns(SurestatWarning, match="largest penalty"):
        fit("ridge", f=np.resize([1.0, -1.0], F.shape) + 0 * F)


def test_cutoff_is_least_squares_on_the_datas_own_modes():
    result = fit("cutoff")
    modes = normal_spectrum(U, OPERATOR).eigenvectors[:, : result.dimension]
    assert 2 < result.dimension < 16
    assert_allclose(result.kernel, least_squares_on(modes), atol=1e-10)


def test_tamed_with_given_eigenpairs():
    result = fit(TamedLeastSquares(SPECTRUM, dimension=6))
    assert_allclose(result.kernel, least_squares_on(SPECTRUM.eigenvectors[:, :6]), atol=1e-10)
    assert result.guarantee.kind == "asymptotic"


def test_taming_acts_at_its_threshold():
    rows = X @ SPECTRUM.eigenvectors[:, :6]
    share = np.linalg.eigvalsh(rows.T @ rows * 0.5 / 8)[0] / SPECTRUM.eigenvalues[5]
    assert fit(TamedLeastSquares(SPECTRUM, dimension=6, threshold=0.99 * share)).kernel.any()
    with pytest.warns(SurestatWarning, match="tamed estimate is zero"):
        result = fit(TamedLeastSquares(SPECTRUM, dimension=6, threshold=1.01 * share))
    assert not result.kernel.any()
    assert result.to_dict()["dimension"] == 0


def test_tamed_steps_down_to_the_modes_that_the_fitted_inputs_excite():
    rough = np.random.default_rng(3).normal(size=(40, 400))
    u, f = simulate(OPERATOR, np.resize([1.0, -1.0], 16), noise=0)
    result = fit(TamedLeastSquares(unlabelled=U[::-1] + 0.8 * rough[:8]), u, f)
    assert result.dimension < 16 == fit(TamedLeastSquares(unlabelled=U[::-1]), u, f).dimension
    assert (result.guarantee.kind, result.records) == ("none", 8)


def test_a_split_fits_the_half_that_did_not_give_the_spectrum():
    by_hand = fit(TamedLeastSquares(unlabelled=U[:4]), U[4:], F[4:])
    assert_allclose(fit("tlse").kernel, by_hand.kernel)


@pytest.mark.parametrize("boundary", ["zero", "periodic"])
def test_splitting_one_record_keeps_its_boundary(boundary):
    operator = Convolution(8, boundary=boundary)
    u, f = simulate(operator, bump(8), shape=(1, 600), noise=0)
    result = learn_kernel(u, f, operator, method="tlse")
    assert result.rows == 300
    assert_allclose(result.kernel, bump(8), atol=1e-8)


def test_the_taming_rule_on_arrays():
    normal, moment, eigenvalues = np.diag([0.2, 0.05]), [0.4, 0.05], [1.0, 0.1]
    assert_allclose(tamed_least_squares(normal, moment, eigenvalues), [2, 1])
    assert not tamed_least_squares(normal, moment, eigenvalues, threshold=0.6).any()
    assert not tamed_least_squares(normal, moment, eigenvalues, strict=True).any()


@pytest.mark.parametrize(
    ("decay", "r", "beta", "rate", "dimensions"),
    [
        ("polynomial", 1, 1, 0.4, (8, 40)),
        ("polynomial", 1, 2, 4 / 7, (4, 14)),
        ("polynomial", 0.5, 1, 1 / 3, (29, 472)),
        ("exponential", 1, 1, 0.5, (5, 9)),
        ("exponential", 1, 2, 2 / 3, (3, 6)),
    ],
)
def test_theory(decay, r, beta, rate, dimensions):
    assert theory.minimax_rate(decay, r=r, beta=beta) == pytest.approx(rate)
    found = (theory.dimension(decay, m, r=r, beta=beta, noise_sd=0.1) for m in (4**4, 4**10))
    assert tuple(found) == dimensions


def test_theory_refuses_a_decay_that_it_does_not_cover():
    with pytest.raises(InputError, match=r"r > 0\.25"):
        theory.minimax_rate("polynomial", r=0.25, beta=1)


def test_the_banded_posterior_equals_the_dense_gaussian_process():
    x, y = X[:40], Y[:40]
    equations, envelope = Equations(x.T @ x, x.T @ y, y @ y, 40), np.linspace(1, 0.2, 16)
    shape = [(16, np.array([1, 0.8]))]
    posterior = BandedPosterior(equations, np.ones(16, bool), envelope, shape, (bump(16), 8))
    prior = np.outer(envelope, envelope) * 0.8 ** np.abs(np.subtract.outer(range(16), range(16)))

    def score(log_t):
        covariance = np.eye(40) + np.exp(log_t) * x @ prior @ x.T
        return np.linalg.slogdet(covariance)[1] + 40 * np.log(
            y @ np.linalg.solve(covariance, y) / (y @ y)
        )

    estimate = posterior.estimate()
    precision = np.linalg.inv(estimate.root @ estimate.root.T) - x.T @ x
    t = np.linalg.inv(precision)[0, 0] / prior[0, 0]
    assert_allclose(np.linalg.inv(precision), t * prior, rtol=1e-6)
    assert_allclose(estimate.kernel, np.linalg.solve(x.T @ x + precision, x.T @ y))
    assert posterior.score == pytest.approx(score(np.log(t)))
    assert posterior.score < min(map(score, np.linspace(-8, 8, 100))) + 1


def test_the_covariance_has_the_band_on_its_diagonal():
    estimate = fit("evidence")._fitted.estimate
    covariance, weights = estimate.covariance(), np.random.default_rng(5).normal(size=(3, 16))
    assert_allclose(np.diag(covariance), estimate.stderr**2)
    assert_allclose(estimate.covariance(weights), weights @ covariance @ weights.T)
