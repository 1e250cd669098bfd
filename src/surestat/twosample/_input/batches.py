"""Cut one table into batches, and line a batch up with its reference whatever went wrong in it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from surestat._core.checks import find_column, listing, name_key
from surestat._core.data.columns import Column, as_series, to_array, to_column
from surestat._core.data.partitions import is_partitioned
from surestat._core.data.tables import column_names, has_names, to_columns
from surestat._core.errors import InputError
from surestat._core.types import Integers
from surestat.twosample._input.labels import Labels, read_declared, read_labels, split_period
from surestat.twosample._input.matching import KIND_WORDS
from surestat.twosample._input.sample import open_sample, spells_number, stack, take

# Below this chance, an empty column is no accident of a small batch.
_UNLIKELY = 1e-6
_MOST_CODES = 20
_INFINITIES = ("inf", "+inf", "-inf", "infinity", "-infinity")


@dataclass(frozen=True)
class Mixed:
    """A column whose cells are not all of one type."""

    name: Hashable
    cells: np.ndarray


AnyColumn: TypeAlias = Column | Mixed


@dataclass(frozen=True)
class Batches:
    """A table's columns, the rows of each batch, and the column of groups if there is one."""

    columns: list[AnyColumn]
    labels: Labels
    groups: Column | None

    def __getitem__(self, label: Hashable) -> "Batch":
        rows = self.labels.rows[label]
        groups = None if self.groups is None else take([self.groups], rows)[0]
        return Batch([_take(column, rows) for column in self.columns], groups)


@dataclass(frozen=True)
class Batch:
    """The columns of one batch, and its rows' groups."""

    columns: Sequence[AnyColumn]
    groups: Column | None


def read_batches(table: Any, by: Hashable, groups: Hashable | None) -> Batches:
    """Read a table, and cut it by a column of labels, or of dates written as "COLUMN:month"."""
    columns = _read(table, "the table", groups)
    name, period = split_period(by, [column.name for column in columns])
    is_frame = has_names(table) and not is_partitioned(table)
    series = as_series(table[name]) if is_frame else None
    if series is not None and (labels := read_declared(series, name, period)):
        columns = [column for column in columns if column.name != name]
    else:
        labels = read_labels(_pop(columns, name, "the table"), period)
    group_column = None if groups is None else _pop(columns, groups, "the table")
    if not columns:
        raise InputError(f"The table has no column to compare besides {name!r}.")
    return Batches([_restore_numbers(c, labels) for c in columns], labels, group_column)


def read_reference(table: Any, by: Hashable, groups: Hashable | None) -> Batch:
    """Read a table that all batches are compared with. It need not have the column `by`."""
    columns = _read(table, "the reference", groups)
    group_column = None if groups is None else _pop(columns, groups, "the reference")
    return Batch([c for c in columns if name_key(c.name) != name_key(by)], group_column)


def reconcile(reference: Batch, batch: Batch) -> tuple[list[Column], list[Column], dict[Any, str]]:
    """Return the columns that can be compared, and what is wrong with the batch's others."""
    same_names = {c.name for c in reference.columns} == {c.name for c in batch.columns}
    key = str if same_names else name_key
    others = {key(column.name): column for column in batch.columns}
    xs, ys, problems = [], [], {}
    for x in reference.columns:
        y = others.pop(key(x.name), None)
        if y is None:
            problems[x.name] = "is missing"
        elif problem := _problem(x, y):
            problems[x.name] = problem
        elif isinstance(x, Column) and isinstance(y, Column):
            xs.append(replace(x, values=np.where(np.isinf(x.values), np.nan, x.values)))
            ys.append(replace(y, name=x.name))
    return xs, ys, problems | {column.name: "is new" for column in others.values()}


