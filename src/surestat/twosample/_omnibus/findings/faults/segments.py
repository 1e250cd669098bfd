"""The segments in which a column moved, and those in which the suspect rows gather."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from surestat._core.types import Floats, Integers, Mask
from surestat.twosample._omnibus.features.surprise.conditions import (
    Condition,
    meet,
)
from surestat.twosample._omnibus.features.surprise.variables import GAP, Number
from surestat.twosample._omnibus.findings.faults.rules import Gain, Rules, Segment
from surestat.twosample._omnibus.findings.faults.suspects import Flagged, chance_level
from surestat.twosample._omnibus.procedure import Outcome
from surestat.twosample._omnibus.statistics.tails import deviance

_MOST_SEGMENTS = 3
_FEWEST_SUSPECTS = 5
_REFERENCE_ROWS = 2048  # They give the share of all rows that a rule holds.
_LEAST_COVERED = 0.6  # of the suspect rows, by their rule
_MOST_KEPT = 0.7  # of a rule's rows, by a further condition. One that keeps more is clutter.
_MEDIAN_OVER_MEAN = 0.7  # The two move alike when every row does.
_FEW_KNOTS = 3  # A column with so few values has no useful median.
_DAY = 86_400
_MOST_SHARED = 0.3  # of a segment's rows, with an earlier segment


class Shift(NamedTuple):
    """A segment in which a column moved, and its pooled rows that moved most, in that order.

    `is_whole` says that most of its rows moved, and not a few of them by much.
    """

    segment: Segment
    variable: int
    rows: Integers
    is_whole: bool


def shifted_segments(
    rules: Rules, outcome: Outcome, x_rows: int, *, whole_only: bool
) -> list[Shift]:
    """Return the segments in which a column's residuals or gaps differ between the samples.

    With `whole_only`, those in which just a few values are far off are left to the suspect rows.
    """
    null, features = outcome.candidates.get("one segment"), rules.features
    if null is None or null[0] <= (threshold := chance_level(outcome, null)):
        return []
    screened, squares = features.segments, np.square(outcome.segment_scores)
    (t, a, b), in_y = screened.chosen, features.rows >= x_rows
    is_ignored = np.array([bool(c and c.variable in rules.ignored) for c in screened.conditions])
    of_ignored = np.array([j in rules.ignored for j, _ in screened.targets])
    squares[of_ignored[t] | is_ignored[a] | is_ignored[b]] = 0
    best = [k[squares[k].argmax()] for k in map(np.flatnonzero, t == np.unique(t)[:, None])]
    found, covered = [], np.zeros(len(in_y), bool)
    for k in sorted(best, key=lambda k: -squares[k])[:_MOST_SEGMENTS]:
        (j, is_gap), response = screened.targets[t[k]], screened.responses[t[k]]
        rule = [condition for i in (a[k], b[k]) if (condition := screened.conditions[i])]
        differences, inside = response * np.float32(in_y - in_y.mean()), rules.mask(rule)
        is_new = covered[inside].mean() <= _MOST_SHARED
        if squares[k] <= threshold or not is_new or not _is_local(differences, inside):
            continue
        is_whole = not is_gap and _moved_as_a_whole(response[inside], in_y[inside])
        if whole_only and not (is_whole or is_gap):
            continue
        gain, allowed = _shift_gain(rules, differences), rules.variables != j
        rule = rules.grow(rules.refine(rule, gain, allowed), gain, allowed)
        if _is_local(differences, inside := rules.mask(rule)) and 0 < in_y[inside].mean() < 1:
            covered |= inside
            change = _describe_shift(rules, j, np.flatnonzero(inside), in_y[inside], is_gap=is_gap)
            rows = features.rows[_moved_most(response, inside, in_y)]
            found.append(Shift(rules.segment(j, rule, change), j, rows, is_whole))
    return found


def segments_of_suspects(
    rules: Rules, flagged: Flagged, odd: Integers, described: Collection[int]
) -> Iterator[tuple[int, Segment]]:
    """Yield, for each further variable with many odd cells, a rule that most of their rows meet."""
    counts = np.bincount(odd[odd >= 0])
    many = np.argsort(-counts, kind="stable")[: np.sum(counts >= _FEWEST_SUSPECTS)]
    columns = [j for j in many[:_MOST_SEGMENTS].tolist() if j not in described]
    if not columns or not rules.conditions:
        return
    model = rules.features.of_rows.surprise
    readings = model.read(model.cells(flagged.columns))
    masks = meet(rules.conditions, readings)
    is_level = np.array([condition.relation == "=" for condition in rules.conditions])
    # A range of an odd column would only restate that its values are odd, or say in which rows it
    # takes the blame in place of a column that it predicts.
    is_usable = is_level | ~np.isin(rules.variables, many)
    for j in columns:
        gain, is_own = _enrichment_gain(rules, own := masks[:, odd == j]), rules.variables == j
        rule = rules.grow(rules.grow([], gain, is_usable & ~is_own), gain, is_own & is_level)
        if rule and rule != [Condition(j, "=", GAP)]:
            covered = own[[rules.conditions.index(c) for c in rule]].all(axis=0).sum()
            yield j, rules.segment(j, rule, f"{covered:,} of its {counts[j]:,} suspect rows")


def _shift_gain(rules: Rules, differences: Floats) -> Gain:
    """Score a rule by the squared z-score of its rows' `differences`."""

    def gain(rule: Sequence[Condition]) -> Floats:
        inside = np.flatnonzero(rules.mask(rule))
        moments = np.column_stack([differences[inside], np.square(differences[inside])])
        sums = np.vstack([rules.masks(inside).astype(np.float32) @ moments, moments.sum(axis=0)])
        return np.square(sums[:, 0]) / np.maximum(sums[:, 1], 1e-9)

    return gain


