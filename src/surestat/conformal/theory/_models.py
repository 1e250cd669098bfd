"""One function for each model. They share the arguments that `ridge` describes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from surestat._core.checks import check_positive, check_probability
from surestat._core.errors import InputError
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.types import Floats
from surestat.conformal.theory._limit import Limit
from surestat.conformal.theory._losses import (
    ByDerivative,
    EvenLoss,
    Huber,
    Pinball,
    Squared,
    pseudo_huber_derivative,
)
from surestat.conformal.theory._population import Population
from surestat.conformal.theory._systems import solve_lasso, solve_penalised, solve_quantile

_MODEL = (
    "limits as n and d grow at this ratio, for independent rows x = scale * w with bounded scales "
    "and standard normal w, a linear response, and independent noise of the given law"
)
_PROVED = Guarantee("asymptotic", f"These are {_MODEL}.")
_PROVED_IF_SMOOTH = Guarantee(
    "asymptotic",
    f"If the loss is convex and its first three derivatives are bounded, these are {_MODEL}.",
)
_HEURISTIC = Guarantee(
    "none",
    f"No theorem in the paper covers this model. By a heuristic argument, these are {_MODEL}.",
)


def ridge(
    ratio: float,
    tau: float,
    *,
    signal: float = 1.0,
    noise: Any = 1.0,
    scales: Any = None,
    confidence_level: float = 0.9,
) -> Limit:
    """Return the limit of the fit that minimises ``mean(r^2) + tau |b|^2``.

    Parameters
    ----------
    ratio : float
        Columns per training row, d / n.
    tau : float
        The penalty. `ConformalRidge` has ``alpha = n * tau``.
    signal : float, default=1.0
        The length of the true coefficients b.
    noise : float, array or distribution, default=1.0
        The standard deviation of the normal noise. An array of equally likely values, or a
        scipy.stats distribution of them, makes it a mixture with heavier tails.
    scales : float, array or distribution, optional
        The scale of a row: a number, an array of equally likely values, or a distribution.
        None is the paper's uniform law on (0, 1); 1 is a standard normal design.
    confidence_level : float, default=0.9
        The coverage that the intervals aim at.

    Returns
    -------
    Limit
    """
    rows = Population.of(ratio, signal, noise, scales)
    return _penalised("ridge", rows, Squared(), tau, confidence_level, _PROVED)


def huber(
    ratio: float,
    tau: float,
    *,
    delta: float = 1.0,
    signal: float = 1.0,
    noise: Any = 1.0,
    scales: Any = None,
    confidence_level: float = 0.9,
) -> Limit:
    """Return the limit for ``mean(huber(r)) + tau |b|^2``, where huber is r^2 / 2 within `delta`.

    `ConformalHuber` has ``alpha = 2 * n * tau``.

    Parameters
    ----------
    ratio : float
        Columns per training row, d / n.
    tau : float
        The penalty.
    delta : float, default=1.0
        Where the loss turns from quadratic to linear.
    signal, noise, scales, confidence_level
        The population and the level, as in `ridge`.

    Returns
    -------
    Limit
    """
    rows, loss = Population.of(ratio, signal, noise, scales), Huber(check_positive("delta", delta))
    return _penalised("Huber regression", rows, loss, tau, confidence_level, _HEURISTIC)


def pseudo_huber(
    ratio: float,
    tau: float,
    *,
    delta: float = 1.0,
    signal: float = 1.0,
    noise: Any = 1.0,
    scales: Any = None,
    confidence_level: float = 0.9,
) -> Limit:
    """Like `huber`, for the smooth loss ``delta^2 (sqrt(1 + (r / delta)^2) - 1)``.

    Parameters
    ----------
    ratio : float
        Columns per training row, d / n.
    tau : float
        The penalty.
    delta : float, default=1.0
        Where the loss turns from quadratic to linear.
    signal, noise, scales, confidence_level
        The population and the level, as in `ridge`.

    Returns
    -------
    Limit
    """
    rows = Population.of(ratio, signal, noise, scales)
    loss = ByDerivative(partial(pseudo_huber_derivative, delta=check_positive("delta", delta)))
    return _penalised("pseudo-Huber regression", rows, loss, tau, confidence_level, _PROVED)


def general_loss(
    ratio: float,
    tau: float,
    *,
    derivative: Callable[[Floats], Floats],
    signal: float = 1.0,
    noise: Any = 1.0,
    scales: Any = None,
    confidence_level: float = 0.9,
) -> Limit:
    """Return the limit for ``mean(loss(r)) + tau |b|^2``, for any even convex loss.

    Parameters
    ----------
    ratio : float
        Columns per training row, d / n.
    tau : float
        The penalty.
    derivative : callable
        Gives the loss's slope at each entry of an array.
    signal, noise, scales, confidence_level
        The population and the level, as in `ridge`.

    Returns
    -------
    Limit
    """
    rows = Population.of(ratio, signal, noise, scales)
    residuals = np.arange(-200, 201) / 20 * rows.spreads(rows.signal).max()
    slopes = np.asarray(derivative(residuals), dtype=float)
    if not (
        slopes.shape == residuals.shape
        and np.allclose(slopes, -slopes[::-1], atol=0)
        and np.all(np.diff(slopes) >= -1e-12 * abs(slopes[1:]))
    ):
        raise InputError(
            "derivative is not that of a convex loss symmetric about 0; give an odd function that "
            "never decreases and acts on each entry of an array."
        )
    loss = ByDerivative(derivative)
    return _penalised("the given loss", rows, loss, tau, confidence_level, _PROVED_IF_SMOOTH)


def lasso(
    ratio: float,
    tau: float,
    *,
    signal: float = 1.0,
    noise: Any = 1.0,
    scales: Any = None,
    confidence_level: float = 0.9,
) -> Limit:
    """Return the limit for ``mean(r^2) + tau / sqrt(n) |b|_1``, where b has normal entries.

    `ConformalLasso` has ``alpha = tau / (2 sqrt(n))``.

    Parameters
    ----------
    ratio : float
        Columns per training row, d / n.
    tau : float
        The penalty.
    signal, noise, scales, confidence_level
        The population and the level, as in `ridge`.

    Returns
    -------
    Limit
    """
    rows = Population.of(ratio, signal, noise, scales)
    level = check_probability("confidence_level", confidence_level)
    c, error = solve_lasso(rows, check_positive("tau", tau))
    return Limit("the lasso", level, c, error, _HEURISTIC, rows, Squared())


def quantile(
    ratio: float, *, noise: Any = 1.0, scales: Any = None, confidence_level: float = 0.9
) -> Limit:
    """Return the limit for unpenalised quantile regression with an intercept, as an upper bound.

    The true coefficients play no part.

    Parameters
    ----------
    ratio : float
        Columns per training row, d / n. It must be below 1.
    noise, scales, confidence_level
        The population and the level, as in `ridge`.

    Returns
    -------
    Limit
    """
    rows = Population.of(ratio, 0, noise, scales)
    if rows.ratio >= 1:
        raise InputError(f"ratio is {ratio!r}; without a penalty it must be below 1.")
    loss = Pinball(check_probability("confidence_level", confidence_level))
    c, error, intercept = solve_quantile(rows, loss)
    return Limit("quantile regression", loss.level, c, error, _HEURISTIC, rows, loss, intercept)


def _penalised(
    model: str, rows: Population, loss: EvenLoss, tau: float, level: float, guarantee: Guarantee
) -> Limit:
    level = check_probability("confidence_level", level)
    c, error = solve_penalised(rows, loss, check_positive("tau", tau))
    return Limit(model, level, c, error, guarantee, rows, loss)
