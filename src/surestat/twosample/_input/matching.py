"""Pair up the columns of two samples, and refuse samples that cannot be compared."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from surestat._core.checks import listing, name_key
from surestat._core.data.columns import Column, ColumnKind, refuse_infinite
from surestat._core.errors import InputError

KIND_WORDS = {"number": "numbers", "boolean": "booleans", "date": "dates", "category": "text"}


def match_columns(xs: list[Column], ys: list[Column]) -> list[tuple[Column, Column]]:
    """Return each column of x with its namesake in y, both of one kind and free of infinities."""
    positions = match_names([c.name for c in xs], [c.name for c in ys])
    for source, columns in (("x", xs), ("y", ys)):
        check_rows(len(columns[0].values), source)
        for column in columns:
            refuse_infinite(column, source)
    return [_of_one_kind(x, ys[position]) for x, position in zip(xs, positions, strict=True)]


def match_names(x_names: Sequence[Hashable], y_names: Sequence[Hashable]) -> list[int]:
    """Return the position in y of each column of x, whatever the letter case and stray spaces."""
    key = str if set(x_names) == set(y_names) else name_key
    x_keys, y_keys = ({key(name): i for i, name in enumerate(n)} for n in (x_names, y_names))
    if not x_keys.keys() & y_keys.keys():
        raise InputError(
            f"The samples share no columns: the first has {listing(x_names)}, and the second has "
            f"{listing(y_names)}. Give the same columns the same names."
        )
    positions = [y_keys.get(key(name), -1) for name in x_names]
    matched = {position: i for i, position in enumerate(positions) if position >= 0}
    only_x = [name for i, name in enumerate(x_names) if matched.get(positions[i]) != i]
    only_y = [name for i, name in enumerate(y_names) if i not in matched]
    if only_x or only_y:
        sides = (("first", only_x), ("second", only_y))
        found = "; ".join(f"only the {side} has {listing(names)}" for side, names in sides if names)
        raise InputError(f"The samples' columns differ: {found}. Exclude or rename such columns.")
    return positions


def check_rows(rows: int, source: str) -> None:
    """Refuse a sample of fewer than two rows."""
    if rows < 2:
        side = "first" if source == "x" else "second"
        raise InputError(
            f"The {side} sample, {source}, has {rows} row{'s' * (rows != 1)}; give at least 2 rows."
        )


def common_kind(name: Hashable, kinds: Sequence[ColumnKind]) -> ColumnKind:
    """Return the kind that a column has everywhere. Booleans among numbers count as 0 and 1."""
    distinct = list(dict.fromkeys(kinds))
    if len(distinct) == 1:
        return distinct[0]
    if set(distinct) <= {"number", "boolean"}:
        return "number"
    found = " in one place and ".join(KIND_WORDS[kind] for kind in distinct)
    raise InputError(f"Column {name!r} holds {found} in another; convert it to one type.")


def _of_one_kind(x: Column, y: Column) -> tuple[Column, Column]:
    if x.kind == y.kind:
        return x, y
    kind = common_kind(x.name, [column.kind for column in (x, y) if not column.gaps.all()])
    return replace(x, kind=kind), replace(y, kind=kind)
