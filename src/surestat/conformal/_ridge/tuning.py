"""Exact sets when the penalty is tuned on all n + 1 rows.

Tuning on the training rows alone would treat the new row differently. Here the penalty is chosen
on the training rows and the candidate (x, y) together. The criterion is a parabola in y for each
penalty, so the set is a union over penalties: the set at that penalty, cut to where its parabola
is lowest. For most rows only one or two penalties are selected anywhere near their own sets.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.conformal._ridge.envelope import Parabolas, Segments, lower_envelope
from surestat.conformal._ridge.penalties import Penalties, by_lattice_index, lattice_index
from surestat.conformal._ridge.scores import Scores
from surestat.conformal._ridge.solvers import RidgeSolver
from surestat.conformal._ridge.spectrum import Projection, Spectrum
from surestat.conformal._sets.sets import Pieces, Sets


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
            alphas, criteria, radius = penalties.candidate_alphas(new, self._power, max(ranks))
            rows, selected, start, stop = _selected_segments(criteria, radius)
            pairs, pair = np.unique(selected * len(group) + rows, return_inverse=True)
            selected, rows = np.divmod(pairs, len(group))
            scores = self._scores(new, rows, alphas[selected])
            chosen = Sets.from_pieces(len(pairs), pair, start + mean, stop + mean)
            for pieces, sets in zip(found, scores.sets(ranks), strict=True):
                cut = sets.intersect(chosen)
                pieces.append((group[rows[cut.rows]], cut.low, cut.high))
        return [Sets.unite(len(X), pieces) for pieces in found]

    def pvalues(self, X: Floats, y: Floats) -> Floats:
        """Return the p-values, each at the penalty that its row selects."""
        pvalues = np.empty(len(y))
        for group, new, penalties in self._by_window(X):
            selected = penalties.criteria(new)(y[group, None] - self.spectrum.mean).argmin(axis=1)
            rows = selected.argsort(kind="stable")
            scores = self._scores(new, rows, penalties.alphas[selected[rows]])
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


def _selected_segments(criteria: Parabolas, radius: Floats) -> Segments:
    """Return the segments on which a penalty is selected, within `radius` of its own prediction."""
    best = criteria[np.arange(len(radius))[:, None], criteria.bottom.argmin(axis=1)[:, None]]
    # A penalty adds nothing if its least value is above the best one's throughout its radius.
    farthest = best.centre + np.abs(criteria.centre - best.centre) + radius
    relevant = criteria.bottom <= best(farthest)
    low = np.where(relevant, criteria.centre - radius, np.inf).min(axis=1)
    high = np.where(relevant, criteria.centre + radius, -np.inf).max(axis=1)
    # It may still take a segment from another: only one that is never selected is left out.
    ceiling = np.maximum(best(low[:, None]), best(high[:, None]))
    competitors = np.flatnonzero((criteria.bottom <= ceiling).any(axis=0))
    rows, selected, start, stop = lower_envelope(
        criteria[:, competitors], best.centre[:, 0], low, high
    )
    selected = competitors[selected]
    centres = criteria.centre[rows, selected]
    near = np.maximum(start - centres, centres - stop) <= radius[rows, selected]
    return rows[near], selected[near], start[near], stop[near]
