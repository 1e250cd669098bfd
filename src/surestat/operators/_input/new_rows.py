"""New inputs for a fitted model: read as the fitted ones were, and answered in their own form."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from surestat._core.checks import find_column, listing, name_key
from surestat._core.data.partitions import is_partitioned
from surestat._core.data.tables import column_names, has_names
from surestat._core.errors import InputError
from surestat._core.types import Floats
from surestat.operators._input.arrays import dask_stacks, is_record_list
from surestat.operators._input.calendar import check_zones, with_index
from surestat.operators._input.grid import step_of, to_recordings
from surestat.operators._input.records import ROW, Records, Stack
from surestat.operators._input.signals import (
    dated_rows,
    gather_signals,
    matched_signals,
    named_covariates,
    to_stacks,
)
from surestat.operators._input.table import SOURCE, Layout, find_clock, joined
from surestat.operators._input.times import JITTER, Clock

Predictor = Callable[[list[Stack]], list[Floats]]

# Stands for the output column, which new rows need not have.
_NO_TARGET = object()


def for_new_rows(
    predict: Predictor, fitted: Records, dimensions: int, u: Any, covariates: Any
) -> Any:
    """Return `predict` of new inputs in their own form and order: an array, a list or Dask."""
    if is_partitioned(u) and hasattr(u, "columns"):
        u = u.compute()  # a Dask frame
    tables = list(u) if isinstance(u, list | tuple) else [u]
    if dimensions == 1 and covariates is None and tables and _is_table(tables[0], fitted):
        return _for_tables(predict, fitted, tables)
    inputs = matched_signals(u, fitted.inputs)
    first = next(iter(inputs.values())).values
    extra = named_covariates(u if covariates is None and has_names(u) else covariates, first)
    if fitted.levels and not extra:
        raise InputError(f"The fit has the covariates {listing(fitted.levels)}; give them too.")
    if len(extra) == len(fitted.levels) == 1 and covariates is not None:
        extra = dict(zip(fitted.levels, extra.values(), strict=True))
    signals = gather_signals(inputs, extra, fitted.levels)
    values = {source: signal.values for source, signal in signals.items()}
    apply = partial(_for_arrays, predict, list(values), len(inputs), dimensions)
    if any(map(is_partitioned, values.values())):
        import dask.array as da

        arrays = dask_stacks(values, dimensions).values()
        stacked = da.map_blocks(lambda *chunks: apply(*chunks)[0], *arrays, meta=np.empty(0))
        return stacked.reshape(np.shape(first))
    if dimensions == 1 and fitted.step != ROW and (dated := dated_rows(signals)):
        lengths = map(len, first) if is_record_list(first, 1) else [len(first)]
        found = _for_records(predict, fitted, dated[0], dict(enumerate(dated[1])))
        outputs = [own[None, :length] for own, length in zip(found, lengths, strict=True)]
    else:
        outputs = apply(*values.values())
    if is_record_list(first, dimensions):
        return [record for stack in outputs for record in stack]
    return np.concatenate(outputs).reshape(np.shape(first))


def _is_table(u: Any, fitted: Records) -> bool:
    """Whether `u` is a frame, or a dict that has the fitted table's time or record column."""
    if not isinstance(u, Mapping):
        return has_names(u)
    return any(_has(u, name) for name in (fitted.record, fitted.clock and fitted.clock.name))


def _has(table: Any, name: Hashable | None) -> bool:
    return name is not None and name_key(name) in map(name_key, column_names(table, SOURCE))


def _for_arrays(
    predict: Predictor, sources: Sequence[str], inputs: int, dimensions: int, *signals: Any
) -> list[Floats]:
    return predict(to_stacks(dict(zip(sources, signals, strict=True)), inputs, dimensions))


def _for_tables(predict: Predictor, fitted: Records, tables: list[Any]) -> Floats:
    """Return the prediction at each row of the first table. The others may hold some inputs."""
    check_zones(tables)
    tables = list(map(with_index, tables))
    layouts, clocks = zip(*(_layout(fitted, table, tables) for table in tables), strict=True)
    if len(tables) > 1 and None in clocks:
        raise InputError("Each of several tables needs a time column, to match their rows.")
    records = joined([layout.split(table) for layout, table in zip(layouts, tables, strict=True)])
    clock = clocks[0] and replace(clocks[0], step=step_of(records.values()))
    found = dict(zip(records, _for_records(predict, fitted, clock, records), strict=True))
    outputs = np.empty(layouts[0].rows(tables[0]).shape[1])
    for label, own in layouts[0].groups(tables[0]).items():
        outputs[own] = found[label][: len(outputs[own])]
    return outputs


def _layout(fitted: Records, table: Any, tables: list[Any]) -> tuple[Layout, Clock | None]:
    """Return where a new table has the fitted columns, and its clock."""
    time: Hashable | None = None if fitted.step == ROW else "auto"
    if fitted.clock and _has(table, fitted.clock.name):
        time = fitted.clock.name
    record = fitted.record if _has(table, fitted.record) else None
    layout = Layout(fitted.inputs, fitted.levels, (_NO_TARGET,), time, record)
    clock = find_clock(layout, table)
    layout = replace(layout, time=clock and clock.name)
    names = dict.fromkeys(name for own in tables for name in column_names(own, SOURCE))
    others = tuple(name for name in names if name not in (layout.time, record))
    if fitted.inputs == ("u",) and len(others) == 1:
        layout = replace(layout, inputs=others)
    found = {name: find_column(name, names, SOURCE) for name in layout.signals[:-1]}
    absent = {name for name, own in found.items() if not _has(table, own)}
    return replace(layout, absent={*absent, _NO_TARGET}), clock


def _for_records(
    predict: Predictor, fitted: Records, clock: Clock | None, records: Mapping[Hashable, Floats]
) -> list[Floats]:
    """Return the prediction at each row of each record."""
    if clock and fitted.clock and abs(clock.step / fitted.clock.step - 1) > JITTER:
        raise InputError(
            f"The new inputs have a step of {clock}, and the kernel was learned at {fitted.clock}. "
            "Resample them to that step."
        )
    placed = [to_recordings(rows, fitted.inputs, clock, label) for label, rows in records.items()]
    stacks = [stack for own, _ in placed for stack in own]
    outputs = iter(predict(stacks) if stacks else [])
    # The position -1, of a row outside every recording, finds the NaN at the end.
    return [
        np.concatenate([*(next(outputs)[0] for _ in own), [np.nan]])[positions]
        for own, positions in placed
    ]
