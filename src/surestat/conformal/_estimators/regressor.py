"""`ConformalRegressor`: intervals from our own flexible model, or from the user's."""

from collections.abc import Callable, Collection, Hashable
from copy import deepcopy
from functools import cached_property, partial
from typing import Any

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.conformal._calibration.learned import LearnedIntervals
from surestat.conformal._calibration.residuals import ResidualIntervals
from surestat.conformal._calibration.rows import count_rows
from surestat.conformal._calibration.split import FOR_INTERVALS
from surestat.conformal._calibration.supplied import model_points
from surestat.conformal._estimators.any_model import AnyModel, NewRows, gathered
from surestat.conformal._estimators.intervals import IntervalRegressor
from surestat.conformal._estimators.ridge import ConformalRidge
from surestat.conformal._input.hashing import salted_seed
from surestat.conformal._input.target import read_target
from surestat.conformal._learners.regression import RegressionLearner
from surestat.conformal._sets.ranks import conformal_pvalue, conformal_rank
from surestat.conformal._sets.sets import Pieces, Sets

# With fewer rows, none can be spared: exact ridge both fits and scores them all.
_FEWEST_ROWS = 50
# Up to this size the training rows are kept, for levels that the scored rows cannot reach.
_MOST_KEPT_ROWS, _MOST_KEPT_CELLS = 10_000, 10**6


