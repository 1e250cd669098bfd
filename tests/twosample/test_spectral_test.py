import math
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.spatial.distance import pdist

from surestat import InputError
from surestat.twosample import spectral_test
from surestat.twosample._spectral.calibration import calibrate_published
from tests.support import check_result, rate_bounds

FORMS = [8, None]
NULLS = {
    "normal": lambda rng: (rng.normal(size=(30, 3)), rng.normal(size=(30, 3))),
    "heavy, unequal": lambda rng: (rng.standard_cauchy((50, 2)), rng.standard_cauchy((9, 2))),
    "sorted": lambda rng: (np.sort(rng.normal(size=25)), np.sort(rng.normal(size=40))[::-1]),
    "counts": lambda rng: (rng.poisson(1, (30, 2)), rng.poisson(1, (20, 2))),
}


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    return rng.normal(size=(80, 3)), rng.normal(size=(60, 3))


def rejection_rate(draw, runs, **options):
    generators = map(np.random.default_rng, range(runs))
    return np.mean([spectral_test(*draw(rng), rng=rng, **options).rejected for rng in generators])


@pytest.mark.parametrize("runs", [120, pytest.param(2000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("n_features", [3, None])
@pytest.mark.parametrize("null", NULLS)
def test_shared_calibration_holds_its_level_with_few_permutations(null, n_features, runs):
    low, high = rate_bounds(0.05, runs)
    assert low <= rejection_rate(NULLS[null], runs, n_features=n_features, n_resamples=39) <= high


def test_published_calibration_loses_its_level_and_says_so(samples):
    options = {"calibration": "published", "n_features": 4}
    assert rejection_rate(NULLS["normal"], 80, n_resamples=39, **options) > rate_bounds(0.05, 80)[1]
    few = spectral_test(*samples, n_resamples=1798, **options).guarantee
    assert few.kind == "none"
    assert "at least 1,799" in few.statement
    assert spectral_test(*samples, n_resamples=1799, **options).guarantee.kind == "finite-sample"


@pytest.mark.parametrize("permutations", [10, 60, 119, 359])
def test_published_calibration_is_the_order_statistic_rule(permutations):
    rng, candidates, decisions = np.random.default_rng(0), 6, set()
    rank = math.ceil((1 - 0.05 / candidates) * permutations)
    for _ in range(100):
        values = rng.normal(size=(candidates, 1 + permutations))
        values[:, 0] += 1
        expected = (values[:, 0] >= np.sort(values[:, 1:])[:, rank - 1]).any()
        assert (calibrate_published(values, np.zeros((6, 1)), 0.05).pvalue <= 0.05) == expected
        decisions.add(expected)
    assert decisions == {True, False}


@pytest.mark.parametrize("permutations", [119, 120, 200, 500])
def test_enough_published_permutations_keep_the_level_in_the_worst_case(permutations):
    # The candidates are extreme on different labellings, and each labelling is observed in turn.
    labellings = np.arange(permutations + 1.0)
    values = np.array([np.roll(labellings, 20 * i) for i in range(6)])
    turns = (np.roll(values, turn, axis=1) for turn in range(permutations + 1))
    rejected = [calibrate_published(turn, np.zeros((6, 1)), 0.05).pvalue <= 0.05 for turn in turns]
    assert 0.025 < np.mean(rejected) <= 0.05


@pytest.mark.parametrize("n_features", FORMS)
@pytest.mark.parametrize("kernel", ["gaussian", "laplace"])
@pytest.mark.parametrize("name", ["showalter", "tikhonov", "cutoff"])
def test_every_variant_finds_a_change_of_scale(samples, n_features, kernel, name):
    x, y = samples
    options = {"n_features": n_features, "kernel": kernel, "filter": name}
    assert spectral_test(x, 2.5 * y, n_resamples=199, rng=0, **options).pvalue <= 0.01


def test_regularization_finds_a_shift_along_a_narrow_axis():
    def draw(rng):
        x, y = rng.normal(size=(2, 150, 3)) * [1, 1, 0.03]
        return x, y + np.array([0, 0, 0.03])

    options = {"n_features": 8, "n_resamples": 99, "set_aside": 50}
    assert rejection_rate(draw, 20, **options) > 0.8
    assert rejection_rate(draw, 20, regularization=1e6, bandwidth="median", **options) < 0.3


@pytest.mark.parametrize("n_features", FORMS)
@pytest.mark.parametrize("calibration", ["shared", "published"])
def test_constant_samples_give_one(n_features, calibration):
    x, y = np.full((20, 2), 0.1), np.full((33, 2), 0.1)
    assert spectral_test(x, y, n_features=n_features, calibration=calibration).pvalue == 1


@pytest.mark.parametrize("n_features", FORMS)
@pytest.mark.parametrize("grids", [{}, {"regularization": 1e-5, "bandwidth": "median"}])
def test_labellings_that_tie_are_all_counted(n_features, grids):
    # One row differs from the rest, and the statistic is the same wherever that row goes.
    x, y = np.zeros(30), np.zeros(30)
    x[0] = 1
    assert spectral_test(x, y, n_features=n_features, rng=1, **grids).pvalue == 1


@pytest.mark.parametrize("n_features", FORMS)
def test_seed_fixes_the_result_in_any_unit_and_origin(samples, n_features):
    x, y = samples
    first = spectral_test(x, y, n_features=n_features, rng=3)
    for scale, shift in [(1, 0), (1e-6, 0), (1e6, 1.7e9)]:
        moved = spectral_test(scale * x + shift, scale * y + shift, n_features=n_features, rng=3)
        assert moved.pvalue == first.pvalue
    assert spectral_test(x, y, n_features=n_features, rng=4).statistic != first.statistic


@pytest.mark.parametrize("n_features", FORMS)
def test_workers_change_nothing(n_features):
    x, y = np.random.default_rng(0).normal(size=(2, 700, 2))
    options = {"n_features": n_features, "bandwidth": "median", "n_resamples": 39, "rng": 0}
    one, two = (spectral_test(x, y, workers=workers, **options) for workers in (1, 2))
    assert one.to_dict() == two.to_dict()


def test_frames_are_matched_by_name_and_left_unchanged(samples):
    x, y = samples
    frames = (
        pd.DataFrame(x, columns=list("abc")),
        pl.DataFrame(y, list("abc")).select("c", "a", "b"),
    )
    before = x.copy()
    assert spectral_test(*frames, rng=0).statistic == spectral_test(x, y, rng=0).statistic
    assert np.array_equal(x, before)


def test_one_candidate_reports_the_statistic_itself(samples):
    result = spectral_test(*samples, regularization=0.1, bandwidth=2.0, n_resamples=99, rng=0)
    assert (result.bandwidth, result.regularization) == (2.0, 0.1)
    assert result.statistic == result.candidate_statistics.item()
    assert result.pvalue == (1 + np.sum(result.null_distribution >= result.statistic)) / 100
    check_result(result)


def test_default_grids(samples):
    result = spectral_test(*samples, n_resamples=99, rng=0)
    assert np.log10(result.regularizations) == pytest.approx(np.arange(-6, 1, 0.75))
    median = np.median(pdist(np.vstack(samples))) ** 2
    assert result.bandwidths == pytest.approx(median * 10 ** np.arange(-2, 2.5, 0.5), rel=0.1)
    check_result(result)


def test_memory_does_not_grow_with_rows_times_permutations():
    x, y = np.random.default_rng(0).normal(size=(2, 20_000))
    tracemalloc.start()
    spectral_test(x, y, n_features=2, bandwidth="median", n_resamples=199, rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15e6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "cosine"}, "kernel is 'cosine'"),
        ({"filter": "none"}, "filter is 'none'"),
        ({"calibration": "union"}, "calibration is 'union'"),
        ({"n_features": 0}, "n_features is 0"),
        ({"n_features": 10**7}, "GB of memory"),
        ({"n_resamples": 10**9}, "GB of memory"),
        ({"regularization": [0.1, 0]}, "above 0"),
        ({"regularization": []}, "finite numbers"),
        ({"bandwidth": np.nan}, "finite numbers"),
        ({"bandwidth": "mean"}, "'adaptive', 'median'"),
        ({"set_aside": 59}, "from 2 to 58"),
        ({"significance_level": 5}, "between 0 and 1"),
    ],
)
def test_bad_options(samples, options, message):
    with pytest.raises(InputError, match=message):
        spectral_test(*samples, **options)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, 2, np.nan, 4], "'a' of x has a gap at row index 2"),
        ([1, 2, np.inf, 4], "'a' of x holds inf"),
        ([1, 2, 3e200, 4], r"at_least 3e\+200"),
        (list("wxyz"), "'a' of x holds text"),
        ([1, 2, 3], "needs 4"),
    ],
)
def test_bad_samples(values, message):
    with pytest.raises(InputError, match=message):
        spectral_test({"a": values}, {"a": values})


def test_the_exact_form_is_refused_past_its_limit():
    with pytest.raises(InputError, match=r"these samples have 800,000\. Give n_features"):
        spectral_test(np.zeros(400_000), np.zeros(400_000), n_features=None)
