"""Bins, permutations and adjusted p-values against plain computations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from statsmodels.stats.multitest import multipletests

from surestat.twosample._resampling.bins import assign_rows
from surestat.twosample._resampling.permutations import StratifiedPermutations
from surestat.twosample._resampling.pvalues import holm


def test_the_assignment_fills_every_bin_and_is_uniform():
    rng, runs = np.random.default_rng(0), 400
    first_bin = np.zeros(601)
    for _ in range(runs):
        bins = assign_rows([(0, 7), (7, 7), (7, 601)], [(0, 500)], rng)
        assigned = np.concatenate([assignments() for assignments in bins.assignments[0]]) // 2
        assert np.bincount(assigned).tolist() == [3] * 200 + [1]
        first_bin += assigned < 20
    assert stats.chisquare(first_bin).pvalue > 0.001


def test_shuffles_keep_the_counts_of_each_stratum_and_have_unit_variance():
    labellings = StratifiedPermutations(
        np.array([1, 0, 1, 0, 0, 0, 1], bool), np.array([0, 0, 1, 1, 1, 1, 1])
    )
    contrasts = np.hstack(list(labellings.shuffled(20_000, np.random.default_rng(0))))
    assert set((contrasts[:2] > 0).sum(0)) == {1}
    assert set((contrasts[2:] > 0).sum(0)) == {2}
    feature = labellings.centre(np.arange(7.0) ** 2)
    assert np.var(feature @ contrasts) == pytest.approx(feature @ feature, rel=0.03)


@given(arrays(float, st.integers(1, 20), elements=st.floats(0, 1)))
def test_holm_agrees_with_statsmodels(pvalues):
    np.testing.assert_allclose(holm(pvalues), multipletests(pvalues, method="holm")[1])
