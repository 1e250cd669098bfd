"""The terms beside the kernel: covariates, which are always in, and calendar terms, which may be.

With Z their columns, the kernel is fitted to what is left of X and f after least squares on Z
(the theorem of Frisch, Waugh and Lovell). So the estimators never see Z, and their bands allow for
its coefficients being unknown.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.operators._design.sums import Equations, Sums
from surestat.operators._estimators.estimate import Estimate

# The calendar terms in use: for each group, its columns among the calendar's.
Selection = Mapping[str, range]

# What a group costs in deviance: once, and for each of its columns. A group that has no effect
# comes in about once in a hundred fits. BIC would let a season that biases the kernel stay out.
_GROUP_PENALTY, _COLUMN_PENALTY = 4.0, 2.5
# A trend costs this much more: slow noise mimics one, and a false one is carried into forecasts.
_TREND_PENALTY = 5.0
# A group needs this many rows for each of its columns.
_ROWS_PER_COLUMN = 8
# Combinations of unit columns that are smaller than this, in squared norm, are rounding.
_COLLINEAR = 1e-10


@dataclass(frozen=True, eq=False)
class Adjustment:
    """Least squares on the chosen columns of Z, given the inner products of [X, Z, f].

    `root` is such that the pseudo-inverse of Z'Z on those columns is root root'.
    """

    gram: Floats
    lags: int
    rows: int
    chosen: Integers
    root: Floats

    @classmethod
    def of(cls, sums: Sums, intercept: bool, chosen: Iterable[int]) -> "Adjustment":
        """Prepare to take out the columns `chosen` of Z, and the intercept if there is one."""
        gram, index = sums.gram(intercept), np.array([*chosen], np.intp)
        # Beside an intercept, a constant column is rounding error alone.
        index = index[sums.varies()[sums.lags + index]] if intercept else index
        root = _inverse_root(gram[np.ix_(sums.lags + index, sums.lags + index)])
        return cls(gram, sums.lags, sums.rows - intercept, index, root)

    def equations(self, floor: float = 0.0) -> Equations:
        """Return the normal equations of the kernel. `floor` is added to each squared residual."""
        x = slice(self.lags)
        normal, moment, energy = self.gram[x, x], self.gram[-1, x], self.gram[-1, -1]
        if len(self.chosen):
            explained = self._loadings()
            normal = normal - explained[x] @ explained[x].T
            moment = moment - explained[x] @ explained[-1]
            energy = max(energy - explained[-1] @ explained[-1], 1e-13 * energy)
        rows = self.rows - self.root.shape[1]
        return Equations(normal, moment, float(energy + floor * rows), rows)

    def coefficients(self, kernel: Floats) -> Floats:
        """Return the weight of every column of Z beside this kernel; 0 for those not chosen."""
        loadings, weights = self._loadings(), np.zeros(len(self.gram) - self.lags - 1)
        weights[self.chosen] = self.root @ (loadings[-1] - kernel @ loadings[: self.lags])
        return weights

    def standard_errors(self, estimate: Estimate) -> Floats:
        """Return those of `coefficients`. A column that others can stand in for gets infinity."""
        through_kernel = estimate.covariance(self.root @ self._loadings()[: self.lags].T)
        variances = estimate.noise_variance * (self.root**2).sum(axis=1) + np.diag(through_kernel)
        own = self.gram[np.ix_(self.lags + self.chosen, self.lags + self.chosen)]
        determined = np.einsum("ik,ik->i", own @ self.root, self.root) > 1 - 1e-6
        errors = np.full(len(self.gram) - self.lags - 1, np.inf)
        errors[self.chosen[determined]] = np.sqrt(variances[determined])
        return errors

    def beside_kernel(self, estimate: Estimate) -> Floats:
        """Return the inner products of [Z, f], less what a kernel under the same prior explains.

        `estimate` was fitted with the chosen columns taken out. Woodbury's identity puts them back.
        """
        rest = slice(self.lags, None)
        projected = self.gram[rest, : self.lags] @ estimate.root
        explained = projected @ projected.T
        mixed = explained[:, self.chosen] @ self.root
        inner = np.eye(self.root.shape[1]) + self.root.T @ mixed[self.chosen]
        return self.gram[rest, rest] - explained + mixed @ np.linalg.solve(inner, mixed.T)

    def shift(self, estimate: Estimate, added: Integers) -> Floats:
        """Return how the kernel would move, under the same prior, with more columns taken out."""
        index, x, products = self.lags + added, slice(self.lags), self._remaining(added)
        projected = products[:, x] @ estimate.root
        # Measured against the columns as they were, what is left of one may be rounding alone.
        root = _inverse_root(products[:, index] - projected @ projected.T, self.gram[index, index])
        weights = root @ (root.T @ (products[:, -1] - products[:, x] @ estimate.kernel))
        return -estimate.root @ (weights @ projected)

    def share_explained(self, added: Integers) -> float:
        """Return the largest share of a column of X that more columns of Z would take out."""
        index, x, products = self.lags + added, slice(self.lags), self._remaining(added)
        explained = products[:, x].T @ _inverse_root(products[:, index], self.gram[index, index])
        return float(((explained**2).sum(axis=1) / np.diag(self.gram)[x].clip(1e-300)).max())

    def _remaining(self, added: Integers) -> Floats:
        """Return the products of more columns of Z with all columns, less the chosen ones' part."""
        loadings = self._loadings()
        return self.gram[self.lags + added] - loadings[self.lags + added] @ loadings.T

    def _loadings(self) -> Floats:
        """Return the product of every column with an orthonormal basis of the chosen ones."""
        return self.gram[:, self.lags + self.chosen] @ self.root


