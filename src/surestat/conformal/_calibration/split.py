"""Which training rows are scored, and which the model is fitted to."""

from typing import NamedTuple

import numpy as np

from surestat._core.types import Integers


class Share(NamedTuple):
    """The share of the rows that is scored, until that is `plenty`; after that, a tenth."""

    share: float
    plenty: int


# Fewer scored rows make the sets' size noisy, and more leave the model less to learn from. The
# size of a set of labels is the more sensitive to that noise.
FOR_INTERVALS, FOR_LABELS = Share(0.2, 600), Share(0.25, 2000)
_SHARE_OF_MANY, _MOST = 0.1, 20_000
_FEWEST_FITTING = 9
# A level of `by` is ranked on its own, so a small one gives a larger share.
_SHARE_OF_LEVEL, _PLENTY_IN_LEVEL = 1 / 3, 100


def split_rows(
    groups: Integers, share: Share, rng: np.random.Generator
) -> tuple[Integers, Integers]:
    """Return the positions of the fitting rows and of the scored rows, each in random order.

    Each group gives its own number of scored rows, which depends on the groups' sizes alone.
    """
    order = rng.permutation(len(groups))
    shuffled = groups[order]
    scored = places_in_group(shuffled) < _scored_counts(np.bincount(groups), share)[shuffled]
    return order[~scored], order[scored]


def places_in_group(groups: Integers) -> Integers:
    """Return how many earlier rows are in each row's group."""
    order, sizes = groups.argsort(kind="stable"), np.bincount(groups)
    places = np.empty(len(groups), dtype=int)
    places[order] = np.arange(len(groups)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return places


def _scored_counts(sizes: Integers, share: Share) -> Integers:
    n = sizes.sum()
    wanted = sizes / n * min(share.share * n, max(share.plenty, _SHARE_OF_MANY * n), _MOST)
    if np.count_nonzero(sizes) > 1:
        wanted = np.maximum(wanted, np.minimum(_SHARE_OF_LEVEL * sizes, _PLENTY_IN_LEVEL))
    # With one less than a multiple of ten rows, the 90% set covers exactly 90% and no more.
    counts = 10 * np.maximum(np.round((wanted + 1) / 10), 1).astype(int) - 1
    counts = np.where(sizes >= 2 * 19, np.maximum(counts, 19), counts)  # 95% needs 19.
    counts = np.where(counts <= sizes, counts, sizes // 2)
    # A model needs some rows, even at the price of unbounded sets.
    return counts if n - counts.sum() >= _FEWEST_FITTING else np.minimum(sizes // 2, max(n - 2, 0))
