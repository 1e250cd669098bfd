"""A test of whether the new rows' columns are exchangeable with the training rows'.

Each column is cut into a few dozen *events*, such as "above the pooled median", "is this level" or
"is missing", none of which looks at which rows are new. If the rows are exchangeable, the number of
new rows in an event is hypergeometric, as in Fisher's exact test. Within the levels of another
column it is a sum of such counts, as in the exact Cochran-Mantel-Haenszel test. Bonferroni's
correction over all events keeps the chance of a false alarm below `FALSE_ALARM`.
"""

from collections.abc import Collection, Hashable
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from surestat._core.checks import name_key
from surestat._core.types import Floats, Integers, Mask
from surestat.conformal._input.sample import Sample

FALSE_ALARM = 0.009  # It leaves a little of 1% for the check against true values.
_CUTS = np.array([1, 2.5, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 97.5, 99]) / 100
_MOST_LEVELS = 16
_MOST_EVENTS = len(_CUTS) + 3  # of a column; with the levels there are as many
# A count within so many standard deviations of its mean cannot be significant, and is not tested.
_UNREMARKABLE = 2.5


class Shift(NamedTuple):
    """A column in which the new rows differ from the training rows, and how."""

    column: Hashable
    how: str


def find_shifts(
    training: Sample, new: Floats, *, by: Hashable | None, omissible: Collection[Hashable] | None
) -> list[Shift]:
    """Return the columns that differ, the plainest first.

    Parameters
    ----------
    training, new
        Samples of the two tables. `new` is aligned with `training`.
    by
        A column within whose levels coverage holds. Its own distribution may change, and that
        moves every column related to it, so rows are compared only within its levels.
    omissible
        The columns in which new gaps do no harm. None means those without gaps in `training`.
    """
    if not training.names:
        return []
    pooled = np.vstack([training.values, new])
    is_new = np.arange(len(pooled)) >= len(training.values)
    strata, tested = np.zeros(len(pooled), dtype=np.intp), list(range(len(training.names)))
    if (stratifier := _position(by, training.names)) is not None:
        strata = np.unique(pooled[:, stratifier], return_inverse=True)[1]
        tested.remove(stratifier)
    harmless = None if omissible is None else set(omissible)
    threshold, found = FALSE_ALARM / (2 * _MOST_EVENTS * max(len(tested), 1)), []
    for j in tested:
        values, name, kind = pooled[:, j], training.names[j], training.kinds[j]
        gaps = np.isnan(values)
        if np.isinf(values[is_new]).all():
            continue
        tests = _category_tests if kind == "category" else _ordered_tests
        results = tests(values[~gaps], is_new[~gaps], strata[~gaps], kind)
        if gaps.any() and (gaps[~is_new].any() if harmless is None else name not in harmless):
            pvalue, more = _least_pvalue(gaps[None], is_new, strata)
            results.append((pvalue, f"missing {'more' if more else 'less'} often"))
        pvalue, how = min(results, default=(1.0, ""))
        if pvalue < threshold:
            found.append((pvalue, j, Shift(name, how)))
    return [shift for *_, shift in sorted(found)]


def _position(by: Hashable | None, names: list[Hashable]) -> int | None:
    if by is None:
        return None
    keys = list(map(name_key, names))
    if name_key(by) in keys:
        return keys.index(name_key(by))
    return by % len(names) if isinstance(by, int) else None


def _ordered_tests(
    values: Floats, is_new: Mask, strata: Integers, kind: str
) -> list[tuple[float, str]]:
    if is_new.all() or not is_new.any():
        return []
    if kind == "number":  # A copy of the same values in single precision is no shift.
        values = values.clip(-1e38, 1e38).astype(np.float32)
    size, new = len(values), np.count_nonzero(is_new)
    # Two more cuts lie where the tables would part if they did not overlap at all.
    ranks = np.append((_CUTS * size).astype(int), [new - 1, size - new - 1])
    pvalue, more = _least_pvalue(values > np.sort(values)[ranks, None], is_new, strata)
    low, high = ("early dates", "late dates") if kind == "date" else ("low values", "high values")
    return [(pvalue, f"more {high if more else low}")]


def _category_tests(
    values: Floats, is_new: Mask, strata: Integers, kind: str
) -> list[tuple[float, str]]:
    if is_new.all() or not is_new.any():
        return []
    order = np.random.default_rng(len(values)).permutation(len(values))
    values, is_new, strata = values[order], is_new[order], strata[order]
    levels, first, codes, counts = np.unique(
        values, return_index=True, return_inverse=True, return_counts=True
    )
    frequent = levels[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]]
    mix, _ = _least_pvalue(values == frequent[:, None], is_new, strata)
    # Many small levels, such as subjects, may each lie within one table. Given one random row of
    # each level, the others are still exchangeable; so ask whether they side with that row.
    others = np.delete(np.arange(len(values)), first)
    own, _ = _least_pvalue(is_new[first][codes[others]][None], is_new[others], strata[others])
    return [(mix, "another mix of levels"), (own, "levels of their own")]


def _least_pvalue(events: Mask, is_new: Mask, strata: Integers) -> tuple[float, bool]:
    """Return the least one-sided p-value of the (events, rows), and if it is of an excess."""
    sizes, new = np.bincount(strata), np.bincount(strata, is_new).astype(int)
    if len(sizes) == 1:
        inside = np.count_nonzero(events, axis=1)[:, None]
    else:
        inside = np.array([np.bincount(strata[event], minlength=len(sizes)) for event in events])
    share = new / np.maximum(sizes, 1)
    observed = np.count_nonzero(events[:, is_new], axis=1)
    excess = observed - inside @ share
    variance = inside * (sizes - inside) @ (share * (1 - share) / np.maximum(sizes - 1, 1))
    results = [(1.0, False)]
    for i in np.flatnonzero(excess**2 > _UNREMARKABLE**2 * variance + 1e-9):
        law = reduce(np.convolve, map(_hypergeometric, sizes, inside[i], new))
        tail = law[observed[i] :] if excess[i] > 0 else law[: observed[i] + 1]
        results.append((float(tail.sum()), bool(excess[i] > 0)))
    return min(results)


def _hypergeometric(size: int, inside: int, drawn: int) -> Floats:
    """Return the probabilities that 0, 1, ... of the `drawn` rows are among those `inside`."""
    k = np.arange(min(inside, drawn) + 1)
    outside = size - inside - drawn + k
    logs = -(gammaln(k + 1) + gammaln(inside - k + 1) + gammaln(drawn - k + 1))
    logs = np.where(outside < 0, -np.inf, logs - gammaln(np.maximum(outside, 0) + 1))
    weights = np.exp(logs - logs.max())
    return weights / weights.sum()
