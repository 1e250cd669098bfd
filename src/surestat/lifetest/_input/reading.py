"""From the user's table to checked cells. A fault is reported with its column and row."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any, NoReturn

import numpy as np

from surestat._core.checks import at_row, name_key
from surestat._core.data.columns import Column, has_names, to_columns
from surestat._core.data.partitions import is_partitioned, to_partitions
from surestat._core.errors import InputError
from surestat._core.types import Floats, Mask
from surestat.lifetest._input.cells import Cells, merge
from surestat.lifetest._input.stress import LAWS, Stress, check_laws

_FAILED = ("1", "true", "yes", "y", "fail", "failed", "f")
_SURVIVED = ("0", "false", "no", "n", "pass", "passed", "p", "ok", "survived")
_OUTCOMES = dict.fromkeys(_FAILED, 1.0) | dict.fromkeys(_SURVIVED, 0.0)


def read_cells(
    data: Any,
    time: Hashable,
    failed: Hashable | None,
    tested: Hashable | None,
    stress: Mapping[Any, str] | None,
) -> Cells:
    """Check a frame, a dict of arrays or partitioned data, and merge its rows into cells.

    Without `failed` the table is a design, and every device counts as a survivor.
    """
    read = partial(_read_piece, time=time, failed=failed, tested=tested, laws=check_laws(stress))
    if is_partitioned(data):
        pieces = to_partitions(data)
        cells = pieces.sum(read, (f"partition {i} of the data" for i in range(len(pieces))))
    else:
        cells = read(data, "the data")
    if not len(cells):
        raise InputError("The data holds no devices; give at least one row with a tested device.")
    return cells.with_tested_levels()


def _read_piece(
    data: Any,
    source: str,
    *,
    time: Hashable,
    failed: Hashable | None,
    tested: Hashable | None,
    laws: Mapping[Any, str],
) -> Cells:
    if not has_names(data):
        raise InputError(f"The data is a {type(data).__name__}; give a frame or a dict of arrays.")
    names = [*laws, time, *(name for name in (failed, tested) if name is not None)]
    if tested == "tested" and "tested" not in map(name_key, column_names(data)):
        raise InputError(
            f"There is no column 'tested' in {source}. Name the column that counts the devices. "
            "If each row is one device, pass tested=None."
        )
    columns = to_columns(data, source, names)
    if len({column.name for column in columns}) < len(columns):
        raise InputError(f"One column has two roles among {names}; name each column once.")

    stresses, settings = [], []
    for (name, law), column in zip(laws.items(), columns, strict=False):
        values, levels = _stress_values(column, law, source)
        stresses.append(Stress(name, law, levels))
        settings.append(values)
    settings.append(_numbers_above(columns[len(laws)], 0.0, "a time above 0", source))
    devices = 1.0 if tested is None else _whole_numbers(columns[-1], source)
    failures: Floats = np.zeros(len(settings[0]))
    if failed is not None:
        failures = _failures(columns[len(laws) + 1], devices, source)

    table, counts = np.array(settings, dtype=float), np.array([failures, devices - failures])
    if tested is not None and np.count_nonzero(devices) < len(failures):
        table, counts = table[:, devices > 0], counts[:, devices > 0]
    return Cells(tuple(stresses), time, *merge(table, counts))


def column_names(data: Any) -> list[Hashable]:
    """Return the names of the columns of a frame or a dict."""
    if isinstance(data, Mapping):
        return list(data)
    return list(data.column_names if hasattr(type(data), "column_names") else data.columns)


def _stress_values(column: Column, law: str, source: str) -> tuple[Floats, tuple[Any, ...]]:
    if law != "category":
        return _numbers_above(column, LAWS[law].floor, LAWS[law].requirement, source), ()
    _require(np.isfinite(column.values), column, "a level", source)
    if column.kind == "category":
        return column.values, column.levels
    numbers, codes = np.unique(column.values, return_inverse=True)
    whole = bool if column.kind == "boolean" else int
    return codes.astype(float), tuple(whole(v) if v.is_integer() else v for v in numbers.tolist())


def _failures(column: Column, devices: Any, source: str) -> Floats:
    if column.kind == "category":
        meanings = [_OUTCOMES.get(name_key(level), np.nan) for level in column.levels]
        failures = np.array([*meanings, np.nan])[np.nan_to_num(column.values, nan=-1).astype(int)]
        wanted = "fail, yes, true or 1 for a failure, and pass, no, false or 0 for a survivor"
        _require(~np.isnan(failures), column, wanted, source)
    else:
        failures = _whole_numbers(column, source)
    if column.kind in ("category", "boolean"):
        # Beside a count of 5, "fail" might mean that one failed or that all did.
        wanted = "the number that failed, since the row has several devices"
        _require((failures == 0) | (devices <= 1), column, wanted, source)
    possible = failures <= devices
    if np.count_nonzero(possible) < len(possible):
        wanted = (
            f"no more failures than the {devices[possible.argmin()]:g} tested"
            if np.ndim(devices)
            else "0 or 1 for one device a row, or name the column that counts the tested devices"
        )
        _refuse(possible, column, wanted, source)
    return failures


def _whole_numbers(column: Column, source: str) -> Floats:
    wanted = "a whole number of devices, 0 or more"
    values = _numbers_above(column, -1.0, wanted, source)
    _require(values == np.floor(values), column, wanted, source)
    return values


def _numbers_above(column: Column, floor: float, wanted: str, source: str) -> Floats:
    values = column.values.astype(float, copy=False)
    if column.kind in ("category", "date"):
        # Point at the stray word in a column of text that is otherwise numbers.
        numeric = [level.strip(" +-").replace(".", "", 1).isdigit() for level in column.levels]
        fine = np.isin(values, np.flatnonzero(numeric))
        _require(fine & ~fine.all(), column, f"{wanted}, as a number", source)
    _require((values > floor) & (values < np.inf), column, wanted, source)
    return values


def _require(fine: Mask, column: Column, wanted: str, source: str) -> None:
    if np.count_nonzero(fine) < len(fine):
        _refuse(fine, column, wanted, source)


def _refuse(fine: Mask, column: Column, wanted: str, source: str) -> NoReturn:
    row = int(fine.argmin())
    value = column.values[row]
    if np.isnan(value):
        seen = "a gap"
    elif column.kind == "category":
        seen = repr(column.levels[int(value)])
    elif column.kind == "boolean":
        seen = str(bool(value))
    else:
        seen = "a date" if column.kind == "date" else f"{value:g}"
    raise InputError(
        f"Column {column.name!r} of {source} holds {seen} {at_row(row)}; give {wanted}."
    )
