"""The base of the models that work on a design matrix: ridge, lasso, Huber and quantiles.

A model supplies `_fit_solver` and `_model_guarantee`. The `Encoder` says which encoding each new
row needs. Nearly all share the one that was fitted in `fit`; any other is fitted when first needed,
and kept. So a row's set depends on that row and the training rows alone.
"""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.utils import Tags

from surestat._core.checks import check_choice, check_memory
from surestat._core.execution.progress import track
from surestat._core.execution.threads import serial_blas
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.types import Floats, Integers
from surestat.conformal._estimators.base import GAPS_AT_RANDOM, map_blocks
from surestat.conformal._estimators.intervals import IntervalRegressor
from surestat.conformal._homotopy.tuning import tuning_rows
from surestat.conformal._input.encoding.design import Encoding
from surestat.conformal._input.encoding.encoder import Encoder, Groups, warn_of_labels
from surestat.conformal._input.encoding.numbers import Preparation
from surestat.conformal._input.hashing import salted_seed
from surestat.conformal._input.table import Schema, Table
from surestat.conformal._input.target import read_target, target_name
from surestat.conformal._sets.ranks import conformal_rank
from surestat.conformal._sets.sets import Pieces, Sets
from surestat.conformal._sets.solver import Solver

R = TypeVar("R")

# From so many rows a pilot sample costs little, and leaves the 99 scores that a 99% set needs.
_PILOT_FROM = 200
# With a column for every two rows, nearly every new row would move some rounded scale.
_PILOT_FROM_IF_WIDE = 50
_PILOT_SHARE = 0.25  # for scales and fills. Rare levels need more, so with categories it is half.
_KEPT_BYTES, _MOST_KEPT = 2**28, 256  # Limits on the refits that are kept