def _enrichment_gain(rules: Rules, suspects: Mask) -> Gain:
    """Score a rule by how much more of the (conditions, rows) `suspects` it holds than of all."""
    lines = [np.packbits(own, axis=1) for own in (suspects, rules.masks(slice(_REFERENCE_ROWS)))]
    rows = suspects.shape[1], min(len(rules.features.rows), _REFERENCE_ROWS)

    def shares(bits: Integers, count: int, rule: Sequence[Condition]) -> Floats:
        bits = np.vstack([bits, np.packbits(np.ones(count, bool))])
        inside = np.bitwise_and.reduce(bits[[*map(rules.conditions.index, rule)]])
        return np.bitwise_count(bits & inside).sum(axis=1) / count

    def gain(rule: Sequence[Condition]) -> Floats:
        observed, expected = (shares(bits, n, rule) for bits, n in zip(lines, rows, strict=True))
        expected = expected.clip(0.5 / rows[1], 1 - 1e-9)
        is_fit = (observed >= _LEAST_COVERED) & (observed > expected)
        is_fit[:-1] &= expected[:-1] <= _MOST_KEPT * expected[-1]
        return is_fit * deviance(observed, expected, rows[0])

    return gain


def _is_local(differences: Floats, inside: Mask) -> bool:
    """Whether the difference inside a segment is clearly larger than that outside."""
    if inside.all() or not inside.any():
        return False
    within, outside = differences[inside], differences[~inside]
    excess = np.sign(within.mean()) * (within.mean() - 2 * outside.mean())
    return bool(excess > 2 * np.sqrt(within.var() / len(within) + 4 * outside.var() / len(outside)))


def _moved_most(response: Floats, inside: Mask, in_y: Mask) -> Integers:
    """Return the segment's rows that stray, in the sample in which they stray further."""
    sides = inside & ~in_y, inside & in_y
    means = [response[side].sum() / max(side.sum(), 1) for side in sides]
    further = int(abs(means[1]) >= abs(means[0]))
    excess = (response - means[1 - further]) * np.sign(means[further] - means[1 - further])
    order = np.argsort(-excess * sides[further], kind="stable")
    return order[: np.sum(sides[further] & (excess > 0))]


def _moved_as_a_whole(response: Floats, in_y: Mask) -> bool:
    x, y = response[~in_y], response[in_y]
    if not len(x) or not len(y):
        return False
    return bool(abs(np.median(y) - np.median(x)) >= _MEDIAN_OVER_MEAN * abs(y.mean() - x.mean()))


def _describe_shift(rules: Rules, j: int, rows: Integers, in_y: Mask, *, is_gap: bool) -> str:
    """Say how variable j differs in some fitting rows, from x to y, given the other columns."""
    column, model = rules.column(j), rules.features.of_rows.surprise
    values, variable = column.values[rows].astype(float), model.variables[j]
    sides = [side & ~np.isnan(values) for side in (~in_y, in_y)]
    if is_gap or not isinstance(variable, Number) or not all(side.any() for side in sides):
        before, after = (np.isnan(values[side]).mean() for side in (~in_y, in_y))
        return f"missing {before:.0%} to {after:.0%}"
    if len(variable.knots) <= _FEW_KNOTS:
        return "mean {:.3g} to {:.3g}".format(*(values[side].mean() for side in sides))
    readings = [reading.take(rows) for reading in rules.features.fitted.readings]
    predicted = variable.centre + variable.scale * model.additive.predict(j, readings)
    is_ratio = column.kind == "number" and np.all(predicted > 0) and np.nanmin(values) >= 0
    excess = values / predicted if is_ratio else values - predicted
    before, after = (np.median(excess[side]) for side in sides)
    if is_ratio and not before:
        return "mean {:.3g} to {:.3g}".format(*(values[side].mean() for side in sides))
    change = after - before
    if column.kind == "date":
        return f"about {abs(change) / _DAY:.3g} days {'later' if change > 0 else 'earlier'}"
    size = f"{abs(change) / before:.0%}" if is_ratio else f"{abs(change):.3g}"
    return f"about {size} {'higher' if change > 0 else 'lower'}, given the other columns"
