"""A fitted operator, applied to new inputs of any form."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from surestat._core.data.partitions import is_partitioned
from surestat._core.types import Floats
from surestat.operators._blocks import Block
from surestat.operators._operator import Operator
from surestat.operators._passes import map_blocks
from surestat.operators._records import (
    Stack,
    dask_stacks,
    is_record_list,
    matched_inputs,
    to_signals,
    to_stacks,
)


def predict(
    operator: Operator, kernel: Floats, intercept: float, names: Sequence[Hashable], u: Any
) -> Any:
    """Return ``intercept + R_kernel[u]`` in the form of `u`: an array, a list or a Dask array."""
    signals, dimensions = to_signals(matched_inputs(u, names)), operator._dimensions
    first = next(iter(signals.values()))
    apply = partial(_apply, operator, kernel, intercept, list(signals))
    if any(map(is_partitioned, signals.values())):
        import dask.array as da

        arrays = dask_stacks(signals, dimensions).values()
        outputs = da.map_blocks(lambda *chunks: apply(*chunks)[0], *arrays, meta=np.empty(0))
        return outputs if np.ndim(first) > dimensions else outputs[0]
    outputs = apply(*signals.values())
    if is_record_list(first, dimensions):
        return [record for stack in outputs for record in stack]
    return np.concatenate(outputs).reshape(np.shape(first))


def _apply(
    operator: Operator, kernel: Floats, intercept: float, names: list[str], *signals: Any
) -> list[Floats]:
    stacks = to_stacks(dict(zip(names, signals, strict=True)), operator._dimensions)
    ends = np.cumsum([stack.output.size for stack in stacks])

    def shaped(flat: Floats) -> list[Floats]:
        parts = zip(np.split(flat, ends[:-1]), stacks, strict=True)
        return [part.reshape(stack.output.shape) for part, stack in parts]

    # With its position as each point's output, a block knows where its rows belong.
    positions = shaped(np.arange(ends[-1], dtype=float))
    numbered = [Stack(stack.inputs, at) for stack, at in zip(stacks, positions, strict=True)]
    values, taps = np.full(ends[-1], np.nan), kernel * operator._cell

    def fill(block: Block) -> None:
        values[block.target[block.seen].astype(np.intp)] = block.predict(taps)

    list(map_blocks(operator, fill, None, numbered))
    return shaped(values + intercept)
