"""The test of equal rank correlation against scipy and the jackknife."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from surestat.twosample._omnibus.findings.pairs import _correlations, spearman


def test_correlations_with_gaps_are_those_of_the_complete_rows():
    rng = np.random.default_rng(0)
    ranks = rng.integers(0, 9, (3, 200)) + rng.integers(0, 9, 200)
    ranks[:2][rng.random((2, 200)) < 0.2] = -1
    middles = [stats.rankdata(np.where(own < 0, np.nan, own), nan_policy="omit") for own in ranks]
    rho, rows = _correlations(ranks)
    np.testing.assert_allclose(rho, pd.DataFrame(middles).T.corr())
    np.testing.assert_array_equal(rows, (ranks >= 0).astype(int) @ (ranks >= 0).T)


def test_spearman_agrees_with_scipy_and_its_influence_with_the_jackknife():
    rng = np.random.default_rng(0)
    a = rng.poisson(3, 300)
    b = a + rng.poisson(2, 300)
    rho, influence = spearman(a, b)
    assert rho == pytest.approx(stats.spearmanr(a, b).statistic)
    without = [stats.spearmanr(np.delete(a, i), np.delete(b, i)).statistic for i in range(30)]
    np.testing.assert_allclose(
        influence[:30], 299 * (rho - np.array(without)), atol=0.02, rtol=0.02
    )
