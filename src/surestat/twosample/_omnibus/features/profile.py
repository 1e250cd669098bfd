"""What all the rows of one sample say about each column, in sums that add up."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.twosample._omnibus.features.grid import LOCATION, RANK_FUNCTIONS

_NEIGHBOURS = 1024


@dataclass(frozen=True)
class Profile:
    """Counts and moments of one sample.

    Attributes
    ----------
    counts : (numeric columns, cells)
        The rows in each cell.
    moments : (numeric columns, 2)
        The sum and the sum of squares of the standardised values.
    order : (5, columns)
        From `profile_order`, for the numeric and then the text columns.
    levels : (text columns, codes)
        The rows with each code.
    """

    counts: Integers
    moments: Floats
    order: Floats
    levels: Floats

    def __add__(self, other: "Profile") -> "Profile":
        with np.errstate(over="ignore", invalid="ignore"):
            return Profile(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


def profile_order(ranks: Integers, codes: Sequence[Integers]) -> Floats:
    """Describe how neighbouring rows relate, at places spread over a block of (columns, rows).

    Returns the sum of squares, the sum of the products of neighbours, the sum of the squares of
    those products, and the numbers of steps up and down.
    """
    rows = ranks.shape[1]
    places = np.arange(1, rows, 1 + rows // _NEIGHBOURS)
    u, before = (
        np.vstack([RANK_FUNCTIONS[:, LOCATION].take(ranks[:, at]), *(own[at] for own in codes)])
        for at in (places, places - 1)
    )
    steps = np.diff(u)
    mean = u.sum(axis=1, keepdims=True) / max(len(places), 1)
    products = (u - mean) * (before - mean)
    terms = (np.square(u - mean), products, products * products, steps > 0, steps < 0)
    return np.array([term.sum(axis=1) for term in terms], float)
