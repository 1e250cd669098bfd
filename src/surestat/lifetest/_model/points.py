"""The likelihood for each form of cells, and the points at which it needs z."""

from typing import NamedTuple

import numpy as np

from surestat._core.types import Floats
from surestat.lifetest._input.cells import Cells
from surestat.lifetest._likelihood.base import Likelihood
from surestat.lifetest._likelihood.binomial import Binomial
from surestat.lifetest._likelihood.failure_times import FailureTimes
from surestat.lifetest._likelihood.intervals import Intervals, Readouts


class Layout(NamedTuple):
    """A kind of likelihood, its flags, and one design for each of a cell's points."""

    kind: type[Likelihood]
    flags: Floats | None
    points: list[Floats]


def layout(cells: Cells, design: Floats) -> Layout:
    """Return the layout of `cells`, whose `design` has log time as its last row."""
    if cells.one_shot:
        return Layout(Binomial, None, [design])
    # z is linear in log time, so a design of only that row gives beta times the entry.
    slope = np.zeros(design.shape)
    slope[-1] = 1.0
    if cells.start is None:
        return Layout(FailureTimes, None, [design, slope])
    exact = cells.exact
    has_start = (cells.start > 0) & ~exact
    width = np.log(cells.time) - np.log(np.where(has_start, cells.start, cells.time))
    start = design.copy()
    start[-1] -= width
    slope[-1, has_start] = width[has_start]
    flags = np.array([has_start, exact], dtype=float)[..., None]
    return Layout(Readouts if cells.scheduled else Intervals, flags, [design, start, slope])


def transformed_points(cells: Cells, z: Floats, power: int) -> Floats:
    """Return what the points would hold if z were z ** power, given what they hold."""
    if cells.one_shot:
        return z**power
    end, *start, slope = z.reshape(-1, len(cells))
    derivative = power * end ** (power - 1) * slope
    if not start:
        return np.concatenate([end**power, derivative])
    difference = np.where(start[0] == end, derivative, end**power - start[0] ** power)
    return np.concatenate([end**power, start[0] ** power, difference])
