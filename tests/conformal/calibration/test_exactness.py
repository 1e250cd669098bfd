"""With the fitting rows fixed, the scored rows and the new row are treated exactly alike."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from surestat.conformal._calibration import learned
from surestat.conformal._calibration.labels import LabelModel, LabelRanking
from surestat.conformal._calibration.learned import LearnedIntervals
from surestat.conformal._calibration.leave_one_out import COVARIANCE_SHARE, LIMIT, TIE, _Lines
from surestat.conformal._learners.classification import ClassificationLearner
from surestat.conformal._learners.regression import RegressionLearner
from surestat.conformal._sets.sets import Sets
from tests.conformal.ridge.oracles import holds

FITTING, RANKED = 80, 40
ONE_GROUP = np.zeros(RANKED, dtype=int)
KINDS = ["signed", "skewed", "outlier", "negative", "zeros"]


@cache
def problem(kind):
    """Return a learner, and rows that it has not seen."""
    rng = np.random.default_rng(KINDS.index(kind))
    X = rng.normal(size=(FITTING + RANKED, 3))
    y = np.sin(2 * X[:, 0]) + X[:, 1] + 0.2 * np.exp(X[:, 2] / 2) * rng.normal(size=len(X))
    y = {"skewed": np.exp(y), "negative": np.exp(y), "zeros": np.maximum(y, 0)}.get(kind, y)
    y[-1] = {"outlier": 1e6, "negative": -1.0}.get(kind, y[-1])
    return RegressionLearner(X[:FITTING], y[:FITTING], {}, [], 1), X[FITTING:], y[FITTING:]


def each_row_held_out(kind, groups, level):
    learner, X, y = problem(kind)
    for i in range(RANKED):
        rest = np.arange(RANKED) != i
        calibrated = LearnedIntervals(learner, X[rest], y[rest], groups[rest])
        [sets] = calibrated.predict(X[[i]], groups[[i]], [level])[1]
        yield holds(sets.split()[0], y[i]), calibrated.pvalues(X[[i]], groups[[i]], y[[i]])[0]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("correcting", [True, False])
def test_holding_out_each_row_covers_exactly_k(kind, correcting, monkeypatch):
    monkeypatch.setattr(learned, "_MOST_CORRECTING", RANKED * correcting)
    covered, pvalues = map(np.array, zip(*each_row_held_out(kind, ONE_GROUP, 0.9), strict=True))
    assert covered.sum() == 36
    assert_array_equal(covered, pvalues > 1 - 0.9)
    if kind != "zeros":  # Zeros below their centres tie.
        assert_allclose(np.sort(pvalues), np.arange(1, RANKED + 1) / RANKED)


def test_the_count_is_exact_within_each_group():
    groups = (np.arange(RANKED) < 10).astype(int)
    covered = np.array([inside for inside, _ in each_row_held_out("skewed", groups, 0.8)])
    assert (covered[:10].sum(), covered[10:].sum()) == (8, 24)


def refitted_pvalue(learner, X, y):
    """Score every row by a Gaussian process fitted to the others; the last row is the new one."""
    forecast = learner(X)
    residuals = learner.scale.forward(y) - forecast.centre
    limited = residuals.clip(-LIMIT * forecast.below, LIMIT * forecast.above)
    shared = COVARIANCE_SHARE * forecast.posterior.covariance(forecast.posterior)
    scores = []
    for i in range(len(y)):
        rest = np.arange(len(y)) != i
        covariance = shared[rest][:, rest] + np.eye(len(y) - 1)
        error = residuals[i] - shared[i, rest] @ np.linalg.solve(covariance, limited[rest])
        too_high = 0 if y[i] == 0 and learner.scale.nonnegative else error / forecast.above[i]
        scores.append(max(too_high, -error / forecast.below[i]))
    return np.mean(np.array(scores) >= scores[-1])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("level", [0.5, 0.9, 0.97])
def test_ends_agree_with_refits(kind, level):
    learner, X, y = problem(kind)
    calibrated = LearnedIntervals(learner, X[3:], y[3:], ONE_GROUP[3:])
    new = np.vstack([X[:2], [4.0, -4.0, 4.0]])
    for row, pieces in zip(
        new, calibrated.predict(new, ONE_GROUP[:3], [level])[1][0].split(), strict=True
    ):
        ends = pieces[np.isfinite(pieces)]
        step = 1e-5 * (1 + np.abs(ends))
        for candidate in [*(ends - step), *(ends + step), -1e7, -3, 0, 0.5, 30, 1e7]:
            expected = refitted_pvalue(
                learner, np.vstack([X[3:], row]), np.append(y[3:], candidate)
            )
            assert holds(pieces, candidate) == (expected > 1 - level + 1e-9)
            found = calibrated.pvalues(row[None], ONE_GROUP[:1], np.array([candidate]))
            assert_allclose(found, expected)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32), rank=st.integers(1, 7), steepness=st.sampled_from([0.2, 3]))
def test_pieces_agree_with_counting_even_where_sets_have_holes(seed, rank, steepness):
    rng = np.random.default_rng(seed)
    spreads, new_spreads = rng.uniform(0.3, 2, (2, 7)), rng.uniform(0.3, 2, (2, 1))
    spreads[1, 0] = np.inf
    limits = LIMIT * new_spreads * [[-1], [1]] + rng.normal(0, 2)
    heights, slopes = rng.normal(0, 2, (1, 7)), rng.normal(0, steepness, (1, 7))
    lines = _Lines(heights, slopes, tuple(spreads), tuple(new_spreads), limits)
    [pieces] = Sets.unite(1, list(lines.pieces(rank))).split()
    for d in rng.normal(0, 5, 60):
        moved = (heights - slopes * np.clip(d, *limits))[0]
        others = np.maximum(moved / spreads[1], -moved / spreads[0]) + TIE
        own = max(d / new_spreads[1], -d / new_spreads[0])
        assert holds(pieces, d) == (np.sum(others < own) < rank)


def test_label_sets_are_exact_even_with_a_class_that_the_model_never_saw():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(FITTING + RANKED, 3))
    codes = (X + rng.normal(size=X.shape)).argmax(axis=1)
    codes[-1] = 3
    learner = ClassificationLearner(X[:FITTING], codes[:FITTING], {}, [], 1)
    model, X, codes = LabelModel(learner, learner.classes, 4), X[FITTING:], codes[FITTING:]
    count = 0
    for i in range(RANKED):
        rest = np.arange(RANKED) != i
        ranking = LabelRanking(model, X[rest], codes[rest], ONE_GROUP[rest])
        count += ranking.sets(model(X[[i]]), ONE_GROUP[:1], 0.9)[0, codes[i]]
    assert count == 36
