"""Recognise two samples that were drawn at random, row by row, from one ordered table.

Such labels make the test on rows exact, whatever memory the table has. They show where the rows'
places in that table are known: from the table itself, a frame's index, or a shared sort key.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.twosample._input.scan import FOLDS, Buckets, Scan, count_buckets
from surestat.twosample._resampling.dependence import PLAIN_Z, FoldSums, is_dependent

# Samples whose slow movements are this correlated have no memory of their own to speak of.
_SAME_MOVEMENT = 0.85
_FINE_ROWS, _COARSE_CELLS = 8, 16
_FEWEST_CELLS = 8
_STANDARD_ERRORS = 4
# Labels that alternate, as two sensors' readings do, are spread more evenly than by chance.
_LEAST_DISPERSION = 0.3


def look_randomised(
    scans: Sequence[Scan], buckets: Buckets, places: Sequence[Floats | Integers] | None
) -> bool:
    """Whether the samples are mixed at random, and have no memory but that which they share.

    `places` gives, if they are known, the place of each of their rows in one table.
    """
    for own in _candidate_places(scans, places):
        pooled = np.concatenate(own)
        ranks = np.sort(pooled).searchsorted(pooled)
        if not _is_mixed_at_random(ranks, np.arange(len(ranks)) >= len(own[0])):
            continue
        folds = np.split(ranks * FOLDS // len(ranks), [len(own[0])])
        x, y = (
            FoldSums.of(count_buckets(buckets, scan.excerpt, fold))
            for scan, fold in zip(scans, folds, strict=True)
        )
        # Their difference varies with the table's level, so only plain dependence in it counts. A
        # change in one sample makes it dependent too, but leaves the movements nearly the same.
        return x.shared_movement(y) > _SAME_MOVEMENT or not is_dependent([x.minus(y)], PLAIN_Z)
    return False


def _candidate_places(
    scans: Sequence[Scan], places: Sequence[Floats | Integers] | None
) -> Iterator[Sequence[Floats | Integers]]:
    if places is not None:
        yield [own[scan.positions] for own, scan in zip(places, scans, strict=True)]
        return
    for x, y in zip(scans[0].excerpt, scans[1].excerpt, strict=True):
        if x.kind != "category" and all(np.all(c.values[1:] >= c.values[:-1]) for c in (x, y)):
            yield x.values, y.values


def _is_mixed_at_random(ranks: Integers, in_y: np.ndarray) -> bool:
    """Compare the share of y in short and in long stretches with its binomial variation."""
    share = in_y.mean()
    for length in (_FINE_ROWS, max(len(ranks) // _COARSE_CELLS, 1)):
        rows, excess = (np.bincount(ranks // length, weights) for weights in (None, in_y - share))
        freedom = np.count_nonzero(rows) - 1
        if freedom < _FEWEST_CELLS:
            return False
        dispersion = (excess**2 / np.maximum(rows, 1)).sum() / (share * (1 - share) * freedom)
        if dispersion > (1 + _STANDARD_ERRORS * np.sqrt(2 / (9 * freedom))) ** 3:
            return False
        if length == _FINE_ROWS and dispersion < _LEAST_DISPERSION:
            return False
    return True
