"""From the user's target to checked floats.

Some messages hold a phrase of scikit-learn's, because its estimator checks look for it.
"""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning

from surestat._core.checks import at_row
from surestat._core.data.partitions import Partitions, to_partitions
from surestat._core.data.tables import to_columns
from surestat._core.errors import InputError
from surestat._core.types import Floats
from surestat.conformal._input.table import column_kind, refuse_huge


def read_target(y: Any, rows: int, *, allow_gaps: bool = False) -> Floats:
    """Return a copy of the target as floats, (rows,)."""
    if y is None:
        raise InputError("The model requires y to be passed, but the target y is None.")
    values = np.concatenate(to_partitions(y).map(_target_values))
    if len(values) != rows:
        raise InputError(f"y has {len(values):,} values and X has {rows:,} rows; give one a row.")
    refuse_huge(values[:, None], [_the_target(y)])
    if not allow_gaps and np.isnan(values).any():
        raise InputError(
            f"{_the_target(y)} is missing (NaN) {at_row(np.isnan(values).argmax())}; leave "
            "out the rows that have none."
        )
    return values


def join_parts(parts: Sequence[Any]) -> Any:
    """Return consecutive parts of a target as one thing that `read_target` accepts."""
    return parts[0] if len(parts) == 1 else Partitions([partial(_same, part) for part in parts])


def _same(part: Any) -> Any:
    return part


def target_name(y: Any) -> str | None:
    """Return the name of the target, if it is a named series."""
    name = getattr(y, "name", None)
    return name if name and isinstance(name, str) else None


def _the_target(y: Any) -> str:
    return f"The target {target_name(y)!r}" if target_name(y) else "The target"


def _target_values(y: Any) -> Floats:
    columns = to_columns([y] if np.isscalar(y) else y, "y")
    if len(columns) != 1:
        raise InputError(f"y has {len(columns)} columns; give one target, and fit once for each.")
    if len(getattr(y, "shape", ())) == 2:
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=2)
    if column_kind(columns[0]) != "number" and not columns[0].gaps.all():
        raise InputError(f"{_the_target(y)} holds a {columns[0].kind}; regression needs numbers.")
    return np.asarray(columns[0].values, dtype=float)
