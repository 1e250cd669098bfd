"""Cells: groups of devices that share their stresses and their inspection time.

The likelihood is linear in the counts, so merging rows into cells changes no answer. Cells add up,
which is how partitioned data is reduced.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surestat._core.checks import check_memory
from surestat._core.errors import InputError
from surestat._core.types import Floats
from surestat.lifetest._input.stress import Stress, show_condition

# Up to this many rows, sorting the floats themselves is faster than coding them first.
_FEW_ROWS = 2_000
# Above this many, rows that are mostly distinct are left unmerged.
_MANY_ROWS = 100_000


@dataclass(frozen=True)
class Cells:
    """The settings of each cell, and what was seen there.

    Attributes
    ----------
    settings
        Shape (stresses + 1, cells): the stresses in the user's units, then the time.
    counts
        Shape (2, cells): failures, then survivors.
    """

    stresses: tuple[Stress, ...]
    time_name: Hashable
    settings: Floats
    counts: Floats

    def __len__(self) -> int:
        return self.counts.shape[1]

    def __add__(self, other: "Cells") -> "Cells":
        check_cell_count(len(self) + len(other), len(self.settings))
        stresses = tuple(map(_with_all_levels, self.stresses, other.stresses))
        settings = np.hstack([self._recoded(stresses), other._recoded(stresses)])
        counts = np.hstack([self.counts, other.counts])
        return Cells(stresses, self.time_name, *merge(settings, counts))

    @property
    def time(self) -> Floats:
        """The inspection times."""
        return self.settings[-1]

    @property
    def tested(self) -> Floats:
        """The number of devices in each cell."""
        return self.counts[0] + self.counts[1]

    def condition(self, cell: int) -> dict[Any, Any]:
        """Return the stresses of one cell, by name."""
        return show_condition(self.stresses, self.settings[:-1, cell])

    def without(self, cell: int) -> "Cells":
        """Return all other cells."""
        settings, counts = (np.delete(a, cell, axis=1) for a in (self.settings, self.counts))
        return replace(self, settings=settings, counts=counts)

    def with_tested_levels(self) -> "Cells":
        """Forget the levels of categories that no device had."""
        if not any(stress.levels for stress in self.stresses):
            return self
        stresses = tuple(
            replace(s, levels=tuple(map(s.shown, np.unique(values)))) if s.levels else s
            for s, values in zip(self.stresses, self.settings, strict=False)
        )
        return replace(self, stresses=stresses, settings=self._recoded(stresses))

    def _recoded(self, stresses: tuple[Stress, ...]) -> Floats:
        settings = self.settings.copy()
        for values, old, new in zip(settings, self.stresses, stresses, strict=False):
            if old.levels:
                positions = {level: i for i, level in enumerate(new.levels)}
                values[:] = np.take([positions.get(v, -1) for v in old.levels], values.astype(int))
        return settings


def check_cell_count(cells: int, columns: int) -> None:
    """Refuse more distinct cells than a fit with so many `columns` can hold."""
    check_memory(
        f"A fit to {cells:,} distinct cells",
        8 * cells * (3 * columns + 30),
        "Round the times and stresses, so that devices share cells.",
    )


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
