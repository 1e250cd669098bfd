"""Whether a model fits its cells: the statistics, and the verdict that withdraws a guarantee.

Well-filled binomial cells are compared with the model directly, by the deviance. Other data have
no such cells, so the model is compared with a wider one whose z has square and cubic terms and a
bent stress law: a goodness-of-link test (Pregibon 1980).
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from surestat._core.types import Floats
from surestat.lifetest._likelihood.base import Likelihood
from surestat.lifetest._likelihood.binomial import Binomial
from surestat.lifetest._likelihood.linalg import solve
from surestat.lifetest._model.fitted import FittedModel
from surestat.lifetest._model.points import transformed_points
from surestat.lifetest._optimize.newton import minimise
from surestat.lifetest._optimize.search import simulate

# The level at which a model is plainly wrong.
REJECTION_LEVEL = 0.001
# The usual least expected count for the chi-square limit.
WELL_FILLED = 5
# The refits of one check visit at most this many cells in all.
BUDGET = 500_000
# The fewest resamples whose least p-value is below the rejection level.
_RESAMPLES = 1999
# In sparse cells the chi-square p-value is rough, and only decides whether to look further.
_SUSPICIOUS = 0.02
# Duds bend a probability plot upward. The profile over them is skipped below this score.
_UPWARD_BEND = 0.5
# It is never skipped where grouped cells fit worse than this p-value.
_POOR_FIT = 0.1
# The wider model need not converge: whatever it has gained by then is a lower bound.
_EVALUATIONS = 15


class LinkTest(NamedTuple):
    """The fall in deviance in the wider model, its degrees of freedom and its p-value."""

    statistic: float
    df: int
    pvalue: float


# Both the guarantee and the summary ask for a fit's link test.
_LINK_TESTS: WeakKeyDictionary[FittedModel, LinkTest] = WeakKeyDictionary()


def residual_df(fit: FittedModel) -> int:
    """Return the binomial cells less the parameters."""
    return max(len(fit.model.cells) - len(fit.model.names) - bool(fit.model.duds), 0)


def cell_deviances(likelihood: Binomial, theta: Floats) -> Floats:
    """Return each cell's deviance, with shape (cells, batch)."""
    return np.maximum(2 * (likelihood.losses(theta) - likelihood.saturated_losses()), 0.0)


def statistics(likelihood: Binomial, theta: Floats) -> Floats:
    """Return the deviance and Pearson's statistic, with shape (2, batch)."""
    expected = likelihood.counts.sum(axis=0) * likelihood.outcomes(theta).probability
    pearson = np.nansum((likelihood.counts - expected) ** 2 / expected, axis=(0, 1))
    return np.array([cell_deviances(likelihood, theta).sum(axis=0), pearson])


def bootstrap_pvalues(fit: FittedModel, runs: int, rng: np.random.Generator) -> Floats:
    """Return the p-values of both `statistics` by the parametric bootstrap."""
    model = fit.model
    observed = statistics(model.binomial(0.0), fit.working)
    null = np.hstack(
        [
            statistics(model.binomial(0.0, counts), end.theta)[:, end.found]
            for counts, end in simulate(model, fit.working, 0.0, runs, rng)
        ]
    )
    return (1 + (null >= observed - 1e-7).sum(axis=1)) / (1 + null.shape[1])


def is_well_filled(fit: FittedModel) -> bool:
    """Whether every cell expects enough of each outcome for the chi-square limit."""
    return bool((fit.model.cells.tested * fit.in_cells).min() >= WELL_FILLED)


@np.errstate(all="ignore")
def is_rejected(fit: FittedModel) -> bool:
    """Whether a maximum-likelihood fit is rejected at about `REJECTION_LEVEL`."""
    from scipy.special import chdtrc

    cells = fit.model.cells
    if cells.binomial:
        deviance, df = _deviance(fit), residual_df(fit)
        # No wider model can gain more than the deviance, so a small one settles the matter.
        if not df or chdtrc(1, deviance) > REJECTION_LEVEL:
            return False
        # Cochran's rule for a chi-square test: no expected count below 1, and few below 5.
        expected = cells.tested * fit.in_cells
        if expected.min() >= 1 and np.mean(expected < WELL_FILLED) <= 0.2:
            return bool(chdtrc(df, deviance) < REJECTION_LEVEL)
        if chdtrc(df, deviance) < _SUSPICIOUS and _RESAMPLES * len(cells) <= BUDGET:
            pvalue = bootstrap_pvalues(fit, _RESAMPLES, np.random.default_rng(0))[0]
            if pvalue <= REJECTION_LEVEL:
                return True
    return link_test(fit).pvalue < REJECTION_LEVEL


