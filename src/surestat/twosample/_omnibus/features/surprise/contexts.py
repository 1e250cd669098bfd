"""How often a value occurs among the rows that agree with its row on a few other columns.

This sees what a regression cannot: codes that determine one another, and interactions. A context
is built greedily, one column at a time, by the leave-one-out likelihood. The estimate in each
context is smoothed towards that in the shorter one, as in the hierarchical Dirichlet model of
MacKay and Peto (1995). Counts are kept in hash tables, so their size does not grow with the levels.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from surestat._core.types import Floats, Integers, Mask
from surestat.twosample._omnibus.features.grid import CLIP
from surestat.twosample._omnibus.features.surprise.variables import (
    FIRST,
    GAP,
    SINGLE,
    Number,
    Reading,
    Variable,
    slots,
    table_size,
)

_DEPTH = 2  # A third column found no more of the planted faults.
_SEARCH_ROWS = 1024  # on which the context is chosen
_PRIOR_ROWS = np.float32(16)  # the weight of the shorter context's estimate
_LEAST_GAIN = 0.05  # of the log loss that is left
_MOST_SINGLES = 0.25  # A column with more values that occur once is no set of classes.
_BANDS = 12  # of equal frequency, into which a number is cut
_MOST_RELATED = 12  # variables that are tried as the context of another
_BASE = 2**15  # above any code


@dataclass(frozen=True)
class Factor:
    """A variable as classes: its value, the band of its rank, or whether it is a gap."""

    variable: int
    kind: Literal["value", "band", "gap"]
    edges: Floats | None = None

    def __call__(self, readings: Sequence[Reading]) -> Integers:
        """Return the class of each row."""
        codes, values = readings[self.variable]
        if self.edges is None:
            return codes if self.kind == "value" else np.minimum(codes, 1)
        bands = (values > self.edges[:, None]).sum(axis=0, dtype=np.int8) + FIRST
        return np.where(codes == GAP, GAP, bands).astype(np.intp)


@dataclass(frozen=True)
class ContextModel:
    """The frequency of a `target`'s classes overall, and within each prefix of a `context`.

    `counts` holds, for each prefix, the hashed rows of each context and of each class within it.
    """

    target: Factor
    context: list[Factor]
    shares: Floats
    counts: list[tuple[Integers, Integers]]

    def probability(self, classes: Integers, readings: Sequence[Reading], own: int) -> Floats:
        """Return the probability of `classes`. `own` is 1 for rows that the counts include."""
        probability, key = self.shares.take(classes), np.zeros(1, np.intp)
        for factor, (contexts, cells) in zip(self.context, self.counts, strict=True):
            key = key * _BASE + factor(readings)
            within = cells.take(slots(key * _BASE + classes, len(cells)))
            rows = contexts.take(slots(key, len(contexts)))
            probability = _smooth(within - own, rows - own, probability)
        return probability

    def surprise(self, readings: Sequence[Reading], own: int) -> Floats:
        """Return the log of how much less likely each row's class is in its context."""
        classes = self.target(readings)
        return np.log(self.shares.take(classes) / self.probability(classes, readings, own))

    def modes(
        self, fitted: Sequence[Reading], readings: Sequence[Reading]
    ) -> tuple[Integers, Floats]:
        """Return each row's likeliest class and its probability, given the `fitted` rows."""
        classes = self.target(fitted)
        order = self.probability(classes, fitted, 0).argsort()
        proposals, (known, key) = [], np.zeros((2, 1), np.intp)
        for factor in self.context:
            known, key = known * _BASE + factor(fitted), key * _BASE + factor(readings)
            by_key = order[known[order].argsort(kind="stable")]
            proposals.append(classes[by_key[known[by_key].searchsorted(key, "right") - 1]])
        chances = np.array([self.probability(own, readings, 0) for own in proposals])
        return np.choose(chances.argmax(axis=0), proposals), chances.max(axis=0)


