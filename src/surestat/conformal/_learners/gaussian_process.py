"""Gaussian process regression, with a length scale for each column.

The kernel is a Matérn kernel of order 3/2 plus a linear one. Its parameters maximise the marginal
likelihood of a few hundred rows under a weak prior (Rasmussen and Williams, 2006, chapter 5). The
fit to all the rows is the projected process on a set of landmark rows (their section 8.3.4), which
is the exact posterior when every row is a landmark. Variances are in units of the noise variance.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, cholesky, lapack
from scipy.optimize import minimize

from surestat._core.types import Floats, Integers

_TUNING_ROWS = (300, 450)  # Half the rows, within these limits. The search costs their cube.
# Every row costs the square of the landmarks, and on a large table the trees supply the detail.
_LANDMARKS, _LARGE_TABLE, _LANDMARKS_IF_LARGE = 800, 1500, 500
_LIKELIHOOD_EVALUATIONS = 15
# The prior means and precisions of the log variances: Matérn, linear and noise.
_PRIOR_MEANS = np.array([0.0, -1.5, -1.5])
_PRIOR_PRECISIONS = np.array([0.3, 0.1, 0.05])
# The log length scales have unit prior variance about their own mean, which is nearly free.
_POOLING = 0.9
_LEAST_NOISE = 1e-5
_JITTER = 1e-7


@dataclass(frozen=True)
class Kernel:
    """``matern (1 + r) exp(-r) + linear x'z``, where r is the length of ``relevance (x - z)``."""

    relevance: Floats
    matern: float
    linear: float

    def __call__(self, first: Floats, second: Floats) -> Floats:
        """Return the prior covariances between two sets of rows."""
        values, _ = _matern(first * self.relevance, second * self.relevance)
        values *= self.matern
        values += (self.linear * first) @ second.T
        return values

    def diagonal(self, rows: Floats) -> Floats:
        """Return the prior variances."""
        return self.matern + self.linear * _squared_lengths(rows)


@dataclass(frozen=True)
class Posterior:
    """What the fitting rows leave unknown about the function at some rows.

    The covariance is the kernel's, less the part that the landmarks span (`spanned`), plus the
    uncertainty within that span (`uncertain`).
    """

    kernel: Kernel
    design: Floats
    spanned: Floats
    uncertain: Floats

    def variance(self) -> Floats:
        """Return the variance at each row, (m,)."""
        outside = self.kernel.diagonal(self.design) - _squared_lengths(self.spanned)
        return np.maximum(outside, 0) + _squared_lengths(self.uncertain)

    def covariance(self, other: "Posterior") -> Floats:
        """Return the covariances with other rows, (m, their number)."""
        outside = self.kernel(self.design, other.design) - self.spanned @ other.spanned.T
        return outside + self.uncertain @ other.uncertain.T


