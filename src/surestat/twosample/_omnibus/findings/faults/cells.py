"""Which cell of a suspect row is the odd one, and what the rest of the row predicts for it.

One wrong cell makes its neighbours look wrong too. So each cell in question is replaced by its
prediction in turn, and the odd cell is the one whose repair leaves the row least surprising.
"""

import datetime
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from surestat._core.data.columns import Column
from surestat._core.types import Floats, Integers, Mask
from surestat.twosample._omnibus.features.fitting import Features
from surestat.twosample._omnibus.features.surprise.scores import SurpriseModel
from surestat.twosample._omnibus.features.surprise.variables import (
    FIRST,
    GAP,
    SINGLE,
    Number,
    Reading,
    Text,
)
from surestat.twosample._omnibus.findings.faults.suspects import Flagged, Tail

Cell: TypeAlias = float | str | bool | datetime.datetime | None

_MOST_REPAIRS = 5
_CONFIDENT = 0.5
_FEW_VALUES = 32
_FAR_OFF = 10.0  # mean absolute residuals
_IN_A_TAIL = 3.0  # The cost of a value that is odd by itself, on the scale of a log likelihood.
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799  # of the years 1 to 9999
_ALONE = ("high", "low", "rare", "missing")


@dataclass(frozen=True)
class Suspect:
    """A row that is of a kind found in its own sample far more than in the other.

    Attributes
    ----------
    sample, row
        0 for x or 1 for y, and the row's position there, counted from 0.
    column
        The odd cell's column, or None if it is the whole row that stands out.
    value
        The odd cell's value, or None for a gap.
    expected
        What the rest of the row predicts for it, or None if no one value is likely.
    reason
        "extreme value", "rare value", "missing", "does not fit its row", "unusual row",
        "moved with its segment", "repeated row" or "example".
    """

    sample: int
    row: int
    column: Hashable | None
    value: Cell
    expected: Cell
    reason: str


def describe_suspects(
    features: Features, flagged: Flagged, x_rows: int
) -> tuple[list[Suspect], Integers]:
    """Describe each flagged row. Also return the variable of its odd cell, or -1."""
    model, rows = features.of_rows.surprise, flagged.rows
    reasons, odd = np.full(len(rows), "unusual row", object), np.full(len(rows), -1)
    predicted: dict[int, Floats] = {}
    of_cells = [tail for tail in flagged.tails if tail.score.variable is not None]
    if of_cells:
        readings = model.read(model.cells(flagged.columns))
        predicted = {j: _predict(features, j, readings) for j in _in_question(model, of_cells)}
        costs = np.array([_cost(model, of_cells, readings, *pair) for pair in predicted.items()])
        # One fault usually accounts for all the rows, so each row leans towards the others' answer.
        leaning = costs.mean(axis=1, keepdims=True)
        costs[_cannot_be_odd(model, readings, predicted)] = np.inf
        best = np.array([*predicted])[(costs + leaning).argmin(axis=0)]
        has_cell = np.isin(rows, np.concatenate([tail.rows for tail in of_cells]))
        has_cell &= np.isfinite(costs).any(axis=0)
        odd[has_cell], reasons[has_cell] = best[has_cell], "does not fit its row"
    for tail in reversed(flagged.tails):
        members, (reason, j) = np.isin(rows, tail.rows), tail.score
        if reason == "repeated row":
            odd[members], reasons[members] = -1, reason
        elif reason == "moved":
            reasons[members] = "moved with its segment"
        elif reason in _ALONE:
            reasons[members & (odd == j)] = "rare value" if reason == "rare" else "extreme value"

    suspects = []
    for i, (row, j) in enumerate(zip(rows.tolist(), odd.tolist(), strict=True)):
        place = (0, row) if row < x_rows else (1, row - x_rows)
        if j < 0:
            suspects.append(Suspect(*place, None, None, None, reasons[i]))
            continue
        variable = model.variables[j]
        column = flagged.columns[variable.position]
        value = to_cell(column, column.values[i])
        expected = _expected(variable, column, predicted[j][i])
        reason = "missing" if value is None else reasons[i]
        suspects.append(Suspect(*place, column.name, value, expected, reason))
    return suspects, odd


def to_cell(column: Column, value: float) -> Cell:
    """Return one of a column's values as the user wrote it."""
    if np.isnan(value):
        return None
    if column.kind == "category":
        return column.levels[int(value)]
    if column.kind == "date" and _FIRST_SECOND <= value <= _LAST_SECOND:
        return datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=round(value))
    return bool(value > 0.5) if column.kind == "boolean" else float(value)


