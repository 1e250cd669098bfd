"""Whether the most surprising rows lie in one sample.

For each score and each of a geometric series of sizes k, the feature is being among the k most
surprising of the pooled rows. Cuts fall between distinct values, so ties stay together. The
statistic is the largest binomial deviance of the split of such a tail between the samples, in the
manner of Berk and Jones (1979). A tail that clusters in a few bins counts as fewer rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.twosample._omnibus.features.surprise.scores import Exceedances, Score
from surestat.twosample._omnibus.statistics.standardise import Standardiser

# Tails that look like faults even without the labels are few, so as candidates of their own they
# pay for a smaller search: rows far apart from the rest, and a column's rarest values.
_OF_FREQUENCY = ("rare", "missing", "repeated row")
_RAREST = 2  # tails of each such score
_JUMP, _FAR = 1.6, 4.0  # Outliers score above the second, and this many times any other row.

GROWTH = 1.7  # from the size of one tail to that of the next
_SIZES = np.round(10 * GROWTH ** np.arange(14)).astype(int)
_FEWEST_ROWS = 5
_SIZE_STEP = 1.2  # Tails whose sizes are within this factor share one deviance.


class Tails(NamedTuple):
    """The (bins, tails) counts of a family, and each tail's ``(score's number, rows)``."""

    counts: Floats
    labels: Integers


@dataclass(frozen=True)
class TailStatistic:
    """The largest deviance among (tails, bins) unit `features`, in order of effective size.

    Class c holds the tails from ``starts[c]`` to ``starts[c + 1]``, of about ``sizes[c]``
    independent rows. `share` is the first sample's share of the rows.
    """

    features: Floats
    labels: Integers
    starts: Integers
    sizes: Floats
    share: float

    def __call__(self, contrasts: Floats) -> Floats:
        """Return the statistic of each labelling."""
        z = self.features @ contrasts
        classes = [z[start:stop] for start, stop in pairwise(self.starts)]
        extremes = np.array([(own.min(axis=0), own.max(axis=0)) for own in classes], float)
        return self._deviance(extremes, self.sizes[:, None, None]).max(axis=(0, 1))

    def deviances(self, contrast: Floats) -> Floats:
        """Return each tail's deviance under one labelling, of shape (bins, 1)."""
        z = (self.features @ contrast)[:, 0].astype(float)
        return self._deviance(z, self.sizes.repeat(np.diff(self.starts)))

    def _deviance(self, z: Floats, sizes: Floats) -> Floats:
        shares = self.share + z * np.sqrt(self.share * (1 - self.share) / sizes)
        return deviance(shares, self.share, sizes)


def count_tails(
    ranked: Exceedances, scores: Sequence[Score], bins: Integers, count: int
) -> dict[str, Tails]:
    """Return the families of tails, given each entry's bin. Bin `count` is the rows left over."""
    families: dict[str, list[Tails]] = {}

    def add(family: str, number: int, own: Integers, sizes: Integers) -> None:
        if len(sizes):
            labels = np.column_stack([np.full(len(sizes), number), sizes])
            families.setdefault(family, []).append(Tails(_count_heads(own, sizes, count), labels))

    ends = np.bincount(ranked.scores).cumsum().tolist()
    for number, (start, stop) in enumerate(pairwise([0, *ends])):
        if stop - start >= _FEWEST_ROWS:
            falling, own = ranked.values[start:stop], bins[start:stop]
            cuts, rarest = _cuts(falling), _RAREST * (scores[number].reason in _OF_FREQUENCY)
            add("outliers", number, own, _jumps(falling))
            add("rare values", number, own, cuts[:rarest])
            add("surprising rows", number, own, cuts[rarest:])
    return {
        name: Tails(np.hstack([p.counts for p in parts]), np.vstack([p.labels for p in parts]))
        for name, parts in families.items()
    }


def tail_statistic(tails: Tails, scores: Standardiser) -> TailStatistic | None:
    """Return the statistic of a family, or None if no tail varies over the bins."""
    # Counts are small, and would pass for rounding as means over large bins.
    counts = tails.counts / scores.to_mean.max()
    centred = scores.centre(counts)
    features = scores.unit(centred).astype(np.float32)
    live = np.flatnonzero(features.any(axis=0))
    if not len(live):
        return None
    sizes = (scores.to_mean @ counts)[live] ** 2 / np.einsum("ij,ij->j", centred, centred)[live]
    steps = np.ceil(np.log(sizes) / np.log(_SIZE_STEP))
    order = steps.argsort(kind="stable")
    classes, starts = np.unique(steps[order], return_index=True)
    kept, starts = live[order], np.append(starts, len(live))
    sizes = _SIZE_STEP**classes
    return TailStatistic(features.T[kept], tails.labels[kept], starts, sizes, scores.share)


def deviance(observed: Floats, expected: Floats | float, rows: Floats | Integers | int) -> Floats:
    """Return twice the binomial log likelihood ratio of an `observed` share of `rows`."""
    p = np.clip(observed, 1e-9, 1 - 1e-9)
    return 2 * rows * (p * np.log(p / expected) + (1 - p) * np.log((1 - p) / (1 - expected)))


def _cuts(falling: Floats) -> Integers:
    """Return the sizes of the tails, each of which ends where a run of equal values does."""
    rising, at = -falling, -falling.take(_SIZES - 1, mode="clip")
    before, after = rising.searchsorted(at, "left"), rising.searchsorted(at, "right")
    cuts = np.unique(np.concatenate([after, before[after > _SIZE_STEP * before + 1]]))
    return cuts[cuts >= _FEWEST_ROWS]


def _jumps(falling: Floats) -> Integers:
    """Return the sizes of the tails that stand far apart from all other rows."""
    sizes = np.flatnonzero(falling[:-1] > np.maximum(_JUMP * falling[1:], _FAR)) + 1
    return sizes[sizes >= _FEWEST_ROWS]


def _count_heads(bins: Integers, sizes: Integers, count: int) -> Floats:
    """Return the (bins, sizes) counts of the first so many entries."""
    bands = sizes.searchsorted(np.arange(sizes[-1]), "right")
    cells = np.bincount(bands * (count + 1) + bins[: sizes[-1]], None, len(sizes) * (count + 1))
    return cells.reshape(len(sizes), -1)[:, :-1].cumsum(axis=0, dtype=float).T
