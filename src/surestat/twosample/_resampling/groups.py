"""Bins for repeated measurements, in which whole groups take the place of rows.

The mean of a small group is noisier than that of a large one, so groups are exchangeable only at
one size. Groups of like size form a class and are cut, at random, to its smallest size. A group
that is in both samples is paired: its two halves are cut to one size and swapped.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from surestat._core.errors import NoEstimateError
from surestat._core.types import Integers
from surestat.twosample._resampling.bins import Bins, Spans, draw_fitting, plan_bins

_LIKE_SIZE = 1.5
_FEWEST_ARRANGEMENTS = 50
_FEW_UNMATCHED = 0.25  # of a sample's rows


def assign_groups(
    group: Integers, x_spans: Spans, y_spans: Spans, rng: np.random.Generator, columns: int = 1
) -> Bins:
    """Assign whole groups to bins, given the group number of each pooled row."""
    x_rows, groups = x_spans[-1][1], int(group.max()) + 1
    half = group + groups * (np.arange(len(group)) >= x_rows)
    sizes = np.bincount(half, minlength=2 * groups)
    strata = list(_strata(sizes[:groups], sizes[groups:], rng))
    _check_arrangements(strata, sizes.reshape(2, groups))

    members = [
        (halves, size, stratum)
        for stratum, (x_bins, y_bins, size) in enumerate(strata)
        for halves in (*x_bins, *(y_bins + groups))
    ]
    in_x = np.array([halves[0] < groups for halves, _, _ in members])
    places = np.where(in_x, in_x.cumsum(), (~in_x).cumsum()) - 1
    bin_of, keep = np.zeros(2 * groups, int), np.zeros(2 * groups, int)
    for place, (halves, size, _) in zip(places, members, strict=True):
        bin_of[halves], keep[halves] = place, size
    used = np.flatnonzero(_random_places(half, sizes, rng) < keep[half])
    codes = 2 * np.where(half < groups, in_x.sum(), (~in_x).sum()).astype(np.uint16)
    codes[used] = 2 * bin_of[half[used]]
    codes[used[draw_fitting(len(used), columns, rng)]] += 1
    return Bins(
        in_x=in_x,
        strata=np.array([stratum for _, _, stratum in members]),
        rows=np.array([len(halves) * size for halves, size, _ in members]),
        weights=np.array([len(halves) for halves, _, _ in members], float),
        assignments=(
            [partial(np.asarray, codes[start:stop]) for start, stop in x_spans],
            [partial(np.asarray, codes[x_rows:][start:stop]) for start, stop in y_spans],
        ),
        unmatched=_count_unmatched(sizes[:groups], sizes[groups:]),
    )


def _strata(
    in_x: Integers, in_y: Integers, rng: np.random.Generator
) -> Iterator[tuple[Integers, Integers, int]]:
    """Yield the groups of x and of y, each as (bins, groups a bin), and the rows kept a group."""
    paired = np.minimum(in_x, in_y)
    for ordered, size in _classes(np.where(paired > 0, 0, in_x + in_y)):
        members = rng.permutation(ordered)
        xs, ys = members[in_x[members] > 0], members[in_y[members] > 0]
        if len(xs) and len(ys):
            per_bin, x_bins, y_bins = plan_bins(len(xs), len(ys), len(members) / len(paired))
            yield _cut(xs, x_bins, per_bin), _cut(ys, y_bins, per_bin), size
    for members, size in _classes(paired):
        per_bin, bins, _ = plan_bins(len(members), len(members), len(members) / len(paired))
        for both in _cut(rng.permutation(members), bins, per_bin):
            yield both[None], both[None], size


def _count_unmatched(in_x: Integers, in_y: Integers) -> int:
    """Return the rows in classes that lie in one sample only, unless they are few."""
    alone = np.where(np.minimum(in_x, in_y) > 0, 0, in_x + in_y)
    lost = np.zeros(2, int)
    for members, _ in _classes(alone):
        rows = np.array([in_x[members].sum(), in_y[members].sum()])
        lost += rows * (not rows.all())
    return int(lost.sum()) if np.any(lost > _FEW_UNMATCHED * np.sum([in_x, in_y], axis=1)) else 0


def _classes(sizes: Integers) -> Iterator[tuple[Integers, int]]:
    """Yield the groups of each class of like size, and its smallest size."""
    ceiling = 0.0
    while (larger := sizes > ceiling).any():
        smallest = int(sizes[larger].min())
        ceiling = _LIKE_SIZE * smallest
        yield np.flatnonzero(larger & (sizes <= ceiling)), smallest


def _cut(members: Integers, bins: int, per_bin: int) -> Integers:
    return members[: bins * per_bin].reshape(bins, per_bin)


def _random_places(half: Integers, sizes: Integers, rng: np.random.Generator) -> Integers:
    """Return each row's place, from 0 and in random order, within its half of a group."""
    shuffled = rng.permutation(len(half))
    order = shuffled[half[shuffled].argsort(kind="stable")]
    places = np.empty_like(order)
    places[order] = np.arange(len(half)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return places


def _check_arrangements(strata: list[tuple[Integers, Integers, int]], sizes: Integers) -> None:
    count = math.prod(math.comb(len(xs) + len(ys), len(xs)) for xs, ys, _ in strata)
    if count < _FEWEST_ARRANGEMENTS:
        x, y = (f"{len(s):,} of {s.min():,} to {s.max():,} rows" for s in (s[s > 0] for s in sizes))
        raise NoEstimateError(
            f"The groups allow too few permutations: {count}, where {_FEWEST_ARRANGEMENTS} are "
            f"needed. The first sample has {x}, the second has {y}, and only groups of like size "
            "can change places. Collect more groups, or cut all of them to one size."
        )
