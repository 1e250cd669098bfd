"""One way to turn the columns of a `Table` into a design matrix. `encoder` chooses it."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.conformal._input.table import Schema


class Indicators(NamedTuple):
    """The indicator columns of one category: those of some `codes`, and maybe one for the rest.

    Without that one, any other level counts as the `stand_in`, the most frequent one. A row of
    zeros would lie outside the span of the other rows, and so have a huge leverage.
    """

    column: int
    codes: tuple[int, ...]
    stand_in: int | None  # a position in `codes`

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.codes) + (self.stand_in is None)


@dataclass(frozen=True, eq=False)
class Encoding:
    """The design's columns: the `numbers`, the categories, then the gaps of the `marked` numbers.

    A number x becomes ``(x - shift) / scale``, with `fill` in place of a gap. The training rows
    `unscored` may stay in the fit, but a new row is not ranked among them.
    """

    schema: Schema
    numbers: Integers
    fill: Floats
    shift: Floats
    scale: Floats
    marked: Integers
    categories: tuple[Indicators, ...]
    unscored: Integers

    @cached_property
    def key(self) -> Hashable:
        """A value that two encodings of one table share if they give the same fit."""
        arrays = self.numbers, self.fill, self.shift, self.scale, self.marked, self.unscored
        return tuple(array.tobytes() for array in arrays), self.categories

    @property
    def width(self) -> int:
        """The number of columns in the design. Solvers need one, even if it is only zeros."""
        indicators = sum(category.width for category in self.categories)
        return max(len(self.numbers) + len(self.marked) + indicators, 1)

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
        ends = np.cumsum([len(self.numbers), sum(c.width for c in self.categories)])
        used, indicators, gaps = np.split(coef, ends)
        numbers = np.zeros(len(self.schema.names))
        numbers[self.numbers] = used
        marked = [self.schema.names[j] for j in self.marked]
        of_gaps = dict(zip(marked, gaps[: len(marked)].tolist(), strict=True))
        return np.concatenate([numbers[self.schema.numeric], indicators]), of_gaps

    def __call__(self, values: Floats) -> Floats:
        """Return the design of some rows of a `Table`."""
        if self._is_identity and not np.isnan(values.sum()):
            return values
        design, start = np.zeros((len(values), self.width)), len(self.numbers)
        numbers = values[:, self.numbers]
        np.copyto(numbers, self.fill, where=np.isnan(numbers))
        numbers -= self.shift
        np.divide(numbers, self.scale, out=design[:, :start])
        for category in self.categories:
            codes = level_codes(self.schema, values, category.column)
            _write_indicators(design[:, start : start + category.width], category, codes)
            start += category.width
        design[:, start : start + len(self.marked)] = np.isnan(values[:, self.marked])
        return design

    @cached_property
    def _is_identity(self) -> bool:
        all_numbers = len(self.numbers) == self.width == len(self.schema.names)
        return all_numbers and not self.shift.any() and bool((self.scale == 1).all())


def level_codes(schema: Schema, values: Floats, column: int) -> Integers:
    """Return a category's codes. After its levels come one for unseen levels and one for gaps."""
    return np.nan_to_num(values[:, column], nan=len(schema.levels[column]) + 1).astype(np.intp)


def _write_indicators(block: Floats, category: Indicators, codes: Integers) -> None:
    own = np.array(category.codes)
    place = own.searchsorted(codes).clip(max=len(own) - 1)
    other = len(own) if category.stand_in is None else category.stand_in
    block[np.arange(len(codes)), np.where(own[place] == codes, place, other)] = 1.0
