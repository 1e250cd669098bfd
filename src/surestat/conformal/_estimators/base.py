"""What every conformal estimator does, whatever it predicts and however it reads its rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, Generic, Self, TypeVar

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from surestat._core.checks import listing, name_key
from surestat._core.data.columns import Column
from surestat._core.data.partitions import (
    is_partitioned,
    pair_partitions,
    to_partitions,
)
from surestat._core.data.tables import as_table
from surestat._core.errors import InputError, warn
from surestat._core.execution.progress import track
from surestat._core.execution.threads import blocks, count_workers, thread_map
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.types import Floats
from surestat.conformal._input.groups import Groups, is_column_name, read_labels, split_off_labels
from surestat.conformal._input.sample import Sample, pool, rows_per_partition
from surestat.conformal._input.shift import Shift, find_shifts
from surestat.conformal._input.table import is_named
from surestat.conformal._input.target import join_parts
from surestat.conformal._report.coverage import withdrawal_for_shifts, withdrawn

R = TypeVar("R")


EXACT = Guarantee(
    "finite-sample",
    "If the training rows and the new row are exchangeable, the set holds the true value with at "
    "least the stated probability, on average over both, whether or not the model is right.",
)
GAPS_AT_RANDOM = (
    " A gap in a column that had none in training must be unrelated to the row's values."
)


@dataclass(frozen=True)
class Survey(Generic[R]):
    """What one pass over the new rows found.

    `targets` are consecutive parts of the true values, as the user gave them. If the guarantee is
    withdrawn, `withdrawal` is the sentence with which a summary must begin.
    """

    answers: list[R]  # one for each partition
    targets: list[Any] | None
    groups: Groups | None
    # If the guarantee holds within each group, how many rows each is ranked among
    scored_by_group: dict[str, int] | None
    guarantee: Guarantee
    shifted_columns: tuple[Hashable, ...]
    withdrawal: str | None

    def check_rows(self, rows: int) -> None:
        """Refuse an empty batch, or labels for another number of `rows`."""
        if not rows:
            raise InputError("There are no new rows to predict; give at least one.")
        if self.groups is not None and len(self.groups.codes) != rows:
            raise InputError(
                f"by has {len(self.groups.codes):,} labels and X has {rows:,} rows; give one a "
                "row, or the name of a column."
            )


class ConformalEstimator(BaseEstimator, ABC):
    """Base of the conformal estimators. A subclass supplies `_fit` and `_guarantee`.

    One whose option `by` names a column promises coverage within each of its levels. It then also
    has ``_scored_by_label``, the number of calibration rows of each level.
    """

    @abstractmethod
    def _fit(self, X: Any, y: Any) -> None:
        """Check the options and fit, on `X` and `y` as the user gave them.

        It must call `_record_training`.
        """

    @abstractmethod
    def _guarantee(self) -> Guarantee:
        """Return what holds for the fitted model with these options."""

    def fit(self, X: Any, y: Any, **unsupported: Any) -> Self:
        """Fit the model and calibrate its prediction sets.

        Parameters
        ----------
        X : frame, dict of columns or array of shape (n, d)
            The training rows, in memory. They may hold text, dates and missing values.
        y : array or series of shape (n,)
            The target, without missing values.
        **unsupported
            Sample weights and groups are refused, because such rows are not exchangeable.

        Returns
        -------
        self
        """
        for stale in ("guarantee_", "feature_names_in_"):
            if hasattr(self, stale):
                delattr(self, stale)
        if given := [name for name, value in unsupported.items() if value is not None]:
            raise InputError(
                f"fit takes only X and y, not {listing(given)}: rows with sample weights or groups "
                "are not exchangeable, so the guarantee would not hold."
            )
        if (n_jobs := getattr(self, "n_jobs", None)) is not None:
            count_workers(n_jobs, "n_jobs")
        self._fit(X, y)
        self._sample = Sample.of(X)
        self.guarantee_ = self._guarantee()
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "guarantee_")

    def _record_training(self, names: Sequence[Hashable], rows: int, target: str | None) -> None:
        """Note the names of the columns, the number of rows and the name of the target."""
        self._columns, self._training_rows, self._target = tuple(names), rows, target
        self.n_features_in_ = len(names)
        if all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)

    def _omissible_columns(self) -> Collection[Hashable] | None:
        """Return the columns in which new gaps keep the guarantee; None for all that had none."""
        return None

    def _map(self, function: Callable[..., R], X: Any, y: Any = None) -> list[R]:
        """Return ``function(piece)`` for each partition of `X`. Rows in memory are one piece.

        With `y`, the function also gets the part of it that belongs to the piece.
        """
        X = self._new_rows(X)
        if y is None:
            found = to_partitions(X).map(function)
        elif is_partitioned(X) or is_partitioned(y):
            found = pair_partitions(X, y).map(partial(_call_on_pair, function))
        else:
            found = [function(X, y)]
        self._warn_if_unnamed(X)
        return found

    def _predictions_and_targets(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Return the arguments of a scikit-learn metric, with Dask's rows and targets paired."""
        predict = self.predict
        if not (is_partitioned(X) or is_partitioned(y)):
            return predict(X), y
        pairs = self._map(partial(_predict_beside, predict), X, y)
        predictions, targets = zip(*filter(None, pairs), strict=True)
        return np.concatenate(predictions), np.concatenate(targets)

    def _survey(self, answer: Callable[[Any], R], X: Any, y: Any, by: Any) -> Survey[R]:
        """Apply `answer` to each partition, and check the new rows against the training rows.

        It all happens in one pass, since Dask may give rows in another order each time.
        """
        X, own = self._new_rows(X), getattr(self, "by", None)
        by = own if by is None else by
        column = by if is_column_name(by) else None
        given = None if by is None or column is not None else [read_labels(by)]
        paired = is_partitioned(X) and is_partitioned(y)
        pieces = pair_partitions(X, y) if paired else to_partitions(X).transformed(_without_target)
        survey_piece = partial(self._survey_piece, answer, column, rows_per_partition(len(pieces)))
        answers, parts, labels, samples = zip(*pieces.map(survey_piece), strict=True)
        self._warn_if_unnamed(X)

        targets = [*chain.from_iterable(parts)] if paired else [y]
        shifts = self._shifts(pool(samples))
        withdrawal = withdrawal_for_shifts(shifts)
        is_own = own is not None and column is not None and name_key(column) == name_key(own)
        return Survey(
            answers=list(answers),
            targets=None if y is None else targets,
            groups=None if by is None else Groups.join(given or labels),
            scored_by_group=getattr(self, "_scored_by_label", None) if is_own else None,
            guarantee=withdrawn(withdrawal) if withdrawal else self.guarantee_,
            shifted_columns=tuple(shift.column for shift in shifts),
            withdrawal=withdrawal,
        )

    def _survey_piece(
        self, answer: Callable[[Any], R], by: Hashable | None, sampled: int, pair: tuple[Any, Any]
    ) -> tuple[R, Any, Column | None, Sample]:
        (X, targets), labels = pair, None
        if by is not None:
            X, labels = split_off_labels(X, by, (*self._columns, getattr(self, "by", None)))
        return answer(X), targets, labels, Sample.of(X, sampled).aligned_with(self._sample)

    def _shifts(self, new: Floats) -> list[Shift]:
        if self.guarantee_.kind == "none":
            return []
        by, omissible = getattr(self, "by", None), self._omissible_columns()
        return find_shifts(self._sample, new, by=by, omissible=omissible)

    def _new_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        return X if issparse(X) else as_table(X, self._columns)  # One sparse format is a dict.

    def _warn_if_unnamed(self, X: Any) -> None:
        # The first words are scikit-learn's, which users may already filter.
        is_array = hasattr(X, "chunks") if is_partitioned(X) else not is_named(X)
        if is_array and hasattr(self, "feature_names_in_"):
            warn(
                f"X does not have valid feature names, but {type(self).__name__} was fitted with "
                f"feature names. Its columns are taken as {listing(self._columns)}, in that order."
            )


def _call_on_pair(function: Callable[[Any, Any], R], pair: tuple[Any, list[Any]]) -> R:
    return function(pair[0], join_parts(pair[1]))


def _predict_beside(predict: Callable[[Any], Any], X: Any, y: Any) -> tuple[Any, Any] | None:
    targets = np.concatenate(to_partitions(y).map(np.asarray))
    return (predict(X), targets) if len(targets) else None


def _without_target(piece: Any) -> tuple[Any, None]:
    return piece, None


def map_blocks(
    function: Callable[[slice], R], rows: int, block_rows: int, n_jobs: int | None
) -> list[R]:
    """Return ``function(block)`` for consecutive slices of `rows`, on threads and with progress."""
    parts = blocks(rows, block_rows)
    results = thread_map(function, parts, count_workers(n_jobs, "n_jobs") if len(parts) > 1 else 1)
    return list(track(results, "Predicting", len(parts)))