def fit_contexts(variables: Sequence[Variable], readings: Sequence[Reading]) -> list[ContextModel]:
    """Return a model of each factor that others predict. The rows must be in random order."""
    head = [reading.take(slice(_SEARCH_ROWS)) for reading in readings]
    factors = [f for j, v in enumerate(variables) for f in _factors(j, v, head[j])]
    predictors = [factor for factor in factors if factor.kind != "gap"]
    if not predictors or all(factor.kind == "band" for factor in factors):
        return []
    classes = np.array([factor(head) for factor in predictors])
    owners = np.array([factor.variable for factor in predictors])
    models, related = [], _related(head)
    for target in (factor for factor in factors if factor.kind != "band"):
        others = np.flatnonzero(related[target.variable, owners])
        if chosen := _choose_context(target(head), classes[others]):
            models.append(_count(target, [predictors[k] for k in others[chosen]], readings))
    return models


def _factors(j: int, variable: Variable, head: Reading) -> Iterator[Factor]:
    counts = variable.counts
    if counts.max() == counts.sum() != counts[SINGLE]:
        return
    if counts[GAP]:
        yield Factor(j, "gap")
    if counts[SINGLE] <= _MOST_SINGLES * counts[SINGLE:].sum():
        yield Factor(j, "value")
    present = np.sort(head.values[head.codes != GAP]) if isinstance(variable, Number) else ()
    if len(present) and counts[SINGLE] + len(counts) > 2 * _BANDS:
        yield Factor(j, "band", np.unique(present[np.arange(1, _BANDS) * len(present) // _BANDS]))


def _related(readings: Sequence[Reading]) -> Mask:
    """Say for each variable which others to try: those most correlated with it or its levels."""
    count = len(readings)
    if count <= _MOST_RELATED + 1:
        return ~np.eye(count, dtype=bool)
    common = np.array([GAP, FIRST, FIRST + 1, FIRST + 2])[:, None]
    features = np.zeros((count, len(common) + 1, len(readings[0].codes)), np.float32)
    for own, (codes, values) in zip(features, readings, strict=True):
        own[:-1], own[-1, : len(values)] = codes == common, values.clip(-CLIP, CLIP)
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.corrcoef(features.reshape(-1, features.shape[2]), dtype=np.float32)
    squares = np.square(np.nan_to_num(correlations)).reshape(features.shape[:2] * 2)
    likeness = squares.sum(axis=(1, 3))
    np.fill_diagonal(likeness, -1)
    return np.argsort(-likeness, kind="stable").argsort() < _MOST_RELATED


def _choose_context(target: Integers, predictors: Integers) -> list[int]:
    probability = (np.bincount(target)[target] / len(target)).astype(np.float32)
    loss, key = -np.log(probability).mean(), np.zeros_like(target)
    chosen: list[int] = []
    while len(chosen) < min(_DEPTH, len(predictors)):
        keys = key * _BASE + predictors
        trials = _smooth(_others_alike(keys * _BASE + target), _others_alike(keys), probability)
        losses = -np.log(trials).mean(axis=1)
        losses[chosen] = np.inf
        if losses[best := int(losses.argmin())] >= (1 - _LEAST_GAIN) * loss:
            break
        loss, key, probability = losses[best], keys[best], trials[best]
        chosen.append(best)
    return chosen


def _others_alike(keys: Integers) -> Floats:
    """Count, within each line of keys, the other entries that are equal to each entry."""
    size = table_size(4 * keys.shape[1])
    held = slots(keys, size) + size * np.arange(len(keys))[:, None]
    return np.bincount(held.ravel()).take(held).astype(np.float32) - 1


def _count(target: Factor, context: list[Factor], readings: Sequence[Reading]) -> ContextModel:
    classes, key, counts = target(readings), np.zeros(1, np.intp), []
    size = table_size(4 * len(classes))

    def table(keys: Integers) -> Integers:
        return np.bincount(slots(keys, size), minlength=size).astype(np.uint16)

    for factor in context:
        key = key * _BASE + factor(readings)
        counts.append((table(key), table(key * _BASE + classes)))
    shares = (np.bincount(classes, minlength=FIRST + _BANDS) + 0.5) / len(classes)
    return ContextModel(target, context, shares.astype(np.float32), counts)


def _smooth(within: Floats | Integers, rows: Floats | Integers, prior: Floats) -> Floats:
    # Keys that share a slot can make a class seem to outnumber its context.
    return (np.minimum(within, rows) + _PRIOR_ROWS * prior) / (rows + _PRIOR_ROWS)
