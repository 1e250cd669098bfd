"""One pass over a sample for all that is said beside the test itself.

It yields an excerpt of the rows, a hash of each row to find those that both samples hold, and a
coarse histogram of each column in each fold. A fold is a stretch of consecutive rows or, where
rows come in groups, a set of whole groups. How much the folds differ measures the dependence.
"""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from surestat._core.data.columns import Column
from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Integers
from surestat.twosample._input.sample import Sample, stack, take

FOLDS = 256
BUCKETS = 8  # Seven for the values of a column, and the last for its gaps.
GAP_BITS = np.uint64(2**14 - 1)  # These bits of a hash hold the number of gaps in its row.
_EXCERPT_ROWS = 50_000
_EXCERPT_VALUES = 2**21
_HASHED_ROWS = 2**21  # Of more rows than this, only a share of the hashes is kept.
# A tile of this size, and its temporary arrays, stay in the processor's cache.
_TILE_ROWS, _TILE_VALUES = 2**13, 2**16
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Buckets:
    """How each column is cut into a few classes.

    Attributes
    ----------
    thresholds : (columns, BUCKETS - 2)
        A value's bucket is the number of thresholds below it.
    levels
        For the position of each text column, its most common levels. Each has its own bucket,
        and the other levels are spread over the buckets by their hash.
    """

    thresholds: Floats
    levels: Mapping[int, Sequence[str]]

    @classmethod
    def of(cls, quantiles: Mapping[int, Floats], levels: Mapping[int, Sequence[str]]) -> "Buckets":
        """Cut numeric columns at their `quantiles`, and text columns by their `levels`."""
        between_codes = np.arange(BUCKETS - 2) + 0.5
        thresholds = [quantiles.get(j, between_codes) for j in range(len(quantiles) + len(levels))]
        return cls(np.array(thresholds), {j: own[: BUCKETS - 1] for j, own in levels.items()})

    def numbers(self, columns: Sequence[Column]) -> list[Floats]:
        """Return the columns as numbers that mean the same in every partition.

        A level becomes its bucket, plus a small fraction that is the hash of its text.
        """
        values = [column.values for column in columns]
        for j, common in self.levels.items():
            buckets = {level: i for i, level in enumerate(common)}
            levels = columns[j].levels
            hashes = [zlib.crc32(level.encode(errors="replace")) for level in levels]
            table = [
                buckets.get(level, h % (BUCKETS - 1)) + h / 2**34
                for level, h in zip(levels, hashes, strict=True)
            ]
            values[j] = np.append(table, np.nan)[np.nan_to_num(values[j], nan=-1).astype(np.intp)]
        return values

    def locate(self, values: Floats) -> Integers:
        """Return the bucket of each of the (columns, rows) `numbers`."""
        found = np.isnan(values).view(np.uint8) * np.uint8(BUCKETS - 1)
        for threshold in self.thresholds.T:
            found += (values > threshold[:, None]).view(np.uint8)
        return found


@dataclass(frozen=True)
class Scan:
    """What one pass found in a sample.

    Attributes
    ----------
    excerpt, positions
        All rows, or a random subset of them, in their order; and their row numbers.
    counts : (columns, folds, buckets)
        The rows of each fold in each bucket.
    hashes, hashed_share
        The hashes of the rows that fall in the lowest `hashed_share` of all possible hashes.
    """

    excerpt: list[Column]
    positions: Integers
    counts: Integers
    hashes: Integers
    hashed_share: float


@dataclass(frozen=True)
class _Part:
    """The scan of some consecutive partitions."""

    excerpts: list[list[Column]]
    counts: Integers
    hashes: list[Integers]

    def __add__(self, other: "_Part") -> "_Part":
        excerpts, hashes = self.excerpts + other.excerpts, self.hashes + other.hashes
        return _Part(excerpts, self.counts + other.counts, hashes)


