"""The test of equal rank correlation against scipy and the jackknife."""

import numpy as np
import pytest
from scipy import stats

from surestat.twosample._omnibus.findings.pairs import spearman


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
