"""From the user's class labels to codes.

Some messages hold a phrase of scikit-learn's, because its estimator checks look for it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

from surestat._core.checks import at_row, listing
from surestat._core.data.columns import to_labels
from surestat._core.data.partitions import to_partitions
from surestat._core.errors import InputError
from surestat._core.types import Integers
from surestat.conformal._input.target import target_name

MISSING = -1


def distinct_labels(y: Any, rows: int) -> tuple[NDArray[Any], Integers]:
    """Return the sorted labels, in their own type, and each row's place in them or `MISSING`."""
    if y is None:
        raise InputError("The model requires y to be passed, but the target y is None.")
    y = y if hasattr(y, "__len__") else np.asarray(y)
    if len(shape := getattr(y, "shape", None) or np.asarray(y, dtype=object).shape) != 1:
        if shape[1:] != (1,):
            raise InputError(f"y has shape {shape}; give one label a row.")
        y = column_or_1d(np.asarray(y), warn=True)
    column = to_labels(y, target_name(y) or "y", "y")
    if len(column.values) != rows:
        raise InputError(
            f"y has {len(column.values):,} values and X has {rows:,} rows; give one a row."
        )
    known = np.flatnonzero(~column.gaps)
    _, first, codes = np.unique(column.values[known], return_index=True, return_inverse=True)
    labels = np.array(np.asarray(y, dtype=object)[known[first]].tolist())
    places = np.full(rows, MISSING)
    places[known] = labels.argsort().argsort()[codes]
    return np.sort(labels), places


def training_labels(y: Any, rows: int) -> tuple[NDArray[Any], Integers]:
    """Return `distinct_labels`, after checking that every row has a class."""
    labels, codes = distinct_labels(y, rows)
    what = f"The target {target_name(y)!r}" if target_name(y) else "The target"
    if (codes == MISSING).any():
        raise InputError(
            f"{what} is missing (NaN) {at_row(codes.argmin())}; leave out the rows that have none."
        )
    if labels.dtype.kind == "f" and len(
        odd := labels[np.isinf(labels) | (labels != labels.round())]
    ):
        raise InputError(
            f"Unknown label type: continuous. {what} holds {odd[0]}, which is not a class. Use a "
            "regressor, or give the classes as text or whole numbers."
        )
    return labels, codes


def true_labels(
    parts: Sequence[Any], rows: int, classes: NDArray[Any]
) -> tuple[NDArray[Any], Integers, Integers]:
    """Return the labels in consecutive `parts`, their places among the `classes`, and the rows'."""
    pieces = [piece for part in parts for piece in to_partitions(part).map(_same)]
    y = pieces[0] if len(pieces) == 1 else np.concatenate([np.asarray(p, object) for p in pieces])
    labels, codes = distinct_labels(y, rows)
    if len(labels) and (labels.dtype.kind == "U") != (classes.dtype.kind == "U"):
        raise InputError(
            f"y holds {listing(labels.tolist())}, but the classes are {listing(classes.tolist())}; "
            "give the labels as in training."
        )
    return labels, places_among(labels, classes), codes


def _same(piece: Any) -> Any:
    return piece


def places_among(labels: NDArray[Any], classes: NDArray[Any]) -> Integers:
    """Return each label's place among the `classes`, or one past their end if it has none."""
    places = {label: place for place, label in enumerate(classes.tolist())}
    return np.array([places.get(label, len(classes)) for label in labels.tolist()], dtype=int)
