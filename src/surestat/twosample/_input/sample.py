"""A sample as partitions of columns, whether it is in memory, in files or on a cluster."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series

from surestat._core.checks import find_column
from surestat._core.data.columns import Column, ColumnKind
from surestat._core.data.partitions import Partitions, is_partitioned, to_partitions
from surestat._core.data.tables import to_columns
from surestat._core.errors import InputError
from surestat._core.types import Integers
from surestat.twosample._input.matching import check_rows, common_kind, match_names

_CODE = re.compile(r"0|-?[1-9]\d*")
_BOOLEANS = {"False": 0.0, "True": 1.0}
_KIND_SPELT: dict[str, ColumnKind] = {"codes": "number", "number": "number", "boolean": "boolean"}
_NUMBER = re.compile(r"\s*[+-]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][+-]?\d+)?\s*")


class Storage(NamedTuple):
    """A column's kind, the size of its floats, and what its values are, if they are text.

    Levels spell "codes" if they are whole numbers, each written in the plainest way.
    """

    kind: ColumnKind
    bits: int
    spells: Literal["codes", "number", "boolean"] | None


@dataclass(frozen=True)
class Sample:
    """Partitions that each load as a list of columns, and what a first look found in them.

    `storage` holds, for each column, how it is stored in the partitions where it has a value.
    """

    source: str
    partitions: Partitions
    spans: list[tuple[int, int]]
    names: list[Hashable]
    storage: list[list[Storage]]

    @property
    def rows(self) -> int:
        """The number of rows in all partitions."""
        return self.spans[-1][1]

    def select(self, positions: Sequence[int]) -> "Sample":
        """Return the sample with only the columns at `positions`, in that order."""
        return replace(
            self,
            partitions=self.partitions.transformed(partial(_select, positions)),
            names=[self.names[j] for j in positions],
            storage=[self.storage[j] for j in positions],
        )

    def pop(self, name: Hashable) -> tuple[Column, "Sample"]:
        """Return the whole of one column, and the sample without it."""
        j = self.names.index(find_column(name, self.names, self.source))
        (column,) = stack(self.partitions.map(partial(_select, [j])))
        return column, self.select([k for k in range(len(self.names)) if k != j])

    def split(self, rows: Integers) -> list[Integers]:
        """Hand each partition its part of the sorted `rows`, counted from its own first row."""
        return [rows[slice(*rows.searchsorted(span))] - span[0] for span in self.spans]


def open_sample(data: Any, source: str, labels: Sequence[Hashable] = ()) -> Sample:
    """Count the rows of `data` and find the names and kinds of its columns.

    The columns named in `labels` are read as identifiers, with all their digits.
    """
    convert = partial(to_columns, source=source, labels=labels)
    if is_partitioned(data):
        return survey(to_partitions(data).transformed(convert), source)
    return survey(to_partitions(convert(data)), source)


def survey(partitions: Partitions, source: str) -> Sample:
    """Take a first look at partitions that load as lists of columns."""
    lengths, names, storage = zip(*partitions.map(_survey), strict=True)
    if any(other != names[0] for other in names):
        raise InputError(f"The partitions of {source} differ in their columns; make them agree.")
    check_rows(sum(lengths), source)
    spans = list(pairwise(np.cumsum([0, *lengths]).tolist()))
    seen = [list(dict.fromkeys(filter(None, column))) for column in zip(*storage, strict=True)]
    return Sample(source, partitions, spans, names[0], seen)


def align(x: Sample, y: Sample) -> tuple[Sample, Sample, list[ColumnKind]]:
    """Give both samples the columns of x, each stored in one way, and return their kinds too.

    Storage is no difference: numbers are rounded to the coarser floats, and become categories
    beside categories of whole numbers. Other categories of numbers, or of booleans, are read as
    those beside a plain column of them.
    """
    y = y.select(match_names(x.names, y.names))
    common = [
        _common_storage(*column) for column in zip(x.names, x.storage, y.storage, strict=True)
    ]
    if any(len({*in_x, *in_y}) > 1 for in_x, in_y in zip(x.storage, y.storage, strict=True)):
        convert = partial(_convert, common)
        x, y = (replace(s, partitions=s.partitions.transformed(convert)) for s in (x, y))
    return x, y, [storage.kind for storage in common]


def index_places(x: Any, y: Any) -> list[Integers] | None:
    """Return the indexes of two pandas objects, if they look like rows of one table in order."""
    if not all(is_pandas_dataframe(data) or is_pandas_series(data) for data in (x, y)):
        return None
    if not all(d.index.dtype.kind in "iuM" and d.index.is_monotonic_increasing for d in (x, y)):
        return None
    # Two indexes that start afresh say nothing.
    is_fresh = any(np.array_equal(d.index, np.arange(len(d))) for d in (x, y))
    return None if is_fresh else [np.asarray(data.index.astype("int64")) for data in (x, y)]


def spells_number(text: str) -> bool:
    """Whether a text is a number as programs write them, and so no code such as 007."""
    return _NUMBER.fullmatch(text) is not None


def take(columns: Sequence[Column], rows: Integers) -> list[Column]:
    """Copy some rows, with only the levels that occur in them."""
    return [_without_unused_levels(replace(c, values=c.values[rows])) for c in columns]


def stack(parts: Sequence[Sequence[Column]]) -> list[Column]:
    """Join lists of the same columns end to end."""
    return [_join(pieces) for pieces in zip(*parts, strict=True)]


def _join(pieces: Sequence[Column]) -> Column:
    if len(pieces) == 1:
        return pieces[0]
    name = pieces[0].name
    kind = common_kind(name, [kind for kind in map(_kind, pieces) if kind])
    levels = tuple(sorted({level for piece in pieces for level in piece.levels}))
    values = [piece.codes_in(levels) if levels else piece.values for piece in pieces]
    return Column(name, kind, np.concatenate(values), levels)


def _without_unused_levels(column: Column) -> Column:
    if not column.levels:
        return column
    used = np.unique(column.values[~column.gaps])
    codes = np.where(column.gaps, np.nan, used.searchsorted(column.values))
    return replace(column, values=codes, levels=tuple(column.levels[int(i)] for i in used))


def _survey(columns: list[Column]) -> tuple[int, list[Hashable], list[Storage | None]]:
    length = len(columns[0].values) if columns else 0
    return length, [column.name for column in columns], [_storage(column) for column in columns]


def _storage(column: Column) -> Storage | None:
    return _kind(column) and Storage(column.kind, column.bits, _spelt_by(column.levels))


def _spelt_by(levels: Sequence[str]) -> Literal["codes", "number", "boolean"] | None:
    if not levels:
        return None
    if all(map(_CODE.fullmatch, levels)):
        return "codes"
    if all(map(spells_number, levels)):
        return "number"
    return "boolean" if all(level in _BOOLEANS for level in levels) else None


def _common_storage(name: Hashable, in_x: list[Storage], in_y: list[Storage]) -> Storage:
    seen = in_x + in_y
    kinds = [storage.kind for storage in seen]
    spelt = {storage.spells for storage in seen if storage.kind == "category"}
    plain = [kind for kind in kinds if kind != "category"]
    if spelt == {"codes"} and set(plain) == {"number"}:
        kinds = ["category"]
    elif plain and None not in spelt and "date" not in plain:
        kinds = [*plain, *(_KIND_SPELT[own] for own in spelt if own)]
    bits = min((storage.bits for storage in seen), default=64)
    return Storage(common_kind(name, kinds), bits, None)


def _convert(storage: Sequence[Storage], columns: list[Column]) -> list[Column]:
    return [
        column.as_category()
        if wanted.kind == "category"
        else _read_levels(column, wanted.kind).rounded(wanted.bits)
        for column, wanted in zip(columns, storage, strict=True)
    ]


def _read_levels(column: Column, kind: ColumnKind) -> Column:
    """Return a category as the numbers or booleans that its levels spell."""
    if not column.levels or column.gaps.all():
        return column
    values = np.array([*(float(_BOOLEANS.get(text, text)) for text in column.levels), np.nan])
    return Column(column.name, kind, values[np.nan_to_num(column.values, nan=-1).astype(np.intp)])


def _kind(column: Column) -> ColumnKind | None:
    is_empty = np.isnan(column.values[:1]).all() and column.gaps.all()
    return None if is_empty else column.kind


def _select(positions: Sequence[int], columns: list[Column]) -> list[Column]:
    return [columns[j] for j in positions]
