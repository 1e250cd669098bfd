"""The evidence for one prior, and the posterior under it, for many outputs at once.

This is `Posterior` with the noise known. The outputs share the whitened design, so one
decomposition serves them all, and only the size of the prior is each output's own.
"""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from surestat._core.types import Floats
from surestat.operators._estimators.estimate import Estimate
from surestat.operators._estimators.evidence.posterior import SIGNAL_TO_NOISE, mixture
from surestat.operators._estimators.evidence.priors import (
    CORRELATIONS,
    ENVELOPES,
    Correlation,
    Envelope,
    correlation_factor,
    envelope_values,
)
from surestat.operators._estimators.evidence.search import first_knots

Shape = tuple[Correlation, Envelope]

# Each output averages this many priors at most, and none with less than this of the top weight.
_AVERAGED, _LEAST_WEIGHT = 4, 1e-3
# Stopping EM early keeps priors that fit almost equally well in the average.
_EM_STEPS = 10


class SharedPosterior:
    """The posteriors of ``moments = kernel @ design.T + unit noise``, one for each row.

    The prior is on the kernel times `scales`, the sizes of the inputs.
    """

    def __init__(
        self, design: Floats, moments: Floats, lags: range, scales: Floats, shape: Shape
    ) -> None:
        inputs = design.shape[1] // len(lags)
        envelope = envelope_values(shape[1], lags)
        basis, omitted = correlation_factor(shape[0], lags, first_knots(len(lags), inputs))
        own = envelope[:, None] * basis
        mapped = ((design / scales).reshape(-1, len(lags)) @ own).reshape(len(design), -1)
        information, vectors = np.linalg.eigh(mapped.T @ mapped)
        kept = information > 1e-15 * information[-1]
        information, vectors = information[kept], vectors[:, kept]
        self._modes = (own @ vectors.reshape(inputs, own.shape[1], -1)).reshape(
            -1, len(information)
        )
        self._modes /= scales[:, None]
        self._omitted = np.tile(envelope**2 * omitted, inputs) / scales**2
        self._moments = moments @ (mapped @ vectors)
        self._sizes = SIGNAL_TO_NOISE / information[-1]
        spread = 1 + np.outer(self._sizes, information)
        self._gains = self._sizes[:, None] / spread
        scores = np.log(spread).sum(axis=1) - self._moments**2 @ self._gains.T
        least = scores.min(axis=1)
        # Weights that underflow would slow the products down.
        weights = np.exp(np.maximum((least[:, None] - scores) / 2, -50))
        self.scores = least - 2 * np.log(weights.sum(axis=1))
        self._weights = weights / weights.sum(axis=1, keepdims=True)

    def estimate(self, index: int, noise_sd: float) -> Estimate:
        """Return one output's estimate, for moments that were divided by `noise_sd`."""
        likely = self._weights[index] > 1e-4
        weights, gains = self._weights[index, likely], self._gains[likely]
        means = noise_sd * (gains * self._moments[index]) @ self._modes.T
        mean, root = weights @ means, self._modes * np.sqrt(weights @ gains)
        spread = np.hstack([noise_sd * root, (means - mean).T * np.sqrt(weights)])
        omitted = noise_sd**2 * (weights @ self._sizes[likely]) * self._omitted
        stderr = np.sqrt(np.vecdot(spread, spread) + omitted)
        return Estimate(mean, stderr, root, noise_sd**2, None, spread)


def search_priors(
    design: Floats, moments: Floats, lags: range, scales: Floats
) -> dict[Shape, SharedPosterior]:
    """Return the priors met in a greedy search for the best evidence of all outputs together."""
    visited: dict[Shape, SharedPosterior] = {}

    @cache
    def total_score(shape: Shape) -> float:
        visited[shape] = SharedPosterior(design, moments, lags, scales, shape)
        return float(visited[shape].scores.sum())

    correlation = Correlation("matern", 0.15)
    _, envelope = min(((correlation, other) for other in ENVELOPES), key=total_score)
    correlation, _ = min(((other, envelope) for other in CORRELATIONS), key=total_score)
    min(((correlation, other) for other in ENVELOPES), key=total_score)
    return visited


def common_shapes(visited: dict[Shape, SharedPosterior]) -> list[Shape]:
    """Return the priors that the outputs weigh most."""
    shapes, totals = list(visited), prior_weights(visited.values()).sum(axis=0)
    return [shapes[index] for index in np.argsort(-totals)[:_AVERAGED]]


def prior_weights(posteriors: Iterable[SharedPosterior]) -> Floats:
    """Return each output's weight on each prior, (outputs, priors).

    How common each prior is among the outputs is learned from them by EM, so that a weak output
    borrows its shape from the strong ones.
    """
    scores = np.array([posterior.scores for posterior in posteriors]).T
    evidences = np.exp(np.maximum((scores.min(axis=1, keepdims=True) - scores) / 2, -50))
    shares = np.ones(scores.shape[1])
    for _ in range(_EM_STEPS):
        weights = evidences * shares
        weights /= weights.sum(axis=1, keepdims=True)
        shares = weights.sum(axis=0) + 1 / 2  # Jeffreys' prior rules none out
    return weights


def averaged_estimates(posteriors: list[SharedPosterior], noise_sds: Floats) -> Iterator[Estimate]:
    """Yield each output's average over its likeliest priors."""
    for index, (weights, sd) in enumerate(zip(prior_weights(posteriors), noise_sds, strict=True)):
        best = np.argsort(-weights)[:_AVERAGED]
        best = best[weights[best] > _LEAST_WEIGHT * weights[best[0]]]
        estimates = [posteriors[prior].estimate(index, sd) for prior in best]
        yield (
            estimates[0]
            if len(best) == 1
            else mixture(estimates, weights[best] / weights[best].sum())
        )
