"""Binomial counts of one-shot devices, under the density power divergence.

A cell of K devices, of which n_y had the outcome y of probability P_y, has the loss

    sum over y of (P_y^gamma - 1) * (K P_y / (1 + gamma) - n_y / gamma),

which tends to minus the log-likelihood as gamma goes to 0. Up to constants, this is the objective
of Gonzalez, Jaenada and Pardo (arXiv 2502.20467).
"""

import numpy as np

from surestat._core.types import Floats
from surestat.lifetest._likelihood.base import Derivatives, Likelihood
from surestat.lifetest._likelihood.families import Outcomes
from surestat.lifetest._likelihood.linalg import FLAT, gram, solve

# Devices added to each outcome, so that shares of 0 and 1 have a finite transform.
_PSEUDOCOUNT = 0.15


class Binomial(Likelihood):
    """Each cell is inspected once, so it has one point: z at that time."""

    def outcomes_at(self, z: Floats) -> Outcomes:
        """Return each cell's probabilities, and the derivatives of their logarithms."""
        return self.family.outcomes(z)

    def outcomes(self, theta: Floats) -> Outcomes:
        """Return the same for parameters."""
        return self.outcomes_at(self.predictor.at(theta)[0])

    def terms(self, z: Floats) -> Derivatives:
        return self._divergence(self.family.outcomes(z))

    def information_terms(self, z: Floats) -> Derivatives:
        return self._moments(self.family.outcomes(z))

    def initial(self) -> Floats:
        """Regress the transformed shares of failures on the design, by weighted least squares."""
        offset, linear, _ = self.predictor
        tested = self.counts[0] + self.counts[1]
        share = (self.counts[0] + _PSEUDOCOUNT) / (tested + 2 * _PSEUDOCOUNT)
        weights = tested * share * (1.0 - share)
        z = self.family.quantile(share) - offset
        theta, definite = solve(gram(linear, linear, weights), linear.dot(weights * z), FLAT)
        return np.where(definite, theta, 0.0)

    def resample(self, theta: Floats, size: int, rng: np.random.Generator) -> Floats:
        """Draw binomial counts from the model at `theta`."""
        tested = np.rint(self.counts[0] + self.counts[1]).astype(np.int64)
        failed = rng.binomial(tested, self.outcomes(theta).probability[0], (len(tested), size))
        return np.array([failed, tested - failed], dtype=float)

    def saturated_losses(self) -> Floats:
        """Return the least loss that each cell can have, which is at its observed share."""
        tested = self.counts[0] + self.counts[1]
        log = np.log(np.maximum(self.counts / np.maximum(tested, 1.0), 1e-300))
        if self.gamma:
            terms = np.expm1(self.gamma * log) * self._coefficient(self.counts)
        else:
            terms = -self.counts * log
        return terms[0] + terms[1]

    def score_weight(self, outcomes: Outcomes) -> Floats:
        """Return u: one more failure in a cell moves the first derivative by -u."""
        terms = outcomes.slope * np.exp(self.gamma * outcomes.log) if self.gamma else outcomes.slope
        return terms[0] - terms[1]

    def _divergence(self, outcomes: Outcomes) -> Derivatives:
        probability, log, slope, curvature = outcomes
        if self.gamma:
            expected = (self.counts[0] + self.counts[1]) * probability
            residual = expected - self.counts
            power = np.expm1(self.gamma * log)
            losses = power * self._coefficient(expected)
            power += 1.0
            second = slope * slope * (expected + self.gamma * residual) + residual * curvature
            second *= power
            first = power * slope * residual
        else:
            weights = -self.counts
            losses, first, second = weights * log, weights * slope, weights * curvature
        return losses[0] + losses[1], first[0] + first[1], second[0] + second[1]

    def _moments(self, outcomes: Outcomes) -> Derivatives:
        failure, survival = outcomes.probability
        weight = self.score_weight(outcomes)
        residual = self.counts[1] * failure - self.counts[0] * survival
        weighted = (self.counts[0] + self.counts[1]) * weight * failure
        return weight * residual, weighted * outcomes.slope[0], weighted * survival * weight

    def _coefficient(self, expected: Floats) -> Floats:
        """Return the factor of P^gamma - 1 in the loss."""
        return expected * (1 / (1 + self.gamma)) - self.counts * (1 / self.gamma)
