"""Which of several parabolas is lowest, at every point of a line, for many rows at once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surestat._core.types import Floats, Integers

Segments = tuple[Integers, Integers, Floats, Floats]


@dataclass(frozen=True)
class Parabolas:
    """``bottom + curvature (y - centre)^2``, each (m, J): J parabolas for each of m rows."""

    bottom: Floats
    curvature: Floats
    centre: Floats

    def __call__(self, y: Floats) -> Floats:
        return self.bottom + self.curvature * (y - self.centre) ** 2

    def __getitem__(self, index: object) -> "Parabolas":
        return Parabolas(self.bottom[index], self.curvature[index], self.centre[index])  # type: ignore[call-overload]


def lower_envelope(curves: Parabolas, start: Floats, low: Floats, high: Floats) -> Segments:
    """Return rows, parabolas and the closed segments on which they are lowest.

    Each row's segments cover at least the range from its `low` through `start` to its `high`.
    """
    m, count = curves.bottom.shape
    if count == 1:
        return np.arange(m), np.zeros(m, dtype=int), low, high
    # Walking left is walking right along the mirror image.
    both = Parabolas(
        np.concatenate([curves.bottom] * 2),
        np.concatenate([curves.curvature] * 2),
        np.concatenate([curves.centre, -curves.centre]),
    )
    steps = _walk_right(both, np.append(start, -start), np.append(high, -low))
    rows, lowest, near, far = map(np.concatenate, zip(*steps, strict=True))
    # The first m steps to the right and to the left share their start and parabola: join them.
    near[m : 2 * m] = -far[:m]
    rows, lowest, near, far = rows[m:], lowest[m:], near[m:], far[m:]
    return rows % m, lowest, np.where(rows < m, near, -far), np.where(rows < m, far, -near)


def _walk_right(curves: Parabolas, at: Floats, stop: Floats) -> Iterator[Segments]:
    rows, lowest = np.arange(len(at)), curves(at[:, None]).argmin(axis=1)
    count = curves.bottom.shape[1]
    # J parabolas have an envelope of at most 2J - 1 pieces; rounding may add a few.
    for _ in range(4 * count):
        distances = _distances_to_undercut(curves, at, lowest)
        # A least step keeps two tangent parabolas from trading places for ever.
        until = at + np.maximum(distances.min(axis=1), 1e-14 * np.abs(at))
        yield rows, lowest, at, until
        going = until < stop[rows]
        if not going.any():
            return
        rows, at, curves = rows[going], until[going], curves[going]
        lowest = distances[going].argmin(axis=1)
    # Out of steps: any parabola may be the lowest from here on, which can only widen a set.
    for j in range(count):
        yield rows, np.full(len(rows), j), at, np.full(len(rows), np.inf)


def _distances_to_undercut(curves: Parabolas, at: Floats, lowest: Integers) -> Floats:
    """Return how far right of `at` each parabola first dips below the `lowest`; inf for never."""
    own = np.arange(len(at))[:, None], lowest[:, None]
    offsets = at[:, None] - curves.centre
    slopes = curves.curvature * offsets
    values = curves.bottom + slopes * offsets
    # At distance t, a parabola lies a t^2 + 2 b t + c above the lowest.
    a, b = curves.curvature - curves.curvature[own], slopes - slopes[own]
    c = np.maximum(values - values[own], 0)
    discriminant = b * b - a * c
    q = np.sqrt(np.abs(discriminant)) + np.abs(b)
    dips = (discriminant >= 0) & (np.minimum(a, b) < 0)
    return np.divide(
        np.where(b < 0, c, q), np.where(b < 0, q, -a), out=np.full_like(a, np.inf), where=dips
    )
