"""Each column's own test: a statistic of its values alone, and a permutation p-value."""

from dataclasses import dataclass

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.twosample._resampling.permutations import ResamplingScheme
from surestat.twosample._resampling.pvalues import at_least

# Under a normal prior of this variance for one z-score, the log Bayes factor is 0.42 z^2 - 0.92.
_PRIOR_VARIANCE = 5.25
_SETTLED = 50


@dataclass(frozen=True)
class ColumnFeatures:
    """Columns that have the same list of unit features.

    A column's statistic is the largest log Bayes factor among "one feature changed", for each
    feature, and "all of them changed a little".

    Attributes
    ----------
    positions : (columns,)
    features : (columns, features, bins)
    odds : (columns, features)
        The prior odds of each single change.
    """

    positions: Integers
    features: Floats
    odds: Floats

    def __call__(self, contrasts: Floats) -> Floats:
        """Return the (columns, labellings) statistics."""
        columns, features, bins = self.features.shape
        squares = self.features.reshape(-1, bins) @ contrasts
        squares = np.square(squares, out=squares).reshape(columns, features, contrasts.shape[1])
        live = np.maximum(self.features.any(axis=2).sum(axis=1, keepdims=True), 1, dtype=np.float32)
        variance = _PRIOR_VARIANCE / live**0.75
        together = variance / (1 + variance) * squares.sum(axis=1) - live * np.log1p(variance)
        slope = _PRIOR_VARIANCE / (1 + _PRIOR_VARIANCE)
        squares += (2 * np.log(self.odds) - np.log(1 + _PRIOR_VARIANCE))[:, :, None] / slope
        return np.maximum(slope * squares.max(axis=1), together)

    def only(self, chosen: Integers) -> "ColumnFeatures":
        """Return some of the columns."""
        return ColumnFeatures(self.positions[chosen], self.features[chosen], self.odds[chosen])


def column_resamples(columns: int, n_resamples: int) -> int:
    """Return enough permutations for an adjusted p-value of 0.001, or 0.025 in very wide tables."""
    return max(n_resamples, min(1000 * columns, 20_000), 40 * columns)


def permutation_pvalues(
    marginals: ColumnFeatures,
    labellings: ResamplingScheme,
    resamples: int,
    rng: np.random.Generator,
) -> Floats:
    """Return each column's unadjusted p-value.

    A column leaves at the fiftieth shuffle that at_least its statistic, so only the columns that
    changed need many. This is the sequential p-value of Besag and Clifford (1991), which is exact.
    """
    observed = marginals(labellings.observed())
    pvalues, reached = np.ones(len(observed)), np.zeros((len(observed), 1), int)
    active, drawn = np.arange(len(observed)), 0
    for contrasts in labellings.shuffled(resamples, rng):
        if not len(active):
            break
        hits = at_least(marginals.only(active)(contrasts), observed[active])
        running = reached + hits.cumsum(axis=1)
        settled = running[:, -1] >= _SETTLED
        draws = drawn + 1 + (running[settled] >= _SETTLED).argmax(axis=1)
        pvalues[active[settled]] = _SETTLED / draws
        active, reached, drawn = active[~settled], running[~settled, -1:], drawn + hits.shape[1]
    pvalues[active] = (1 + reached[:, 0]) / (1 + drawn)
    return pvalues
