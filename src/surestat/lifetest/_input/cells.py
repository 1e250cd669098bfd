"""Cells: groups of devices that share their stresses and the times at which they were seen.

Every kind of observation becomes cells of failures and survivors, in one of four forms:

==========  ===========  =========  ==================================================
form        `scheduled`  `start`    a cell counts the devices that
==========  ===========  =========  ==================================================
one-shot    yes          None       had failed by `time`, or had not
life table  yes          given      worked at `start`, and had failed by `time` or not
exact       no           None       failed at `time`, or were still working then
intervals   no           given      failed from `start` to `time`, or worked at `time`
==========  ===========  =========  ==================================================

In a scheduled cell the inspection was planned, so the count of failures is binomial. In the other
forms the times are themselves outcomes.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from surestat._core.checks import check_memory
from surestat._core.types import Floats, Integers, Mask
from surestat.lifetest._input.stress import Stress, show_condition

Observed = Literal["one-shot", "cumulative", "exact", "interval"]

# The start of an interval for a device that was seen to work at time 0, and so is no dud.
JUST_AFTER_ZERO = 1e-300


@dataclass(frozen=True)
class Cells:
    """The settings of each cell, and what was seen there.

    Attributes
    ----------
    settings : (stresses + 1, cells)
        The stresses in the user's units, then the time.
    counts : (2, cells)
        Failures, then survivors.
    observed
        How the user's table was read.
    lot
        Each cell's position in `lots.levels`.
    at_time_zero
        Failures and survivors of inspections at time 0, which tell only of duds.
    recounted
        How many of the counts are of devices that an earlier cell of a life table holds too.
    unit
        The unit of the times, if they were durations.
    """

    stresses: tuple[Stress, ...]
    time_name: Hashable
    settings: Floats
    counts: Floats
    observed: Observed = "one-shot"
    scheduled: bool = True
    start: Floats | None = None
    lot: Integers | None = None
    lots: Stress | None = None
    at_time_zero: tuple[float, float] = (0.0, 0.0)
    recounted: float = 0.0
    unit: str | None = None

    def __len__(self) -> int:
        return self.counts.shape[1]

    @property
    def time(self) -> Floats:
        """The times at which the cells end."""
        return self.settings[-1]

    @property
    def tested(self) -> Floats:
        """The number of devices in each cell."""
        return self.counts[0] + self.counts[1]

    @property
    def devices(self) -> int:
        """The number of distinct devices."""
        return round(self.counts.sum() + sum(self.at_time_zero) - self.recounted)

    @property
    def failures(self) -> int:
        """The number of devices that failed."""
        return round(self.counts[0].sum() + self.at_time_zero[0])

    @property
    def one_shot(self) -> bool:
        """Whether each cell is a binomial count of its own devices."""
        return self.scheduled and self.start is None

    @property
    def binomial(self) -> bool:
        """Whether the counts are independent binomials, as the robust estimator needs."""
        return self.scheduled and self.lot is None

    @property
    def exact(self) -> Mask:
        """Whether each cell's failures happened just at its time."""
        if self.start is None:
            return np.full(len(self), not self.scheduled)
        return self.start == self.time

    @property
    def possible_duds(self) -> float:
        """The failures at time 0, and those known only to have come before some time."""
        first = self.scheduled if self.start is None else self.start == 0
        return float((self.counts[0] * first).sum()) + self.at_time_zero[0]

    @property
    def lot_df(self) -> int:
        """The degrees of freedom between lots: less the mean, and each stress set lot by lot."""
        assert self.lot is not None
        _, first, lot = np.unique(self.lot, return_index=True, return_inverse=True)
        between = zip(self.stresses, self.settings, strict=False)
        return len(first) - 1 - sum(len(s.labels) for s, v in between if (v == v[first][lot]).all())

    def condition(self, cell: int) -> dict[Any, Any]:
        """Return the stresses of one cell, by name."""
        return show_condition(self.stresses, self.settings[:-1, cell])

    def without(self, cell: int) -> "Cells":
        """Return all other cells."""
        arrays = {name: getattr(self, name) for name in ("settings", "counts", "start", "lot")}
        others: Any = {k: np.delete(a, cell, axis=-1) for k, a in arrays.items() if a is not None}
        return replace(self, **others, recounted=max(self.recounted - self.counts[1, cell], 0.0))


def check_cell_count(cells: int, columns: int) -> None:
    """Refuse more distinct cells than a fit with so many `columns` can hold."""
    check_memory(
        f"A fit to {cells:,} distinct cells",
        8 * cells * (3 * columns + 30),
        "Round the times and stresses, so that devices share cells.",
    )
