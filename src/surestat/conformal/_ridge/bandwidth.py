"""A kernel whose width follows the unit of X, without breaking the symmetry of the rows.

The unit is the typical spread of a column over the n + 1 rows, with its square rounded to the
lattice 10^(j/4). Thanks to the rounding nearly all new rows share the training rows' unit, and so
their solver. The others get one fit for each unit that they need.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.conformal._ridge.penalties import by_lattice_index, lattice_index
from surestat.conformal._sets.sets import Pieces, Sets
from surestat.conformal._sets.solver import Solver


class AdaptiveUnit:
    """A `Solver` that hands each new row to ``fit(unit)``.

    Spread is measured about the mean if `centred`, else about zero, and shared among `columns`.
    """

    def __init__(
        self, fit: Callable[[float], Solver], X: Floats, columns: int, centred: bool
    ) -> None:
        n = len(X)
        self._fit, self._cells = fit, (n + 1) * columns
        self._centre = X.mean(axis=0) * centred
        self._squares = float(np.square(X - self._centre).sum())
        self._share = n / (n + centred)
        self._index = int(lattice_index(self._squares / (n * columns)))
        self._solver = fit(_unit(self._index))
        self.scored, self.block_rows = self._solver.scored, self._solver.block_rows
        self.alpha: float = self._solver.alpha  # type: ignore[attr-defined]

    def points(self, X: Floats) -> Floats:
        """Return the predictions, at the training rows' unit."""
        return self._solver.points(X)

    def sets(self, X: Floats, levels: Sequence[float]) -> list[Sets]:
        """Return the sets at each level."""
        found: list[list[Pieces]] = [[] for _ in levels]
        for solver, rows in self._by_unit(X):
            for pieces, sets in zip(found, solver.sets(X[rows], levels), strict=True):
                pieces.append((rows[sets.rows], sets.low, sets.high))
        return [Sets.unite(len(X), pieces) for pieces in found]

    def pvalues(self, X: Floats, y: Floats) -> Floats:
        """Return the p-values, (m,)."""
        pvalues = np.empty(len(y))
        for solver, rows in self._by_unit(X):
            pvalues[rows] = solver.pvalues(X[rows], y[rows])
        return pvalues

    def _by_unit(self, X: Floats) -> Iterator[tuple[Solver, Integers]]:
        squares = self._squares + self._share * np.square(X - self._centre).sum(axis=1)
        for index, rows in by_lattice_index(squares / self._cells):
            yield self._solver if index == self._index else self._fit(_unit(index)), rows


def _unit(index: int) -> float:
    return 10.0 ** (index / 8)
