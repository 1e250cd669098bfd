"""A robust centre and scale of a column, from counts that add up over partitions.

A tally counts a column's distinct values. If there are too many, it drops as few of their last
bits as it must. The result depends on the values alone, not on their order or on how they were
partitioned, and that symmetry is what keeps conformal sets exact.
"""

from dataclasses import dataclass

import numpy as np

from surestat._core.types import Floats, Integers

_MOST_VALUES = 4096
# In units of the median deviation: 3.4 standard deviations of a normal column.
_CLIP = 5.0


@dataclass(frozen=True)
class Tally:
    """Rising values, with their last `dropped` bits cleared, and how often each occurs."""

    values: Floats
    counts: Integers
    dropped: int = 0

    @classmethod
    def of(cls, column: Floats) -> "Tally":
        """Count the values of a float64 column, without its gaps."""
        values = np.sort(column[~np.isnan(column)])
        return _merged(values, np.ones(len(values), dtype=np.int64), 0)

    def __add__(self, other: "Tally") -> "Tally":
        values = np.concatenate([self.values, other.values])
        order = values.argsort(kind="stable")
        counts = np.concatenate([self.counts, other.counts])
        return _merged(values[order], counts[order], max(self.dropped, other.dropped))

    def centre(self) -> float:
        """Return the lower median, or 0 if there are no values."""
        return _median(self.values, self.counts) if len(self.values) else 0.0

    def scale(self) -> float:
        """Return the root mean square of the clipped deviations from the centre, or 1 if none."""
        deviations = np.abs(self.values - self.centre())
        # Zeros are left out of the median, or a column that is mostly one value would have none.
        order = deviations.argsort()[np.count_nonzero(deviations == 0) :]
        if not len(order):
            return 1.0
        typical = _median(deviations[order], self.counts[order])
        clipped = np.minimum(deviations, _CLIP * typical) / typical
        return typical * float(np.sqrt(self.counts @ clipped**2 / self.counts.sum()))


def _merged(values: Floats, counts: Integers, dropped: int) -> Tally:
    bits = (values + 0.0).view(np.uint64)  # Adding zero turns -0.0 into 0.0.
    changes = bits[1:] ^ bits[:-1]
    if len(changes) >= _MOST_VALUES:
        dropped = max(
            dropped, int(np.partition(changes, -_MOST_VALUES)[-_MOST_VALUES]).bit_length()
        )
    first = np.ones(len(values), dtype=bool)
    first[1:] = changes >> dropped > 0
    starts = np.flatnonzero(first)
    kept = (bits[starts] >> dropped << dropped).view(np.float64)
    return Tally(kept, np.add.reduceat(counts, starts), dropped)


def _median(values: Floats, counts: Integers) -> float:
    running = counts.cumsum()
    return float(values[running.searchsorted(running[-1] / 2)])
