"""An additive regression of each numeric column on the others.

A number enters as linear ramps between its knots, which span the linear splines, and a text column
as indicators of its common levels. One Gram matrix of these terms serves all the regressions. The
response is a combination of the column's own ramps: its normal score, or the value or its logarithm
where that fits clearly better, as it does in a sum or a product of other columns.

When two columns are wrong in the same rows, as after a swap, each excuses the other in the full
regression. So a column that is very like one other is also regressed on that partner alone,
and the rows that are far from their partners are left out of the full regressions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from surestat._core.types import Floats, Integers, Mask
from surestat.twosample._omnibus.features.grid import CLIP
from surestat.twosample._omnibus.features.surprise.variables import (
    FIRST,
    GAP,
    Number,
    Reading,
    Variable,
)

_MOST_TERMS = 320  # The Gram matrix costs the rows times their square.
_ROWS_A_TERM = 8
_MOST_RAMPS = 6  # More would bend to fit the faults themselves.
_FEWEST_ROWS_A_LEVEL = 4
_RIDGE = 0.02  # in rows' worth, for a term that lies between 0 and 1
_CLEARLY_BETTER = 0.7  # The unexplained share of another response, over that of the normal score.
_LEAST_EXPLAINED = 0.1  # Below it, a residual says no more than the value does.
_PARTNER_CORRELATION = 0.8
_PARTNER_ROWS = 1024
_MOST_PARTNERS = 16
_FAR_APART = 10.0  # mean absolute residuals
_SMALLEST_RESIDUAL = 1e-3  # of the response's deviation; below it lies rounding


@dataclass(frozen=True)
class Terms:
    """The terms of the regressions: a constant, then `spans[j]` for variable j.

    `levels[j]` are the codes that have an indicator, which follow the variable's ramps.
    """

    variables: Sequence[Variable]
    levels: list[Integers]
    spans: list[slice]

    def __call__(self, readings: Sequence[Reading]) -> Floats:
        """Return the (terms, rows) design matrix."""
        design = np.empty((self.spans[-1].stop, len(readings[0].codes)), np.float32)
        design[0] = 1
        for variable, levels, span, own in zip(
            self.variables, self.levels, self.spans, readings, strict=True
        ):
            ramps, indicators = np.split(design[span], [_count_ramps(variable)])
            indicators[:] = own.codes.astype(np.int16) == levels[:, None]
            if isinstance(variable, Number):
                # Each ramp is 0 at the median, which keeps the Gram matrix well conditioned.
                for ramp, (low, high) in zip(ramps, pairwise(variable.knots), strict=True):
                    own.values.clip(low, high, out=ramp)
                    ramp -= min(max(0, low), high)
                    ramp /= high - low
        return design


class Regression(NamedTuple):
    """The regression of one variable on its `partner`, or with None on all the others.

    Attributes
    ----------
    target, partner
        Places among the variables.
    response
        The response at the target's knots.
    weights : (terms,)
        Map the terms to the residual. Both are in units of its mean absolute size.
    explained
        The adjusted share of the response's variance that is explained.
    """

    target: int
    partner: int | None
    response: Floats
    weights: Floats
    explained: float


@dataclass(frozen=True)
class AdditiveModel:
    """The `full` regression of each numeric variable that varies, and those that give scores."""

    terms: Terms
    full: dict[int, Regression]
    scored: list[Regression]

    def residuals(self, readings: Sequence[Reading]) -> Floats:
        """Return the (scored regressions, rows) residuals, with 0 for a gap."""
        if not self.scored:
            return np.empty((0, len(readings[0].codes)), np.float32)
        return _residuals(self.scored, self.terms(readings), readings)

    def predict(self, j: int, readings: Sequence[Reading]) -> Floats:
        """Return the standardised value that the other columns predict for variable `j`."""
        variable, fit = self.terms.variables[j], self.full[j]
        assert isinstance(variable, Number)
        design = self.terms(readings)
        design[self.terms.spans[j]] = 0
        predicted = np.interp(0, variable.knots, fit.response) - fit.weights @ design
        return np.interp(predicted, fit.response, variable.knots)


def count_ramps(rows: int, columns: int) -> int:
    """Return the ramps that each numeric column may have."""
    return int(np.clip(_most_terms(rows) // columns, 1, _MOST_RAMPS))


def choose_terms(variables: Sequence[Variable], rows: int) -> Terms:
    """Give each gap an indicator, and spend the terms that are left on the commonest levels."""
    counts = [v.counts[: FIRST if isinstance(v, Number) else None] for v in variables]
    left = _most_terms(rows) - sum(map(_count_ramps, variables))
    by_size = np.sort(np.concatenate([own[FIRST:] for own in counts]))[::-1]
    left = max(left, 2 * len(variables))
    fewest = max(_FEWEST_ROWS_A_LEVEL, by_size[left] + 1 if left < len(by_size) else 0)
    levels = [
        np.r_[np.flatnonzero(own[:1]), FIRST + np.flatnonzero(own[FIRST:] >= fewest)]
        for own in counts
    ]
    sizes = [_count_ramps(v) + len(own) for v, own in zip(variables, levels, strict=True)]
    spans = [slice(*ends) for ends in pairwise(np.cumsum([1, *sizes]).tolist())]
    return Terms(variables, [own.astype(np.int16) for own in levels], spans)


def fit_additive(terms: Terms, readings: Sequence[Reading]) -> tuple[AdditiveModel, Floats, Floats]:
    """Fit the model, and return the residuals of its full and its scored regressions too."""
    targets = [j for j, variable in enumerate(terms.variables) if _count_ramps(variable)]
    design = terms(readings)
    gram = (design @ design.T).astype(float)
    pairs = [
        _regress_on_partner(terms, j, partner, gram, design, readings)
        for j, partner in _partners(targets, readings).items()
    ]
    pairs, of_pairs = _rescale(pairs, design, readings)

    # Rows are left out of a regression by subtracting their part of the Gram matrix.
    is_apart = np.logical_or.reduce(np.abs(of_pairs) > _FAR_APART)
    gram = gram - _gram(design, is_apart)
    full, of_all_rows = [], _precision(gram)
    for j in targets:
        own, precision = gram, of_all_rows
        if terms.variables[j].counts[GAP]:
            own = gram - _gram(design, (readings[j].codes == GAP) & ~is_apart)
            precision = _precision(own)
        full.append(_regress(terms, j, None, own, precision))
    full, of_full = _rescale(full, design, readings)

    kept = [i for i, fit in enumerate(full) if fit.explained > _LEAST_EXPLAINED]
    model = AdditiveModel(terms, {fit.target: fit for fit in full}, [full[i] for i in kept] + pairs)
    return model, of_full, np.vstack([of_full[kept], of_pairs])


def _gram(design: Floats, rows: Mask) -> Floats:
    chosen = design.compress(rows, axis=1)
    return chosen @ chosen.T


def _regress_on_partner(
    terms: Terms, j: int, partner: int, gram: Floats, design: Floats, readings: Sequence[Reading]
) -> Regression:
    used = np.r_[0, terms.spans[j], terms.spans[partner]]
    block, (own, precision) = np.ix_(used, used), np.zeros((2, *gram.shape))
    own[block] = gram[block] - _gram(design[used], readings[j].codes == GAP)
    precision[block] = _precision(own[block])
    return _regress(terms, j, partner, own, precision)


def _rescale(
    fits: Sequence[Regression], design: Floats, readings: Sequence[Reading]
) -> tuple[list[Regression], Floats]:
    """Put regressions in units of their mean absolute residual, and return the residuals too."""
    residuals, rescaled = _residuals(fits, design, readings), []
    for fit, own in zip(fits, residuals, strict=True):
        size = max(
            np.abs(own).sum() / np.sum(readings[fit.target].codes != GAP), _SMALLEST_RESIDUAL
        )
        rescaled.append(fit._replace(response=fit.response / size, weights=fit.weights / size))
        own /= size
    return rescaled, residuals


def _residuals(fits: Sequence[Regression], design: Floats, readings: Sequence[Reading]) -> Floats:
    weights = np.array([fit.weights for fit in fits], np.float32).reshape(-1, len(design))
    residuals = weights @ design
    for row, fit in zip(residuals, fits, strict=True):
        row[readings[fit.target].codes == GAP] = 0
        if fit.partner is not None:
            row[readings[fit.partner].codes == GAP] = 0
    return residuals


def _partners(targets: Sequence[int], readings: Sequence[Reading]) -> dict[int, int]:
    """Return the variable that is most like each target, where it is very like it."""
    if len(targets) < 3:  # The full regression has no third number to be misled by.
        return {}
    values = np.array([readings[j].values[:_PARTNER_ROWS] for j in targets]).clip(-CLIP, CLIP)
    with np.errstate(invalid="ignore", divide="ignore"):
        likeness = np.nan_to_num(np.abs(np.corrcoef(values))) - np.eye(len(targets))
    closest = np.argsort(-likeness.max(axis=1), kind="stable")[:_MOST_PARTNERS]
    return {
        targets[i]: targets[likeness[i].argmax()]
        for i in closest
        if likeness[i].max() > _PARTNER_CORRELATION
    }


def _precision(gram: Floats) -> Floats:
    # Single-precision sums err in proportion to their size.
    return np.linalg.inv(gram + np.diag(_RIDGE + 1e-5 * np.abs(gram.diagonal())))


def _regress(
    terms: Terms, j: int, partner: int | None, gram: Floats, precision: Floats
) -> Regression:
    """Regress the best of variable j's responses, scaled to variance 1.

    With P the inverse Gram matrix and S the variable's own terms, the residual of the response
    with weights w on S has the weights ``P[:, S] inv(P[S, S]) w``.
    """
    variable, own, rows = terms.variables[j], terms.spans[j], max(gram[0, 0], 1)
    assert isinstance(variable, Number)
    options = [variable.normal_scores, variable.knots.astype(float)]
    if (values := options[1] + variable.centre / variable.scale)[0] > _SMALLEST_RESIDUAL:
        options.append(np.log(values))
    responses = np.column_stack(options)
    slopes = np.zeros((own.stop - own.start, len(options)))
    slopes[: len(responses) - 1] = np.diff(responses, axis=0)
    total = np.sum(slopes * (gram[own, own] @ slopes), axis=0) - (gram[0, own] @ slopes) ** 2 / rows
    total = np.maximum(total, 1e-30)
    multipliers = np.linalg.solve(precision[own, own], slopes)
    unexplained = np.sum(slopes * multipliers, axis=0) / total
    best = np.argmin(unexplained * np.array([_CLEARLY_BETTER, 1, 1])[: len(options)])
    deviation, freedom = np.sqrt(total[best] / rows), max(rows - len(gram), 1) / rows
    weights = precision[:, own] @ multipliers[:, best]
    explained = 1 - unexplained[best] / freedom
    return Regression(j, partner, responses[:, best] / deviation, weights / deviation, explained)


def _most_terms(rows: int) -> int:
    return min(_MOST_TERMS, rows // _ROWS_A_TERM)


def _count_ramps(variable: Variable) -> int:
    return max(len(variable.knots) - 1, 0) if isinstance(variable, Number) else 0
