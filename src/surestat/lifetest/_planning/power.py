"""Power and sample size of the Wald test, if the given parameters are true.

In the limit the statistic is noncentral chi-square, and its noncentrality is the Wald statistic at
the true parameters, which grows in proportion to the number of devices.
"""

import math

import numpy as np

from surestat._core.checks import check_probability
from surestat._core.errors import InputError, NoEstimateError
from surestat._core.types import Seed
from surestat.lifetest._inference.hypotheses import (
    Hypothesis,
    to_constraint,
    wald_statistic,
    wald_test,
)
from surestat.lifetest._likelihood.base import sandwich
from surestat.lifetest._model.fitted import FittedModel
from surestat.lifetest._optimize.search import simulate


def asymptotic_power(
    truth: FittedModel, hypothesis: Hypothesis, size: float, significance: float
) -> float:
    """Return the large-sample power with `size` times the devices."""
    from scipy.special import chndtr

    noncentrality, df, critical = _alternative(truth, hypothesis, significance)
    return float(1 - chndtr(critical, df, size * noncentrality))


def simulated_power(
    truth: FittedModel,
    hypothesis: Hypothesis,
    size: float,
    significance: float,
    runs: int,
    rng: Seed,
) -> float:
    """Return the share of simulated tests that reject. One without an estimate does not."""
    if not (truth.model.cells.one_shot and truth.model.cells.binomial):
        raise InputError(
            "Power can be simulated only for one-shot cells without lots; leave out n_resamples."
        )
    _, _, critical = _alternative(truth, hypothesis, significance)
    tested = np.maximum(np.rint(size * truth.model.cells.tested), 1)
    model = truth.model.expecting(tested, truth.working)
    likelihood = model.likelihood(truth.gamma).using(model.natural)
    constraint, rejected = to_constraint(model, hypothesis, truth.natural), 0
    for _, end in simulate(model, truth.working, truth.gamma, runs, np.random.default_rng(rng)):
        natural = model.to_natural(end.theta[:, end.found])
        for theta, covariance in zip(natural.T, sandwich(likelihood, natural)[1], strict=True):
            rejected += wald_statistic(constraint, theta[:, None], covariance)[0] > critical
    return rejected / runs


def devices_for_power(
    truth: FittedModel, hypothesis: Hypothesis, power: float, significance: float
) -> int:
    """Return the number of devices, in the design's proportions, that gives this `power`."""
    from scipy.special import chndtrinc

    noncentrality, df, critical = _alternative(truth, hypothesis, significance)
    devices = truth.model.cells.devices
    if check_probability("power", power) <= significance:
        raise InputError(f"power is {power}; give more than the significance, {significance}.")
    if noncentrality < 1e-15 * devices:
        raise NoEstimateError(
            "The hypothesis holds at these parameters, so no number of devices gives that "
            "power. Assume parameters at which it is false."
        )
    return math.ceil(devices * chndtrinc(critical, df, 1 - power) / noncentrality)


def _alternative(
    truth: FittedModel, hypothesis: Hypothesis, significance: float
) -> tuple[float, int, float]:
    """Return the noncentrality, the degrees of freedom and the critical value."""
    from scipy.special import chdtri

    test = wald_test(truth, hypothesis)
    critical = float(chdtri(test.df, check_probability("significance", significance)))
    return test.statistic, test.df, critical
