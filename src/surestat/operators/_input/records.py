"""From what users pass to checked records, in memory or in pieces."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from surestat._core.checks import find_column, listing
from surestat._core.data.columns import has_names, to_array, to_column, to_columns
from surestat._core.data.partitions import Partitions, is_partitioned
from surestat._core.errors import InputError
from surestat._core.types import Floats
from surestat.operators._input.times import check_index

UNLABELLED = object()
# The step of a table without a time column.
ROW = "1 row"
_LARGEST = 1e140


class Stack(NamedTuple):
    """Records of one size: each input and the output have the shape (records, *grid)."""

    inputs: tuple[Floats, ...]
    output: Floats

    def part(self, index: Any) -> "Stack":
        """Index the inputs and the output alike."""
        return Stack(tuple(values[index] for values in self.inputs), self.output[index])


@dataclass(frozen=True, eq=False)
class Records:
    """Pieces that each load as a list of stacks, and the names of the inputs and the output."""

    pieces: Partitions
    inputs: tuple[Hashable, ...]
    output: Hashable = "f"
    step: str | None = None

    def halves(self) -> tuple["Records", "Records"]:
        """Split between pieces if there are several, or else between records, or else in one."""
        pieces, middle = self.pieces.pieces, len(self.pieces) // 2
        if middle:
            first, second = (
                replace(self.pieces, pieces=p) for p in (pieces[:middle], pieces[middle:])
            )
        else:
            head, tail = self.pieces.map(_halves)[0]
            first, second = Partitions([lambda: head]), Partitions([lambda: tail])
        return replace(self, pieces=first), replace(self, pieces=second)


def to_records(u: Any, f: Any, dimensions: int) -> Records:
    """Check that u and f agree, and return their records. `UNLABELLED` outputs are zeros."""
    inputs = named_inputs(u)
    signals = to_signals(inputs)
    for source, data in (("u", u), *signals.items(), ("f", f)):
        check_index(data, source)
    output: Hashable = "f"
    if f is not UNLABELLED:
        output, signals["f"] = _only_column(f) if has_names(f) else (output, f)
    if any(map(is_partitioned, signals.values())):
        return Records(_dask_pieces(signals, dimensions), tuple(inputs), output)
    stacks = to_stacks(signals, dimensions)
    return Records(Partitions([lambda: stacks]), tuple(inputs), output)


def named_inputs(u: Any) -> dict[Hashable, Any]:
    """Return the inputs by name: a dict's entries, a frame's columns, or the one called "u"."""
    if not has_names(u):
        return {"u": u}
    inputs = dict(u) if isinstance(u, Mapping) else _numeric_columns(u, "u")
    if not inputs:
        raise InputError("u holds no input; give a record, records, or a dict of them.")
    return inputs


def matched_inputs(u: Any, names: Sequence[Hashable]) -> dict[Hashable, Any]:
    """Return the inputs that a fit has, in its order. A lone input may come under any name."""
    if not has_names(u):
        if len(names) > 1:
            raise InputError(f"The fit has the inputs {listing(names)}; give a dict of them.")
        return {names[0]: u}
    if not isinstance(u, Mapping):
        wanted = None if tuple(names) == ("u",) else names
        u = _numeric_columns(u, "u", wanted)
    if len(u) == len(names) == 1:
        return {names[0]: next(iter(u.values()))}
    return {name: u[find_column(name, u, "u")] for name in names}


def to_signals(inputs: Mapping[Hashable, Any]) -> dict[str, Any]:
    """Return the inputs under the names that messages give them."""
    return {"u" if name == "u" else f"u[{name!r}]": values for name, values in inputs.items()}


def to_stacks(signals: Mapping[str, Any], dimensions: int) -> list[Stack]:
    """Return the stacks of signals in memory. The one called "f", if any, is the output."""
    arrays = {name: to_arrays(values, name, dimensions) for name, values in signals.items()}
    if any(len(parts) > 1 for parts in arrays.values()):
        arrays = {name: [r[None] for p in parts for r in p] for name, parts in arrays.items()}
    _check_shapes({name: [part.shape for part in parts] for name, parts in arrays.items()})
    first = next(iter(arrays.values()))
    outputs = arrays.pop("f", None) or [np.broadcast_to(0.0, part.shape) for part in first]
    return list(map(Stack, zip(*arrays.values(), strict=True), outputs))


def to_arrays(values: Any, source: str, dimensions: int) -> list[Floats]:
    """Return one signal as arrays of shape (records, *grid): one, or one per listed record."""
    if not is_record_list(values, dimensions):
        return [_to_stack(values, source, dimensions)]
    return [_to_stack(part, f"{source}[{i}]", dimensions) for i, part in enumerate(values)]


def is_record_list(values: Any, dimensions: int) -> bool:
    """Whether `values` is a list of records, rather than one array."""
    listed = isinstance(values, Sequence) or getattr(values, "dtype", None) == np.dtype(object)
    return listed and np.ndim(next(iter(values), 0)) >= dimensions


def _halves(stacks: list[Stack]) -> tuple[list[Stack], list[Stack]]:
    if middle := len(stacks) // 2:
        return stacks[:middle], stacks[middle:]
    stack = stacks[0]
    if middle := len(stack.output) // 2:
        return [stack.part(np.s_[:middle])], [stack.part(np.s_[middle:])]
    # Cutting the input would move its boundary, so only the outputs are shared out.
    seen = np.cumsum(~np.isnan(stack.output)).reshape(stack.output.shape)
    early = seen <= seen.max() / 2
    head, tail = (Stack(stack.inputs, np.where(at, stack.output, np.nan)) for at in (early, ~early))
    return [head], [tail]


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
                    "same shape, with NaN where a value is not observed."
                )


def _numeric_columns(
    frame: Any, source: str, names: Sequence[Hashable] | None = None
) -> dict[Hashable, Any]:
    columns = to_columns(frame, source, names)
    if others := [column.name for column in columns if column.kind in ("date", "category")]:
        raise InputError(
            f"In {source}, {listing(others)} is not numeric. For a table with times or record "
            "labels, use learn_kernel_from_table."
        )
    return {column.name: column.values for column in columns}


def _only_column(frame: Any) -> tuple[Hashable, Any]:
    columns = dict(frame) if isinstance(frame, Mapping) else _numeric_columns(frame, "f")
    if len(columns) != 1:
        raise InputError(f"f has the columns {listing(columns)}; learn one output at a time.")
    return next(iter(columns.items()))


def _dask_pieces(signals: Mapping[str, Any], dimensions: int) -> Partitions:
    import dask

    arrays = dask_stacks(signals, dimensions)
    columns = (array.to_delayed().ravel() for array in arrays.values())
    load = dask.delayed(to_stacks)
    chunks = (dict(zip(arrays, chunk, strict=True)) for chunk in zip(*columns, strict=True))
    return Partitions([load(chunk, dimensions) for chunk in chunks], delayed=True)


def dask_stacks(signals: Mapping[str, Any], dimensions: int) -> dict[str, Any]:
    """Return Dask arrays of shape (records, *grid), chunked alike and into whole records."""
    import dask.array as da

    arrays = {name: da.asarray(values) for name, values in signals.items()}
    for name, array in arrays.items():
        if np.isnan(array.size):
            arrays[name] = array = array.copy().compute_chunk_sizes()
        _check_dimensions(array.shape, name, dimensions)
    arrays = {name: a if a.ndim > dimensions else a[None] for name, a in arrays.items()}
    _check_shapes({name: [array.shape] for name, array in arrays.items()})
    finest = max((array.chunks[0] for array in arrays.values()), key=len)
    return {name: array.rechunk((finest, *[-1] * dimensions)) for name, array in arrays.items()}
