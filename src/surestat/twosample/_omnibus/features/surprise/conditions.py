"""Conditions on one column, of which segments are made: a level, or a side of a quantile."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np

from surestat._core.types import Mask
from surestat.twosample._omnibus.features.surprise.variables import (
    GAP,
    SINGLE,
    Number,
    Reading,
    Variable,
)


class Condition(NamedTuple):
    """``variable relation bound``, where the bound is a code for "=" and else a standardised value.

    A gap meets only ``= GAP``.
    """

    variable: int
    relation: Literal["=", "<=", ">"]
    bound: float


def meet(conditions: Sequence[Condition], readings: Sequence[Reading]) -> Mask:
    """Say which of the (conditions, rows) hold."""
    masks = [np.empty((0, len(readings[0].codes)), bool)]
    for (j, relation), alike in groupby(conditions, lambda condition: condition[:2]):
        (codes, values), bounds = readings[j], [[condition.bound] for condition in alike]
        if relation == "=":
            masks.append(codes.astype(np.int16) == np.array(bounds, np.int16))
        else:
            at_most = values <= np.array(bounds, np.float32)
            masks.append((at_most if relation == "<=" else ~at_most) & (codes != GAP))
    return np.vstack(masks)


def level_conditions(j: int, variable: Variable, least_share: float) -> Iterator[Condition]:
    """Yield "equals" for a gap and each value that has that share of the rows, but not all."""
    shares = variable.counts / variable.counts.sum()
    for code in np.flatnonzero((shares >= least_share) & (shares < 1)).tolist():
        if code != SINGLE:
            yield Condition(j, "=", code)


def quantile_conditions(
    j: int, variable: Variable, reading: Reading, shares: Sequence[float]
) -> Iterator[Condition]:
    """Yield "at most" for the distinct quantiles of a number, below its largest value."""
    if isinstance(variable, Number) and len(variable.knots) > 1:
        ordered = np.sort(reading.values[reading.codes != GAP])
        below_top = ordered[: max(ordered.searchsorted(ordered[-1]), 1)]
        bounds = below_top.take((np.array(shares) * len(ordered)).astype(int), mode="clip")
        yield from (Condition(j, "<=", bound) for bound in dict.fromkeys(bounds.tolist()))
