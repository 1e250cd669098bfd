"""The compiled parametric simplex method of quantile regression. `simplex` sets it up."""

import numpy as np

from surestat._core.execution.jit import compiled
from surestat._core.types import Floats, Integers

ARRIVED, UNBOUNDED, STEP_LIMIT = range(3)
_NOISE = 1e-10  # A smaller rate of change is rounding, and would make a singular pivot.


@compiled
def slide(
    Z: Floats,
    residuals: Floats,
    duals: Floats,
    basis: Integers,
    inverse: Floats,
    linear_term: Floats,
    quantile: float,
    most_pivots: int,
) -> int:
    """Keep a vertex optimal, in place, while the linear term of its problem grows by `linear_term`.

    Row j of `inverse` is the change of the coefficients that raises the fit at row ``basis[j]`` by
    one and keeps it at the others. It has a spare row, and `residuals` a spare one too.
    """
    size, left = len(basis), 1.0
    rates, moves = inverse[size], residuals[1]
    for _ in range(most_pivots):
        length, leaving, largest = left, -1, 0.0
        for j in range(size):
            rates[j] = -_dot(inverse[j], linear_term)
            largest = max(largest, abs(rates[j]))
        for j in range(size):
            room = quantile - (rates[j] < 0) - duals[basis[j]]
            if abs(rates[j]) > _NOISE * largest and room / rates[j] < length:
                length, leaving = room / rates[j], j
        for j in range(size):
            duals[basis[j]] += length * rates[j]
        left -= length
        if leaving < 0:
            return ARRIVED
        # The leaving row's residual takes the sign of the bound that its dual has reached.
        side = 1.0 if rates[leaving] > 0 else -1.0
        duals[basis[leaving]] = quantile - (side < 0)
        for i in range(len(Z)):
            moves[i] = side * _dot(Z[i], inverse[leaving])
        for j in range(size):
            moves[basis[j]] = 0.0
        step, entering = _first_zero(residuals[0], moves, duals)
        if entering < 0:
            return UNBOUNDED
        for i in range(len(Z)):
            residuals[0, i] += step * moves[i]
        residuals[0, basis[leaving]], residuals[0, entering] = side * step, 0.0
        basis[leaving] = entering
        _exchange(inverse, Z[entering], leaving)
    return STEP_LIMIT


@compiled
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compiled
def _first_zero(residuals: Floats, moves: Floats, duals: Floats) -> tuple[float, int]:
    """Return how far the residuals can move before one changes sign, and which (or -1)."""
    step, entering = np.inf, -1
    for i in range(len(moves)):
        side = 1.0 if duals[i] > 0 else -1.0
        speed = -side * moves[i]
        if (side * residuals[i] < step * speed) & (speed > _NOISE):
            step, entering = side * residuals[i] / speed, i
    return step, entering


@compiled
def _exchange(inverse: Floats, row: Floats, place: int) -> None:
    """Update the inverse for a new `row` in one `place` of the basis."""
    pivot = _dot(inverse[place], row)
    for i in range(len(row)):
        inverse[place, i] /= pivot
    for j in range(len(row)):
        weight = 0.0 if j == place else _dot(inverse[j], row)
        for i in range(len(row)):
            inverse[j, i] -= weight * inverse[place, i]
