"""An additive regression of each numeric column on the others.

A number enters as linear ramps between its knots, which span the linear splines, and a text column
as indicators of its common levels. One Gram matrix of these terms serves all the regressions. The
response is a combination of the column's own ramps: its normal score, or the value or its logarithm
where that fits clearly better, as it does in a sum or a product of other columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from surestat._core.types import Floats, Integers, Mask
from surestat.twosample._omnibus.features.surprise.variables import (
    FIRST,
    GAP,
    Number,
    Reading,
    Variable,
)

_MOST_TERMS = 320
_ROWS_A_TERM = 8
_MOST_RAMPS = 6
_FEWEST_ROWS_A_LEVEL = 4
_RIDGE = 0.02  # in rows' worth, for a term that lies between 0 and 1
_CLEARLY_BETTER = 0.7  # The unexplained share of another response, over that of the normal score.
_LEAST_EXPLAINED = 0.1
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


@dataclass(frozen=True)
class AdditiveModel:
    """The regressions of the numeric variables that vary.

    Attributes
    ----------
    targets : (targets,)
        Their places among the variables.
    responses
        For each, the response at its knots.
    weights : (targets, terms)
        Map the terms to the residual, in units of its mean absolute size.
    explained : (targets,)
        The adjusted share of the response's variance that is explained.
    """

    terms: Terms
    targets: Integers
    responses: list[Floats]
    weights: Floats
    explained: Floats

    @property
    def predictable(self) -> Mask:
        """Which targets the other columns say something about."""
        return self.explained > _LEAST_EXPLAINED

    def residuals(self, readings: Sequence[Reading]) -> Floats:
        """Return the (predictable targets, rows) residuals, with 0 for a gap."""
        chosen = self.predictable
        if not chosen.any():
            return np.empty((0, len(readings[0].codes)), np.float32)
        residuals = self.weights[chosen] @ self.terms(readings)
        for row, j in zip(residuals, self.targets[chosen], strict=True):
            row[readings[j].codes == GAP] = 0
        return residuals

    def predict(self, j: int, readings: Sequence[Reading]) -> Floats:
        """Return the standardised value that the other columns predict for variable `j`."""
        i, variable = int(self.targets.searchsorted(j)), self.terms.variables[j]
        assert isinstance(variable, Number)
        response, coefficients = self.responses[i], -self.weights[i]
        coefficients[self.terms.spans[j]] = 0
        predicted = coefficients @ self.terms(readings) + np.interp(0, variable.knots, response)
        return np.interp(predicted, response, variable.knots)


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


def fit_additive(terms: Terms, readings: Sequence[Reading]) -> tuple[AdditiveModel, Floats]:
    """Fit on the fitting rows, and return their residuals too, with 0 for a gap."""
    targets = np.flatnonzero([_count_ramps(variable) for variable in terms.variables])
    design = terms(readings)
    gram = (design @ design.T).astype(float)
    gaps = np.array([reading.codes == GAP for reading in readings])[targets]
    weights, explained = np.zeros((len(targets), len(gram)), np.float32), np.zeros(len(targets))
    responses, of_all_rows = [], _precision(gram)
    for i, j in enumerate(targets.tolist()):
        own, precision = gram, of_all_rows
        if gaps[i].any():
            left_out = design.compress(gaps[i], axis=1)
            precision = _precision(own := gram - left_out @ left_out.T)
        response, weights[i], explained[i] = _regress(terms, j, own, precision)
        responses.append(response)

    residuals = weights @ design
    residuals[gaps] = 0
    sizes = np.abs(residuals).sum(axis=1, keepdims=True) / np.sum(~gaps, axis=1, keepdims=True)
    sizes = np.maximum(sizes, _SMALLEST_RESIDUAL).astype(np.float32)
    responses = [response / size for response, size in zip(responses, sizes, strict=True)]
    return AdditiveModel(terms, targets, responses, weights / sizes, explained), residuals / sizes


def _precision(gram: Floats) -> Floats:
    # Single-precision sums err in proportion to their size.
    return np.linalg.inv(gram + np.diag(_RIDGE + 1e-5 * np.abs(gram.diagonal())))


def _regress(terms: Terms, j: int, gram: Floats, precision: Floats) -> tuple[Floats, Floats, float]:
    """Return variable j's best response at its knots, its residual's weights and its R squared.

    With P the inverse Gram matrix and S the variable's own terms, the residual of the response
    with weights w on S has the weights ``P[:, S] inv(P[S, S]) w``.
    """
    variable, own, rows = terms.variables[j], terms.spans[j], gram[0, 0]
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
    return responses[:, best] / deviation, weights / deviation, 1 - unexplained[best] / freedom


def _most_terms(rows: int) -> int:
    return min(_MOST_TERMS, rows // _ROWS_A_TERM)


def _count_ramps(variable: Variable) -> int:
    return max(len(variable.knots) - 1, 0) if isinstance(variable, Number) else 0
