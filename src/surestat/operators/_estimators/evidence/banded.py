"""Priors on every lag, for kernels that are rough or that oscillate.

Under these the kernel, divided by its envelope, is a stationary autoregression along the lags. The
prior precision Q is then banded, and the posterior precision A + Q / t takes one Cholesky
factorisation: a twentieth of the eigendecomposition that a prior given by its covariance needs. So
many degrees of freedom leave little doubt about t, and MacKay's (1992) iteration finds it.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, sparse

from surestat._core.types import Floats, Mask
from surestat.operators._design.sums import Equations
from surestat.operators._estimators.estimate import Estimate
from surestat.operators._estimators.evidence.posterior import SIGNAL_TO_NOISE

# The iteration stops when a further step in t would gain less than this in -2 log evidence.
_SETTLED = 1.0
_MOST_STEPS = 8
# Random vectors that estimate the degrees of freedom, which only steer the search (Hutchinson).
_PROBES = 8


class BandedPosterior:
    """The evidence for one such prior, and the kernel under it. `score` is -2 log evidence.

    Parameters
    ----------
    used
        The columns of the equations that the kernel has.
    envelope
        The prior's size in each of those.
    correlations
        For each input: its number of lags, and the prior's first few autocorrelations.
    guess
        A kernel, and its degrees of freedom, from which to start.
    """

    def __init__(
        self,
        equations: Equations,
        used: Mask,
        envelope: Floats,
        correlations: Sequence[tuple[int, Floats]],
        guess: tuple[Floats, float],
    ) -> None:
        self.equations, self.used = equations, used
        whitening = sparse.block_diag([_whitening(*own) for own in correlations], "csr")
        self._root = sparse.csr_array(whitening.multiply(1 / envelope))
        self._precision = (self._root.T @ self._root).tocoo()
        self._normal = equations.normal if used.all() else equations.normal[np.ix_(used, used)]
        self._probes = self._root.T @ np.random.default_rng(0).choice(
            [-1.0, 1.0], (len(envelope), _PROBES)
        )
        # Beyond this, rounding would hide the prior.
        largest = SIGNAL_TO_NOISE[-1] / 100 / (np.diag(self._normal) @ envelope**2)

        (self.kernel, self.dof), self.score = guess, np.inf
        scale = min(self._next_scale(equations.residual(self.kernel)), largest)
        for _ in range(_MOST_STEPS):
            if not self._try(scale):
                break
            previous, scale = scale, min(self._next_scale(self._residual), largest)
            if self.dof * np.log(scale / previous) ** 2 < 2 * _SETTLED:
                break

    def estimate(self) -> Estimate:
        """Return the posterior mean and spread."""
        root = np.zeros((len(self.used), len(self._factor)))
        root[self.used] = linalg.lapack.dtrtri(self._factor, lower=True)[0].T
        variance = self._residual / max(self.equations.rows - 2, 1)
        return Estimate(self.kernel, np.sqrt(variance * (root**2).sum(axis=1)), root, variance)

    def _next_scale(self, residual: float) -> float:
        shocks = self._root @ self.kernel[self.used]
        return (shocks @ shocks + 1e-100) / max(self.dof, 1) / (residual / self.equations.rows)

    def _try(self, scale: float) -> bool:
        """Move to the prior of size t = `scale` if it has the higher evidence."""
        matrix, equations = self._normal.copy(), self.equations
        matrix[self._precision.row, self._precision.col] += self._precision.data / scale
        factor, failed = linalg.lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if failed:
            return False
        sides = np.column_stack([equations.moment[self.used], self._probes])
        solved = linalg.solve_triangular(factor, sides, lower=True, check_finite=False)
        residual = float(equations.left_after(solved[:, 0] @ solved[:, 0]))
        shrinkage = np.diag(factor) * np.sqrt(scale) / self._root.diagonal()
        score = 2 * np.log(shrinkage).sum() + equations.rows * np.log(residual / equations.energy)
        if score >= self.score:
            return False
        self.score, self._factor, self._residual = score, factor, residual
        self.kernel = np.zeros(len(self.used))
        self.kernel[self.used] = linalg.solve_triangular(
            factor, solved[:, 0], "T", lower=True, check_finite=False
        )
        self.dof = len(factor) - (solved[:, 1:] ** 2).sum() / _PROBES / scale
        return True


def autocorrelations(kernel: Floats, order: int) -> Floats:
    """Return a kernel's autocorrelations along its lags, at 0 to `order` steps."""
    padded = np.pad(kernel, (0, order))
    products = np.array([kernel @ padded[step : step + len(kernel)] for step in range(order + 1)])
    # A little white noise keeps the prior's spectrum off zero.
    products[0] = products[0] * (1 + 1e-8) + 1e-300
    return products / products[0]


def _whitening(lags: int, correlations: Floats) -> sparse.csr_array:
    """Return the banded lower triangle B with B'B the precision of a stationary autoregression."""
    start = np.linalg.inv(np.linalg.cholesky(linalg.toeplitz(correlations[:lags])))
    # Its last row predicts a value from the full number before it, as every later row does.
    offsets = np.arange(1 - len(start), 1)
    band = sparse.diags_array(start[-1].tolist(), offsets=offsets, shape=(lags, lags)).tolil()
    band[: len(start), : len(start)] = np.tril(start)
    return band.tocsr()
