import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from surestat import InputError, NoEstimateError
from surestat.operators import (
    Aggregation,
    Convolution,
    Nonlocal,
    Operator,
    RadialConvolution,
    learn_kernel,
)
from tests.operators.oracles import bump, coloured, design, simulate
from tests.support import check_result

METHODS = ["evidence", "tlse", "cutoff", "dartr", "ridge"]


class Squares(Operator):
    def features(self, u):
        return Convolution(range(1, 7)).features(u) ** 2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", [Convolution, Nonlocal, Aggregation])
def test_planted_kernel_is_found(kind, method):
    operator = kind(24, dx=0.1)
    u, f = simulate(operator, bump(24))
    fit = learn_kernel(u, f + 5, operator, method=method)
    assert fit.relative_error(bump(24)) < (0.03 if method == "evidence" else 0.08)
    assert fit.intercept == pytest.approx(5, abs=0.02 * np.nanstd(f))
    assert fit.guarantee.kind == ("credible" if method == "evidence" else "none")
    assert "Noise in u is outside the model" in fit.guarantee.statement
    expected = [design(operator, record) @ fit.kernel + fit.intercept for record in u]
    assert_allclose(fit.predict(u), expected, atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("kind", "degree"), [(Convolution, 1), (Nonlocal, 1), (Aggregation, 2)])
def test_units_only_rescale_the_answer(kind, degree, method):
    u, f = simulate(kind(20), bump(20) + (np.arange(20) < 12), memory=0.6)
    plain = learn_kernel(u, f, kind(20), method=method)
    scaled = learn_kernel(u * 1e-7, f * 1e9, kind(20, dx=1e-3), method=method)
    factor = 1e9 / 1e-7**degree / (1e-3 if degree == 1 else 1)
    assert_allclose(scaled.kernel / factor, plain.kernel, atol=1e-7)
    assert_allclose(np.divide(scaled.band(), factor), plain.band(), atol=1e-7)
    assert_allclose(np.divide(scaled.resolved_band(), factor), plain.resolved_band(), atol=1e-7)


@pytest.mark.parametrize(("lags", "delay"), [(30, 7), (range(-10, 20), -4), (400, 311)])
def test_pure_delay_peaks_at_its_lag(lags, delay):
    rng = np.random.default_rng(0)
    u = rng.normal(size=3000)
    fit = learn_kernel(u, np.roll(u, delay) + rng.normal(0, 0.1, 3000), Convolution(lags))
    assert_allclose(fit.kernel, fit.lags == delay, atol=0.01)
    assert f"peaks at lag {delay};" in str(fit)


def test_one_nan_drops_the_rows_that_touch_it():
    u, f = simulate(Convolution(16), bump(16))
    u[2, 100] = f[3, 200] = np.nan
    before = u.copy(), f.copy()
    fit = learn_kernel(u, f, Convolution(16))
    assert fit.rows == 8 * 385 - 16 - 1
    assert fit.relative_error(bump(16)) < 0.02
    assert_array_equal(np.flatnonzero(np.isnan(fit.predict(u[2]))), [*range(15), *range(100, 116)])
    assert_array_equal((u, f), before)


@pytest.mark.parametrize("method", METHODS)
def test_noiseless_record_that_does_not_start_at_rest(method):
    rng = np.random.default_rng(1)
    u, kernel = 1000 + rng.normal(size=900), rng.normal(size=12)
    fit = learn_kernel(u[300:], np.convolve(u, kernel)[300:900], Convolution(12), method=method)
    assert_allclose(fit.kernel, kernel, atol=1e-6)
    assert np.isfinite([fit.band(), fit.resolved_band()]).all()


@pytest.mark.parametrize("roughness", [1, 1e-3, 1e-6, 3e-7, 1e-7, 3e-8, 1e-9])
def test_the_rank_counts_the_eigenvalues_also_near_rounding(roughness):
    rng = np.random.default_rng(2)
    u = np.sin(np.arange(2000) / 9) + roughness * rng.normal(size=2000)
    report = learn_kernel(u, rng.normal(size=2000), Convolution(30), method="ridge").identifiability
    assert report.rank == np.count_nonzero(report.eigenvalues)


