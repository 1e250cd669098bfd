import numpy as np
from numpy.testing import assert_array_equal
from scipy.stats import kstest

from surestat.conformal._input.hashing import row_uniforms, salted_seed


def test_the_seed_follows_the_target_but_not_its_unit():
    y = np.sort(np.random.default_rng(0).normal(size=50))
    assert salted_seed(0, y) == salted_seed(0, 1e6 * y - 1000)
    assert len({salted_seed(0, y), salted_seed(1, y), salted_seed(0, y**3)}) == 3


def test_row_uniforms_are_uniform_and_belong_to_the_row():
    X = np.arange(4000.0).reshape(-1, 2)
    assert kstest(row_uniforms(X, 0), "uniform").pvalue > 0.001
    assert kstest([row_uniforms(X[:1], seed)[0] for seed in range(500)], "uniform").pvalue > 0.001
    assert_array_equal(row_uniforms(X[5:9], 3), row_uniforms(X, 3)[5:9])
