import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import toeplitz
from scipy.signal import butter, fftconvolve, filtfilt

from surestat import InputError, NoEstimateError
from surestat.operators import Convolution, learn_kernel, learn_kernels, learn_kernels_from_table
from surestat.operators._input.records import Stack
from surestat.operators._many.noise import moment_covariance
from surestat.operators._many.sums import SharedPasses
from tests.operators.oracles import bump, coloured, design, observed_rows
from tests.support import check_result

OPERATOR = Convolution(24)


def channels(count=12, shape=(3, 1500), lags=24, noise=None, seed=0):
    """Return the input, the outputs and their kernels, each a mixture of two bumps."""
    rng = np.random.default_rng(seed)
    u = coloured(rng, shape, 0.7)
    kernels = rng.normal(size=(count, 2)) @ [bump(lags), np.roll(bump(lags), lags // 8)]
    clean = fftconvolve(u[None], kernels[:, None], axes=2)[..., : shape[1]]
    noise = noise or (lambda rng, shape: coloured(rng, shape, 0.8))
    return u, clean + 5 * noise(rng, clean.shape), kernels


def fitted_together(fits):
    return [name for name, fit in fits.items() if fit.noise.kind == "stationary"]


@pytest.mark.parametrize("boundary", ["valid", "zero", "periodic"])
def test_the_shared_sums_equal_those_of_explicit_rows(boundary):
    rng = np.random.default_rng(0)
    operator = Convolution(range(-2, 5), dx=0.3, boundary=boundary)
    a, b, *outputs = rng.normal(100, 1, size=(5, 3, 150))
    a[1, 40] = np.nan
    for f in outputs:
        f[2, 60:130] = np.nan
    stack = Stack((a, b), outputs[-1], tuple(outputs[:-1]))
    sums = SharedPasses(operator, 3, [0, 2], 64).sums([stack])
    for moment, energy, output in zip(sums.moments, sums.energies, outputs[::2], strict=True):
        x, f = (part - part.mean(axis=0) for part in observed_rows(operator, [a, b], output))
        assert_allclose(sums.normal, x.T @ x, atol=1e-9)
        assert_allclose([*moment, energy], [*f @ x, f @ f], atol=1e-9)


def test_the_covariance_of_the_moments_is_that_of_the_true_noise():
    rng, operator = np.random.default_rng(1), Convolution(4)
    a = coloured(rng, (1, 2000), 0.5)
    b = np.roll(a, 2) + rng.normal(size=a.shape)
    noise = coloured(rng, (100, 1, 2000), 0.7)
    passes, stack = (
        SharedPasses(operator, 100, [*range(100)], 256),
        Stack((a, b), noise[0], (*noise[1:],)),
    )
    sums = passes.sums([stack])
    spectra = passes.spectra(sums, np.zeros((100, 8)), [stack])
    found = moment_covariance(spectra, spectra.residuals.mean(axis=0), operator.lags)
    x = np.hstack([design(operator, u[0])[3:] / u.std() for u in (a, b)])
    expected = x.T @ toeplitz(0.7 ** np.arange(len(x))) @ x
    assert_allclose(found, expected, atol=0.05 * expected.max())


NOISES = {
    "white": lambda rng, shape: rng.normal(size=shape),
    "filtered": lambda rng, shape: 3 * filtfilt(*butter(4, 0.15), rng.normal(size=shape)),
    "of many colours": lambda rng, shape: np.array(
        [coloured(rng, shape[1:], memory) for memory in np.linspace(-0.3, 0.95, shape[0])]
    ),
}


@pytest.mark.parametrize("noise", NOISES)
def test_each_band_holds_its_level(noise):
    u, f, kernels = channels(100, noise=NOISES[noise])
    fits = learn_kernels(u, dict(enumerate(f)), OPERATOR)
    assert len(fitted_together(fits)) >= 97
    assert all(fit.guarantee.kind == "credible" for fit in fits.values())
    low, high = np.swapaxes([fit.band() for fit in fits.values()], 0, 1)
    assert np.mean((low <= kernels) & (kernels <= high)) > 0.92
    gains = [(fit.gain(), kernel.sum()) for fit, kernel in zip(fits.values(), kernels, strict=True)]
    assert np.mean([gain.low <= true <= gain.high for gain, true in gains]) >= 0.87


def test_together_is_nearly_as_good_as_one_by_one():
    u, f, kernels = channels()
    fits = learn_kernels(u, dict(enumerate(f)), OPERATOR)
    singles = [learn_kernel(u, own, OPERATOR) for own in f]
    errors = [
        np.linalg.norm([fit.kernel for fit in own] - kernels) for own in (fits.values(), singles)
    ]
    assert errors[0] < 1.2 * errors[1]
    assert (fits[3].rows, fits[3].r_squared) == (
        singles[3].rows,
        pytest.approx(singles[3].r_squared, abs=0.01),
    )
    assert_allclose(
        fits[3].predict(u[0]), design(OPERATOR, u[0]) @ fits[3].kernel + fits[3].intercept
    )
    assert_allclose(np.diag(fits[3].covariance), fits[3].stderr ** 2)
    check_result(fits)
    check_result(fits[3])


def test_several_inputs_and_outputs_in_different_units():
    u, f, kernels = channels()
    other, units = coloured(np.random.default_rng(5), u.shape, 0.3), 10.0 ** np.arange(-6, 6)
    f += fftconvolve(other, bump(24)[None])[:, :1500]
    outputs = dict(enumerate(f * units[:, None, None]))
    fits = learn_kernels({"u": u, "other": 1e5 * other + 1e7}, outputs, Convolution(24, dx=2))
    assert len(fitted_together(fits)) == 12
    found = 2 * np.array([fit.kernel for fit in fits.values()]) / units[:, None, None]
    assert_allclose(found[:, 0], kernels, atol=0.25)
    assert_allclose(1e5 * found[:, 1].mean(axis=0), bump(24), atol=0.1)


def test_an_output_with_a_fault_of_its_own_is_fitted_by_itself():
    u, f, _ = channels()
    f[0, 1, 500], f[5, 2, 700] = np.nan, -999
    fits = learn_kernels(u, dict(enumerate(f)), OPERATOR)
    assert set(fits) - set(fitted_together(fits)) == {0, 5}
    assert fits[1].rows == fits[0].rows + 1
    assert [cell.value for cell in fits[5].left_out] == [-999]
    f[7] = 3.0
    with pytest.raises(NoEstimateError, match=r"For the output 7: .* is constant"):
        learn_kernels(u, dict(enumerate(f)), OPERATOR)


def test_a_bad_input_is_left_out_for_every_output():
    u, f, _ = channels(8, shape=(1, 1500))
    u[0, 300] = -999
    fits = learn_kernels(u, dict(enumerate(f)), OPERATOR)
    assert all(fit.left_out[0].value == -999 for fit in fits.values())


def test_tails_are_followed_and_feedback_withdraws_the_guarantee():
    u, f, kernels = channels(lags=48)
    f[2] += 3 * np.roll(u, -1, axis=1)
    fits = learn_kernels(u, dict(enumerate(f)), Convolution(16))
    assert {fit.kernel.shape for fit in fits.values()} == {(16,)}
    gains = [fit.gain(0.999) for fit in fits.values()]
    covered = [
        gain.low < true < gain.high for gain, true in zip(gains, kernels.sum(axis=1), strict=True)
    ]
    assert np.delete(covered, 2).all()
    assert [name for name, fit in fits.items() if fit.guarantee.kind == "none"] == [2]
    assert str(fits).startswith("The data break a premise for 2")


def test_frames_tables_lists_and_dask_arrays_agree():
    (u,), f, _ = channels(8, shape=(1, 3000))
    outputs = {f"ch{index}": own for index, (own,) in enumerate(f)}
    expected = learn_kernels(u, outputs, OPERATOR).to_table()
    table = pd.DataFrame(outputs).assign(u=u, time=np.arange(3000) / 128)
    for fits in (
        learn_kernels(table[["u"]], table[list(outputs)], OPERATOR),
        learn_kernels([u], {name: [own] for name, own in outputs.items()}, OPERATOR),
        learn_kernels(da.from_array(u), outputs, OPERATOR),
        learn_kernels_from_table(table[::-1], OPERATOR, inputs="u", targets=list(outputs)),
    ):
        assert_array_equal(fits.to_table()["output"], expected["output"])
        assert_allclose(fits.to_table()["upper"], expected["upper"], atol=1e-7)


def test_a_few_outputs_are_fitted_exactly_as_by_learn_kernel():
    u, f, _ = channels(2)
    z = np.random.default_rng(0).normal(size=u.shape)
    fits = learn_kernels(u, {"a": f[0], "b": f[1]}, OPERATOR, covariates={"z": z})
    for fit, own in zip(fits.values(), f, strict=True):
        assert_array_equal(fit.kernel, learn_kernel(u, own, OPERATOR, covariates={"z": z}).kernel)
    with pytest.raises(InputError, match="give the outputs as a dict"):
        learn_kernels(u, f, OPERATOR)


def test_automatic_lags_are_those_of_the_longest_response():
    u, f, kernels = channels(lags=100)
    fits = learn_kernels(u, dict(enumerate(f)), Convolution("auto"))
    assert len(fitted_together(fits)) == 12
    assert {len(fit.lags) for fit in fits.values()} == {128}
    assert_allclose([fit.kernel[:100] for fit in fits.values()], kernels, atol=0.2)