def test_band_limited_input_reports_what_is_unidentified():
    rng = np.random.default_rng(2)
    spectrum = np.fft.rfft(rng.normal(size=(6, 64))) * (np.arange(33) < 8)
    u, operator = np.fft.irfft(spectrum), Convolution(64, boundary="periodic")
    f = np.array([operator.features(record) @ bump(64) for record in u])
    fit = learn_kernel(u, f + rng.normal(0, 0.05, f.shape), operator)
    report = fit.identifiability
    assert (report.rank, report.null_dimension) == (15, 49)
    assert "49 directions unidentified" in " ".join(str(fit).split())
    assert_allclose(operator.features(u[0]) @ report.null_directions.T, 0, atol=1e-6)
    assert fit.relative_error(bump(64)) < 0.05
    assert report.effective_dof == pytest.approx(np.trace(report.resolution))
    assert report.effective_dof <= 15
    errors = fit.residual_sd / np.sqrt(6 * report.eigenvalues[:15])
    assert_allclose(report.mode_errors, errors, rtol=0.05)
    check_result(report)


def test_lags_beyond_a_record_at_rest_are_unexplored():
    u, operator = (
        coloured(np.random.default_rng(3), (30, 10), 0.3),
        Convolution(14, boundary="zero"),
    )
    f = np.array([np.convolve(record, bump(14))[:10] for record in u])
    report = learn_kernel(u, f, operator, intercept=False).identifiability
    assert_array_equal(report.explored, np.arange(14) < 10)
    assert "4 lags that are never explored" in report.words()


def test_several_inputs_in_different_units():
    rng = np.random.default_rng(4)
    a, b, idle = coloured(rng, (3, 2000), 0.5)
    kernels = np.array([bump(20), -(0.8 ** np.arange(20)), np.zeros(20)])
    f = (np.convolve(a, kernels[0]) + np.convolve(b, kernels[1]))[:2000] + rng.normal(0, 0.1, 2000)
    u = {"<script>": a, "$b^$": 1e6 * b, "idle": idle}
    fit = learn_kernel(u, f, Convolution(20))
    assert_allclose(fit.kernel * [[1], [1e6], [1]], kernels, atol=0.02)
    assert_array_equal(
        learn_kernel(pd.DataFrame(u), pd.Series(f), Convolution(20)).kernel, fit.kernel
    )
    assert_array_equal(fit.predict(dict(reversed(u.items()))), fit.predict(pd.DataFrame(u)))
    check_result(fit)


def test_records_of_unequal_length_are_never_joined():
    rng = np.random.default_rng(5)
    u = [rng.normal(level, 1, n) for level, n in [(0, 80), (50, 3), (-20, 200)]]
    f = [np.convolve(record, bump(8))[: len(record)] for record in u]
    fit = learn_kernel(u, f, Convolution(8))
    assert_allclose(fit.kernel, bump(8), atol=1e-6)
    assert [np.isnan(record).sum() for record in fit.predict(u)] == [7, 3, 7]


@pytest.mark.parametrize("boundary", ["valid", "periodic"])
def test_radial_blur_is_found(boundary):
    rng = np.random.default_rng(6)
    operator, kernel = RadialConvolution(5, 0.5, boundary), np.exp(-np.arange(6) / 2)
    u = rng.normal(size=(2, 40, 50))
    f = np.reshape([design(operator, image) @ kernel for image in u], u.shape)
    fit = learn_kernel(u, f + rng.normal(0, 0.02, u.shape), operator)
    assert_allclose(fit.kernel, kernel, atol=0.01)
    assert_allclose(fit.predict(u[0]), f[0], atol=0.02)
    assert fit.guarantee.kind == "credible"
    streaked = learn_kernel(u, f + 0.1 * coloured(rng, u.shape, 0.8), operator)
    assert streaked.guarantee.kind == "none"


def test_an_operator_of_ones_own():
    u, f = simulate(Squares(dx=2), bump(6), memory=0.7)
    fit = pickle.loads(pickle.dumps(learn_kernel(u, f, Squares(dx=2))))
    assert_allclose(fit.kernel, bump(6), atol=0.02)
    assert_array_equal(fit.lags, range(1, 7))
    assert_allclose(fit.predict(u[0]), 2 * Squares().features(u[0]) @ fit.kernel + fit.intercept)
    assert fit.noise.coefficients == pytest.approx([0.7], abs=0.05)


