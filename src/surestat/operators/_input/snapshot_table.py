"""Snapshots from a table: wide, with a column for each point, or long, with a row for each."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from surestat._core.checks import check_memory, listing
from surestat._core.data.tables import column_names, to_columns
from surestat._core.errors import InputError
from surestat._core.types import Floats, Integers
from surestat.operators._input.calendar import with_index
from surestat.operators._input.table import SOURCE, Layout, find_clock
from surestat.operators._input.times import AS_THEY_STAND, JITTER, usual_step


class Snapshots(NamedTuple):
    """Trajectories, each (times, points), and the steps in time and space if a table gave them."""

    trajectories: list[Floats]
    dt: float | None
    dx: float | None


def snapshots_from_table(
    table: Any,
    *,
    time: Hashable | None = "auto",
    position: Hashable | None = None,
    value: Hashable | None = None,
    record: Hashable | None = None,
) -> Snapshots:
    """Arrange a table for `learn_dynamics`.

    Parameters
    ----------
    table
        A frame or a dict of columns. Without `position`, it has a row for each time, and every
        column but `time` and `record` is a point.
    time
        The column of times; dates count in seconds. ``"auto"`` finds it by its cells or name, and
        None takes the rows as they stand.
    position, value
        The columns of a table with a row for each time and point. `value` may be left out if only
        one column remains.
    record
        The column that tells trajectories apart.

    Returns
    -------
    Snapshots
        The `trajectories`, with NaN for what the table lacks, and the steps `dt` and `dx`.
    """
    table = with_index(table)
    clock = find_clock(Layout((), {}, (position, value), time, record), table)
    if clock is None and position is not None:
        raise InputError("A table with a row for each position needs a time column; name it.")
    keys = [key for key in (clock and clock.name, position, record) if key is not None]
    used = [column.name for column in to_columns(table, SOURCE, keys)]
    values = [name for name in column_names(table, SOURCE) if name not in used]
    if value is not None:
        values = [value]
    elif len(values) > 1 and _counts_rows(to_columns(table, SOURCE, values[:1])[0].values):
        values = values[1:]
    if (len(values) > 1) == (position is not None) or not values:
        raise InputError(
            f"The table has the value columns {listing(values)}. Give a column for each point, or "
            "else name the one column of values and the column of positions."
        )
    beside = () if position is None else (position,)
    layout = Layout(tuple(values), {}, beside, clock and clock.name, record)
    records = list(layout.split(table).values())
    if clock is None:
        first, second = records[0][:2]
        if time is not None and _rises_evenly(first) and not _rises_evenly(second):
            raise InputError(
                f"The column {values[0]!r} rises evenly, like a time rather than a point of the "
                f"field. Name it as time. {AS_THEY_STAND}"
            )
        return Snapshots([rows.T for rows in records], None, None)
    dt = usual_step(np.unique(rows[-1]) for rows in records)
    if position is None:
        return Snapshots([_from_wide(rows, dt, clock.name) for rows in records], dt, None)
    dx = usual_step(np.unique(rows[1]) for rows in records)
    steps = {clock.name: dt, position: dx}
    return Snapshots([_from_long(rows, steps) for rows in records], dt, dx)


def _counts_rows(values: Floats) -> bool:
    """Whether a column is the row numbers that pandas and R write in front of a table."""
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _rises_evenly(values: Floats) -> bool:
    steps = np.diff(values)
    return bool(
        len(steps) > 2 and steps[0] > 0 and np.allclose(steps, steps[0], rtol=JITTER / 10, atol=0)
    )


def _from_wide(rows: Floats, dt: float, time: Hashable) -> Floats:
    times = _indices(rows[-1], dt, time)
    if len(np.unique(times)) < len(times):
        raise InputError(
            f"The column {time!r} repeats a time. Name the column of positions if there is a row "
            "for each, or that of records if there are several trajectories."
        )
    field = _gaps(times.max() + 1, len(rows) - 1)
    field[times] = rows[:-1].T
    return field


def _from_long(rows: Floats, steps: dict[Hashable, float]) -> Floats:
    (time, dt), (position, dx) = steps.items()
    times, points = _indices(rows[2], dt, time), _indices(rows[1], dx, position)
    field = _gaps(times.max() + 1, points.max() + 1)
    if len(np.unique(np.ravel_multi_index((times, points), field.shape))) < len(times):
        raise InputError(
            f"Two rows have the same {time!r} and {position!r}. If the table holds several "
            "trajectories, name their column as record."
        )
    field[times, points] = rows[0]
    return field


def _indices(coordinates: Floats, step: float, name: Hashable) -> Integers:
    """Return each coordinate's number of steps from the least."""
    distinct, inverse = np.unique(coordinates, return_inverse=True)
    steps = np.diff(distinct) / step
    whole = np.rint(steps)
    if np.isnan(distinct[-1]) or not ((whole >= 1) & (np.abs(steps - whole) <= JITTER)).all():
        raise InputError(f"The values of {name!r} do not lie on an even grid; resample the table.")
    return np.append(0, whole.cumsum()).astype(np.intp)[inverse]


def _gaps(times: int, points: int) -> Floats:
    remedy = "Label the stretches as separate records."
    check_memory("Filling the gaps between the snapshots", 8.0 * times * points, remedy)
    return np.full((times, points), np.nan)
