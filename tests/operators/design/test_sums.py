import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from surestat import operators
from surestat.operators import (
    Aggregation,
    Convolution,
    Noise,
    Nonlocal,
    RadialConvolution,
    normal_equations,
)
from surestat.operators._design.correlation import lagged_products
from surestat.operators._design.passes import Passes
from surestat.operators._input.signals import to_records
from tests.operators.oracles import coloured, design, observed_rows

BOUNDARIES = ["valid", "zero", "periodic"]
LINES = [
    (Convolution, 1),
    (Convolution, 9),
    (Convolution, range(-4, 7)),
    (Convolution, range(3, 8)),
    (Convolution, range(-9, -2)),
    (Nonlocal, 1),
    (Nonlocal, 7),
    (Aggregation, 6),
    (Aggregation, range(2, 6)),
]


def assert_sums(equations, x, f, intercept=False):
    if intercept:
        x, f = x - x.mean(axis=0), f - f.mean()
    assert equations.rows == len(f) - intercept
    assert_allclose(equations.normal, x.T @ x, rtol=0, atol=1e-11 * (x.T @ x).max())
    assert_allclose(equations.moment, x.T @ f, rtol=0, atol=1e-11 * np.abs(x.T @ f).max())
    assert equations.energy == pytest.approx(f @ f, rel=1e-11)


def test_hand_checks():
    nan = np.nan
    sums = normal_equations([1, 2, 0, -1, 3], [nan, nan, 4, 5, 6], Convolution(3))
    assert_allclose(sums.normal, [[10, -3, -2], [-3, 5, 2], [-2, 2, 5]])
    assert_allclose(sums.moment, [13, 2, 14])
    sums = normal_equations([1, 2, 0, -1, 3, 1], [0, 0, 1, 2, 0, 0], Nonlocal(2))
    assert_allclose(sums.normal, [[26, 29], [29, 41]])
    assert_allclose(sums.moment, [11, 14])


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize(("kind", "lags"), LINES)
def test_sums_equal_the_explicit_design(kind, lags, boundary):
    rng = np.random.default_rng(1)
    operator = kind(lags, dx=0.3, boundary=boundary)
    a, b, f = ([rng.normal(3, 1, n) for n in (120, 5, 64, 90)] for _ in range(3))
    a[0][50] = b[2][0] = f[3][[20, 21, 40]] = np.nan
    rows = observed_rows(operator, [a, b], f)
    for intercept in (False, True):
        sums = normal_equations({"a": a, "b": b}, f, operator, intercept=intercept)
        assert_sums(sums, *rows, intercept)
    assert_allclose(operator.features(a[2]) * 0.3, design(operator, a[2]), atol=1e-12)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_image_sums_equal_explicit_patches(boundary, gaps):
    rng = np.random.default_rng(2)
    operator = RadialConvolution(3, dx=0.5, boundary=boundary)
    a, b, f = ([rng.normal(2, 1, s) for s in [(20, 17), (12, 300), (4, 6)]] for _ in range(3))
    if gaps:
        a[0][5, 6] = f[1][6, 9] = np.nan
    assert_sums(
        normal_equations({"a": a, "b": b}, f, operator), *observed_rows(operator, [a, b], f)
    )
    x = design(operator, a[0])
    x[np.isnan(x).any(axis=1)] = np.nan
    assert_allclose(operator.features(a[0]) * 0.25, x, atol=1e-12)


@pytest.mark.parametrize("kind", [Convolution, Nonlocal, Aggregation])
def test_lags_may_skip(kind):
    u, f = np.random.default_rng(3).normal(size=(2, 3, 80))
    operator = kind(range(3, 13, 3))
    assert_sums(normal_equations(u, f, operator), *observed_rows(operator, [u], f))


@pytest.mark.parametrize("u", ["rough", "smooth"])
def test_nonlocal_sums_keep_their_digits(u):
    rng = np.random.default_rng(4)
    x = np.arange(3000)
    u = 100 + (rng.normal(size=3000) if u == "rough" else np.sin(x / 900) + np.cos(x / 400))
    f, operator = rng.normal(size=3000), Nonlocal(128)
    sums, (x, f) = normal_equations(u, f, operator), observed_rows(operator, [[u]], [f])
    assert_sums(sums, x, f)
    assert_allclose(np.diag(sums.normal), (x**2).sum(axis=0), rtol=1e-7)


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("kind", [Convolution, Nonlocal, Aggregation])
def test_a_record_cut_into_chunks_equals_the_whole(kind, boundary):
    u, f = np.random.default_rng(5).normal(1e3, 1, size=(2, 140_000))
    operator = kind(4, boundary=boundary)
    one, two = (normal_equations(u, f, operator, intercept=True, workers=n) for n in (1, 2))
    assert_sums(one, *observed_rows(operator, [[u]], [f]), intercept=True)
    assert np.array_equal(one.normal, two.normal)


