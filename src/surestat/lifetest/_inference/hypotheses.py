"""Wald and Rao tests of a hypothesis m(theta) = 0, for the density power divergence estimator.

Both statistics are chi-square in the limit, with one degree of freedom for each condition
(Gonzalez, Jaenada and Pardo, arXiv 2502.20467).
"""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from surestat._core.checks import listing
from surestat._core.errors import InputError, NoEstimateError
from surestat._core.types import Floats
from surestat.lifetest._inference.nuisance import Profile
from surestat.lifetest._model.fitted import FittedModel
from surestat.lifetest._model.model import Model
from surestat.lifetest._optimize.restricted import Constraint, Restricted, jacobian, restrict

Hypothesis = Mapping[str, float] | Callable[[dict[str, float]], Any]

# Standard errors of a profiled parameter within which a hypothesis may be favoured.
_FURTHEST = 3.5


class ChiSquare(NamedTuple):
    """A statistic, its degrees of freedom, and the restricted estimator if there is one."""

    statistic: float
    df: int
    params: dict[str, float] | None = None
    stderr: dict[str, float] | None = None


def to_constraint(model: Model, hypothesis: Hypothesis, natural: Floats) -> Constraint:
    """Check a hypothesis at the parameters `natural`, and return it as a function of such."""
    if isinstance(hypothesis, Mapping) and hypothesis:
        constraint = _fixed_values(model, hypothesis)
    elif callable(hypothesis):
        constraint = _function_of_names(model, hypothesis)
    else:
        raise InputError(
            f"The hypothesis is {hypothesis!r}; give values such as {{'shape:intercept': 0}}, or "
            "a function of the parameters that is zero under the hypothesis."
        )
    with np.errstate(all="ignore"):
        normals = jacobian(constraint, natural)
        normals = normals / np.linalg.norm(normals, axis=0)
    if not np.isfinite(normals).all() or np.linalg.matrix_rank(normals, 1e-7) < normals.shape[1]:
        raise InputError(
            "The hypothesis repeats a condition, or one of them is constant or not finite at the "
            "estimate; give each condition once, as a smooth function of the parameters."
        )
    return constraint


def wald_test(fit: FittedModel, hypothesis: Hypothesis) -> ChiSquare:
    """Return the Wald test."""
    constraint = to_constraint(fit.model, hypothesis, fit.natural)
    return ChiSquare(*wald_statistic(constraint, fit.natural, fit.covariance))


def wald_statistic(
    constraint: Constraint, natural: Floats, covariance: Floats
) -> tuple[float, int]:
    """Return m' (M' covariance M)^-1 m and the number of conditions."""
    gap, normals = constraint(natural)[:, 0], jacobian(constraint, natural)
    return float(gap @ np.linalg.solve(normals.T @ covariance @ normals, gap)), len(gap)


def rao_test(fit: FittedModel, hypothesis: Hypothesis) -> ChiSquare:
    """Return the Rao test, with the restricted estimator."""
    model, params, stderr = fit.model, None, None
    constraint = to_constraint(model, hypothesis, fit.natural)
    rising = restrict(fit.likelihood, constraint, fit.natural)
    restricted = rising or _with_falling_failures(fit, constraint)
    if not restricted or not 0 <= (statistic := restricted.rao()) < math.inf:
        raise NoEstimateError(
            "The Rao test needs a finite best fit under the hypothesis, at which the cells still "
            "identify the model, and none was found. Use the Wald test."
        )
    if rising:
        params = model.by_name(model.to_reported(rising.theta))
        if isinstance(hypothesis, Mapping):
            params |= {name: float(value) for name, value in hypothesis.items()}
        stderr = model.by_name(_restricted_stderr(model, rising))
    return ChiSquare(statistic, restricted.normals.shape[1], params, stderr)


def profiled_rao_test(
    fit: FittedModel, hypothesis: Hypothesis, profiles: list[Profile]
) -> ChiSquare:
    """Return the Rao test at the plausible duds or spread of lots that suit the hypothesis best."""
    test = rao_test(fit, hypothesis)
    statistic = test.statistic
    for profile in profiles:
        for other, left in profile.plausible(_FURTHEST):
            with suppress(NoEstimateError):
                excess = _FURTHEST**2 - left**2
                statistic = min(statistic, rao_test(other, hypothesis).statistic + excess)
    return test._replace(statistic=statistic)


@np.errstate(all="ignore")
def _with_falling_failures(fit: FittedModel, constraint: Constraint) -> Restricted | None:
    """Return the restricted fit with a negative shape, which is no life distribution.

    Where harsher cells are inspected earlier, "no effect of stress" can be fitted only so. The
    score there is still a valid test, and the one that a binomial regression would give.
    """
    model = fit.model

    def across_zero(working: Floats) -> Floats:
        # Times beta, a condition on the scale's coefficients -c / beta has no pole at beta = 0.
        return constraint(model.to_natural(working)) * working[model.n_scale]

    if not model.cells.one_shot:
        return None
    if model.fixed_shape or jacobian(constraint, fit.natural)[model.n_scale :].any():
        return None  # A hypothesis about the shape says that it is positive.
    return restrict(model.likelihood(fit.gamma), across_zero, fit.working)


@np.errstate(all="ignore")
def _restricted_stderr(model: Model, fit: Restricted) -> Floats:
    """Return the standard errors from P C P', where P is J^-1 within the tangent plane."""
    _, expected, variance = (a[..., 0] for a in fit.likelihood.information(fit.theta))
    tangents = np.linalg.qr(fit.normals, mode="complete").Q[:, fit.normals.shape[1] :]
    reported = model.reporting @ tangents
    reported[np.abs(reported) < 1e-9 * np.abs(model.reporting).max(axis=1, keepdims=True)] = 0.0
    projection = reported @ np.linalg.pinv(tangents.T @ expected @ tangents) @ tangents.T
    return np.sqrt(np.diag(projection @ variance @ projection.T))


def _fixed_values(model: Model, values: Mapping[str, float]) -> Constraint:
    for name, value in values.items():
        if name not in model.names:
            raise _unknown(model, name)
        if not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(f"The hypothesis sets {name!r} to {value!r}; give a finite number.")
    rows = model.reporting[[model.names.index(name) for name in values]]
    origin = model.by_name(model.to_reported(np.zeros(len(model.names))))
    wanted = np.array([[value - origin[name]] for name, value in values.items()], dtype=float)
    return lambda natural: rows @ natural - wanted


def _function_of_names(model: Model, function: Callable[[dict[str, float]], Any]) -> Constraint:
    def constraint(natural: Floats) -> Floats:
        # Numpy's floats give NaN where Python's raise, and a NaN only shortens a step.
        points = (dict(zip(model.names, p, strict=True)) for p in model.to_reported(natural).T)
        try:
            return np.array([np.ravel(function(point)) for point in points], dtype=float).T
        except KeyError as error:
            raise _unknown(model, error.args[0]) from error

    return constraint


def _unknown(model: Model, name: Any) -> InputError:
    advice = ""
    if str(name).startswith("shape:") and model.shape != "varying":
        advice = " A slope of the shape needs shape='varying', and a fixed shape is no parameter."
    return InputError(f"There is no parameter {name!r}, only {listing(model.names, 12)}.{advice}")
