"""The scikit-learn estimator that all models share: frames in, sets out.

A model supplies `_fit_solver` and `_guarantee`. Everything else happens here, once: checks,
encoding, the refit when pooled scales change the design, blocks, threads and partitions.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from surestat._core.errors import warn
from surestat._core.guarantee import Guarantee
from surestat._core.threads import blocks
from surestat._core.types import Floats
from surestat.conformal._encoding import Census, Encoding, columns_with_gaps, numeric_columns
from surestat.conformal._ranks import conformal_rank, rows_needed
from surestat.conformal._sets import Sets
from surestat.conformal._solver import Solver
from surestat.conformal._table import Schema, read_target

EXACT = Guarantee(
    "finite-sample",
    "If the training rows and the new row are exchangeable, the set holds the true value with at "
    "least the stated probability, on average over both. No model of the data is assumed.",
)


class ConformalRegressor(RegressorMixin, BaseEstimator, ABC):
    """Base of the conformal estimators.

    A subclass's ``__init__`` stores its options, among them `fit_intercept`, `standardize` and
    `n_jobs`. If it has a `random_state`, `fit` draws the integer ``self._seed`` from it, once.
    """

    fit_intercept: bool
    standardize: bool
    n_jobs: int | None

    @abstractmethod
    def _fit_solver(self, X: Floats, y: Floats) -> Solver:
        """Check the model's options, then tune and fit it on encoded rows, (n, d) and (n,).

        This runs in `fit`, and again for each batch of new rows that changes the encoding. So it
        must not set attributes, and must take any randomness from ``self._seed``.
        """

    @abstractmethod
    def _guarantee(self) -> Guarantee:
        """Return what holds with these options. ``self.solver_`` is already fitted."""

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the model to a frame or array `X` and the target `y`."""
        self._schema, self._table = Schema.learn(X, type(self).__name__)
        self._y = read_target(y, len(self._table))
        self.n_features_in_ = len(self._schema.names)
        if hasattr(self, "random_state"):
            self._seed = int(np.random.default_rng(self.random_state).integers(2**63))
        self._encoding = self._encode(self._table)
        self.solver_ = self._fit_solver(self._encoding(self._table), self._y)
        self.guarantee_ = self._guarantee()
        return self

    def _encode(self, table: Floats) -> Encoding:
        gapped = columns_with_gaps(self._schema, table)
        counted = numeric_columns(self._schema) if self.standardize else gapped
        return Encoding.from_census(
            self._schema,
            Census.of(table, counted),
            gapped,
            scale=self.standardize,
            centre=self.standardize and self.fit_intercept,
        )

    def _pooled(self, X: Any) -> tuple[Solver, Floats]:
        table = self._schema.read(X)
        if not self.standardize and not np.isnan(table).any() and not self._encoding.gapped:
            return self.solver_, self._encoding(table)
        encoding = self._encode(np.vstack([self._table, table]))
        return self._fit_solver(encoding(self._table), self._y), encoding(table)

    def predict(self, X: Any) -> Floats:
        """Return the point predictions."""
        check_is_fitted(self)
        return self.solver_.points(self._encoding(self._schema.read(X)))

    def predict_interval(self, X: Any, confidence_level: Any = 0.9) -> Floats:
        """Return the hull of each set."""
        hulls = [sets.hull() for sets in self._sets(X, np.atleast_1d(confidence_level).tolist())]
        return np.stack(hulls, axis=-1) if np.ndim(confidence_level) else hulls[0]

    def predict_set(self, X: Any, confidence_level: float = 0.9) -> list[Floats]:
        """Return each set."""
        return self._sets(X, [confidence_level])[0].split()

    def predict_pvalue(self, X: Any, y: Any) -> Floats:
        """Return the p-values."""
        solver, design = self._pooled(X)
        y = read_target(y, len(design))
        return np.concatenate(
            [solver.pvalues(design[b], y[b]) for b in blocks(len(y), solver.block_rows)]
        )

    def _sets(self, X: Any, levels: Sequence[float]) -> list[Sets]:
        solver, design = self._pooled(X)
        n = solver.scored
        finite = [level for level in levels if n is None or conformal_rank(level, n) <= n]
        if len(finite) < len(levels):
            warn(f"At least {rows_needed(max(levels))} scored rows are needed.")
        parts = [
            solver.sets(design[b], finite) for b in blocks(len(design), solver.block_rows) if finite
        ]
        found = dict(zip(finite, map(Sets.concatenate, zip(*parts, strict=True)), strict=True))
        return [found.get(level) or Sets.whole_line(len(design)) for level in levels]

    @property
    def alpha_(self) -> float:
        """The penalty of the fit to the training rows."""
        return self.solver_.alpha  # type: ignore[attr-defined]

    @property
    def coef_(self) -> Floats:
        """The coefficients of the encoded columns."""
        return self.solver_.coef  # type: ignore[attr-defined]

    @property
    def intercept_(self) -> float:
        """The intercept of the fit to the training rows."""
        return self.solver_.intercept  # type: ignore[attr-defined]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
