"""Records from long tables: split by label, put in order of time, and with gaps filled in.

A table in pieces stays in pieces. Only the records that lie in more than one are gathered.
Several tables, each with some of the columns, are gathered and matched by time.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from surestat._core.checks import at_row, check_memory, find_column, name_key
from surestat._core.data.columns import Column, refuse_infinite
from surestat._core.data.partitions import Partitions, to_partitions
from surestat._core.data.tables import column_names, has_names, to_columns
from surestat._core.errors import InputError
from surestat._core.types import Floats, Integers
from surestat.operators._input.calendar import check_zones, with_index
from surestat.operators._input.covariates import check_levels, encode
from surestat.operators._input.grid import step_of, to_recordings
from surestat.operators._input.outputs import Outputs
from surestat.operators._input.records import ROW, Records, Stack
from surestat.operators._input.times import Clock, find_time, to_times

SOURCE = "the table"


@dataclass(frozen=True)
class Layout:
    """Which columns hold what.

    `levels` has the categories of each covariate. `absent` names the signals that this table
    leaves to another, which are gaps in all its rows.
    """

    inputs: tuple[Hashable, ...]
    levels: Mapping[Hashable, tuple[str, ...]]
    targets: tuple[Hashable, ...]
    time: Hashable | None
    record: Hashable | None
    absent: Collection[Hashable] = field(default_factory=frozenset)

    @property
    def signals(self) -> tuple[Hashable, ...]:
        """The inputs, the covariates and the targets."""
        return (*self.inputs, *self.levels, *self.targets)

    def rows(self, piece: Any) -> Floats:
        """Return the lines of all rows, as `to_recordings` takes them."""
        held = [name for name in self.signals if name not in self.absent]
        columns = to_columns(piece, SOURCE, held if self.time is None else [*held, self.time])
        by_name, gaps = dict(zip(held, columns, strict=False)), np.nan * columns[0].values
        lines = []
        for name in self.signals:
            column = by_name.get(name, Column(name, "number", gaps))
            refuse_infinite(column, SOURCE)
            lines += encode(column, self.levels[name]) if name in self.levels else [_values(column)]
        if self.time is not None:
            lines.append(to_times(columns[-1]).values)
        return np.array(lines, dtype=float)

    def groups(self, piece: Any) -> Mapping[Hashable, Integers | slice]:
        """Return the rows of each record, by its label."""
        if self.record is None:
            return {None: slice(None)}
        (labels,) = to_columns(piece, SOURCE, [self.record], labels=[self.record])
        if labels.gaps.any():
            raise InputError(
                f"Column {labels.name!r} has no value {at_row(labels.gaps.argmax())}; give "
                "every row its record."
            )
        order = np.argsort(labels.values, kind="stable")
        codes, starts = np.unique(labels.values[order], return_index=True)
        names = [labels.levels[int(code)] for code in codes]
        return dict(zip(names, np.split(order, starts[1:]), strict=True))

    def split(self, piece: Any) -> dict[Hashable, Floats]:
        """Return the `rows` of each record, by its label."""
        rows = self.rows(piece)
        return {label: rows[:, own] for label, own in self.groups(piece).items()}

    def survey(self, piece: Any) -> tuple[dict[Hashable, int], float]:
        """Return the size of each record, and the usual step in time."""
        records = self.split(piece)
        step = np.nan if self.time is None else step_of(records.values())
        return {label: rows.size for label, rows in records.items()}, step

    def only(self, labels: set[Hashable], piece: Any) -> dict[Hashable, Floats]:
        """Return the piece's share of some records."""
        return {label: rows for label, rows in self.split(piece).items() if label in labels}


def table_outputs(tables: Any, wanted: Layout) -> Outputs:
    """Return the records of one table, or of a list of them."""
    listed = list(tables) if isinstance(tables, list | tuple) else [tables]
    check_zones(listed)
    sources = [to_partitions(table).transformed(with_index) for table in listed]
    layouts, clock = _resolve(sources, wanted)
    if len(sources) == 1:
        pieces, clock = _from_pieces(sources[0], layouts[0], clock)
    else:
        pairs = zip(sources, layouts, strict=True)
        shares = [share for source, layout in pairs for share in source.map(layout.split)]
        stacks, clock = _to_stacks(joined(shares), layouts[0], clock, [])
        pieces = Partitions([partial(list, stacks)])
    layout, step = layouts[0], str(clock) if clock else ROW
    records = Records(
        pieces, layout.inputs, layout.targets[-1], step, clock, layout.levels, layout.record
    )
    return Outputs(records, layout.targets)


def find_clock(layout: Layout, piece: Any) -> Clock | None:
    """Return the clock that the layout asks for, as yet without its step."""
    time = layout.time
    if time == "auto":
        time = find_time(piece, exclude=[*layout.signals, layout.record])
    if time is None:
        return None
    column = to_times(to_columns(piece, SOURCE, [time])[0])
    return Clock(column.name, column.kind == "date")


