"""Data sets, and a plain slow oracle that shares no code with the product."""

from functools import partial

import numpy as np
from scipy import optimize, stats

from surestat import lifetest
from surestat.studies.lifetest import ELECTRO_EXPLOSIVE

IGNITERS = {name: np.array(values) for name, values in ELECTRO_EXPLOSIVE.items()}
RECIPROCAL = {"kelvin": "reciprocal"}
ROOM = {"kelvin": 298.15}
LINEAR = {"x": "linear"}
DISTRIBUTIONS = {"loglogistic": stats.logistic, "weibull": stats.gumbel_l, "lognormal": stats.norm}

# The paper's family on its own, unless another is named.
fit_published = partial(lifetest.fit, family="loglogistic", duds=0)


def grid(failed, tested=10):
    """Three stresses, the fastest index, at three times."""
    return {
        "x": np.tile([0, 0.5, 1], 3),
        "time": np.repeat([1.0, 2.0, 4.0], 3),
        "tested": np.broadcast_to(tested, 9),
        "failed": np.asarray(failed),
    }


UNEQUAL = grid([2, 5, 9, 9, 6, 41, 21, 30, 11], [40, 35, 25, 50, 15, 60, 45, 38, 12])


class Oracle:
    """The paper's formulas on a table with the stress x. Theta is (a0, a1, b0[, b1])."""

    def __init__(self, data, family, gamma):
        self.data, self.distribution, self.gamma = data, DISTRIBUTIONS[family], gamma

    def probability(self, theta):
        a0, a1, b0, b1 = (*theta, 0)[:4]
        x, time = self.data["x"], self.data["time"]
        return self.distribution.cdf(np.exp(b0 + b1 * x) * (np.log(time) - a0 - a1 * x))

    def divergence(self, theta):
        """Scaled so that its gradient is continuous at gamma 0."""
        f, g, tested = self.probability(theta), self.gamma, self.data["tested"]
        p = self.data["failed"] / tested
        if not g:
            return -tested @ (p * np.log(f) + (1 - p) * np.log(1 - f))
        terms = (
            f ** (1 + g) + (1 - f) ** (1 + g) - (1 + 1 / g) * (p * f**g + (1 - p) * (1 - f) ** g)
        )
        return tested @ terms / (1 + g)

    def minimum(self, start, to_theta=lambda free: free):
        with np.errstate(all="ignore"):
            best = optimize.minimize(
                lambda free: np.nan_to_num(self.divergence(to_theta(free)), nan=1e4),
                start,
                jac="3-point",
                tol=1e-7,
            )
        return np.array(to_theta(best.x))

    def matrices(self, theta):
        f, g, tested = self.probability(theta), self.gamma, self.data["tested"]
        slopes, c = derivative(self.probability, theta), f ** (g - 1) + (1 - f) ** (g - 1)
        return (slopes * tested * c) @ slopes.T, (slopes * tested * c**2 * f * (1 - f)) @ slopes.T

    def covariance(self, theta):
        j, c = self.matrices(theta)
        return np.linalg.solve(j, np.linalg.solve(j, c).T)

    def rao(self, theta, function):
        j, c = self.matrices(theta)
        q = np.linalg.solve(j, derivative(function, theta).reshape(len(theta), -1))
        score = derivative(self.divergence, theta) @ q
        return score @ np.linalg.solve(q.T @ c @ q, score)


def derivative(function, theta):
    steps = 1e-5 * np.eye(len(theta))
    return np.array([np.subtract(function(theta + h), function(theta - h)) / 2e-5 for h in steps])


def values(mapping):
    return np.array(list(mapping.values()))
