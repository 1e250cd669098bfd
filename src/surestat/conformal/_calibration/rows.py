"""Rows in whatever form a model takes them: frames, arrays, sparse matrices or lists."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe, is_pandas_dataframe
from scipy.sparse import issparse

from surestat._core.types import Mask


def indexable(data: Any) -> Any:
    """Return the rows in a form from which some can be taken; nearly always, as they are."""
    if issparse(data):
        return data if data.format in ("csr", "csc") else data.tocsr()
    return data if hasattr(data, "__getitem__") else np.asarray(data)


def count_rows(data: Any) -> int:
    """Return the number of rows."""
    if isinstance(data, Mapping) and not issparse(data):
        return len(next(iter(data.values()), ()))
    return data.shape[0] if hasattr(data, "shape") else len(data)


def blankable_columns(data: Any) -> list[Hashable]:
    """Return the names of a frame's columns or the positions of a matrix's, and else none."""
    if is_pandas_dataframe(data):
        return data.columns.tolist()
    if is_into_dataframe(data):
        return list(nw.from_native(data).columns)
    return list(range(data.shape[1])) if _is_matrix(data) else []


def find_gaps(data: Any) -> Mask:
    """Return where the `blankable_columns` have gaps, (rows, columns)."""
    if is_pandas_dataframe(data):
        return data.isna().to_numpy()
    if is_into_dataframe(data):
        return np.column_stack([*map(_gaps_in, nw.from_native(data).iter_columns())])
    if not _is_matrix(data):
        return np.empty((count_rows(data), 0), dtype=bool)
    return (data != data) | np.equal(data, None) if data.dtype == object else data != data  # type: ignore[call-overload]


def blanked(data: Any, positions: Collection[int]) -> Any:
    """Return a copy of a frame or matrix in which the columns at these positions hold only gaps."""
    chosen = np.isin(np.arange(data.shape[1]), list(positions))
    if isinstance(data, np.ndarray):
        return np.where(chosen, np.nan, data)
    if is_pandas_dataframe(data):
        data = data.copy()
        for name in data.columns[chosen]:
            data[name] = data[name].mask(np.ones(len(data), dtype=bool))
        return data
    frame = nw.from_native(data)
    types = list(frame.schema.items())
    blanks = (nw.lit(None, types[j][1]).alias(types[j][0]) for j in positions)
    return frame.with_columns(*blanks).to_native()


def _is_matrix(data: Any) -> bool:
    return isinstance(data, np.ndarray) and data.ndim == 2 and data.dtype.kind in "biufO"


def _gaps_in(series: Any) -> Mask:
    return np.isnan(series.to_numpy()) if series.dtype.is_float() else series.is_null().to_numpy()
