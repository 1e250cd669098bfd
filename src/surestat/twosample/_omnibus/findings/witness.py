"""A lower confidence bound on the total variation distance between two tables.

That distance is the largest difference between the shares of the two populations in any set of
rows, so every set gives a lower bound. One half of the rows chooses a set, by a threshold on one
of a few simple classifiers. The other half counts its two shares, with Clopper-Pearson bounds.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from surestat._core.data.columns import Column
from surestat._core.types import Floats, Integers, Mask

_CLIP = 3.0
_LARGEST = 1e30  # Within the range of single precision.
# The ridge classifiers take this many columns, and the products of that many.
_LINEAR_COLUMNS = 48
_QUADRATIC_COLUMNS = 10
_RIDGE = 1e-3
# The shares of a sample at which a score is cut: finely in the tails, where faults lie.
_TAIL = np.geomspace(1e-4, 0.1, 16, endpoint=False)
_CUTS = np.concatenate([[0], _TAIL, np.linspace(0.1, 0.9, 17), 1 - _TAIL, [1]])
# A set is judged by its lower bound, at about this many standard errors.
_STANDARD_ERRORS = 3.0


def changed_share_bound(
    columns: Sequence[Column], sizes: Integers, rows: Floats, error_rate: float
) -> float:
    """Return the bound.

    Parameters
    ----------
    columns
        The training rows of x, those of y, the held-out rows of x, and those of y.
    sizes : (2, 2)
        The numbers of those rows.
    rows : (2,)
        How many independent rows the held-out rows of each sample are worth.
    error_rate
        The chance that the bound is too high.
    """
    from scipy.special import betaincinv

    ends, training = sizes.ravel().cumsum(), sizes[0].sum()
    target = ((np.arange(training) >= ends[0]) - sizes[0, 1] / training).astype(np.float32)
    scores = np.array(list(_scores(columns, target)))
    x, y, *held_out = np.split(scores, ends[:-1], axis=1)
    best, threshold, more_of_y_above = _best_cut(np.sort(x), np.sort(y))
    x_hits, y_hits = rows * [
        np.mean((own[best] > threshold) == more_of_y_above) for own in held_out
    ]
    if not y_hits or x_hits == rows[0]:
        return 0.0
    x_high = betaincinv(x_hits + 1, rows[0] - x_hits, 1 - error_rate / 2)
    y_low = betaincinv(y_hits, rows[1] - y_hits + 1, error_rate / 2)
    return max(float(y_low - x_high), 0.0)


def _scores(columns: Sequence[Column], target: Floats) -> Iterator[Floats]:
    """Yield scores of all rows, fitted on the first rows, whose centred labels are `target`."""
    features: list[Floats | Mask] = []
    training = slice(len(target))
    for column in columns:
        if column.kind == "category":
            features.append(_level_means(column, target))
        else:
            features.append(_standardise(column.values, training))
            features += [gaps] if (gaps := column.gaps)[training].any() else []
    table = np.array(features, np.float32)
    clipped = table.clip(-_CLIP, _CLIP)
    fitted = clipped[:, training]

    # In a wide table, only the columns whose mean or spread moved most take part.
    moved = np.abs(fitted @ target) + np.abs(np.abs(fitted) @ target)
    leading = np.argsort(-moved)[:_LINEAR_COLUMNS]
    yield from table[leading]
    yield _ridge_scores(clipped[leading], target)
    some = fitted[leading]
    covariance_change = np.abs((some * target) @ some.T).max(axis=1)
    factors = clipped[leading[np.argsort(-covariance_change)[:_QUADRATIC_COLUMNS]]]
    products = [factors[j] * factors[j:] for j in range(len(factors))]
    yield _ridge_scores(np.vstack([clipped[leading], *products]), target)


def _standardise(values: Floats, training: slice) -> Floats:
    """Centre at the median and divide by a robust deviation. A gap becomes 0."""
    halves = values / 2  # No difference of these can overflow.
    ordered = np.sort(halves[training][~np.isnan(halves[training])])
    if not len(ordered):
        return np.zeros(len(values))
    low, middle, high = ordered[len(ordered) * np.array([1, 3, 5]) // 6]
    scale = (high - low) / 2 or (ordered[-1] - ordered[0]) / 2 or 1.0
    with np.errstate(over="ignore"):
        return np.where(np.isnan(values), 0, ((halves - middle) / scale).clip(-_LARGEST, _LARGEST))


def _level_means(column: Column, target: Floats) -> Floats:
    """Score each row by the mean target of the other training rows at its level."""
    codes, training = np.fmin(column.values, len(column.levels)).astype(np.intp), slice(len(target))
    sums, counts = (
        np.bincount(codes[training], weights, len(column.levels) + 1)[codes].astype(float)
        for weights in (target, None)
    )
    sums[training] -= target
    counts[training] -= 1
    # Rounding hides that, without its own label, a row scores a little against that label.
    return np.round(8 * sums / (counts + 1)) / 2


def _ridge_scores(features: Floats, target: Floats) -> Floats:
    """Regress the label on (features, rows), with leave-one-out values for the training rows."""
    fitted = features[:, : len(target)]
    features -= fitted.mean(axis=1, keepdims=True)
    penalty = (len(features) + _RIDGE * len(target)) * np.eye(len(features))
    solved = np.linalg.inv(fitted @ fitted.T + penalty).astype(np.float32) @ fitted
    scores = (solved @ target) @ features
    leverage = np.einsum("ij,ij->j", solved, fitted).clip(0, 0.99)
    scores[: len(target)] = (scores[: len(target)] - leverage * target) / (1 - leverage)
    return scores


def _best_cut(x: Floats, y: Floats) -> tuple[int, float, bool]:
    """Choose among sorted (scores, rows): a score, its threshold, and whether y lies above it."""
    n, m = x.shape[1], y.shape[1]
    thresholds = np.hstack(
        [x[:, (_CUTS * (n - 1)).astype(int)], y[:, (_CUTS * (m - 1)).astype(int)]]
    )
    p, q = (
        np.array([own.searchsorted(at, "right") for own, at in zip(s, thresholds, strict=True)])
        / rows
        for s, rows in ((x, n), (y, m))
    )
    variance = (p * (1 - p) + 1 / n) / n + (q * (1 - q) + 1 / m) / m
    merit = np.abs(p - q) - _STANDARD_ERRORS * np.sqrt(variance)
    best = np.unravel_index(merit.argmax(), merit.shape)
    return int(best[0]), float(thresholds[best]), bool(p[best] > q[best])
