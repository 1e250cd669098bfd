"""Regressors made from the time alone: season, weekday, time of day and trend.

An input and an output that follow the same calendar are correlated whether or not one acts on the
other. These columns let the regression take that part out (Peng, Dominici and Louis, 2006).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surestat._core.types import Floats

_DAY = 86_400.0
_YEAR = 365.2425 * _DAY
# The numbers of harmonics on offer for a cycle, and of cosines for a curved trend.
_HARMONICS = (1, 2, 4, 6)
_COSINES = (2, 4, 8, 16)


@dataclass(frozen=True)
class Calendar:
    """The terms that suit records from `first` to `last`, in steps of `step`.

    Times are seconds since 1970 if they are `dated`. Other times offer only a trend.
    """

    first: float
    last: float
    step: float
    dated: bool

    def columns(self, times: Floats) -> Floats:
        """Return every term at these times, (terms, times)."""
        return np.vstack([columns for _, columns, _ in self._groups(times)])

    def choices(self) -> dict[str, list[range]]:
        """Return for each group the sets of its columns that may be used, from small to large."""
        choices, start = {}, 0
        for name, columns, sets in self._groups(np.array([self.first])):
            choices[name] = [range(start + part.start, start + part.stop) for part in sets]
            start += len(columns)
        return choices

    def _groups(self, times: Floats) -> Iterator[tuple[str, Floats, list[range]]]:
        span = self.last - self.first if self.dated else 0.0
        if span >= _YEAR - 2 * self.step and self.step < _YEAR / 2.5:
            yield "season", *_cycle(self._years(times), _YEAR / self.step)
        if span >= 14 * _DAY and self.step < 1.5 * _DAY:
            weekday = np.floor(times / _DAY + 1e-6) % 7
            yield "weekday", np.equal.outer(np.arange(6), weekday).astype(float), [range(6)]
        if span >= 2 * _DAY and self.step < _DAY / 1.5:
            yield "time of day", *_cycle(times / _DAY, _DAY / self.step)
        yield "trend", *_trend((times - self.first) / (self.last - self.first))

    def _years(self, times: Floats) -> Floats:
        # Months and quarters come round exactly, though their lengths differ.
        if self.step >= 28 * _DAY:
            return np.round((times - self.first) / (_YEAR / 12)) / 12
        return times / _YEAR


def _cycle(turns: Floats, points: float) -> tuple[Floats, list[range]]:
    """Return cosines and sines, up to the highest harmonic that `points` a turn can show."""
    count = min(round(points) // 2, _HARMONICS[-1])
    angle = 2 * np.pi * (turns - np.floor(turns))
    cosine, columns = np.cos(angle), np.empty((2 * count, len(turns)))
    _multiples(columns[::2], cosine, 1.0, cosine)
    _multiples(columns[1::2], cosine, 0.0, np.sin(angle))
    return columns, [range(2 * size) for size in sorted({min(size, count) for size in _HARMONICS})]


def _trend(position: Floats) -> tuple[Floats, list[range]]:
    """Return a line, which goes on beyond the records, and a curve, which stays at its ends."""
    held, columns = position.clip(0, 1), np.empty((2 + _COSINES[-1], len(position)))
    columns[0], columns[1], cosine = position - 0.5, held - 0.5, np.cos(np.pi * held)
    _multiples(columns[2:], cosine, 1.0, cosine)
    return columns, [range(1), *(range(1, 2 + count) for count in _COSINES)]


def _multiples(rows: Floats, cosine: Floats, zeroth: float, first: Floats) -> None:
    """Fill `rows` with cos or sin of 1, 2, ... times an angle, by Chebyshev's recurrence."""
    rows[0], twice = first, 2 * cosine
    for k in range(1, len(rows)):
        np.multiply(twice, rows[k - 1], out=rows[k])
        rows[k] -= rows[k - 2] if k > 1 else zeroth
