"""The default estimator: an average of Gaussian priors, weighted by their evidence.

A greedy search decides which priors are scored. It finds the best smooth prior, tries a delay, adds
breaks to a few simple priors, and lets the smooth part adapt to the breaks. All of that uses a few
dozen knots. Only if least squares on all lags shows that something is left does it go on to more.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from surestat.operators._design.sums import Equations
from surestat.operators._estimators.estimate import Estimate
from surestat.operators._estimators.evidence.breaks import Scanner
from surestat.operators._estimators.evidence.candidates import Candidates, Prior, Smooth
from surestat.operators._estimators.evidence.priors import (
    CORRELATIONS,
    ENVELOPES,
    Correlation,
    Envelope,
)
from surestat.operators._estimators.evidence.refine import refined_estimate

# Enough knots for any smooth kernel, and few enough that a prior is scored in under a millisecond.
_KNOTS = 48
# Each starting prior gets this many breaks, and only the best of them goes on to the most.
_FIRST_BREAKS = 4
_MAX_BREAKS = 8
# Steps of the local search around each break.
_LOCAL_STEPS = 4


def evidence(
    equations: Equations, lags: range, inputs: int, input_lags: Sequence[range] | None = None
) -> Estimate:
    """Return the evidence-weighted average of the priors that the search visits.

    Each input has the columns `lags`. If `input_lags` gives it fewer, its others must be zero.
    """
    input_lags = input_lags or [lags] * inputs
    shares = np.repeat([len(own) / len(lags) for own in input_lags], len(lags))
    scales = equations.input_scales(inputs) / np.sqrt(shares)
    size = np.sqrt(equations.energy)
    normal = equations.normal / scales
    normal /= scales[:, None]
    unit = Equations(normal, equations.moment / scales / size, 1.0, equations.rows)
    candidates = Candidates(unit, lags, inputs, input_lags)
    knots = first_knots(len(lags), inputs)
    _search(candidates, knots)
    found = refined_estimate(candidates, knots) if knots < len(lags) else candidates.average()
    factors = (size / scales)[:, None]
    return Estimate(
        kernel=found.kernel * size / scales,
        stderr=found.stderr * size / scales,
        root=found.root / scales[:, None],
        noise_variance=found.noise_variance * size**2,
        covariance_root=found.covariance_parts()[0] * factors,
    )


def first_knots(lags: int, inputs: int) -> int:
    """Return fewer knots each for more inputs, or every lag where that costs little more."""
    knots = max(3 * _KNOTS // (inputs + 2), 16)
    return lags if lags <= 1.5 * knots else knots


def _search(candidates: Candidates, knots: int) -> None:
    start = Smooth(Correlation("matern", 0.6), Envelope(), knots)
    smooth = _adapt(candidates, candidates.vary(Prior(start), "envelope", ENVELOPES))
    if candidates.inputs == 1 and candidates.lags[0] >= 0:
        _search_delays(candidates, smooth, start)
    # The best smooth prior bends to follow a break, so stiffer ones show it better.
    stiff = [start._replace(correlation=Correlation("gaussian", length)) for length in (0.4, 0.16)]
    bases = [stiff[0]._replace(support=range(0)), *stiff, smooth.smooth]
    scanner = Scanner(candidates.equations.normal, candidates.inputs)
    found = [_add_breaks(candidates, scanner, Prior(base), _FIRST_BREAKS) for base in bases]
    broken = min(filter(lambda prior: prior.breaks, found), key=candidates.score, default=None)
    if broken is None:
        return
    if len(broken.breaks) == _FIRST_BREAKS:
        broken = _add_breaks(candidates, scanner, broken, _MAX_BREAKS)
    if candidates.score(broken) < candidates.score(smooth) + candidates.break_penalty:
        broken = _move_breaks(candidates, scanner, _adapt(candidates, broken))
        broken = _add_breaks(candidates, scanner, broken, _MAX_BREAKS)
        _search_near_breaks(candidates, _restrict_support(candidates, broken))


def _adapt(candidates: Candidates, prior: Prior) -> Prior:
    """Choose in turn the correlation, the envelope, a finer length, and the inputs' sizes."""
    prior = candidates.vary(prior, "correlation", CORRELATIONS)
    prior = candidates.vary(prior, "envelope", ENVELOPES)
    if (correlation := prior.smooth.correlation).profile == "gaussian":
        near = [correlation._replace(length=correlation.length * by) for by in (0.7, 1.4)]
        prior = candidates.vary(prior, "correlation", near)
    for _ in range(3 if candidates.inputs > 1 else 0):
        sizes = candidates.posterior(prior).sizes(candidates.inputs) * (prior.smooth.sizes or 1)
        relative = np.maximum(sizes / sizes.max(), 1e-4)
        prior = candidates.vary(prior, "sizes", [tuple(relative.tolist())])
    return prior


