import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

from benchmarks.operators.problems import KERNELS
from surestat.operators import Aggregation, Convolution, Nonlocal, learn_kernel
from tests.operators.oracles import bump, simulate
from tests.support import data_file


def covered(band, kernel):
    return np.mean((band[0] <= kernel) & (kernel <= band[1]))


def trials(repeats, memory):
    """Yield the operator, the kernel and the records of each setting."""
    for seed, shape in enumerate(list(KERNELS.values()) * repeats):
        operator = (Convolution, Nonlocal, Aggregation)[(seed + seed // 12) % 3](64, dx=1 / 64)
        kernel, noise = shape(np.array(operator.lags) / 64), (0.03, 0.3)[seed // 12 % 2]
        yield operator, kernel, *simulate(operator, kernel, noise=noise, memory=memory, seed=seed)


def test_the_default_beats_dartr_and_ridge():
    errors = [
        [
            learn_kernel(u, f, operator, method=m).relative_error(kernel)
            for m in ("evidence", "dartr", "ridge")
        ]
        for operator, kernel, u, f in trials(2, memory=0)
    ]
    ours, dartr, ridge = np.exp(np.log(errors).mean(axis=0))
    assert dartr > 2 * ours
    assert ridge > 3 * ours


@pytest.mark.parametrize("repeats", [1, pytest.param(24, marks=pytest.mark.slow)])
@pytest.mark.parametrize("memory", [0, 0.9])
def test_both_bands_cover(memory, repeats):
    shares = []
    for operator, kernel, u, f in trials(repeats, memory):
        fit = learn_kernel(u, f, operator)
        shares.append(
            [covered(fit.band(), kernel), covered(fit.resolved_band(), fit.resolve(kernel))]
        )
    error = np.std(shares, axis=0) / np.sqrt(len(shares))
    assert (np.mean(shares, axis=0) > 0.92 - 2 * error).all()
    assert (np.mean(shares, axis=0) < 0.99 + 2 * error).all()


def test_the_band_covers_when_the_data_are_weak():
    operator, shares = Convolution(24), []
    for seed, shape in enumerate(list(KERNELS.values()) * 8):
        kernel = shape(np.arange(24) / 24)
        u, f = simulate(operator, kernel, shape=(1, 100), noise=0.5, seed=seed)
        shares.append(covered(learn_kernel(u, f, operator).band(), kernel))
    assert np.mean(shares) > 0.95 - 2 * np.std(shares) / np.sqrt(len(shares))


def test_a_few_gaps_do_not_hide_oscillating_noise():
    u, f = simulate(Convolution(16), bump(16), noise=0)
    rng = np.random.default_rng(1)
    f += 0.1 * lfilter([1], [1, -1.5, 0.8], rng.normal(size=f.shape))
    f[rng.random(f.shape) < 0.04] = np.nan
    noise = learn_kernel(u, f, Convolution(16)).noise
    assert noise.coefficients == pytest.approx([1.5, -0.8], abs=0.05)


def test_correlated_noise_is_found_and_white_noise_is_left_alone():
    operator = Convolution(16)
    assert learn_kernel(*simulate(operator, bump(16)), operator).noise.kind == "white"
    u, f = simulate(operator, bump(16), shape=(8, 2000), memory=0.9)
    assert learn_kernel(u, f, operator).noise.coefficients == pytest.approx([0.9], abs=0.02)
    assert learn_kernel(u, f, operator, noise="white").noise.kind == "white"
    f[:, np.arange(2000) % 7 > 0] = np.nan
    scattered = learn_kernel(u, f, operator).noise
    assert scattered.kind == "continuous"
    assert scattered.coefficients == pytest.approx([0.9], abs=0.02)


@pytest.mark.parametrize("name", ["two bumps", "sine with steps", "singular"])
def test_a_thousand_lags_keep_the_accuracy(name):
    operator, kernel = Convolution(1024), KERNELS[name](np.arange(1024) / 1024)
    u, f = simulate(operator, kernel, shape=(4, 6000))
    assert learn_kernel(u, f, operator).relative_error(kernel) < 0.015


@pytest.mark.parametrize("lags", [300, 500])
def test_a_kernel_that_is_rough_at_every_lag_gets_every_lag(lags):
    operator, kernel = Convolution(lags), np.random.default_rng(0).normal(size=lags)
    fit = learn_kernel(*simulate(operator, kernel, shape=(4, 3000)), operator)
    assert fit.relative_error(kernel) < 0.06
    assert covered(fit.band(), kernel) > 0.9


def test_gas_furnace():
    u, f = pl.read_csv(data_file("operators/gas_furnace.csv")).to_numpy().T
    fit = learn_kernel(u[:200], f[:200], Convolution(25))
    assert np.sqrt(np.mean((fit.predict(u) - f)[200:] ** 2)) <= 1.02 * 1.392


@pytest.mark.slow
def test_groundwater():
    table = pl.read_csv(data_file("operators/groundwater_nb1.csv"), infer_schema_length=None)
    early = table.filter(pl.col("date") < "2005")
    fit = learn_kernel(early["rain", "evap"], early["head"], Convolution(1000))
    errors = (fit.predict(table) - table["head"].to_numpy())[len(early) :]
    assert fit.noise.kind == "continuous"
    assert np.sqrt(np.nanmean(errors**2)) <= 0.11
