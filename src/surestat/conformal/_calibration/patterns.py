"""One calibration for each pattern of gaps that the training rows never showed.

A row that lacks a column which every training row has is not exchangeable with them. It is ranked
instead among scored rows in which that column is blanked too. Coverage then holds for the pattern,
if the gap is unrelated to the row's values (Zaffran, Dieuleveut, Josse and Romano, 2023).
"""

from collections.abc import Callable, Hashable, Iterator
from typing import Any, Generic, TypeVar

import numpy as np

from surestat._core.types import Integers
from surestat.conformal._calibration.ranking import members
from surestat.conformal._calibration.rows import blanked, count_rows, find_gaps
from surestat.conformal._calibration.split import places_in_group
from surestat.conformal._input.rows import take_rows

C = TypeVar("C")

# Each new pattern costs a prediction of the scored rows, so it takes at most so many of a group.
_MOST_RESCORED = 999
_MOST_CACHED = 32


class Calibrations(Generic[C]):
    """What ``calibrate(data, target, groups)`` returns for the scored rows, by pattern of gaps.

    `gapped` names the columns in which some training row has a gap. `spare` lists the scored rows
    in random order.
    """

    def __init__(
        self,
        calibrate: Callable[[Any, Any, Integers], C],
        scored: tuple[Any, Any, Integers],
        gapped: frozenset[Hashable],
        spare: Integers,
    ) -> None:
        self.usual = calibrate(*scored)
        spare = spare[places_in_group(scored[2][spare]) < _MOST_RESCORED]
        self._calibrate, self._gapped = calibrate, gapped
        self._data, self._target, self._groups = (take_rows(part, spare) for part in scored)
        self._cache: dict[frozenset[Hashable], C] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_cache": {}}

    def by_pattern(self, data: Any) -> Iterator[tuple[C, Integers, Any]]:
        """Yield each calibration that new rows need, with those rows' positions and the rows."""
        gaps = {name: at for name, at in find_gaps(data).items() if name not in self._gapped}
        if not gaps:
            yield self.usual, np.arange(count_rows(data)), data
            return
        patterns, codes = np.unique(np.column_stack([*gaps.values()]), axis=0, return_inverse=True)
        for code, positions in members(codes.ravel()):
            columns = frozenset(name for name, gap in zip(gaps, patterns[code], strict=True) if gap)
            yield self._without(columns), positions, take_rows(data, positions)

    def _without(self, columns: frozenset[Hashable]) -> C:
        if not columns:
            return self.usual
        if (found := self._cache.get(columns)) is None:
            found = self._calibrate(blanked(self._data, columns), self._target, self._groups)
            if len(self._cache) < _MOST_CACHED:
                self._cache[columns] = found
        return found
