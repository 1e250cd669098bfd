"""From a tally to cells, in the simplest form that holds the observations."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from surestat._core.errors import NoEstimateError
from surestat._core.types import Floats
from surestat.lifetest._input import life_table
from surestat.lifetest._input.cells import JUST_AFTER_ZERO, Cells
from surestat.lifetest._input.durations import SECONDS, natural_unit
from surestat.lifetest._input.roles import Roles
from surestat.lifetest._input.stress import with_known_slopes
from surestat.lifetest._input.tally import Tally


class _Form(NamedTuple):
    """The fields of `Cells` that depend on the kind of observation. Lots are among `settings`."""

    settings: Floats
    start: Floats | None
    counts: Floats
    scheduled: bool
    at_time_zero: tuple[float, float] = (0.0, 0.0)


def to_cells(tally: Tally, roles: Roles, stresses: int, fixed: Mapping[Any, float] | None) -> Cells:
    """Return the cells of a tally whose first factors are so many `stresses`."""
    factors, settings, counts, observed = (
        tally.factors,
        tally.settings,
        tally.counts,
        roles.observed,
    )
    assert observed != "auto"
    for factor, row in zip(factors, settings, strict=False):
        factor.check_temperature_unit(row)
    unit = natural_unit(settings[len(factors)]) if tally.durations else None
    if unit:
        settings = np.vstack([settings[: len(factors)], settings[len(factors) :] / SECONDS[unit]])

    if observed == "cumulative":
        form = _after_time_zero(_Form(*life_table.from_readouts(factors, settings, counts), True))
    elif observed == "interval":
        form = _simplest(_after_time_zero(_Form(settings[:-1], settings[-1], counts, False)))
    else:
        form = _after_time_zero(_Form(settings, None, counts, observed == "one-shot"))

    settings, start, counts, scheduled, at_time_zero = form
    recounted = counts[:, start > 0].sum() if scheduled and start is not None else 0.0
    if at_time_zero[0] and start is not None:
        # Where the duds were counted at time 0, every other unit is known to have worked then.
        first = (start == 0) & (scheduled | (counts[0] > 0))
        working = counts[:, first].sum() if scheduled else 0.0
        start = np.where(first, JUST_AFTER_ZERO, start)
        at_time_zero, recounted = (at_time_zero[0], working), recounted + working
    has_lots = len(factors) > stresses
    return Cells(
        with_known_slopes(factors[:stresses], fixed),
        "time" if observed == "interval" else roles.time,
        np.delete(settings, -2, axis=0) if has_lots else settings,
        counts,
        observed,
        scheduled,
        start,
        settings[-2].astype(np.intp) if has_lots else None,
        factors[-1] if has_lots else None,
        at_time_zero,
        recounted,
        unit,
    )


def _after_time_zero(form: _Form) -> _Form:
    """Set aside the rows at time 0, where log time is infinite."""
    settings, start, counts, scheduled, _ = form
    if np.count_nonzero(settings[-1]) == counts.shape[1]:
        return form
    later = settings[-1] > 0
    if not later.any():
        raise NoEstimateError("Every time is 0, so life cannot be estimated.")
    dead, working = counts[:, ~later].sum(axis=1).tolist()
    # Only a one-shot device is used up by showing that it worked at time 0.
    at_time_zero = (dead, working if scheduled and start is None else 0.0)
    start = None if start is None else start[later]
    return _Form(settings[:, later], start, counts[:, later], scheduled, at_time_zero)


def _simplest(intervals: _Form) -> _Form:
    """Recognise exact times, common inspections and one-shot counts among intervals."""
    settings, start, counts, _, at_time_zero = intervals
    assert start is not None
    if ((start == settings[-1]) | (counts[0] == 0)).all():
        return intervals._replace(start=None)
    if table := life_table.from_intervals(settings, start, counts):
        return _Form(*table, True, at_time_zero)
    return intervals if start.any() else intervals._replace(start=None, scheduled=True)
