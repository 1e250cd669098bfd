"""From a table's columns to the inputs of the trees and of the smoothers.

Numbers are put on a common scale, after a logarithm if they are skewed. A date also gives its
phase in the day, the week and the year. A category gives indicators of its common levels and, if
it has more than a few, each level's mean effect on the target (Micci-Barreca, 2001). A level seen
once has neither, so ids and free text drop out, and the width is bounded whatever the input.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Integers, Mask

_DAY = 86_400
_YEAR = 365.25 * _DAY
_PERIODS = (_DAY, 7 * _DAY, _YEAR)

_SKEWED = 1.0  # A column with a larger skewness is put on a log scale.
_MARGIN = 0.25  # Values are clipped this share of a column's range beyond it.
_FEW_LEVELS = 4  # Up to so many, trees split on indicators and need no mean effects.
_MOST_INDICATORS = 500
_MOST_COLUMNS = 1000  # of the smoothers' design, when there are more rows than that
_PRIOR_ROWS = 3  # A level's mean effect is shrunk as if it had so many more rows at zero.
_MOST_EFFECTS = 8  # With many classes, only the commonest get mean effects.
_FOLDS = 5
_IMPUTATION_ROWS = 300
_BLOCK_ROWS = 2**15


@dataclass(frozen=True)
class Inputs:
    """Rows as the learners take them.

    Attributes
    ----------
    trees : (m, p) float32, with NaN for a gap
    design : (m, q), centred and without gaps. In a large fit it holds only the first rows.
    """

    trees: NDArray[np.float32]
    design: Floats


class Numbers:
    """The numeric columns and the phases of the dates, each by an increasing map to unit scale."""

    def __init__(self, sample: Floats, columns: list[int], dates: Collection[int]) -> None:
        self._columns = columns
        spans = {j: np.fmax.reduce(sample[:, j]) - np.fmin.reduce(sample[:, j]) for j in dates}
        self._cycles = [(j, p) for j in dates for p in _PERIODS if spans[j] * _YEAR > 1.5 * p]
        raw = self._raw(sample)
        self._varying = np.flatnonzero(np.fmax.reduce(raw) > np.fmin.reduce(raw))
        ordered = np.sort(raw[:, self._varying], axis=0)
        present = np.count_nonzero(~np.isnan(ordered), axis=0)
        self.complete: Mask = present == len(sample)
        self.many_valued: Mask = np.count_nonzero(ordered[1:] > ordered[:-1], axis=0) > 1

        def at(positions: Floats | Integers) -> Floats:
            return ordered[positions.astype(int), np.arange(len(present))]

        least, most = at(0 * present), at(present - 1)
        low, high = at(0.02 * present), at(0.98 * (present - 1))
        # One wild value must not squeeze all the others together.
        reach = np.where(high > low, 10 * (high - low), np.inf)
        least, most = np.maximum(least, low - reach), np.minimum(most, high + reach)
        self._origin, self._range = least, most - least
        unit = np.clip((ordered - least) / self._range, 0, 1)
        self._logged = self.many_valued & (_skewness(unit) > _SKEWED)
        # A positive column gets a plain logarithm, which makes power laws linear.
        typical = (at((present + np.count_nonzero(unit == 0, axis=0)) // 2) - least) / self._range
        offsets = np.where(least > 0, least / self._range, typical / 2)
        self._offsets = np.maximum(offsets[self._logged], 1e-12)
        warped = self._warped(ordered)
        self._mean = np.nanmean(warped, axis=0)
        # Two random rows then differ by about 1, as two levels of an indicator do.
        self._scale = np.where(self.many_valued, np.sqrt(2) * np.nanstd(warped, axis=0), 1.0)

    def __call__(self, values: Floats) -> Floats:
        """Return the scaled numbers, with their gaps."""
        return (self._warped(self._raw(values)[:, self._varying]) - self._mean) / self._scale

    def _raw(self, values: Floats) -> Floats:
        phases = [np.round(values[:, j] * _YEAR) % period for j, period in self._cycles]
        return np.column_stack([values[:, self._columns], *phases])

    def _warped(self, raw: Floats) -> Floats:
        unit = np.clip((raw - self._origin) / self._range, -_MARGIN, 1 + _MARGIN)
        unit[:, self._logged] = np.log1p(np.maximum(unit[:, self._logged] / self._offsets, -0.5))
        return unit


class Features:
    """The map from rows of a `Table` to `Inputs`. Make it with `learn`.

    Attributes
    ----------
    sources : (q,)
        Design columns with the same number come from one column of the table.
    continuous : (q,)
        Which design columns have more than two values.
    """

    sources: Integers
    continuous: Mask
    _gapped: Integers
    _examples: NDArray[np.float32]

    def __init__(self, values: Floats, levels: Mapping[int, int], numbers: Numbers) -> None:
        self._numbers, self._categories = numbers, list(levels)
        # All the levels are numbered in one sequence. Each column adds "unseen" and "gap".
        sizes = np.array([*levels.values()], dtype=int) + 2
        self._starts, self._gap_codes = sizes.cumsum() - sizes, sizes - 1
        self._owners = np.repeat(np.arange(len(sizes)), sizes)
        self._counts = np.bincount(self._codes(values).ravel(), minlength=sizes.sum())
        repeated = (self._counts > 1) & (self._counts < len(values))
        found = np.bincount(self._owners[repeated], minlength=len(sizes))
        common = np.argsort(-self._counts * repeated, kind="stable")
        self._indicated = np.sort(common[: min(repeated.sum(), _MOST_INDICATORS)])
        owners = self._owners[self._indicated]
        self._split_on = found[owners] <= _FEW_LEVELS
        self._with_effects = np.flatnonzero(found > _FEW_LEVELS)
        self._crowded = (np.bincount(owners, minlength=len(sizes)) < found)[self._with_effects]

    @classmethod
    def learn(
        cls,
        values: Floats,
        levels: Mapping[int, int],
        dates: Collection[int],
        target: Floats,
        design_rows: int,
    ) -> tuple["Features", Inputs]:
        """Return the map, and the inputs of these rows, with no row's target in its own inputs.

        Parameters
        ----------
        values : (n, d)
            The rows of a `Table`.
        levels
            The number of levels of each category, by its column.
        dates
            The columns that are dates.
        target : (n, k)
            Centred, and without outliers.
        design_rows
            How many of the first rows the smoothers will use.
        """
        sample = values[:design_rows]
        numeric = [j for j in range(values.shape[1]) if j not in levels]
        self = cls(values, levels, Numbers(sample, numeric, dates))
        numbers = self._numbers(sample)
        self._gapped = np.flatnonzero(np.isnan(numbers).sum(axis=0) > 1)
        effects = self._learn_effects(values, target[:, :_MOST_EFFECTS], numbers)
        design = self._design(numbers, self._indicators(sample), effects[:design_rows])
        self._learn_design(design, target[:design_rows], effects.shape[2])
        self._examples = numbers[:_IMPUTATION_ROWS].astype(np.float32)
        trees = [
            self._trees(self._numbers(values[rows]), self._indicators(values[rows]), effects[rows])
            for rows in blocks(len(values), _BLOCK_ROWS)
        ]
        return self, Inputs(np.concatenate(trees), design[:, self._kept] - self._mean)

    def __call__(self, values: Floats) -> Inputs:
        """Return the inputs of rows that `learn` did not see."""
        numbers, indicators = self._imputed(self._numbers(values)), self._indicators(values)
        effects = self._effects[self._codes(values)[:, self._with_effects]]
        design = self._design(numbers, indicators, effects)[:, self._kept] - self._mean
        return Inputs(self._trees(numbers, indicators, effects), design)

    def _codes(self, values: Floats) -> Integers:
        codes = values[:, self._categories]
        return np.where(np.isnan(codes), self._gap_codes, codes).astype(np.intp) + self._starts

    def _indicators(self, values: Floats) -> Mask:
        return self._codes(values)[:, self._owners[self._indicated]] == self._indicated

    def _trees(self, numbers: Floats, indicators: Mask, effects: Floats) -> NDArray[np.float32]:
        parts = [numbers, indicators[:, self._split_on], *effects.transpose(1, 0, 2)]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def _design(self, numbers: Floats, indicators: Mask, effects: Floats) -> Floats:
        gaps = np.isnan(numbers)
        crowded = effects[:, self._crowded].transpose(1, 0, 2)
        # The last column keeps the design from being empty.
        parts = [np.where(gaps, 0, numbers), gaps[:, self._gapped], indicators, *crowded]
        return np.hstack([*parts, np.zeros((len(numbers), 1))])

    def _learn_effects(self, values: Floats, target: Floats, numbers: Floats) -> Floats:
        """Find each level's mean effect. Return the rows' own from other folds, (n, columns, k)."""
        n, outputs = target.shape
        self._effects = np.zeros((len(self._counts), outputs))
        own = np.empty((n, len(self._with_effects), outputs), dtype=np.float32)
        if not own.size:
            return own
        # What the numbers explain would only be noise in the means.
        slopes = _ridge(np.nan_to_num(numbers), target[: len(numbers)], 1 + numbers.shape[1])
        explained = [
            np.nan_to_num(self._numbers(values[r])) @ slopes for r in blocks(n, _BLOCK_ROWS)
        ]
        residuals = target - np.concatenate(explained)
        size = _FOLDS * len(self._counts)
        for place, codes in enumerate(self._codes(values)[:, self._with_effects].T):
            cells = _FOLDS * codes + np.arange(n) % _FOLDS
            counts = np.bincount(cells, minlength=size).reshape(-1, _FOLDS, 1)
            sums = np.stack([np.bincount(cells, r, size) for r in residuals.T], axis=-1)
            sums = sums.reshape(-1, _FOLDS, outputs)
            total, rows = sums.sum(axis=1, keepdims=True), counts.sum(axis=1, keepdims=True)
            self._effects += (total / (rows + _PRIOR_ROWS))[:, 0]
            others = (total - sums) / (rows - counts + _PRIOR_ROWS)
            own[:, place] = others.reshape(size, outputs)[cells]
        return own

    def _learn_design(self, design: Floats, target: Floats, outputs: int) -> None:
        plain, crowded = len(self._numbers.complete) + len(self._gapped), self._crowded.sum()
        sources = [
            np.arange(plain),
            plain + self._owners[self._indicated],
            plain + len(self._categories) + np.arange(crowded * outputs + 1) // outputs,
        ]
        self._kept = np.arange(design.shape[1])
        if min(design.shape) > _MOST_COLUMNS:
            strength = np.abs(design.T @ target).max(axis=1) / (design.std(axis=0) + 1e-12)
            self._kept = np.sort(np.argsort(-strength)[:_MOST_COLUMNS])
        self._mean = design.mean(axis=0)[self._kept]
        self.sources = np.unique(np.concatenate(sources)[self._kept], return_inverse=True)[1]
        self.continuous = np.isin(self._kept, np.flatnonzero(self._numbers.many_valued))

    def _imputed(self, numbers: Floats) -> Floats:
        """Fill gaps by regression on the other numbers, where the learners never met a gap."""
        gaps = np.isnan(numbers) & self._numbers.complete
        if not gaps.any():
            return numbers
        examples, known = np.nan_to_num(self._examples).astype(float), np.nan_to_num(numbers)
        for pattern in np.unique(gaps[gaps.any(axis=1)], axis=0):
            rows = (gaps == pattern).all(axis=1)
            slopes = _ridge(examples[:, ~pattern], examples[:, pattern], len(pattern) / 20)
            numbers[np.ix_(rows, pattern)] = known[np.ix_(rows, ~pattern)] @ slopes
        return numbers


def _skewness(values: Floats) -> Floats:
    deviations = values - np.nanmean(values, axis=0)
    squares = deviations**2
    return np.nanmean(squares * deviations, axis=0) / np.nanmean(squares, axis=0) ** 1.5


def _ridge(X: Floats, Y: Floats, penalty: float) -> Floats:
    """Return the ridge coefficients, from the smaller of the two Gram matrices."""
    n, d = X.shape
    if d > n:
        return X.T @ solve(X @ X.T + penalty * np.eye(n), Y, assume_a="pos")
    return solve(X.T @ X + penalty * np.eye(d), X.T @ Y, assume_a="pos")