class _Refits(dict[Hashable, Solver]):
    """The solvers of unusual encodings. They can be made again, so a pickle leaves them out."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()


class EncodedRegressor(IntervalRegressor):
    """Base of the regressors that encode their rows as a design matrix.

    A subclass's ``__init__`` stores its options, among them `alpha`, `fit_intercept`,
    `standardize` and `n_jobs`. `fit` draws the integer ``self._seed`` from any `random_state`.
    """

    alpha: Any
    fit_intercept: bool
    standardize: bool
    n_jobs: int | None

    # Up to so many columns, a fit's products are too thin for a second thread.
    _thin_columns: ClassVar[int] = 64

    @abstractmethod
    def _fit_solver(self, X: Floats, y: Floats, unscored: int) -> Solver:
        """Check the model's options, then tune and fit it on encoded rows, (n, d) and (n,).

        A new row must not be ranked among the first `unscored` rows. This runs in `fit`, and again
        for each other encoding. So it must not set attributes, and must take any randomness from
        ``self._seed``.
        """

    @abstractmethod
    def _model_guarantee(self) -> Guarantee:
        """Return what holds with these options."""

    def _centre_matters(self) -> bool:
        """Whether moving a column changes the fit, although there is an intercept."""
        return False

    @property
    def alpha_(self) -> float:
        """The penalty of the fit to the training rows."""
        return self.solver_.alpha  # type: ignore[attr-defined]

    @property
    def coef_(self) -> Floats:
        """The coefficients of the columns that `encoded_names_` lists, after any scaling."""
        return self._encoder.usual.split(self.solver_.coef)[0]  # type: ignore[attr-defined]

    @property
    def gap_coef_(self) -> dict[Hashable, float]:
        """What a gap adds to the prediction, for each numeric column that has several."""
        return self._encoder.usual.split(self.solver_.coef)[1]  # type: ignore[attr-defined]

    @property
    def intercept_(self) -> float:
        """The intercept of the fit to the training rows."""
        return self.solver_.intercept  # type: ignore[attr-defined]

    @property
    def encoded_names_(self) -> list[str]:
        """The names of the numeric columns, then of the indicators of the categories."""
        return self._encoder.usual.names

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _fit(self, X: Any, y: Any) -> None:
        for option in ("fit_intercept", "standardize"):
            check_choice(option, getattr(self, option), (True, False))
        self._schema, self._table = Schema.learn(X, type(self).__name__)
        self._y = read_target(y, len(self._table))
        warn_of_labels(self._schema, len(self._y))
        self._record_training(self._schema.names, len(self._y), target_name(y))
        self._seed = salted_seed(getattr(self, "random_state", 0), self._y)
        self._encoder = Encoder(self._schema, self._table, self._pilot_rows(), self._preparation())
        self.solver_, self._refits = self._refit(self._encoder.usual), _Refits()

    def _preparation(self) -> Preparation:
        centre = self.standardize and self.fit_intercept
        # A given penalty on the given columns is the published method, which is left as it is.
        automatic = self.standardize or (isinstance(self.alpha, str) and self.alpha == "auto")
        return Preparation(self.standardize, centre, centre and self._centre_matters(), automatic)

    def _pilot_rows(self) -> Integers:
        """Return the rows that choose the encoding, or none if all n + 1 rows are to."""
        n, size = len(self._y), 0
        wide = n >= _PILOT_FROM_IF_WIDE and 2 * len(self._schema.numeric) > n
        if self._schema.levels and n >= _PILOT_FROM:
            size = tuning_rows(n, 0.5, most=n)
        elif (self.standardize or self._table.gapped) and (wide or n >= _PILOT_FROM):
            size = max(tuning_rows(n, _PILOT_SHARE), n // 5 if n < _PILOT_FROM else 0)
        if not size:
            return np.empty(0, dtype=np.intp)
        return np.random.default_rng([self._seed, 1]).choice(n, size, replace=False)

    def _guarantee(self) -> Guarantee:
        guarantee, rows, scored = self._model_guarantee(), len(self._y), self._scored
        if guarantee.kind == "none":
            return guarantee
        share = f" The new row is ranked among {scored:,} of the {rows:,} training rows."
        return replace(
            guarantee, statement=guarantee.statement + share * (scored != rows) + GAPS_AT_RANDOM
        )

    def _omissible_columns(self) -> list[Hashable]:
        return [self._schema.names[j] for j in self._encoder.omissible]

    @property
    def _scored(self) -> int | None:
        return self.solver_.scored

    def _read(self, X: Any) -> Table:
        return self._schema.read(X)

    def _points(self, rows: Table) -> Floats:
        points = np.empty(len(rows))
        groups = self._encoder.groups(rows, exact=False)
        for part, found in self._solve(lambda solver, X, _: solver.points(X), rows, groups):
            points[part] = found
        return points

    def _sets(self, rows: Table, levels: list[float]) -> list[Sets]:
        def sets(solver: Solver, X: Floats, _: Integers) -> list[Sets]:
            # A refit may score a few rows fewer than the usual fit.
            n = solver.scored
            if n is None or conformal_rank(max(levels), n) <= n:
                return solver.sets(X, levels)
            whole = [Sets.whole_line(len(X))]
            return [
                (solver.sets(X, [p]) if conformal_rank(p, n) <= n else whole)[0] for p in levels
            ]

        found: list[list[Pieces]] = [[] for _ in levels]
        for part, by_level in self._solve(sets, rows, self._calibrating(rows)):
            for pieces, own in zip(found, by_level, strict=True):
                pieces.append((part[own.rows], own.low, own.high))
        return [Sets.unite(len(rows), pieces) for pieces in found]

    def _pvalues(self, rows: Table, y: Floats) -> Floats:
        def of_part(solver: Solver, X: Floats, part: Integers) -> Floats:
            return solver.pvalues(X, y[part])

        pvalues = np.zeros(len(rows))
        for part, found in self._solve(of_part, rows, self._calibrating(rows)):
            pvalues[part] = np.maximum(pvalues[part], found)
        return pvalues

    def _calibrating(self, rows: Table) -> Groups:
        """Return the encodings whose sets make up each row's.

        The exact set of a row with a surprising level allows for no effect of that level. So the
        set of the fit without the column is added to it, which can only raise the coverage.
        """
        groups = self._encoder.groups(rows, exact=True)
        surprised = np.flatnonzero(self._encoder.surprising(rows))
        if len(surprised):
            fallback = self._encoder.groups(
                replace(rows, values=rows.values[surprised]), exact=False
            )
            groups += [(encoding, surprised[part]) for encoding, part in fallback]
        return groups

    def _solve(
        self, function: Callable[[Solver, Floats, Integers], R], rows: Table, groups: Groups
    ) -> Iterator[tuple[Integers, R]]:
        """Yield positions and ``function(solver, design, positions)``, block by block."""

        def solve_group(encoding: Encoding, group: Integers) -> list[tuple[Integers, R]]:
            solver, whole = self._solver(encoding), len(group) == len(rows)

            def solve_block(block: slice) -> tuple[Integers, R]:
                X = encoding(rows.values[block if whole else group[block]])
                return group[block], function(solver, X, group[block])

            return map_blocks(solve_block, len(group), solver.block_rows, self.n_jobs)

        for encoding, group in track(groups, "Refitting", len(groups)):
            yield from solve_group(encoding, group)

    def _solver(self, encoding: Encoding) -> Solver:
        if encoding.key == self._encoder.usual.key:
            return self.solver_
        solver = self._refits.pop(encoding.key, None) or self._refit(encoding)
        self._refits[encoding.key] = solver
        for oldest in list(self._refits)[: -self._refits_kept(encoding)]:
            self._refits.pop(oldest, None)
        return solver

    def _refits_kept(self, encoding: Encoding) -> int:
        n = len(self._y)
        columns = encoding.width if self._thin_columns else n
        return int(np.clip(_KEPT_BYTES // (16 * n * columns), 2, _MOST_KEPT))

    def _refit(self, encoding: Encoding) -> Solver:
        values, y, first = self._table.values, self._y, encoding.unscored
        if encoding.categories:
            request = f"Encoding {len(y):,} rows as {encoding.width:,} columns"
            check_memory(request, 8 * 4 * len(y) * encoding.width, "Leave some categories out.")
        if len(first):
            order = np.concatenate([first, np.delete(np.arange(len(y)), first)])
            values, y = values[order], y[order]
        with serial_blas(encoding.width <= self._thin_columns):
            return self._fit_solver(encoding(values), y, len(first))
