"""From the user's table to checked cells, for every kind of observation."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from surestat._core.data.columns import Column
from surestat._core.data.partitions import is_partitioned, to_partitions
from surestat._core.data.tables import column_names, has_names, to_columns
from surestat._core.errors import InputError
from surestat._core.types import Floats
from surestat.lifetest._input import values
from surestat.lifetest._input.cells import Cells
from surestat.lifetest._input.forms import to_cells
from surestat.lifetest._input.roles import Roles
from surestat.lifetest._input.stress import Stress, check_laws
from surestat.lifetest._input.tally import Tally, merge


def read_cells(
    data: Any,
    roles: Roles,
    stress: Mapping[Any, str] | None,
    fixed: Mapping[Any, float] | None = None,
) -> Cells:
    """Check a frame, a dict of arrays or partitioned data, and merge its rows into cells."""
    laws = check_laws(stress)
    if is_partitioned(data):
        pieces = to_partitions(data)
        first = replace(pieces, pieces=pieces.pieces[:1])
        roles = roles.settled(first.map(_names)[0])
        sources = (f"partition {i} of the data" for i in range(len(pieces)))
        tally = pieces.sum(partial(_tally, roles=roles, laws=laws), sources)
    else:
        roles = roles.settled(_names(data))
        tally = _tally(data, "the data", roles=roles, laws=laws)
    if not tally.counts.size:
        raise InputError("The data holds no devices; give at least one row with a tested device.")
    return to_cells(tally.with_tested_levels(), roles, len(laws), fixed)


def _names(data: Any) -> list[Hashable]:
    if not has_names(data):
        raise InputError(f"The data is a {type(data).__name__}; give a frame or a dict of arrays.")
    return list(data) if isinstance(data, dict) else column_names(data, "the data")


def _tally(data: Any, source: str, *, roles: Roles, laws: Mapping[Any, str]) -> Tally:
    by_role = roles.names
    names = [*laws, *by_role.values()]
    columns = to_columns(data, source, names, labels=[roles.lot] if "lot" in by_role else ())
    if len({column.name for column in columns}) < len(columns):
        raise InputError(f"One column has two roles among {names}; name each column once.")
    named = dict(zip(by_role, columns[len(laws) :], strict=True))

    factors, settings = [], []
    factor_columns = list(zip(laws.items(), columns, strict=False))
    if "lot" in named:
        factor_columns.append(((roles.lot, "category"), named["lot"]))
    for (name, law), column in factor_columns:
        codes, levels = values.stress_values(column, law, source)
        factors.append(Stress(name, law, levels))
        settings.append(codes)
    times, counts = _outcomes(named, source, exact=roles.observed == "exact")
    table = np.array(settings + times, dtype=float)
    if np.count_nonzero(used := counts[0] + counts[1]) < len(used):
        table, counts = table[:, used > 0], counts[:, used > 0]
    return Tally(tuple(factors), *merge(table, counts), _are_durations(named, source))


def _outcomes(
    named: Mapping[str, Column], source: str, *, exact: bool
) -> tuple[list[Floats], Floats]:
    """Return each row's time (and the start of its interval), and its failures and survivors."""
    devices: Any = 1.0
    if column := named.get("tested") or named.get("count"):
        devices = values.whole_numbers(column, source)
    if "end" in named:
        start, end = values.intervals(named["start"], named["end"], source)
        ended = end < np.inf
        times, failed = [np.where(ended, end, start), start * ended], devices * ended
    else:
        times = [values.times(named["time"], source)]
        if "failed" not in named:
            failed = np.full(len(times[0]), float(exact)) * devices
        elif "tested" in named:
            failed = values.failures(named["failed"], devices, source, advice="")
            if exact:
                values.require_one_outcome(named["failed"], failed, devices, source)
        else:
            advice = "0 or 1 for each row, or name the column that counts the tested devices"
            failed = devices * values.failures(named["failed"], 1.0, source, advice=advice)
    return times, np.array([failed, devices - failed])


def _are_durations(named: Mapping[str, Column], source: str) -> bool:
    if "time" in named:
        return named["time"].duration
    kinds = {named[role].duration for role in ("start", "end") if (named[role].values > 0).any()}
    if len(kinds) > 1:
        raise InputError(f"In {source}, only one of start and end holds durations; give one type.")
    return True in kinds
