"""The choice of gamma, and the fit at that choice.

Gamma multiplies each cell's likelihood score by R F^gamma + F R^gamma. That discounts the cells
whose fitted F is near 0 or 1, whatever their residual. It protects against stray outcomes there,
but where failures are rare it would discount the very failures that the fit rests on.
"""

from typing import Any, Literal, NamedTuple, cast

import numpy as np

from surestat._core.checks import check_positive
from surestat._core.errors import InputError
from surestat._core.types import Floats
from surestat.lifetest._inference.targets import Percentile
from surestat.lifetest._likelihood.base import sandwich
from surestat.lifetest._model.fitted import FittedModel
from surestat.lifetest._model.model import Model
from surestat.lifetest._optimize.existence import why_no_refinement
from surestat.lifetest._optimize.newton import Minimum
from surestat.lifetest._optimize.restricted import jacobian
from surestat.lifetest._optimize.search import refine

Gamma = Literal["auto", "tuned"] | float

MAX_GAMMA = 10.0
# The default, which costs little efficiency on clean data.
_ROBUST = 0.3
# Failures that keep less of their weight than this are being treated as errors.
_LEAST_MEAN_WEIGHT = 0.6
_GRID = [tenths / 10 for tenths in range(11)]


class Choice(NamedTuple):
    """The fit at a gamma, and why that gamma was chosen."""

    fitted: FittedModel
    reason: str


def check_gamma(gamma: Any) -> Gamma:
    """Return a rule's name, or a number from 0 to `MAX_GAMMA`."""
    if isinstance(gamma, str):
        if gamma not in ("auto", "tuned"):
            raise InputError(f"gamma is {gamma!r}; give 'auto', 'tuned' or a number such as 0.3.")
        return cast(Gamma, gamma)
    if check_positive("gamma", gamma, allow_zero=True) > MAX_GAMMA:
        raise InputError(
            f"gamma is {gamma!r}; give at most {MAX_GAMMA:g}. Above 1 is seldom useful."
        )
    return float(gamma)


def cell_weights(probability: Floats, gamma: float) -> Floats:
    """Return each cell's weight, scaled to 1 at F = 1/2, from the pair (F, R)."""
    if not gamma:
        return np.ones_like(probability[0])
    terms = probability[::-1] * probability**gamma
    return 2**gamma * (terms[0] + terms[1])


def choose_and_fit(model: Model, gamma: Gamma, use: Floats | None, first: Minimum) -> Choice:
    """Fit at the given gamma or at the one that a rule picks, given the `first` regression."""
    base = 0.0 if isinstance(gamma, str) else gamma
    end = refine(model, base, first)
    if not end.found[0]:
        raise why_no_refinement(model, base)
    if gamma == "auto":
        return _automatic(model, first, end.theta)
    if gamma == "tuned":
        return _tuned(
            model,
            first,
            FittedModel(model, 0.0, end.theta).extreme_conditions()[1] if use is None else use,
        )
    return Choice(FittedModel(model, base, end.theta), "as requested")


@np.errstate(all="ignore")
def _automatic(model: Model, first: Minimum, likelihood: Floats) -> Choice:
    failures = model.cells.counts[0]
    weights = cell_weights(model.binomial(0.0).outcomes(likelihood).probability, _ROBUST)
    kept = failures.dot(weights[:, 0]) / failures.sum()
    if kept < _LEAST_MEAN_WEIGHT:
        reason = f"the default, since {_ROBUST} would leave the failures {kept:.0%} of their weight"
        return Choice(FittedModel(model, 0.0, likelihood), reason)
    robust = refine(model, _ROBUST, first)
    if not robust.found[0]:
        return Choice(
            FittedModel(model, 0.0, likelihood),
            f"the default, since {_ROBUST} has no finite estimate",
        )
    return Choice(FittedModel(model, _ROBUST, robust.theta), "the default")


def _tuned(model: Model, first: Minimum, use: Floats) -> Choice:
    """Iterate the Warwick-Jones rule: least (estimate - pilot)^2 + variance, for log B10."""
    ends = {gamma: end for gamma in _GRID if (end := refine(model, gamma, first)).found[0]}
    target = Percentile(model, model.covariates_at(use), 0.1)
    estimates, variances = {}, {}
    for gamma, end in ends.items():
        natural = model.to_natural(end.theta)
        gradient = jacobian(target.psi, natural)[:, 0]
        covariance = sandwich(model.likelihood(gamma).using(model.natural), natural)[1][0]
        estimates[gamma] = target.psi(natural)[0, 0]
        variances[gamma] = gradient @ covariance @ gradient
    chosen = max(ends)
    for _ in ends:  # Each move lowers the variance, so no choice comes twice.
        risks = {g: (estimates[g] - estimates[chosen]) ** 2 + variances[g] for g in ends}
        chosen = min(risks, key=risks.__getitem__)
    return Choice(
        FittedModel(model, chosen, ends[chosen].theta),
        "tuned for the least estimated error of B10 life",
    )
