"""The surprise scores of a row, and the rows at which each exceeds its threshold.

Only those rows matter to the test, and lists of them add up over partitions like any other sum.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from surestat._core.data.columns import Column
from surestat._core.types import Floats, Integers, Mask
from surestat.twosample._omnibus.features.encoding import Encoding
from surestat.twosample._omnibus.features.surprise.additive import (
    AdditiveModel,
    choose_terms,
    count_ramps,
    fit_additive,
)
from surestat.twosample._omnibus.features.surprise.contexts import ContextModel, fit_contexts
from surestat.twosample._omnibus.features.surprise.variables import (
    GAP,
    SINGLE,
    Number,
    Reading,
    Variable,
    fit_number,
    fit_text,
)

# Of a cell alone: "high", "low", "missing" and "rare". Given the other columns: "above" and "below"
# its regression, "apart" from its partner, and "unlikely" or an "unlikely gap" in its context. Of
# a row: an "odd row" has large residuals throughout, and a "repeated row" has copies. "moved" is
# no score: it marks the rows of a segment that shifted.
Reason = Literal[
    "high",
    "low",
    "missing",
    "rare",
    "above",
    "below",
    "apart",
    "unlikely",
    "unlikely gap",
    "odd row",
    "repeated row",
    "moved",
]

_MOST_VARIABLES = 256
_ROWS_A_VARIABLE = 3
# The longest tail holds the smaller share of the rows, within these sizes, and never more than the
# larger share. Smooth features see a change in more rows than that.
_TAIL_SHARES = (0.001, 0.1)
_TAIL_ROWS = (600, 5000)
_NARROW = 16  # With more variables than this, the tails shrink in proportion.
_ROW_HASH = 1_099_511_628_211  # The 64-bit prime of the Fowler-Noll-Vo hash.


class Score(NamedTuple):
    """What a score measures, and of which variable. A score of the whole row has none."""

    reason: Reason
    variable: int | None


@dataclass(frozen=True)
class Exceedances:
    """Entries ``(score, value, row)`` whose value is above the score's threshold."""

    scores: Integers
    values: Floats
    rows: Integers

    @classmethod
    def join(cls, parts: Sequence["Exceedances"]) -> "Exceedances":
        """Put lists end to end."""
        fields = zip(*((part.scores, part.values, part.rows) for part in parts), strict=True)
        return cls(*map(np.concatenate, fields))

    def ranking(self) -> Integers:
        """Return the order of the entries by score, then by falling value."""
        # The bits of a float sort as its value does, once those of a negative one are flipped.
        bits = (-self.values).view(np.int32).astype(np.int64)
        return np.argsort((self.scores << 32) + (bits ^ (bits >> 31 & 0x7FFFFFFF)))

    def take(self, entries: Integers) -> "Exceedances":
        """Return some of the entries."""
        return Exceedances(self.scores[entries], self.values[entries], self.rows[entries])


@dataclass(frozen=True)
class SurpriseModel:
    """The predictors of the cells, and each score's threshold."""

    variables: list[Variable]
    additive: AdditiveModel
    contexts: list[ContextModel]
    thresholds: dict[Score, float]

    def cells(self, columns: Sequence[Column]) -> list[Floats]:
        """Return the variables' columns in the form that `read` takes."""
        return [variable.cells(columns[variable.position]) for variable in self.variables]

    def read(self, cells: Sequence[Floats]) -> list[Reading]:
        """Return each variable's reading of some rows."""
        return [variable.read(own) for variable, own in zip(self.variables, cells, strict=True)]

    def exceedances(self, cells: Sequence[Floats], wanted: Mask) -> Exceedances:
        """Score the `wanted` rows, which are not fitting rows, and keep the tails."""
        rows = np.flatnonzero(wanted)
        if not len(rows):
            return Exceedances(rows, np.empty(0, np.float32), rows)
        readings = self.read([own.take(rows) for own in cells])
        found = self.above_thresholds(self.scores(readings, self.additive.residuals(readings), 0))
        return replace(found, rows=rows[found.rows])

    def above_thresholds(self, scores: Iterator[tuple[Score, Floats]]) -> Exceedances:
        """Return the entries of each score that exceed its threshold."""
        parts = []
        for number, (score, values) in enumerate(scores):
            rows = np.flatnonzero(values > self.thresholds[score])
            parts.append(
                Exceedances(np.full(len(rows), number), values[rows].astype(np.float32), rows)
            )
        return Exceedances.join(parts)

    def scores(
        self, readings: Sequence[Reading], residuals: Floats, own: int
    ) -> Iterator[tuple[Score, Floats]]:
        """Yield every score of some rows. `own` is 1 for the fitting rows, and otherwise 0."""
        for j, (variable, (codes, values)) in enumerate(zip(self.variables, readings, strict=True)):
            yield Score("missing", j), (codes == GAP).astype(np.float32)
            if isinstance(variable, Number):
                yield Score("high", j), values
                yield Score("low", j), -values
            if variable.counts[SINGLE] <= _TAIL_SHARES[1] * variable.counts.sum():
                others = variable.counts.astype(np.float32) - own
                others[[GAP, SINGLE]] = np.inf, 0
                yield Score("rare", j), -others.take(codes)
        for fit, residual in zip(self.additive.scored, residuals, strict=True):
            if fit.partner is None:
                yield Score("above", fit.target), residual
                yield Score("below", fit.target), -residual
            else:
                yield Score("apart", fit.target), np.abs(residual)
        for model in self.contexts:
            reason: Reason = "unlikely gap" if model.target.kind == "gap" else "unlikely"
            yield Score(reason, model.target.variable), model.surprise(readings, own)
        if len(residuals) > 1:
            yield Score("odd row", None), np.sqrt(np.square(residuals).mean(axis=0))
        if own:  # Last, since other rows have no such score.
            yield Score("repeated row", None), _count_copies(readings)