def test_features_of_a_subclass_replace_the_fast_path():
    class Doubled(Convolution):
        def features(self, u):
            return 2 * super().features(u)

    u, f = simulate(Convolution(6), bump(6), noise=0)
    assert_allclose(learn_kernel(u, f, Doubled(6)).kernel, bump(6) / 2, atol=1e-6)


def test_unrelated_signals_show_no_response():
    u, f = np.random.default_rng(7).normal(size=(2, 500))
    fit = learn_kernel(u, f, Convolution(20))
    assert str(fit).startswith("The data show no clear response")
    check_result(fit)


RECORD = np.random.default_rng(8).normal(size=50)


@pytest.mark.parametrize(
    ("u", "f", "message"),
    [
        (RECORD, RECORD[1:], r"u has shape \(50,\) and f has shape \(49,\)"),
        ([RECORD] * 2, [RECORD] * 3, "u has 2 records and f has 3"),
        ([RECORD] * 2, [RECORD, RECORD[1:]], "In record 1"),
        ({"a": RECORD, "b": RECORD[1:]}, RECORD, r"u\['b'\] has shape \(49,\)"),
        (RECORD[:8], RECORD[:8], "No record is longer than the stencil of 8"),
        (RECORD.reshape(25, 2), RECORD.reshape(25, 2), "the longest of 25 has 2"),
        (np.ones((2, 2, 50)), np.ones((2, 2, 50)), r"has shape \(2, 2, 50\)"),
        ([], [], r"has shape \(0,\)"),
        ({}, RECORD, "no input"),
        (RECORD, None, r"f has shape \(\)"),
        (RECORD, np.append(RECORD[1:], np.inf), r"f holds inf at index \[49\]"),
        (["a"] * 50, RECORD, "give numbers"),
        (RECORD + 1j, RECORD, "complex"),
    ],
)
def test_bad_records_are_refused(u, f, message):
    with pytest.raises(InputError, match=message):
        learn_kernel(u, f, Convolution(8))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kind", [Convolution, Nonlocal, Aggregation])
def test_data_that_cannot_answer(kind, intercept):
    for u, f, message in [
        (np.full(50, 0.1), RECORD, "'u' is constant"),
        ({"a": RECORD, "b": np.zeros(50)}, RECORD, "'b' is constant"),
        (RECORD, np.zeros(50), "'f' is constant"),
        (RECORD, np.full(50, np.nan), "Only 0 points"),
        (np.where(np.arange(50) % 3, RECORD, np.nan), RECORD, "Only 0 points"),
    ]:
        with pytest.raises(NoEstimateError, match=message):
            learn_kernel(u, f, kind(4), intercept=intercept)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Convolution(0), "lags is 0"),
        (lambda: Convolution(range(5, 0, -1)), "rising range"),
        (lambda: Nonlocal(range(4)), "at least 1"),
        (lambda: Convolution(4, dx=0), "dx is 0"),
        (lambda: Convolution(4, boundary="same"), "boundary is 'same'"),
        (lambda: RadialConvolution(1000), "radius is 1000"),
        (lambda: learn_kernel(RECORD, RECORD, Convolution), "operator is"),
        (lambda: learn_kernel(RECORD, RECORD, Convolution(4), method="ols"), "method is 'ols'"),
        (lambda: learn_kernel(RECORD, RECORD, Convolution(100_000)), "the limit is 8,192"),
        (lambda: learn_kernel(RECORD, RECORD, Nonlocal(range(1, 10**6, 1000))), "GB of memory"),
    ],
)
def test_bad_options_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_features_of_the_wrong_shape_are_refused():
    class Cropped(Operator):
        def features(self, u):
            return np.lib.stride_tricks.sliding_window_view(u, 4)

    with pytest.raises(InputError, match=r"\(47, 4\) for a record of 50 points"):
        learn_kernel(RECORD, RECORD, Cropped())
