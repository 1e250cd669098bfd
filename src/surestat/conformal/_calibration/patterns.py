"""One calibration for each pattern of gaps that the training rows never showed.

A row that lacks a column which every training row has is not exchangeable with them. It is ranked
instead among scored rows in which that column is blanked too. Coverage then holds for the pattern,
if the gap is unrelated to the row's values (Zaffran, Dieuleveut, Josse and Romano, 2023).
"""

from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

import numpy as np

from surestat._core.types import Integers, Mask
from surestat.conformal._calibration.ranking import members
from surestat.conformal._calibration.rows import blankable_columns, blanked, find_gaps
from surestat.conformal._calibration.split import places_in_group
from surestat.conformal._input.rows import take_rows

C = TypeVar("C")

# Each new pattern costs a prediction of the scored rows, so it takes at most so many of a group.
_MOST_RESCORED = 999
_MOST_CACHED = 32


class Calibrations(Generic[C]):
    """What ``calibrate(data, target, groups)`` returns for the `scored` rows, by pattern of gaps.

    `data`, `target` and `groups` hold all the training rows, and `scored` is in random order.

    Attributes
    ----------
    usual
        The calibration on the scored rows as they are.
    complete : (columns,)
        Which of the `blankable_columns` have no gap in any training row.
    """

    def __init__(
        self,
        calibrate: Callable[[Any, Any, Integers], C],
        data: Any,
        target: Any,
        groups: Integers,
        scored: Integers,
    ) -> None:
        self.usual = calibrate(take_rows(data, scored), target[scored], groups[scored])
        self.complete: Mask = find_gaps(data).sum(axis=0) == 0
        self._calibrate, self._columns = calibrate, blankable_columns(data)
        kept = scored[places_in_group(groups[scored]) < _MOST_RESCORED]
        self._data, self._target, self._groups = take_rows(data, kept), target[kept], groups[kept]
        self._cache: dict[tuple[int, ...], C] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_cache": {}}

    def by_pattern(self, data: Any) -> Iterator[tuple[C, Integers, Any]]:
        """Yield each calibration that new rows need, with those rows' positions and the rows."""
        gaps = self._new_gaps(data)
        if not gaps.any():
            yield self.usual, np.arange(len(gaps)), data
            return
        columns = np.flatnonzero(gaps.any(axis=0))
        patterns, codes = np.unique(gaps[:, columns], axis=0, return_inverse=True)
        for code, positions in members(codes.ravel()):
            calibration = self._without(tuple(columns[patterns[code]].tolist()))
            yield calibration, positions, take_rows(data, positions)

    def _new_gaps(self, data: Any) -> Mask:
        """Return the gaps in the `complete` columns, which are matched by name if they can be."""
        gaps, places = find_gaps(data), {name: j for j, name in enumerate(blankable_columns(data))}
        if places.keys() >= set(self._columns):
            gaps = gaps[:, [places[name] for name in self._columns]]
        return gaps & self.complete if gaps.shape[1] == len(self.complete) else gaps[:, :0]

    def _without(self, columns: tuple[int, ...]) -> C:
        if not columns:
            return self.usual
        if (found := self._cache.get(columns)) is None:
            found = self._calibrate(blanked(self._data, columns), self._target, self._groups)
            if len(self._cache) < _MOST_CACHED:
                self._cache[columns] = found
        return found
