"""Numbers, cells and models as they are written in sentences."""

import math
from collections.abc import Iterable

import numpy as np

from surestat._core.reporting.summary import format_number
from surestat.lifetest._input.cells import JUST_AFTER_ZERO, Cells
from surestat.lifetest._input.life_table import as_readouts
from surestat.lifetest._input.stress import describe
from surestat.lifetest._model.fitted import FittedModel


def written(number: float) -> str:
    """Write a number so that a reliability near 1 keeps its distance from 1."""
    if math.isinf(number):
        return "infinity" if number > 0 else "minus infinity"
    nines = int(-math.log10(1 - number)) if 0.9 < number < 1 else 0
    return format_number(number, max(4, nines + 2))


def either(words: Iterable[str], conjunction: str = "or") -> str:
    """Join words as in "a, b or c"."""
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def age(time: float, unit: str | None) -> str:
    """Write a time of the data, with its unit if it has one."""
    return format_number(time, 6) + (f" {unit}" if unit else "")


def name_model(fitted: FittedModel) -> str:
    """Name a model and its estimator."""
    model = fitted.model
    features = [f"{model.duds:.2%} duds"] * bool(model.duds) + [f"gamma {fitted.gamma:g}"] * bool(
        fitted.gamma
    )
    return model.family.title + (f" with {either(features, 'and')}" if features else "")


def name_cell(cells: Cells, cell: int) -> str:
    """Say where a cell is, and what was seen in it."""
    time = f"time {age(cells.time[cell], cells.unit)}"
    if cells.start is not None and JUST_AFTER_ZERO < cells.start[cell] < cells.time[cell]:
        time = f"time {age(cells.start[cell], None)} to {age(cells.time[cell], cells.unit)}"
    condition = cells.condition(cell)
    if cells.lots is not None and cells.lot is not None:
        condition[cells.lots.name] = cells.lots.shown(cells.lot[cell])
    counts = f"{cells.counts[0, cell]:,.0f} of {cells.tested[cell]:,.0f} failed"
    return f"{time}{describe(condition, ' and ')} ({counts})"


def reading(cells: Cells) -> str:
    """Say how the table was read."""
    kind, detail = {
        "one-shot": ("one-shot data", "each inspected once"),
        "cumulative": ("cumulative readouts", "each inspected repeatedly"),
        "exact": ("exact failure times", "the others still working"),
        "interval": ("intervals of failure", "the others still working"),
    }[cells.observed]
    lots = f" from {len(cells.lots.levels):,} lots" if cells.lots else ""
    if cells.failures == cells.devices:
        return f"Read as {kind} (all {cells.devices:,} devices{lots} failed)"
    return (
        f"Read as {kind} ({cells.failures:,} of {cells.devices:,} devices{lots} failed, {detail})"
    )


def other_reading(cells: Cells) -> str:
    """Name another reading that one-shot cells could have, or return nothing."""
    if cells.observed != "one-shot":
        return ""
    failed, survived = cells.counts > 0
    settings = cells.settings if cells.lot is None else np.insert(cells.settings, -1, cells.lot, 0)
    readouts, same_units = as_readouts(settings, cells.counts), "If instead the same units were"
    if readouts == "cumulative":
        return (
            f"{same_units} inspected at each time, these are cumulative readouts: pass "
            "observed='cumulative' (--observed cumulative)."
        )
    # Failure times seldom coincide with the time of a survivor.
    if 2 * np.count_nonzero(failed & survived) < np.count_nonzero(failed):
        return (
            "If instead each failure happened just at its time, these are exact times: pass "
            "observed='exact' (--observed exact)."
        )
    if readouts:
        return (
            f"{same_units} inspected at each time, and some left the test, these are readouts: "
            "give each failure's interval, with observed='interval' (--observed interval)."
        )
    return ""
