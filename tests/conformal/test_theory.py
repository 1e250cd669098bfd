import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import minimize

from surestat import InputError
from surestat.conformal import theory
from tests.support import check_result

# c, N, the naive margin and its miscoverage, from an independent solver.
REFERENCE = [
    (theory.ridge, (0.1, 0.1), "0.12824 0.50645 1.58229 0.12867"),
    (theory.ridge, (0.2, 0.1), "0.28424 0.68660 1.50491 0.16101"),
    (theory.ridge, (0.5, 0.1), "0.93487 1.04146 1.28819 0.26389"),
    (theory.ridge, (2.0, 0.1), "6.77349 1.38057 0.77554 0.52899"),
    (theory.huber, (0.25, 0.1), "0.64521 0.71388 1.56950 0.14599"),
    (theory.huber, (0.5, 0.1), "1.38320 0.86599 1.43091 0.19822"),
    (theory.lasso, (0.25, 1.0), "0.2388 0.7742 1.5603 0.1532"),
    (theory.lasso, (0.5, 0.5), "0.8378 1.0814 1.3288 0.2535"),
    (theory.lasso, (0.5, 2.0), "0.1472 0.9303 1.6898 0.1350"),
    (theory.quantile, (0.1,), "2.3844 1.0428 1.2221 0.1445"),
    (theory.quantile, (0.3,), "14.411 2.1944 1.0379 0.2394"),
    (theory.quantile, (0.5,), "46.395 3.7161 0.9129 0.3138"),
]


def figures(limit):
    return [limit.c, limit.error, limit.naive_margin, 1 - limit.naive_coverage]


@pytest.mark.parametrize(("model", "arguments", "expected"), REFERENCE)
def test_reference_values_to_their_last_digit(model, arguments, expected):
    for value, text in zip(figures(model(*arguments)), expected.split(), strict=True):
        assert value == pytest.approx(float(text), abs=10 ** -len(text.partition(".")[2]))


@given(
    ratio=st.floats(0.01, 20),
    tau=st.floats(-6, 3).map(lambda power: 10**power),
    noise=st.floats(-4, 4).map(lambda power: 10**power),
)
def test_ridge_on_a_normal_design_follows_marchenko_and_pastur(ratio, tau, noise):
    # The trace of the resolvent, m, solves ratio tau m^2 + (1 - ratio + tau) m = 1.
    linear = 1 - ratio + tau
    root = np.sqrt(linear**2 + 4 * ratio * tau)
    m = 2 / (linear + root) if linear > 0 else (root - linear) / (2 * ratio * tau)
    m2 = m * (1 + ratio * m) / root
    risk = tau**2 * m2 * 2**2 + noise**2 * ratio * (m - tau * m2)
    limit = theory.ridge(ratio, tau, signal=2, noise=noise, scales=1)
    assert (limit.c, limit.error**2) == pytest.approx((ratio * m / 2, risk), rel=1e-5)
    assert limit.width == pytest.approx(2 * stats.norm.ppf(0.95) * np.sqrt(noise**2 + risk), 1e-5)


@pytest.mark.parametrize(
    ("derivative", "model", "tolerance"),
    [(lambda r: 2 * r, theory.ridge, 1e-8), (lambda r: r.clip(-1, 1), theory.huber, 3e-4)],
)
def test_quadrature_gives_the_closed_forms(derivative, model, tolerance):
    general = theory.general_loss(0.5, 0.1, derivative=derivative)
    assert figures(general) == pytest.approx(figures(model(0.5, 0.1)), rel=tolerance)


def test_pseudo_huber_under_mixed_noise_against_simulated_fits():
    n, d, tau, noise, scales = 600, 300, 0.05, [0.5, 0.5, 0.5, 3], [0.4, 1.2]
    limit = theory.pseudo_huber(d / n, tau, noise=noise, scales=scales)
    outcomes = []
    for rng in map(np.random.default_rng, range(12)):
        X = rng.choice(scales, (n, 1)) * rng.normal(size=(n, d))
        truth = np.full(d, d**-0.5)
        y = X @ truth + rng.choice(noise, n) * rng.normal(size=n)

        def objective(b, X=X, y=y):
            r = y - X @ b
            return np.hypot(1, r).mean() + tau * b @ b, 2 * tau * b - X.T @ (r / np.hypot(1, r)) / n

        b = minimize(objective, np.zeros(d), jac=True, method="L-BFGS-B").x
        outcomes.append([np.linalg.norm(b - truth), *np.mean((y - X @ b)[:, None] <= [-2, 0.3], 0)])
    predicted = [limit.error, *limit.residual_cdf([-2, 0.3], in_sample=True)]
    assert np.all(abs(np.mean(outcomes, axis=0) - predicted) < 4 * stats.sem(outcomes))


