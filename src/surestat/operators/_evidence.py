"""The default estimator: an average of Gaussian priors, weighted by their evidence.

A greedy search decides which priors are scored. It finds the best smooth prior, then adds breaks
to a few simple ones, then lets the smooth part adapt to the breaks. All of that uses a few dozen
knots. Only if least squares on all lags shows that something is left does it go on to more.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from surestat.operators._breaks import Scanner
from surestat.operators._candidates import Candidates, Prior, Smooth
from surestat.operators._estimate import Estimate
from surestat.operators._priors import CORRELATIONS, ENVELOPES, Correlation, Envelope
from surestat.operators._sums import Equations

_KNOTS = 72
_MAX_BREAKS = 4
ZMIN = 0.4


def evidence(equations: Equations, lags: range, inputs: int) -> Estimate:
    """Return the evidence-weighted average of the priors that the search visits."""
    scales = equations.input_scales(inputs)
    size = np.sqrt(equations.energy)
    normal = equations.normal / scales
    normal /= scales[:, None]
    unit = Equations(normal, equations.moment / scales / size, 1.0, equations.rows)
    candidates = Candidates(unit, lags, inputs)
    knots = max(2 * _KNOTS // (inputs + 1), 16)
    _search(candidates, knots)
    if knots < len(lags):
        _refine(candidates, knots)
    found = candidates.average()
    kernel, stderr = found.kernel * size / scales, found.stderr * size / scales
    return Estimate(kernel, stderr, found.root / scales[:, None], found.noise_variance * size**2)


def _search(candidates: Candidates, knots: int) -> None:
    start = Smooth(Correlation("matern", 0.6), Envelope(), knots)
    smooth = _adapt(candidates, _vary(candidates, Prior(start), "envelope", ENVELOPES))
    scanner = Scanner(candidates.equations.normal, candidates.inputs)
    stiff = replace(start, correlation=Correlation("gaussian", 0.4))
    bases = [
        replace(stiff, support=range(0)),
        stiff,
        replace(start, correlation=Correlation("gaussian", 0.16)),
        start,
        smooth.smooth,
    ]
    found = [_add_breaks(candidates, scanner, Prior(base)) for base in bases]
    broken = min(filter(lambda prior: prior.breaks, found), key=candidates.score, default=None)
    if broken and candidates.score(broken) < candidates.score(smooth) + candidates.break_penalty:
        broken = _adapt(candidates, broken)
        broken = _add_breaks(candidates, scanner, _move_breaks(candidates, scanner, broken))
        _shift_breaks(candidates, _confine(candidates, broken))


def _vary(candidates: Candidates, prior: Prior, name: str, values: Iterable[Any]) -> Prior:
    """Return the best prior that differs from this one at most in one field of its smooth part."""
    options = (replace(prior, smooth=replace(prior.smooth, **{name: value})) for value in values)
    return min([prior, *options], key=candidates.score)


def _adapt(candidates: Candidates, prior: Prior) -> Prior:
    prior = _vary(candidates, prior, "correlation", CORRELATIONS)
    return _vary(candidates, prior, "envelope", ENVELOPES)


def _add_breaks(candidates: Candidates, scanner: Scanner, prior: Prior) -> Prior:
    """Add breaks one at a time, until two in a row have not helped."""
    best = prior
    while len(prior.breaks) < min(_MAX_BREAKS, len(best.breaks) + 2):
        new, strength = scanner.strongest(candidates.posterior(prior))
        if strength < ZMIN * candidates.break_penalty or new in prior.breaks:
            break
        grown = replace(prior, breaks=prior.breaks | {new})
        prior = _move_breaks(candidates, scanner, grown) if prior.breaks else grown
        best = min(best, prior, key=candidates.score)
    return best


def _move_breaks(candidates: Candidates, scanner: Scanner, prior: Prior) -> Prior:
    """Take each break out in turn, and put it back where it helps most."""
    for old in sorted(prior.breaks):
        others = replace(prior, breaks=prior.breaks - {old})
        candidates.score(others)
        new, _ = scanner.strongest(candidates.posterior(others))
        if new not in others.breaks:
            prior = min(prior, replace(prior, breaks=others.breaks | {new}), key=candidates.score)
    return prior


def _confine(candidates: Candidates, prior: Prior) -> Prior:
    """Try the smooth part only between two breaks or ends: a delay, a horizon, or both."""
    cuts = {0, len(candidates.lags), *(b.position + 1 for b in prior.breaks if b.order)}
    supports = [range(*ends) for ends in combinations(sorted(cuts), 2)]
    supports = [support for support in supports if len(support) < len(candidates.lags)]
    return _vary(candidates, prior, "support", supports)


def _shift_breaks(candidates: Candidates, prior: Prior) -> None:
    """Score the neighbours of each break, so that the band shows the doubt about its place."""
    for old in sorted(prior.breaks):
        for position in {old.position - 1, old.position + 1} & set(range(len(candidates.lags))):
            breaks = prior.breaks - {old} | {old._replace(position=position)}
            candidates.score(replace(prior, breaks=breaks))


def _refine(candidates: Candidates, knots: int) -> None:
    """Move to finer knots for as long as the best prior leaves out something real."""
    lags, floor = len(candidates.lags), _least_squares_residual(candidates.equations)
    while knots < lags and _lacks_fit(candidates, floor):
        knots = 4 * knots if 8 * knots <= lags else lags
        best = candidates.best
        fine = [
            Correlation("rough"),
            Correlation("matern", 0.15),
            Correlation("gaussian", 3 / knots),
        ]
        fine += [Correlation("white")] * (knots == lags)
        prior = Prior(Smooth(fine[0], best.smooth.envelope, knots))
        prior = _vary(candidates, prior, "correlation", fine)
        _vary(candidates, prior, "envelope", ENVELOPES)


def _least_squares_residual(equations: Equations) -> float:
    size = len(equations.normal)
    bordered = np.empty((size + 1, size + 1))
    bordered[:-1, :-1] = equations.normal
    bordered[-1] = bordered[:, -1] = np.append(equations.moment, 2 * equations.energy)
    bordered[np.diag_indices(size)] += 1e-13 * np.trace(equations.normal)
    explained = np.linalg.cholesky(bordered)[-1, :-1]
    return float(equations.left_after(explained @ explained))


def _lacks_fit(candidates: Candidates, floor: float) -> bool:
    """Whether least squares does better than chance allows, by an F test at about 4 sigma."""
    equations, fit = candidates.equations, candidates.leaders[candidates.best]
    extra, spare = len(equations.normal) - fit.dof, equations.rows - len(equations.normal)
    residual = equations.residual(fit.estimate().kernel)
    if spare < 10 or extra < 1 or residual < 1e-10 * equations.energy:
        return False
    ratio = (residual - floor) / extra / (floor / spare)
    return ratio > np.exp(4 * np.sqrt(2 / extra + 2 / spare))
