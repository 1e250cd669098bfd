"""Categories as numbers: indicators of the common levels, and each level's mean effect.

The mean effect is target encoding (Micci-Barreca, 2001), shrunk towards zero. A fitting row's own
comes from the other folds, so that it looks as a new row's will. A level that was seen once has no
indicator and next to no effect, so ids drop out, and the width is bounded whatever the input.
"""

from collections.abc import Mapping

import numpy as np

from surestat._core.types import Floats, Integers, Mask

_FEW_LEVELS = 4  # Up to so many, trees split on indicators and need no mean effects.
_MOST_INDICATORS = 500  # over all the columns
_PRIOR_ROWS = 3  # A level's mean effect is shrunk as if it had so many more rows at zero.
_FOLDS = 5


class Categories:
    """The levels of some rows of a `Table`. `levels` gives their number by each category's column.

    The levels of all the categories are numbered in one sequence. Each category has two more, for
    unseen levels and for gaps.

    Attributes
    ----------
    owners : (indicators,)
        The category to which each indicator belongs.
    for_trees : (indicators,)
        Which indicators stand in for a mean effect.
    crowded : (categories with effects,)
        Which categories have more levels than their indicators tell apart.
    """

    def __init__(self, values: Floats, levels: Mapping[int, int]) -> None:
        self._columns = list(levels)
        sizes = np.array([*levels.values()], dtype=int) + 2
        self._starts, self._gap_codes, self._size = sizes.cumsum() - sizes, sizes - 1, sizes.sum()
        counts = np.bincount(self._codes(values).ravel(), minlength=self._size)
        repeated = (counts > 1) & (counts < len(values))
        commonest = np.argsort(-counts * repeated, kind="stable")
        self._indicated = np.sort(commonest[: min(repeated.sum(), _MOST_INDICATORS)])

        owner_of_level = np.repeat(np.arange(len(sizes)), sizes)
        self.owners: Integers = owner_of_level[self._indicated]
        found = np.bincount(owner_of_level[repeated], minlength=len(sizes))
        indicated = np.bincount(self.owners, minlength=len(sizes))
        self._with_effects = np.flatnonzero((found > _FEW_LEVELS) | (indicated < found))
        self.for_trees: Mask = ~np.isin(self.owners, self._with_effects)
        self.crowded: Mask = (indicated < found)[self._with_effects]

    def indicators(self, values: Floats) -> Mask:
        """Return the indicators of these rows, (m, indicators)."""
        return self._codes(values)[:, self.owners] == self._indicated

    def mean_effects(self, values: Floats, target: Floats) -> tuple[Floats, Floats]:
        """Return each level's effect, (levels, k), and the rows' own, (n, with effects, k)."""
        n, outputs = target.shape
        effects = np.zeros((self._size, outputs))
        own = np.empty((n, len(self._with_effects), outputs), dtype=np.float32)
        for place, codes in enumerate(self._codes(values)[:, self._with_effects].T):
            cells, size = _FOLDS * codes + np.arange(n) % _FOLDS, _FOLDS * self._size
            counts = np.bincount(cells, minlength=size).reshape(-1, _FOLDS, 1)
            sums = np.stack([np.bincount(cells, column, size) for column in target.T], axis=-1)
            sums = sums.reshape(-1, _FOLDS, outputs)
            total, rows = sums.sum(axis=1, keepdims=True), counts.sum(axis=1, keepdims=True)
            effects += (total / (rows + _PRIOR_ROWS))[:, 0]
            without_fold = (total - sums) / (rows - counts + _PRIOR_ROWS)
            own[:, place] = without_fold.reshape(size, outputs)[cells]
        return effects, own

    def look_up(self, effects: Floats, values: Floats) -> Floats:
        """Return the `effects` of these rows' levels, (m, categories with effects, k)."""
        return effects[self._codes(values)[:, self._with_effects]]

    def _codes(self, values: Floats) -> Integers:
        codes = values[:, self._columns]
        return np.where(np.isnan(codes), self._gap_codes, codes).astype(np.intp) + self._starts
