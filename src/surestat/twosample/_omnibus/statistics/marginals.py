"""Each column's own test: a statistic of its values alone, and a permutation p-value."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.twosample._resampling.permutations import ResamplingScheme
from surestat.twosample._resampling.pvalues import at_least

# Under a normal prior of this variance for one z-score, the log Bayes factor is 0.42 z^2 - 0.92.
_PRIOR_VARIANCE = 5.25
# When all k features change, each has that variance over k to this power.
_DILUTION = 0.75
_NO_EVIDENCE = -1e3
_SETTLED = 50  # The p-value then has a relative error of about 1 / sqrt(50).


@dataclass(frozen=True)
class ColumnFeatures:
    """The unit features of each column.

    A column's statistic is twice the largest log Bayes factor among "one feature changed", for each
    feature, and "all of them changed a little".

    Attributes
    ----------
    features : (features, bins)
        Those of the first column, then those of the second, and so on.
    odds : (features,)
        The prior odds of each single change.
    sizes : (columns,)
        The number of features of each column.
    """

    features: Floats
    odds: Floats
    sizes: Integers

    def __call__(self, contrasts: Floats) -> Floats:
        """Return the (columns, labellings) statistics."""
        squares = self.features @ contrasts
        np.square(squares, out=squares)
        slope = _PRIOR_VARIANCE / (1 + _PRIOR_VARIANCE)
        offsets = (2 * np.log(self.odds) - np.log(1 + _PRIOR_VARIANCE))[:, None] / slope
        offsets = offsets.astype(np.float32)
        total, largest = np.zeros((2, len(self.sizes), contrasts.shape[1]), np.float32)
        for j, (start, stop) in enumerate(pairwise([0, *self.sizes.cumsum().tolist()])):
            own = squares[start:stop]
            own.sum(axis=0, out=total[j])
            own += offsets[start:stop]
            own.max(axis=0, out=largest[j], initial=_NO_EVIDENCE)
        live = np.maximum(self.sizes[:, None], 1, dtype=np.float32)
        variance = _PRIOR_VARIANCE / live**_DILUTION
        together = variance / (1 + variance) * total - live * np.log1p(variance)
        return np.maximum(slope * largest, together)

    def only(self, chosen: Integers) -> "ColumnFeatures":
        """Return some of the columns, given in increasing order."""
        kept = np.isin(np.arange(len(self.sizes)), chosen).repeat(self.sizes)
        return ColumnFeatures(self.features[kept], self.odds[kept], self.sizes[chosen])


def join_columns(columns: Sequence[tuple[Floats, Floats]]) -> ColumnFeatures:
    """Join each column's (features, bins) unit features and odds, less those that are constant."""
    features, odds = (np.concatenate(part, dtype=np.float32) for part in zip(*columns, strict=True))
    owners = np.arange(len(columns)).repeat([len(own) for _, own in columns])
    live = features.any(axis=1)
    sizes = np.bincount(owners[live], minlength=len(columns))
    return ColumnFeatures(features[live], odds[live], sizes)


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

    A column leaves at the fiftieth shuffle that reaches its statistic, so only the columns that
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
