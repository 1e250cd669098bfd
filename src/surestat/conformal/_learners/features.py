"""From the rows of a `Table` to the inputs of the trees and of the two smoothers.

Trees get the scaled numbers with their gaps, and the categories' mean effects. The smoothers get a
design matrix: the numbers with gaps at their mean and marked, and the categories' indicators.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Integers, Mask
from surestat.conformal._learners.categories import Categories
from surestat.conformal._learners.numbers import Numbers, ridge_coefficients

# With more rows and more columns than this, the design keeps those most correlated with the target.
_MOST_COLUMNS = 1000
_MOST_EFFECTS = 8  # With many classes, only the commonest get mean effects.
_BLOCK_ROWS = 2**15  # A large table is converted in blocks, to bound the temporary arrays.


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


@dataclass(frozen=True)
class Features:
    """The map from rows to `Inputs`. The design keeps the columns `kept`, less their `mean`."""

    numbers: Numbers
    categories: Categories
    effects: Floats
    kept: Integers
    mean: Floats

    @classmethod
    def learn(
        cls,
        values: Floats,
        levels: Mapping[int, int],
        dates: Collection[int],
        target: Floats,
        design_rows: int,
    ) -> tuple["Features", Inputs]:
        """Return the map, and the inputs of these rows, with no row's target in its own effects.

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
        first, parts = slice(design_rows), blocks(len(values), _BLOCK_ROWS)
        numeric = [j for j in range(values.shape[1]) if j not in levels]
        numbers, categories = Numbers(values[first], numeric, dates), Categories(values, levels)

        residuals = target[:, :_MOST_EFFECTS]
        if len(categories.crowded):  # What the numbers explain would be noise in the mean effects.
            known = np.nan_to_num(numbers(values[first]))
            slopes = ridge_coefficients(known, residuals[first], penalty=1 + known.shape[1])
            explained = [np.nan_to_num(numbers(values[rows])) @ slopes for rows in parts]
            residuals = residuals - np.concatenate(explained)
        effects, own = categories.mean_effects(values, residuals)

        trees = [_trees(categories, values[b], numbers(values[b]), own[b]) for b in parts]
        design = _design(
            categories, values[first], numbers(values[first]), own[first], numbers.gapped
        )
        kept = _screened(design, target[first])
        mean = design[:, kept].mean(axis=0)
        inputs = Inputs(np.concatenate(trees), design[:, kept] - mean)
        return cls(numbers, categories, effects, kept, mean), inputs

    def __call__(self, values: Floats) -> Inputs:
        """Return the inputs of rows that `learn` did not see."""
        parts = values, self.numbers.imputed(values), self.categories.look_up(self.effects, values)
        design = _design(self.categories, *parts, self.numbers.gapped)
        return Inputs(_trees(self.categories, *parts), design[:, self.kept] - self.mean)

    @property
    def sources(self) -> Integers:
        """For each design column, a number that it shares with the others of its category."""
        plain = len(self.numbers.gapped) + self.numbers.gapped.sum()
        owners, outputs = self.categories.owners, self.effects.shape[1]
        effects = np.arange(self.categories.crowded.sum() * outputs + 1) // outputs
        sources = [np.arange(plain), plain + owners, plain + owners.max(initial=0) + 1 + effects]
        return np.unique(np.concatenate(sources)[self.kept], return_inverse=True)[1]

    @property
    def continuous(self) -> Mask:
        """Which design columns are numbers with more than two values."""
        return np.isin(self.kept, np.flatnonzero(self.numbers.many_valued))


def _trees(
    categories: Categories, values: Floats, numbers: Floats, effects: Floats
) -> NDArray[np.float32]:
    indicators = categories.indicators(values)[:, categories.for_trees]
    parts = [numbers, indicators, *effects.transpose(1, 0, 2)]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _design(
    categories: Categories, values: Floats, numbers: Floats, effects: Floats, marked: Mask
) -> Floats:
    gaps = np.isnan(numbers)
    parts = [
        np.where(gaps, 0, numbers),
        gaps[:, marked],
        categories.indicators(values),
        *effects[:, categories.crowded].transpose(1, 0, 2),
        np.zeros((len(values), 1)),  # This keeps the design from being empty.
    ]
    return np.hstack(parts)


def _screened(design: Floats, target: Floats) -> Integers:
    """Return the columns to keep. The smoothers' cost is the cube of the design's shorter side."""
    if min(design.shape) <= _MOST_COLUMNS:
        return np.arange(design.shape[1])
    strength = np.abs(design.T @ target).max(axis=1) / (design.std(axis=0) + 1e-12)
    return np.sort(np.argsort(-strength)[:_MOST_COLUMNS])
