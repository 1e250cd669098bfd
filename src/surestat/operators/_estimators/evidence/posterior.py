"""The posterior under one Gaussian prior, phi ~ N(0, t sigma^2 F F'), with t integrated out.

In the eigenbasis of F'AF the posterior is diagonal for every t, so one decomposition scores a
whole grid of them. sigma^2 is integrated out too, under the prior 1 / sigma^2. This is
Bayesian linear regression with the evidence of MacKay (1992).
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from surestat._core.types import Floats
from surestat.operators._design.sums import Equations
from surestat.operators._estimators.estimate import Estimate

# The ratios of signal to noise in the strongest direction; rounding hides all that is larger.
SIGNAL_TO_NOISE = np.geomspace(1e-2, 1e15, 69)
# A greedy search meets few of the priors that fit nearly as well, so those that it meets stand for
# more. With the plain weights the band is too narrow wherever the data are weak.
_TEMPERING = 1 / 3
# The estimate's move under a prior of this many times the variance measures its smoothing bias.
# The band includes it, and so widens where the prior and the data pull apart.
_UNDERSMOOTHING = 5.0


class Factor(NamedTuple):
    """Columns of F, the normal matrix A times them, and the variance that F leaves out."""

    columns: Floats
    mapped: Floats
    omitted: Floats | float = 0.0


class Posterior:
    """The evidence for a prior, and the kernel under it. `score` is -2 log evidence + `penalty`."""

    def __init__(self, equations: Equations, parts: Sequence[Factor], penalty: float) -> None:
        self.equations, self.parts = equations, parts
        columns, mapped, _ = self._stacked()
        information, self.basis = np.linalg.eigh(columns.T @ mapped)
        information = information.clip(0)
        self.moment = equations.moment @ columns @ self.basis
        # Directions that are lost in rounding carry no signal.
        self.moment[information <= 1e-16 * information[-1]] = 0.0
        scales = SIGNAL_TO_NOISE[:, None] / max(information[-1], 1e-100)
        spread = 1 + scales * information
        gains = scales / spread
        residual = equations.left_after(gains @ self.moment**2)
        scores = np.log(spread).sum(axis=1) + equations.rows * np.log(residual / equations.energy)
        weights = np.exp((scores.min() - scores) / 2)
        self.score = scores.min() - 2 * np.log(weights.sum()) + penalty
        likely = weights > 1e-4
        self.weights = weights[likely] / weights[likely].sum()
        self.gains, self.gain = gains[likely], self.weights @ gains[likely]
        # What is left of noiseless data is misfit, which does not average out over the rows.
        residual = residual[likely]
        noisy = residual > 1e-11 * equations.energy
        self.variances = residual / np.where(noisy, max(equations.rows - 2, 1), 1)
        self.noise_variance = float(self.weights @ self.variances)
        self.prior_variance = float(self.weights @ (self.variances * scales[likely, 0]))
        self.shares = self.gain * information

    @cached_property
    def coefficients(self) -> Floats:
        """The posterior mean, as weights of the columns of F."""
        return self.basis @ (self.gain * self.moment)

    def sizes(self, inputs: int) -> Floats:
        """Return the size of prior that suits each input, relative to the present (MacKay)."""
        smooth = self.parts[0].columns.shape[1]
        per_column = np.array([self.coefficients**2, self.basis**2 @ self.shares])
        energy, dof = per_column[:, :smooth].reshape(2, inputs, -1).sum(axis=2)
        return np.sqrt((energy + 1e-100) / np.maximum(dof, 1e-6))

    def unexplained(self) -> tuple[Floats, Floats]:
        """Return b - A mean, and a root of A H A: the part of A that this prior accounts for."""
        mapped = self._stacked().mapped
        gradient = self.equations.moment - mapped @ self.coefficients
        return gradient, mapped @ (self.basis * np.sqrt(self.gain))

    def estimate(self) -> Estimate:
        """Return the mean and the spread, within each t and between them."""
        columns, _, omitted = self._stacked()
        modes = columns @ self.basis
        means = (self.gains * self.moment) @ modes.T
        mean = self.weights @ means
        within = modes * np.sqrt((self.weights * self.variances) @ self.gains)
        # With t multiplied by c, a gain g becomes c g / (1 + (c - 1) share).
        looser = _UNDERSMOOTHING * self.gain / (1 + (_UNDERSMOOTHING - 1) * self.shares)
        bias = modes @ (looser * self.moment) - mean
        spread = np.column_stack([within, (means - mean).T * np.sqrt(self.weights), bias])
        stderr = np.sqrt(np.einsum("lk,lk->l", spread, spread) + self.prior_variance * omitted)
        return Estimate(mean, stderr, modes * np.sqrt(self.gain), self.noise_variance, None, spread)

    def _stacked(self) -> Factor:
        if len(self.parts) == 1:
            return self.parts[0]
        columns, mapped, omitted = zip(*self.parts, strict=True)
        return Factor(np.concatenate(columns, 1), np.concatenate(mapped, 1), sum(omitted))


def mixture(estimates: Sequence[Estimate], weights: Floats) -> Estimate:
    """Average estimates. The variance is that within and between them, by tempered weights."""
    kernels = np.array([estimate.kernel for estimate in estimates])
    kernel = weights @ kernels
    within = np.array([estimate.stderr for estimate in estimates]) ** 2
    tempered = weights**_TEMPERING / (weights**_TEMPERING).sum()
    stderr = np.sqrt(tempered @ (within + (kernels - kernel) ** 2))
    spreads = [
        np.sqrt(w) * e.covariance_parts()[0] for w, e in zip(tempered, estimates, strict=True)
    ]
    spread = np.hstack([*spreads, (kernels - kernel).T * np.sqrt(tempered)])
    root = np.hstack([np.sqrt(w) * e.root for w, e in zip(weights, estimates, strict=True)])
    variance = weights @ np.array([estimate.noise_variance for estimate in estimates])
    return Estimate(kernel, stderr, root, float(variance), None, spread)
