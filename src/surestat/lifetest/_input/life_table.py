"""Life tables: repeated inspections of the same units, as one binomial cell for each inspection.

A cell holds the units that were still working at the previous inspection. The product of these
conditional binomials is the multinomial likelihood of the intervals (Meeker and Escobar 1998,
chapter 3).
"""

from typing import Literal, NamedTuple

import numpy as np

from surestat._core.errors import InputError
from surestat._core.types import Floats, Mask
from surestat.lifetest._input.stress import Stress, describe, show_condition
from surestat.lifetest._input.tally import merge

# More distinct intervals than this come from no common schedule.
_MOST_INSPECTIONS = 20_000


class LifeTable(NamedTuple):
    """`settings` holds the factors and then the time; `counts` the failures and survivors."""

    settings: Floats
    start: Floats
    counts: Floats


def from_readouts(factors: tuple[Stress, ...], settings: Floats, counts: Floats) -> LifeTable:
    """Convert counts of the units that have failed so far, and of those that have not."""
    order = np.lexsort(settings[::-1])
    settings, (failed, working) = settings[:, order], counts[:, order]
    later, tested = _follows(settings), failed + working
    before = _previous(failed, later)
    faults = {
        "the number tested changes": later & (tested != _previous(tested, later)),
        "the number failed falls": failed < before,
    }
    for fault, where in faults.items():
        if where.any():
            *condition, time = settings[:, where.argmax()]
            place = describe(show_condition(factors, np.array(condition)), " and ")
            raise InputError(
                f"At time {time:g}{place}, {fault}. Cumulative readouts give the units failed so "
                "far, of those tested at the start, for one group at each stress. For withdrawn "
                "units, several groups or failures since the last readout, use observed='interval'."
            )
    return _at_risk(settings, later, np.array([failed - before, working]))


def from_intervals(settings: Floats, start: Floats, counts: Floats) -> LifeTable | None:
    """Convert intervals of failure and times of survival, if they follow common inspections."""
    if len(start) > _MOST_INSPECTIONS or (start == settings[-1]).any():
        return None
    # Each start is an inspection too.
    starts = np.vstack([settings[:-1], start])[:, start > 0]
    padded = np.hstack([counts, np.zeros((2, starts.shape[1]))])
    table, (failed, withdrawn) = merge(np.hstack([settings, starts]), padded)
    later = _follows(table)
    previous = _previous(table[-1], later)
    inspections = set(zip(*table.tolist(), previous.tolist(), strict=True))
    failing = np.vstack([settings, start])[:, counts[0] > 0]
    if not inspections.issuperset(zip(*failing.tolist(), strict=True)):
        return None
    # Narrow intervals around single failures do not overlap either, but leave gaps between them.
    if 2 * np.count_nonzero(later & (failed == 0)) > np.count_nonzero(failed):
        return None
    leaving, group = (failed + withdrawn).cumsum(), np.cumsum(~later) - 1
    still_there = leaving[np.append(~later[1:], True)][group] - leaving
    return _at_risk(table, later, np.array([failed, withdrawn + still_there]))


def as_readouts(settings: Floats, counts: Floats) -> Literal["cumulative", "interval"] | None:
    """Return how sorted one-shot cells would be given, if they could be readouts of the same units.

    Readouts from which units leave, withdrawn or failed, have to be given as intervals.
    """
    later, tested = _follows(settings), counts[0] + counts[1]
    if not later.any() or tested[later].max() <= 1:
        return None
    left, failed_before = (_previous(tested, later) - tested)[later], _previous(counts[0], later)
    if (counts[0] >= failed_before).all() and (left >= 0).all():
        return "interval" if left.any() else "cumulative"
    return "interval" if (left >= failed_before[later]).all() else None


def _follows(settings: Floats) -> Mask:
    """Return whether each sorted row has the factors of the row before it."""
    return np.append(False, (settings[:-1, 1:] == settings[:-1, :-1]).all(axis=0))


def _previous(values: Floats, later: Mask) -> Floats:
    return np.append(0.0, values[:-1]) * later


def _at_risk(settings: Floats, later: Mask, counts: Floats) -> LifeTable:
    used = counts.any(axis=0)
    return LifeTable(settings[:, used], _previous(settings[-1], later)[used], counts[:, used])
