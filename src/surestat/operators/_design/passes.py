"""Passes over the records: for the sums, and for the residuals."""

import operator as op
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from surestat._core.errors import InputError
from surestat._core.execution.progress import track
from surestat._core.execution.threads import count_workers, thread_map
from surestat._core.types import Floats
from surestat.operators._design.blocks import Block
from surestat.operators._design.calendar_terms import Calendar
from surestat.operators._design.operator import Operator
from surestat.operators._design.residuals import Checks, Coefficients, ResidualSums, residual_sums
from surestat.operators._design.sums import Sums
from surestat.operators._input.records import Records, Stack
from surestat.operators._noise.autoregression import Noise

R = TypeVar("R")

_TRANSPOSE = " Each row of an array is a record: transpose it, or give columns as a dict of inputs."


@dataclass(frozen=True, eq=False)
class Total:
    """What a pass adds up (None if no stencil fits), the records, and the length of the longest."""

    value: Any
    records: int
    longest: int

    def __add__(self, other: "Total") -> "Total":
        values = [total.value for total in (self, other) if total.value is not None]
        value = reduce(op.add, values) if values else None
        return Total(value, self.records + other.records, max(self.longest, other.longest))


@dataclass(frozen=True, eq=False)
class Passes:
    """An operator on some records, with the threads that may work on them."""

    operator: Operator
    records: Records
    workers: int | None = None
    calendar: Calendar | None = None

    def __post_init__(self) -> None:
        self.operator._check_known()
        self.operator._check_size(len(self.records.inputs))

    def sums(self, noise: Noise) -> tuple[Sums, int]:
        """Return the sums of the rows, whitened for `noise`, and the number of records."""
        total = self._add_up(partial(Block.sums, noise=noise, calendar=self.calendar))
        if total.value is None or total.longest <= self.operator._shortest():
            hint = _TRANSPOSE if total.records > total.longest else ""
            raise InputError(
                f"No record is longer than the stencil of {self.operator._shortest():,} points: "
                f"the longest of {total.records:,} has {total.longest:,}. Use fewer lags, or "
                f"another boundary if you know the input beyond the ends.{hint}"
            )
        return total.value.times(self.operator._cell), total.records

    def residuals(self, weights: Coefficients, noise: Noise, checks: Checks) -> ResidualSums:
        """Return the sums of the residuals that these weights leave."""
        weights = weights._replace(kernel=weights.kernel * self.operator._cell)
        return self._add_up(partial(residual_sums, weights, self.calendar, noise, checks)).value

    def _add_up(self, function: Callable[[Block], Any]) -> Total:
        timed = self.calendar is not None
        return self.records.pieces.sum(
            partial(_total, self.operator, function, self.workers, timed)
        )


def map_blocks(
    operator: Operator, function: Callable[[Block], R], workers: int | None, stacks: list[Stack]
) -> Iterator[R]:
    """Yield `function` of each block of the records, in order."""
    makers = operator._blocks(stacks)
    # A user's own features may not be safe to call from several threads.
    own = workers is None and not type(operator).__module__.startswith("surestat.")
    results = thread_map(
        lambda make: function(make()), makers, 1 if own else count_workers(workers)
    )
    return track(results, "Records", len(makers))


def apply_kernel(operator: Operator, kernel: Floats, stacks: list[Stack]) -> list[Floats]:
    """Return R_kernel[u] in the shape of each stack's output; NaN where the stencil has a gap."""
    ends = np.cumsum([stack.output.size for stack in stacks])

    def shaped(flat: Floats) -> list[Floats]:
        parts = zip(np.split(flat, ends[:-1]), stacks, strict=True)
        return [part.reshape(stack.output.shape) for part, stack in parts]

    # With its position as each point's output, a block knows where its rows belong.
    positions = shaped(np.arange(ends[-1], dtype=float))
    numbered = [Stack(stack.inputs, at) for stack, at in zip(stacks, positions, strict=True)]
    values, taps = np.full(ends[-1], np.nan), kernel * operator._cell

    def fill(block: Block) -> None:
        values[block.target[block.seen].astype(np.intp)] = block.predict(taps)

    list(map_blocks(operator, fill, None, numbered))
    return shaped(values)


def _total(
    operator: Operator,
    function: Callable[[Block], Any],
    workers: int | None,
    timed: bool,
    stacks: list[Stack],
) -> Total:
    stacks = stacks if timed else [stack._replace(times=None) for stack in stacks]
    records = sum(len(stack.output) for stack in stacks)
    longest = max((min(stack.output.shape[1:]) for stack in stacks), default=0)
    totals = (Total(value, 0, 0) for value in map_blocks(operator, function, workers, stacks))
    return reduce(op.add, totals, Total(None, records, longest))