@dataclass(frozen=True)
class GaussianProcess:
    """The fitted process: a ridge regression on the whitened kernel values at the `landmarks`.

    `whiten` and `shrink` are the inverse Cholesky factors of the landmarks' kernel matrix and of
    the ridge regression's matrix.
    """

    kernel: Kernel
    landmarks: Floats
    whiten: Floats
    shrink: Floats
    weights: Floats

    @classmethod
    def fit(
        cls, design: Floats, sources: Integers, target: Floats
    ) -> tuple["GaussianProcess", Floats, Floats]:
        """Return the process, and the rows' leave-one-out predictions, (n, k), and variances.

        The `target` is centred, with unit variance. Columns of one source share a length scale.
        """
        rows = int(np.clip(len(design) // 2, *_TUNING_ROWS))
        kernel = _tuned_kernel(design[:rows], sources, target[:rows])
        landmarks = design[
            : _LANDMARKS if len(design) < _LARGE_TABLE else _LANDMARKS_IF_LARGE
        ].copy()
        prior = kernel(design, landmarks)
        whiten = _inverse_factor(prior[: len(landmarks)].copy(), _JITTER * prior.diagonal().mean())
        spanned = _times(prior, whiten)
        shrink = _inverse_factor(spanned.T @ spanned, 1.0)
        uncertain = _times(spanned, shrink)
        weights = uncertain.T @ target

        leverage = _squared_lengths(uncertain)
        inflation = 1 / np.maximum(1 - leverage, 1e-9)
        held_out = target - (target - uncertain @ weights) * inflation[:, None]
        variance = Posterior(kernel, design, spanned, uncertain).variance()
        process = cls(kernel, landmarks, whiten, shrink, weights)
        return process, held_out, variance + leverage * (inflation - 1)

    def __call__(self, design: Floats) -> tuple[Floats, Posterior]:
        """Return the predictions, (m, k), and their uncertainty."""
        spanned = _times(self.kernel(design, self.landmarks), self.whiten)
        uncertain = _times(spanned, self.shrink)
        return uncertain @ self.weights, Posterior(self.kernel, design, spanned, uncertain)


def _tuned_kernel(design: Floats, sources: Integers, target: Floats) -> Kernel:
    size = max(_squared_lengths(design).mean(), 1e-9)
    start = np.append(np.full(sources.max() + 1, -np.log(size) / 2), _PRIOR_MEANS)
    found = minimize(
        negative_log_posterior,
        start,
        args=(start, design, sources, design @ design.T / size, target),
        jac=True,
        method="L-BFGS-B",
        bounds=np.add.outer(start, [-9, 6]),
        options={"maxfun": _LIKELIHOOD_EVALUATIONS, "ftol": 1e-3},
    )
    matern, linear, noise = np.exp(found.x[-3:])
    noise += _LEAST_NOISE
    return Kernel(np.exp(found.x[sources]), matern / noise, linear / size / noise)


def negative_log_posterior(
    logs: Floats, prior: Floats, design: Floats, sources: Integers, gram: Floats, target: Floats
) -> tuple[float, Floats]:
    """Return the objective and its gradient in the `logs` of the relevances and the variances."""
    (n, outputs), (matern, linear, noise) = target.shape, np.exp(logs[-3:])
    scaled = design * np.exp(logs[sources])
    correlations, decay = _matern(scaled, scaled)
    factor = _inverse_factor(matern * correlations + linear * gram, noise + _LEAST_NOISE)
    half = lapack.dlauum(factor, lower=True)[0]
    precision = half + half.T
    precision.flat[:: n + 1] /= 2
    dual = precision @ target
    value = np.vdot(target, dual) / 2 - outputs * np.log(factor.diagonal()).sum()

    # The derivative in any parameter is half the inner product of this with the kernel's.
    precision *= outputs
    precision -= dual @ dual.T
    decay *= precision
    by_column = (scaled * (decay @ scaled)).sum(axis=0) - decay.sum(axis=1) @ scaled**2
    by_variance = [np.vdot(precision, correlations), np.vdot(precision, gram), precision.trace()]
    gradient = np.append(
        np.bincount(sources, matern * by_column), np.exp(logs[-3:]) * by_variance / 2
    )

    lengths, variances = np.split(logs - prior, [-3])
    lengths -= _POOLING * lengths.mean()
    value += (lengths @ lengths + _PRIOR_PRECISIONS @ variances**2) / 2
    gradient += np.append(lengths - _POOLING * lengths.mean(), _PRIOR_PRECISIONS * variances)
    return float(value), gradient


def _matern(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Return (1 + r) exp(-r) and exp(-r), for the distances r between two sets of rows."""
    distances = (-2 * first) @ second.T
    distances += _squared_lengths(first)[:, None]
    distances += _squared_lengths(second)
    np.sqrt(np.abs(distances, out=distances), out=distances)
    decay = np.negative(distances)
    np.exp(decay, out=decay)
    distances += 1
    distances *= decay
    return distances, decay


def _inverse_factor(matrix: Floats, ridge: float) -> Floats:
    """Return the inverse of the lower Cholesky factor of ``matrix + ridge I``. Uses up `matrix`."""
    matrix.flat[:: len(matrix) + 1] += ridge
    factor = cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]


def _times(rows: Floats, lower: Floats) -> Floats:
    """Return ``rows @ lower.T``, at half the cost of a full product."""
    return blas.dtrmm(1.0, lower, rows.T, lower=True).T


def _squared_lengths(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)
