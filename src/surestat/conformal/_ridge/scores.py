"""Conformal sets and p-values of ridge regression at a given penalty.

Add the row (x, y) and refit: its residual is s = (y - prediction) / (1 + h), and training
residual i moves to e_i - g_i s. A score is |residual| / (1 - leverage)^(p/2), and row i's is at
least the new row's when

    w_i |e_i - g_i s| >= |s|,    with w_i = (o_i (1 + h) + g_i^2)^(-p/2).

Both sides are linear in s, so along each half-line a row leaves that count once and returns at
most once. The set is where fewer than k rows have left.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Integers
from surestat.conformal._ridge.screening import deciding_rows, leverage_groups
from surestat.conformal._ridge.spectrum import Fits, Projection, Spectrum
from surestat.conformal._sets.ranks import conformal_pvalue
from surestat.conformal._sets.sets import Pieces, Sets
from surestat.conformal._sets.sweep import sweep

SCORE_POWERS = {"studentized": 1, "loo": 2, "absolute": 0}

# Tied scores count as at least as large. Rounding must not undo that, so sets grow by this share.
_TIE = 1e-10
_CACHED_CELLS = 2**15  # Arrays of this size stay in the processor's second-level cache.
_FEW_ROWS = 64  # Screening so few costs more than it saves.


@dataclass(frozen=True)
class _Block:
    """Some cases against some training rows."""

    cases: Integers  # (m,)
    points: Floats  # (m,)
    tolerance: Floats  # (m,)
    h: Floats  # (m, 1)
    g: Floats  # (m, n)
    e: Floats  # (m, n), or (n,) if the cases share a penalty; likewise o
    o: Floats


@dataclass(frozen=True)
class Scores:
    """Cases of a new row and a penalty: ``new[rows[i]]`` joins the fit ``fits[penalty[i]]``.

    `penalty` must not fall from one case to the next. `power` is p.
    """

    spectrum: Spectrum
    fits: Fits
    power: int
    new: Projection
    rows: Integers
    penalty: Integers

    def pvalues(self, y: Floats) -> Floats:
        """Return the share of the n + 1 scores that are at least each case's own."""
        counts = np.empty(len(y))
        for block in self._blocks(np.arange(len(y))):
            errors = (y[block.cases] - block.points)[:, None]
            own = (np.abs(errors) - block.tolerance[:, None]) / ((1 + _TIE) * (1 + block.h))
            others = np.abs(block.e - block.g * (errors / (1 + block.h)))
            counts[block.cases] = (_weights(block, self.power) * others >= own).sum(axis=1)
        return conformal_pvalue(counts, self.spectrum.scored)

    def sets(self, ranks: Sequence[int]) -> list[Sets]:
        """Return the sets of the cases, for each rank k."""
        (n, r), count = self.fits.basis.shape, len(self.rows)
        if not count:
            return [Sets.whole_line(0)] * len(ranks)
        # Screening takes a pass over the training rows, and keeps most where leverages are high.
        if n > max(1.5 * r, _FEW_ROWS) and n * count > _CACHED_CELLS:
            return [Sets.unite(count, list(self._screened_pieces(rank))) for rank in ranks]
        by_block = [self._pieces(block, ranks) for block in self._blocks(np.arange(count))]
        return [Sets.unite(count, pieces) for pieces in zip(*by_block, strict=True)]

    @cached_property
    def h(self) -> Floats:
        """The leverage of each case."""
        inside = self.new.coordinates**2 @ self.fits.inverses
        h = self.spectrum.leverage(inside, self.new.residual_norm2[:, None] / self.fits.alphas)
        return h[self.rows, self.penalty]

    def _screened_pieces(self, rank: int) -> Iterator[Pieces]:
        for cases in leverage_groups(self.h, self.penalty):
            which = self.penalty[cases[0]]
            e, o = self.fits.residuals[which], self.fits.one_minus_leverage[which]
            kept, lowered = deciding_rows(e, o, self.power, self.h[cases], [rank])
            for block in self._blocks(cases, kept):
                yield from self._pieces(block, lowered)

    def _blocks(self, cases: Integers, kept: Integers | slice = slice(None)) -> Iterator[_Block]:
        spectrum = self.spectrum
        basis = self.fits.basis[kept]
        e, o = self.fits.residuals[:, kept], self.fits.one_minus_leverage[:, kept]
        # Small enough to stay in the cache, yet tall enough to be worth a pass over the basis.
        for part in blocks(len(cases), max(1, _CACHED_CELLS // len(basis), basis.shape[1] // 4)):
            own, penalty = cases[part], self.penalty[cases[part]]
            which = penalty[0] if penalty[0] == penalty[-1] else penalty
            shrunk = self.new.coordinates[self.rows[own]] * self.fits.gains[which]
            g = shrunk @ basis.T
            g += spectrum.base_leverage
            points = spectrum.mean + shrunk @ spectrum.components
            yield _Block(
                own, points, self.fits.tolerance[penalty], self.h[own, None], g, e[which], o[which]
            )

    def _pieces(self, block: _Block, ranks: Sequence[int]) -> list[Pieces]:
        if block.e.ndim == 1 and len(block.e) > _FEW_ROWS and block.g.size > _CACHED_CELLS // 4:
            kept, ranks = deciding_rows(block.e, block.o, self.power, block.h, ranks, block.g)
            block = replace(block, g=block.g.take(kept, axis=1), e=block.e[kept], o=block.o[kept])
        found = _studentized(block, ranks) if self.power == 1 else _swept(block, self.power, ranks)
        return [
            (
                block.cases[rows],
                block.points[rows] + (low * (1 - _TIE * np.sign(low)) - block.tolerance[rows]),
                block.points[rows] + (high * (1 + _TIE * np.sign(high)) + block.tolerance[rows]),
            )
            for rows, low, high in found
        ]


def _weights(block: _Block, power: int) -> Floats | float:
    return (block.o * (1 + block.h) + block.g**2) ** (-power / 2) if power else 1.0


def _studentized(block: _Block, ranks: Sequence[int]) -> list[Pieces]:
    """Return y - prediction for p = 1, where no row returns, and so the set is one interval.

    Row i leaves at sqrt((1 + h) e_i^2 / o_i + t_i^2) -+ t_i, with t_i = g_i e_i / o_i. This is
    the hot loop, so it works in place and uses up the block's g.
    """
    inflated = block.e / block.o
    shift = np.multiply(block.g, inflated, out=block.g)
    middle, scratch = np.square(shift), (1 + block.h) * (block.e * inflated)
    middle += scratch
    np.sqrt(middle, out=middle)
    below = _smallest(np.add(middle, shift, out=scratch), ranks)
    above = _smallest(np.subtract(middle, shift, out=middle), ranks)
    return [(np.arange(len(shift)), -below[:, k - 1], above[:, k - 1]) for k in ranks]


def _smallest(values: Floats, ranks: Sequence[int]) -> Floats:
    """Put each row's values of these `ranks` in their places."""
    # A sort beats two selections, and even one where the row fits numpy's sorting network.
    values.partition(ranks[0] - 1) if len(ranks) == 1 and values.shape[1] > 256 else values.sort()
    return values


def _swept(block: _Block, power: int, ranks: Sequence[int]) -> list[Pieces]:
    """Return y - prediction for any p, where a set may have holes or no end."""
    weights = _weights(block, power)
    heights = weights * np.abs(block.e) * (1 + block.h)
    slopes = weights * block.g * np.where(block.e < 0, -1.0, 1.0)
    sides = zip(
        _half_line(heights, slopes, ranks), _half_line(heights, -slopes, ranks), strict=True
    )
    return [
        (np.append(up, down), np.append(start, -far), np.append(stop, -near))
        for (up, start, stop), (down, near, far) in sides
    ]


def _half_line(heights: Floats, slopes: Floats, ranks: Sequence[int]) -> Iterator[Pieces]:
    """Yield the u >= 0 at which fewer than k rows have |height - slope u| < u."""
    never = np.full(heights.shape, np.inf)
    # A slope within rounding of 1 is parallel to the new row's score, and never crosses it.
    exits = np.divide(heights, 1 + slopes, out=never.copy(), where=slopes > _TIE - 1)
    returns = np.divide(heights, slopes - 1, out=never, where=slopes > 1 + _TIE)
    return sweep(exits, returns, ranks)
