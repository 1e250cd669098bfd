import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from surestat import InputError, SurestatWarning
from surestat.conformal import ConformalClassifier
from tests.conformal.estimators.test_regressor import four_errors
from tests.support import check_result

GRADES = np.array(["<b>", "fair", "good"])


@parametrize_with_checks([ConformalClassifier(), ConformalClassifier(LogisticRegression())])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def parts(n, seed=0):
    """Grades that are harder to tell on the night shift, and their true probabilities."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=n), "b": rng.normal(size=n)})
    X["shift"] = rng.choice(["day", "night"], n, p=[0.8, 0.2])
    odds = np.exp(
        np.where(X["shift"] == "day", 3, 0.7) * np.array([X["a"], X["b"] ** 2 - 1, 0 * X["a"]])
    )
    chances = (odds / odds.sum(axis=0)).T
    codes = (rng.random((n, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    return X, pd.Series(GRADES[codes], name="grade"), chances


@pytest.fixture(scope="module")
def model():
    return ConformalClassifier().fit(*parts(2000)[:2])


def test_sets_cover_and_are_nearly_as_small_as_the_truth_allows(model):
    X, y, chances = parts(5000, seed=1)
    result = model.assess(X, y)
    assert abs(result.coverage - 0.9) < four_errors(499, 5000)
    of_truth = chances[np.arange(5000), GRADES.searchsorted(y)]
    best = (chances >= np.quantile(of_truth, 1 - result.coverage)).sum(axis=1).mean()
    assert result.mean_size < 1.08 * best


def test_the_methods_agree_with_each_other_whatever_the_batch(model):
    X, y, _ = parts(600, seed=2)
    X.loc[1, "a"], X.loc[2, "shift"] = np.nan, "late"
    sets, pvalues = model.predict_set(X), model.predict_pvalue(X)
    assert_array_equal(model.classes_, GRADES)
    assert_array_equal(model.predict(X), GRADES[model.predict_proba(X).argmax(axis=1)])
    for level in (0.5, 0.8, 0.9, 0.99):
        assert_array_equal(model.predict_set(X, level), pvalues > 1 - level)
    assert_array_equal(np.vstack([model.predict_set(X[i : i + 1]) for i in range(4)]), sets[:4])
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_set(X), sets)
    assert model.predict_set(X[:0]).shape == (0, 3)
    frame = dd.from_pandas(X.assign(grade=y), npartitions=3)
    assert_array_equal(model.predict_set(frame[list(X)]), sets)
    assert model.assess(frame[list(X)], frame["grade"]).coverage == model.assess(X, y).coverage
    shuffled = frame.shuffle("a")
    assert model.score(shuffled[list(X)], shuffled["grade"]) == np.mean(model.predict(X) == y)


def test_a_column_missing_only_in_the_new_rows_keeps_its_coverage(model):
    X, y, _ = parts(3000, seed=3)
    assert abs(model.assess(X.assign(b=np.nan), y).coverage - 0.9) < four_errors(499, 3000)


def test_by_covers_the_harder_level_too(model):
    X, y, _ = parts(8000, seed=4)
    grouped = ConformalClassifier(by="shift").fit(*parts(2000)[:2]).assess(X, y).groups["night"]
    pooled = model.assess(X, y, by="shift")
    assert abs(grouped.coverage - 0.9) < four_errors(99, grouped.rows)
    assert pooled.groups["night"].coverage < grouped.coverage
    assert "too low where 'shift' is 'night'" in " ".join(str(pooled).split())


@pytest.mark.parametrize("theirs", [LogisticRegression(), LinearSVC()])
def test_holding_out_each_row_of_a_prefit_model_covers_exactly_k(theirs):
    (first, labels, _), (X, y, _) = parts(100), parts(20, seed=5)
    theirs, X, count = theirs.fit(first[["a", "b"]], labels), X[["a", "b"]], 0
    for i in range(20):
        fitted = ConformalClassifier(theirs, prefit=True).fit(X.drop(i), y.drop(i))
        count += fitted.predict_set(X.loc[[i]], 0.8)[0, fitted.classes_ == y[i]].sum()
    assert count == 16
    assert_array_equal(fitted.predict(X), theirs.predict(X))


def test_a_prefit_model_keeps_the_classes_that_calibration_lacks():
    X, y, _ = parts(200)
    X = X[["a", "b"]]
    theirs, rows = LogisticRegression().fit(X[:100], y[:100]), (y != "fair") & (y.index >= 100)
    fitted = ConformalClassifier(theirs, prefit=True).fit(X[rows], y[rows])
    assert_allclose(fitted.predict_proba(X), theirs.predict_proba(X))
    with pytest.raises(InputError, match="the model's classes are"):
        ConformalClassifier(theirs, prefit=True).fit(X, np.arange(200) % 3)


@pytest.mark.parametrize(
    "labels", [[False, True], [2, 10], [2**60 + 1, 2**60 + 2], [1.0, 3.0], ["10", "9"]]
)
@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.Categorical, pl.Series])
def test_labels_keep_their_type(labels, container):
    X = np.arange(28.0)[:, None]
    fitted = ConformalClassifier().fit(X, container([labels[k >= 14] for k in range(28)]))
    assert repr(fitted.predict([[0.0], [27.0]]).tolist()) == repr(labels)


@pytest.mark.slow
@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
def test_rows_sorted_by_class_are_covered(estimator):
    shares = []
    for seed in range(100):
        X, y, _ = parts(240, seed)
        X, y = X[["a", "b"]].to_numpy(), y.to_numpy()
        order = y[:40].argsort()
        fitted = ConformalClassifier(estimator).fit(X[order], y[order])
        shares.append(fitted.predict_set(X[40:])[fitted.classes_ == y[40:, None]].sum() / 200)
    assert abs(np.mean(shares) - 0.9) < 4 * np.std(shares) / np.sqrt(len(shares))


def test_too_few_rows_give_every_class():
    X, y, _ = parts(30)
    with pytest.warns(SurestatWarning, match="99 scored training rows.* there are 9"):
        assert ConformalClassifier().fit(X, y).predict_set(X, 0.99).all()


def test_labels_that_seldom_repeat_have_no_guarantee():
    X, _, _ = parts(80)
    result = ConformalClassifier().fit(X, [f"id {k}" for k in range(80)]).assess(X)
    assert result.guarantee.kind == "none"
    assert str(result).startswith("No coverage is guaranteed")


def test_the_result_counts_unseen_labels_as_missed_and_skips_unknown_ones(model):
    X, y, _ = parts(100, seed=6)
    y[0], y[1] = None, "superb"
    result = model.assess(X, y, by="shift")
    assert (result.known.sum(), result.by_class["superb"].coverage) == (99, 0)
    check_result(result)
    check_result(model.assess(X[:1]))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.linspace(0, 1, 600), "Unknown label type: continuous"),
        (["a", None] * 300, r"missing \(NaN\) at row index 1"),
        (["a", "b"], "2 values and X has 600"),
        (list(range(600)), "600 classes"),
    ],
)
def test_bad_targets(y, message):
    with pytest.raises(InputError, match=message):
        ConformalClassifier().fit(parts(600)[0], y)


def test_an_unseen_level_of_the_deciding_column_may_have_any_label():
    X = {"line": np.resize(["p", "q", "r"], 300)}
    model = ConformalClassifier().fit(X, np.resize(GRADES, 300))
    assert_array_equal(model.predict_set({"line": ["s", "q"]}), [[1, 1, 1], [0, 1, 0]])
