"""The few training rows that can decide a set when there are many more rows than columns.

By the Cauchy-Schwarz inequality |g_i| <= sqrt(h (1 - o_i)), so the point at which row i leaves
the count lies between two bounds that hold for a whole group of new rows. The k-th smallest
bounds enclose the ends of their sets. A row that has surely left before that range, or surely
stays through it, need not be looked at again. The bounds are each row's own, so that one of high
leverage is kept without widening the window.
"""

import numpy as np

from surestat._core.types import Floats, Integers


def window_groups(h: Floats, penalty: Integers) -> list[Integers]:
    """Group new rows that share a penalty, and whose leverages lie within a factor of four."""
    keys = 1024 * penalty + np.frexp(h)[1] // 2
    return [np.flatnonzero(keys == key) for key in np.unique(keys)]


def deciding_rows(
    residuals: Floats, spare: Floats, power: int, h: Floats, rank: int
) -> tuple[Integers, int]:
    """Return the rows to keep for new rows of leverages `h`, and the rank among them."""
    size, used = np.abs(residuals), np.maximum(1 - spare, 0)
    # Weights and exits are in units of (1 + h)^(-p/2), which the rows of a group then share.
    heaviest = 1 / spare ** (power / 2)
    lightest = 1 / (spare + used * np.max(h / (1 + h))) ** (power / 2)
    slope = heaviest * np.sqrt(used * np.max(h / (1 + h) ** power)) + 1e-6
    early = lightest * size / (1 + slope)
    late = np.divide(heaviest * size, 1 - slope, out=np.full_like(size, np.inf), where=slope < 1)
    gone = late < np.partition(early, rank - 1)[rank - 1]
    kept = ~gone & (early <= np.partition(late, rank - 1)[rank - 1])
    return np.flatnonzero(kept), rank - int(gone.sum())
