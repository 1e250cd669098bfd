"""Sums over bins by matrix products, on a few bins' rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Integers

SMALLEST_EXPONENT = -60  # Below it lie subnormal numbers, which are slow.
_NARROW = 32  # Rows with more columns than this come in smaller chunks.


@dataclass(frozen=True)
class Chunk:
    """The rows of some adjacent bins, as a matrix with one padded line for each bin.

    `members` holds the (bins, width) row numbers, and `used` (bins, 1, width) is 0 on the padding.
    Each ``add`` method adds the (rows, ...) features of these rows to the totals of their bins.
    """

    ROWS: ClassVar[int] = 1024  # So that a chunk's features fit the processor's cache.
    WIDTH: ClassVar[int] = 1024  # The most rows of one bin.

    bins: slice
    members: Integers
    used: Floats

    @classmethod
    def cut(cls, bins: Integers, count: int, columns: int) -> Iterator[Self]:
        """Arrange the rows of the first `count` bins in chunks."""
        rows = cls.ROWS if columns <= _NARROW else cls.ROWS // 4
        order = bins.argsort(kind="stable")
        ends = bins[order].searchsorted(np.arange(count + 1, dtype=bins.dtype))[:, None]
        sizes = np.diff(ends[:, 0]).tolist()
        first = 0
        while first < count:
            last, longest = first + 1, sizes[first]
            while (
                last < count
                and (last + 1 - first) * min(max(longest, sizes[last]), cls.WIDTH) <= rows
            ):
                last, longest = last + 1, max(longest, sizes[last])
            for part in blocks(longest, min(rows, cls.WIDTH)):
                places = ends[first:last] + np.arange(part.start, part.stop)
                used = (places < ends[first + 1 : last + 1])[:, None].astype(np.float32)
                yield cls(slice(first, last), order.take(places, mode="clip"), used)
            first = last

    def take(self, array: np.ndarray) -> np.ndarray:
        """Return this chunk's rows of an array."""
        return array.take(self.members.ravel(), axis=0, mode="clip")

    def add(self, totals: Floats, features: Floats) -> None:
        """Add the features as they are."""
        own = totals[self.bins]
        own += (self.used @ self._lines(features)).reshape(own.shape)

    def add_products(self, totals: Floats, left: Floats, right: Floats) -> None:
        """Add the outer product of each row's `left` and `right`."""
        totals[self.bins] += (self._lines(left).transpose(0, 2, 1) * self.used) @ self._lines(right)

    def add_looked_up(self, totals: Floats, table: Floats, keys: Integers) -> None:
        """Add the row of `table` for each key."""
        self.add(totals, table.take(keys, axis=0, mode="clip"))

    def add_exponents(self, totals: Floats, exponents: Floats, low: Floats, high: Floats) -> None:
        """Add to (bins, 2, ...) totals the exponentials, and the excess over `low` up to `high`."""
        excess = np.maximum(exponents, low)  # Numpy's clip is slow between arrays.
        np.minimum(excess, high, out=excess)
        self.add(totals[:, 1], np.subtract(excess, low, out=excess))
        self.add(totals[:, 0], np.exp(exponents.clip(SMALLEST_EXPONENT, 0, out=excess), out=excess))

    def _lines(self, features: Floats) -> Floats:
        return features.reshape(*self.members.shape, -1)
