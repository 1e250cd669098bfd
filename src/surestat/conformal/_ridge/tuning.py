"""Exact sets when the penalty is tuned on all n + 1 rows.

Tuning on the training rows alone would treat the new row differently. Here the penalty is chosen
on the training rows and the candidate (x, y) together. The criterion is a parabola in y for each
penalty, so the set is a union over penalties: the set at that penalty, cut to where its parabola
is lowest. For most rows only one or two penalties win within reach of their own sets.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.conformal._ridge.bracket import bracket
from surestat.conformal._ridge.envelope import Parabolas, Stretches, lower_envelope
from surestat.conformal._ridge.penalties import Penalties, by_lattice_index, lattice_index
from surestat.conformal._ridge.scores import Scores
from surestat.conformal._ridge.solvers import RidgeSolver
from surestat.conformal._ridge.spectrum import Projection, Spectrum
from surestat.conformal._sets import Pieces, Sets


class TunedRidge(RidgeSolver):
    """Full conformal sets with exact tuning. `alpha` is the best penalty for the training rows."""

    def __init__(self, spectrum: Spectrum, power: int) -> None:
        self._power = power
        self._penalties = Penalties(spectrum, int(lattice_index(spectrum.space.size)))
        alphas, best = self._penalties.alphas, self._penalties.best
        super().__init__(spectrum, float(alphas[best]))
        # One more row seldom moves the choice by more than a step.
        self._nearby = spectrum.fits(alphas[max(best - 1, 0) : best + 2])

    def sets(self, X: Floats, levels: Sequence[float]) -> list[Sets]:
        """Return the sets at each level."""
        ranks, mean = self._ranks(levels), self.spectrum.mean
        found: list[list[Pieces]] = [[] for _ in ranks]
        for group, new, penalties in self._by_window(X):
            alphas, criteria, reach = penalties.contenders(new, self._power, max(ranks))
            rows, winners, start, stop = _contests(criteria, reach)
            pairs, pair = np.unique(winners * len(group) + rows, return_inverse=True)
            winners, rows = np.divmod(pairs, len(group))
            scores = self._scores(new, rows, alphas[winners])
            settled = _within_sets(scores, (pair, start + mean, stop + mean), ranks)
            for pieces, (cases, low, high) in zip(found, settled, strict=True):
                pieces.append((group[rows[cases]], low, high))
        return [Sets.unite(len(X), pieces) for pieces in found]

    def pvalues(self, X: Floats, y: Floats) -> Floats:
        """Return the p-values, each at the penalty that its row selects."""
        pvalues = np.empty(len(y))
        for group, new, penalties in self._by_window(X):
            winners = penalties.criteria(new)(y[group, None] - self.spectrum.mean).argmin(axis=1)
            rows = winners.argsort(kind="stable")
            scores = self._scores(new, rows, penalties.alphas[winners[rows]])
            pvalues[group[rows]] = scores.pvalues(y[group[rows]])
        return pvalues

    def _by_window(self, X: Floats) -> Iterator[tuple[Integers, Projection, Penalties]]:
        new = self.spectrum.space.project(X)
        for top, group in by_lattice_index(new.size):
            usual = top == self._penalties.top
            yield group, new[group], self._penalties if usual else Penalties(self.spectrum, top)

    def _scores(self, new: Projection, rows: Integers, alphas: Floats) -> Scores:
        fits = self._nearby
        if alphas[0] < fits.alphas[0] or alphas[-1] > fits.alphas[-1]:
            fits = self.spectrum.fits(np.unique(alphas))
        # The margin finds a lattice point whichever way its last bit was rounded.
        return Scores(
            self.spectrum, fits, self._power, new, rows, fits.alphas.searchsorted(0.99 * alphas)
        )


def _within_sets(scores: Scores, stretches: Pieces, ranks: Sequence[int]) -> Iterator[Pieces]:
    """Yield, for each rank, the parts of the stretches that lie in their own case's set."""
    cases, start, stop = stretches
    inside, unsure = np.zeros(len(cases), dtype=bool), np.ones(len(cases), dtype=bool)
    # A flat criterion gives a row many short stretches, and few of those hold an end of the set.
    if len(cases) > 1.25 * len(scores.new.outside) + 8:
        points, inner, outer = (side[cases] for side in bracket(scores, ranks))
        inside = np.maximum(points - start, stop - points) < inner
        unsure = ~inside & (np.maximum(start - points, points - stop) <= outer)
    needed, position = np.unique(cases[unsure], return_inverse=True)
    won = Sets.from_pieces(len(needed), position, start[unsure], stop[unsure])
    for sets in replace(scores, rows=scores.rows[needed], penalty=scores.penalty[needed]).sets(
        ranks
    ):
        cut = sets.intersect(won)
        yield (
            np.append(cases[inside], needed[cut.rows]),
            np.append(start[inside], cut.low),
            np.append(stop[inside], cut.high),
        )


def _contests(criteria: Parabolas, reach: Floats) -> Stretches:
    """Return the stretches on which a penalty wins within `reach` of its own prediction."""
    leader = criteria[np.arange(len(reach))[:, None], criteria.bottom.argmin(axis=1)[:, None]]
    # A penalty adds nothing if its least value is above the leader's throughout its reach.
    farthest = leader.centre + np.abs(criteria.centre - leader.centre) + reach
    alive = criteria.bottom <= leader(farthest)
    low = np.where(alive, criteria.centre - reach, np.inf).min(axis=1)
    high = np.where(alive, criteria.centre + reach, -np.inf).max(axis=1)
    # It may still take a stretch from another: only one that cannot win at all is left out.
    ceiling = np.maximum(leader(low[:, None]), leader(high[:, None]))
    rivals = np.flatnonzero((criteria.bottom <= ceiling).any(axis=0))
    rows, winners, start, stop = lower_envelope(criteria[:, rivals], leader.centre[:, 0], low, high)
    winners = rivals[winners]
    centres = criteria.centre[rows, winners]
    near = np.maximum(start - centres, centres - stop) <= reach[rows, winners]
    return rows[near], winners[near], start[near], stop[near]
