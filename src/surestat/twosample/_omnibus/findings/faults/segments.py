"""The segments in which a column moved, and those in which the suspect rows gather."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from surestat._core.data.columns import Column
from surestat._core.types import Floats, Integers, Mask
from surestat.twosample._omnibus.features.surprise.conditions import (
    Condition,
    meet,
)
from surestat.twosample._omnibus.findings.faults.cells import to_cell
from surestat.twosample._omnibus.findings.faults.rules import Gain, Rules, Segment, as_text
from surestat.twosample._omnibus.findings.faults.suspects import Flagged
from surestat.twosample._omnibus.procedure import Outcome
from surestat.twosample._omnibus.statistics.tails import deviance

_MOST_SEGMENTS = 3
_FEWEST_SUSPECTS = 5
_REFERENCE_ROWS = 2048  # They give the share of all rows that a rule holds.
_LEAST_COVERED = 0.6  # of the suspect rows, by their rule
_MOST_SHARED = 0.3  # of a segment's rows, with an earlier segment


class Shift(NamedTuple):
    """A segment in which a column moved, and its pooled rows that moved most, in that order."""

    segment: Segment
    variable: int
    rows: Integers


def shifted_segments(rules: Rules, outcome: Outcome, x_rows: int) -> list[Shift]:
    """Return the segments in which a column's residuals or gaps differ between the samples."""
    null, features = outcome.candidates.get("one segment"), rules.features
    if null is None or null[0] <= (threshold := np.quantile(null, 0.95)):
        return []
    screened, squares = features.segments, np.square(outcome.segment_scores)
    (t, a, b), in_y = screened.chosen, features.rows >= x_rows
    best = [k[squares[k].argmax()] for k in map(np.flatnonzero, t == np.unique(t)[:, None])]
    found, covered = [], np.zeros(len(in_y), bool)
    for k in sorted(best, key=lambda k: -squares[k])[:_MOST_SEGMENTS]:
        (j, is_gap), response = screened.targets[t[k]], screened.responses[t[k]]
        rule = [condition for i in (a[k], b[k]) if (condition := screened.conditions[i])]
        differences, inside = response * np.float32(in_y - in_y.mean()), rules.mask(rule)
        is_new = covered[inside].mean() <= _MOST_SHARED
        if squares[k] <= threshold or not is_new or not _is_local(differences, inside):
            continue
        gain, allowed = _shift_gain(rules, differences), rules.variables != j
        rule = rules.grow(rules.refine(rule, gain, allowed), gain, allowed)
        if _is_local(differences, inside := rules.mask(rule)):
            column, covered = rules.column(j), covered | inside
            x, y = (column.values[inside & side] for side in (~in_y, in_y))
            segment = rules.segment(j, rule, _describe_shift(column, x, y, is_gap=is_gap))
            found.append(Shift(segment, j, features.rows[_moved_most(response, inside, in_y)]))
    return found


def segments_of_suspects(
    rules: Rules, flagged: Flagged, odd: Integers, described: Collection[int]
) -> Iterator[Segment]:
    """Yield, for each further column with many odd cells, a rule that most of their rows meet."""
    counts = np.bincount(odd[odd >= 0])
    many = np.argsort(-counts, kind="stable")[: np.sum(counts >= _FEWEST_SUSPECTS)]
    columns = [j for j in many[:_MOST_SEGMENTS].tolist() if j not in described]
    if not columns or not rules.conditions:
        return
    model = rules.features.of_rows.surprise
    readings = model.read(model.cells(flagged.columns))
    masks = meet(rules.conditions, readings)
    is_level = np.array([condition.relation == "=" for condition in rules.conditions])
    for j in columns:
        gain, is_own = _enrichment_gain(rules, own := masks[:, odd == j]), rules.variables == j
        # A range of the odd column itself would only restate that its values are odd.
        if rule := rules.grow(rules.grow([], gain, ~is_own), gain, is_own & is_level):
            covered = own[[rules.conditions.index(c) for c in rule]].all(axis=0).sum()
            yield rules.segment(j, rule, f"{covered:,} of its {counts[j]:,} suspect rows")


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


def _describe_shift(column: Column, x: Floats, y: Floats, *, is_gap: bool) -> str:
    if is_gap or np.isnan(x).all() or np.isnan(y).all():
        return "missing {:.0%} to {:.0%}".format(
            *(np.isnan(v).sum() / max(len(v), 1) for v in (x, y))
        )
    before, after = (float(np.nanmedian(values)) for values in (x, y))
    if before == after or column.kind == "boolean":
        return f"mean {np.nanmean(x):.4g} to {np.nanmean(y):.4g}"
    return f"median {as_text(to_cell(column, before))} to {as_text(to_cell(column, after))}"
