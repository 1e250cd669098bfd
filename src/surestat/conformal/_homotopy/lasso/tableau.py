"""The tableau of a lasso or elastic-net fit.

The coordinates are the columns, scaled to length one, and then the scored residuals. With J the
active columns and A = X_J'X_J + l2, the tableau is W A^-1 W' - E. W holds X_j'X_J for an inactive
column, minus a unit vector for an active one, and X_iJ for a row. E holds the products of the
inactive columns with each other, and their entries in each row.
"""

import numpy as np
from scipy.linalg import solve_triangular

from surestat._core.types import Floats, Integers
from surestat.conformal._homotopy.engine.state import Rules
from surestat.conformal._homotopy.engine.tableau import Tableau
from surestat.conformal._homotopy.lasso.fit import Columns

_MOST_FLIPS = 4000  # The linear system and its inverse then take 256 MB.


class LassoTableau(Tableau):
    """Coefficients `b` that are optimal for the scaled `columns`, and the rows to be ranked."""

    def __init__(
        self,
        columns: Columns,
        b: Floats,
        correlations: Floats,
        rows: Floats,
        residuals: Floats,
        leverages: Floats,
        shared: float,
        rules: Rules,
    ) -> None:
        """`shared` is the intercept's part in every leverage: 1/n, or 0 without one."""
        self._columns, self._rows, self._shared = columns, rows, shared
        self._active, self._inactive = np.flatnonzero(b), b == 0
        products = columns.products(self._active)
        lower = np.linalg.cholesky(products[:, self._active])
        self._whiten = solve_triangular(lower, np.eye(len(lower)), lower=True).T
        products[:, self._active] = -np.eye(len(lower))
        of_columns = np.column_stack([products.T @ self._whiten, np.zeros(len(b))])
        self._whitened = np.vstack([of_columns, self.whiten(rows)])
        limits = columns.limits
        position = np.where(b == 0, correlations.clip(-limits, limits), limits * np.sign(b) + b)
        super().__init__(
            np.concatenate([position, residuals]),
            np.outer([-1, 1], np.concatenate([limits, np.full(len(rows), np.inf)])),
            np.concatenate([np.sign(b), np.zeros(len(rows))]),
            np.concatenate([np.ones(len(b)), np.sqrt(leverages)]),
            rules,
        )
        self.slack[self._active] = 0.0  # Screening bounds correlations, not coefficients.

    def whiten(self, rows: Floats) -> Floats:
        """Return vectors whose products are those of the rows' active parts under A^-1."""
        intercept = np.full(len(rows), np.sqrt(self._shared))
        return np.column_stack([rows[:, self._active] @ self._whiten, intercept])

    def hat_rows(self, new: Floats, rows: Integers, working_set: Integers) -> tuple[Floats, Floats]:
        """Return g and h of some of the scaled `new` rows."""
        new, columns = new[rows], working_set[working_set < new.shape[1]]
        own = self.whiten(new)
        hat_rows = own @ self._whitened[working_set].T
        hat_rows[:, : len(columns)] -= new.take(columns, axis=1) * self._inactive[columns]
        return hat_rows, np.einsum("ij,ij->i", own, own)

    def columns(self, wanted: Integers, working_set: Integers) -> Floats:
        """Return the tableau's entries for some columns of the design."""
        d = len(self._inactive)
        columns, rows = working_set[working_set < d], working_set[working_set >= d] - d
        among = self._columns.products(wanted)[:, columns] * self._inactive[columns]
        direct = np.hstack([among, self._rows[np.ix_(rows, wanted)].T])
        direct *= self._inactive[wanted, None]
        return self._whitened[wanted] @ self._whitened[working_set].T - direct

    def capacity(self, working_set: int) -> int:
        """Without a ridge penalty, at most n + 1 columns are active at once."""
        most = len(self._active) + len(self._columns.X) + 1
        return _MOST_FLIPS if self._columns.ridge.any() else min(most, _MOST_FLIPS)
