"""Signals with times of their own, placed on one even grid.

The first input sets the grid. Every other value goes to the step in which its time falls, so an
output may be read less often than the input, at other hours, or over another period. A long
pause in the input ends one recording and starts the next, and takes no memory.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from surestat._core.checks import check_memory
from surestat._core.errors import InputError
from surestat._core.types import Floats, Integers
from surestat.operators._input.records import Stack
from surestat.operators._input.times import AS_THEY_STAND, JITTER, Clock, usual_step

# A pause of this many steps starts a new recording.
_LONG_PAUSE = 1024
# So does a pause of this many, if the clock resumes between two steps.
_RESTART = 32
_MONTH = 2_629_800


def step_of(records: Iterable[Floats]) -> float:
    """Return the usual step of the first input. Each record is as for `to_recordings`."""
    return usual_step(np.sort(rows[-1, ~np.isnan(rows[0])]) for rows in records)


def to_recordings(
    rows: Floats, inputs: Sequence[Hashable], clock: Clock | None, label: Hashable = None
) -> tuple[list[Stack], Integers]:
    """Return the recordings of one record, and each row's position among all their points.

    The lines of `rows` are the inputs, the covariates, the output and, with a `clock`, the time.
    A row that lies outside every recording has the position -1.
    """
    labels = None if label is None else np.array([label], dtype=object)

    def stack(lines: Floats, times: Floats | None) -> Stack:
        signals, output = tuple(lines[:-1, None]), lines[-1, None]
        return Stack(signals[: len(inputs)], output, signals[len(inputs) :], times, labels)

    if clock is None:
        return [stack(rows, None)], np.arange(rows.shape[1])
    order = np.argsort(rows[-1], kind="stable")
    signals, times = np.take(rows[:-1], order, axis=1), rows[-1, order]
    if not len(stamps := times[~np.isnan(signals[0])]):
        return [], np.full(len(times), -1)
    grid = _Grid.of(clock, stamps, times)
    positions = grid.locate(times)
    lines = np.full((len(signals), grid.ends[-1]), np.nan)
    for index, (line, values) in enumerate(zip(lines, signals, strict=True)):
        known = ~np.isnan(values)
        _refuse_repeats(clock, times[known])
        if 0 < index < len(inputs):
            _check_same_step(clock, times[known], inputs[0], inputs[index])
        known &= positions >= 0
        _put_means(line, positions[known], values[known])
    if np.isnan(lines[-1]).all() and label is None:
        _refuse_disjoint(clock, stamps, times[~np.isnan(signals[-1])])
    parts = (np.split(part, grid.ends[:-1], axis=1) for part in (lines, grid.times()[None]))
    as_given = np.empty_like(positions)
    as_given[order] = positions
    return list(map(stack, *parts)), as_given


@dataclass(frozen=True, eq=False)
class _Grid:
    """The sorted times of the input, the steps from each to the next, and where recordings end."""

    step: float
    stamps: Floats
    room: Integers
    ends: Integers

    @classmethod
    def of(cls, clock: Clock, stamps: Floats, times: Floats) -> "_Grid":
        """Return the grid. A recording runs on past its last stamp for any `times` just after."""
        _refuse_repeats(clock, stamps)
        steps = np.append(np.diff(stamps) / clock.step, np.inf)
        room = np.rint(steps)
        with np.errstate(invalid="ignore"):
            uneven = ~((room >= 1) & (np.abs(steps - room) <= JITTER))
        last = steps >= np.where(uneven, _RESTART, _LONG_PAUSE)
        if (wrong := uneven & ~last).any():
            first, second = map(clock.moment, stamps[wrong.argmax() :][:2])
            raise InputError(
                f"The time column {clock.name!r} has an irregular step: from {first} to {second} "
                f"is no multiple of the usual {clock.span(1)}. Resample the table to one step. "
                f"{AS_THEY_STAND}"
            )
        reach = stamps[last] + np.minimum(steps[last] - 1, _LONG_PAUSE) * clock.step
        latest = times[np.searchsorted(times, reach, "right") - 1]
        room[last] = 1 + np.nan_to_num(np.floor((latest - stamps[last]) / clock.step + JITTER))
        request = f"Filling the gaps in the time column {clock.name!r}"
        check_memory(request, 64 * room.sum(), "Label the stretches as separate records.")
        whole = room.astype(np.intp)
        return cls(clock.step if clock.step > 0 else 1.0, stamps, whole, whole.cumsum()[last])

    def locate(self, times: Floats) -> Integers:
        """Return the position of the step in which each time falls, or -1."""
        stamps, step, times = self._in_calendar_periods(times) or (
            self.stamps,
            self.step,
            times + JITTER * self.step,
        )
        before = np.searchsorted(stamps, times, "right") - 1
        ahead, room = ((times - stamps[before]) // step).astype(np.intp), self.room[before]
        end = self.room.cumsum()[before]
        # Only the last step of a recording has no next one to bound it.
        outside = ahead >= room
        outside[outside] = np.isin(end[outside], self.ends)
        return np.where((before < 0) | outside, -1, end - np.maximum(room - ahead, 1))

    def times(self) -> Floats:
        """Return the time of every point."""
        starts = np.repeat(self.room.cumsum() - self.room, self.room)
        return np.repeat(self.stamps, self.room) + (np.arange(len(starts)) - starts) * self.step

    def _in_calendar_periods(self, times: Floats) -> tuple[Floats, float, Floats] | None:
        """Count whole months, quarters or years, which may be stamped by either of their ends."""
        length = next((n for n in (1, 3, 12) if abs(self.step / (n * _MONTH) - 1) < 0.03), None)
        if length is None:
            return None
        # Local midnight on the first of a month can lie in the month before in UTC.
        own, others = (
            (seconds + 14 * 3600).astype("datetime64[s]").astype("datetime64[M]").astype(float)
            for seconds in (self.stamps, times)
        )
        periods = own // length
        at_an_end = np.isin(own % length, (0, length - 1)).all()
        if not (at_an_end and np.array_equal(np.diff(periods), self.room[:-1])):
            return None
        return periods, 1.0, others // length


def _put_means(line: Floats, positions: Integers, values: Floats) -> None:
    """Put values at their sorted positions, and the mean where several share a step."""
    if len(positions) > 1 and not np.diff(positions).all():
        positions, starts, counts = np.unique(positions, return_index=True, return_counts=True)
        values = np.add.reduceat(values, starts) / counts
    line[positions] = values


def _refuse_repeats(clock: Clock, times: Floats) -> None:
    if (repeated := np.diff(times) == 0).any():
        raise InputError(
            f"The time column {clock.name!r} repeats {clock.moment(times[repeated.argmax()])}. If "
            "the table holds several records, name their column as record; if the time is spread "
            f"over several columns, join them. {AS_THEY_STAND}"
        )


def _refuse_disjoint(clock: Clock, stamps: Floats, readings: Floats) -> None:
    if len(readings):
        inputs, outputs = (" to ".join(map(clock.moment, t[[0, -1]])) for t in (stamps, readings))
        raise InputError(
            f"The times of the input ({inputs}) and output ({outputs}) do not overlap."
        )


def _check_same_step(clock: Clock, times: Floats, first: Hashable, name: Hashable) -> None:
    ratio = usual_step([times]) / clock.step
    if abs(ratio - 1) > JITTER and len(times) > 10:
        raise InputError(
            f"The input {first!r} has a step of {clock.span(1)} and {name!r} one of "
            f"{clock.span(ratio)}. Resample the inputs to one step, by sums or means as suits them."
        )


def stacked_rows(sources: Sequence[tuple[Floats, Floats]]) -> Floats:
    """Return the rows for `to_recordings` from each signal's own times and values."""
    first = sources[0][0]
    if all(times is first or np.array_equal(times, first) for times, _ in sources):
        return np.array([*(values for _, values in sources), first], dtype=float)
    ends = np.cumsum([len(times) for times, _ in sources])
    rows = np.full((len(sources) + 1, ends[-1]), np.nan)
    for line, end, (times, values) in zip(rows, ends, sources, strict=False):
        own = slice(end - len(times), end)
        line[own], rows[-1, own] = values, times
    return rows
