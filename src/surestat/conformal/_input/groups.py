"""The groups of new rows within which coverage is reported."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from surestat._core.checks import find_column, name_key
from surestat._core.data.columns import Column, to_labels
from surestat._core.data.partitions import is_partitioned
from surestat._core.data.tables import to_columns
from surestat._core.errors import InputError
from surestat._core.types import Integers
from surestat.conformal._input.table import is_named

MISSING = "(missing)"


@dataclass(frozen=True)
class Groups:
    """Each row's position among the `labels`, which are text. Gaps are a group of their own."""

    name: str
    labels: tuple[str, ...]
    codes: Integers

    @classmethod
    def join(cls, parts: Sequence[Column]) -> "Groups":
        """Return the groups of consecutive parts of one category."""
        labels = _in_natural_order({level for part in parts for level in part.levels})
        codes = np.concatenate([part.codes_in(labels) for part in parts])
        gaps = np.isnan(codes)
        codes[gaps] = len(labels)
        return cls(str(parts[0].name), (*labels, *[MISSING] * bool(gaps.any())), codes.astype(int))


def is_column_name(by: Any) -> bool:
    """Whether `by` names a column, rather than holding a label for each row."""
    return isinstance(by, str | int | np.integer)


def split_off_labels(X: Any, by: Hashable, predictors: Sequence[Hashable]) -> tuple[Any, Column]:
    """Return `X`, without the column `by` unless it is one of the `predictors`, and that column."""
    if not is_named(X):  # An array has the predictors, by position.
        by = by if isinstance(by, int | np.integer) else find_column(by, predictors, "X")
        place = by if isinstance(by, int | np.integer) else list(predictors).index(by)
        return X, replace(to_columns(X, "X", [place], labels=[place])[0], name=by)
    [labels] = to_columns(X, "the new rows", [by], labels=[by])
    if name_key(labels.name) in map(name_key, predictors):
        return X, labels
    if isinstance(X, Mapping):
        return {name: cells for name, cells in X.items() if name != labels.name}, labels
    return nw.from_native(X).drop(labels.name).to_native(), labels


def read_labels(by: Any) -> Column:
    """Return a series, list or array with a label for each row as a category."""
    if is_partitioned(by):  # After a merge, Dask may give it in another order than the rows.
        raise InputError("by is a Dask collection; put it in X as a column, and give its name.")
    return to_labels(by, getattr(by, "name", None) or "group", "by")


def _in_natural_order(labels: set[str]) -> list[str]:
    try:
        return sorted(labels, key=float)
    except ValueError:
        return sorted(labels)
