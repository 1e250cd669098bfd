"""Compiled forms of the three steps in which numpy spends its time on temporary arrays.

They serve data large enough to repay the import of numba, and the tests hold them to the others.
"""

import numpy as np

from surestat._core.execution.jit import compiled
from surestat._core.types import Floats, Integers
from surestat.twosample._omnibus.features.chunks import SMALLEST_EXPONENT, Chunk
from surestat.twosample._omnibus.features.grid import CELLS, CLIP, REACH, STEPS, Grid, Located


class CompiledChunk(Chunk):
    """A chunk that adds its two largest families of features without storing them."""

    ROWS = 4096
    # Sums in single precision err with their length, and the error must not pass for a difference.
    WIDTH = 512

    def add_looked_up(self, totals: Floats, table: Floats, keys: Integers) -> None:
        """Add the row of `table` for each key."""
        _add_looked_up(totals[self.bins], self.used, table, keys)

    def add_exponents(self, totals: Floats, exponents: Floats, low: Floats, high: Floats) -> None:
        """Add to (bins, 2, ...) totals the exponentials, and the excess over `low` up to `high`."""
        _add_excess(totals[self.bins], self.used, exponents, low, high, SMALLEST_EXPONENT)
        # Numpy's exponential is vectorised, and numba's is not.
        self.add(totals[:, 0], np.exp(exponents, out=exponents))


def locate(grid: Grid, j: int, values: Floats) -> Located:
    """Find the cell of each value of column `j`."""
    found = np.empty(len(values), np.intp), np.zeros(CELLS, int), np.empty(len(values), np.float32)
    index = grid.lower[j], grid.upper[j], grid.below[j], grid.centre[j], grid.scale[j]
    # One array type means one compilation, whatever the type and layout of the user's data.
    values = np.ascontiguousarray(values, float).view()
    values.flags.writeable = False
    return Located(*found, _locate(values, index, (CLIP, REACH, STEPS), *found))


@compiled
def _locate(
    values: Floats,
    index: tuple[Floats, Floats, Integers, float, float],
    constants: tuple[float, int, int],
    cells: Integers,
    counts: Integers,
    clipped: Floats,
) -> tuple[float, float]:
    lower, upper, below, centre, scale = index
    clip, reach, steps = constants
    total = squares = 0.0
    for i in range(len(values)):
        standardised = (values[i] - centre) / scale if values[i] == values[i] else 0.0
        total += standardised
        squares += standardised * standardised
        clipped[i] = min(max(standardised, -clip), clip)
        cells[i] = int(min(max(standardised, -reach), reach) * steps) + reach * steps
    for i in range(len(values)):
        value, k = values[i], int(below[cells[i]])
        if k < 0:
            k = 0
            for step in (128, 64, 32, 16, 8, 4, 2, 1, 1):
                k += step * (upper[k + step - 1] < value)
        cell = (
            2 * k + (value >= lower[k]) + (value > upper[k]) if value == value else len(counts) - 1
        )
        cells[i] = cell
        counts[cell] += 1
    return total, squares


@compiled
def _add_looked_up(totals: Floats, used: Floats, table: Floats, keys: Integers) -> None:
    bins, _, width = used.shape
    table = table.ravel()
    for b in range(bins):
        line = np.zeros(8 * keys.shape[1], np.float32)
        for i in range(width):
            if used[b, 0, i]:
                for j in range(keys.shape[1]):
                    start = 8 * keys[b * width + i, j]
                    for k in range(8):  # A length known at compilation is one vector operation.
                        line[8 * j + k] += table[start + k]
        for k in range(len(line)):
            totals[b, k // 8, k % 8] += line[k]


@compiled
def _add_excess(
    totals: Floats, used: Floats, exponents: Floats, low: Floats, high: Floats, smallest: float
) -> None:
    """Add the excess over `low` up to `high`, and raise the exponents to `smallest` in place."""
    bins, _, width = used.shape
    for b in range(bins):
        excess = np.zeros(len(low), np.float32)
        for i in range(width):
            row, weight = exponents[b * width + i], used[b, 0, i]
            for k in range(len(low)):
                excess[k] += weight * (min(max(row[k], low[k]), high[k]) - low[k])
                row[k] = max(row[k], np.float32(smallest))
        for k in range(len(low)):
            totals[b, 1, k] += excess[k]
