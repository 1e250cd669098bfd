"""How each column changed, and by how much, in the user's units.

This describes; the tests decide. The difference of two quantile functions splits into a constant
(location), a multiple of the distance from the centre (spread) and a remainder (shape). A part is
named if it stands clear of the noise and is not dwarfed by another.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from surestat._core.data.columns import ColumnKind
from surestat._core.types import Floats, Integers, Mask
from surestat.twosample._omnibus.features.encoding import Category, Encoding, Numbers
from surestat.twosample._omnibus.features.profile import Profile

PROBABILITIES = np.linspace(0.01, 0.99, 50)
_CLEAR = 9.0  # A squared z-score.
_NOT_DWARFED = 0.2
_SHAPE_NOISE = 3.0  # The remainder is a sum of many small errors, and is never near 0.


@dataclass(frozen=True)
class ColumnChange:
    """One column in the two samples. Each pair of numbers is (x, y), from all the rows.

    Attributes
    ----------
    pvalue
        The adjusted p-value.
    how
        What changed, clearest first: "location", "spread", "shape", "ties", "missing rate" or
        "category mix". It is empty where the p-value is above 0.05.
    distance
        A size without units, from 0 to 1: the largest difference in the share of rows below any
        value or, for text, in any set of levels.
    missing
        The share of rows with a gap.
    mean, sd, repeated
        For numbers, and for dates in seconds since 1970: the mean, the standard deviation, and the
        share of values that are among the column's frequent ones.
    shares
        For text and booleans: the share of the values at each common level.
    """

    name: Hashable
    kind: ColumnKind
    pvalue: float
    how: tuple[str, ...]
    distance: float
    missing: tuple[float, ...]
    mean: tuple[float, ...] | None = None
    sd: tuple[float, ...] | None = None
    repeated: tuple[float, ...] | None = None
    shares: dict[str, tuple[float, ...]] | None = None
    _quantiles: Floats | None = None


def describe_columns(
    names: Sequence[Hashable],
    kinds: Sequence[ColumnKind],
    pvalues: Floats,
    encoding: Encoding,
    profiles: Sequence[Profile],
) -> list[ColumnChange]:
    """Describe every column, in the order of `names`."""
    found = {}
    for i, j in enumerate(encoding.numbers.positions):
        counts = np.array([profile.counts[i] for profile in profiles])
        moments = np.array([profile.moments[i] for profile in profiles])
        found[j] = counts, *_describe_number(encoding.numbers, i, kinds[j], counts, moments)
    for i, category in enumerate(encoding.categories):
        counts = np.array([profile.levels[i, : len(category.repeats)] for profile in profiles])
        found[category.position] = counts, *_describe_category(category, counts)

    changes = []
    for j, (counts, strengths, figures) in sorted(found.items()):
        gaps, rows = counts[:, -1], counts.sum(axis=1)
        strengths["missing rate"] = _share_strength(gaps, rows)
        how = _name_changes(strengths) if pvalues[j] <= 0.05 else ()
        moved = np.diff(counts / rows[:, None], axis=0)
        distance = np.abs(moved).sum() / 2 if kinds[j] == "category" else abs(moved.cumsum()).max()
        sizes = float(distance), _pair(gaps / rows)
        changes.append(ColumnChange(names[j], kinds[j], float(pvalues[j]), how, *sizes, **figures))
    return changes


def _describe_number(
    numbers: Numbers, i: int, kind: ColumnKind, counts: Integers, moments: Floats
) -> tuple[dict[str, float], dict]:
    present = counts[:, :-1].sum(axis=1)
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
    quantiles = np.array([_quantiles(own[:-1], numbers.grid.edges[i]) for own in counts])
    strengths = {}
    if present.all():
        with np.errstate(over="ignore"):
            standardised = np.clip((quantiles - centre) / scale, -1e6, 1e6)
        strengths = _quantile_strengths(standardised[0], standardised[1], 1 / (1 / present).sum())
        if _is_partly_continuous(counts[:, :-1], on_tie[:-1]):
            strengths["ties"] = _share_strength(repeated, present)
    figures = {"mean": mean, "sd": sd, "repeated": _shares(repeated, present)}
    return strengths, {key: _pair(pair) for key, pair in figures.items()} | {
        "_quantiles": quantiles
    }


def _describe_category(category: Category, counts: Integers) -> tuple[dict[str, float], dict]:
    levels = category.levels + ("(rare levels)",) * bool(counts[:, -2].any())
    return _describe_levels(levels, counts[:, : len(levels)])


def _describe_levels(levels: Sequence[str], counts: Integers) -> tuple[dict[str, float], dict]:
    present = counts.sum(axis=1)
    strengths = [_share_strength(level, present) for level in counts.T]
    shares = {name: _pair(_shares(n, present)) for name, n in zip(levels, counts.T, strict=True)}
    # Chance alone gives the largest of k squared z-scores about 2 log k.
    strength = max(strengths) - 2 * np.log(len(levels) / 2) if strengths else 0.0
    return {"category mix": strength}, {"shares": shares}


def _quantiles(counts: Integers, edges: Floats) -> Floats:
    """Interpolate within the cells. The two outer cells are taken to lie at their one edge."""
    if not counts.any():
        return np.full(len(PROBABILITIES), np.nan)
    knots = np.minimum(edges, edges[edges < np.inf][-1]).repeat(2)
    knots = np.append(knots[0], knots[:-1])
    return np.interp(PROBABILITIES * counts.sum(), np.append(0, counts.cumsum()), knots / 2) * 2


def _quantile_strengths(x: Floats, y: Floats, rows: float) -> dict[str, float]:
    """Split the difference of two quantile functions into parts, each about a squared z-score."""
    middle, change = (x + y) / 2, y - x
    distance = middle - np.median(middle)
    unit = np.ptp(middle[[5, -6]]) / 2.45 or np.ptp(middle) or 1.0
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


def _is_partly_continuous(counts: Integers, on_tie: Mask) -> bool:
    """Whether a fifth of either sample lies off the repeated values; counts and codes do not."""
    return bool((counts[:, ~on_tie].sum(axis=1) > counts.sum(axis=1) / 5).any())


def _share_strength(hits: Integers, rows: Integers) -> float:
    """Return the squared z-score of the difference of two shares."""
    if not rows.all() or hits.sum() in (0, rows.sum()):
        return 0.0
    pooled = hits.sum() / rows.sum()
    return float(np.ptp(hits / rows) ** 2 / (pooled * (1 - pooled) * (1 / rows).sum()))


def _name_changes(strengths: dict[str, float]) -> tuple[str, ...]:
    clearest, *others = sorted(strengths, key=lambda how: -strengths[how])
    return clearest, *(how for how in others if strengths[how] > _CLEAR)


def _shares(hits: Integers, rows: Integers) -> Floats:
    return hits / np.where(rows > 0, rows, np.nan)


def _pair(values: Floats) -> tuple[float, ...]:
    return tuple(values.tolist())
