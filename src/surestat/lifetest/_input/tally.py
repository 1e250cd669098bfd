"""Counts of failures and survivors by distinct setting.

Every loss is linear in the counts, so merging equal rows changes no answer. Tallies add up, which
is how partitioned data is reduced.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surestat._core.errors import InputError
from surestat._core.types import Floats
from surestat.lifetest._input.cells import check_cell_count
from surestat.lifetest._input.stress import Stress

# Up to this many rows, sorting the floats themselves is faster than coding them first.
_FEW_ROWS = 2_000
# Above this many, rows that are mostly distinct are left unmerged.
_MANY_ROWS = 100_000


@dataclass(frozen=True)
class Tally:
    """Merged rows.

    Attributes
    ----------
    factors
        The stresses, and then the lot if there is one.
    settings : (keys, rows)
        The values of the factors, then the time, then for intervals their start.
    counts : (2, rows)
        Failures, then survivors.
    durations
        Whether the times were durations, which are now seconds.
    """

    factors: tuple[Stress, ...]
    settings: Floats
    counts: Floats
    durations: bool

    def __add__(self, other: "Tally") -> "Tally":
        check_cell_count(self.counts.shape[1] + other.counts.shape[1], len(self.settings))
        factors = tuple(map(_with_all_levels, self.factors, other.factors))
        settings = np.hstack([self._recoded(factors), other._recoded(factors)])
        counts = np.hstack([self.counts, other.counts])
        return Tally(factors, *merge(settings, counts), self.durations or other.durations)

    def with_tested_levels(self) -> "Tally":
        """Forget the levels of categories that no device had."""
        if not any(factor.levels for factor in self.factors):
            return self
        factors = tuple(
            replace(f, levels=tuple(map(f.shown, np.unique(values)))) if f.levels else f
            for f, values in zip(self.factors, self.settings, strict=False)
        )
        return replace(self, factors=factors, settings=self._recoded(factors))

    def _recoded(self, factors: tuple[Stress, ...]) -> Floats:
        settings = self.settings.copy()
        for values, old, new in zip(settings, self.factors, factors, strict=False):
            if old.levels:
                positions = {level: i for i, level in enumerate(new.levels)}
                values[:] = np.take([positions.get(v, -1) for v in old.levels], values.astype(int))
        return settings


def merge(settings: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """Add up the counts of equal settings, in sorted order."""
    rows = settings.shape[1]
    keys: Any = settings
    if rows > _FEW_ROWS:
        keys = []
        for values in settings[::-1]:
            levels = np.unique(values)
            if rows > _MANY_ROWS and 2 * len(levels) > rows:
                return settings, counts  # Sorting would cost more than the few merges save.
            # Small integers sort in linear time.
            keys.insert(0, levels.searchsorted(values).astype(np.min_scalar_type(len(levels))))
    order = np.lexsort(keys[::-1])
    settings, counts = settings.take(order, axis=1), counts.take(order, axis=1)
    differs = (settings[:, 1:] != settings[:, :-1]).any(axis=0)
    if differs.all():
        return settings, counts
    firsts = np.flatnonzero(np.concatenate([[True], differs]))
    return settings[:, firsts], np.add.reduceat(counts, firsts, axis=1)


def _with_all_levels(one: Stress, other: Stress) -> Stress:
    levels = {*one.levels, *other.levels}
    if len({isinstance(level, str) for level in levels}) > 1:
        raise InputError(
            f"Column {one.name!r} holds text in some partitions and numbers in others; "
            "give it one type."
        )
    return replace(one, levels=tuple(sorted(levels)))
