"""Decide whether rows are in time order and, if so, how long the permuted blocks must be.

The test on blocks is reported only through the larger of its p-value and that of the test on rows.
Raising a valid p-value never invalidates it, so these decisions may look at the data
in any way, and the result stays exact for independent rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from surestat._core.types import Floats, Integers, Mask
from surestat.twosample._input.scan import FOLDS, Buckets, Scan
from surestat.twosample._resampling.dependence import (
    CUMULATIVE,
    FoldSums,
    design_effects,
    is_dependent,
    memory,
)
from surestat.twosample._resampling.interleaving import look_randomised
from surestat.twosample._resampling.sorting import find_sorting

Order = Literal["auto", "independent", "time"]

# With fewer blocks in all, a fault in one of many features cannot stand out from the permutations.
_FEWEST_BLOCKS = 32
# Long memory may bring them down to these. Pairs allow fewer arrangements, so more are needed.
_FEWEST_LONG_BLOCKS, _FEWEST_LONG_PAIRED_BLOCKS = 16, 24
# More blocks than this in the smaller sample would gain no power.
_MOST_BLOCKS = 64
# At this length, a block is only slightly correlated with the next.
_MEMORIES_A_BLOCK = 8
# A sample of fewer blocks says nothing of the dependence between blocks.
_TELLING_BLOCKS = 8
# Up to this correlation of adjacent blocks, shrinking the difference makes up for it.
_ADJACENT_CORRELATION = 0.28
# Samples whose slow movements are this correlated cover the same period, or the same seasons.
_SHARED_MOVEMENT = 0.7
# Adjacent blocks of a random walk have a correlation of about 0.8.
_DRIFT = 0.74
_DRIFT_WINDOWS = (4, 8, 16, 32)  # in folds
_LIKE_LENGTH = 4  # A far shorter sample may be steady only because it is short.
_CHANGE_Z = 5.0  # No stretch of independent rows stands out this much.
_LONGEST_WINDOW = FOLDS // 16


@dataclass(frozen=True)
class TimeOrder:
    """How to test rows that depend on their neighbours.

    Attributes
    ----------
    block_rows
        The length of a block of the smaller sample.
    paired
        Whether the samples move together, so that each block is set against the block at the same
        place in the other sample.
    clocks
        The columns that order the rows, and all dates.
    drifting
        The other columns whose memory outlasts the longest blocks.
    design_effects
        For each column, the factor by which dependence inflates the variance of its shares.
    """

    block_rows: int
    paired: bool
    clocks: Mask
    drifting: Mask
    design_effects: Floats


@dataclass(frozen=True)
class Dependence:
    """What the bounds and the tests of pairs need to know of dependent rows.

    Attributes
    ----------
    units
        For each sample, the group or block of each row of its excerpt.
    serial
        Whether these are blocks in time order.
    clocks, design_effects
        As in `TimeOrder`.
    freedom
        The degrees of freedom of the design effects.
    """

    units: Sequence[Integers]
    serial: bool
    clocks: Mask
    design_effects: Floats
    freedom: float


def assess_order(
    scans: Sequence[Scan], buckets: Buckets, places: Sequence[Integers] | None, *, known: bool
) -> TimeOrder | None:
    """Return None if the rows may be taken as independent.

    `places` gives each row's place in one table, if the samples come from one. `known` says that
    the rows are in time order.
    """
    samples = [FoldSums.of(scan.counts) for scan in scans]
    if not known and (not is_dependent(samples) or look_randomised(scans, buckets, places)):
        return None

    excerpts = [scan.excerpt for scan in scans]
    sortings = [find_sorting(excerpts[i], excerpts[1 - i], buckets) for i in range(2)]
    clocks = sortings[0].keys | sortings[1].keys | [c.kind == "date" for c in excerpts[0]]
    x, y = samples = [sums.only(~clocks) for sums in samples]
    unsorted = [
        s for s, sorting in zip(samples, sortings, strict=True) if not sorting.merely_sorted
    ]
    paired = x.shared_movement(y) > _SHARED_MOVEMENT
    series = [x.minus(y)] if paired else samples
    if not (known or (is_dependent(unsorted) and is_dependent(series))):
        return None
    if not known and (_changes_once(x, y) or _changes_once(y, x)):
        return None

    block_rows = _block_rows(series)
    shares = [FoldSums.of(scan.counts, CUMULATIVE) for scan in scans]
    shares = _telling([shares[0].minus(shares[1])] if paired else shares, block_rows)
    windows = [_window(sums, block_rows) for sums in shares]
    effects = design_effects(shares, windows, serial=True)
    return TimeOrder(block_rows, paired, clocks, _drifting(_telling(series, block_rows)), effects)


def dependence_of_blocks(scans: Sequence[Scan], order: TimeOrder) -> Dependence:
    """Give each block a number, which paired blocks share."""
    rows = [int(scan.counts[0].sum()) for scan in scans]
    blocks = [(min(rows) if order.paired else own) // order.block_rows for own in rows]
    x, y = (s.positions * k // n for s, k, n in zip(scans, blocks, rows, strict=True))
    units = x, y + (0 if order.paired else blocks[0])
    freedom = min(len(np.unique(np.concatenate(units))), FOLDS) - 1
    return Dependence(units, True, order.clocks, order.design_effects, freedom)


def dependence_of_groups(scans: Sequence[Scan], groups: Sequence[Integers]) -> Dependence:
    """Measure the design effects of groups, from folds that each hold whole groups."""
    x, y = (FoldSums.of(scan.counts, CUMULATIVE) for scan in scans)
    difference = x.minus(y)
    effects = design_effects([difference], [1], serial=False)
    # A few large groups among many small ones count as few.
    freedom = min(s.weights.sum() ** 2 / (s.weights @ s.weights) for s in (x, y)) - 1
    units = [own[scan.positions] for own, scan in zip(groups, scans, strict=True)]
    return Dependence(units, False, np.zeros(len(effects), bool), effects, freedom)


def _block_rows(series: Sequence[FoldSums]) -> int:
    """Choose the length of a block, given both samples or the one series of their difference."""
    smaller, total = min(s.rows for s in series), 2 * np.mean([s.rows for s in series])
    needed = max(_MEMORIES_A_BLOCK * max(map(memory, series)), smaller / _MOST_BLOCKS)
    length = min(needed, total / _FEWEST_BLOCKS)
    fewest = _FEWEST_LONG_PAIRED_BLOCKS if len(series) == 1 else _FEWEST_LONG_BLOCKS
    while length <= total / _FEWEST_BLOCKS and _is_correlated(_telling(series, length), length):
        length = min(2 * length, total / fewest)
    return smaller // int(np.clip(round(smaller / length), 1, smaller))


def _is_correlated(series: Sequence[FoldSums], block_rows: float) -> bool:
    """Whether adjacent blocks are correlated, in the scores that show dependence."""
    short, long = (
        np.array([sums.variance_ratio(k * _window(sums, block_rows)) for sums in series]).mean(
            axis=0
        )
        for k in (1, 2)
    )
    weights = np.maximum(short - 1, 0)
    return bool(np.vdot(weights, long) > (1 + _ADJACENT_CORRELATION) * np.vdot(weights, short))


def _telling(series: Sequence[FoldSums], block_rows: float) -> list[FoldSums]:
    """Return the series that are long enough to show the dependence between blocks."""
    enough = min(_TELLING_BLOCKS * block_rows, max(sums.rows for sums in series))
    return [sums for sums in series if sums.rows >= enough]


def _window(sums: FoldSums, block_rows: float) -> int:
    """Return the folds in a block, or in the longest window whose variance can be estimated."""
    return int(np.clip(FOLDS * block_rows / sums.rows, 1, _LONGEST_WINDOW))


def _changes_once(own: FoldSums, other: FoldSums) -> bool:
    """Whether a sample's neighbours are alike only because one stretch of it stands out.

    Beside a sample of like length that is steady throughout, that stretch is the change sought.
    """
    if _LIKE_LENGTH * other.rows < own.rows or is_dependent([other]):
        return False
    rest, z = own.without_one_change()
    return z > _CHANGE_Z and not is_dependent([rest, other])


def _drifting(series: Sequence[FoldSums]) -> Mask:
    """Find columns whose level is still strongly correlated between long windows."""
    correlations = [s.neighbour_correlation(k)[:, 0] for s in series for k in _DRIFT_WINDOWS]
    # A cycle about as long as a window leaves sums that are correlated, but negligible.
    ratio = np.mean([sums.variance_ratio(_LONGEST_WINDOW)[:, 0] for sums in series], axis=0)
    return (np.mean(correlations, axis=0) > _DRIFT) & (ratio > 2)
