"""What every conformal estimator does, whatever it predicts and however it reads its rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from surestat._core.checks import listing
from surestat._core.data.partitions import to_partitions
from surestat._core.errors import InputError
from surestat._core.execution.progress import track
from surestat._core.execution.threads import blocks, count_workers, thread_map
from surestat._core.reporting.guarantee import Guarantee

R = TypeVar("R")

EXACT = Guarantee(
    "finite-sample",
    "If the training rows and the new row are exchangeable, the set holds the true value with at "
    "least the stated probability, on average over both, whether or not the model is right.",
)


class ConformalEstimator(BaseEstimator, ABC):
    """Base of the conformal estimators. A subclass supplies `_fit` and `_guarantee`."""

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

    def _map(self, function: Callable[[Any], R], X: Any) -> list[R]:
        """Return ``function(piece)`` for each partition of `X`. Rows in memory are one piece."""
        check_is_fitted(self)
        return to_partitions(X).map(function)


def map_blocks(
    function: Callable[[slice], R], rows: int, block_rows: int, n_jobs: int | None
) -> list[R]:
    """Return ``function(block)`` for consecutive slices of `rows`, on threads and with progress."""
    parts = blocks(rows, block_rows)
    results = thread_map(function, parts, count_workers(n_jobs, "n_jobs") if len(parts) > 1 else 1)
    return list(track(results, "Predicting", len(parts)))
