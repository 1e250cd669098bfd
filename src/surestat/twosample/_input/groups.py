"""The labels that say which group each row belongs to."""

from typing import Any

import numpy as np

from surestat._core.checks import at_row
from surestat._core.data.columns import Column, to_column
from surestat._core.errors import InputError
from surestat._core.types import Integers
from surestat.twosample._input.sample import Sample, stack


def read_groups(groups: Any, x: Sample, y: Sample) -> tuple[Sample, Sample, Integers]:
    """Return the samples without their group column, and a group number for each pooled row."""
    if isinstance(groups, str | int | np.integer):
        (in_x, x), (in_y, y) = x.pop(groups), y.pop(groups)
    elif isinstance(groups, tuple | list) and len(groups) == 2:
        in_x, in_y = (to_column(g, "groups", s) for g, s in zip(groups, "xy", strict=True))
    else:
        raise InputError("groups must be a column name, or a pair of arrays: one for each sample.")
    _check_labels(in_x, x)
    _check_labels(in_y, y)
    (pooled,) = stack([[in_x], [in_y]])
    return x, y, np.unique(pooled.values, return_inverse=True)[1]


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
