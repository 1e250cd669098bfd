"""Signals as arrays of shape (records, *grid), with their shapes and values checked."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from surestat._core.data.columns import to_array, to_column
from surestat._core.errors import InputError
from surestat._core.types import Floats

_LARGEST = 1e140


def to_matching_arrays(signals: Mapping[str, Any], dimensions: int) -> dict[str, list[Floats]]:
    """Return each signal as a list of arrays, if all have the same shapes."""
    arrays = {name: to_arrays(values, name, dimensions) for name, values in signals.items()}
    if any(len(parts) > 1 for parts in arrays.values()):
        arrays = {name: [r[None] for p in parts for r in p] for name, parts in arrays.items()}
    _check_shapes({name: [part.shape for part in parts] for name, parts in arrays.items()})
    return arrays


def to_arrays(values: Any, source: str, dimensions: int) -> list[Floats]:
    """Return one signal as arrays of shape (records, *grid): one, or one per listed record."""
    if not is_record_list(values, dimensions):
        return [_to_stack(values, source, dimensions)]
    return [_to_stack(part, f"{source}[{i}]", dimensions) for i, part in enumerate(values)]


def is_record_list(values: Any, dimensions: int) -> bool:
    """Whether `values` is a list of records, rather than one array."""
    listed = isinstance(values, Sequence) or getattr(values, "dtype", None) == np.dtype(object)
    return listed and np.ndim(next(iter(values), 0)) >= dimensions


def dask_stacks(signals: Mapping[str, Any], dimensions: int) -> dict[str, Any]:
    """Return Dask arrays of shape (records, *grid), chunked alike and into whole records."""
    import dask.array as da

    arrays = {name: da.asarray(values) for name, values in signals.items()}
    for name, array in arrays.items():
        if np.isnan(array.size):
            arrays[name] = array = array.copy().compute_chunk_sizes()
        _check_dimensions(array.shape, name, dimensions)
    arrays = {name: _with_record_axis(array, dimensions) for name, array in arrays.items()}
    _check_shapes({name: [array.shape] for name, array in arrays.items()})
    finest = max((array.chunks[0] for array in arrays.values()), key=len)
    return {name: array.rechunk((finest, *[-1] * dimensions)) for name, array in arrays.items()}


def _to_stack(values: Any, source: str, dimensions: int) -> Floats:
    array = to_array(values, source)
    _check_dimensions(array.shape, source, dimensions)
    if array.dtype.kind not in "fiub":
        column = to_column(array.ravel(), source, "the records")
        if column.kind not in ("number", "boolean"):
            raise InputError(f"{source} holds {column.kind} values; give numbers.")
        array = column.values.reshape(array.shape)
    if _is_huge(array):
        where = np.argwhere(np.abs(array, dtype=float) > _LARGEST)[0].tolist()
        raise InputError(
            f"{source} holds {array[*where]} at index {where}; give numbers whose squares are "
            "finite, and NaN for a gap."
        )
    return _with_record_axis(array, dimensions)


def _with_record_axis(array: Any, dimensions: int) -> Any:
    # A record of one point is of no use, so the shape (points, 1) can only be one column.
    if dimensions == 1 and array.shape[1:] == (1,):
        return array.T
    return array if array.ndim > dimensions else array[None]


def _is_huge(array: Floats) -> bool:
    """Find an infinity without a mask as large as the data, and without gaps in a single pass."""
    with np.errstate(all="ignore"):
        if array.dtype.kind != "f" or float(np.vecdot(array, array).sum()) < _LARGEST:
            return False
    return max(-float(np.fmin.reduce(array, None)), float(np.fmax.reduce(array, None))) > _LARGEST


def _check_dimensions(shape: tuple[int, ...], source: str, dimensions: int) -> None:
    if len(shape) - dimensions not in (0, 1) or 0 in shape:
        grid = "points" if dimensions == 1 else "height, width"
        raise InputError(
            f"{source} has shape {shape}; give one record ({grid}), several (records, {grid}), or "
            "a list of records. Several inputs go in a dict."
        )


def _check_shapes(shapes: Mapping[str, list[tuple[int, ...]]]) -> None:
    (first, expected), *others = shapes.items()
    for name, found in others:
        if len(found) != len(expected):
            raise InputError(
                f"{first} has {len(expected):,} records and {name} has {len(found):,}; give them "
                "the same shape."
            )
        for record, pair in enumerate(zip(expected, found, strict=True)):
            if pair[0] != pair[1]:
                wanted, seen = (shape[1:] if shape[0] == 1 else shape for shape in pair)
                place = f"In record {record}, " if len(found) > 1 else ""
                raise InputError(
                    f"{place}{first} has shape {wanted} and {name} has shape {seen}; give them the "
                    "same shape, with NaN where a value is not observed. Each row of an array is a "
                    "record; several inputs go in a dict."
                )
