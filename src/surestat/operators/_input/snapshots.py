"""Snapshots of a field as trajectories: runs of consecutive snapshots, each (times, *grid)."""

from typing import Any

import numpy as np

from surestat._core.data.columns import to_array
from surestat._core.errors import InputError
from surestat._core.types import Floats
from surestat.operators._input.arrays import is_record_list, to_arrays


def to_trajectories(snapshots: Any, dimensions: int) -> list[Floats]:
    """Return the trajectories, cut wherever a whole snapshot is missing."""
    listed = is_record_list(snapshots, dimensions + 1)
    trajectories = []
    for index, given in enumerate(snapshots if listed else [snapshots]):
        source = f"snapshots[{index}]" if listed else "snapshots"
        array = to_array(given, source)
        if array.ndim - dimensions not in (1, 2) or array.size == 0 or array.shape[-1] == 1:
            grid = "points" if dimensions == 1 else "height, width"
            raise InputError(
                f"{source} has shape {array.shape}; give one trajectory (times, {grid}), several "
                f"(trajectories, times, {grid}), or a list of trajectories."
            )
        for stack in to_arrays(array, source, dimensions + 1):
            trajectories += [run for trajectory in stack for run in _runs(trajectory)]
    return trajectories


def _runs(trajectory: Floats) -> list[Floats]:
    missing = np.isnan(trajectory).reshape(len(trajectory), -1).all(axis=1)
    edges = np.flatnonzero(np.diff(~missing, prepend=False, append=False))
    return [trajectory[start:stop] for start, stop in edges.reshape(-1, 2)]


def to_fields(u: Any, dimensions: int) -> Floats:
    """Return one snapshot, or an array of them of any shape, as (snapshots, *grid)."""
    array = to_array(u, "u")
    if array.ndim > dimensions + 1:
        array = array.reshape(-1, *array.shape[-dimensions:])
    return to_arrays(array, "u", dimensions)[0]
