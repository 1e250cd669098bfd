"""The compiled loop that follows piecewise linear paths. `tableau` sets it up and explains it.

Paths advance in the candidate y, not in the loss derivative. Then the new row is always part of
the linear system, and a coordinate whose flip would make that system singular cannot be moving:
saturated lassos, duplicate columns and Huber fits without an inlier need no cases of their own.
"""

from typing import Any

import numpy as np

from surestat._core.execution.jit import compiled
from surestat._core.types import Floats, Integers
from surestat.conformal._homotopy.engine.state import (
    CEILING,
    CENTRING,
    COUNT,
    DIRECT_EFFECT,
    DISTANCE,
    ENDED,
    ERROR,
    EXITS,
    FLOOR,
    FROZEN,
    GIVEN,
    HAT_ENTRY,
    INVERTED_AT,
    LAST_DISTANCE,
    LAST_SCORE,
    LEFT_RADIUS,
    MOVING,
    NEW_INVERSE,
    NOTHING,
    POSITION,
    RETURNS,
    SCORE,
    SCRATCH,
    SIDE,
    SOLVED,
    STATUS,
    STEP_LIMIT,
    STEPS,
    STOP_COUNT,
    VELOCITY,
    Rules,
    Walk,
)

_NOISE = 1e-12  # Relative to the terms of a sum, less than this is rounding.
_ALMOST = 1 - 1e-11  # Shrinks the new row's score, so that rounding cannot undo a tie.


