"""Assign the rows of two samples to bins, which are then permuted in place of the rows.

Bins of one size, filled at random, are exchangeable whenever the rows are, and a few hundred of
them cost next to no power (Domingo-Enrich, Dwivedi and Mackey, arXiv 2502.07672). No row moves.
Each gets a code, ``2 * bin + is_fitting``, that names its bin among those of its sample and says
whether the features are fitted on it. Rows left over get the bin after their sample's last.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from surestat._core.errors import InputError
from surestat._core.types import Floats, Integers, Mask
from surestat.twosample._resampling.permutations import (
    BlockPermutations,
    ResamplingScheme,
    StratifiedPermutations,
)

# Returns the code of each row of one partition.
BinAssignment: TypeAlias = Callable[[], Integers]
Spans: TypeAlias = Sequence[tuple[int, int]]

MOST_ROWS = 10**9 - 1  # The limit of numpy's hypergeometric sampler.
# Small samples can afford more bins, which keeps single rows apart for longer.
_BINS, _BINS_OF_SMALL, _SMALL = 256, 512, 2048
_FEWEST_BINS_A_SAMPLE = 32
_LARGEST_RATIO = 20  # An infinitely larger sample would cut the variance by only 5% more.
_CHUNK_ROWS = 2**16
_FITTING_ROWS = (2**11, 2**15)
_FITTING_VALUES = 2**19


@dataclass(frozen=True)
class Bins:
    """Which bins may be permuted with which, and the bin of each row.

    Attributes
    ----------
    in_x, strata, rows
        For each bin: its sample, its set of exchangeable bins, and its number of rows. The bins
        of one stratum are adjacent.
    weights
        For each bin, its number of independent units: rows, or groups of rows.
    unmatched
        The rows of groups that have none of like size in the other sample.
    bins_a_block
        For rows in time order, the number of consecutive bins that are permuted as one.
    """

    in_x: Mask
    strata: Integers
    rows: Integers
    weights: Floats
    assignments: tuple[list[BinAssignment], list[BinAssignment]]
    unmatched: int = 0
    bins_a_block: int = 1

    @property
    def scheme(self) -> ResamplingScheme:
        """The permutations under which these bins are exchangeable."""
        step = self.bins_a_block
        units = StratifiedPermutations(self.in_x[::step], self.strata[::step])
        return units if step == 1 else BlockPermutations(units, step)

    @property
    def counts(self) -> tuple[int, int]:
        """The number of bins of each sample."""
        return int(self.in_x.sum()), int((~self.in_x).sum())

    def interleave(self, x_sums: Floats, y_sums: Floats) -> Floats:
        """Put the (bins, ...) sums of the two samples in the order of all the bins."""
        sums = np.empty((len(self.in_x), *x_sums.shape[1:]))
        sums[self.in_x], sums[~self.in_x] = x_sums, y_sums
        return sums

    @property
    def rows_used(self) -> tuple[int, int]:
        """The rows of each sample that are in a bin."""
        return int(self.rows[self.in_x].sum()), int(self.rows[~self.in_x].sum())


def plan_bins(in_x: int, in_y: int, share: float = 1.0) -> tuple[int, int, int]:
    """Return the units a bin and the bins of each sample, for a `share` of all the units."""
    smaller = min(in_x, in_y)
    in_x, in_y = (min(units, _LARGEST_RATIO * smaller) for units in (in_x, in_y))
    bins = _BINS_OF_SMALL if in_x + in_y <= _SMALL * share else _BINS
    wanted = np.ceil((in_x + in_y) / (bins * share))
    size = int(max(1, min(wanted, smaller // np.ceil(_FEWEST_BINS_A_SAMPLE * share))))
    return size, in_x // size, in_y // size


def draw_fitting(rows_used: int, columns: int, rng: np.random.Generator) -> Integers:
    """Choose the fitting rows among the pooled rows in use, without regard to their sample."""
    most = int(np.clip(_FITTING_VALUES // columns, *_FITTING_ROWS))
    return rng.choice(rows_used, min(most, rows_used), replace=False)


def assign_rows(x_spans: Spans, y_spans: Spans, rng: np.random.Generator, columns: int = 1) -> Bins:
    """Assign independent rows at random. The partitioning does not affect the outcome."""
    size, x_bins, y_bins = plan_bins(x_spans[-1][1], y_spans[-1][1])
    count = x_bins + y_bins
    fitting = np.bincount(draw_fitting(count * size, columns, rng) // size, minlength=count)
    per_code = np.column_stack([size - fitting, fitting])
    x_assignments = _assign(per_code[:x_bins].ravel(), x_spans, rng)
    y_assignments = _assign(per_code[x_bins:].ravel(), y_spans, rng)
    in_x, strata = np.arange(count) < x_bins, np.zeros(count, int)
    return Bins(in_x, strata, np.full(count, size), np.ones(count), (x_assignments, y_assignments))


def _assign(counts: Integers, spans: Spans, rng: np.random.Generator) -> list[BinAssignment]:
    """Shuffle a sample's codes by chunks: each draws its share of them, and shuffles that."""
    rows = spans[-1][1]
    if rows > MOST_ROWS:
        raise InputError(f"A sample has {rows:,} rows; draw at most {MOST_ROWS:,} of them.")
    remaining = np.append(counts, rows - counts.sum())
    chunks = []
    for start in range(0, rows, _CHUNK_ROWS):
        share = rng.multivariate_hypergeometric(remaining, min(_CHUNK_ROWS, rows - start))
        remaining = remaining - share
        chunks.append((share.astype(np.int32), int(rng.integers(2**63))))
    if len(spans) == 1:  # Rows that fit in memory are shuffled once, not on every pass.
        return [partial(np.asarray, _shuffle(chunks, 0, rows))]
    return [
        partial(
            _shuffle,
            chunks[start // _CHUNK_ROWS : stop // _CHUNK_ROWS + 1],
            start % _CHUNK_ROWS,
            stop - start,
        )
        for start, stop in spans
    ]


def _shuffle(chunks: Sequence[tuple[Integers, int]], skip: int, length: int) -> Integers:
    shuffled = [np.empty(0, np.uint16)]
    for share, seed in chunks:
        chunk = np.repeat(np.arange(len(share)), share)
        np.random.default_rng(seed).shuffle(chunk)
        shuffled.append(chunk.astype(np.uint16))
    return np.concatenate(shuffled)[skip : skip + length]
