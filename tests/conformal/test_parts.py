from fractions import Fraction
from functools import reduce
from math import ceil
from operator import add

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.stats import betabinom, kstest

from surestat.conformal._hashing import row_uniforms
from surestat.conformal._ranks import conformal_rank, coverage_range, rows_needed
from surestat.conformal._ridge.envelope import Parabolas, lower_envelope
from surestat.conformal._sets import Sets
from surestat.conformal._tally import Tally
from tests.conformal.ridge_oracle import holds

PIECES = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9), st.integers(0, 9)), max_size=9)


def test_ranks_are_those_of_exact_arithmetic():
    for percent in range(1, 100):
        level = percent / 100
        for n in (1, 8, 9, 19, 99, 199, 10**9 - 1):
            assert conformal_rank(level, n) == ceil(Fraction(percent, 100) * (n + 1))
            assert (conformal_rank(level, n) <= n) == (n >= rows_needed(level))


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


def test_the_envelope_is_the_lowest_parabola():
    # Small whole numbers make many of them equal, tangent or concurrent.
    curves = Parabolas(*np.random.default_rng(0).integers(1, 4, (3, 200, 6)).astype(float))
    far = np.full(200, np.inf)
    rows, lowest, start, stop = lower_envelope(curves, np.zeros(200), -far, far)
    assert_array_equal(
        Sets.from_pieces(200, rows, start, stop).split(), [[[-np.inf, np.inf]]] * 200
    )
    for y in np.linspace(-9, 9, 73):
        here = (start <= y) & (y <= stop)
        assert curves(y)[rows[here], lowest[here]] == pytest.approx(
            curves(y).min(axis=1)[rows[here]]
        )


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
