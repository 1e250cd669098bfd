"""Whether the most surprising rows lie in one sample.

For each score and each of a geometric series of sizes k, the feature is being among the k most
surprising of the pooled rows. Cuts fall between distinct values, so ties stay together. The
statistic is the largest binomial deviance of the split of such a tail between the samples, in the
manner of Berk and Jones (1979). A tail that clusters in a few bins counts as fewer rows.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.twosample._omnibus.features.surprise.scores import Exceedances
from surestat.twosample._omnibus.statistics.standardise import Standardiser

_SIZES = np.round(8 * 1.5 ** np.arange(20)).astype(int)
_FEWEST_ROWS = 5
_SIZE_STEP = 1.2  # Tails whose sizes are within this factor share one deviance.


@dataclass(frozen=True)
class TailStatistic:
    """The largest deviance among (tails, bins) unit `features`, which are in order of size.

    Class c holds the tails from ``starts[c]`` to ``starts[c + 1]``, of about ``sizes[c]`` rows.
    `share` is the first sample's share of the rows.
    """

    features: Floats
    starts: Integers
    sizes: Floats
    share: float

    def __call__(self, contrasts: Floats) -> Floats:
        """Return the statistic of each labelling."""
        z = self.features @ contrasts
        classes = [z[start:stop] for start, stop in pairwise(self.starts)]
        extremes = np.array([(own.min(axis=0), own.max(axis=0)) for own in classes], float)
        sizes = self.sizes[:, None, None]
        shares = self.share + extremes * np.sqrt(self.share * (1 - self.share) / sizes)
        return deviance(shares, self.share, sizes).max(axis=(0, 1))


def count_tails(tails: Exceedances, bins: Integers, count: int) -> Floats:
    """Return the (bins, tails) counts of ranked entries. Bin `count` is for rows left over."""
    ends = np.cumsum(np.bincount(tails.scores))
    counts = [np.empty((0, count))]
    for start, stop in pairwise([0, *ends]):
        cuts = _cuts(tails.values[start:stop])
        if len(cuts):
            bands = np.repeat(np.arange(len(cuts)), np.diff(cuts, prepend=0))
            cells = np.bincount(
                bands * (count + 1) + bins[start:stop], None, len(cuts) * (count + 1)
            )
            counts.append(cells.reshape(len(cuts), -1).cumsum(axis=0)[:, :-1])
    return np.vstack(counts).T


def tail_statistic(counts: Floats, scores: Standardiser, share: float) -> TailStatistic | None:
    """Return the statistic of (bins, tails) counts, or None if no tail varies over the bins."""
    # Counts are small, and would pass for rounding as means over large bins.
    counts = counts / scores.to_mean.max()
    centred = scores.centre(counts)
    features = scores.unit(centred)
    live = np.flatnonzero(features.any(axis=0))
    if not len(live):
        return None
    sizes = (scores.to_mean @ counts)[live] ** 2 / np.einsum("ij,ij->j", centred, centred)[live]
    steps = np.ceil(np.log(sizes) / np.log(_SIZE_STEP))
    order = steps.argsort(kind="stable")
    classes, starts = np.unique(steps[order], return_index=True)
    ordered = features.T[live[order]].astype(np.float32)
    return TailStatistic(ordered, np.append(starts, len(live)), _SIZE_STEP**classes, share)


def deviance(observed: Floats, expected: Floats | float, rows: Floats | Integers | int) -> Floats:
    """Return twice the binomial log likelihood ratio of an `observed` share of `rows`."""
    p = np.clip(observed, 1e-9, 1 - 1e-9)
    return 2 * rows * (p * np.log(p / expected) + (1 - p) * np.log((1 - p) / (1 - expected)))


def _cuts(falling: Floats) -> Integers:
    """Return the sizes of the tails, each of which ends where a run of equal values does."""
    if len(falling) < _FEWEST_ROWS:
        return np.empty(0, int)
    at = -falling.take(_SIZES - 1, mode="clip")
    before, after = ((-falling).searchsorted(at, side) for side in ("left", "right"))
    cuts = np.unique(np.r_[after, before[after > 1.2 * before + 1], len(falling)])
    return cuts[cuts >= _FEWEST_ROWS]