@dataclass(frozen=True)
class FittedRows:
    """The pooled fitting rows: their columns, readings, residuals and tails."""

    columns: Sequence[Column]
    readings: list[Reading]
    residuals: Floats
    exceedances: Exceedances


def fit_surprise(
    columns: Sequence[Column], encoding: Encoding, pooled_rows: int
) -> tuple[SurpriseModel, FittedRows]:
    """Fit on the fitting rows, which are in random order and stand for `pooled_rows` rows."""
    rows = len(columns[0].values)
    variables = _fit_variables(columns, encoding)
    readings = [v.read(v.cells(columns[v.position])) for v in variables]
    additive, residuals, scored = fit_additive(choose_terms(variables, rows), readings)
    model = SurpriseModel(variables, additive, fit_contexts(variables, readings), {})

    tail = np.clip(_TAIL_SHARES[0] * pooled_rows, *_TAIL_ROWS) * min(_NARROW / len(variables), 1)
    place = rows - 1 - int(np.ceil(rows * min(tail / pooled_rows, _TAIL_SHARES[1])))

    def with_thresholds() -> Iterator[tuple[Score, Floats]]:
        """Set each score's threshold as it passes, so that no score is computed twice."""
        for score, values in model.scores(readings, scored, 1):
            model.thresholds[score] = float(np.partition(values, place)[place])
            yield score, values

    return model, FittedRows(
        columns, readings, residuals, model.above_thresholds(with_thresholds())
    )


def _fit_variables(columns: Sequence[Column], encoding: Encoding) -> list[Variable]:
    """Of a very wide table, keep the text columns and those that hold the most extreme values."""
    numbers, rows = encoding.numbers, len(columns[0].values)
    grid = numbers.grid
    grids = {j: (grid.centre[i], grid.scale[i]) for i, j in enumerate(numbers.positions)}
    kept, most = range(len(columns)), min(_MOST_VARIABLES, max(rows // _ROWS_A_VARIABLE, 1))
    if len(columns) > most:
        extremes = np.full(len(columns), np.inf)
        with np.errstate(over="ignore"):
            for j, (centre, scale) in grids.items():
                extremes[j] = np.fmax.reduce(np.abs(columns[j].values - centre)) / scale
        kept = np.sort(np.argsort(-extremes, kind="stable")[:most]).tolist()
    ramps = count_ramps(rows, len(kept))
    return [
        fit_number(j, columns[j], *grids[j], ramps) if j in grids else fit_text(j, columns[j])
        for j in kept
    ]


def _count_copies(readings: Sequence[Reading]) -> Floats:
    """Return how many rows equal each row. A value that occurs once makes its row unique."""
    keys, unique = np.zeros(len(readings[0].codes), np.int64), False
    for reading in readings:
        keys, unique = keys * _ROW_HASH + reading.codes, unique | (reading.codes == SINGLE)
    copies = np.ones(len(keys), np.float32)
    _, index, counts = np.unique(keys[~unique], return_inverse=True, return_counts=True)
    copies[~unique] = counts[index]
    return copies
