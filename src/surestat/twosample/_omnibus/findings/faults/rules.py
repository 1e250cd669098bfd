"""Rules that pick out the part of a table that changed.

A rule is grown one condition at a time, as in subgroup discovery, for as long as a condition gains
more than the best of so many would by chance.
"""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surestat._core.data.columns import Column
from surestat._core.types import Floats, Integers, Mask
from surestat.twosample._omnibus.features.fitting import Features
from surestat.twosample._omnibus.features.surprise.conditions import (
    Condition,
    level_conditions,
    meet,
    quantile_conditions,
)
from surestat.twosample._omnibus.findings.faults.cells import Cell, to_cell

_MOST_CONDITIONS = 2  # added by one call of `grow`
_QUANTILES = tuple(np.arange(1, 20) / 20)
_SMALLEST_LEVEL = 0.002
_MOST_VARIABLES = 40
_MARGIN = 6.0  # on the scale of a squared z-score, beyond what the search gains by chance


@dataclass(frozen=True)
class Segment:
    """The rows that meet all `conditions`, in which `column` changed.

    Attributes
    ----------
    column
    conditions
        Each is ``(column, relation, value)``, with "=", "<=" or ">=". A value of None is a gap.
    share
        The share of the pooled rows that meet them.
    change
        What happened there, in words.
    """

    column: Hashable
    conditions: tuple[tuple[Hashable, str, Cell], ...]
    share: float
    change: str

    def __str__(self) -> str:
        return f"{' and '.join(map(_in_words, self.conditions))}: {self.column}"


# For a rule: the gain with each further condition, and last with none.
Gain = Callable[[Sequence[Condition]], Floats]


@dataclass(frozen=True)
class Rules:
    """The conditions that rules may use: those on any variable that is not `ignored`."""

    features: Features
    ignored: Collection[int]

    @cached_property
    def conditions(self) -> list[Condition]:
        """Levels, and both sides of every twentieth quantile."""
        readings = self.features.fitted.readings
        conditions: list[Condition] = []
        for j, variable in enumerate(self.features.of_rows.surprise.variables[:_MOST_VARIABLES]):
            if j in self.ignored:
                continue
            at_most = list(quantile_conditions(j, variable, readings[j], _QUANTILES))
            conditions += level_conditions(j, variable, _SMALLEST_LEVEL)
            conditions += [*at_most, *(condition._replace(relation=">") for condition in at_most)]
        return conditions

    def masks(self, rows: Integers | slice) -> Mask:
        """Say which conditions hold in some of the fitting rows."""
        return meet(self.conditions, [own.take(rows) for own in self.features.fitted.readings])

    def mask(self, rule: Sequence[Condition]) -> Mask:
        """Return the fitting rows that meet a rule."""
        return np.logical_and.reduce(meet(rule, self.features.fitted.readings))

    @cached_property
    def variables(self) -> Integers:
        """The variable of each condition."""
        return np.array([condition.variable for condition in self.conditions])

    def refine(self, rule: list[Condition], gain: Gain, allowed: Mask) -> list[Condition]:
        """Choose each condition of a tested rule anew, given the others, or drop it."""
        for old in rule[::-1]:
            rule = [condition for condition in rule if condition != old]
            rule += self._best(gain(rule), allowed, _MARGIN / 2)
        return rule

    def grow(self, rule: list[Condition], gain: Gain, allowed: Mask) -> list[Condition]:
        """Add `allowed` conditions while one gains more than its search would by chance."""
        penalty = _MARGIN + 2 * np.log(max(allowed.sum(), 1))
        for _ in range(_MOST_CONDITIONS):
            if not (added := self._best(gain(rule), allowed, penalty)):
                break
            rule = rule + added
        return rule

    def _best(self, gains: Floats, allowed: Mask, penalty: float) -> list[Condition]:
        best = int(np.argmax(np.append(np.where(allowed, gains[:-1] - penalty, -1), gains[-1])))
        return self.conditions[best : best + 1]

    def column(self, j: int) -> Column:
        """Return a variable's column of the fitting rows."""
        return self.features.fitted.columns[self.features.of_rows.surprise.variables[j].position]

    def segment(self, j: int, rule: Sequence[Condition], change: str) -> Segment:
        """Return a rule in the user's terms, with the changed column's own condition last."""
        conditions = []
        for condition in sorted(rule, key=lambda c: (c.variable == j, c.variable)):
            column, relation = self.column(condition.variable), condition.relation
            values = column.values[self.mask([condition])]
            value = to_cell(column, values.min() if relation == ">" else values.max())
            relation = "=" if values.min() == values.max() else relation
            conditions.append((column.name, ">=" if relation == ">" else relation, value))
        return Segment(
            self.column(j).name, tuple(conditions), float(self.mask(rule).mean()), change
        )


def _in_words(condition: tuple[Hashable, str, Cell]) -> str:
    name, relation, value = condition
    return f"{name} is missing" if value is None else f"{name} {relation} {as_text(value)}"


def as_text(value: Cell) -> str:
    """Return a cell as a rule shows it."""
    return f"{value:.7g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00")
