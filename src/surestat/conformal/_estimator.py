"""The scikit-learn estimator that all models share: frames in, sets out.

A model supplies `_fit_solver` and `_guarantee`. Everything else happens here, once: checks,
encoding, and the refit when statistics pooled with the new rows change the design.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from surestat._core.checks import check_choice, check_probability, listing
from surestat._core.errors import InputError, warn
from surestat._core.execution.threads import count_workers, serial_blas
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.types import Floats
from surestat.conformal._batch import Batch
from surestat.conformal._encoding import Census, Encoding, check_categories
from surestat.conformal._ranks import conformal_rank, rows_needed
from surestat.conformal._result import Predictions
from surestat.conformal._sets import Sets
from surestat.conformal._solver import Solver
from surestat.conformal._table import Schema, read_target, target_name

EXACT = Guarantee(
    "finite-sample",
    "If the training rows and the new row are exchangeable, the set holds the true value with at "
    "least the stated probability, on average over both, whether or not the model is right.",
)
_POOLED = (
    " Column scales or fills for gaps come from the training and the new rows together, so all of "
    "them must be exchangeable, and each set depends on its batch."
)
_POOLED_IF_GAPS = " If the new rows have gaps, all the rows must be exchangeable together."


class ConformalRegressor(RegressorMixin, BaseEstimator, ABC):
    """Base of the conformal estimators.

    `X` is a frame or an array, and may hold categories, dates and gaps. New rows may also be a
    Dask frame or array; the answers then come back in memory.

    A subclass's ``__init__`` stores its options, among them `fit_intercept`, `standardize` and
    `n_jobs`. If it has a `random_state`, `fit` draws the integer ``self._seed`` from it, once.
    """

    fit_intercept: bool
    standardize: bool
    n_jobs: int | None

    # Up to so many columns, a fit's products are too thin for a second thread.
    _thin_columns: ClassVar[int] = 64

    # Lets these options through a Pipeline when metadata routing is on.
    __metadata_request__predict: ClassVar = {"return_interval": True, "confidence_level": True}

    @abstractmethod
    def _fit_solver(self, X: Floats, y: Floats) -> Solver:
        """Check the model's options, then tune and fit it on encoded rows, (n, d) and (n,).

        This runs in `fit`, and again for each batch of new rows that changes the encoding. So it
        must not set attributes, and must take any randomness from ``self._seed``.
        """

    @abstractmethod
    def _guarantee(self) -> Guarantee:
        """Return what holds with these options. ``self.solver_`` is already fitted."""

    def _prepare(self, solver: Any, levels: list[float]) -> None:
        """Do the work that all blocks of new rows share at these levels. Most models have none."""

    def fit(self, X: Any, y: Any, **unsupported: Any) -> Self:
        """Fit the model to the rows `X` and their target `y`. Sample weights are refused."""
        for stale in ("solver_", "feature_names_in_"):
            if hasattr(self, stale):
                delattr(self, stale)
        if given := [name for name, value in unsupported.items() if value is not None]:
            raise InputError(
                f"fit takes only X and y, not {listing(given)}: rows with sample weights or groups "
                "are not exchangeable, so the guarantee would not hold."
            )
        for option in ("fit_intercept", "standardize"):
            check_choice(option, getattr(self, option), (True, False))
        if self.n_jobs is not None:
            count_workers(self.n_jobs, "n_jobs")
        self._schema, self._table = Schema.learn(X, type(self).__name__)
        self._y = read_target(y, len(self._table.values))
        self._target = target_name(y)
        check_categories(self._schema, len(self._y))
        self.n_features_in_ = len(self._schema.names)
        if all(isinstance(name, str) for name in self._schema.names):
            self.feature_names_in_ = np.array(self._schema.names, dtype=object)
        if hasattr(self, "random_state"):
            self._seed = _draw_seed(self.random_state)
        self._encoding = self._training_encoding()
        self.solver_ = self._solver_for(self._encoding)
        self.guarantee_ = self._guarantee_with(_POOLED if self._counted() else _POOLED_IF_GAPS)
        return self

    def predict(
        self, X: Any, return_interval: bool = False, confidence_level: Any = 0.9
    ) -> Floats | tuple[Floats, Floats]:
        """Return the point predictions, (m,), and if asked, `predict_interval` as well.

        They come from the training rows alone, and so never depend on the other new rows.
        """
        batch = self._read(X)
        points = self._points(batch)
        return (points, self._hulls(batch, confidence_level)) if return_interval else points

    def predict_interval(self, X: Any, confidence_level: Any = 0.9) -> Floats:
        """Return the smallest interval around each row's set.

        The shape is (m, 2), or (m, 2, levels) for a list of levels. An empty set gives NaN.
        """
        return self._hulls(self._read(X), confidence_level)

    def predict_set(self, X: Any, confidence_level: float = 0.9) -> list[Floats]:
        """Return each row's set, as a (pieces, 2) array of disjoint, rising, closed intervals."""
        return self._sets(self._read(X), [confidence_level])[0].split()

    def predict_pvalue(self, X: Any, y: Any) -> Floats:
        """Return the p-value of each row's `y`, (m,). It is in the set if p > 1 - level."""
        batch = self._read(X)
        y = read_target(y, batch.rows)
        solver, encoding = self._pooled(batch)
        return np.concatenate([[], *batch.map(solver.pvalues, encoding, solver.block_rows, y)])

    def assess(self, X: Any, y: Any = None, *, confidence_level: float = 0.9) -> Predictions:
        """Return predictions and intervals as a result to print, plot or turn into JSON.

        With the true values `y`, which may have gaps, it also reports the coverage.
        """
        batch = self._read(X)
        if not batch.rows:
            raise InputError("There are no new rows to predict; give at least one.")
        observed = None if y is None else read_target(y, batch.rows, allow_gaps=True)
        [sets] = self._sets(batch, [confidence_level])
        return Predictions.of(
            self._points(batch),
            sets,
            observed,
            confidence_level=float(confidence_level),
            target=self._target,
            model=type(self).__name__,
            training_rows=len(self._y),
            columns=tuple(self._schema.names),
            guarantee=self._guarantee_with(_POOLED if self._counted(batch.gapped) else ""),
        )

    @property
    def alpha_(self) -> float:
        """The penalty of the fit to the training rows."""
        return self.solver_.alpha  # type: ignore[attr-defined]

    @property
    def coef_(self) -> Floats:
        """The coefficients of the columns that `encoded_names_` lists, after any scaling."""
        return self.solver_.coef  # type: ignore[attr-defined]

    @property
    def intercept_(self) -> float:
        """The intercept of the fit to the training rows."""
        return self.solver_.intercept  # type: ignore[attr-defined]

    @property
    def encoded_names_(self) -> list[str]:
        """The names of the columns once gaps and categories are encoded."""
        return self._encoding.names

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "solver_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _guarantee_with(self, condition: str) -> Guarantee:
        guarantee = self._guarantee()
        if guarantee.kind == "none":
            return guarantee
        return replace(guarantee, statement=guarantee.statement + condition)

    def _read(self, X: Any) -> Batch:
        check_is_fitted(self)
        return Batch(self._schema, X, self.n_jobs)

    def _counted(self, gapped: frozenset[int] = frozenset()) -> Collection[int]:
        """Return the columns whose encoding is estimated, if new rows have these `gapped`."""
        return self._schema.numeric if self.standardize else self._table.gapped | gapped

    def _encode(self, census: Census, gapped: frozenset[int]) -> Encoding:
        centre = self.standardize and self.fit_intercept
        return Encoding(self._schema, census, gapped, scale=self.standardize, centre=centre)

    def _training_encoding(self, gapped: frozenset[int] = frozenset()) -> Encoding:
        return self._encode(Census.of(self._table, self._counted(gapped)), self._table.gapped)

    def _solver_for(self, encoding: Encoding) -> Solver:
        X = encoding(self._table.values)
        with serial_blas(X.shape[1] <= self._thin_columns):
            return self._fit_solver(X, self._y)

    def _pooled(self, batch: Batch) -> tuple[Solver, Encoding]:
        if not (columns := self._counted(batch.gapped)):
            return self.solver_, self._encoding
        census = Census.of(self._table, columns) + batch.census(columns)
        encoding = self._encode(census, self._table.gapped | batch.gapped)
        return self._solver_for(encoding), encoding

    def _points(self, batch: Batch) -> Floats:
        encoding = self._training_encoding(batch.gapped) if batch.gapped else self._encoding
        solver = self.solver_
        return np.concatenate([[], *batch.map(solver.points, encoding, solver.block_rows)])

    def _hulls(self, batch: Batch, confidence_level: Any) -> Floats:
        if not np.ndim(confidence_level):
            return self._sets(batch, [confidence_level])[0].hull()
        if not len(confidence_level):
            raise InputError("confidence_level is empty; give a level, such as 0.9, or several.")
        return np.stack([sets.hull() for sets in self._sets(batch, confidence_level)], axis=-1)

    def _sets(self, batch: Batch, levels: Sequence[Any]) -> list[Sets]:
        levels = [check_probability("confidence_level", level) for level in levels]
        solver, encoding = self._pooled(batch)
        found = {}
        if reachable := _reachable(levels, solver.scored):
            self._prepare(solver, reachable)
            parts = batch.map(partial(solver.sets, levels=reachable), encoding, solver.block_rows)
            found = dict(zip(reachable, zip(*parts, strict=True), strict=False))
        return [
            Sets.concatenate(found[level]) if level in found else Sets.whole_line(batch.rows)
            for level in levels
        ]


def _reachable(levels: list[float], scored: int | None) -> list[float]:
    """Return the levels for which there are enough rows, and warn of the others."""
    reachable = [p for p in levels if scored is None or conformal_rank(p, scored) <= scored]
    if len(reachable) < len(levels):
        warn(
            f"A level of {max(levels)} needs at least {rows_needed(max(levels)):,} training rows "
            f"to rank the new row among, and there are {scored:,}. The set is the whole line."
        )
    return reachable


def _draw_seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    try:
        return int(np.random.default_rng(random_state).integers(2**63))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"random_state is {random_state!r}; give None, a whole number from 0 or a generator."
        ) from error
