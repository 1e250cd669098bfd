"""The statistics of the default test against plain computations."""

from itertools import combinations

import numpy as np
import pytest

from surestat.twosample._omnibus.statistics.marginals import ColumnFeatures, permutation_pvalues
from surestat.twosample._resampling.permutations import StratifiedPermutations


def test_a_columns_pvalue_agrees_with_all_relabellings():
    feature = np.array([9.0, 7, 8, 3, 6, 1, 5, 2, 4, 0, -1, -2, 3.5, -3])
    feature = (feature - feature.mean()) / np.linalg.norm(feature - feature.mean())
    splits = [abs(feature[list(part)].sum()) for part in combinations(range(14), 5)]
    exact = np.mean(np.array(splits) >= splits[0] - 1e-9)
    column = ColumnFeatures(feature[None], np.ones(1), np.array([1]))
    labellings, rng = (
        StratifiedPermutations(np.arange(14) < 5, np.zeros(14, int)),
        np.random.default_rng(0),
    )
    found = [permutation_pvalues(column, labellings, 20_000, rng)[0] for _ in range(30)]
    assert np.mean(found) == pytest.approx(exact, rel=0.1)