class ConformalRegressor(AnyModel, IntervalRegressor):
    """Prediction intervals from a flexible model, or from any regressor.

    With no options it learns a scale for the target, a nonlinear centre, and a spread that varies
    by row. The rows may hold text, ids, dates and missing values. If no training value is
    negative, no bound is either.

    The model is learned from about four fifths of the training rows, chosen at random, and a new
    row is ranked among the rest. So if the training rows and the new row are exchangeable, the set
    holds the true value with at least the stated probability, whatever the model.

    Parameters
    ----------
    estimator : regressor, optional
        Your own model or `Pipeline`, which is given the rows as they are. Its intervals are split
        conformal ones, of one width. By default our own model is used.
    prefit : bool, default=False
        Whether `estimator` is already fitted. Then `fit` only calibrates it, on rows that it must
        not have seen, and `predict` is its own. Otherwise a copy of it is fitted.
    by : str or int, optional
        A column within each of whose levels coverage holds. A level of 0.9 needs 9 training rows
        in each; rows of a smaller or unseen level get the whole line.
    random_state : int, generator or None, default=0
        Seeds the split of the rows, together with the rows themselves.
    n_jobs : int, optional
        Threads for our own model. By default, as many as BLAS may use.

    Attributes
    ----------
    guarantee_ : Guarantee
        What holds for the fitted model.
    estimator_ : regressor
        The fitted `estimator`, if one was given.
    scored_rows_ : ndarray
        The positions of the training rows among which a new row is ranked.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Notes
    -----
    Our own model gives way to the exact sets of `ConformalRidge` below 50 rows, and is joined by
    them at a level that the scored rows are too few for. Those sets may hold negative values.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = ConformalRegressor().fit(X[:400], y[:400])
    >>> model.predict_interval(X[400:], confidence_level=0.9).shape
    (42, 2)
    """

    _scored_share = FOR_INTERVALS

    def _fit(self, X: Any, y: Any) -> None:
        data = self._read_training(X, y, ["predict"])
        target = read_target(y, count_rows(data))
        is_plain = self.estimator is None and self.by is None
        keeps_rows = is_plain and len(target) <= _MOST_KEPT_ROWS and data.size <= _MOST_KEPT_CELLS
        self._all_rows = _AllRows(deepcopy(X), target, self.n_jobs) if keeps_rows else None
        self._is_small = keeps_rows and len(target) < _FEWEST_ROWS
        if self._is_small:
            salted_seed(self.random_state, target)  # A bad seed is refused at any size.
            self.scored_rows_ = np.arange(len(target))
        else:
            self._fit_and_calibrate(X, data, target, target)

    def _learn(self, values: Floats, target: Floats, **columns: Any) -> RegressionLearner:
        return RegressionLearner(values, target, **columns)

    def _calibrator(self, model: Any) -> Callable[[Any, Floats, Integers], Any]:
        return partial(LearnedIntervals if self.estimator is None else ResidualIntervals, model)

    @property
    def _scored(self) -> int:
        return len(self.scored_rows_)

    def _scored_at(self, level: float) -> int | None:
        return self._ridge._scored if self._needs_all_rows(level) else self._scored

    def _needs_all_rows(self, level: float) -> bool:
        return self._all_rows is not None and conformal_rank(level, self._scored) > self._scored

    @property
    def _ridge(self) -> ConformalRidge:
        assert self._all_rows is not None
        return self._all_rows.ridge

    def _omissible_columns(self) -> Collection[Hashable] | None:
        return self._ridge._omissible_columns() if self._is_small else super()._omissible_columns()

    def _prepare(self, levels: list[float]) -> None:
        if self._is_small or any(map(self._needs_all_rows, levels)):
            self._ridge._prepare(levels)

    def _read(self, X: Any) -> Any:
        if self._is_small:
            self._schema.read(X)  # Its messages name this estimator.
            return self._ridge._read(X)
        return super()._read(X)

    def _points(self, rows: Any) -> Floats:
        if self._is_small:
            return self._ridge._points(rows)
        if rows.points is None and self.estimator is not None:
            return model_points(self.estimator_, rows.data)
        if rows.points is None:
            self._ranked_sets(rows, [])
        return rows.points

    def _sets(self, rows: Any, levels: list[float]) -> list[Sets]:
        if self._is_small:
            return self._ridge._sets(rows, levels)
        if self.by is not None:
            self._warn_of_small_groups(rows, max(levels), "Their sets are the whole line.")
        highest = self._scored / (self._scored + 1)
        high = [level for level in levels if self._needs_all_rows(level)]
        sets = self._ranked_sets(rows, [highest if p in high else p for p in levels])
        if not high:
            return sets
        # The union keeps the sets nested, and ridge's alone covers at these levels.
        wider = dict(zip(high, self._ridge._sets(self._ridge._read(rows.raw), high), strict=True))
        everyone = np.arange(len(rows))
        return [
            Sets.unite(len(rows), [_pieces(everyone, own), _pieces(everyone, wider[level])])
            if level in wider
            else own
            for level, own in zip(levels, sets, strict=True)
        ]

    def _pvalues(self, rows: Any, y: Floats) -> Floats:
        if self._is_small:
            return self._ridge._pvalues(rows, y)
        parts = self._in_parts(lambda c, data, at: c.pvalues(data, rows.groups[at], y[at]), rows)
        pvalues = gathered(parts, unite=True)
        least = pvalues <= conformal_pvalue(np.zeros(1, dtype=int), self._scored)
        if self._all_rows and least.any():
            finer = self._ridge._pvalues(self._ridge._read(rows.raw), y)
            pvalues[least] = np.minimum(pvalues, finer)[least]
        return pvalues

    def _ranked_sets(self, rows: NewRows, levels: list[float]) -> list[Sets]:
        """Return the sets from the scored rows, and leave the point predictions with the rows."""
        parts = list(
            self._in_parts(lambda c, data, at: c.predict(data, rows.groups[at], levels), rows)
        )
        rows.points = gathered(((at, points) for at, (points, _) in parts), unite=False)
        return [
            Sets.unite(len(rows), [_pieces(at, sets[k]) for at, (_, sets) in parts])
            for k in range(len(levels))
        ]


class _AllRows:
    """Exact ridge on all the training rows, fitted when it is first needed."""

    def __init__(self, X: Any, y: Floats, n_jobs: int | None) -> None:
        self._X, self._y, self._n_jobs = X, y, n_jobs

    @cached_property
    def ridge(self) -> ConformalRidge:
        return ConformalRidge(standardize=True, n_jobs=self._n_jobs).fit(self._X, self._y)


def _pieces(positions: Integers, sets: Sets) -> Pieces:
    return positions[sets.rows], sets.low, sets.high
