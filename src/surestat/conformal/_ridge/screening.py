"""Safe screening: the few training rows that can decide the sets of a group of new rows.

In the notation of `scores`, given a bound on |g_i|, the point at which row i leaves the count lies
between two bounds that hold for the whole group. The k-th smallest bounds enclose the ends of its
sets. A row that surely leaves before that range, or after it, need not be looked at again. Each row
has its own bound, so one of high leverage is kept without widening the range for the others.
"""

from collections.abc import Sequence

import numpy as np

from surestat._core.types import Floats, Integers


def leverage_groups(h: Floats, penalty: Integers) -> list[Integers]:
    """Group new rows that share a penalty, and whose leverages lie within a factor of four."""
    keys = 1024 * penalty + np.frexp(h)[1] // 2
    return [np.flatnonzero(keys == key) for key in np.unique(keys)]


def deciding_rows(
    residuals: Floats,
    one_minus_leverage: Floats,
    power: int,
    h: Floats,
    ranks: Sequence[int],
    g: Floats | None = None,
) -> tuple[Integers, list[int]]:
    """Return the rows to keep for new rows of leverages `h`, and the `ranks` among them.

    Without the (new, training) matrix `g`, the Cauchy-Schwarz inequality gives g^2 <= h (1 - o).
    That is enough when there are many more rows than columns.
    """
    if g is None:
        squares, gain = np.maximum(1 - one_minus_leverage, 0), h
    else:
        squares, gain = np.maximum(g.max(axis=0), -g.min(axis=0)) ** 2, np.ones(1)
    # Weights and exits are in units of (1 + h)^(-p/2), which the rows of a group then share.
    heaviest = 1 / one_minus_leverage ** (power / 2)
    lightest = 1 / (one_minus_leverage + squares * (gain / (1 + h)).max()) ** (power / 2)
    slope = heaviest * np.sqrt(squares * (gain / (1 + h) ** power).max()) + 1e-6
    size = np.abs(residuals)
    early = lightest * size / (1 + slope)
    late = np.divide(heaviest * size, 1 - slope, out=np.full_like(size, np.inf), where=slope < 1)
    first, last = min(ranks) - 1, max(ranks) - 1
    gone = late < np.partition(early, first)[first]
    kept = ~gone & (early <= np.partition(late, last)[last])
    return np.flatnonzero(kept), [rank - int(gone.sum()) for rank in ranks]
