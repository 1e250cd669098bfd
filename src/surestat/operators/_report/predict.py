"""A fitted operator, applied to new inputs of any form."""

from functools import partial
from typing import Any

import numpy as np

from surestat._core.data.partitions import is_partitioned
from surestat._core.types import Floats
from surestat.operators._input.records import (
    dask_stacks,
    is_record_list,
    matched_inputs,
    to_signals,
    to_stacks,
)
from surestat.operators._model.fitted import FittedKernel


def predict(fitted: FittedKernel, u: Any) -> Any:
    """Return ``intercept + R_kernel[u]`` in the form of `u`: an array, a list or a Dask array."""
    signals, dimensions = to_signals(matched_inputs(u, fitted.inputs)), fitted.operator._dimensions
    first = next(iter(signals.values()))
    apply = partial(_apply, fitted, list(signals))
    if any(map(is_partitioned, signals.values())):
        import dask.array as da

        arrays = dask_stacks(signals, dimensions).values()
        outputs = da.map_blocks(lambda *chunks: apply(*chunks)[0], *arrays, meta=np.empty(0))
        return outputs if np.ndim(first) > dimensions else outputs[0]
    outputs = apply(*signals.values())
    if is_record_list(first, dimensions):
        return [record for stack in outputs for record in stack]
    return np.concatenate(outputs).reshape(np.shape(first))


def _apply(fitted: FittedKernel, names: list[str], *signals: Any) -> list[Floats]:
    named = dict(zip(names, signals, strict=True))
    return fitted.predict(to_stacks(named, fitted.operator._dimensions))
