"""From the arrays, series, dicts and frames that users pass as u and f to records.

Rows are matched by date if any signal has dates, as a pandas index or as a column of its frame,
and by position otherwise.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series

from surestat._core.checks import find_column, listing
from surestat._core.data.columns import Column, to_array, to_column
from surestat._core.data.partitions import Partitions, is_partitioned
from surestat._core.data.tables import column_names, has_names, to_columns
from surestat._core.errors import InputError
from surestat._core.types import Floats
from surestat.operators._input.arrays import (
    dask_stacks,
    is_record_list,
    to_arrays,
    to_matching_arrays,
)
from surestat.operators._input.calendar import check_zones, index_times
from surestat.operators._input.covariates import check_levels, encode
from surestat.operators._input.grid import stacked_rows, step_of, to_recordings
from surestat.operators._input.outputs import Outputs
from surestat.operators._input.records import ROW, Records, Stack
from surestat.operators._input.times import JITTER, Clock, are_working_days, is_time_name, to_times

UNLABELLED = object()


@dataclass(frozen=True, eq=False)
class Signal:
    """A signal as given, and its column of dates or the pandas objects whose indexes it has."""

    values: Any
    indexed: Any

    def times(self, source: str) -> list[Column] | None:
        """Return the times of each record, if all have them."""
        if isinstance(self.indexed, Column):
            return [to_times(self.indexed)]
        listed = self.indexed if isinstance(self.indexed, list | tuple) else [self.indexed]
        columns = []
        for record in listed:
            if (column := index_times(record, source) or _counted_times(record)) is None:
                return None
            columns.append(to_times(column))
        return columns or None


def to_records(u: Any, f: Any, dimensions: int, covariates: Any = None) -> Records:
    """Check that u, f and the covariates agree, and return their records.

    `UNLABELLED` outputs are zeros.
    """
    outputs = {} if f is UNLABELLED else named_signals(f, "f")
    if len(outputs) > 1:
        raise InputError(f"f has the columns {listing(outputs)}; for several, use learn_kernels.")
    return _records(named_signals(u, "u"), outputs, dimensions, covariates)


def to_outputs(u: Any, f: Any, dimensions: int, covariates: Any = None) -> Outputs:
    """Return the records of several outputs, which `f` holds by name."""
    if not has_names(f):
        raise InputError(
            "f has no names; give the outputs as a dict, such as dict(enumerate(channels)), or as "
            "a frame with a column for each."
        )
    outputs = named_signals(f, "f")
    return Outputs(_records(named_signals(u, "u"), outputs, dimensions, covariates), tuple(outputs))


def _records(
    inputs: Mapping[Hashable, Signal],
    outputs: Mapping[Hashable, Signal],
    dimensions: int,
    covariates: Any,
) -> Records:
    extra = named_covariates(covariates, next(iter(inputs.values())).values)
    levels = {name: _levels(name, signal.values) for name, signal in extra.items()}
    signals = gather_signals(inputs, extra, levels)
    *others, output = list(outputs) or ["f"]
    signals |= {f"f[{name!r}]": outputs[name] for name in others}
    if outputs:
        signals["f"] = outputs[output]
    records = Records(Partitions([]), tuple(inputs), output, levels=levels)
    values = {source: signal.values for source, signal in signals.items()}
    if any(map(is_partitioned, values.values())):
        return replace(records, pieces=_dask_pieces(values, len(inputs), dimensions))
    dated = dated_rows(signals) if dimensions == 1 else None
    if dated and _share_working_days(*dated):
        dated, records = None, replace(records, step=ROW)
    if dated:
        clock, rows = dated
        stacks = [
            stack for record in rows for stack in to_recordings(record, records.inputs, clock)[0]
        ]
        records = replace(records, step=str(clock), clock=clock)
    else:
        stacks = to_stacks(values, len(inputs), dimensions)
    return replace(records, pieces=Partitions([lambda: stacks]))


def named_signals(
    data: Any, source: str, names: Sequence[Hashable] | None = None
) -> dict[Hashable, Signal]:
    """Return signals by name: a dict's entries, a frame's columns, or the one called `source`."""
    if not has_names(data):
        return {source: Signal(data, data)}
    if isinstance(data, Mapping):
        signals = {name: Signal(values, values) for name, values in data.items()}
    else:
        dates = _date_column(data, source)
        columns = [c for c in to_columns(data, source, names) if not dates or c.name != dates.name]
        if others := [column.name for column in columns if column.kind in ("date", "category")]:
            raise InputError(
                f"In {source}, {listing(others)} is not numeric. For a table with times or record "
                "labels, use learn_kernel_from_table."
            )
        signals = {column.name: Signal(column.values, dates or data) for column in columns}
    if not signals:
        raise InputError(
            f"{source} holds no input or output; give a record, records, or a dict of them."
        )
    return signals


def named_covariates(covariates: Any, like: Any) -> dict[Hashable, Signal]:
    """Return the covariates by name. Beside one record, a matrix has a column for each."""
    if covariates is None:
        return {}
    if isinstance(covariates, Mapping):
        return {name: Signal(values, values) for name, values in covariates.items()}
    if has_names(covariates):
        dates = _date_column(covariates, "covariates")
        columns = [
            c for c in to_columns(covariates, "covariates") if not dates or c.name != dates.name
        ]
        return {column.name: Signal(column, dates or covariates) for column in columns}
    shape = getattr(covariates, "shape", ())
    if len(shape) == 2 and not is_record_list(like, 1) and np.shape(like)[1:] in ((), (1,)):
        matrix = to_array(covariates, "covariates")
        return {f"covariate {i}": Signal(column, None) for i, column in enumerate(matrix.T)}
    name = None if is_partitioned(covariates) else getattr(covariates, "name", None)
    return {name or "covariate": Signal(covariates, covariates)}


def matched_signals(u: Any, names: Sequence[Hashable]) -> dict[Hashable, Signal]:
    """Return the inputs that a fit has, in its order. A lone input may come under any name."""
    if not has_names(u) and len(names) > 1:
        raise InputError(f"The fit has the inputs {listing(names)}; give a dict of them.")
    signals = named_signals(u, "u", None if tuple(names) == ("u",) else names)
    if len(signals) == len(names) == 1:
        return {names[0]: next(iter(signals.values()))}
    return {name: signals[find_column(name, signals, "u")] for name in names}


def matched_inputs(u: Any, names: Sequence[Hashable]) -> dict[Hashable, Any]:
    """Return the values of `matched_signals`."""
    return {name: signal.values for name, signal in matched_signals(u, names).items()}


def gather_signals(
    inputs: Mapping[Hashable, Signal],
    covariates: Mapping[Hashable, Signal],
    levels: Mapping[Hashable, tuple[str, ...]],
) -> dict[str, Signal]:
    """Return the inputs, then the covariates as numbers, under the names that messages use."""
    signals = {"u" if name == "u" else f"u[{name!r}]": signal for name, signal in inputs.items()}
    for name, own in levels.items():
        signal, source = covariates[find_column(name, covariates, "covariates")], repr(name)
        if own or isinstance(signal.values, Column):
            for level, line in enumerate(encode(_as_column(name, signal.values), own)):
                key = f"the covariate {source}" + (f" ({own[level + 1]})" if own else "")
                signals[key] = replace(signal, values=line)
        else:
            signals[f"the covariate {source}"] = signal
    return signals


def to_stacks(signals: Mapping[str, Any], inputs: int, dimensions: int) -> list[Stack]:
    """Return the stacks of signals in memory: inputs, covariates, and any output, called "f"."""
    arrays = to_matching_arrays(signals, dimensions)
    first = next(iter(arrays.values()))
    outputs = arrays.pop("f", None) or [np.broadcast_to(0.0, part.shape) for part in first]
    lines = zip(*arrays.values(), strict=True)
    return [Stack(own[:inputs], f, own[inputs:]) for own, f in zip(lines, outputs, strict=True)]


def dated_rows(signals: Mapping[str, Signal]) -> tuple[Clock, list[Floats]] | None:
    """Return the clock and each record's rows for `to_recordings`, if any signal has times."""
    times = {source: signal.times(source) for source, signal in signals.items()}
    if not (dated := {source: own for source, own in times.items() if own}):
        return None
    check_zones(signal.indexed for signal in signals.values())
    (lender, shared), *others = dated.items()
    if len({own[0].kind for own in dated.values()}) > 1:
        raise InputError(f"Of {listing(dated)}, some are indexed by dates and some by numbers.")
    differ = any(not _same_times(own, shared) for _, own in others)
    if differ and (undated := [source for source in signals if source not in dated]):
        raise InputError(
            f"{undated[0]} has no dates, and the other signals have different ones. Give it as a "
            "series with its own dates."
        )
    sources = []
    for source, signal in signals.items():
        own = dated.get(source, shared)
        records = [line for part in to_arrays(signal.values, source, 1) for line in part]
        if len(own) != len(shared) or list(map(len, records)) != [len(t.values) for t in own]:
            raise InputError(
                f"{source} does not have the records and lengths of {lender}. Give both as series "
                "with dates, to match them by date."
            )
        sources.append([(t.values, values) for t, values in zip(own, records, strict=True)])
    if "f" not in signals:
        sources.append([(t, np.zeros(len(t))) for t, _ in sources[0]])
    rows = [stacked_rows(record) for record in zip(*sources, strict=True)]
    return Clock(shared[0].name, shared[0].kind == "date", step_of(rows)), rows