def _expected(variable: Number | Text, column: Column, cell: float) -> Cell:
    if isinstance(variable, Number):
        return to_cell(column, cell)
    return variable.levels[int(cell) - FIRST] if cell >= FIRST else None


def _in_question(model: SurpriseModel, tails: Sequence[Tail]) -> list[int]:
    """Return the variables of the tails, the clearest first, and then those that predict them."""
    own = [j for tail in tails if (j := tail.score.variable) is not None]
    unlikely = [tail.score.variable for tail in tails if tail.score.reason == "unlikely"]
    contexts = [
        f.variable for m in model.contexts if m.target.variable in unlikely for f in m.context
    ]
    apart = [tail.score.variable for tail in tails if tail.score.reason == "apart"]
    partners = [
        f.partner for f in model.additive.scored if f.target in apart and f.partner is not None
    ]
    return list(dict.fromkeys(own + partners + contexts))[:_MOST_REPAIRS]


def _predict(features: Features, j: int, readings: Sequence[Reading]) -> Floats:
    """Return variable j's predicted cells: a mode if one is likely, or else by the regression."""
    model, rows = features.of_rows.surprise, len(readings[0].codes)
    variable = model.variables[j]
    counts = np.append(variable.counts, 0)
    codes, chances = np.full(rows, FIRST), np.full(rows, counts[FIRST] / counts.sum())
    if j in model.additive.full and model.additive.full[j].explained > _CONFIDENT:
        chances[:] = 0  # The commonest value says less than a good regression.
    for context in model.contexts:
        if (context.target.variable, context.target.kind) == (j, "value"):
            codes, chances = context.modes(features.fitted.readings, readings)
    is_likely = (chances >= _CONFIDENT) & (codes >= FIRST)
    if isinstance(variable, Text):
        return np.where(is_likely, codes, FIRST - 1.0)
    cells = np.full(rows, variable.centre)
    if j in model.additive.full:
        cells += variable.scale * model.additive.predict(j, readings)
    if 0 < _count_values(variable) < _FEW_VALUES and len(variable.labels):
        cells = variable.labels[np.abs(cells[:, None] - variable.labels).argmin(axis=1)]
    cells[is_likely] = variable.labels[codes[is_likely] - FIRST]
    return cells


def _count_values(variable: Number | Text) -> int:
    return int(variable.counts[SINGLE]) + len(variable.counts) - FIRST


def _cannot_be_odd(
    model: SurpriseModel, readings: list[Reading], predicted: dict[int, Floats]
) -> Mask:
    """Say which (variables, rows) cells are as predicted, or close beside one that is far off."""
    fits = zip(model.additive.scored, np.abs(model.additive.residuals(readings)), strict=True)
    sizes = {fit.target: size for fit, size in fits if fit.partner is None}
    largest = np.max([np.zeros(len(readings[0].codes)), *sizes.values()], axis=0)
    masks = []
    for j, cells in predicted.items():
        (codes, values), own = model.variables[j].read(cells), readings[j]
        mask = values == own.values if len(values) else (codes == own.codes) & (codes >= FIRST)
        if j in sizes and _count_values(model.variables[j]) >= _FEW_VALUES:
            mask |= (largest > _FAR_OFF) & (sizes[j] < largest / 2)
        masks.append(mask & (own.codes != GAP))
    return np.array(masks)


def _cost(
    model: SurpriseModel, tails: Sequence[Tail], readings: list[Reading], j: int, cells: Floats
) -> Floats:
    """Return how surprising each row is once variable j holds `cells`."""
    repaired = [*readings[:j], model.variables[j].read(cells), *readings[j + 1 :]]
    residuals = model.additive.residuals(repaired)
    # The log likelihood of Student's t on three degrees of freedom.
    is_full = np.array([fit.partner is None for fit in model.additive.scored], bool)
    cost = 2 * np.log1p(np.square(residuals[is_full]) / 3).sum(axis=0)
    # Some value of a continuous column always fits. That one of a few levels does is evidence.
    cost += np.log(np.clip(_count_values(model.variables[j]), 1, _FEW_VALUES))
    least = {tail.score: tail.least for tail in tails if tail.score.reason in _ALONE}
    for score, values in model.scores(repaired, residuals, 0):
        if score.variable != j and score.reason.startswith("unlikely"):
            cost += np.maximum(values, 0)
        elif score.variable != j and score in least:
            cost += _IN_A_TAIL * (values >= least[score])
    return cost
