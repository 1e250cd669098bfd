"""Checked records: what the input layer hands to the mathematics."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surestat._core.data.partitions import Partitions
from surestat._core.types import Floats
from surestat.operators._input.times import Clock

# The step of a table without a time column.
ROW = "1 row"


class Stack(NamedTuple):
    """Records of one size. Each input, covariate and the output have the shape (records, *grid).

    `times` has that shape too, and holds the time of every point, even in a gap. `labels` names
    each record. Plain arrays have neither.
    """

    inputs: tuple[Floats, ...]
    output: Floats
    covariates: tuple[Floats, ...] = ()
    times: Floats | None = None
    labels: NDArray[Any] | None = None

    def part(self, records: Any, points: slice | None = None) -> "Stack":
        """Return some of the records and, if given, only some of their points."""
        index = records if points is None else (records, points)
        return Stack(
            tuple(values[index] for values in self.inputs),
            self.output[index],
            tuple(values[index] for values in self.covariates),
            None if self.times is None else self.times[index],
            None if self.labels is None else self.labels[records],
        )


@dataclass(frozen=True, eq=False)
class Records:
    """Pieces that each load as a list of stacks, and what their signals are called.

    Attributes
    ----------
    step
        One step in words: `ROW` for a table without a time column, and None for arrays.
    clock
        The time by which the rows were ordered, if any.
    levels
        For each covariate as the user named it, its categories; none if it is a number.
    record
        The column that told the records apart, if any.
    """

    pieces: Partitions
    inputs: tuple[Hashable, ...]
    output: Hashable = "f"
    step: str | None = None
    clock: Clock | None = None
    levels: Mapping[Hashable, tuple[str, ...]] = field(default_factory=dict)
    record: Hashable | None = None

    @property
    def covariates(self) -> tuple[Hashable, ...]:
        """The name of each of a stack's covariates. Each category but the first has its own."""
        return tuple(
            term
            for name, levels in self.levels.items()
            for term in ([f"{name}={level}" for level in levels[1:]] if levels else [name])
        )

    def halves(self) -> tuple["Records", "Records"]:
        """Split between pieces if there are several, or else between records, or else in one."""
        pieces, middle = self.pieces.pieces, len(self.pieces) // 2
        if middle:
            first, second = (
                replace(self.pieces, pieces=p) for p in (pieces[:middle], pieces[middle:])
            )
        else:
            head, tail = self.pieces.map(_halves)[0]
            first, second = Partitions([lambda: head]), Partitions([lambda: tail])
        return replace(self, pieces=first), replace(self, pieces=second)


def _halves(stacks: list[Stack]) -> tuple[list[Stack], list[Stack]]:
    if middle := len(stacks) // 2:
        return stacks[:middle], stacks[middle:]
    stack = stacks[0]
    if middle := len(stack.output) // 2:
        return [stack.part(np.s_[:middle])], [stack.part(np.s_[middle:])]
    # Cutting the input would move its boundary, so only the outputs are shared out.
    seen = np.cumsum(~np.isnan(stack.output)).reshape(stack.output.shape)
    early = seen <= seen.max() / 2
    head, tail = (
        stack._replace(output=np.where(at, stack.output, np.nan)) for at in (early, ~early)
    )
    return [head], [tail]
