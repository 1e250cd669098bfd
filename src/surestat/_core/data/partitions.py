"""Data in pieces, each in memory only while it is worked on.

The methods reduce rows to sums that add up, so one code path serves a table in memory (a single
piece), a folder of files (read in turn) and a Dask collection (on its own scheduler). Functions
that are mapped must be pure: a cluster runs them again when it loses a worker.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import Any, TypeVar

from surestat._core.errors import InputError
from surestat._core.execution.progress import track
from surestat._core.execution.threads import serial_blas, single_threaded

R = TypeVar("R")


@dataclass(frozen=True)
class Partitions:
    """Consecutive blocks of rows, as functions that load them or as Dask's delayed values."""

    pieces: Sequence[Any]
    delayed: bool = False

    def __len__(self) -> int:
        return len(self.pieces)

    def on_dask(self) -> "Partitions":
        """Return the same pieces, to be loaded and worked on by Dask's current scheduler."""
        import dask

        pieces = self.pieces if self.delayed else [dask.delayed(load)() for load in self.pieces]
        return Partitions(pieces, delayed=True)

    def transformed(self, function: Callable[[Any], Any]) -> "Partitions":
        """Return pieces that pass through `function` each time that they are loaded."""
        if not self.delayed:
            return Partitions([partial(_load_through, function, load) for load in self.pieces])
        return Partitions(self._tasks(function, ()), delayed=True)

    def map(self, function: Callable[..., R], *arguments: Iterable[Any]) -> list[R]:
        """Return ``function(piece, *its arguments)`` for each piece, in order."""
        if not self.delayed:
            return list(self._run(function, arguments))
        return _compute(self._tasks(function, arguments))

    def sum(self, function: Callable[..., R], *arguments: Iterable[Any]) -> R:
        """Add up what `map` would return, in a fixed order and without holding it all."""
        if not self.delayed:
            return reduce(operator.add, self._run(function, arguments))
        tasks = self._tasks(function, arguments)
        while len(tasks) > 1:
            tasks = [reduce(operator.add, tasks[i : i + 2]) for i in range(0, len(tasks), 2)]
        return _compute(tasks)[0]

    def _run(self, function: Callable[..., R], arguments: Sequence[Iterable[Any]]) -> Iterator[R]:
        calls = track(zip(self.pieces, *arguments, strict=True), "Partitions", len(self))
        return (function(load(), *own) for load, *own in calls)

    def _tasks(self, function: Callable[..., R], arguments: Sequence[Iterable[Any]]) -> list[Any]:
        import dask

        # The function enters the graph once, however much it carries, and Dask looks inside
        # neither it nor the arguments.
        opaque = partial(dask.delayed, traverse=False)
        shared = opaque([function])
        calls = zip(self.pieces, *arguments, strict=True)
        return [dask.delayed(_call)(shared, piece, opaque(own)) for piece, *own in calls]


def is_partitioned(data: Any) -> bool:
    """Whether `data` is a Dask collection or `Partitions`."""
    return isinstance(data, Partitions) or hasattr(type(data), "to_delayed")


def to_partitions(data: Any, *, optimize: bool = True) -> Partitions:
    """Split a Dask frame or array by rows. Data in memory is a single piece."""
    if isinstance(data, Partitions):
        return data
    if not is_partitioned(data):
        return Partitions([lambda: data])
    if hasattr(type(data), "rechunk"):
        whole_rows = data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
        return Partitions(list(whole_rows.to_delayed(optimize).ravel()), delayed=True)
    import dask

    # Dask's other shuffles give the rows of a merge in a new order on every pass.
    with dask.config.set({"dataframe.shuffle.method": "tasks"}):
        return Partitions(data.to_delayed(optimize), delayed=True)


def pair_partitions(table: Any, other: Any, sources: tuple[str, str] = ("X", "y")) -> Partitions:
    """Return pieces that load as (a partition of `table`, the parts of `other` with those rows).

    The parts are a list, to be joined end to end, since the two may be cut at different rows.
    Two Dask collections are computed in one graph that is not optimised: after a merge or a
    shuffle, nothing else gives both the same order of rows.
    """
    left, right = (to_partitions(data, optimize=False) for data in (table, other))
    if left.delayed or right.delayed:
        left, right = left.on_dask(), right.on_dask()
    left_ends, right_ends = ([0, *accumulate(side.map(len))] for side in (left, right))
    if left_ends[-1] != right_ends[-1]:
        raise InputError(
            f"{sources[1]} has {right_ends[-1]:,} values and {sources[0]} has {left_ends[-1]:,} "
            "rows; give one a row."
        )
    pieces = []
    for piece, (start, stop) in zip(left.pieces, pairwise(left_ends), strict=True):
        overlaps = [
            (part, slice(max(start - first, 0), max(stop - first, 0)))
            for part, (first, last) in zip(right.pieces, pairwise(right_ends), strict=True)
            if first < stop and last > start
        ]
        parts, rows = zip(*overlaps or [(right.pieces[0], slice(0))], strict=True)
        pieces.append(_combine(partial(_cut, rows), [piece, *parts], delayed=left.delayed))
    return Partitions(pieces, left.delayed)


def _combine(function: Callable[..., Any], pieces: list[Any], *, delayed: bool) -> Any:
    """Return the piece that loads as ``function(*loaded pieces)``."""
    if not delayed:
        return partial(_load_through, function, *pieces)
    import dask

    return dask.delayed(function)(*pieces)


def _cut(rows: Sequence[slice], piece: Any, *parts: Any) -> tuple[Any, list[Any]]:
    return piece, [getattr(p, "iloc", p)[r] for p, r in zip(parts, rows, strict=True)]


def _compute(tasks: list[Any]) -> list[Any]:
    import dask

    with serial_blas():  # The caller outlasts the tasks on Dask's threads, so it holds the limit.
        return list(dask.compute(*tasks))


def _call(function: list[Callable[..., R]], piece: Any, arguments: list[Any]) -> R:
    with single_threaded():  # The scheduler gives each of its cores a task already.
        return function[0](piece, *arguments)


def _load_through(function: Callable[..., R], *loads: Callable[[], Any]) -> R:
    return function(*(load() for load in loads))
