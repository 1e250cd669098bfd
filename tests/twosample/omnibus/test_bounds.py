"""The distances and their confidence bounds, against known truths."""

import numpy as np
import pytest
from scipy import stats

from surestat.twosample import compare
from surestat.twosample._omnibus.findings.bounds import ks_margin
from tests.support import rate_bounds
from tests.twosample.tables import series, subjects

pytestmark = pytest.mark.filterwarnings("ignore::surestat.SurestatWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("n", "m"), [(500, 500), (100, 3000)])
def test_the_margin_is_a_quantile_of_the_sum_of_two_rayleigh_variables(rng, n, m):
    total = rng.rayleigh(size=(400_000, 2)) @ (0.5 / np.sqrt([n, m]))
    assert ks_margin(n, m, 0.02) == pytest.approx(np.quantile(total, 0.99), rel=0.01)


def test_the_distance_agrees_with_scipy(rng):
    x, y = rng.normal(size=5000), rng.normal(0.3, 1.4, size=4000)
    expected = stats.ks_2samp(x, y).statistic
    assert compare(x, y, rng=rng).columns[0].distance == pytest.approx(expected, abs=0.005)


def independent(rng):
    x, y = ({"a": rng.normal(size=400), "b": rng.random(400)} for _ in "xy")
    x["c"], y["c"] = (rng.choice(list("uvw"), 400, p=p) for p in ([0.6, 0.4, 0], [0.3, 0.4, 0.3]))
    y["a"] += 1
    shift = 2 * stats.norm.cdf(0.5) - 1
    # Where "c" is u, the second density is half the first; where it is v, they are equal.
    overlap = (
        0.4 * (1 - shift)
        + 0.6 * stats.norm.sf(0.5 + np.log(2))
        + 0.3 * stats.norm.cdf(np.log(2) - 0.5)
    )
    return x, y, None, [shift, 0, 0.3], 1 - overlap


def in_time_order(rng):
    shift = 2 * stats.norm.cdf(1) - 1
    return (
        series(rng, 1000, 0.8, 2),
        series(rng, 1000, 0.8, 2) + np.array([2, 0]),
        None,
        [shift, 0],
        shift,
    )


def in_groups(rng):
    (x, in_x), (y, in_y) = subjects(rng, [20] * 50), subjects(rng, [20] * 50, first=50)
    shift = 2 * stats.norm.cdf(1) - 1
    return x, y + np.array([2 * np.sqrt(2), 0]), (in_x, in_y), [shift, 0], shift


@pytest.mark.parametrize("runs", [6, pytest.param(400, marks=pytest.mark.slow)])
@pytest.mark.parametrize("draw", [independent, in_time_order, in_groups])
def test_all_bounds_cover_at_once_and_are_informative(rng, draw, runs):
    missed, shares = [], []
    for _ in range(runs):
        x, y, groups, distances, whole = draw(rng)
        result = compare(x, y, groups=groups, n_resamples=99, rng=rng)
        low, high = np.array([column.distance_interval for column in result.columns.values()]).T
        missed.append(
            np.any((low > distances) | (high < distances)) or result.changed_share > whole
        )
        shares.append(result.changed_share / whole)
    assert np.mean(missed) <= rate_bounds(0.05, runs)[1]
    assert np.mean(shares) > 0.3


def test_many_equal_rows_show_that_nothing_moved(rng):
    result = compare(*rng.normal(size=(2, 30_000, 3)), rng=rng)
    assert result.changed_share == 0
    assert max(column.distance_interval[1] for column in result.columns.values()) < 0.03
    assert "no column moved by more than 0.02" in result.summary().notes[0]


def test_the_changed_share_sees_what_no_column_shows(rng):
    x, y = rng.normal(size=(2, 3000, 4))
    x[:, 1] = 0.95 * x[:, 0] + np.sqrt(1 - 0.95**2) * x[:, 1]
    result = compare(x, y, rng=rng)
    assert not result.changed_columns
    assert 0.35 < result.changed_share < 0.56


def test_a_few_wrong_rows_give_a_small_changed_share(rng):
    x, y = rng.normal(size=(2, 5000, 3))
    y[rng.choice(5000, 100, replace=False), 0] = 999
    assert 0.005 < compare(x, y, rng=rng).changed_share <= 0.02


@pytest.mark.parametrize(("levels", "moved"), [(300, 0), (300, 0.3), (3000, 0), (3000, 1)])
def test_every_level_counts_and_rare_ones_do_not_inflate_the_distance(rng, levels, moved):
    x, y = rng.integers(levels, size=(2, 4000))
    y += levels * (rng.random(4000) < moved)
    column = compare({"code": x.astype(str)}, {"code": y.astype(str)}, rng=rng).columns["code"]
    assert column.distance == pytest.approx(moved, abs=0.07)
    assert moved / 2 <= column.distance_interval[0] <= moved <= column.distance_interval[1]
