"""Simulated error rates of the default test, within bounds from their Monte Carlo error."""

import numpy as np
import pytest
from sklearn.datasets import load_diabetes

from surestat.twosample import compare
from surestat.twosample._omnibus.features import sums
from tests.support import rate_bounds
from tests.twosample.nulls import NULLS
from tests.twosample.tables import subjects

pytestmark = pytest.mark.filterwarnings("ignore::surestat.SurestatWarning")


def pvalues(null, runs):
    for seed in range(runs):
        rng = np.random.default_rng([NULLS.index(null), seed])
        x, y, groups = null(rng)
        yield compare(x, y, groups=groups, n_resamples=99, rng=rng).pvalue


@pytest.mark.parametrize(
    ("runs", "level"), [(60, 0.3), pytest.param(1000, 0.05, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("null", NULLS)
def test_level(null, runs, level):
    low, high = rate_bounds(level, runs)
    assert low <= np.mean(np.fromiter(pvalues(null, runs), float) <= level) <= high


@pytest.mark.parametrize("compiled_from", [0, np.inf])
def test_rounding_in_long_bins_of_few_values_is_not_a_difference(monkeypatch, compiled_from):
    monkeypatch.setattr(sums, "COMPILED_FROM_VALUES", compiled_from)
    rng = np.random.default_rng(0)
    x, y = ({"flag": rng.random(n) < 0.3, "third": np.full(n, 1 / 3)} for n in (600_000, 70_000))
    result = compare(x, y, n_resamples=199, rng=rng)
    assert min(result.pvalue, *result.column_pvalues.values()) > 0.02


def correlations_and_two_columns_change(rng):
    x, y = rng.normal(size=(2, 60, 6))
    y = 0.6 * y + 0.8 * rng.normal(size=(60, 1))
    return x, y * [3, 1, 1, 1, 1, 1] + [0, 2, 0, 0, 0, 0]


def only_marginals_change(rng):
    x, y = (z + rng.normal(size=(len(z), 1)) for z in np.split(rng.standard_t(3, (130, 5)), [50]))
    y[:, 0], y[:, 1] = np.exp(y[:, 0]), 10 * y[:, 1] + 5
    y[rng.random(80) < 0.3, 2] = np.nan
    return x, y


def halves_of_a_real_table(rng):
    return np.split(rng.permutation(load_diabetes().data), 2)


def nearly_equal_flags(rng):
    flags = (rng.random((660, 1)) < 0.3) ^ (rng.random((660, 3)) < 0.01)
    return flags[:60], flags[60:]


def correlated_rare_flags(rng):
    flags = 3 * rng.normal(size=(1030, 1)) + rng.normal(size=(1030, 6)) > 4
    return flags[:30], flags[30:]


def names_a_pair(x, y, groups, rng):
    """Pairs are named only where the samples differ, so move y without changing its ranks."""
    result = compare(x + 0.0, y + 1000.0, groups=groups, n_resamples=39, rng=rng)
    return bool(result.changed_pairs) if result.pvalue <= 0.05 else np.nan


RUNS = [40, pytest.param(1500, marks=pytest.mark.slow)]


@pytest.mark.parametrize("runs", RUNS)
def test_an_unchanged_column_is_rarely_named_while_others_change(runs):
    rng = np.random.default_rng(0)
    results = (compare(*correlations_and_two_columns_change(rng), rng=rng) for _ in range(runs))
    false = [any(column.name > 1 for column in result.changed_columns) for result in results]
    assert np.mean(false) <= rate_bounds(0.05, runs)[1]


@pytest.mark.parametrize("runs", RUNS)
@pytest.mark.parametrize(
    "draw",
    [only_marginals_change, halves_of_a_real_table, nearly_equal_flags, correlated_rare_flags],
)
def test_an_unchanged_pair_is_rarely_named(draw, runs):
    rng = np.random.default_rng(0)
    false = [names_a_pair(*draw(rng), None, rng) for _ in range(runs)]
    assert np.nanmean(false) <= rate_bounds(0.05, runs)[1]


@pytest.mark.slow
def test_a_few_large_groups_do_not_get_a_pair_named():
    rng, false = np.random.default_rng(0), []
    for _ in range(1500):
        x, in_x = subjects(rng, rng.choice([2, 20], 20, p=[0.8, 0.2]))
        y, in_y = subjects(rng, rng.choice([2, 20], 60, p=[0.2, 0.8]), first=20)
        false.append(names_a_pair(x, y, (in_x, in_y), rng))
    assert np.nanmean(false) <= rate_bounds(0.05, len(false))[1]
