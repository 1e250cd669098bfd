"""How often the sets held the true value, overall and in groups, and whether that is too seldom."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surestat._core.checks import listing
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.summary import Table, format_number
from surestat._core.types import Floats, Integers, Mask
from surestat.conformal._input.groups import Groups
from surestat.conformal._input.shift import Shift
from surestat.conformal._sets.ranks import coverage_range, rows_needed

_MOST_BANDS, _FEWEST_IN_BAND = 5, 20
_LEVELS_SHOWN = 20
_FALSE_ALARM = 0.01  # of a note on some band, or on some level
# The law of the coverage is only a guide, so a withdrawal needs a rare value and a margin as well.
_RARE, _MARGIN = 1e-5, 0.05


@dataclass(frozen=True)
class GroupCoverage:
    """The new rows that share one level of a column.

    Attributes
    ----------
    rows, known, covered
        How many there are, how many have a true value, and how many of those lie in their sets.
    coverage
        ``covered / known``, or None without true values.
    size
        The median width of their intervals, or the mean number of labels in their sets.
    """

    rows: int
    known: int
    covered: int
    coverage: float | None
    size: float


def coverage_by_group(
    groups: Groups,
    known: Mask,
    covered: Mask,
    sizes: Floats,
    *,
    average: Callable[[Floats], Any] = np.median,
) -> dict[str, GroupCoverage]:
    """Return the coverage and the `average` size of the sets, by the groups' labels."""
    order = groups.codes.argsort(kind="stable")
    ends = np.bincount(groups.codes, minlength=len(groups.labels)).cumsum()
    found = {}
    for label, rows in zip(groups.labels, np.split(order, ends[:-1]), strict=True):
        tested, hits = int(known[rows].sum()), int(covered[rows].sum())
        share = hits / tested if tested else None
        found[label] = GroupCoverage(len(rows), tested, hits, share, float(average(sizes[rows])))
    return found


def group_table(by: str, groups: Mapping[str, GroupCoverage], size_name: str) -> Table:
    """Return the table of the largest groups, in their own order."""
    largest = set(sorted(groups, key=lambda label: -groups[label].rows)[:_LEVELS_SHOWN])
    title = f"By {by!r}" + f" (the {len(largest)} largest of {len(groups):,} levels)" * (
        len(largest) < len(groups)
    )
    tested = any(group.known for group in groups.values())
    rows = [
        (label, group.rows, group.size, *[_percent(group.coverage)] * tested)
        for label, group in groups.items()
        if label in largest
    ]
    return Table(title, (by, "rows", size_name, *["coverage"] * tested), rows)


def note_on_groups(
    by: str,
    groups: Mapping[str, GroupCoverage],
    level: float,
    scored: int,
    scored_by_group: Mapping[str, int] | None,
) -> list[str]:
    """Name the groups that were covered less often than chance can explain.

    `scored_by_group` is given if each group was calibrated on its own rows, and so has a promise.
    """

    def is_too_low(label: str, group: GroupCoverage) -> bool:
        own = max((scored_by_group or {}).get(label, scored), rows_needed(level))
        return _is_too_low(group.covered, group.known, level, own, _FALSE_ALARM / len(tested))

    tested = {label: group for label, group in groups.items() if group.known}
    low = [label for label, group in tested.items() if is_too_low(label, group)]
    if not low:
        return []
    low.sort(key=lambda label: tested[label].covered / tested[label].known)
    advice = (
        "Check that those rows are like the training rows."
        if scored_by_group is not None
        else "Coverage is promised only on average over all rows; a model fitted with `by` "
        "promises it within each level."
    )
    worst = _percent(tested[low[0]].coverage)
    return [f"Coverage is too low where {by!r} is {listing(low)}: as little as {worst}. {advice}"]


def prediction_bands(prediction: Floats) -> list[Integers]:
    """Return equally large groups of rows, from the lowest predictions to the highest; or none."""
    count = min(_MOST_BANDS, len(prediction) // _FEWEST_IN_BAND)
    if count < 2:
        return []
    # Equal predictions are ordered at random, since the rows may be sorted by their true values.
    ties = np.random.default_rng(0).permutation(len(prediction))
    return np.array_split(ties[prediction[ties].argsort()], count)


def note_on_bands(prediction: Floats, covered: Mask, level: float, scored: int) -> list[str]:
    """Name the bands of prediction that were covered less often than chance can explain."""
    bands = prediction_bands(prediction)
    low = [
        f"{covered[rows].mean():.1%} for predictions from {format_number(prediction[rows[0]])} "
        f"to {format_number(prediction[rows[-1]])}"
        for rows in bands
        if _is_too_low(covered[rows].sum(), len(rows), level, scored, _FALSE_ALARM / len(bands))
    ]
    if not low:
        return []
    return [
        f"Coverage is too low in {len(low)} of {len(bands)} bands: {'; '.join(low)}. The errors "
        "there are larger than the model allows for. Only the average over all rows is promised."
    ]


def note_on_chance(covered: Mask, level: float, scored: int) -> str:
    """Say where the coverage of these rows would lie by chance, and whether it is lower."""
    low, high = coverage_range(level, scored, len(covered))
    note = f"By chance alone, that coverage would usually lie from about {low:.1%} to {high:.1%}."
    if covered.mean() < low:
        note += " It is lower: check that the new rows are like the training rows."
    return note


def withdrawal_for_shifts(shifts: Sequence[Shift]) -> str | None:
    """Return the sentence that withdraws the guarantee, if any column has shifted."""
    if not shifts:
        return None
    named = [f"{shift.column!r} ({shift.how})" for shift in shifts[:3]]
    named += [f"{len(shifts) - 3:,} more"] * (len(shifts) > 3)
    columns = " and ".join(filter(None, [", ".join(named[:-1]), named[-1]]))
    return (
        "No coverage is guaranteed, because the new rows differ from the training rows in "
        f"{columns}."
    )


def withdrawal_for_misses(covered: Mask, level: float, scored: int) -> str | None:
    """Return that sentence if the true values were missed far more often than stated."""
    if not len(covered):
        return None
    if covered.mean() >= coverage_range(level, scored, len(covered), _RARE)[0] - _MARGIN:
        return None
    return (
        "No coverage is guaranteed, because the true values were missed far too often for the new "
        "rows to be like the training rows."
    )


def withdrawn(sentence: str) -> Guarantee:
    """Return what is left of a guarantee after a withdrawal."""
    return Guarantee(
        "none",
        f"{sentence} Conformal sets need new rows that are drawn like the training rows.",
    )


def _is_too_low(hits: int, tested: int, level: float, scored: int, tail: float) -> bool:
    return hits < level * tested and hits / tested < coverage_range(level, scored, tested, tail)[0]


def _percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.1%}"
