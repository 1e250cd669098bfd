"""Signs that a difference, or its absence, may not mean what the user thinks."""

from collections.abc import Iterator, Sequence

import numpy as np

from surestat._core.checks import listing
from surestat._core.data.columns import Column, ColumnKind
from surestat._core.errors import NoEstimateError
from surestat._core.types import Floats, Integers, Mask
from surestat.twosample._input.scan import Scan
from surestat.twosample._omnibus.features.encoding import Encoding
from surestat.twosample._omnibus.features.profile import Profile
from surestat.twosample._omnibus.findings.levels import count_levels

_FEWEST_ROWS = 10
_SEPARATED = 0.95
_REPEATS = 3  # Two equal texts are a coincidence.


def column_warnings(
    kinds: Sequence[ColumnKind],
    encoding: Encoding,
    profiles: Sequence[Profile],
    scans: Sequence[Scan],
) -> Iterator[str]:
    """Yield warnings about identifiers and timestamps, or refuse if no column can be compared."""
    xs, ys = (scan.excerpt for scan in scans)
    numeric = np.array(encoding.numbers.positions, int)
    counts = np.array([profile.counts for profile in profiles])
    separating = [j for j in numeric[_separates(counts)] if _is_like_label(kinds[j], xs[j], ys[j])]
    empty, unique = list(numeric[~counts[..., :-1].any(axis=(0, 2))]), []
    for j in (category.position for category in encoding.categories):
        levels = count_levels(xs[j], ys[j])[:, :-1]
        totals = levels.sum(axis=0)
        if _is_unique(totals):
            unique.append(j)
        elif len(totals) >= _FEWEST_ROWS and totals.max() >= _REPEATS:
            separating += [j] * bool(levels.all(axis=0) @ totals <= (1 - _SEPARATED) * totals.sum())

    def named(positions: Sequence[int]) -> str:
        return listing(xs[j].name for j in positions)

    if len(empty) + len(unique) == len(kinds):
        causes = (empty, "has no values"), (unique, "hardly ever repeats a text")
        found = ", and ".join(f"{named(own)} {cause}" for own, cause in causes if own)
        raise NoEstimateError(
            f"No column could be compared: {found}. Give columns of numbers, dates or categories; "
            "free text can be turned into embeddings."
        )
    if separating:
        yield (
            f"{named(sorted(separating))} separates the samples by itself and looks like an "
            "identifier or a timestamp. Exclude it, unless that is the difference you are asking "
            "about."
        )
    if unique:
        yield (
            f"{named(unique)} hardly ever repeats a text, like an identifier, so its values are "
            "not compared. Exclude it, or convert it to numbers or to broader categories."
        )


def _separates(counts: Integers) -> Mask:
    """Find the columns whose (2, columns, cells) counts hardly overlap."""
    below = counts[..., :-1].cumsum(axis=-1)
    rows = below[..., -1]
    distance = np.ptp(below / np.maximum(rows, 1)[..., None], axis=0).max(axis=1)
    return (distance >= _SEPARATED) & (rows.min(axis=0) >= _FEWEST_ROWS)


def _is_like_label(kind: ColumnKind, x: Column, y: Column) -> bool:
    """Whether a column holds dates, sorted values, distinct whole numbers or times since 1970."""
    own = [column.values[~column.gaps] for column in (x, y)]
    pooled = np.sort(np.concatenate(own))
    if kind == "date" or all(map(_is_monotone, own)):
        return True
    if len(pooled) < _FEWEST_ROWS:
        return False
    is_distinct = not np.any(pooled[_REPEATS - 1 :] == pooled[: 1 - _REPEATS])
    return bool(is_distinct and np.all(pooled == np.floor(pooled))) or _are_epochs(pooled)


def _is_monotone(values: Floats) -> bool:
    return bool(np.any(values[1:] > values[:-1]) != np.any(values[1:] < values[:-1]))


def _are_epochs(ordered: Floats) -> bool:
    """Recognise 2001 to 2064 in seconds since 1970, or in a thousandth of them and so on."""
    low, middle, high = ordered[len(ordered) * np.array([1, 5, 9]) // 10]
    digits = np.log10(max(middle, 1))
    return bool(digits >= 9 and digits % 3 < np.log10(3) and low > high - middle / 2)


def _is_unique(totals: Integers) -> bool:
    """Whether nineteen rows in twenty have a text of their own, and no text is common."""
    rows = totals.sum()
    alone = np.count_nonzero(totals == 1)
    return bool(rows >= 2 * _FEWEST_ROWS and alone >= _SEPARATED * rows and totals.max() < _REPEATS)
