"""Several outputs of the same inputs, read and aligned once."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial

from surestat._core.types import Floats
from surestat.operators._input.records import Records, Stack


@dataclass(frozen=True, eq=False)
class Outputs:
    """Records whose output is the last of `names`. The others travel as the last covariates."""

    records: Records
    names: tuple[Hashable, ...]

    def of(self, index: int) -> Records:
        """Return the records of one output."""
        if len(self.names) == 1:
            return self.records
        pieces = self.records.pieces.transformed(partial(select_output, len(self.names), index))
        return replace(self.records, pieces=pieces, output=self.names[index])


def outputs_in(stack: Stack, count: int) -> tuple[Floats, ...]:
    """Return the `count` outputs that a stack of `Outputs` holds."""
    return (*stack.covariates, stack.output)[-count:]


def select_output(count: int, index: int, stacks: list[Stack]) -> list[Stack]:
    """Return the stacks of one of `count` outputs, two or more."""
    return [
        stack._replace(
            output=outputs_in(stack, count)[index], covariates=stack.covariates[: 1 - count]
        )
        for stack in stacks
    ]
