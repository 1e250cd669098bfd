"""From the user's samples and options to checked arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from surestat._core.checks import at_row, check_choice, check_count
from surestat._core.data.columns import Column
from surestat._core.data.partitions import is_partitioned
from surestat._core.data.tables import to_columns
from surestat._core.errors import InputError
from surestat._core.types import Floats
from surestat.twosample._input.matching import match_columns

# Squared distances stay finite below this.
_LARGEST_VALUE = 1e150
_DEFAULT_ASIDE_LIMIT = 500

_REGULARIZATIONS = {"adaptive": 10 ** np.linspace(-6, 0.75, 10)}
_MULTIPLES_OF_THE_MEDIAN = {"adaptive": 10 ** np.linspace(-2, 2, 9), "median": np.ones(1)}


def to_matrices(x: Any, y: Any, source: str = "y") -> tuple[Floats, Floats]:
    """Return two samples as arrays (rows, columns), with the columns in the order of x."""
    if is_partitioned(x) or is_partitioned(y):
        raise InputError("The spectral test needs samples in memory; compare takes partitions.")
    xs, ys = zip(*match_columns(to_columns(x, "x"), to_columns(y, source)), strict=True)
    return _stack(xs, "x"), _stack(ys, source)


def to_numbers(argument: str, value: Any) -> Floats:
    """Return one or several finite numbers as a vector."""
    numbers = np.asarray(value).reshape(-1)
    if not len(numbers) or numbers.dtype.kind not in "iuf" or not np.isfinite(numbers).all():
        raise InputError(f"{argument} is {value!r}; give one or more finite numbers.")
    return numbers.astype(float)


def to_frequencies(frequencies: Any, columns: int) -> Floats:
    """Return given frequencies as an array (l, columns). For one column, a vector will do."""
    numbers, shape = to_numbers("frequencies", frequencies), np.shape(frequencies)
    if (shape[1:] or (1,)) != (columns,):
        raise InputError(f"frequencies has shape {shape}; give the shape (l, {columns}).")
    return numbers.reshape(-1, columns)


def regularization_grid(regularization: Any) -> Floats:
    """Return the values of lam."""
    return _grid("regularization", regularization, _REGULARIZATIONS)


def bandwidth_grid(bandwidth: Any) -> Floats:
    """Return the values of h or, for a name, their ratios to the median distance."""
    return _grid("bandwidth", bandwidth, _MULTIPLES_OF_THE_MEDIAN)


def count_aside(set_aside: int | None, smaller: int) -> int:
    """Return how many rows of each sample estimate the covariance: a tenth, as in the paper."""
    if smaller < 4:
        raise InputError(
            f"A sample has {smaller} rows, and the spectral test needs 4: two to set aside and two "
            "to test. Give more rows, or use compare."
        )
    if set_aside is None:
        return min(max(2, smaller // 10), _DEFAULT_ASIDE_LIMIT)
    return check_count("set_aside", set_aside, least=2, most=smaller - 2)


def _grid(argument: str, value: Any, named: Mapping[str, Floats]) -> Floats:
    if isinstance(value, str):
        return named[check_choice(argument, value, named)].copy()
    grid = np.unique(to_numbers(argument, value))
    if grid[0] <= 0:
        raise InputError(f"{argument} is {value!r}; give only numbers above 0.")
    return grid


def _stack(columns: tuple[Column, ...], source: str) -> Floats:
    for column in columns:
        if problem := _problem(column):
            raise InputError(
                f"Column {column.name!r} of {source} {problem}. The spectral test takes complete "
                "numbers on a common scale; compare takes any table as it is."
            )
    return np.stack([column.values for column in columns], axis=1, dtype=float)


def _problem(column: Column) -> str | None:
    if column.kind == "category":
        return "holds text"
    if column.gaps.any():
        return f"has a gap {at_row(column.gaps.argmax())}"
    largest = float(np.abs(column.values).max())
    return f"at_least {largest:.3g}" if largest > _LARGEST_VALUE else None