def columns_in_use(covariates: int, selection: Selection) -> list[int]:
    """Return the positions in Z of the covariates and of the selected calendar terms."""
    return [*range(covariates), *(covariates + i for group in selection.values() for i in group)]


def select_calendar(
    adjustment: Adjustment,
    estimate: Estimate,
    choices: Mapping[str, list[range]],
    current: Selection,
    covariates: int,
) -> Selection:
    """Return the calendar terms of least penalised deviance, by changing one group at a time."""
    gram, rows = adjustment.beside_kernel(estimate), adjustment.rows
    sizes = np.diag(adjustment.gram)[adjustment.lags : -1]
    # A weekday on which the output is never read, say, is no column at all.
    usable = sizes > _COLLINEAR * sizes[covariates:].max()

    def cost(selection: Selection) -> float:
        index = [i for i in columns_in_use(covariates, selection) if i < covariates or usable[i]]
        explained = gram[-1, index] @ _inverse_root(gram[np.ix_(index, index)])
        residual = max(gram[-1, -1] - explained @ explained, 1e-13 * adjustment.gram[-1, -1])
        penalty = _GROUP_PENALTY * len(selection) + _COLUMN_PENALTY * len(index)
        return rows * np.log(residual) + penalty + _TREND_PENALTY * ("trend" in selection)

    best = current
    for name in 2 * list(choices):
        others = {other: group for other, group in best.items() if other != name}
        affordable = [group for group in choices[name] if len(group) * _ROWS_PER_COLUMN <= rows]
        best = min([best, others, *(others | {name: group} for group in affordable)], key=cost)
    return {name: best[name] for name in choices if name in best}


def _inverse_root(gram: Floats, sizes: Floats | None = None) -> Floats:
    """Return R such that R R' inverts `gram` on its range, whatever the units of the columns."""
    sizes = np.diag(gram) if sizes is None else sizes
    scales = 1 / np.sqrt(np.where(sizes > 0, sizes, np.inf))
    values, vectors = np.linalg.eigh(gram * np.outer(scales, scales))
    kept = values > _COLLINEAR
    return scales[:, None] * vectors[:, kept] / np.sqrt(values[kept])
