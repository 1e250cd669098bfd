"""Faults of recording in snapshots: values that leap away from their point's path and back."""

from typing import NamedTuple

import numpy as np

from surestat._core.types import Floats

# A leap counts if it is this many times the steps on either side, and the field's large steps.
_FAR = 10.0
_LARGE_STEP_QUANTILE = 0.99


class Spike(NamedTuple):
    """A value that was left out: its unbroken run, its snapshot there, and its point."""

    trajectory: int
    snapshot: int
    point: int
    value: float


def without_spikes(trajectories: list[Floats]) -> tuple[list[Floats], tuple[Spike, ...]]:
    """Return the trajectories with gaps for their spikes, and the spikes.

    The first and last snapshots are not judged: a field may well start as a spike.
    """
    cleaned, spikes = [], []
    for index, run in enumerate(trajectories):
        paths = run.reshape(len(run), -1).astype(float, copy=False)
        found = _find(paths)
        spikes += [Spike(index, t, x, float(paths[t, x])) for t, x in found]
        if found:
            paths = paths.copy()
            paths[*np.transpose(found)] = np.nan
        cleaned.append(paths.reshape(run.shape))
    return cleaned, tuple(spikes)


def _find(paths: Floats) -> list[tuple[int, int]]:
    steps = np.nan_to_num(np.diff(paths, axis=0))
    if len(steps) < 4:
        return []
    sizes = np.abs(steps)
    leaps = np.minimum(sizes[:-1], sizes[1:]) * (steps[:-1] * steps[1:] < 0)
    times, points = np.nonzero(leaps > _FAR * np.quantile(sizes, _LARGE_STEP_QUANTILE))
    padded = np.pad(sizes, ((1, 1), (0, 0)))
    alone = leaps[times, points] > _FAR * np.maximum(
        padded[times, points], padded[times + 3, points]
    )
    return list(zip((times[alone] + 1).tolist(), points[alone].tolist(), strict=True))
