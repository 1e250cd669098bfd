"""The rank of a new row's score among the fixed scores of its group.

Ranking within groups gives coverage within each (Mondrian conformal prediction; Vovk, 2012).
Without `by` there is one group.
"""

from collections.abc import Iterator

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.conformal._sets.ranks import conformal_pvalue, conformal_rank


class Ranking:
    """The `scores` of the scored rows, sorted within their `groups`."""

    def __init__(self, scores: Floats, groups: Integers) -> None:
        self._sorted = {group: np.sort(scores[rows]) for group, rows in members(groups)}

    def thresholds(self, groups: Integers, level: float) -> Floats:
        """Return the largest score in each row's set: infinity if its group is too small."""
        found = np.full(len(groups), np.inf)
        for group, rows in members(groups):
            scores = self._sorted.get(group, ())
            if (rank := conformal_rank(level, len(scores))) <= len(scores):
                found[rows] = scores[rank - 1]
        return found

    def pvalues(self, groups: Integers, scores: Floats) -> Floats:
        """Return the p-values of the new rows' `scores`, which are (m,) or (m, candidates)."""
        found = np.empty(scores.shape)
        for group, rows in members(groups):
            others = self._sorted.get(group, np.empty(0))
            at_least = len(others) - others.searchsorted(scores[rows])
            found[rows] = conformal_pvalue(at_least, len(others))
        return found


def members(groups: Integers) -> Iterator[tuple[int, Integers]]:
    """Yield each group that occurs, with the positions of its rows."""
    order = groups.argsort(kind="stable")
    distinct, starts = np.unique(groups[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=False)
