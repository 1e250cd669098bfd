"""The public methods of every conformal regressor: points, intervals, sets and p-values.

They know nothing of how a model reads its rows. Each partition of the new rows is read once, and
all that a call needs from it is computed in that one pass.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from surestat._core.checks import check_probability
from surestat._core.errors import InputError, warn
from surestat._core.types import Floats
from surestat.conformal._estimators.base import ConformalEstimator
from surestat.conformal._input.target import join_parts, read_target
from surestat.conformal._report.predictions import Predictions
from surestat.conformal._sets.ranks import conformal_rank, rows_needed
from surestat.conformal._sets.sets import Sets


class _Answer(NamedTuple):
    """The point predictions of some rows (empty unless asked for), and their sets at each level."""

    rows: int
    points: Floats
    sets: list[Sets]


class IntervalRegressor(RegressorMixin, ConformalEstimator):
    """Base of the conformal regressors.

    The abstract methods see one partition in memory at a time. Those that take `rows` get what
    `_read` returned, and never an empty partition.
    """

    # Lets these options through a Pipeline when metadata routing is on.
    __metadata_request__predict: ClassVar = {"return_interval": True, "confidence_level": True}

    @property
    @abstractmethod
    def _scored(self) -> int | None:
        """How many training rows a new row is ranked among; None if the sets use no rank."""

    @abstractmethod
    def _read(self, X: Any) -> Any:
        """Check new rows, and return them in any form that has a length."""

    @abstractmethod
    def _points(self, rows: Any) -> Floats:
        """Return the point predictions, (m,)."""

    @abstractmethod
    def _sets(self, rows: Any, levels: list[float]) -> list[Sets]:
        """Return the sets at each level. No level's `conformal_rank` exceeds `_scored_at`."""

    @abstractmethod
    def _pvalues(self, rows: Any, y: Floats) -> Floats:
        """Return the p-value of each row's candidate `y`, (m,)."""

    def _scored_at(self, level: float) -> int | None:
        """Return `_scored`, for a model in which that depends on the level."""
        return self._scored

    def _prepare(self, levels: list[float]) -> None:
        """Do the work that all partitions share at these levels. Most models have none."""

    def predict(
        self, X: Any, return_interval: bool = False, confidence_level: Any = 0.9
    ) -> Floats | tuple[Floats, Floats]:
        """Return point predictions and, if asked, intervals.

        Parameters
        ----------
        X : frame, array or Dask collection of m rows
            The new rows, with the columns of the training rows.
        return_interval : bool, default=False
            Whether to return the intervals too. This is how a `Pipeline` asks for them.
        confidence_level : float or list of float, default=0.9
            As in `predict_interval`.

        Returns
        -------
        points : ndarray of shape (m,)
        intervals : ndarray of shape (m, 2) or (m, 2, levels)
            Only with `return_interval`.
        """
        if not return_interval:
            return self._answer(X, [], points=True).points
        answer = self._answer(X, _levels(confidence_level), points=True)
        return answer.points, _hulls(answer.sets, confidence_level)

    def predict_interval(self, X: Any, confidence_level: Any = 0.9) -> Floats:
        """Return the smallest interval around each row's prediction set.

        Parameters
        ----------
        X : frame, array or Dask collection of m rows
            The new rows, with the columns of the training rows.
        confidence_level : float or list of float, default=0.9
            The probability that a set holds the true value.

        Returns
        -------
        ndarray of shape (m, 2), or (m, 2, levels) for a list of levels
            The lower and upper ends. They may be infinite, and are NaN for an empty set.
        """
        return _hulls(self._answer(X, _levels(confidence_level)).sets, confidence_level)

    def predict_set(self, X: Any, confidence_level: float = 0.9) -> list[Floats]:
        """Return each row's prediction set, which may have holes.

        Parameters
        ----------
        X : frame, array or Dask collection of m rows
            The new rows, with the columns of the training rows.
        confidence_level : float, default=0.9
            The probability that a set holds the true value.

        Returns
        -------
        list of m arrays of shape (pieces, 2)
            Disjoint closed intervals, in increasing order.
        """
        return self._answer(X, [confidence_level]).sets[0].split()

    def predict_pvalue(self, X: Any, y: Any) -> Floats:
        """Return the conformal p-value of a candidate value for each row.

        Parameters
        ----------
        X : frame, array or Dask collection of m rows
            The new rows, with the columns of the training rows.
        y : array, series or Dask collection of shape (m,)
            The candidates.

        Returns
        -------
        ndarray of shape (m,)
            A candidate is in the set at a level if ``p > 1 - level``.
        """
        if y is None:
            raise InputError("y is None; give the value to test for each row.")
        return np.concatenate(self._map(self._piece_pvalues, X, y))

    def assess(
        self, X: Any, y: Any = None, by: Any = None, *, confidence_level: float = 0.9
    ) -> Predictions:
        """Return predictions and intervals as a result to print, plot or turn into JSON.

        Unlike the other methods, this one compares the new rows with the training rows, and
        withdraws the guarantee if they are plainly not exchangeable.

        Parameters
        ----------
        X : frame, array or Dask collection of m rows
            The new rows, with the columns of the training rows.
        y : array, series or Dask collection of shape (m,), optional
            The true values, some of which may be missing. With them the result reports coverage.
        by : column name or array of m labels, optional
            Report coverage and width within each level. The column need not be a predictor. The
            default is the estimator's own `by`, if it has one.
        confidence_level : float, default=0.9
            The probability that a set holds the true value.

        Returns
        -------
        Predictions
        """
        survey = self._survey(self._answerer([confidence_level], points=True), X, y, by)
        rows, points, [sets] = _joined(survey.answers)
        survey.check_rows(rows)
        targets = survey.targets
        return Predictions.of(
            points,
            sets,
            None if targets is None else read_target(join_parts(targets), rows, allow_gaps=True),
            survey.groups,
            confidence_level=float(confidence_level),
            target=self._target,
            model=type(self).__name__,
            training_rows=self._training_rows,
            columns=self._columns,
            guarantee=survey.guarantee,
            shifted_columns=survey.shifted_columns,
            _scored=self._scored_at(float(confidence_level)) or self._training_rows,
            _withdrawal=survey.withdrawal,
            _scored_by_group=survey.scored_by_group,
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the coefficient of determination of the point predictions.

        Parameters
        ----------
        X : frame, array or Dask collection of m rows
            The new rows, with the columns of the training rows.
        y : array, series or Dask collection of shape (m,)
            The true values.
        sample_weight : array of shape (m,), optional
            The weights of the rows.

        Returns
        -------
        float
        """
        from sklearn.metrics import r2_score

        predictions, targets = self._predictions_and_targets(X, y)
        return float(r2_score(targets, predictions, sample_weight=sample_weight))

    def _answer(self, X: Any, levels: Sequence[Any], *, points: bool = False) -> _Answer:
        return _joined(self._map(self._answerer(levels, points=points), X))

    def _answerer(self, levels: Sequence[Any], *, points: bool) -> Callable[[Any], _Answer]:
        """Check the levels, and return the function that answers one partition."""
        check_is_fitted(self)
        levels = [check_probability("confidence_level", level) for level in levels]
        if reachable := [level for level in levels if self._can_reach(level)]:
            self._prepare(reachable)
        return partial(self._answer_piece, list(levels), reachable, points)

    def _can_reach(self, level: float) -> bool:
        """Whether there are enough rows for a bounded set at this level. If not, warn."""
        scored = self._scored_at(level)
        if scored is None or conformal_rank(level, scored) <= scored:
            return True
        warn(
            f"A level of {level} needs at least {rows_needed(level):,} training rows to rank the "
            f"new row among, and there are {scored:,}. The set is the whole line."
        )
        return False

    def _piece_pvalues(self, X: Any, y: Any) -> Floats:
        rows = self._read(X)
        candidates = read_target(y, len(rows))
        return self._pvalues(rows, candidates) if len(rows) else candidates

    def _answer_piece(
        self, levels: list[float], reachable: list[float], points: bool, X: Any
    ) -> _Answer:
        rows = self._read(X)
        count, found = len(rows), {}
        if count and reachable:
            found = dict(zip(reachable, self._sets(rows, reachable), strict=True))
        sets = [found[level] if level in found else Sets.whole_line(count) for level in levels]
        return _Answer(count, self._points(rows) if count and points else np.empty(0), sets)


def _joined(answers: list[_Answer]) -> _Answer:
    rows, points, sets = zip(*answers, strict=True)
    by_level = [Sets.concatenate(parts) for parts in zip(*sets, strict=True)]
    return _Answer(sum(rows), np.concatenate(points), by_level)


def _levels(confidence_level: Any) -> list[Any]:
    if not np.ndim(confidence_level):
        return [confidence_level]
    if not len(confidence_level):
        raise InputError("confidence_level is empty; give a level, such as 0.9, or several.")
    return list(confidence_level)


def _hulls(sets: list[Sets], confidence_level: Any) -> Floats:
    hulls = [at_level.hull() for at_level in sets]
    return np.stack(hulls, axis=-1) if np.ndim(confidence_level) else hulls[0]
