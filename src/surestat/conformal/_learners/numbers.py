"""Numeric columns and dates, each put on a common scale by an increasing map.

A skewed column gets a logarithm. A date also gives its phase in the day, the week and the year.
Values far outside the fitting rows' range are clipped, so that no learner extrapolates wildly.
"""

from collections.abc import Collection

import numpy as np
from scipy.linalg import solve

from surestat._core.types import Floats, Mask

_DAY = 86_400
_YEAR = 365.25 * _DAY  # A `Table` holds dates in years.
_PERIODS = (_DAY, 7 * _DAY, _YEAR)
_FEWEST_CYCLES = 1.5  # A phase says more than the date itself only once it has come round again.

_SKEWED = 1.0  # A column with a larger skewness is put on a log scale.
# One wild value must not squeeze the others together. A column's range stops so many times its
# central range, between these quantiles, beyond that.
_CENTRAL, _FENCE = (0.02, 0.98), 10
_MARGIN = 0.25  # New values are clipped this share of the range beyond it.
_IMPUTATION_ROWS, _IMPUTATION_PENALTY = 300, 0.05  # The penalty is for each column.


class Numbers:
    """The map, learned from a `sample` of rows. `columns` are the numeric ones, with the `dates`.

    Constant columns are left out of its results.

    Attributes
    ----------
    gapped : (p,)
        Which results have a gap in the sample.
    many_valued : (p,)
        Which have more than two values.
    """

    def __init__(self, sample: Floats, columns: list[int], dates: Collection[int]) -> None:
        self._columns = columns
        self._cycles = [
            (j, period)
            for j in dates
            for period in _PERIODS
            if _span(sample[:, j]) * _YEAR > _FEWEST_CYCLES * period
        ]
        raw = self._with_phases(sample)
        self._varying = np.flatnonzero(_span(raw) > 0)
        ordered = np.sort(raw[:, self._varying], axis=0)  # Gaps come last.
        self.gapped: Mask = np.isnan(ordered[-1])
        self.many_valued: Mask = np.count_nonzero(ordered[1:] > ordered[:-1], axis=0) > 1

        least, low, high, most = (_quantiles(ordered, share) for share in (0, *_CENTRAL, 1))
        reach = np.where(high > low, _FENCE * (high - low), np.inf)
        self._origin = np.maximum(least, low - reach)
        self._range = np.minimum(most, high + reach) - self._origin

        unit = np.clip((ordered - self._origin) / self._range, 0, 1)
        self._logged = self.many_valued & (_skewness(unit) > _SKEWED)
        # A positive column gets a plain logarithm, which makes power laws linear. Another is first
        # shifted by half the median of the values above its least.
        above_least = _quantiles(np.sort(np.where(unit > 0, unit, np.nan), axis=0), 0.5)
        offsets = np.where(self._origin > 0, self._origin / self._range, above_least / 2)
        self._offsets = np.maximum(offsets[self._logged], 1e-12)

        warped = self._warped(ordered)
        self._mean = np.nanmean(warped, axis=0)
        # Two random rows then differ by about 1, as do the two values of an indicator.
        self._scale = np.where(self.many_valued, np.sqrt(2) * np.nanstd(warped, axis=0), 1.0)
        self._examples = np.nan_to_num(self(sample[:_IMPUTATION_ROWS])).astype(np.float32)

    def __call__(self, values: Floats) -> Floats:
        """Return the scaled numbers, (m, p), with their gaps."""
        raw = self._with_phases(values)[:, self._varying]
        return (self._warped(raw) - self._mean) / self._scale

    def imputed(self, values: Floats) -> Floats:
        """Return the same, but fill the kind of gap that the learners never met, by regression."""
        numbers = self(values)
        gaps = np.isnan(numbers) & ~self.gapped
        if not gaps.any():
            return numbers
        examples, known = self._examples.astype(float), np.nan_to_num(numbers)
        penalty = _IMPUTATION_PENALTY * numbers.shape[1]
        for pattern in np.unique(gaps[gaps.any(axis=1)], axis=0):
            rows = (gaps == pattern).all(axis=1)
            slopes = ridge_coefficients(examples[:, ~pattern], examples[:, pattern], penalty)
            numbers[np.ix_(rows, pattern)] = known[np.ix_(rows, ~pattern)] @ slopes
        return numbers

    def _with_phases(self, values: Floats) -> Floats:
        phases = [np.round(values[:, j] * _YEAR) % period for j, period in self._cycles]
        return np.column_stack([values[:, self._columns], *phases])

    def _warped(self, raw: Floats) -> Floats:
        unit = np.clip((raw - self._origin) / self._range, -_MARGIN, 1 + _MARGIN)
        unit[:, self._logged] = np.log1p(np.maximum(unit[:, self._logged] / self._offsets, -0.5))
        return unit


def ridge_coefficients(X: Floats, Y: Floats, penalty: float) -> Floats:
    """Return the coefficients of a ridge regression, from the smaller of its two Gram matrices."""
    n, d = X.shape
    if d > n:
        return X.T @ solve(X @ X.T + penalty * np.eye(n), Y, assume_a="pos")
    return solve(X.T @ X + penalty * np.eye(d), X.T @ Y, assume_a="pos")


def _span(values: Floats) -> Floats:
    return np.fmax.reduce(values) - np.fmin.reduce(values)


def _quantiles(ordered: Floats, share: float) -> Floats:
    """Return a quantile of each sorted column, without its gaps. `nanquantile` is far slower."""
    present = np.count_nonzero(~np.isnan(ordered), axis=0)
    return ordered[np.rint(share * (present - 1)).astype(int), np.arange(len(present))]


def _skewness(values: Floats) -> Floats:
    deviations = values - np.nanmean(values, axis=0)
    squares = deviations**2
    return np.nanmean(squares * deviations, axis=0) / np.nanmean(squares, axis=0) ** 1.5
