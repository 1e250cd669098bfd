"""One way to turn the columns of a `Table` into a design matrix."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.conformal._input.encoding.levels import Indicators, level_codes
from surestat.conformal._input.encoding.numbers import Numbers
from surestat.conformal._input.table import Schema


@dataclass(frozen=True, eq=False)
class Encoding:
    """The design's columns: the numbers, the indicators of categories, then those of gaps.

    The training rows `unscored` may stay in the fit, but a new row is not ranked among them.
    """

    schema: Schema
    numbers: Numbers
    categories: tuple[Indicators, ...]
    unscored: Integers

    @cached_property
    def key(self) -> Hashable:
        """A value that two encodings of one table share if they give the same fit."""
        return tuple(array.tobytes() for array in (*self.numbers, self.unscored)), self.categories

    @property
    def width(self) -> int:
        """The number of columns in the design. Solvers need one, even if it is only zeros."""
        indicators = sum(category.width for category in self.categories)
        return max(len(self.numbers.used) + len(self.numbers.marked) + indicators, 1)

    @property
    def names(self) -> list[str]:
        """The names of all the numbers, used or not, and then of the indicators."""
        columns = self.schema.names
        names = [str(columns[j]) for j in self.schema.numeric]
        for j, codes, stand_in in self.categories:
            levels = (*self.schema.levels[j], "(unseen)", "(gap)")
            names += [f"{columns[j]}={levels[code]}" for code in codes]
            names += [f"{columns[j]}=(other)"] * (stand_in is None)
        return names

    def split(self, coef: Floats) -> tuple[Floats, dict[Hashable, float]]:
        """Split a design's coefficients into those of the `names`, and those of gaps by column."""
        ends = np.cumsum([len(self.numbers.used), sum(c.width for c in self.categories)])
        used, indicators, gaps = np.split(coef, ends)
        numbers = np.zeros(len(self.schema.names))
        numbers[self.numbers.used] = used
        marked = [self.schema.names[j] for j in self.numbers.marked]
        of_gaps = dict(zip(marked, gaps[: len(marked)].tolist(), strict=True))
        return np.concatenate([numbers[self.schema.numeric], indicators]), of_gaps

    def __call__(self, values: Floats) -> Floats:
        """Return the design of some rows of a `Table`."""
        used, fill, shift, scale, marked = self.numbers
        if self._is_identity and not np.isnan(values.sum()):
            return values
        design, start = np.zeros((len(values), self.width)), len(used)
        numbers = values[:, used]
        np.copyto(numbers, fill, where=np.isnan(numbers))
        numbers -= shift
        np.divide(numbers, scale, out=design[:, :start])
        for category in self.categories:
            codes = level_codes(self.schema, values, category.column)
            _write_indicators(design[:, start : start + category.width], category, codes)
            start += category.width
        design[:, start : start + len(marked)] = np.isnan(values[:, marked])
        return design

    @cached_property
    def _is_identity(self) -> bool:
        used, _, shift, scale, _ = self.numbers
        all_numbers = len(used) == self.width == len(self.schema.names)
        return all_numbers and not shift.any() and bool((scale == 1).all())


def _write_indicators(block: Floats, category: Indicators, codes: Integers) -> None:
    own = np.array(category.codes)
    place = own.searchsorted(codes).clip(max=len(own) - 1)
    other = len(own) if category.stand_in is None else category.stand_in
    block[np.arange(len(codes)), np.where(own[place] == codes, place, other)] = 1.0
