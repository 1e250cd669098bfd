"""Finer knots, for the kernels that a coarse basis with a few breaks cannot follow."""

import numpy as np

from surestat.operators._design.sums import Equations
from surestat.operators._estimators.estimate import Estimate
from surestat.operators._estimators.evidence.candidates import Candidates, Prior
from surestat.operators._estimators.evidence.priors import ENVELOPES, Correlation


def refined_estimate(candidates: Candidates, knots: int) -> Estimate:
    """Move to finer knots, and at last to every lag, while the best prior leaves something out."""
    lags, least_squares = len(candidates.lags), _least_squares_residual(candidates.equations)
    first = knots
    while knots < lags and _lacks_fit(candidates, knots, least_squares):
        # Beyond a quarter of the lags, knots cost more than the banded priors on all of them.
        if knots > first and 16 * knots > lags:
            return _on_every_lag(candidates)
        knots = 4 * knots if 8 * knots <= lags else lags
        fine = [
            Correlation("exponential"),
            Correlation("white"),
            Correlation("gaussian", 3 / knots),
        ]
        smooth = candidates.best.smooth._replace(
            correlation=fine[0], knots=knots, support=None, delay=0
        )
        prior = candidates.vary(Prior(smooth), "correlation", fine)
        # These candidates are costly, so only the neighbouring envelopes are tried.
        at = ENVELOPES.index(smooth.envelope)
        candidates.vary(prior, "envelope", ENVELOPES[max(at - 1, 0) : at + 2])
    return candidates.average()


def _on_every_lag(candidates: Candidates) -> Estimate:
    # Only this search needs scipy, which is slow to import.
    from surestat.operators._estimators.evidence.every_lag import best_on_every_lag

    score, posterior = best_on_every_lag(candidates)
    return (
        posterior.estimate() if score < candidates.score(candidates.best) else candidates.average()
    )


def _least_squares_residual(equations: Equations) -> float:
    size = len(equations.normal)
    bordered = np.empty((size + 1, size + 1))
    bordered[:-1, :-1] = equations.normal
    bordered[-1] = bordered[:, -1] = np.append(equations.moment, 2 * equations.energy)
    bordered[np.diag_indices(size)] += 1e-13 * np.trace(equations.normal)
    explained = np.linalg.cholesky(bordered)[-1, :-1]
    return float(equations.left_after(explained @ explained))


def _lacks_fit(candidates: Candidates, knots: int, least_squares: float) -> bool:
    """Whether least squares does better than chance allows, by an F test at about 4 sigma."""
    equations, best = candidates.equations, candidates.best
    unknowns, dof = int(candidates.used.sum()), candidates.retained[best].shares.sum()
    extra, residual_dof = unknowns - dof, equations.rows - unknowns
    residual = equations.residual(candidates.retained[best].estimate().kernel)
    if extra < 1 or residual < 1e-10 * equations.energy:
        return False
    # The test is weak against the small tail of a rough kernel, and void with too few rows.
    saturated = dof > knots * candidates.inputs / 3
    if residual_dof < 10 or (saturated and best.smooth.correlation.profile == "white"):
        return saturated
    ratio = (residual - least_squares) / extra / (least_squares / residual_dof)
    return ratio > np.exp(4 * np.sqrt(2 / extra + 2 / residual_dof))
