"""Residuals summed within segments, which find a modest shift of one column in part of a table.

A segment is given by one or two conditions. There are too many pairs to permute, so they are
screened without the labels: a shift in one sample leaves half of itself in the pooled residuals,
where it looks like an interaction of the two conditions.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Integers, Mask
from surestat.twosample._omnibus.features.chunks import Chunk
from surestat.twosample._omnibus.features.surprise.conditions import (
    Condition,
    level_conditions,
    meet,
    quantile_conditions,
)
from surestat.twosample._omnibus.features.surprise.scores import FittedRows, SurpriseModel
from surestat.twosample._omnibus.features.surprise.variables import GAP, Text

_LARGEST_RESIDUAL = 4.0  # Beyond it, the tail counts take over.
_QUANTILES = (0.5, 0.25, 0.75)
_SMALLEST_LEVEL, _LARGEST_LEVEL, _LARGEST_SIDE = 0.04, 0.6, 0.45  # shares of the rows
_MOST_OVERLAP = 0.9  # A pair that holds more of one condition's rows says nothing new.
_FEWEST_ROWS = 40
_FEWEST_GAPS = 20
_MOST_PRODUCTS = 2**23  # of pairs of conditions and rows, in the screening
_CONDITIONS = (28, 48)
_PAIRS = 256
_STANDS_OUT = 4.0  # a squared z-score of the pooled residuals
_MOST_TARGETS = 20
_BLOCK_ROWS = 256


@dataclass(frozen=True)
class Segments:
    """Features ``responses[t] * masks[a] * masks[b]`` of the fitting rows.

    Attributes
    ----------
    targets
        For each response, its variable and whether it is the indicator of a gap.
    responses : (targets, rows)
    conditions, masks : (conditions, rows)
        The first condition is None, and always holds.
    chosen : (3, features)
        The t, a and b of each feature, in order of t.
    """

    targets: list[tuple[int, bool]]
    responses: Floats
    conditions: list[Condition | None]
    masks: Mask
    chosen: Integers

    def add_up(self, totals: Floats, chunk: Chunk) -> None:
        """Add the features of a chunk of the fitting rows to the totals of their bins."""
        t, a, b = self.chosen
        masks, responses = (v.take(chunk.members.ravel(), 1) for v in (self.masks, self.responses))
        features = responses[t]
        features *= masks[a] & masks[b]
        chunk.add(totals, features.T)


def fit_segments(model: SurpriseModel, fitted: FittedRows) -> Segments:
    """Choose the segments in which each numeric column's residuals, or its gaps, are summed."""
    targets, responses = _responses(model, fitted)
    rows = responses.shape[1]
    if not targets:
        return Segments([], responses, [], np.empty((0, rows), bool), np.empty((3, 0), int))
    most = int(np.clip(np.sqrt(2 * _MOST_PRODUCTS / rows), *_CONDITIONS))
    base = _base_conditions(model, fitted)[:most]
    split = [k for k, condition in enumerate(base, 1) if condition.relation == "<="]
    conditions = [*base, *(base[k - 1]._replace(relation=">") for k in split)]
    masks = np.vstack([np.ones(rows, bool), meet(conditions, fitted.readings)])
    owners = np.array([-1, *(condition.variable for condition in conditions)])

    # But for gaps, "above" is "all" less "at most", which makes the products much smaller.
    identity = np.eye(len(base) + 1, dtype=np.float32)
    expand = np.vstack([identity, identity[0] - identity[split]])
    weights = np.vstack([np.ones(rows, np.float32), responses])
    counts, *sums = expand @ _pair_sums(masks[: len(identity)], weights) @ expand.T
    alone = counts.diagonal()
    is_new = (counts >= _FEWEST_ROWS) & (counts < _MOST_OVERLAP * np.minimum.outer(alone, alone))
    # Half of a number's range is left to the covariances, which see a change there well.
    is_level = np.array([False, *(condition.relation == "=" for condition in conditions)])
    is_tested_alone = alone <= np.where(is_level, _LARGEST_LEVEL, _LARGEST_SIDE) * rows
    chosen = []
    for t, (j, _) in enumerate(targets):
        allowed = (owners != j) & (alone >= _FEWEST_ROWS)
        a, b = np.nonzero(np.triu(is_new & allowed & allowed[:, None]))
        squares = np.square(sums[t][a, b]) / counts[a, b]
        stand_out = np.count_nonzero(squares > _STANDS_OUT * responses[t].var())
        best = np.argsort(-squares)[: min(_PAIRS // len(targets), stand_out)]
        singles = np.flatnonzero(allowed & is_tested_alone)
        first, second = np.r_[singles, a[best]], np.r_[0 * singles, b[best]]
        chosen.append(np.array([np.full(len(first), t), first, second]))
    return Segments(targets, responses, [None, *conditions], masks, np.hstack(chosen))


def _pair_sums(masks: Mask, weights: Floats) -> Floats:
    """Return the (weights, conditions, conditions) sums over the rows that meet both conditions."""
    a, b = np.triu_indices(len(masks))
    parts = blocks(masks.shape[1], _BLOCK_ROWS)
    upper = sum((masks[a, p] & masks[b, p]).astype(np.float32) @ weights[:, p].T for p in parts)
    sums = np.empty((len(weights), len(masks), len(masks)), np.float32)
    sums[:, a, b] = sums[:, b, a] = np.transpose(upper)
    return sums


def _responses(model: SurpriseModel, fitted: FittedRows) -> tuple[list[tuple[int, bool]], Floats]:
    fits = list(model.additive.full.values())
    best = np.argsort([-fit.explained for fit in fits], kind="stable")[:_MOST_TARGETS]
    targets = [(fits[i].target, False) for i in np.sort(best)]
    responses = [fitted.residuals[np.sort(best)].clip(-_LARGEST_RESIDUAL, _LARGEST_RESIDUAL)]
    for j, variable in enumerate(model.variables):
        gaps, rows = variable.counts[GAP], variable.counts.sum()
        if min(gaps, rows - gaps) >= _FEWEST_GAPS and len(targets) < 2 * _MOST_TARGETS:
            targets.append((j, True))
            responses.append((fitted.readings[j].codes == GAP)[None] - np.float32(gaps / rows))
    return targets, np.vstack(responses, dtype=np.float32)


def _base_conditions(model: SurpriseModel, fitted: FittedRows) -> Sequence[Condition]:
    """Return each variable's first condition, then each one's second, and so on."""
    ranked: list[tuple[int, Condition]] = []
    for j, variable in enumerate(model.variables):
        if isinstance(variable, Text):
            ranked += enumerate(level_conditions(j, variable, _SMALLEST_LEVEL))
        else:
            ranked += enumerate(quantile_conditions(j, variable, fitted.readings[j], _QUANTILES))
    return [condition for _, condition in sorted(ranked, key=lambda pair: pair[0])]
