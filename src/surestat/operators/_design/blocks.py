"""A block of the design: as many rows as are worked on at once.

A block knows its rows, and from them its sums and predictions. Operators with a shortcut override
those two; the plain way here serves all others.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Integers, Mask
from surestat.operators._design.calendar_terms import Calendar
from surestat.operators._design.sums import Sums
from surestat.operators._input.records import Stack
from surestat.operators._noise.autoregression import Noise

_CELLS_AT_ONCE = 2**17


def unlagged_signals(stack: Stack) -> tuple[Floats, ...]:
    """Return the covariates and then any times, each in the shape of the output."""
    return (*stack.covariates, *(() if stack.times is None else (stack.times,)))


class Block(ABC):
    """Rows of g[u] beside their outputs.

    `target` is NaN where a row is not observed, `starts` holds the first row of each record, and
    `columns` counts the unknowns. `unlagged` holds the covariates and then any times, (signals,
    rows).
    """

    def __init__(
        self, target: Floats, starts: Integers, columns: int, unlagged: Floats | None = None
    ) -> None:
        self.unlagged = np.empty((0, len(target))) if unlagged is None else unlagged
        if len(self.unlagged):
            target = np.where(np.isnan(self.unlagged).any(axis=0), np.nan, target)
        self.target, self.starts, self.columns = target, starts, columns

    @abstractmethod
    def rows(self, index: Integers) -> Floats:
        """Return the chosen rows of the design, (len(index), columns)."""

    @cached_property
    def seen(self) -> Mask:
        """Whether each row has an output and a whole stencil."""
        return ~np.isnan(self.target)

    @cached_property
    def observed(self) -> Integers:
        """The rows that are `seen`."""
        return np.flatnonzero(self.seen)

    @cached_property
    def run_starts(self) -> Integers:
        """Where, among the observed rows, each stretch of consecutive ones begins."""
        follows = np.append(False, self.seen[:-1])
        follows[self.starts] = False
        first = np.flatnonzero(self.seen & ~follows)
        return first - np.searchsorted(np.flatnonzero(~self.seen), first)

    @cached_property
    def record_starts(self) -> Integers:
        """Where, among the observed rows, each record begins."""
        first = np.searchsorted(self.observed, self.starts)
        return first[first < len(self.observed)]

    @cached_property
    def gaps(self) -> Floats:
        """Each observed row's distance from the one before, or infinity if it opens a record."""
        gaps = np.diff(self.observed, prepend=0).astype(float)
        gaps[self.record_starts] = np.inf
        return gaps

    def sums(self, noise: Noise, calendar: Calendar | None = None) -> Sums:
        """Return the sums of the observed rows, whitened for this noise."""
        sums = self._no_sums()
        if self.seen.any():
            sums = replace(self._sums(noise), runs=len(self.run_starts))
        if not len(self.unlagged):
            return sums
        regressors = self.regressors(calendar)
        if not sums.weight:
            count = len(regressors)
            return sums.with_unlagged(np.zeros(count), np.zeros((count, self.columns + count + 1)))
        return sums.with_unlagged(*self._unlagged_sums(regressors, noise))

    def regressors(self, calendar: Calendar | None) -> Floats:
        """Return Z', the covariates and then the calendar terms, (terms, observed rows)."""
        known = self.unlagged[:, self.seen]
        return known if calendar is None else np.vstack([known[:-1], calendar.columns(known[-1])])

    def correlate(self, series: Floats) -> Floats:
        """Return `series` (count, observed rows) times the design. Each series sums to zero."""
        products = (series[:, part] @ self.rows(self.observed[part]) for part in self._parts())
        return reduce(operator.add, products)

    def predict(self, taps: Floats) -> Floats:
        """Return the product of each observed row with `taps`."""
        products = [self.rows(self.observed[part]) @ taps for part in self._parts()]
        return np.concatenate([np.empty(0), *products])

    def _sums(self, noise: Noise) -> Sums:
        return reduce(operator.add, self._explicit_sums(noise))

    def _unlagged_sums(self, regressors: Floats, noise: Noise) -> tuple[Floats, Floats]:
        """Return the means of whitened Z, and its products with whitened [X, Z, f] about them."""
        levels = regressors.mean(axis=1)
        whitened = noise.whiten(regressors - levels[:, None], self.gaps)
        constant = noise.constant(self.gaps)
        shifts = whitened @ constant / (constant @ constant)
        whitened -= np.multiply.outer(shifts, constant)
        # Whitening Z twice spares whitening X, which is far wider.
        twice, output = noise.whiten_transposed(whitened, self.gaps), self.target[self.seen]
        products = [self.correlate(twice), whitened @ whitened.T, twice @ (output - output.mean())]
        return levels * noise._level_gain + shifts, np.column_stack(products)

    def _no_sums(self) -> Sums:
        return Sums.of(np.empty((0, self.columns + 1)), np.empty(0))

    def _explicit_sums(self, noise: Noise) -> Iterator[Sums]:
        all_weights, order = noise.weights(self.gaps), len(noise.coefficients)
        constant = noise.constant(self.gaps)
        for part in self._parts():
            weights = all_weights[part]
            index = self.observed[np.arange(part.start - order, part.stop).clip(0)]
            rows = np.column_stack([self.rows(index), self.target[index]])
            if order:
                pasts = np.lib.stride_tricks.sliding_window_view(rows, order + 1, axis=0)
                rows = np.einsum("rck,rk->rc", pasts, weights[:, ::-1])
            sums = Sums.of(rows, constant[part])
            yield replace(sums, rows=int(np.count_nonzero(weights[:, 0])))

    def _parts(self) -> list[slice]:
        # Fewer rows than columns would spend the time on adding up the sums.
        return blocks(len(self.observed), max(_CELLS_AT_ONCE // self.columns, self.columns))


class DenseBlock(Block):
    """A block whose rows are at hand, with NaN in those that are not observed."""

    def __init__(
        self, matrix: Floats, target: Floats, starts: Integers, unlagged: Floats | None = None
    ) -> None:
        complete = ~np.isnan(matrix).any(axis=1)
        super().__init__(np.where(complete, target, np.nan), starts, matrix.shape[1], unlagged)
        self.matrix = matrix

    def rows(self, index: Integers) -> Floats:
        """Return the chosen rows of the design."""
        return self.matrix[index]