@pytest.mark.parametrize("model", [theory.ridge, theory.huber, theory.lasso])
def test_the_conformal_margin_restores_the_coverage(model):
    limit = model(0.7, 0.2, confidence_level=0.8)
    scales = (np.arange(2000) + 0.5) / 2000
    covered = 2 * stats.norm.cdf(limit.margin_at(scales) / np.hypot(1, scales * limit.error)) - 1
    assert limit.naive_coverage < 0.75
    assert covered.mean() == pytest.approx(0.8, abs=1e-6)
    assert limit.margin == pytest.approx(limit.margin_at(scales).mean())


@pytest.mark.parametrize("ratio", [0.001, 0.3, 0.95])
def test_quantile_regression_interpolates_its_share_and_scales_with_the_noise(ratio):
    limit = theory.quantile(ratio)
    below, through = limit.residual_cdf([-1e-12, 0], in_sample=True)
    assert through - below == pytest.approx(ratio)
    assert theory.quantile(ratio, noise=1e5).error == pytest.approx(1e5 * limit.error)
    assert theory.quantile(ratio, confidence_level=0.1).intercept == pytest.approx(-limit.intercept)


def test_few_columns_give_the_classical_limits():
    limit = theory.quantile(1e-5, scales=1)
    z = stats.norm.ppf(0.9)
    assert (limit.intercept, limit.naive_coverage) == pytest.approx((z, 0.9), rel=1e-3)
    assert limit.error**2 == pytest.approx(1e-5 * 0.09 / stats.norm.pdf(z) ** 2, rel=1e-3)


def test_the_ends_of_the_lasso_path():
    nothing_fitted = theory.lasso(0.5, 1e4, signal=3)
    assert (nothing_fitted.error, nothing_fitted.naive_coverage) == pytest.approx((3, 0.9))
    least_squares = theory.lasso(0.2, 1e-9, scales=1)
    assert least_squares.error**2 == pytest.approx(0.2 / 0.8)


def test_a_distribution_an_array_and_the_default_agree():
    default = figures(theory.ridge(0.5, 0.1))
    assert figures(theory.ridge(0.5, 0.1, scales=stats.uniform())) == pytest.approx(default)
    midpoints = (np.arange(1000) + 0.5) / 1000
    assert figures(theory.ridge(0.5, 0.1, scales=midpoints)) == pytest.approx(default)


@pytest.mark.parametrize(
    ("model", "arguments", "kind"),
    [
        (theory.ridge, (0.5, 0.1), "asymptotic"),
        (theory.pseudo_huber, (0.5, 0.1), "asymptotic"),
        (theory.huber, (0.5, 0.1), "none"),
        (theory.lasso, (0.5, 0.1), "none"),
        (theory.quantile, (0.5,), "none"),
    ],
)
def test_only_proved_limits_claim_a_guarantee(model, arguments, kind):
    limit = model(*arguments, scales=1)
    assert limit.guarantee.kind == kind
    check_result(limit)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.ridge(0, 0.1), "ratio is 0"),
        (lambda: theory.lasso(0.5, 0), "tau is 0"),
        (lambda: theory.huber(0.5, 0.1, delta=-1), "delta is -1"),
        (lambda: theory.ridge(0.5, 0.1, confidence_level=90), "between 0 and 1"),
        (lambda: theory.ridge(0.5, 0.1, scales=[1, 0]), "scales is"),
        (lambda: theory.ridge(0.5, 0.1, scales=[]), "scales is"),
        (lambda: theory.ridge(0.5, 0.1, noise=stats.norm()), "noise is"),
        (lambda: theory.ridge(0.5, 0.1, noise="normal"), "noise is"),
        (lambda: theory.ridge(0.5, 0.1, scales=np.arange(1, 20_000)), "quantiles"),
        (lambda: theory.quantile(1), "below 1"),
        (lambda: theory.general_loss(0.5, 0.1, derivative=np.square), "odd function"),
        (lambda: theory.general_loss(0.5, 0.1, derivative=np.sin), "never decreases"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
