"""The elastic net, solved exactly: minimise |y - X b|^2 / 2 + l1 |b|_1 + l2 |b|^2 / 2.

Coordinate descent comes close, but a path needs the very set of active columns, and needs them to
be independent. An active-set method takes it the rest of the way.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular

from surestat._core.checks import check_memory
from surestat._core.errors import NoEstimateError
from surestat._core.types import Floats, Integers, Mask


def small_gram(X: Floats) -> Floats | None:
    """Return X'X, unless it would be larger than X."""
    return X.T @ X if X.shape[1] <= len(X) else None


@dataclass(frozen=True)
class Columns:
    """A design whose columns, with the ridge penalty, have length one (or are zero)."""

    X: Floats
    used: Mask  # The columns that are not zero
    lengths: Floats  # What each column was divided by
    limits: Floats  # l1, and next l2, in the new units
    ridge: Floats
    gram: Floats | None

    @classmethod
    def of(cls, X: Floats, gram: Floats | None, l1: Floats, l2: Floats) -> "Columns":
        """Scale `X` and its `small_gram`, in place."""
        squares = np.einsum("ij,ij->j", X, X) if gram is None else gram.diagonal()
        lengths, used = np.sqrt(squares + l2), squares > 0
        lengths[lengths == 0] = lengths.max() or 1.0
        X *= 1 / lengths
        if gram is not None:
            gram /= np.outer(lengths, lengths)
        return cls(X, used, lengths, l1 / lengths, l2 / lengths**2, gram)

    def products(self, some: Integers) -> Floats:
        """Return `some` rows of X'X plus the ridge penalty."""
        products = self.X[:, some].T @ self.X if self.gram is None else self.gram[some]
        products[np.arange(len(some)), some] += self.ridge[some]
        return products

    def among(self, some: Integers) -> Floats:
        """Return the products of `some` columns with each other."""
        if self.gram is None:
            return self.X[:, some].T @ self.X[:, some] + np.diag(self.ridge[some])
        return self.gram[np.ix_(some, some)] + np.diag(self.ridge[some])


def descend(
    X: Floats,
    y: Floats,
    gram: Floats | None,
    alphas: Floats,
    l1_ratio: float,
    start: Floats | None = None,
    tolerance: float = 1e-6,
) -> Floats:
    """Return rough coefficients, (d, alphas), for falling penalties on scikit-learn's scale."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import enet_path

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return enet_path(
            np.asfortranarray(X) if gram is None else X,
            y,
            l1_ratio=l1_ratio,
            alphas=alphas,
            precompute=False if gram is None else gram,
            Xy=None if gram is None else y @ X,
            coef_init=start,
            tol=tolerance,
            max_iter=300,
            check_input=False,
            random_state=0,  # The order is cyclic, but it would still draw from numpy's global one.
        )[1]


def polish(columns: Columns, y: Floats, b: Floats, linear_term: Floats) -> tuple[Floats, Floats]:
    """Improve `b`, in place, until it is optimal with the further term ``-linear_term'b``.

    Return it and the correlations of the columns with the residuals, less the ridge's share.
    """
    targets, signs, limits = y @ columns.X + linear_term, np.sign(b), columns.limits
    used = int(np.count_nonzero(b))
    check_memory(
        f"A fit with {used:,} columns in use", 32 * used * (len(y) + len(b)), "Raise alpha."
    )
    noise = 1e-13 * np.linalg.norm(y)
    for _ in range(50 * (min(columns.X.shape) + 20)):
        active = np.flatnonzero(signs)
        step, longest = _step(columns.among(active), targets[active], limits[active], b, signs)
        shrinking = np.flatnonzero(step * signs[active] < 0)
        zeros = -b[active[shrinking]] / step[shrinking]
        b[active] += zeros.min(initial=longest) * step
        if zeros.min(initial=np.inf) < longest:
            leaving = active[shrinking[zeros.argmin()]]
            b[leaving] = signs[leaving] = 0.0
            continue
        fitted = columns.X.T @ (columns.X @ b) if columns.gram is None else columns.gram @ b
        correlations = targets - fitted - columns.ridge * b
        excess = np.where(signs == 0, np.abs(correlations) - limits, 0.0)
        if excess.max() <= noise + 1e-13 * np.abs(b).sum():
            return b, correlations
        signs[excess.argmax()] = np.sign(correlations[excess.argmax()])
    raise NoEstimateError("The lasso did not converge. Use a larger alpha, or standardize=True.")


def _step(
    gram: Floats, targets: Floats, limits: Floats, b: Floats, signs: Floats
) -> tuple[Floats, float]:
    """Return a way to improve the active coefficients, and how much of it may be taken."""
    b, signs = b[signs != 0], signs[signs != 0]
    step = np.zeros(len(b))
    if not len(b):
        return step, 1.0
    factor, order, rank, _ = lapack.dpstrf(gram, tol=1e-13)
    order -= 1
    if rank == len(b):
        step[order] = cho_solve((factor, False), (targets - limits * signs)[order])
        return step - b, 1.0
    # The columns are dependent: trade them against each other, at no cost, until one is unused.
    step[order[:rank]] = solve_triangular(factor[:rank, :rank], factor[:rank, rank])
    step[order[rank]] = -1.0
    step[np.abs(step) < 1e-9] = 0.0
    descent = (targets - gram @ b - limits * signs) @ step
    worthwhile = np.sign(descent) if np.any(descent * step * signs < 0) else signs[order[rank]]
    return worthwhile * step, np.inf
