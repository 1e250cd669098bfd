"""How each column changed, and by how much, in the user's units.

This describes; the tests decide. The difference of two quantile functions splits into a constant
(location), a multiple of the distance from the centre (spread) and a remainder (shape). A part is
named if it stands clear of the noise and is not dwarfed by another. Where all quantiles move the
same way, as when delays or prices double, the change is one of location.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surestat._core.data.columns import Column, ColumnKind
from surestat._core.types import Floats, Integers, Mask
from surestat.twosample._omnibus.features.encoding import Category, Encoding, Numbers
from surestat.twosample._omnibus.features.profile import Profile
from surestat.twosample._omnibus.findings.bounds import effective_rows, ks_interval, tv_interval
from surestat.twosample._omnibus.findings.levels import FEW_LEVELS, count_levels, tv_distance

PROBABILITIES = np.linspace(0.01, 0.99, 50)
RARE_LEVELS = "(rare levels)"
_CLEAR = 9.0  # A squared z-score.
_NOT_DWARFED = 0.2
_SHAPE_NOISE = 3.0  # The remainder is a sum of many small errors, and is never near 0.
# Of the area between two distribution functions, this share on one side makes a one-way change.
_ONE_WAY = 0.9

Strengths = dict[str, float]


@dataclass(frozen=True)
class ColumnChange:
    """One column in the two samples. Each pair of numbers is (x, y), from all the rows.

    Attributes
    ----------
    name, kind
        The column's name, and "number", "boolean", "date" or "category".
    pvalue
        The adjusted p-value of "this column's own distribution is unchanged".
    how
        What changed, clearest first: "location", "spread", "shape", "ties", "missing rate" or
        "category mix". It is empty where the p-value is above the significance level.
    distance
        A size without units, from 0 to 1. For numbers it is the Kolmogorov-Smirnov distance, the
        largest difference in the share of rows below any value. For text it is the total variation
        distance, the largest difference in the share of rows in any set of levels.
    distance_interval
        Confidence bounds on the distance between the populations, for all columns at once.
    missing
        The share of rows with a gap.
    mean, sd, repeated
        For numbers, and for dates in seconds since 1970: the mean, the standard deviation, and the
        share of values that are among the column's frequent ones.
    shares
        For text, booleans and numbers with two values: the share of each common level.
    unshared
        For text with many levels: the share of rows whose level the other sample lacks.
    """

    name: Hashable
    kind: ColumnKind
    pvalue: float
    how: tuple[str, ...]
    distance: float
    distance_interval: tuple[float, float]
    missing: tuple[float, ...]
    mean: tuple[float, ...] | None = None
    sd: tuple[float, ...] | None = None
    repeated: tuple[float, ...] | None = None
    shares: dict[str, tuple[float, ...]] | None = None
    unshared: tuple[float, ...] | None = None
    _quantiles: Floats | None = None
    # The value at which the distribution functions are furthest apart, and their two heights.
    _furthest: tuple[float, tuple[float, ...]] | None = None


def describe_columns(
    encoding: Encoding,
    profiles: Sequence[Profile],
    excerpts: Sequence[Sequence[Column]],
    kinds: Sequence[ColumnKind],
    design_effects: Floats,
    error_rate: float,
    rng: np.random.Generator,
) -> list[ColumnChange]:
    """Describe every column as if it had changed, and with a p-value of 1."""
    changes = {}

    def add(j: int, counts: Integers, strengths: Strengths, **figures: Any) -> None:
        gaps, rows = counts[:, -1], counts.sum(axis=1)
        how = _name_changes(
            strengths | {"missing rate": _share_strength(gaps, rows)}, design_effects[j]
        )
        missing = _pair(gaps / rows)
        changes[j] = ColumnChange(
            excerpts[0][j].name, kinds[j], 1.0, how, missing=missing, **figures
        )

    for i, j in enumerate(encoding.numbers.positions):
        counts = np.array([profile.counts[i] for profile in profiles])
        moments = np.array([profile.moments[i] for profile in profiles])
        strengths, figures = _describe_number(encoding.numbers, i, kinds[j], counts, moments)
        rows = counts.sum(axis=1)
        distance = float(np.abs(np.diff(counts / rows[:, None], axis=0).cumsum()).max())
        interval = ks_interval(counts, rows / design_effects[j], error_rate)
        add(j, counts, strengths, distance=distance, distance_interval=interval, **figures)

    for i, category in enumerate(encoding.categories):
        j = category.position
        counts = np.array([p.levels[i, : len(category.repeats)] for p in profiles], int)
        strengths, figures = _describe_category(category, counts)
        every = _all_levels(category, counts, excerpts[0][j], excerpts[1][j])
        rows = effective_rows(every.sum(axis=1), counts.sum(axis=1), design_effects[j])
        low, high = tv_interval(every, rows, error_rate, rng)
        if every.shape[1] > FEW_LEVELS:
            own_only = (every[:, :-1] * (every[::-1, :-1] == 0)).sum(axis=1)
            figures["unshared"] = _pair(own_only / every.sum(axis=1))
            strengths["category mix"] = max(strengths["category mix"], _CLEAR)
        distance = min(max(tv_distance(every), low), high)
        add(j, counts, strengths, distance=distance, distance_interval=(low, high), **figures)
    return [changes[j] for j in sorted(changes)]


def _all_levels(category: Category, counts: Integers, x: Column, y: Column) -> Integers:
    """Count every level in sorted order: in all rows if none is rare, and else in the excerpts."""
    if counts[:, -2].any():
        return count_levels(x, y)
    return counts[:, [*sorted(range(len(category.levels)), key=category.levels.__getitem__), -1]]


def _describe_number(
    numbers: Numbers, i: int, kind: ColumnKind, counts: Integers, moments: Floats
) -> tuple[Strengths, dict[str, Any]]:
    present, edges = counts[:, :-1].sum(axis=1), numbers.grid.edges[i]
    with np.errstate(all="ignore"):
        offset = moments[:, 0] / present
        variance = np.maximum(moments[:, 1] - present * offset**2, 0) / (present - 1)
        centre, scale = numbers.grid.centre[i], numbers.grid.scale[i]
        mean, sd = centre + scale * offset, scale * np.sqrt(variance)
    if kind == "boolean":
        true = np.nan_to_num(mean * present).round()
        return _describe_levels(("true", "false"), np.column_stack([true, present - true]))

    on_tie = numbers.cells.on_tie[i]
    repeated = counts[:, on_tie].sum(axis=1)
    figures: dict[str, Any] = {
        "mean": _pair(mean),
        "sd": _pair(sd),
        "repeated": _pair(_shares(repeated, present)),
    }
    occupied = np.flatnonzero(counts[:, :-1].any(axis=0))[::-1]
    if kind == "number" and len(occupied) == 2 and (occupied % 2).all():
        levels = [f"{value:.15g}" for value in edges[occupied // 2]]
        strengths, shares = _describe_levels(levels, counts[:, occupied])
        return strengths, figures | shares

    figures["_quantiles"] = quantiles = np.array([_quantiles(own[:-1], edges) for own in counts])
    if not present.all():
        return {}, figures
    below = counts[:, :-1].cumsum(axis=1)[:, 1::2] / present[:, None]
    furthest = np.abs(below[0] - below[1]).argmax()
    figures["_furthest"] = float(edges[furthest]), _pair(below[:, furthest])
    with np.errstate(over="ignore"):
        x, y = np.clip((quantiles - centre) / scale, -1e6, 1e6)
    strengths = _quantile_strengths(x, y, 1 / (1 / present).sum())
    if (z := _one_way_z(counts[:, :-1])) ** 2 > _CLEAR:
        # If a few extreme values pull the mean the other way, it would not show the change.
        how = "location" if (z > 0) == (mean[1] > mean[0]) else "shape"
        strengths = {how: max(z**2, *strengths.values())}
    if _is_partly_continuous(counts[:, :-1], on_tie[:-1]):
        # Values that move also move on or off the repeated ones, which is no change of its own.
        ties = _share_strength(repeated, present)
        strengths["ties"] = ties * (ties > strengths.get("location", 0))
    return strengths, figures


def _describe_category(category: Category, counts: Integers) -> tuple[Strengths, dict[str, Any]]:
    levels = category.levels + (RARE_LEVELS,) * bool(counts[:, -2].any())
    return _describe_levels(levels, counts[:, : len(levels)])


def _describe_levels(levels: Sequence[str], counts: Integers) -> tuple[Strengths, dict[str, Any]]:
    present = counts.sum(axis=1)
    shares = dict(zip(levels, map(_pair, _shares(counts.T, present)), strict=True))
    # Chance alone gives the largest of k squared z-scores about 2 log k.
    strength = _share_strength(counts.T, present) - 2 * np.log(max(len(levels) / 2, 1))
    return {"category mix": strength}, {"shares": shares}


def _quantiles(counts: Integers, edges: Floats) -> Floats:
    """Interpolate within the cells. The two outer cells are taken to lie at their one edge."""
    if not counts.any():
        return np.full(len(PROBABILITIES), np.nan)
    knots = np.minimum(edges, edges[edges < np.inf][-1]).repeat(2)
    knots = np.append(knots[0], knots[:-1])
    return np.interp(PROBABILITIES * counts.sum(), np.append(0, counts.cumsum()), knots / 2) * 2


def _quantile_strengths(x: Floats, y: Floats, rows: float) -> Strengths:
    """Split the difference of two quantile functions into parts, each about a squared z-score."""
    middle, change = (x + y) / 2, y - x
    distance = middle - middle[24:26].mean()
    unit = (middle[-6] - middle[5]) / 2.45 or np.ptp(middle) or 1.0
    weights = (1 + (distance / (2 * unit)) ** 2) ** -2  # The tails' quantiles are the noisiest.
    weights /= weights.sum()
    distance -= weights @ distance
    location = weights @ change
    spread = distance * (weights @ (distance * change)) / (weights @ distance**2 or 1.0)
    parts = location**2, 3 * weights @ spread**2, 3 * weights @ (change - location - spread) ** 2
    strengths = rows * np.array(parts) / unit**2
    strengths[2] -= _SHAPE_NOISE
    strengths[strengths < _NOT_DWARFED * strengths.max()] = 0
    return dict(zip(("location", "spread", "shape"), strengths, strict=True))


def _one_way_z(counts: Integers) -> float:
    """Return the Mann-Whitney z-score of y above x, or 0 if the distribution functions cross."""
    rows = counts.sum(axis=1, keepdims=True)
    x, y = (counts.cumsum(axis=1) - counts / 2) / rows
    pooled = counts.sum(axis=0) / rows.sum()
    net, area = pooled @ (x - y), pooled @ np.abs(x - y)
    if abs(net) <= (2 * _ONE_WAY - 1) * area:
        return 0.0
    return float(net * np.sqrt(12 / (1 - pooled @ pooled**2) / (1 / rows).sum()))


def _is_partly_continuous(counts: Integers, on_tie: Mask) -> bool:
    """Whether a fifth of either sample lies off the repeated values; counts and codes do not."""
    return bool((counts[:, ~on_tie].sum(axis=1) > counts.sum(axis=1) / 5).any())


def _share_strength(hits: Integers, rows: Integers) -> float:
    """Return the largest squared z-score of a difference of two shares, given (..., 2) hits."""
    if not rows.all():
        return 0.0
    pooled = hits.sum(axis=-1) / rows.sum()
    variance = np.maximum(pooled * (1 - pooled), 1e-300) * (1 / rows).sum()
    return float(
        np.max((hits[..., 0] / rows[0] - hits[..., 1] / rows[1]) ** 2 / variance, initial=0)
    )


def _name_changes(strengths: Strengths, design_effect: float) -> tuple[str, ...]:
    clearest, *others = sorted(strengths, key=lambda how: -strengths[how])
    return clearest, *(how for how in others if strengths[how] > _CLEAR * design_effect)


def _shares(hits: Integers, rows: Integers) -> Floats:
    return hits / np.where(rows > 0, rows, np.nan)


def _pair(values: Floats) -> tuple[float, ...]:
    return tuple(values.tolist())