def _share_working_days(clock: Clock, records: list[Floats]) -> bool:
    """Whether all signals have the same working days, whose weekends are then no gaps."""
    return all(
        are_working_days(clock, rows[-1]) and not np.isnan(rows[0] + rows[-2]).all()
        for rows in records
    )


def _date_column(frame: Any, source: str) -> Column | None:
    """Return a frame's column of dates, if it has exactly one."""
    column_names(frame, source)  # refuses repeated names
    schema = nw.from_native(frame).schema
    names = [name for name, kind in schema.items() if kind in (nw.Date, nw.Datetime)]
    return to_columns(frame, source, names)[0] if len(names) == 1 else None


def _counted_times(data: Any) -> Column | None:
    """Return a pandas index of evenly spaced numbers that is named as a time, such as "year"."""
    if not (is_pandas_series(data) or is_pandas_dataframe(data)) or len(data) < 2:
        return None
    index = data.index
    if index.dtype.kind not in "iuf" or not is_time_name(index.name):
        return None
    times = to_times(Column(index.name, "number", np.nan_to_num(index.to_numpy(dtype=float))))
    steps = np.diff(np.sort(times.values))
    return times if steps[0] > 0 and np.allclose(steps, steps[0], JITTER, 0) else None


def _same_times(first: list[Column], second: list[Column]) -> bool:
    pairs = zip(first, second, strict=False)
    return all(np.array_equal(one.values, other.values) for one, other in pairs)


def _as_column(name: Hashable, values: Any) -> Column:
    return values if isinstance(values, Column) else to_column(values, name, "covariates")


def _levels(name: Hashable, values: Any) -> tuple[str, ...]:
    """Return the categories of a covariate. Only a single record can hold any."""
    listed = isinstance(values, list | tuple) and np.ndim(next(iter(values), 0)) > 0
    if listed or is_partitioned(values) or len(getattr(values, "shape", ())) > 1:
        return ()
    return check_levels(name, _as_column(name, values).levels)


def _dask_pieces(signals: Mapping[str, Any], inputs: int, dimensions: int) -> Partitions:
    import dask

    arrays = dask_stacks(signals, dimensions)
    columns = (array.to_delayed().ravel() for array in arrays.values())
    load = dask.delayed(to_stacks)
    chunks = (dict(zip(arrays, chunk, strict=True)) for chunk in zip(*columns, strict=True))
    return Partitions([load(chunk, inputs, dimensions) for chunk in chunks], delayed=True)
