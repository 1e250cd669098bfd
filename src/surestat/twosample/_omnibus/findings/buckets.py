"""Cut each column into a few classes of about equal size, in which dependence is measured."""

from collections.abc import Sequence

import numpy as np

from surestat.twosample._input.scan import BUCKETS, Buckets
from surestat.twosample._omnibus.features.encoding import Encoding
from surestat.twosample._omnibus.features.profile import Profile


def choose_buckets(encoding: Encoding, profiles: Sequence[Profile]) -> Buckets:
    """Cut numbers at the edges of the grid that are nearest to their pooled quantiles."""
    below = (profiles[0].counts + profiles[1].counts)[:, :-1].cumsum(axis=1)
    shares = below[:, 1::2] / np.maximum(below[:, -1:], 1)
    shares[shares == 1] = np.inf  # A cut above all values would leave a rare flag constant.
    targets = np.arange(1, BUCKETS - 1) / (BUCKETS - 1)
    nearest = np.array([np.abs(shares - target).argmin(axis=1) for target in targets]).T
    quantiles = np.take_along_axis(encoding.numbers.grid.edges, nearest, axis=1)
    return Buckets.of(
        dict(zip(encoding.numbers.positions, quantiles, strict=True)),
        {category.position: category.levels for category in encoding.categories},
    )