def _resolve(sources: Sequence[Partitions], wanted: Layout) -> tuple[list[Layout], Clock | None]:
    """Return each table's layout, in the tables' own spelling, and the clock of the first input."""
    heads = [replace(source, pieces=source.pieces[:1]) for source in sources]
    names, clocks = zip(*(head.map(partial(_look, wanted))[0] for head in heads), strict=True)
    every = dict.fromkeys(name for own in names for name in own)
    spelled = {name: find_column(name, every, SOURCE) for name in wanted.signals}
    holder = {name: _holder(name, names) for name in spelled.values()}
    if len(sources) > 1:
        _check_joinable(clocks, holder.values())
    covariates = [spelled[name] for name in wanted.levels]
    levels = {name: _levels(sources[holder[name]], name) for name in covariates}
    inputs, targets = (tuple(map(spelled.get, own)) for own in (wanted.inputs, wanted.targets))
    layouts = [
        Layout(inputs, levels, targets, clock and clock.name, wanted.record, absent)
        for index, clock in enumerate(clocks)
        for absent in [{name for name, at in holder.items() if at != index}]
    ]
    return layouts, clocks[holder[inputs[0]]]


def _look(wanted: Layout, piece: Any) -> tuple[list[Hashable], Clock | None]:
    if not has_names(piece):
        raise InputError("table has no column names; give a frame or a dict of columns.")
    return column_names(piece, SOURCE), find_clock(wanted, piece)


def _holder(name: Hashable, names: Sequence[list[Hashable]]) -> int:
    """Return which table has a column."""
    first, *others = (i for i, own in enumerate(names) if name_key(name) in map(name_key, own))
    if others:
        raise InputError(f"More than one table has a column {name!r}; rename or drop one of them.")
    return first


def _check_joinable(clocks: Sequence[Clock | None], used: Collection[int]) -> None:
    for index, clock in enumerate(clocks):
        if index not in used:
            raise InputError(f"Table {index + 1} has none of the columns in use; leave it out.")
        if clock is None:
            raise InputError(
                f"Table {index + 1} has no time column, so its rows cannot be matched with the "
                "others. Give it one, or join the tables."
            )
    if len({clock.dated for clock in clocks if clock}) > 1:
        raise InputError("One table's time holds dates and another's numbers; give both the same.")


def _levels(pieces: Partitions, name: Hashable) -> tuple[str, ...]:
    found = pieces.map(lambda piece: to_columns(piece, SOURCE, [name])[0].levels)
    return check_levels(name, (level for own in found for level in own))


def _values(column: Column) -> Floats:
    if column.kind not in ("number", "boolean"):
        raise InputError(f"Column {column.name!r} holds {column.kind} values; give numbers.")
    return column.values


def _from_pieces(
    pieces: Partitions, layout: Layout, clock: Clock | None
) -> tuple[Partitions, Clock | None]:
    """Return pieces that load as stacks, and the clock with its step."""
    surveys = pieces.map(layout.survey) if len(pieces) > 1 else []
    holders = Counter(label for sizes, _ in surveys for label in sizes)
    shared = {label for label, count in holders.items() if count > 1}
    size = sum(sizes[label] for sizes, _ in surveys for label in shared & sizes.keys())
    check_memory("Joining the records that span pieces", 32 * size, "Keep each in one piece.")
    if surveys:
        gathered = joined(pieces.map(partial(layout.only, shared)) if shared else [])
    else:
        gathered = pieces.map(layout.split)[0]
    stacks, clock = _to_stacks(gathered, layout, clock, [step for _, step in surveys])
    parts = Partitions([partial(list, stacks)])
    if len(holders) > len(shared):
        own = pieces.transformed(partial(_own_stacks, layout, shared, clock))
        parts = parts.on_dask() if own.delayed else parts
        parts = replace(own, pieces=[*own.pieces, *(parts.pieces if stacks else [])])
    return parts, clock


def joined(shares: Sequence[Mapping[Hashable, Floats]]) -> dict[Hashable, Floats]:
    """Return each record's rows from all the shares, in their order."""
    parts: dict[Hashable, list[Floats]] = {}
    for share in shares:
        for label, rows in share.items():
            parts.setdefault(label, []).append(rows)
    return {label: np.hstack(rows) for label, rows in parts.items()}


def _to_stacks(
    records: Mapping[Hashable, Floats], layout: Layout, clock: Clock | None, steps: list[float]
) -> tuple[list[Stack], Clock | None]:
    """Return the stacks, and the clock with the least of `steps` and the records' own."""
    if clock is not None:
        clock = replace(clock, step=float(np.fmin.reduce([*steps, step_of(records.values())])))
    return _placed(records, layout, clock), clock


def _own_stacks(
    layout: Layout, shared: set[Hashable], clock: Clock | None, piece: Any
) -> list[Stack]:
    own = {label: rows for label, rows in layout.split(piece).items() if label not in shared}
    return _placed(own, layout, clock)


def _placed(records: Mapping[Hashable, Floats], layout: Layout, clock: Clock | None) -> list[Stack]:
    return [
        stack
        for label, rows in records.items()
        for stack in to_recordings(rows, layout.inputs, clock, label)[0]
    ]
