"""The part of a half-line where a new row's score ranks low enough to be in the set.

Move the candidate value away from the prediction. Each scored row starts with a score at least as
large as the new row's, falls below it at its exit, and may rise above it again at its return. The
set at rank k is where fewer than k rows are out, so after t returns it lasts to exit k + t.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from surestat._core.types import Floats
from surestat.conformal._sets.sets import Pieces


def sweep(exits: Floats, returns: Floats, ranks: Sequence[int]) -> Iterator[Pieces]:
    """Yield the pieces at each rank, some of them crossed and so empty.

    `exits` and `returns` are (new rows, scored rows), with infinity where there is none.
    """
    m, most = len(exits), int(np.count_nonzero(returns < np.inf, axis=1).max())
    exits = np.hstack([np.sort(exits), np.full((m, most), np.inf)])
    starts = np.hstack([np.zeros((m, 1)), np.sort(returns)[:, :most]]) if most else np.zeros((m, 1))
    real = starts < np.inf
    for k in ranks:
        yield real.nonzero()[0], starts[real], exits[:, k - 1 : k + most][real]
