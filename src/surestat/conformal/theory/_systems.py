"""The three fixed-point systems, each solved for (c, N).

Given N, each first equation is monotone in c. So every unknown has a bracket of its own, and no
starting value is needed. In the formulas gamma is d / n, B is |b| and lam is a row's scale.
"""

import math
from collections.abc import Callable

from scipy.optimize import brentq
from scipy.special import ndtr

from surestat._core.errors import NoEstimateError
from surestat.conformal.theory._losses import EvenLoss, Pinball, Squared, density
from surestat.conformal.theory._population import Population

# Logarithms: the search for a positive root stays within 1e-70 and 1e70.
_REACH = 160.0
_PRECISION = 1e-11


def solve_penalised(rows: Population, loss: EvenLoss, tau: float) -> tuple[float, float]:
    """Solve for the fit that minimises mean loss + tau |b|^2.

    The equations are E[1 - dv/dR] = gamma - 2 tau c, and
    gamma^2 N^2 = c^2 (gamma E[lam^2 psi(v)^2] + 4 tau^2 B^2).
    """

    def balance(c: float, error: float) -> float:
        slope, _ = loss.moments(c * rows.squared_scales, rows.spreads(error))
        return rows.mean(slope) + 2 * tau * c - rows.ratio

    def implied_error(c: float, error: float) -> float:
        variance = rows.ratio * _score_variance(rows, loss, c, error)
        return c * math.sqrt(variance + (2 * tau * rows.signal) ** 2) / rows.ratio

    return _solve(balance, implied_error)


def solve_lasso(rows: Population, tau: float) -> tuple[float, float]:
    """Solve for the lasso, whose fit acts like a soft-thresholded noisy copy of a normal b."""

    def thresholding(c: float, error: float) -> tuple[float, float, float]:
        """Return kappa, the spread S of the copies, and the threshold z in units of S."""
        kappa = rows.mean(rows.squared_scales / (1 + 2 * c * rows.squared_scales))
        noise = math.sqrt(rows.ratio * _score_variance(rows, Squared(), c, error)) / (2 * kappa)
        spread = math.hypot(rows.signal, noise)
        return kappa, spread, math.sqrt(rows.ratio) * tau / (2 * kappa * spread)

    def balance(c: float, error: float) -> float:
        kappa, _, z = thresholding(c, error)
        return 2 * c * kappa - rows.ratio * 2 * ndtr(-z)

    def implied_error(c: float, error: float) -> float:
        _, spread, z = thresholding(c, error)
        fitted = 2 * spread**2 * ((1 + z**2) * ndtr(-z) - z * density(z))
        return math.sqrt(max(fitted + rows.signal**2 * (1 - 4 * ndtr(-z)), 0))

    return _solve(balance, implied_error)


def solve_quantile(rows: Population, loss: Pinball) -> tuple[float, float, float]:
    """Solve for unpenalised quantile regression, and return its intercept too.

    The duals have mean 0, a share gamma of the rows is interpolated, and
    gamma N^2 = c^2 E[lam^2 dual^2].
    """

    def intercept(c: float, error: float) -> float:
        prox_step, spreads = c * rows.squared_scales, rows.spreads(error)
        reach = prox_step.max() + 10 * spreads.max()
        return brentq(
            lambda b0: rows.mean(loss.duals(prox_step, spreads, -b0)[1]),
            -reach,
            reach,
            xtol=_PRECISION * spreads.min(),
        )

    def means(c: float, error: float) -> tuple[float, float]:
        prox_step, spreads = c * rows.squared_scales, rows.spreads(error)
        interpolated, _, square = loss.duals(prox_step, spreads, -intercept(c, error))
        return rows.mean(interpolated), rows.mean(rows.squared_scales * square)

    c, error = _solve(
        lambda c, error: means(c, error)[0] - rows.ratio,
        lambda c, error: c * math.sqrt(means(c, error)[1] / rows.ratio),
    )
    return c, error, intercept(c, error)


def positive_root(increasing: Callable[[float], float], guess: float = 1.0) -> float:
    """Return where a function crosses zero from below. One that is never negative gives about 0."""

    def on_logs(u: float) -> float:
        return increasing(math.exp(u))

    near = math.log(guess)
    step = -0.25 if on_logs(near) > 0 else 0.25
    while abs(near) < _REACH:
        far = near + step
        if on_logs(far) * step >= 0:
            return math.exp(brentq(on_logs, near, far, xtol=_PRECISION))
        near, step = far, math.copysign(min(2 * abs(step), 8), step)
    if step < 0:
        return math.exp(-_REACH)
    raise NoEstimateError("The equations have no finite solution here; try a larger penalty.")


def _solve(
    balance: Callable[[float, float], float], implied_error: Callable[[float, float], float]
) -> tuple[float, float]:
    c = 1.0

    def excess(error: float) -> float:
        nonlocal c
        c = positive_root(lambda trial: balance(trial, error), max(c, math.exp(1 - _REACH)))
        return error - implied_error(c, error)

    error = positive_root(excess)
    excess(error)  # leaves c at its value for this error
    return c, error


def _score_variance(rows: Population, loss: EvenLoss, c: float, error: float) -> float:
    """Return E[lam^2 psi(v)^2], the variance of one row's term in the gradient."""
    _, square = loss.moments(c * rows.squared_scales, rows.spreads(error))
    return rows.mean(rows.squared_scales * square)
