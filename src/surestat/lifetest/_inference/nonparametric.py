"""Estimates of the share failed by each time that assume no family, for probability plots."""

from typing import NamedTuple

import numpy as np

from surestat._core.types import Floats

# Self-consistency converges slowly, and a plot needs no more than this.
_ITERATIONS = 200


class Points(NamedTuple):
    """Times, and the estimated share of the devices that have failed by each."""

    time: Floats
    share: Floats


def isotonic(time: Floats, counts: Floats) -> Points:
    """Return the isotonic regression of one-shot counts, as one point for each of its steps."""
    from scipy.optimize import isotonic_regression

    order = time.argsort()
    tested = counts.sum(axis=0)[order]
    fit = isotonic_regression(counts[0, order] / tested, weights=tested)
    firsts = fit.blocks[:-1]
    centres = np.exp(np.add.reduceat(np.log(time[order]) * tested, firsts) / fit.weights)
    return Points(centres, fit.x[firsts].clip(0, 1))


def kaplan_meier(time: Floats, counts: Floats) -> Points:
    """Return the middle of each step of the Kaplan-Meier estimate, which is never 0 or 1."""
    times, position = np.unique(time, return_inverse=True)
    failed, survived = (np.bincount(position, row) for row in counts)
    at_risk = np.cumsum((failed + survived)[::-1])[::-1]
    after = np.cumprod(1 - failed / at_risk)
    share = 1 - (after + np.append(1.0, after[:-1])) / 2
    return Points(times[failed > 0], share[failed > 0])


def turnbull(start: Floats, end: Floats, weights: Floats) -> Points:
    """Return Turnbull's (1976) estimate for failures in (start, end], where end may be infinite."""
    ends = np.unique(end)
    first, last = ends.searchsorted(start, side="right"), ends.searchsorted(end) + 1
    first = np.minimum(first, last - 1)  # An exact time holds its own end.
    mass = np.full(len(ends), 1 / len(ends))
    for _ in range(_ITERATIONS):
        total = np.append(0.0, mass.cumsum())
        density = weights / np.maximum(total[last] - total[first], 1e-300)
        changes = np.bincount(first, density, len(total)) - np.bincount(last, density, len(total))
        mass *= changes.cumsum()[:-1].clip(0) / weights.sum()
    shown = (mass > 0.05 / weights.sum()) & np.isfinite(ends)
    return Points(ends[shown], mass.cumsum()[shown].clip(0, 1))
