"""Tell rows that were merely sorted from rows in time order.

Sorting independent rows by a column makes neighbours alike, yet the test on rows stays exact. So
the columns by which a sample is sorted are found, and it counts as merely sorted unless one of
them stands for time, or the rows that tie on all of them are themselves serially dependent.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surestat._core.data.columns import Column
from surestat._core.types import Floats, Integers, Mask
from surestat.twosample._input.sample import stack
from surestat.twosample._input.scan import Buckets
from surestat.twosample._resampling.dependence import SCORES

# Whole names only: "air_time" and "lead_time" are measurements.
_TIME_NAME = re.compile(
    r"t|ts|time|seconds?|minute|hour|day|week|month|quarter|year|period|step|(.*[ _.])?"
    r"(date|datetime|timestamp)",
    re.IGNORECASE,
)
_MOST_KEYS = 6
_FEWEST_STEPS = 5
_FEWEST_ROWS_A_LABEL = 5
_WINDOWS = (1, 4, 16, 64, 256)  # in rows
_DETECTION_Z = 3.6


@dataclass(frozen=True)
class Sorting:
    """The columns by which a sample is sorted, and whether that is all there is to its order."""

    keys: Mask
    merely_sorted: bool


def find_sorting(own: Sequence[Column], other: Sequence[Column], buckets: Buckets) -> Sorting:
    """Find the sort keys of one sample's excerpt, from the first to those that break its ties."""
    keys = np.zeros(len(own), bool)
    run = np.zeros(len(own[0].values), int)  # Rows of one run tie on all keys so far.
    for _ in range(_MOST_KEYS):
        found = [j for j in np.flatnonzero(~keys).tolist() if is_sorted(own[j], run)]
        if not found:
            break
        keys[found] = True
        if any(_stands_for_time(own[j], other[j]) for j in found):
            return Sorting(keys, merely_sorted=False)
        changes = np.any([_changes(own[j].values) for j in found], axis=0) | (np.diff(run) > 0)
        run = np.append(0, changes.cumsum())
    if not keys.any():
        return Sorting(keys, merely_sorted=False)
    scores = SCORES[buckets.locate(np.array(buckets.numbers(own), float))]
    return Sorting(keys, merely_sorted=not _is_serial_within(run, scores.transpose(1, 0, 2)))


def is_sorted(column: Column, run: Integers) -> bool:
    """Whether a column varies within the runs, and is in order in each of them."""
    present = ~column.gaps
    values, run = column.values[present], run[present]
    within = run[1:] == run[:-1]
    ups, downs = (int(np.count_nonzero(within & step)) for step in _steps(values))
    if column.kind == "category":  # Its levels may have any order, but each comes in one piece.
        pieces = 1 + ups + downs + np.count_nonzero(~within)
        distinct = len(np.unique(run * (len(column.levels) + 1) + values))
        has_ties = pieces <= len(values) / 2
        if has_ties and ups + downs > 0 and pieces == distinct:
            return True
    # A few steps in one direction among short runs happen by chance.
    return min(ups, downs) == 0 and max(ups, downs) >= (1 if within.all() else _FEWEST_STEPS)


def _steps(values: Floats) -> tuple[Mask, Mask]:
    return values[1:] > values[:-1], values[1:] < values[:-1]


def _changes(values: Floats) -> Mask:
    return np.logical_or(*_steps(values)) | np.diff(np.isnan(values))


def _stands_for_time(key: Column, other: Column) -> bool:
    """Whether a sort key is a date, is named like one, counts the rows, or labels the samples."""
    if key.kind == "date" or _TIME_NAME.fullmatch(str(key.name).strip()):
        return True
    (pooled,) = stack([[key], [other]])
    own, others = (v[~np.isnan(v)] for v in np.split(pooled.values, [len(key.values)]))
    values, counts = np.unique(own, return_counts=True)
    if len(values) < _FEWEST_STEPS or not len(others):
        return False
    if counts.mean() >= _FEWEST_ROWS_A_LABEL and np.isin(own, others).mean() < 0.5:
        return True
    if key.kind == "category":
        return False
    steps = np.diff(values / 2)
    is_counter = np.ptp(counts[1:-1]) == 0 and np.allclose(steps / steps.max(), 1, rtol=1e-3)
    return bool(is_counter or values[0] >= others.max() or values[-1] <= others.min())


def _is_serial_within(run: Integers, scores: Floats) -> bool:
    """Test (rows, columns, scores), centred in each run, for correlation of adjacent windows.

    The products are scaled by their own size, because the variance differs from run to run.
    """
    sizes = np.bincount(run)
    means = np.add.reduceat(scores, sizes.cumsum() - sizes) / sizes[:, None, None]
    residuals = scores - means[run]
    threshold = np.sqrt(_DETECTION_Z**2 + 2 * np.log(scores.shape[1]))
    for window in _WINDOWS:
        sums = np.add.reduceat(residuals, np.arange(0, len(run), window))
        products = sums[1:] * sums[:-1]
        for terms, limit in ((products, threshold), (products.sum(axis=1), _DETECTION_Z)):
            if np.any(terms.sum(axis=0) > limit * np.sqrt(np.square(terms).sum(axis=0)) + 1e-6):
                return True
    return False
