"""Rows in whatever form a model takes them: frames, arrays, sparse matrices or lists."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe, is_pandas_dataframe
from scipy.sparse import issparse

from surestat._core.types import Mask


def count_rows(data: Any) -> int:
    """Return the number of rows."""
    if isinstance(data, Mapping) and not issparse(data):
        return len(next(iter(data.values()), ()))
    return data.shape[0] if hasattr(data, "shape") else len(data)


def find_gaps(data: Any) -> dict[Hashable, Mask]:
    """Return where each column that has a gap has them. Only frames and matrices have columns."""
    if is_pandas_dataframe(data):
        names, gaps = data.columns, data.isna().to_numpy()
    elif is_into_dataframe(data):
        frame = nw.from_native(data, eager_only=True)
        names, gaps = frame.columns, np.column_stack([*map(_gaps_in, frame.iter_columns())])
    elif isinstance(data, np.ndarray) and data.ndim == 2 and data.dtype.kind in "fO":
        names, gaps = range(data.shape[1]), data != data
    else:
        return {}
    return {names[j]: gaps[:, j] for j in np.flatnonzero(gaps.any(axis=0))}


def blanked(data: Any, columns: Collection[Any]) -> Any:
    """Return a copy of a frame or matrix in which these columns hold only gaps."""
    if isinstance(data, np.ndarray):
        return np.where(np.isin(np.arange(data.shape[1]), list(columns)), np.nan, data)
    if is_pandas_dataframe(data):
        data = data.copy()
        for name in columns:
            data[name] = data[name].mask(np.ones(len(data), dtype=bool))
        return data
    frame = nw.from_native(data, eager_only=True)
    blanks = (nw.lit(None, frame.schema[name]).alias(name) for name in columns)
    return frame.with_columns(*blanks).to_native()


def _gaps_in(series: Any) -> Mask:
    return np.isnan(series.to_numpy()) if series.dtype.is_float() else series.is_null().to_numpy()
