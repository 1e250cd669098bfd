"""The base of the models that work on a design matrix: ridge, lasso, Huber and quantiles.

A model supplies `_fit_solver` and `_model_guarantee`. Encoding happens here, and so does the refit
when statistics pooled with the new rows change the design.
"""

import copy
from abc import abstractmethod
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from surestat._core.checks import check_choice
from surestat._core.data.partitions import to_partitions
from surestat._core.execution.threads import serial_blas
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.types import Floats
from surestat.conformal._estimators.base import map_blocks
from surestat.conformal._estimators.intervals import IntervalRegressor
from surestat.conformal._input.encoding import Census, Encoding, check_categories
from surestat.conformal._input.hashing import draw_seed
from surestat.conformal._input.table import Schema, Table
from surestat.conformal._input.target import read_target, target_name
from surestat.conformal._sets.sets import Sets
from surestat.conformal._sets.solver import Solver

_POOLED = (
    " Column scales or fills for gaps come from the training and the new rows together, so all of "
    "them must be exchangeable, and each set depends on its batch."
)
_POOLED_IF_GAPS = " If the new rows have gaps, all the rows must be exchangeable together."


class EncodedRegressor(IntervalRegressor):
    """Base of the regressors that encode their rows as a design matrix.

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

    @abstractmethod
    def _fit_solver(self, X: Floats, y: Floats) -> Solver:
        """Check the model's options, then tune and fit it on encoded rows, (n, d) and (n,).

        This runs in `fit`, and again for each batch of new rows that changes the encoding. So it
        must not set attributes, and must take any randomness from ``self._seed``.
        """

    @abstractmethod
    def _model_guarantee(self) -> Guarantee:
        """Return what holds with these options. ``self.solver_`` is already fitted."""

    def _fit(self, X: Any, y: Any) -> None:
        for option in ("fit_intercept", "standardize"):
            check_choice(option, getattr(self, option), (True, False))
        self._schema, self._table = Schema.learn(X, type(self).__name__)
        self._y = read_target(y, len(self._table))
        check_categories(self._schema, len(self._y))
        self._record_training(self._schema.names, len(self._y), target_name(y))
        if hasattr(self, "random_state"):
            self._seed = draw_seed(self.random_state)
        self._encoding = self._training_encoding()
        self.solver_ = self._solver_for(self._encoding)
        self._calibrated = self.solver_, self._encoding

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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _guarantee_with(self, condition: str) -> Guarantee:
        guarantee = self._model_guarantee()
        if guarantee.kind == "none":
            return guarantee
        return replace(guarantee, statement=guarantee.statement + condition)

    def _guarantee(self) -> Guarantee:
        return self._guarantee_with(_POOLED if self._counted() else _POOLED_IF_GAPS)

    def _assessed_guarantee(self, X: Any) -> Guarantee:
        return self._guarantee_with(_POOLED if self._counted(self._gapped(X)) else "")

    @property
    def _scored(self) -> int | None:
        return self.solver_.scored

    def _read(self, X: Any) -> Table:
        return self._schema.read(X)

    def _gapped(self, X: Any) -> frozenset[int]:
        tables = to_partitions(X).transformed(self._schema.read)
        return frozenset().union(*tables.map(attrgetter("gapped")))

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

    def _for_batch(self, X: Any) -> Self:
        gapped = self._gapped(X)
        if not (columns := self._counted(gapped)):
            return self
        tables = to_partitions(X).transformed(self._schema.read)
        census = Census.of(self._table, columns) + tables.sum(partial(Census.of, columns=columns))
        pooled, encoding = copy.copy(self), self._encode(census, self._table.gapped | gapped)
        pooled._calibrated = self._solver_for(encoding), encoding
        return pooled

    def _points(self, rows: Table) -> Floats:
        encoding = self._training_encoding(rows.gapped) if rows.gapped else self._encoding
        return np.concatenate(
            self._blocks(lambda part: self.solver_.points(encoding(rows.values[part])), rows)
        )

    def _sets(self, rows: Table, levels: list[float]) -> list[Sets]:
        solver, encoding = self._calibrated
        parts = self._blocks(lambda part: solver.sets(encoding(rows.values[part]), levels), rows)
        return [Sets.concatenate(at_level) for at_level in zip(*parts, strict=True)]

    def _pvalues(self, rows: Table, y: Floats) -> Floats:
        solver, encoding = self._calibrated
        parts = self._blocks(
            lambda part: solver.pvalues(encoding(rows.values[part]), y[part]), rows
        )
        return np.concatenate([[], *parts])

    def _blocks(self, function: Callable[[slice], Any], rows: Table) -> list[Any]:
        return map_blocks(function, len(rows), self.solver_.block_rows, self.n_jobs)