@given(st.integers(0, 2**32), st.integers(-6, 6), st.integers(1, 8), st.floats(0, 0.9))
def test_any_pattern_of_gaps(seed, first, count, missing):
    rng = np.random.default_rng(seed)
    u, f = rng.normal(size=(2, 4, 150))
    f[rng.random(f.shape) < missing] = u[rng.random(u.shape) < 0.02] = np.nan
    operator = Convolution(range(first, first + count))
    assert_sums(normal_equations(u, f, operator), *observed_rows(operator, [u], f))


@pytest.mark.parametrize("operator", [Convolution(5), Nonlocal(4), Aggregation(3)])
@pytest.mark.parametrize(
    "noise", [Noise("autoregressive", (0.6, -0.2)), Noise("continuous", (0.9,))]
)
def test_whitened_sums_equal_generalised_least_squares(operator, noise):
    rng = np.random.default_rng(6)
    u, f = coloured(rng, (2, 3, 90), 0.5) + 1
    f[rng.random(f.shape) < 0.15] = u[1, 40] = np.nan
    rows = []
    for record, output in zip(u, f, strict=True):
        z = np.column_stack([design(operator, record), output, np.ones(90)])
        if noise.kind == "continuous":
            t = np.flatnonzero(~np.isnan(z).any(axis=1))
            rows.append(np.linalg.solve(np.linalg.cholesky(0.9 ** abs(t[:, None] - t)), z[t]))
        else:
            rows.append(z[2:] - 0.6 * z[1:-1] + 0.2 * z[:-2])
    z = np.vstack(rows)
    z = z[~np.isnan(z).any(axis=1)]
    sums, _ = Passes(operator, to_records(u, f, 1)).sums(noise)
    assert_sums(sums.equations(), z[:, :-2], z[:, -2])
    z -= np.outer(z[:, -1], z[:, -1] @ z) / (z[:, -1] @ z[:, -1])
    assert_allclose(sums.equations(True).normal, z[:, :-2].T @ z[:, :-2], atol=1e-9)


def test_spectrum_of_two_cosines():
    x = np.arange(32) / 32
    u = np.cos(2 * np.pi * x) + 0.5 * np.cos(4 * np.pi * x)
    spectrum = operators.normal_spectrum(u, Convolution(32, dx=1 / 32, boundary="periodic"))
    assert_allclose(spectrum.eigenvalues, [1 / 4, 1 / 4, 1 / 16, 1 / 16] + [0] * 28)
    assert spectrum.norm(np.ones(32)) == pytest.approx(1)
    kernel = 3 * spectrum.eigenvectors[:, 0] + spectrum.eigenvectors[:, 2]
    assert spectrum.sobolev_norm(kernel, beta=1) == pytest.approx(np.sqrt(9 * 4 + 16))


@given(st.integers(0, 2**32), st.integers(1, 3000), st.integers(1, 300))
def test_lagged_products_equal_explicit_sums(seed, points, width):
    series, signal = np.random.default_rng(seed).normal(size=(2, 2, points))
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(signal, ((0, 0), (0, width - 1))), width, 1
    )
    expected = np.einsum("it,ktj->ikj", series, windows)
    assert_allclose(lagged_products(series, signal, width), expected, atol=1e-9)


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_a_gap_rule_drops_the_rows_that_need_a_gap_and_fills_the_others(boundary):
    a, b, f = np.random.default_rng(7).normal(size=(3, 2, 60))
    a[0, 20] = b[1, 30] = np.nan
    operator, required = Convolution(range(-1, 12), boundary=boundary), [range(-1, 3), range(2, 8)]
    x = [np.vstack([design(operator, record) for record in u]) for u in (a, b)]
    lacking = np.isnan(x[0][:, :4]).any(axis=1) | np.isnan(x[1][:, 3:9]).any(axis=1)
    filled = np.hstack([np.nan_to_num(x[0], nan=5), np.nan_to_num(x[1], nan=-2)])
    sums = normal_equations({"a": a, "b": b}, f, operator._filling(required, [5, -2]))
    assert_sums(sums, filled[~lacking], f.ravel()[~lacking])
