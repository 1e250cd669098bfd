"""Facts about the records that take a pass of their own, and that most fits never need."""

from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np

from surestat._core.types import Floats
from surestat.operators._design.calendar_terms import Calendar
from surestat.operators._design.operator import MAX_UNKNOWNS
from surestat.operators._input.records import Records, Stack

# The share of the rows that may be given up so that the others have the whole kernel's input.
_SPARED_ROWS = 1 / 3


@dataclass(frozen=True, eq=False)
class Survey:
    """The records, and the boundary rule under which they are read."""

    records: Records
    boundary: str

    @cached_property
    def input_means(self) -> list[float]:
        """The mean of each input."""
        totals, counts = self._input_totals
        return (totals / np.maximum(counts, 1)).tolist()

    @property
    def missing_share(self) -> float:
        """The largest share of an input's points that are gaps."""
        return float(1 - self._input_totals[1].min() / self.points)

    @cached_property
    def _input_totals(self) -> Floats:
        return self.records.pieces.sum(partial(_input_totals, len(self.records.inputs)))

    @property
    def longest(self) -> int:
        """The number of points in the longest record."""
        return max((points for _, points in self._shapes), default=0)

    @property
    def points(self) -> int:
        """The number of points in all records."""
        return sum(records * points for records, points in self._shapes)

    @cached_property
    def _shapes(self) -> list[tuple[int, ...]]:
        return [shape for shapes in self.records.pieces.map(_shapes) for shape in shapes]

    @cached_property
    def usual_history(self) -> int:
        """How many points of unbroken input lead up to most of the observed outputs."""
        counts = self.records.pieces.sum(partial(_histories, self.boundary == "valid")).cumsum()
        return int(np.searchsorted(counts, counts[0] + _SPARED_ROWS * (counts[-1] - counts[0])))

    def calendar(self) -> Calendar | None:
        """Return the calendar terms for the span of the observed outputs, if they have times."""
        if (clock := self.records.clock) is None:
            return None
        times = [time for ends in self.records.pieces.map(_time_spans) for time in ends]
        if not times or min(times) == max(times):
            return None
        return Calendar(min(times), max(times), clock.step, clock.dated)


def _input_totals(inputs: int, stacks: list[Stack]) -> Floats:
    """Return each input's sum, and its number of values."""
    totals = np.zeros((2, inputs))
    for stack in stacks:
        for index, values in enumerate(stack.inputs):
            totals[:, index] += np.nansum(values, dtype=float), np.count_nonzero(~np.isnan(values))
    return totals


def _shapes(stacks: list[Stack]) -> list[tuple[int, ...]]:
    return [stack.output.shape for stack in stacks]


def _histories(bounded: bool, stacks: list[Stack]) -> Floats:
    """Count the observed outputs by the length of the run of inputs that ends at them."""
    counts = np.zeros(MAX_UNKNOWNS + 1)
    for stack in stacks:
        gaps = reduce(np.logical_or, map(np.isnan, stack.inputs))
        points = np.arange(gaps.shape[1], dtype=np.int32)
        last_gap = np.where(gaps, points, np.int32(-1 if bounded else -MAX_UNKNOWNS))
        lengths = (points - np.maximum.accumulate(last_gap, axis=1))[~np.isnan(stack.output)]
        counts += np.bincount(lengths.clip(max=MAX_UNKNOWNS), minlength=len(counts))
    return counts


def _time_spans(stacks: list[Stack]) -> list[float]:
    observed = (s.times[~np.isnan(s.output)] for s in stacks if s.times is not None)
    return [float(end) for times in observed if len(times) for end in (times.min(), times.max())]