def scan_samples(
    samples: Sequence[Sample],
    buckets: Buckets,
    groups: Sequence[Integers] | None,
    rng: np.random.Generator,
) -> list[Scan]:
    """Scan both samples. `groups` gives the group number of each row of each, if it has one."""
    share = min(1.0, _HASHED_ROWS / sum(sample.rows for sample in samples))
    most = min(_EXCERPT_ROWS, _EXCERPT_VALUES // len(buckets.thresholds))
    scans = []
    for i, sample in enumerate(samples):
        rows = sample.rows
        chosen = np.arange(rows) if rows <= most else np.sort(rng.choice(rows, most, replace=False))
        own_folds = [
            partial(_stretches, start, stop, rows)
            if groups is None
            else partial(np.asarray, (groups[i][start:stop] % FOLDS).astype(np.uint8))
            for start, stop in sample.spans
        ]
        read = partial(_scan_partition, buckets, share)
        whole = sample.partitions.sum(read, sample.split(chosen), own_folds)
        hashes = np.concatenate(whole.hashes)
        scans.append(Scan(stack(whole.excerpts), chosen, whole.counts, hashes, share))
    return scans


def _stretches(start: int, stop: int, rows: int) -> Integers:
    ends = (np.arange(FOLDS + 1) * rows // FOLDS).clip(start, stop)
    return np.repeat(np.arange(FOLDS, dtype=np.uint8), np.diff(ends))


def hash_rows(buckets: Buckets, columns: Sequence[Column]) -> Integers:
    """Return a hash of each row. Its `GAP_BITS` hold the number of the row's gaps."""
    numbers = buckets.numbers(columns)
    hashes, gaps = np.zeros(len(numbers[0]), np.uint64), np.zeros(len(numbers[0]), np.uint16)
    multipliers = np.random.default_rng(0).integers(2**64, size=len(columns), dtype=np.uint64) | 1
    for some, rows, values in _tiles(numbers):
        gaps[rows] += np.isnan(values).sum(axis=0, dtype=np.uint16)
        hashes[rows] += _hash(values, multipliers[some])
    return hashes & ~GAP_BITS | gaps


def count_buckets(buckets: Buckets, columns: Sequence[Column], fold: Integers) -> Integers:
    """Return the (columns, folds, buckets) counts, given the fold of each row."""
    counts = np.zeros((len(columns), FOLDS, BUCKETS), np.int32)
    for some, rows, values in _tiles(buckets.numbers(columns)):
        first, last = int(fold[rows].min()), int(fold[rows].max())
        totals = counts[some, first : last + 1]
        cells = (fold[rows] - first).astype(np.intp) * BUCKETS
        cells = cells + Buckets(buckets.thresholds[some], {}).locate(values)
        cells += np.arange(len(values))[:, None] * totals[0].size
        totals += np.bincount(cells.ravel(), minlength=totals.size).reshape(totals.shape)
    return counts


def _scan_partition(
    buckets: Buckets,
    hashed_share: float,
    columns: list[Column],
    chosen: Integers,
    folds: Callable[[], Integers],
) -> _Part:
    hashes = hash_rows(buckets, columns)
    if hashed_share < 1:
        hashes = hashes[hashes < np.uint64(hashed_share * 2**64)]
    return _Part([take(columns, chosen)], count_buckets(buckets, columns, folds()), [hashes])


def _tiles(numbers: Sequence[Floats]) -> Iterator[tuple[slice, slice, Floats]]:
    """Yield some columns, some rows, and a (columns, rows) copy of their values."""
    height = int(np.clip(len(numbers[0]), 1, _TILE_ROWS))
    for rows in blocks(len(numbers[0]), height):
        for some in blocks(len(numbers), _TILE_VALUES // height):
            yield some, rows, np.array([own[rows] for own in numbers[some]], float)


def _hash(values: Floats, multipliers: Integers) -> Integers:
    """Return one number for each row of (columns, rows) `values`, which are overwritten."""
    values += 0.0  # Zero and NaN each have several bit patterns.
    values[np.isnan(values)] = np.nan
    bits = values.view(np.uint64)
    bits ^= bits >> np.uint64(32)
    bits *= _MIXER
    bits ^= bits >> np.uint64(29)
    bits *= multipliers[:, None]
    return bits.sum(axis=0)
