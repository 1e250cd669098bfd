"""The labels that say which group each row belongs to."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from surestat._core.checks import at_row
from surestat._core.data.columns import Column, to_labels
from surestat._core.errors import InputError
from surestat._core.types import Integers
from surestat.twosample._input.sample import Sample, open_sample, stack


def read_groups(groups: Any, x: Any, y: Any) -> tuple[Sample, Sample, Integers | None]:
    """Open the samples without their group column, and number the group of each pooled row."""
    is_name = isinstance(groups, str | int | np.integer)
    x, y = (open_sample(data, source, [groups] * is_name) for data, source in ((x, "x"), (y, "y")))
    if groups is None:
        return x, y, None
    if is_name:
        (in_x, x), (in_y, y) = x.pop(groups), y.pop(groups)
    elif isinstance(groups, tuple | list) and len(groups) == 2:
        in_x, in_y = (to_labels(g, "groups", s) for g, s in zip(groups, "xy", strict=True))
    else:
        raise InputError("groups must be a column name, or a pair of arrays: one for each sample.")
    return x, y, number_groups((in_x, in_y), (x, y))


def number_groups(labels: Sequence[Column], samples: Sequence[Sample]) -> Integers:
    """Return a group number for each pooled row."""
    for own, sample in zip(labels, samples, strict=True):
        _check_labels(own, sample)
    (pooled,) = stack([[own] for own in labels])
    return np.unique(pooled.values, return_inverse=True)[1]


def _check_labels(labels: Column, sample: Sample) -> None:
    if len(labels.values) != sample.rows:
        raise InputError(
            f"groups has {len(labels.values):,} labels for the {sample.rows:,} rows of "
            f"{sample.source}; give one label a row."
        )
    if labels.gaps.any():
        raise InputError(
            f"Column {labels.name!r} of {sample.source} has a gap "
            f"{at_row(labels.gaps.argmax())}; every row needs a group."
        )