def _search_delays(candidates: Candidates, smooth: Prior, start: Smooth) -> None:
    """Score kernels that start after a dead time, near where the smooth fit rises to its peak."""
    sizes = np.abs(candidates.posterior(smooth).estimate().kernel)
    peak = int(sizes.argmax())
    if not len(low := np.flatnonzero(sizes[:peak] < sizes[peak] / 2)):
        return
    prior = Prior(start._replace(envelope=ENVELOPES[2], delay=int(low[-1]) + 1))
    prior = candidates.vary(prior, "envelope", ENVELOPES[3:4])
    step = max((peak - prior.smooth.delay) // 2, 1)
    # Where the data are strong, a delay that is a lag off scores badly, and the breaks find it.
    while (
        step and candidates.score(prior) < candidates.score(smooth) + 2 * candidates.break_penalty
    ):
        near = (prior.smooth.delay + step * by for by in (-2, -1, 1, 2))
        prior = candidates.vary(prior, "delay", [at for at in near if 0 < at < len(sizes)])
        if step == 1 and candidates.score(prior) < candidates.score(smooth):
            _adapt(candidates, prior)
        step //= 2


def _add_breaks(candidates: Candidates, scanner: Scanner, prior: Prior, most: int) -> Prior:
    """Add breaks one at a time, until two in a row have not helped."""
    best = prior
    for _ in range(most - len(prior.breaks)):
        new, strength = scanner.strongest(candidates.posterior(prior))
        if strength < candidates.break_penalty / 2 or new in prior.breaks:
            break
        grown = prior._replace(breaks=prior.breaks | {new})
        prior = _move_breaks(candidates, scanner, grown) if prior.breaks else grown
        best = min(best, prior, key=candidates.score)
        if len(prior.breaks) == len(best.breaks) + 2:
            break
    return best


def _move_breaks(candidates: Candidates, scanner: Scanner, prior: Prior) -> Prior:
    """Take each break out in turn, and put it back where it helps most."""
    for old in sorted(prior.breaks):
        others = prior._replace(breaks=prior.breaks - {old})
        candidates.score(others)
        new, _ = scanner.strongest(candidates.posterior(others))
        if new not in others.breaks:
            prior = min(prior, prior._replace(breaks=others.breaks | {new}), key=candidates.score)
    return prior


def _restrict_support(candidates: Candidates, prior: Prior) -> Prior:
    """Try the smooth part only between two breaks or ends: a delay, a horizon, or both."""
    cuts = {0, len(candidates.lags), *(b.position + 1 for b in prior.breaks if b.order)}
    supports = [range(*ends) for ends in combinations(sorted(cuts), 2)]
    supports = [support for support in supports if len(support) < len(candidates.lags)]
    return candidates.vary(prior, "support", supports)


def _search_near_breaks(candidates: Candidates, prior: Prior) -> Prior:
    """Move each break to its best neighbour. The scores put its uncertainty into the band."""
    for current in sorted(prior.breaks):
        others = prior.breaks - {current}
        for _ in range(_LOCAL_STEPS):
            near = (current, *current.neighbours(len(candidates.lags)))
            options = {prior._replace(breaks=others | {b}): b for b in near if b not in others}
            previous, prior = prior, min(options, key=candidates.score)
            current = options[prior]
            if prior == previous:
                break
    return prior
