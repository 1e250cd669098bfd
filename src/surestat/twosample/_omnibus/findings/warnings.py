"""Signs that a difference, or its absence, may not mean what the user thinks."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from surestat._core.checks import listing
from surestat._core.data.columns import ColumnKind
from surestat._core.types import Mask
from surestat.twosample._omnibus.features.encoding import Encoding
from surestat.twosample._omnibus.features.profile import Profile

_FEWEST_ROWS = 10
_SEPARATED = 0.95
_SERIAL_CORRELATION = 0.1


def list_warnings(
    names: Sequence[Hashable],
    kinds: Sequence[ColumnKind],
    encoding: Encoding,
    profiles: Sequence[Profile],
    *,
    grouped: bool,
    unmatched: int,
) -> Iterator[str]:
    """Yield a warning for identifiers, timestamps, serial dependence and `unmatched` rows."""
    numeric = encoding.numbers.positions
    positions = np.array([*numeric, *(c.position for c in encoding.categories)], int)
    x, y = profiles

    is_date = np.array([kinds[j] == "date" for j in numeric], bool)
    in_order = (_is_sorted(x) & _is_sorted(y))[: len(numeric)]
    like_label = is_date | in_order | _are_distinct_integers(encoding) | _are_epochs(encoding)
    separating = np.append(like_label & _separates(x, y), _levels_separate(encoding, x, y))
    if labels := [names[j] for j in positions[separating]]:
        yield (
            f"{listing(labels)} separates the samples by itself and looks like an identifier or a "
            "timestamp. Exclude it, unless that is the difference you are asking about."
        )
    if texts := [names[c.position] for c in encoding.categories if _is_unique(c.repeats[:-1])]:
        yield (
            f"{listing(texts)} hardly ever repeats a text, like an identifier, so its values are "
            "not compared. Exclude it, or convert it to numbers or to broader categories."
        )
    # Text that changes only a few times on the way down was sorted.
    changes = np.maximum(x.order[-2:].sum(axis=0), y.order[-2:].sum(axis=0))
    unsorted = (np.arange(len(positions)) < len(numeric)) | (changes >= _FEWEST_ROWS)
    serial = [names[j] for j in positions[unsorted & (_is_serial(x) | _is_serial(y))]]
    if serial and not grouped:
        yield (
            f"Rows look serially dependent: neighbours are alike in {listing(serial)}. If they "
            "were only sorted, the test holds. For a time series or repeated measurements the "
            "p-value is too small: name the subject, or a long block of time, as the groups."
        )
    if unmatched:
        yield (
            f"{unmatched:,} rows were not tested: the other sample has no unpaired group of a "
            "size like theirs. To compare all the groups, cut them to one size."
        )


def _separates(x: Profile, y: Profile) -> Mask:
    below = np.array([x.counts, y.counts])[..., :-1].cumsum(axis=-1)
    rows = below[..., -1]
    distance = np.ptp(below / np.maximum(rows, 1)[..., None], axis=0).max(axis=1)
    return (distance >= _SEPARATED) & (rows.min(axis=0) >= _FEWEST_ROWS)


def _levels_separate(encoding: Encoding, x: Profile, y: Profile) -> Mask:
    """Find text with many levels, such as dates or batch names, that the samples hardly share."""
    found = np.zeros(len(encoding.categories), bool)
    for i, category in enumerate(encoding.categories):
        counts = np.array([x.levels[i], y.levels[i]])[:, : len(category.levels)]
        if len(category.levels) >= _FEWEST_ROWS and category.repeats[:-2].max() >= 3:
            found[i] = counts.all(axis=0) @ counts.sum(axis=0) <= (1 - _SEPARATED) * counts.sum()
    return found


def _are_epochs(encoding: Encoding) -> Mask:
    """Find times since 1970, in seconds or a thousandth of them and so on, of 2001 to 2064."""
    grid = encoding.numbers.grid
    digits = np.log10(np.maximum(grid.centre, 1))
    return np.asarray((digits >= 9) & (digits % 3 < np.log10(3)) & (grid.scale < grid.centre / 5))


def _are_distinct_integers(encoding: Encoding) -> Mask:
    edges = encoding.numbers.grid.edges
    return np.asarray((edges == np.floor(edges)).all(axis=1)) & ~encoding.numbers.cells.tied


def _is_sorted(profile: Profile) -> Mask:
    *_, ups, downs = profile.order
    return (ups == 0) != (downs == 0)


def _is_serial(profile: Profile) -> Mask:
    """Find a lag-one correlation that is both sizeable and beyond chance in so many columns."""
    squares, products, squared_products, *_ = profile.order
    threshold = 2.4 + np.sqrt(2 * np.log(2 * len(squares) + 1))
    beyond_chance = products > threshold * np.sqrt(squared_products)
    varies = squares > 1e-3
    return (
        beyond_chance & varies & (products > _SERIAL_CORRELATION * squares) & ~_is_sorted(profile)
    )


def _is_unique(repeats: np.ndarray) -> bool:
    return bool(repeats[-1] >= 2 * _FEWEST_ROWS and repeats[:-1].max(initial=0) < 3 <= repeats[-1])
