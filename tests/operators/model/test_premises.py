"""Records that break a premise are fitted right, or lose the guarantee. Clean ones keep it."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

from benchmarks.operators import field
from surestat.operators import Convolution, learn_kernel
from tests.support import data_file


@pytest.mark.parametrize("repeats", [2, pytest.param(40, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", field.HANDLED)
def test_the_band_covers(name, repeats):
    found = field.outcome(field.HANDLED[name], repeats)
    # The coverage of one record has a standard deviation of at most 0.1.
    assert found.band > 0.95 - 2 * 0.1 / np.sqrt(repeats)
    assert found.gain * repeats >= binom.ppf(0.01, repeats, 0.9)
    assert found.withdrawn * repeats <= binom.ppf(0.99, repeats, 0.02)


@pytest.mark.parametrize("repeats", [6, pytest.param(300, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", field.CLEAN)
def test_clean_records_keep_their_guarantee_and_their_cells(name, repeats):
    found = field.outcome(field.CLEAN[name], repeats)
    assert (found.withdrawn + found.lost_cell) * repeats <= binom.ppf(0.95, repeats, 0.02) + 1e-9


@pytest.mark.parametrize("name", field.WITHDRAWN)
def test_feedback_withdraws_the_guarantee(name):
    fit, _ = field.WITHDRAWN[name](np.random.default_rng(0))
    assert fit.guarantee.kind == "none"
    assert fit.guarantee.statement.startswith("'f' moves before 'u' does")


def test_a_response_before_the_first_lag_withdraws_the_guarantee():
    rng = np.random.default_rng(1)
    u = rng.normal(size=1000)
    f = field.convolve(u, 0.7 ** np.arange(12)) + rng.normal(size=1000)
    assert learn_kernel(u, f, Convolution(range(2, 12))).guarantee.kind == "none"
    assert learn_kernel(u, f, Convolution(12)).guarantee.kind == "credible"


def test_a_fit_that_nearly_interpolates_has_no_guarantee():
    rng = np.random.default_rng(2)
    u = rng.normal(size=130)
    f = field.convolve(u, rng.normal(size=60)) + 0.01 * rng.normal(size=130)
    fit = learn_kernel(u, f, Convolution(60))
    assert fit.guarantee.statement.startswith("The fit has 60 unknowns for 71 points")


def test_a_fit_that_is_worse_than_a_constant_has_no_guarantee():
    # The slow part of the input has no effect and the fast part has, which no short kernel gives.
    rng = np.random.default_rng(3)
    slow, fast = 5 * np.sin(np.arange(2000) / 90), rng.normal(size=2000)
    f = fast + 0.01 * rng.normal(size=2000)
    fit = learn_kernel(slow + fast, f, Convolution(1), tail="none")
    assert fit.r_squared < -1
    assert fit.guarantee.statement.startswith("The fit is worse than no fit")


@pytest.mark.parametrize("noise", [0.3, 1.0])
def test_the_band_covers_a_delayed_exponential_where_it_is_not_zero(noise):
    fits = [field.delayed_exponential(noise, rng) for rng in np.random.default_rng(4).spawn(8)]
    assert np.mean([field.band_covers(*fit)[16:32] for fit in fits]) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("lags", [100, 400])
def test_the_robot_arm_has_no_guarantee(lags):
    u, f = pl.read_csv(data_file("operators/robot_arm.csv")).to_numpy()[:800].T
    assert learn_kernel(u, f, Convolution(lags)).guarantee.kind == "none"
