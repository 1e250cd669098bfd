"""Finer knots, for the kernels that a coarse basis with a few breaks cannot follow."""

import numpy as np

from surestat.operators._candidates import Candidates, Prior
from surestat.operators._priors import ENVELOPES, Correlation
from surestat.operators._sums import Equations


def refine(candidates: Candidates, knots: int) -> None:
    """Move to finer knots for as long as the best prior leaves out something real."""
    lags, floor = len(candidates.lags), _least_squares_residual(candidates.equations)
    while knots < lags and _lacks_fit(candidates, knots, floor):
        knots = 4 * knots if 8 * knots <= lags else lags
        fine = [Correlation("rough"), Correlation("white"), Correlation("gaussian", 3 / knots)]
        smooth = candidates.best.smooth._replace(correlation=fine[0], knots=knots, support=None)
        prior = candidates.vary(Prior(smooth), "correlation", fine)
        # These candidates are costly, so only the neighbouring envelopes are tried.
        at = ENVELOPES.index(smooth.envelope)
        candidates.vary(prior, "envelope", ENVELOPES[max(at - 1, 0) : at + 2])


def _least_squares_residual(equations: Equations) -> float:
    size = len(equations.normal)
    bordered = np.empty((size + 1, size + 1))
    bordered[:-1, :-1] = equations.normal
    bordered[-1] = bordered[:, -1] = np.append(equations.moment, 2 * equations.energy)
    bordered[np.diag_indices(size)] += 1e-13 * np.trace(equations.normal)
    explained = np.linalg.cholesky(bordered)[-1, :-1]
    return float(equations.left_after(explained @ explained))


def _lacks_fit(candidates: Candidates, knots: int, floor: float) -> bool:
    """Whether least squares does better than chance allows, by an F test at about 4 sigma."""
    equations, best = candidates.equations, candidates.best
    unknowns, dof = len(equations.normal), candidates.leaders[best].shares.sum()
    extra, spare = unknowns - dof, equations.rows - unknowns
    residual = equations.residual(candidates.leaders[best].estimate().kernel)
    if extra < 1 or residual < 1e-10 * equations.energy:
        return False
    # The test is weak against the faint tail of a rough kernel, and void without spare rows.
    used_up = dof > knots * candidates.inputs / 3
    if spare < 10 or (used_up and best.smooth.correlation.profile == "white"):
        return used_up
    ratio = (residual - floor) / extra / (floor / spare)
    return ratio > np.exp(4 * np.sqrt(2 / extra + 2 / spare))