def reference_faults(reference: Batch) -> list[str]:
    """Say what in a reference cannot be compared with anything."""
    mixed = [c.name for c in reference.columns if isinstance(c, Mixed)]
    infinite = [
        c.name for c in reference.columns if isinstance(c, Column) and np.isinf(c.values).any()
    ]
    faults = (mixed, "mixes types, and is left out"), (infinite, "has infinities, taken as gaps")
    return [f"In the reference, {listing(names)} {fault}." for names, fault in faults if names]


def _problem(x: AnyColumn, y: AnyColumn) -> str | None:
    if isinstance(y, Mixed):
        return "mixes values of several types"
    if infinite := int(np.isinf(y.values).sum()):
        return f"holds {infinite:,} infinite value{'s' * (infinite > 1)}"
    if isinstance(x, Mixed) or x.gaps.all():
        return None
    if y.gaps.all():
        gap_share = (x.gaps.sum() + 1) / (len(x.values) + 1)
        return "has no values" if gap_share ** len(y.values) < _UNLIKELY else None
    if x.kind == y.kind or {x.kind, y.kind} == {"number", "boolean"}:
        return None
    word = next((level for level in y.levels if not spells_number(level)), None)
    example = "" if word is None else f" such as {word[:30]!r}"
    return f"holds {KIND_WORDS[y.kind]}{example} in place of {KIND_WORDS[x.kind]}"


def _read(table: Any, source: str, groups: Hashable | None) -> list[AnyColumn]:
    labels = [] if groups is None else [groups]
    if is_partitioned(table):
        return list(stack(open_sample(table, source, labels).partitions.map(list)))
    try:
        return list(to_columns(table, source, labels=labels))
    except InputError:
        # The types may differ only from batch to batch. Any other fault is raised again below.
        names = column_names(table, source)
        mixed = {name: own for name in names if (own := _as_mixed(table, name)) is not None}
        if not mixed:
            raise
    rest = {
        name: np.zeros(len(mixed[name].cells)) if name in mixed else table[name] for name in names
    }
    return [mixed.get(c.name, c) for c in to_columns(rest, source, labels=labels)]


def _as_mixed(table: Any, name: Hashable) -> Mixed | None:
    if isinstance(table, np.ndarray | Sequence):
        return None
    try:
        to_columns({name: table[name]}, "the table")
    except InputError:
        cells = to_array(table[name], "the table")
        return Mixed(name, cells) if cells.dtype == object and cells.ndim == 1 else None
    return None


def _pop(columns: list[AnyColumn], name: Hashable, source: str) -> Column:
    names = [column.name for column in columns]
    column = columns.pop(names.index(find_column(name, names, source)))
    return to_column(column.cells, column.name, source) if isinstance(column, Mixed) else column


def _take(column: AnyColumn, rows: Integers) -> AnyColumn:
    if isinstance(column, Column):
        return take([column], rows)[0]
    try:
        return to_column(column.cells[rows], column.name, "the table")
    except InputError:
        return Mixed(column.name, column.cells[rows])


def _restore_numbers(column: AnyColumn, labels: Labels) -> AnyColumn:
    """Undo the spread of one batch's words, which make text of a whole column in a file.

    A batch that spells only numbers gets them back, unless they look like a category's codes.
    """
    if isinstance(column, Mixed) or column.kind != "category":
        return column
    finite = np.array([*map(spells_number, column.levels), True])
    numeric = finite | [*(level.lower() in _INFINITIES for level in column.levels), True]
    if finite.all() or not finite[:-1].any():
        return column
    codes = np.nan_to_num(column.values, nan=-1).astype(np.intp)
    clean = [rows for rows in labels.rows.values() if numeric[codes[rows]].all()]
    has_many_numbers = any(len(np.unique(codes[rows])) > _MOST_CODES for rows in clean)
    if not has_many_numbers:
        return column
    numbers = [float(text) if n else text for text, n in zip(column.levels, numeric, strict=False)]
    cells = np.array([*column.levels, None], object)[codes]
    as_numbers = np.array([*numbers, None], object)
    for rows in clean:
        cells[rows] = as_numbers[codes[rows]]
    return Mixed(column.name, cells)
