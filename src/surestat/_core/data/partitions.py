"""Data in pieces, each in memory only while it is worked on.

The methods reduce rows to sums that add up, so one code path serves a table in memory (a single
piece), a folder of files (read in turn) and a Dask collection (on its own scheduler). Functions
that are mapped must be pure: a cluster runs them again when it loses a worker.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

from surestat._core.execution.progress import track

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
        import dask

        return Partitions([dask.delayed(function)(piece) for piece in self.pieces], delayed=True)

    def map(self, function: Callable[..., R], *arguments: Iterable[Any]) -> list[R]:
        """Return ``function(piece, *its arguments)`` for each piece, in order."""
        if not self.delayed:
            return list(self._run(function, arguments))
        import dask

        return list(dask.compute(*self._tasks(function, arguments)))

    def sum(self, function: Callable[..., R], *arguments: Iterable[Any]) -> R:
        """Add up what `map` would return, in a fixed order and without holding it all."""
        if not self.delayed:
            return reduce(operator.add, self._run(function, arguments))
        tasks = self._tasks(function, arguments)
        while len(tasks) > 1:
            tasks = [reduce(operator.add, tasks[i : i + 2]) for i in range(0, len(tasks), 2)]
        return tasks[0].compute()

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


def to_partitions(data: Any) -> Partitions:
    """Split a Dask frame or array by rows. Data in memory is a single piece."""
    if isinstance(data, Partitions):
        return data
    if not is_partitioned(data):
        return Partitions([lambda: data])
    if hasattr(type(data), "rechunk"):
        whole_rows = data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
        return Partitions(list(whole_rows.to_delayed().ravel()), delayed=True)
    return Partitions(data.to_delayed(), delayed=True)


def _call(function: list[Callable[..., R]], piece: Any, arguments: list[Any]) -> R:
    return function[0](piece, *arguments)


def _load_through(function: Callable[[Any], R], load: Callable[[], Any]) -> R:
    return function(load())
