"""Values that stand far from all the others in a series, or from their neighbours.

A fixed number of standard deviations would cut the tail off every skewed or heavy-tailed series. So
a value counts only if it is far beyond the bulk, and also either set apart from the next largest
by a wide gap, or large enough to dominate the sum of squares. The distance from the neighbours is
that of Hampel's filter: a running median, which a step in the series does not disturb.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Integers

# Sizes are measured by the 95th percentile of the bulk, which is two standard deviations of normal
# noise. Nothing within `_FAR` of them counts, and beyond `_VERY_FAR` no gap is needed.
_FAR, _VERY_FAR = 4.0, 10.0
# Ratios of one size to the next. Student's t on 3 degrees of freedom ends in a wide gap in under 2%
# of samples.
_GAP, _WIDE_GAP = 2.0, 4.0
# Values dominate when their squares add this share to those of all the others.
_DOMINANT = 0.5
# Without a gap, more than this share of the values is a property of the series, not a fault.
_RARE = 0.02
_NEIGHBOURS = 3
_SAMPLE = 2048
_POINTS_AT_ONCE = 2**16


def may_hold_spikes(values: Floats, breaks: Integers) -> bool:
    """Whether `find_spikes` could find any, at a fraction of its cost.

    `values` may have gaps, and `breaks` are the positions at which another record starts.
    """
    steps = np.diff(values)
    steps[breaks[(breaks > 0) & (breaks < len(values))] - 1] = 0.0
    for series in (values, steps):
        if len(sample := _sample(series)):
            centre = np.median(sample)
            largest = max(np.fmax.reduce(series) - centre, centre - np.fmin.reduce(series))
            if largest > 0.8 * _FAR * _bulk_size(np.abs(sample - centre)) > 0:
                return True
    return False


def find_spikes(values: Floats, smallest: float = 0.0) -> Integers:
    """Return the positions of the spikes in a series without gaps. None is under `smallest`."""
    if len(values) <= 2 * _NEIGHBOURS:
        return np.empty(0, np.intp)
    overall = np.abs(values - np.median(values))
    steps = np.abs(np.diff(values, prepend=values[1]))
    local = _outlying(_beyond_neighbours(values), steps, smallest)
    return np.union1d(_outlying(overall, overall, smallest), local)


def _beyond_neighbours(values: Floats) -> Floats:
    """Return how far each value lies outside the middle two of its neighbours."""
    windows = sliding_window_view(np.pad(values, _NEIGHBOURS, "reflect"), 2 * _NEIGHBOURS + 1)
    distances = np.empty(len(values))
    for part in blocks(len(values), _POINTS_AT_ONCE):
        ordered = np.sort(np.delete(windows[part], _NEIGHBOURS, axis=1))
        low, high = ordered[:, _NEIGHBOURS - 1], ordered[:, _NEIGHBOURS]
        distances[part] = np.abs(values[part] - values[part].clip(low, high))
    return distances


def _outlying(sizes: Floats, background: Floats, smallest: float) -> Integers:
    """Return where `sizes` stand out from `background`, the usual sizes of the same kind."""
    bulk = _bulk_size(_sample(background))
    far = sizes > max(_FAR * bulk, smallest)
    if not bulk or not far.any():
        return np.empty(0, np.intp)
    order = np.flatnonzero(far)[np.argsort(-sizes[far], kind="stable")]
    top = sizes[order]
    # A spike also spoils the step to the next value.
    others = background[~(far | np.roll(far, 1))]
    gaps = top / np.maximum(np.append(top[1:], 0.0), others.max(initial=bulk))
    taken = np.cumsum(top**2)
    dominant = taken >= _DOMINANT * (others @ others + taken[-1] - taken)
    rare = (top >= _VERY_FAR * bulk) & (np.arange(len(top)) < _RARE * len(sizes))
    cuts = np.flatnonzero((gaps >= _WIDE_GAP) | (dominant & ((gaps >= _GAP) | rare)))
    return order[: cuts[-1] + 1 if len(cuts) else 0]


def _bulk_size(sizes: Floats) -> float:
    """Return the 95th percentile of the distinct sizes, less any above a wide gap near the top.

    Counting each once keeps dry days, and a code such as -999, from setting the scale.
    """
    distinct = np.unique(sizes)
    first = max(3 * len(distinct) // 4, 2)
    wide = np.flatnonzero(distinct[first:] > _WIDE_GAP * distinct[first - 1 : -1])
    count = first + wide[0] if len(wide) else len(distinct)
    return float(distinct[min(int(0.95 * count), count - 1)])


def _sample(series: Floats) -> Floats:
    # An odd stride does not fall in step with records whose length is a power of two.
    sample = series[:: len(series) // _SAMPLE | 1]
    known = sample[~np.isnan(sample)]
    return known if 8 * len(known) >= len(sample) else series[~np.isnan(series)]