@np.errstate(all="ignore")
def hints_at_duds(fit: FittedModel) -> bool:
    """Whether a model with duds could fit clearly better: a cheap screen before their profile."""
    from scipy.special import chdtrc

    cells = fit.model.cells
    grouped = cells.binomial and cells.counts.sum() >= WELL_FILLED * len(cells)
    if grouped and chdtrc(residual_df(fit), _deviance(fit)) < _POOR_FIT:
        return True
    likelihood, theta, position = _widened(fit, _bends(fit, (2,)))
    gradient, information, _ = likelihood.information(theta)
    column, definite = solve(information, np.eye(len(theta))[:, [position]], 0.0)
    score = -np.vdot(column, gradient) / np.sqrt(column[position, 0])
    return bool(definite[0] and score > _UPWARD_BEND)


def link_test(fit: FittedModel) -> LinkTest:
    """Return the likelihood-ratio test against the wider model."""
    if fit not in _LINK_TESTS:
        _LINK_TESTS[fit] = _link_test(fit)
    return _LINK_TESTS[fit]


@np.errstate(all="ignore")
def _link_test(fit: FittedModel) -> LinkTest:
    from scipy.special import chdtrc

    model, cells = fit.model, fit.model.cells
    extra = _independent(fit, np.vstack([_bends(fit, (2, 3)), _stress_bends(fit)]))
    if not (df := len(extra)):
        return LinkTest(0.0, 0, np.nan)
    likelihood, theta, _ = _widened(fit, extra)
    statistic = max(
        2 * (fit.loss - minimise(likelihood, theta, evaluations=_EVALUATIONS).value[0]), 0.0
    )
    # Bartlett's correction for a normal regression, with the informative outcomes as its size.
    size = min(cells.counts.sum(axis=1)) if cells.one_shot else cells.counts[0].sum()
    corrected = statistic * max(1 - (len(model.names) + df / 2 + 1) / size, 0.0)
    return LinkTest(float(statistic), df, float(chdtrc(df, corrected)))


def _deviance(fit: FittedModel) -> float:
    return 2 * (fit.loss - float(fit.model.binomial(0.0).saturated_losses().sum()))


def _bends(fit: FittedModel, powers: tuple[int, ...]) -> Floats:
    """Return powers of z, measured from the failures' mean, as rows of a design."""
    cells, predictor = fit.model.cells, fit.model.working
    z, factor = predictor.at(fit.working)
    z, failed = (z / factor)[:, 0], cells.counts[0]
    z = z - predictor.linear[0] * (failed.dot(z[: len(cells)]) / failed.sum())
    return np.array([transformed_points(cells, z, power) for power in powers])


def _stress_bends(fit: FittedModel) -> Floats:
    """Return the log scale and its square, which test a known slope and the stress law."""
    model, cells = fit.model, fit.model.cells
    scale = model.log_scale(fit.natural, model.covariates_at(cells.settings[:-1]))[:, 0]
    shifted = model.working.linear[0]
    scale = np.resize(scale - scale.mean(), len(shifted)) * shifted * (np.ptp(scale) > 1e-9)
    return np.array([scale, scale * scale])


def _widened(fit: FittedModel, extra: Floats) -> tuple[Likelihood, Floats, int]:
    """Return the likelihood with `extra` rows, the fit as its parameters, and their position."""
    predictor = fit.model.working
    split = len(predictor.linear)
    wider = predictor._replace(linear=np.concatenate([predictor.linear, extra]))
    theta = np.concatenate([fit.working[:split], np.zeros((len(extra), 1)), fit.working[split:]])
    return fit.model.likelihood(0.0).using(wider), theta, split


def _independent(fit: FittedModel, extra: Floats) -> Floats:
    """Return the combinations of `extra` rows that the model does not already hold."""
    likelihood, theta, split = _widened(fit, extra)
    information = likelihood.information(theta)[1][..., 0]
    new = np.zeros(len(theta), dtype=bool)
    new[split : split + len(extra)] = True
    own, cross = information[new][:, new], information[~new][:, new]
    if not np.isfinite(information).all():
        return extra[:0]
    size = np.sqrt(np.where(own.diagonal() > 0, own.diagonal(), np.inf))
    left = own - cross.T @ np.linalg.solve(information[~new][:, ~new], cross)
    eigenvalues, vectors = np.linalg.eigh(left / np.outer(size, size))
    # A unit of each combination then moves z by about 1, as a unit of the other parameters does.
    return (vectors[:, eigenvalues > 1e-7].T * (np.sqrt(likelihood.scale()) / size)) @ extra
