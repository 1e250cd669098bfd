"""A lower confidence bound on the total variation distance between two tables.

That distance is the largest difference between the shares of the two populations in any set of
rows, so every set gives a lower bound. One half of the rows chooses a set, by a threshold on one
of a few simple classifiers. The other half counts its two shares, with Clopper-Pearson bounds.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from surestat._core.data.columns import Column
from surestat._core.types import Floats, Mask

_CLIP = 3.0
_LINEAR_COLUMNS = 48
_QUADRATIC_COLUMNS = 10
_RIDGE = 1e-3
# The shares of a sample at which a score is cut: finely in the tails, where faults lie.
_TAIL = np.geomspace(1e-4, 0.1, 16, endpoint=False)
_CUTS = np.concatenate([[0], _TAIL, np.linspace(0.1, 0.9, 17), 1 - _TAIL, [1]])
# A set is judged by its lower bound, at about this many standard errors.
_STANDARD_ERRORS = 3.0


def changed_share_bound(
    columns: Sequence[Column], in_y: Mask, training: Mask, worth: Floats, error_rate: float
) -> float:
    """Return the bound for the pooled `columns`.

    `worth` is, for each sample, the number of independent rows that one held-out row counts for.
    """
    from scipy.special import betaincinv

    parts = [training & ~in_y, training & in_y, ~training & ~in_y, ~training & in_y]
    if not columns or min(part.sum() for part in parts) < 2:
        return 0.0
    scores = list(_scores(columns, in_y, training))
    choices = [_best_cut(score[parts[0]], score[parts[1]]) for score in scores]
    best = int(np.argmax([merit for merit, *_ in choices]))
    (
        _,
        threshold,
        more_of_y_above,
    ) = choices[best]
    in_set = (scores[best] > threshold) == more_of_y_above

    rows = np.array([part.sum() for part in parts[2:]]) * worth
    x_hits, y_hits = np.array([in_set[part].mean() for part in parts[2:]]) * rows
    if not y_hits or x_hits == rows[0]:
        return 0.0
    x_high = betaincinv(x_hits + 1, rows[0] - x_hits, 1 - error_rate / 2)
    y_low = betaincinv(y_hits, rows[1] - y_hits + 1, error_rate / 2)
    return max(float(y_low - x_high), 0.0)


def _scores(columns: Sequence[Column], in_y: Mask, training: Mask) -> Iterator[Floats]:
    """Yield scores of all rows. Those of a training row do not use its own label."""
    target = (in_y[training] - in_y[training].mean()).astype(np.float32)
    features: list[Floats | Mask] = []
    for column in columns:
        gaps = column.gaps
        if column.kind == "category":
            features.append(_level_means(column, target, training))
        else:
            features.append(_standardise(column.values, training & ~gaps))
            features += [gaps] * bool(gaps[training].any())
    table = np.array(features, np.float32)
    clipped = table.clip(-_CLIP, _CLIP)
    fitted = clipped[:, training]

    # In a wide table, only the columns whose mean or spread moved most take part.
    moved = np.abs(fitted @ target) + np.abs(np.abs(fitted) @ target)
    leading = np.argsort(-moved)[:_LINEAR_COLUMNS]
    yield from table[leading]
    yield _ridge_scores(clipped[leading], target, training)
    some = fitted[leading]
    covariance_change = np.abs((some * target) @ some.T).max(axis=1)
    factors = clipped[leading[np.argsort(-covariance_change)[:_QUADRATIC_COLUMNS]]]
    j, k = np.triu_indices(len(factors))
    yield _ridge_scores(np.vstack([clipped[leading], factors[j] * factors[k]]), target, training)


def _standardise(values: Floats, fitting: Mask) -> Floats:
    ordered = np.sort(values[fitting]) / 2 if fitting.any() else np.zeros(1)
    low, middle, high = ordered[len(ordered) * np.array([1, 3, 5]) // 6]
    scale = (high - low) / 2 or (ordered[-1] - ordered[0]) / 2 or 1.0
    with np.errstate(over="ignore"):
        return np.nan_to_num(((values / 2 - middle) / scale).clip(-1e30, 1e30), copy=False)


def _level_means(column: Column, target: Floats, training: Mask) -> Floats:
    """Score each row by the mean target of the other training rows at its level."""
    codes = np.nan_to_num(column.values, nan=len(column.levels)).astype(np.intp)
    sums, counts = (
        np.bincount(codes[training], weights, len(column.levels) + 1)[codes]
        for weights in (target, None)
    )
    own = np.zeros(len(codes))
    own[training] = target
    means = (sums - own) / (counts - training + 1)
    # Without its own label, a row of a common level would score a little against that label.
    return np.round(8 * means) / 2


def _ridge_scores(features: Floats, target: Floats, training: Mask) -> Floats:
    """Regress the label on (features, rows), with leave-one-out values for the training rows."""
    features = features - features[:, training].mean(axis=1, keepdims=True)
    fitted = features[:, training]
    penalty = (len(features) + _RIDGE * len(target)) * np.eye(len(features))
    solved = np.linalg.inv(fitted @ fitted.T + penalty).astype(np.float32) @ fitted
    scores = (solved @ target) @ features
    leverage = np.einsum("ij,ij->j", solved, fitted).clip(0, 0.99)
    scores[training] = (scores[training] - leverage * target) / (1 - leverage)
    return scores


def _best_cut(x: Floats, y: Floats) -> tuple[float, float, bool]:
    """Return the best threshold's merit, its value, and whether more of y than x lies above it."""
    x, y = np.sort(x), np.sort(y)
    thresholds = np.concatenate([own[(_CUTS * (len(own) - 1)).astype(int)] for own in (x, y)])
    p, q = (own.searchsorted(thresholds, "right") / len(own) for own in (x, y))
    variance = (p * (1 - p) + 1 / len(x)) / len(x) + (q * (1 - q) + 1 / len(y)) / len(y)
    merit = np.abs(p - q) - _STANDARD_ERRORS * np.sqrt(variance)
    best = merit.argmax()
    return float(merit[best]), thresholds[best], bool(p[best] > q[best])
