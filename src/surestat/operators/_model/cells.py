"""Single cells of the records: finding them by position, leaving them out, and naming them."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.operators._input.records import Records, Stack

OUTPUT = -1


class Cell(NamedTuple):
    """A place in the records. `signal` counts the inputs and then the covariates; -1 is the output.

    For an input, `usual` is the value that its neighbours suggest, and `excess` is its distance
    from the median over the largest such distance among the ordinary values. It is `rare` if the
    signal has only a few distinct extreme values.
    """

    piece: int
    stack: int
    record: int
    point: int
    signal: int
    value: float
    usual: float = 0.0
    excess: float = 0.0
    rare: bool = False


class BadCell(NamedTuple):
    """A cell that was left out: its column, its record (by label or number), and its place there.

    `time` is on the scale of the records' times, or None if they have none.
    """

    column: Hashable
    record: Hashable
    position: int
    time: float | None
    value: float


def without(records: Records, cells: Collection[Cell], fill: bool) -> Records:
    """Return the records with gaps for these cells, or with `fill`, interpolated inputs."""
    if not cells:
        return records
    pieces = [
        replace(records.pieces, pieces=[piece]).transformed(partial(replaced, own, fill)).pieces[0]
        for piece, own in zip(records.pieces.pieces, cells_by_piece(records, cells), strict=True)
    ]
    return replace(records, pieces=replace(records.pieces, pieces=pieces))


def named_cells(records: Records, cells: Collection[Cell]) -> tuple[BadCell, ...]:
    """Return the cells as users know them: by column, record and time."""
    if not cells:
        return ()
    names, by_piece = (
        (*records.inputs, *records.covariates, records.output),
        cells_by_piece(records, cells),
    )
    named, before = [], 0
    for own, (count, places) in zip(by_piece, records.pieces.map(_places, by_piece), strict=True):
        for cell, (label, number, time) in zip(own, places, strict=True):
            record = before + number if label is None else label
            named.append(BadCell(names[cell.signal], record, cell.point, time, cell.value))
        before += count
    return tuple(named)


def cells_by_piece(records: Records, cells: Iterable[Cell]) -> list[list[Cell]]:
    """Return the cells of each piece, in order."""
    parts: list[list[Cell]] = [[] for _ in records.pieces.pieces]
    for cell in sorted(cells):
        parts[cell.piece].append(cell)
    return parts


def signals_of(stack: Stack) -> list[Floats]:
    """Return a stack's signals, as `Cell.signal` counts them."""
    return [*stack.inputs, *stack.covariates, stack.output]


def replaced(cells: list[Cell], fill: bool, stacks: list[Stack]) -> list[Stack]:
    """Return copies of one piece's stacks without these cells; see `without`."""
    signals = [signals_of(stack) for stack in stacks]
    for stack, signal in {(cell.stack, cell.signal) for cell in cells}:
        signals[stack][signal] = signals[stack][signal].astype(float)
    for cell in cells:
        value = cell.usual if fill and cell.signal != OUTPUT else np.nan
        signals[cell.stack][cell.signal][cell.record].flat[cell.point] = value
    return list(map(with_signals, stacks, signals))


def joined(arrays: Iterable[Floats]) -> Floats:
    """Return the records of one signal end to end."""
    return np.concatenate([array.ravel() for array in arrays], dtype=float)


def locate(stacks: list[Stack], positions: Integers) -> Iterator[tuple[int, int, int]]:
    """Yield the stack, the record and the point of each position in the joined stacks."""
    starts = np.cumsum([0, *(stack.output.size for stack in stacks)])
    for position, at in zip(
        positions, np.searchsorted(starts, positions, "right") - 1, strict=True
    ):
        record, point = divmod(int(position - starts[at]), stacks[at].output[0].size)
        yield int(at), record, point


def with_signals(stack: Stack, signals: list[Floats]) -> Stack:
    """Return the stack with other signals, in the order of `signals_of`."""
    inputs = len(stack.inputs)
    return stack._replace(
        inputs=tuple(signals[:inputs]), covariates=tuple(signals[inputs:-1]), output=signals[-1]
    )


def _places(
    stacks: list[Stack], cells: list[Cell]
) -> tuple[int, list[tuple[Hashable, int, float | None]]]:
    """Return the number of records, and each cell's label, record number and time."""
    starts, places = np.cumsum([0, *(len(stack.output) for stack in stacks)]), []
    for cell in cells:
        labels, times = stacks[cell.stack].labels, stacks[cell.stack].times
        label = None if labels is None else labels[cell.record : cell.record + 1].tolist()[0]
        time = None if times is None else float(times[cell.record, cell.point])
        places.append((label, int(starts[cell.stack]) + cell.record, time))
    return int(starts[-1]), places
