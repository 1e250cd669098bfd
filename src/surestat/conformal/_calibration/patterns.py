"""One calibration for each pattern of gaps and unseen levels that the training rows never showed.

A row that lacks a column which every training row has is not exchangeable with them. It is ranked
instead among scored rows in which that column is blanked too. Coverage then holds for the pattern,
if the gap is unrelated to the row's values (Zaffran, Dieuleveut, Josse and Romano, 2023).

A row with an unseen level, where no training row has one, is ranked among scored rows whose level
is made unseen too. That set is added to its usual one, so the guarantee needs no further premise.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, TypeVar

import numpy as np

from surestat._core.types import Integers, Mask
from surestat.conformal._calibration.ranking import members
from surestat.conformal._calibration.rows import blankable_columns, blanked, find_gaps
from surestat.conformal._calibration.split import places_in_group
from surestat.conformal._input.rows import take_rows

C = TypeVar("C")
Columns = tuple[int, ...]

# Each new pattern costs a prediction of the scored rows, so it takes at most so many of a group.
_MOST_RESCORED = 999
_MOST_CACHED = 32


class Calibrations(Generic[C]):
    """What ``calibrate(data, target, groups)`` returns for the `scored` rows, by pattern of gaps.

    `data`, `target` and `groups` hold all the training rows, and `scored` is in random order.
    If `data` is an array of codes, `unseen` gives each category's code for an unseen level.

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
        unseen: Mapping[int, int],
    ) -> None:
        self.usual = calibrate(take_rows(data, scored), target[scored], groups[scored])
        self.complete: Mask = find_gaps(data).sum(axis=0) == 0
        self._calibrate, self._columns = calibrate, blankable_columns(data)
        self._unseen = {j: code for j, code in unseen.items() if code not in data[:, j]}
        kept = scored[places_in_group(groups[scored]) < _MOST_RESCORED]
        self._data, self._target, self._groups = take_rows(data, kept), target[kept], groups[kept]
        self._cache: dict[tuple[Columns, Columns], C] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_cache": {}}

    def by_pattern(self, data: Any) -> Iterator[tuple[C, Integers, Any]]:
        """Yield each calibration that new rows need, with those rows' positions and the rows.

        A row with a surprising level comes twice, first with the calibration that is exact for it.
        """
        gaps = self._new_gaps(data)
        unseen = np.zeros_like(gaps)
        for j, code in self._unseen.items():
            unseen[:, j] = data[:, j] == code
        for blank, positions in _patterns(gaps):
            rows = data if len(positions) == len(gaps) else take_rows(data, positions)
            yield self._without(blank, ()), positions, rows
            for hidden, part in _patterns(unseen[positions]):
                if hidden:
                    yield self._without(blank, hidden), positions[part], rows[part]

    def _new_gaps(self, data: Any) -> Mask:
        """Return the gaps in the `complete` columns, which are matched by name if they can be."""
        gaps, places = find_gaps(data), {name: j for j, name in enumerate(blankable_columns(data))}
        if places.keys() >= set(self._columns):
            gaps = gaps[:, [places[name] for name in self._columns]]
        return gaps & self.complete if gaps.shape[1] == len(self.complete) else gaps[:, :0]

    def _without(self, blank: Columns, hidden: Columns) -> C:
        if not (blank or hidden):
            return self.usual
        if (found := self._cache.get((blank, hidden))) is None:
            data = blanked(self._data, blank)
            for j in hidden:
                data[:, j] = self._unseen[j]
            found = self._calibrate(data, self._target, self._groups)
            if len(self._cache) < _MOST_CACHED:
                self._cache[blank, hidden] = found
        return found


def _patterns(marked: Mask) -> Iterator[tuple[Columns, Integers]]:
    """Yield each distinct set of `marked` columns, with the positions of the rows that have it."""
    columns = np.flatnonzero(marked.any(axis=0))
    if not len(columns):
        yield (), np.arange(len(marked))
        return
    patterns, codes = np.unique(marked[:, columns], axis=0, return_inverse=True)
    for code, positions in members(codes.ravel()):
        yield tuple(columns[patterns[code]].tolist()), positions
