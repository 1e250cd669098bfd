"""Some rows of any table, in the table's own type."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse

from surestat._core.types import Integers


def take_rows(data: Any, rows: Integers) -> Any:
    """Return the `rows`, by position, of a frame, series, dict, list, array or sparse matrix."""
    if issparse(data):
        return data.tocsr()[rows]
    if isinstance(data, Mapping):
        return {name: take_rows(cells, rows) for name, cells in data.items()}
    if isinstance(data, Sequence):
        return [data[row] for row in rows]
    if hasattr(data, "iloc"):
        return data.iloc[rows]
    wrapped = nw.from_native(data, allow_series=True, pass_through=True)
    return np.asanyarray(data)[rows] if wrapped is data else wrapped[rows].to_native()
