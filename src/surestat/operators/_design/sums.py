"""The sums to which every operator reduces its records, and the equations that they give.

With X the design matrix (one row per observed output, one column per lag), all estimators need
only the inner products of the columns of [X, f]. They add over records and chunks. They are kept
about their mean, so a large offset in a signal costs no digits.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from surestat._core.types import Floats, Mask


@dataclass(frozen=True, eq=False)
class Equations:
    """Normal equations: ``normal`` is X'X, ``moment`` X'f, ``energy`` f'f, on ``rows`` rows."""

    normal: Floats
    moment: Floats
    energy: float
    rows: int

    def residual(self, kernel: Floats) -> float:
        """Return the sum of squared residuals of a kernel."""
        return float(self.left_after(kernel @ (2 * self.moment - self.normal @ kernel)))

    def left_after(self, explained: Floats | float) -> Floats:
        """Return the energy that is not `explained`, floored where the difference is rounding."""
        return np.maximum(self.energy - explained, 1e-13 * self.energy)

    def input_scales(self, inputs: int) -> Floats:
        """Return, for each column, the root mean square norm of the columns of its input."""
        by_input = np.diag(self.normal).reshape(inputs, -1)
        return np.repeat(np.sqrt(by_input.mean(axis=1)), by_input.shape[1])


@dataclass(frozen=True, eq=False)
class Sums:
    """Inner products of the columns of [X, Z, f]. Add two with ``+`` to pool their rows.

    Attributes
    ----------
    rows
        Number of observed rows.
    weight
        Squared norm of the intercept's column: `rows`, unless the rows were whitened.
    mean
        (columns,) means of the columns.
    scatter
        (columns, columns) inner products about those means.
    runs
        Number of stretches of consecutive rows.
    unlagged
        Number of columns in Z: the covariates, then the calendar terms.
    """

    rows: int
    weight: float
    mean: Floats
    scatter: Floats
    runs: int = 0
    unlagged: int = 0

    @classmethod
    def of(cls, columns: Floats, constant: Floats) -> "Sums":
        """Sum explicit rows of [X, f], which are overwritten. `constant` is the intercept's."""
        weight = float(constant @ constant)
        mean = constant @ columns / (weight or 1.0)
        columns -= np.multiply.outer(constant, mean)
        return cls(len(columns), weight, mean, columns.T @ columns)

    def __add__(self, other: "Sums") -> "Sums":
        weight = self.weight + other.weight
        share = other.weight / (weight or 1.0)
        shift = other.mean - self.mean
        scatter = np.multiply.outer(shift, self.weight * share * shift)
        scatter += self.scatter
        scatter += other.scatter
        mean = self.mean + share * shift
        rows, runs = self.rows + other.rows, self.runs + other.runs
        return Sums(rows, weight, mean, scatter, runs, self.unlagged)

    @property
    def lags(self) -> int:
        """The number of columns in X."""
        return len(self.mean) - self.unlagged - 1

    def with_unlagged(self, mean: Floats, products: Floats) -> "Sums":
        """Insert Z, given its means and its products with [X, Z, f] about the means."""
        lags, count = self.lags, len(mean)
        old = np.append(np.arange(lags), lags + count)
        scatter = np.empty((lags + count + 1,) * 2)
        scatter[np.ix_(old, old)] = self.scatter
        scatter[lags:-1], scatter[:, lags:-1] = products, products.T
        return replace(self, mean=np.insert(self.mean, lags, mean), scatter=scatter, unlagged=count)

    def times(self, cell: float) -> "Sums":
        """Return the sums with X multiplied by the quadrature weight `cell`."""
        if cell == 1:
            return self
        scale = np.where(np.arange(len(self.mean)) < self.lags, cell, 1.0)
        return replace(self, mean=self.mean * scale, scatter=self.scatter * np.outer(scale, scale))

    def varies(self) -> Mask:
        """Return which columns differ from their mean by more than rounding."""
        return np.diag(self.scatter) > 1e-26 * self.weight * self.mean**2

    def gram(self, intercept: bool) -> Floats:
        """Return the inner products, about the means if there is an intercept."""
        if intercept:
            return self.scatter
        return self.scatter + np.multiply.outer(self.mean, self.weight * self.mean)

    def equations(self, intercept: bool = False) -> Equations:
        """Return the normal equations of X alone, less the intercept (and one row) if asked."""
        gram, x = self.gram(intercept), slice(self.lags)
        return Equations(gram[x, x], gram[-1, x], float(gram[-1, -1]), self.rows - intercept)


def used_columns(lags: range, input_lags: Sequence[range]) -> Mask:
    """Return which columns of X, `lags` for each input, are among that input's own lags."""
    values = np.array(lags)
    return np.concatenate([(values >= own[0]) & (values <= own[-1]) for own in input_lags])
