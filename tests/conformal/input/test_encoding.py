from functools import reduce
from operator import add

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import kstest

from surestat.conformal._input.hashing import row_uniforms
from surestat.conformal._input.tally import Tally


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("rows", [300, 30_000])
def test_a_tally_depends_on_the_values_alone(rows, offset):
    values = np.random.default_rng(0).normal(offset, 2, rows)
    whole = Tally.of(values)
    parts = reduce(add, map(Tally.of, np.split(np.sort(values)[::-1], [0, 7, rows // 2])))
    assert (parts.centre(), parts.scale()) == (whole.centre(), whole.scale())
    assert whole.centre() == pytest.approx(np.median(values), abs=0.05)
    assert whole.scale() == pytest.approx(values.std(), rel=0.02)


def test_row_uniforms_are_uniform_and_belong_to_the_row():
    X = np.arange(4000.0).reshape(-1, 2)
    assert kstest(row_uniforms(X, 0), "uniform").pvalue > 0.001
    assert kstest([row_uniforms(X[:1], seed)[0] for seed in range(500)], "uniform").pvalue > 0.001
    assert_array_equal(row_uniforms(X[5:9], 3), row_uniforms(X, 3)[5:9])