@compiled
def advance(walk: Walk, rules: Rules, first: int) -> tuple[int, int, int]:
    """Walk the paths from number `first` on, until Python must help or empty `found`.

    Return the path to resume at, what it wants (such as a missing column), and how many rows
    of `found` are filled.
    """
    paths, hat_rows, leverages, start, thresholds, lines, flipped = walk[:7]
    matrix, inverse, vectors, slots, store, found = walk[7:]
    sides, width = len(paths) // len(hat_rows), lines.shape[1]
    filled: Any = np.int64(0)  # With a plain constant, numba would compile its callees twice.
    for number in range(first, len(paths)):
        path = paths[number]
        if path[STEPS] == 0:
            _begin(lines, start, hat_rows[number // sides], path[SIDE])
            flipped[0], matrix[0, 0] = 1, 1 + leverages[number // sides]
            inverse[0, 0] = 1 / matrix[0, 0]
        while path[STATUS] < ENDED:
            if filled + width + 2 > len(found):
                return number, NOTHING, filled
            phase = path[STATUS]
            event: Any = np.int64(-1)
            if phase == MOVING:
                rate = _set_velocities(
                    lines, start, flipped, matrix, inverse, vectors, slots, store
                )
                if path[INVERTED_AT] < path[STEPS] and _has_drifted(vectors, flipped[0]):
                    path[INVERTED_AT] = path[STEPS]
                    return number, NEW_INVERSE, filled
                length = (path[LAST_SCORE] - path[SCORE]) / rate if rate > 0 else np.inf
                length, event = _next_event(lines, rules.switching, length)
            else:
                rate, length = _set_frozen_velocities(lines, thresholds[1, 0], path, rules.tie)
            if length >= path[LAST_DISTANCE] - path[DISTANCE]:
                length, event, phase = path[LAST_DISTANCE] - path[DISTANCE], -1, FROZEN
            if event >= 0 and slots[event] < 0:
                return number, event, filled
            if rules.needed > 0:
                swept, filled = _sweep(lines, path, rules, rate, length, found, filled, number)
                if swept < length:
                    length, event, phase = swept, -1, FROZEN
            if _move(lines, start, flipped, path, rules, rate, length) > rules.radius:
                path[STATUS] = LEFT_RADIUS
            elif phase == FROZEN or length == np.inf:
                path[STATUS] = ENDED
            elif phase == CENTRING:
                path[STATUS] = FROZEN
            elif path[SCORE] >= path[LAST_SCORE] * _ALMOST:
                path[STATUS] = rules.last_phase
            elif path[STEPS] > rules.most_steps or flipped[0] == len(matrix):
                path[STATUS] = STEP_LIMIT
            elif event >= 0:
                _cross(lines, thresholds, event)
                if not _flip(lines, flipped, matrix, inverse, vectors, store[slots[event]], event):
                    path[STATUS] = STEP_LIMIT
        count = 0
        for i in range(rules.first_scored, width):
            count += abs(lines[POSITION, i]) + rules.tie >= path[SCORE] * _ALMOST
        path[COUNT] = count
    return len(paths), NOTHING, filled


@compiled
def _begin(lines: Floats, start: Floats, hat_row: Floats, side: float) -> None:
    for line in range(len(start)):
        for i in range(len(hat_row)):
            lines[line, i] = start[line, i]
    for i in range(len(hat_row)):
        lines[HAT_ENTRY, i] = side * hat_row[i]


@compiled
def _solve(matrix: Floats, inverse: Floats, vectors: Floats, size: int) -> float:
    """Solve for GIVEN, and return the size of the solution, from which its rounding follows.

    The second round corrects the first by the matrix itself, so the errors that updates leave in
    the inverse do not pile up in the path.
    """
    magnitude = 0.0
    for i in range(size):
        vectors[SOLVED, i] = 0.0
    for _ in range(2):
        for i in range(size):
            total = vectors[GIVEN, i]
            for j in range(size):
                total -= matrix[i, j] * vectors[SOLVED, j]
            vectors[ERROR, i] = total
        for i in range(size):
            total = vectors[SOLVED, i]
            for j in range(size):
                total += inverse[i, j] * vectors[ERROR, j]
            vectors[SOLVED, i] = total
    for i in range(size):
        magnitude += abs(vectors[SOLVED, i]) * np.sqrt(1 + abs(matrix[i, i]))
    return magnitude


@compiled
def _has_drifted(vectors: Floats, size: int) -> bool:
    """Whether the first round of the last solve was too far off for the second to repair."""
    error = 0.0
    for i in range(size):
        error += abs(vectors[ERROR, i])
    return error > 1e-8


@compiled
def _set_velocities(
    lines: Floats,
    start: Floats,
    flipped: Integers,
    matrix: Floats,
    inverse: Floats,
    vectors: Floats,
    slots: Integers,
    store: Floats,
) -> float:
    """Set each coordinate's velocity per unit of y, and return that of the new row's score."""
    size, velocity = flipped[0], lines[VELOCITY]
    for i in range(size):
        vectors[GIVEN, i] = i == 0
    magnitude = _solve(matrix, inverse, vectors, size)
    rate = vectors[SOLVED, 0]
    for i in range(len(velocity)):
        velocity[i] = -rate * lines[HAT_ENTRY, i]
    for j in range(1, size):
        column, weight = store[slots[flipped[j]]], vectors[SOLVED, j]
        for i in range(len(velocity)):
            velocity[i] -= weight * column[i]
    for j in range(1, size):
        began_inside = start[CEILING, flipped[j]] - start[FLOOR, flipped[j]] < np.inf
        velocity[flipped[j]] = -vectors[SOLVED, j] if began_inside else vectors[SOLVED, j]
    for i in range(len(velocity)):
        velocity[i] = velocity[i] if abs(velocity[i]) > _NOISE * magnitude else 0.0
    if rate > 1e-2 * _NOISE * magnitude**2:
        return rate
    # The fit follows the new row exactly, so nothing between its thresholds can move.
    for i in range(len(velocity)):
        if lines[CEILING, i] - lines[FLOOR, i] < np.inf:
            velocity[i] = 0.0
    return 0.0


@compiled
def _next_event(lines: Floats, switching: int, length: float) -> tuple[float, int]:
    """Return how far it is to the first threshold within `length`, and whose it is (or -1).

    The lowest coordinate wins a tie. That is Murty's rule, which cannot cycle.
    """
    event = -1
    for i in range(switching):
        position, velocity = lines[POSITION, i], lines[VELOCITY, i]
        end = position + length * velocity
        if (end > lines[CEILING, i] or end < lines[FLOOR, i]) and velocity != 0:
            step = (lines[CEILING if velocity > 0 else FLOOR, i] - position) / velocity
            if step < length and length > 0:
                length, event = (step if step > 0 else 0.0), i
    return length, event


@compiled
def _set_frozen_velocities(
    lines: Floats, delta: float, path: Floats, tie: float
) -> tuple[float, float]:
    """Set velocities once the loss derivative is at its bound; return the score's, and a length.

    The slopes are now frozen. So is the intercept, unless no row is an inlier: then a range of
    intercepts is optimal, and taking its middle keeps the fit symmetric in the rows.
    """
    room = np.inf if path[STATUS] == CENTRING else 0.0
    for i in range(lines.shape[1]):
        ahead = path[SIDE] * lines[POSITION, i]
        if ahead > tie - delta * (1 - 1e-9) and ahead - delta < room:
            room = ahead - delta if ahead > delta else 0.0
    for i in range(lines.shape[1]):
        lines[VELOCITY, i] = -path[SIDE] / 2 if room > 0 else 0.0
    return (0.5, room) if path[STATUS] == CENTRING else (1.0, np.inf)


@compiled
def _move(
    lines: Floats,
    start: Floats,
    flipped: Integers,
    path: Floats,
    rules: Rules,
    rate: float,
    length: float,
) -> float:
    """Go `length` further, and return a bound on how far the fit is from the training fit."""
    path[STEPS] += 1
    path[DISTANCE] += length
    if length < np.inf:
        path[SCORE] += rate * length
        for i in range(lines.shape[1]):
            lines[POSITION, i] += length * lines[VELOCITY, i]
    if path[STATUS] != MOVING:
        return np.inf if path[STATUS] == CENTRING and length > 0 else 0.0
    if length == np.inf:
        return np.inf
    squared = abs(path[SCORE] * (path[DISTANCE] - path[SCORE]))
    for j in range(1, flipped[0]):
        squared += (lines[POSITION, flipped[j]] - start[POSITION, flipped[j]]) ** 2
    return np.sqrt(squared) + path[DIRECT_EFFECT] * path[SCORE]


@compiled
def _cross(lines: Floats, thresholds: Floats, i: int) -> None:
    """Put a coordinate on the threshold that it has reached, and give it the range beyond."""
    low, high, rising = thresholds[0, i], thresholds[1, i], lines[VELOCITY, i] > 0
    lines[POSITION, i] = lines[CEILING if rising else FLOOR, i]
    if lines[CEILING, i] - lines[FLOOR, i] == np.inf:
        lines[FLOOR, i], lines[CEILING, i] = low, high
    elif rising:
        lines[FLOOR, i], lines[CEILING, i] = high, np.inf
    else:
        lines[FLOOR, i], lines[CEILING, i] = -np.inf, low


@compiled
def _flip(
    lines: Floats,
    flipped: Integers,
    matrix: Floats,
    inverse: Floats,
    vectors: Floats,
    column: Floats,
    event: int,
) -> bool:
    """Add a coordinate to the linear system, or take it out; return False if that is singular."""
    size = place = flipped[0]
    for j in range(1, size):
        place = j if flipped[j] == event else place
    if place == size:
        for j in range(size):
            vectors[GIVEN, j] = column[flipped[j]] if j else lines[HAT_ENTRY, event]
        _solve(matrix, inverse, vectors, size)
        pivot = matrix[size, size] = column[event]
        for j in range(size):
            pivot -= vectors[GIVEN, j] * vectors[SOLVED, j]
            matrix[size, j] = matrix[j, size] = vectors[GIVEN, j]
            inverse[size, j] = inverse[j, size] = 0.0
        flipped[size], vectors[SOLVED, size], inverse[size, size] = event, -1.0, 0.0
        size += 1
    else:
        pivot = -inverse[place, place]
        size -= 1
        for j in range(size + 1):
            vectors[SOLVED, j] = inverse[place, j]
            matrix[place, j], inverse[place, j] = matrix[size, j], inverse[size, j]
        for j in range(size):
            matrix[j, place], inverse[j, place] = matrix[j, size], inverse[j, size]
        flipped[place], vectors[SOLVED, place] = flipped[size], vectors[SOLVED, size]
    flipped[0] = size
    for i in range(size):
        weight = vectors[SOLVED, i] / pivot
        for j in range(size):
            inverse[i, j] += weight * vectors[SOLVED, j]
    return pivot != 0


@compiled
def _sweep(
    lines: Floats,
    path: Floats,
    rules: Rules,
    rate: float,
    length: float,
    found: Floats,
    filled: int,
    number: int,
) -> tuple[float, int]:
    """Note the members along one piece. Return where the search may stop, and the new `filled`.

    On a piece, a row's score is below the new row's on one open interval. So membership cannot
    change before enough of those begin or end, and selection finds that point without a sort.
    """
    first = rules.first_scored
    position, velocity = lines[POSITION, first:], lines[VELOCITY, first:]
    exits, returns, scratch = lines[EXITS, first:], lines[RETURNS, first:], lines[SCRATCH]
    score, rate = path[SCORE] * _ALMOST - rules.tie, rate * _ALMOST
    for i in range(len(position)):
        ahead, speed = position[i] if velocity[i] > 0 else -position[i], abs(velocity[i])
        behind, caught = (-ahead - score) / (rate + speed), (ahead - score) / (rate - speed)
        leaves = behind if speed > rate or behind > caught else caught
        comes_back = caught if speed > rate else np.inf
        exits[i] = leaves if leaves < comes_back else np.inf
        returns[i] = comes_back if leaves < comes_back else np.inf
    here, stop_count = 0.0, int(path[STOP_COUNT])
    while here < length:
        count = len(position)
        for i in range(len(position)):
            count += int(returns[i] <= here) - int(exits[i] <= here)
        if count <= stop_count:
            return here, filled
        if count < rules.needed:
            until = _select(returns, here, length, rules.needed - count, scratch)
            here = _select(exits, here, until, count - stop_count, scratch)
            continue
        begins = path[DISTANCE] + here
        here = _select(exits, here, length, count - rules.needed + 1, scratch)
        if filled == 0 or found[filled - 1, 0] != number or found[filled - 1, 2] < begins:
            found[filled, 0], found[filled, 1] = number, begins
            filled += 1
        found[filled - 1, 2] = path[DISTANCE] + here
    return length, filled


@compiled
def _select(values: Floats, low: float, high: float, rank: int, scratch: Floats) -> float:
    """Return the `rank`-th smallest of the values between `low` and `high`, or else `high`."""
    size = 0
    for i in range(len(values)):
        size += (low < values[i]) & (values[i] < high)
    if size < rank:
        return high
    size = len(values)
    while True:
        kept = np.uint64(0)
        for i in range(size):
            value = scratch[kept] = values[i]
            kept += np.uint64((low < value) & (value < high))
        values, size = scratch, int(np.int64(kept))
        pivot, below, through = values[size // 2], 0, 0
        for i in range(size):
            below += values[i] < pivot
            through += values[i] <= pivot
        if rank <= below:
            high = pivot
        elif rank > through:
            low, rank = pivot, rank - through
        else:
            return pivot
