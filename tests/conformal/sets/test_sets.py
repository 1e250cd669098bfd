from fractions import Fraction
from math import ceil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.stats import betabinom

from surestat.conformal._sets.ranks import (
    conformal_pvalue,
    conformal_rank,
    coverage_range,
    rows_needed,
)
from surestat.conformal._sets.sets import Sets
from tests.conformal.ridge.oracles import holds

PIECES = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9), st.integers(0, 9)), max_size=9)


def test_ranks_are_those_of_exact_arithmetic():
    for percent in range(1, 100):
        level = percent / 100
        for n in (1, 8, 9, 19, 99, 199, 10**9 - 1):
            assert conformal_rank(level, n) == ceil(Fraction(percent, 100) * (n + 1))
            assert (conformal_rank(level, n) <= n) == (n >= rows_needed(level))


@pytest.mark.parametrize("n", [1, 9, 19, 99, 199, 999])
def test_a_pvalue_exceeds_one_minus_the_level_just_for_members(n):
    counts = np.arange(n + 1)
    pvalues = conformal_pvalue(counts, n)
    assert pvalues == pytest.approx((counts + 1) / (n + 1), abs=2e-15)
    for level in [*np.arange(1, 1000) / 1000, *np.linspace(0.05, 0.95, 19)]:
        members = counts >= n + 1 - conformal_rank(level, n)
        assert_array_equal(pvalues > 1 - level, members)
        assert_array_equal(pvalues > round(1 - level, 3), members)


def test_the_range_of_coverage_is_beta_binomial():
    expected = np.array(betabinom.interval(0.99, 500, 180, 20)) / 500
    assert coverage_range(0.9, 199, 500) == pytest.approx(expected)


def as_sets(pieces):
    rows, low, high = np.array(pieces, dtype=int).reshape(-1, 3).T
    return Sets.from_pieces(3, rows, low.astype(float), high.astype(float))


@given(PIECES, PIECES)
def test_sets_unite_and_intersect(first, second):
    both = as_sets(first).intersect(as_sets(second))
    for value in np.arange(-1, 10, 0.5):
        inside = [
            [any(r == row and a <= value <= b for r, a, b in pieces) for row in range(3)]
            for pieces in (first, second)
        ]
        assert_array_equal([holds(own, value) for own in as_sets(first).split()], inside[0])
        assert_array_equal([holds(own, value) for own in both.split()], np.logical_and(*inside))
    for pieces, hull in zip(both.split(), both.hull(), strict=True):
        assert (pieces[1:, 0] > pieces[:-1, 1]).all()
        assert_array_equal(hull, pieces.ravel()[[0, -1]] if len(pieces) else [np.nan] * 2)
