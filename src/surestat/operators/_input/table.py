"""Records from a long table: split by label, put in order of time, and with gaps filled in.

A table in pieces stays in pieces. Only the records that lie in more than one are gathered.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from surestat._core.checks import at_row, check_memory
from surestat._core.data.columns import Column, has_names, refuse_infinite, to_columns
from surestat._core.data.partitions import Partitions, to_partitions
from surestat._core.errors import InputError
from surestat._core.types import Floats
from surestat.operators._input.calendar import with_index
from surestat.operators._input.records import ROW, Records, Stack
from surestat.operators._input.times import (
    describe_step,
    find_time,
    grid_positions,
    to_times,
    usual_step,
)

_SOURCE = "the table"


def table_records(
    table: Any, signals: Sequence[Hashable], time: Hashable | None, record: Hashable | None
) -> Records:
    """Return the records in a table. `signals` names the inputs, then the output."""
    pieces = to_partitions(table).transformed(with_index)
    return _to_records(pieces, _Layout(tuple(signals), time, record))


@dataclass(frozen=True)
class _Layout:
    """Which columns hold what: `signals` are the inputs, then the target."""

    signals: tuple[Hashable, ...]
    time: Hashable | None
    record: Hashable | None

    def resolved(self, piece: Any) -> tuple["_Layout", Column | None]:
        """Return the layout in the table's own spelling, and its time column without values."""
        if not has_names(piece):
            raise InputError("table has no column names; give a frame or a dict of columns.")
        signals = tuple(column.name for column in to_columns(piece, _SOURCE, self.signals))
        time = self.time
        if time == "auto":
            time = find_time(piece, exclude=[*signals, self.record])
        clock = None if time is None else to_times(to_columns(piece, _SOURCE, [time])[0])
        return _Layout(signals, time, self.record), clock and replace(clock, values=np.empty(0))

    def split(self, piece: Any) -> dict[Hashable, Floats]:
        """Return each record's (signals and then any time, rows), by its label."""
        wanted = self.signals if self.time is None else (*self.signals, self.time)
        columns = to_columns(piece, _SOURCE, wanted)
        for column in columns[: len(self.signals)]:
            if column.kind not in ("number", "boolean"):
                raise InputError(
                    f"Column {column.name!r} holds {column.kind} values; give numbers."
                )
            refuse_infinite(column, _SOURCE)
        if self.time is not None:
            columns[-1] = to_times(columns[-1])
        values = np.array([column.values for column in columns], dtype=float)
        if not values.size:
            return {}
        if self.record is None:
            return {None: values}
        (labels,) = to_columns(piece, _SOURCE, [self.record])
        if labels.gaps.any():
            raise InputError(
                f"Column {labels.name!r} has no value {at_row(labels.gaps.argmax())}; give "
                "every row its record."
            )
        order = np.argsort(labels.values, kind="stable")
        codes, starts = np.unique(labels.values[order], return_index=True)
        names = [labels.levels[int(code)] for code in codes] if labels.levels else codes.tolist()
        return dict(zip(names, np.split(values[:, order], starts[1:], axis=1), strict=True))

    def survey(self, piece: Any) -> tuple[dict[Hashable, int], float]:
        """Return the size of each record, and the usual step in time."""
        records = self.split(piece)
        step = np.nan if self.time is None else _step_of(records.values())
        return {label: values.size for label, values in records.items()}, step

    def only(self, labels: set[Hashable], piece: Any) -> dict[Hashable, Floats]:
        """Return the piece's share of some records."""
        return {label: values for label, values in self.split(piece).items() if label in labels}


def _to_records(pieces: Partitions, layout: _Layout) -> Records:
    layout, clock = replace(pieces, pieces=pieces.pieces[:1]).map(layout.resolved)[0]
    surveys = pieces.map(layout.survey) if len(pieces) > 1 else []
    holders = Counter(label for sizes, _ in surveys for label in sizes)
    shared = {label for label, count in holders.items() if count > 1}
    size = sum(sizes[label] for sizes, _ in surveys for label in shared & sizes.keys())
    check_memory("Joining the records that span pieces", 32 * size, "Keep each in one piece.")
    gathered = _gather(pieces, layout, shared) if surveys else pieces.map(layout.split)[0]

    steps = [step for _, step in surveys] + [_step_of(gathered.values()) if clock else np.nan]
    step = float(np.fmin.reduce(steps))
    stacks = [_to_stack(clock, step, values) for values in gathered.values()]
    parts = Partitions([partial(list, stacks)])
    if len(holders) > len(shared):
        own = pieces.transformed(partial(_own_stacks, layout, shared, clock, step))
        parts = parts.on_dask() if own.delayed else parts
        parts = replace(own, pieces=[*own.pieces, *(parts.pieces if stacks else [])])
    grid = f"{describe_step(clock, step)} of {clock.name!r}" if clock else ROW
    return Records(parts, layout.signals[:-1], layout.signals[-1], grid)


def _gather(pieces: Partitions, layout: _Layout, labels: set[Hashable]) -> dict[Hashable, Floats]:
    parts: dict[Hashable, list[Floats]] = {}
    for share in pieces.map(partial(layout.only, labels)) if labels else []:
        for label, values in share.items():
            parts.setdefault(label, []).append(values)
    return {label: np.hstack(values) for label, values in parts.items()}


def _step_of(records: Iterable[Floats]) -> float:
    return usual_step(np.sort(values[-1]) for values in records)


def _own_stacks(
    layout: _Layout, shared: set[Hashable], clock: Column | None, step: float, piece: Any
) -> list[Stack]:
    records = layout.split(piece).items()
    return [_to_stack(clock, step, values) for label, values in records if label not in shared]


def _to_stack(clock: Column | None, step: float, values: Floats) -> Stack:
    if clock is not None:
        ordered = values[:, np.argsort(values[-1], kind="stable")]
        positions = grid_positions(replace(clock, values=ordered[-1]), step)
        values = np.full((len(ordered) - 1, positions[-1] + 1), np.nan)
        values[:, positions] = ordered[:-1]
    return Stack(tuple(values[:-1, None]), values[-1, None])
