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
from surestat.operators._design.sums import Sums
from surestat.operators._noise.autoregression import Noise

_CELLS_AT_ONCE = 2**17


class Block(ABC):
    """Rows of g[u] beside their outputs.

    `target` is NaN where a row is not observed, `starts` holds the first row of each record, and
    `columns` counts the unknowns.
    """

    def __init__(self, target: Floats, starts: Integers, columns: int) -> None:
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
    def gaps(self) -> Floats:
        """Each observed row's distance from the one before, or infinity if it opens a record."""
        gaps = np.diff(self.observed, prepend=0).astype(float)
        first = np.searchsorted(self.observed, self.starts)
        gaps[first[first < len(gaps)]] = np.inf
        return gaps

    def sums(self, noise: Noise) -> Sums:
        """Return the sums of the observed rows, whitened for this noise."""
        if not self.seen.any():
            return self._no_sums()
        return replace(self._sums(noise), runs=len(self.run_starts))

    def predict(self, taps: Floats) -> Floats:
        """Return the product of each observed row with `taps`."""
        products = [self.rows(self.observed[part]) @ taps for part in self._parts()]
        return np.concatenate([np.empty(0), *products])

    def _sums(self, noise: Noise) -> Sums:
        return reduce(operator.add, self._explicit_sums(noise))

    def _no_sums(self) -> Sums:
        return Sums.of(np.empty((0, self.columns + 1)), np.empty(0))

    def _explicit_sums(self, noise: Noise) -> Iterator[Sums]:
        all_weights, order = noise.weights(self.gaps), len(noise.coefficients)
        for part in self._parts():
            weights = all_weights[part]
            index = self.observed[np.arange(part.start - order, part.stop).clip(0)]
            rows = np.column_stack([self.rows(index), self.target[index]])
            if order:
                pasts = np.lib.stride_tricks.sliding_window_view(rows, order + 1, axis=0)
                rows = np.einsum("rck,rk->rc", pasts, weights[:, ::-1])
            sums = Sums.of(rows, weights.sum(axis=1))
            yield replace(sums, rows=int(np.count_nonzero(weights[:, 0])))

    def _parts(self) -> list[slice]:
        # Fewer rows than columns would spend the time on adding up the sums.
        return blocks(len(self.observed), max(_CELLS_AT_ONCE // self.columns, self.columns))


class DenseBlock(Block):
    """A block whose rows are at hand, with NaN in those that are not observed."""

    def __init__(self, matrix: Floats, target: Floats, starts: Integers) -> None:
        complete = ~np.isnan(matrix).any(axis=1)
        super().__init__(np.where(complete, target, np.nan), starts, matrix.shape[1])
        self.matrix = matrix

    def rows(self, index: Integers) -> Floats:
        """Return the chosen rows of the design."""
        return self.matrix[index]
